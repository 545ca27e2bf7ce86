"""Any table of web requests, whatever wrote it: its columns, and which requests are views of a page."""

import string
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.logs.formats.table import Columns, Derived, InputTable
from itemgraph.logs.ids import (
    as_arrow,
    dictionary_coded,
    distinct_text,
    for_each_value,
    holds_any_byte,
    is_null_marker,
    matches,
    mostly,
    trimmed,
)
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.columns import (
    USUAL,
    columns_reached,
    first_rows,
    key,
    match_columns,
    names_of,
    usual,
)
from itemgraph.logs.schema.filters import Condition
from itemgraph.logs.schema.layouts import VISITOR, Layout, with_visitors
from itemgraph.logs.schema.visitors import (
    FORWARDED_ENDINGS,
    are_robots,
    ask_about_proxies,
    visitor_ids,
    visitors_address,
    without_port,
)
from itemgraph.logs.urls import ASSET, NAME_LIKE_A_FILE, ROBOTS_TXT

_NAMES = {
    "path": "path requesturi uri csuristem csuri url requesturl requestpath clientrequesturi "
    "httprequestrequesturl",
    "query": "csuriquery args querystring",
    "host": "xhostheader cshost host httphost servername requesthost clientrequesthost",
    "address": "address addressandport cip remoteaddr remoteip clientip ip ipaddress clienthost "
    "requestremoteip httprequestremoteip",
    "content type": "sccontenttype senthttpcontenttype respheaderscontenttype",
}
# How these columns' names end, and what their cells look like.
_ENDINGS_AND_CELLS = {
    "request": (("request", "requestline"), "^[A-Z]+ /"),
    "status": (("status", "statuscode", "response", "responsecode", "httpcode"), r"^[1-5]\d\d(\.0)?$"),
    "method": (("method", "verb"), "(?i)^(GET|POST|HEAD|PUT|PATCH|DELETE|OPTIONS)$"),
    "agent": (("agent", "ua"), r"\w/\d|^-$"),
}
# 204 and 205 leave the browser where it was. An empty status is one that the server does not log.
_SUCCESSFUL = ("200", "201", "202", "203", "206", "304", "")

# A list of what is no page, since a page's name may have any dot in it: /wiki/St._Louis, /docs/v1.2.
_FILE_SUFFIXES = (
    "txt xml json rss atom map webmanifest wasm axd swf "
    "pdf doc docx xls xlsx ppt pptx csv epub zip gz tgz bz2 xz 7z rar tar exe msi dmg deb rpm apk iso jar "
    "mp3 mp4 m4a m4s m4v m3u8 mpd ts webm ogg ogv wav mov avi mpg mpeg flv vtt"
)
_FILE_PATH = rf"(?i)^[^?#]*\.({'|'.join(_FILE_SUFFIXES.split())})([?#;]|$)|^/\.well-known/"
# What a page's scripts fetch, and what programs ask for, under names without a suffix.
_SERVICE_PATH = (
    r"(?i)^/(api|ajax|graphql|wp-json|_next|cdn-cgi|socket\.io)([/?]|$)"
    r"|^/(healthz|livez|readyz|healthcheck)([/?]|$)|/admin-ajax\.php|^/(feed|rss)/?(\?|$)"
)
_MAY_BE_NO_PAGE = "|".join([ASSET, _FILE_PATH, _SERVICE_PATH, "^([^/]|$)"])
_HTML_FILE = r"(?i)^[^?#]*\.html?([?#]|$)"
_URL = r"^(/|(?i:https?://))"
_ORIGIN = r"^(?:\w+://)?(?P<host>[\w.:\[\]-]+)/"
# What a path is.
_PAGE, _SERVICE, _FILE, _ASSET, _ROBOTS_TXT = range(5)


@dataclass(frozen=True)
class Requests:
    """The columns that are computed for a table of requests.

    Attributes:
        filters: what a view must meet, each with its column.
        path_kind: whether a row asks for a page, an asset, robots.txt or something else.
        page, robot: the columns that tell pages from other files, and robots by their agent.
        urls: the columns that hold the path, with or without its host.
        is_from_a_server: it has failed requests or other methods too, unlike a tracker's table of views.
    """

    filters: list[tuple[int, Condition]]
    path_kind: int
    page: int | None
    robot: int
    urls: list[int]
    is_from_a_server: bool
    notes: list[str]

    def fetch_robots_txt(self, columns: Columns) -> np.ndarray:
        return columns[self.path_kind].to_numpy() == _ROBOTS_TXT

    def may_be_pages(self, columns: Columns) -> np.ndarray:
        """Which rows ask for a download or a service, which on some sites are what people come for."""
        return np.isin(columns[self.path_kind].to_numpy(), [_SERVICE, _FILE], kind="table")


def with_requests(table: InputTable, layout: Layout, options: ReadOptions) -> tuple[Layout, Requests | None]:
    """If the table has URLs and a status, a method or an agent, add the columns that follow from them."""
    found = _request_columns(table, layout, options)
    if "path" not in found:
        return layout, None
    is_from_a_server = layout.is_servers or "status" in found or "method" in found
    coded_agent = table.add_step(
        Derived([found.get("agent", found["path"])], dictionary_coded if "agent" in found else _blank)
    )
    rows = first_rows(table, [coded_agent])
    # Some servers write `-` for every agent, to keep their visitors private.
    logs_agents = bool(rows) and not is_null_marker(rows[coded_agent].dictionary).all()
    robot = _add(table, "robot", Derived([coded_agent], partial(are_robots, logs_agents)))
    content_type = [found["content type"]] if "content type" in found else []
    kind = table.add_step(Derived([found["path"], *content_type], partial(_path_kinds, options.raw_urls)))

    wanted: list[tuple[int, tuple[str, ...], str]] = []
    if "method" in found:
        wanted.append((found["method"], ("get", ""), "not_a_view"))
    page = None
    if is_from_a_server:  # Where the item is looked for by its name, `page` would be taken for it.
        page = _add(table, "page" if layout.is_servers else "is_page", Derived([kind], _are_pages))
        wanted.append((page, ("true",), "not_a_view"))
    if "status" in found:
        wanted.append((found["status"], _SUCCESSFUL, "unsuccessful"))
    wanted.append((robot, ("false",), "robot"))
    filters = [
        (column, Condition(table.names[column].strip(), "=", values, reason, any_case=True))
        for column, values, reason in wanted
    ]

    notes: list[str] = []
    has_users = layout.user is not None or bool(usual(table, USUAL["user"]))
    if "address" in found and is_from_a_server:
        address = visitors_address(table, found, notes)
        table.add_column(VISITOR, Derived([address, coded_agent], visitor_ids))
        if not has_users or (options.user and found["address"] in columns_reached(table, options.user)):
            layout = with_visitors(layout)
        if layout.user == VISITOR and options.user is None:
            ask_about_proxies(table, address, coded_agent, [one for one in filters if one[0] != page])
    if layout.item is None and not usual(table, USUAL["item"]):
        layout = replace(layout, item=table.names[found["path"]])
    urls = [found["path"]]
    if "host" in found and layout.is_servers:
        urls.append(_add(table, "url", Derived([found["host"], found["path"]], _urls)))
        hosts = first_rows(table, [found["host"]])
        if hosts and options.item is None and len(without_port(hosts[found["host"]]).unique()) > 1:
            notes.append("Pages are told apart by their path alone. For each host's own, give --item url.")
    return layout, Requests(filters, kind, page, robot, urls, is_from_a_server, notes)


def _request_columns(table: InputTable, layout: Layout, options: ReadOptions) -> dict[str, int]:
    """Each role's column, if these are requests. Unless a known server wrote them, the cells must agree."""
    keys = list(map(key, table.names))
    roles = {role: [names_of("", name) for name in names.split()] for role, names in _NAMES.items()}
    for role, (endings, _) in _ENDINGS_AND_CELLS.items():
        roles[role] = [
            names_of("", endings[0]),
            *(names_of("", one) for one in keys if one.endswith(endings)),
        ]
    roles["address"] += [names_of("", one) for one in keys if one.endswith(FORWARDED_ENDINGS)]
    found = match_columns(table, roles).columns
    if not layout.is_servers:
        if not found.keys() & _ENDINGS_AND_CELLS.keys():
            return {}
        path = found.pop("path", None)
        items = columns_reached(table, options.item) if options.item else usual(table, USUAL["item"])
        for column in [*items, *([] if path is None else [path])]:
            if _looks_like(table, column, _URL):
                found.setdefault("path", column)
        for role, (_, cells) in _ENDINGS_AND_CELLS.items():
            if role in found and not _looks_like(table, found[role], cells):
                del found[role]
        if not found.keys() & _ENDINGS_AND_CELLS.keys():
            return {}
        found.pop("query", None)
    if "request" in found and (layout.is_servers or "path" not in found):
        request = table.add_step(Derived([found["request"]], dictionary_coded))
        if "method" not in found:
            found["method"] = _add(table, "method", Derived([request], partial(for_each_value, _methods)))
        found["path"] = table.add_step(Derived([request], partial(for_each_value, _targets)))
        found.pop("query", None)
    if "path" in found and (layout.is_servers or found["path"] < 0):
        target = found["path"]
        if "query" in found:
            target = table.add_step(Derived([target, found["query"]], _with_queries))
        if "host" not in found:
            found["host"] = _add(table, "host", Derived([target], partial(for_each_value, _hosts)))
        if "path" in table.names:
            table.names[table.names.index("path")] = "path as logged"
        found["path"] = table.add_column("path", Derived([target], partial(for_each_value, _paths)))
    return found


def _looks_like(table: InputTable, column: int, pattern: str) -> bool:
    return any(mostly(cells, pattern) for cells in first_rows(table, [column]).values())


def _add(table: InputTable, name: str, column: Derived) -> int:
    """A computed column gives way to one of its name in the file."""
    return table.add_column(f"{name} of request" if name in map(key, table.names) else name, column)


def _blank(cells: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(len(cells), np.int32), [""])


def _methods(requests: pa.Array) -> pa.Array:
    """A request that is not HTTP has whatever comes first for its method."""
    return pc.list_element(pc.split_pattern(requests, " ", max_splits=1), 0)


def _targets(requests: pa.Array) -> pa.Array:
    """What stands between the method and any protocol."""
    rest = pc.ascii_ltrim(pc.ascii_ltrim(requests, string.ascii_letters), " ")
    return pc.list_element(pc.split_pattern(rest, " HTTP/", max_splits=1, reverse=True), 0)


def _with_queries(stems: pa.Array, queries: pa.Array) -> pa.Array:
    stems = trimmed(stems)
    queries = pc.ascii_ltrim(trimmed(queries), "?")
    has_query = pc.and_not(pc.greater(pc.binary_length(queries), 1), pc.match_substring(stems, "?"))
    return pc.if_else(has_query, pc.binary_join_element_wise(stems, queries, "?"), stems)


def _hosts(targets: pa.Array) -> pa.Array:
    return pc.extract_regex(targets, _ORIGIN).flatten()[0].fill_null("")


def _paths(targets: pa.Array) -> pa.Array:
    """Without a host, and with odd bytes escaped as a browser does it, where servers use a backslash."""
    if pc.starts_with(targets, "/").false_count:
        targets = pc.replace_substring_regex(targets, _ORIGIN, "/")
    if holds_any_byte(targets, b"\\"):
        for escaped, encoded in (("\\\\", "%5C"), ('\\"', "%22"), ("\\x", "%")):
            targets = pc.replace_substring(targets, escaped, encoded)
    return targets


def _urls(hosts: pa.Array, paths: pa.Array) -> pa.Array:
    paths = as_arrow(paths)
    urls = pc.binary_join_element_wise("https://", without_port(hosts), paths, "")
    return pc.if_else(is_null_marker(hosts), paths, urls)


def _path_kinds(raw_urls: bool, urls: pa.Array, content_types: pa.Array | None = None) -> pa.Array:
    rows, urls = distinct_text(urls)
    paths = _paths(urls)
    kinds = np.full(len(paths), _PAGE, np.int8)
    is_other = matches(paths, _MAY_BE_NO_PAGE)  # Only those few are searched further.
    others = paths.filter(is_other)
    is_file = matches(others, _FILE_PATH)
    is_asset = matches(others, ASSET)
    # The rules for URLs judge /wiki/Node.js later, once all of its folder is known.
    may_be_page = matches(others, NAME_LIKE_A_FILE) & (not raw_urls)
    is_service = matches(others, _SERVICE_PATH) & ~matches(others, _HTML_FILE)
    cases = {
        _ROBOTS_TXT: matches(others, ROBOTS_TXT),
        _ASSET: (is_asset & ~may_be_page) | ~matches(others, "^/"),
        _FILE: is_file & ~may_be_page,
        _SERVICE: is_service,
    }
    kinds[is_other] = np.select(list(cases.values()), list(cases), _PAGE)
    kinds = kinds[rows]
    if content_types is not None:  # Where it is logged, it tells pages from services.
        rows, content_types = distinct_text(dictionary_coded(content_types))
        is_told = ~is_null_marker(content_types)[rows] & (kinds <= _SERVICE)
        kinds[is_told] = np.where(matches(content_types, "(?i)html"), _PAGE, _SERVICE)[rows[is_told]]
    return pa.array(kinds)


def _are_pages(kinds: pa.Array) -> pa.Array:
    return pa.array(kinds.to_numpy() == _PAGE)
