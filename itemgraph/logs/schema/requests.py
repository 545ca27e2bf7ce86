"""Any table of web requests, whatever wrote it: who the visitor is, what is a page, and who is a robot."""

import hashlib
import json
import re
import string
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import Question, named
from itemgraph.logs.formats.access_logs import FURTHER_FIELD, AccessLog
from itemgraph.logs.formats.table import Columns, Derived, InputTable
from itemgraph.logs.ids import (
    as_arrow,
    as_text,
    distinct_text,
    holds_any_byte,
    is_list,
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
from itemgraph.logs.urls import ASSET, NAME_LIKE_A_FILE, ROBOTS_TXT

SAMPLE_BYTES = 2**22
# One machine runs a few browsers, but not this many.
AGENTS_OF_A_PROXY = 10
# A site has far fewer servers of its own than it has visitors.
VISITORS_TO_A_SERVER = 10
LONGEST_AGENT = 500

_NAMES = {
    "request": "request requestline",
    "path": "path requesturi uri csuristem csuri url requesturl requestpath clientrequesturi "
    "httprequestrequesturl",
    "query": "csuriquery args querystring",
    "host": "xhostheader cshost host httphost servername requesthost clientrequesthost",
    "address": "address addressandport cip remoteaddr remoteip clientip ip ipaddress clienthost "
    "requestremoteip httprequestremoteip",
    "content type": "sccontenttype senthttpcontenttype respheaderscontenttype",
}
_FORWARDED = ("forwardedfor", "realip", "connectingip", "clientip", "proxyprotocoladdr")
# How these columns' names end, and what their cells look like.
_TELLING = {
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

_ADDRESS = (
    r"""^(?:\w+=)?["\[]*(?P<address>\d+\.\d+\.\d+\.\d+|[\da-fA-F:]*::[\da-fA-F:.]*|(?:[\da-fA-F]+:){7}[\da-fA-F]+)"""
    r"""(?:[\]:,"]|$)"""
)
_PRIVATE_ADDRESS = r"^(?:::ffff:)?(10|127|192\.168|172\.(1[6-9]|2\d|3[01]))\.|^::1$|^f[de]"
# What robots say of themselves before any list knows them.
_SELF_DESCRIPTION = re.compile(r"(?i)bot/|robot|crawler|spider|https?://|kube-probe/|healthcheck|googlehc/")
_BUILD_ID = re.compile(r" Build/[^;)]*")
_WORD_START = 3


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
        Derived([found.get("agent", found["path"])], _coded if "agent" in found else _blank)
    )
    rows = first_rows(table, [coded_agent])
    # Some servers write `-` for every agent, to keep their visitors private.
    logs_agents = bool(rows) and not is_null_marker(rows[coded_agent].dictionary).all()
    robot = _add(table, "robot", Derived([coded_agent], partial(_are_robots, logs_agents)))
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
        address = _visitors_address(table, found, notes)
        table.add_column(VISITOR, Derived([address, coded_agent], _visitors))
        is_by_address = options.user is not None and columns_reached(table, options.user) == [
            found["address"]
        ]
        if not has_users or is_by_address:
            layout = with_visitors(layout)
        if layout.user == VISITOR and options.user is None:
            _ask_about_proxies(table, address, coded_agent, [one for one in filters if one[0] != page])
    if layout.item is None and not usual(table, USUAL["item"]):
        layout = replace(layout, item=table.names[found["path"]])
    urls = [found["path"]]
    if "host" in found and layout.is_servers:
        urls.append(_add(table, "url", Derived([found["host"], found["path"]], _urls)))
        hosts = first_rows(table, [found["host"]])
        if hosts and options.item is None and len(_without_port(hosts[found["host"]]).unique()) > 1:
            notes.append("Pages are told apart by their path alone. For each host's own, give --item url.")
    return layout, Requests(filters, kind, page, robot, urls, is_from_a_server, notes)


def _request_columns(table: InputTable, layout: Layout, options: ReadOptions) -> dict[str, int]:
    """Each role's column, if these are requests. Unless a known server wrote them, the cells must agree."""
    keys = list(map(key, table.names))
    roles = {role: [names_of("", name) for name in names.split()] for role, names in _NAMES.items()}
    for role, (endings, _) in _TELLING.items():
        roles[role] = [
            names_of("", endings[0]),
            *(names_of("", one) for one in keys if one.endswith(endings)),
        ]
    found = match_columns(table, roles).columns
    if not layout.is_servers:
        if not found.keys() & {"request", *_TELLING}:
            return {}
        items = columns_reached(table, options.item) if options.item else []
        if items := items or ([] if "path" in found else usual(table, USUAL["item"])):
            found["path"] = items[0]
        looks = {role: cells for role, (_, cells) in _TELLING.items()} | {
            "path": _URL,
            "request": "^[A-Z]+ /",
        }
        rows = first_rows(table, [found[role] for role in found.keys() & looks.keys()])
        for role in found.keys() & looks.keys():
            if not (rows and mostly(rows[found[role]], looks[role])):
                del found[role]
        if not found.keys() & {"request", *_TELLING}:
            return {}
        found.pop("query", None)
    if "request" in found and (layout.is_servers or "path" not in found):
        request = table.add_step(Derived([found["request"]], _coded))
        if "method" not in found:
            found["method"] = _add(table, "method", Derived([request], partial(_for_each_value, _methods)))
        found["path"] = table.add_step(Derived([request], partial(_for_each_value, _targets)))
        found.pop("query", None)
    if "path" in found and (layout.is_servers or found["path"] < 0):
        target = found["path"]
        if "query" in found:
            target = table.add_step(Derived([target, found["query"]], _with_queries))
        if "host" not in found:
            found["host"] = _add(table, "host", Derived([target], partial(_for_each_value, _hosts)))
        if "path" in table.names:
            table.names[table.names.index("path")] = "path as logged"
        found["path"] = table.add_column("path", Derived([target], partial(_for_each_value, _paths)))
    return found


def _add(table: InputTable, name: str, column: Derived) -> int:
    """A computed column gives way to one of its name in the file."""
    return table.add_column(f"{name} of request" if name in map(key, table.names) else name, column)


def _visitors_address(table: InputTable, found: dict[str, int], notes: list[str]) -> int:
    """The peer's address is a proxy's if another field has addresses that vary more, or nearly as much."""
    has_port = key(table.names[found["address"]]) == "addressandport"
    peer = table.add_step(Derived([found["address"]], partial(_peer_addresses, has_port)))
    others = [column for column in range(len(table.names)) if column != found["address"]]
    forwarded = [column for column in others if key(table.names[column]).endswith(_FORWARDED)]
    unnamed = [column for column in others if table.names[column].startswith(FURTHER_FIELD)]
    if isinstance(table, AccessLog) and table.names[0] == "host":
        unnamed.append(0)
    rows = first_rows(table, [peer, *forwarded, *unnamed], SAMPLE_BYTES) if forwarded or unnamed else {}

    best = None
    most = -1
    for column in forwarded + unnamed if rows else []:
        addresses = as_arrow(_for_each_value(_addresses, rows[column]))
        is_filled = pc.not_equal(addresses, "")
        own, peers = _varieties(addresses.filter(is_filled), as_arrow(rows[peer]).filter(is_filled))
        if VISITORS_TO_A_SERVER * own < peers or (peers and not own):
            continue
        if column in unnamed and own < peers and 2 * is_filled.true_count > len(addresses):
            raise _which_address(table, column)
        if own > most and (column in forwarded or own >= max(peers, 1)):
            best = column
            most = own
    if best is None:
        return peer
    if best in unnamed:
        notes.append(f"The visitor's address is taken from {table.names[best]}, where it varies most.")
    if best == found.get("host"):
        del found["host"]
    return table.add_step(Derived([peer, best], _forwarded_or_peer))


def _varieties(*fields: pa.Array) -> list[int]:
    """How many different addresses each has. Private ones count only where there are no others."""
    addresses = [field.unique() for field in fields]
    public = [int(np.count_nonzero(~matches(own, _PRIVATE_ADDRESS))) for own in addresses]
    return public if any(public) else list(map(len, addresses))


def _which_address(table: InputTable, column: int) -> Question:
    assert isinstance(table, AccessLog), "only those have fields without a name"
    known = table.log_format
    if column == 0:
        as_forwarded = known.text.replace("$host", "$http_x_forwarded_for")
    else:
        between = "".join(f" $field{number + 1}" for number in range(len(known.fields), column))
        as_forwarded = f"{known.text}{between} $http_x_forwarded_for"
    return Question(
        f"In {table.name}, {table.names[column]} holds addresses too, which may be the visitors' or the "
        f"site's own. Give the server's format as {named('log_format')}. "
        "The one below takes them for the visitors'.",
        [("log_format", as_forwarded)],
    )


def _ask_about_proxies(
    table: InputTable, address: int, agent: int, filters: list[tuple[int, Condition]]
) -> None:
    """With only a proxy's address, all strangers who use one browser would be one visitor."""
    rows = first_rows(table, [address, agent, *dict(filters)], SAMPLE_BYTES)
    if not rows:
        return
    of_people = np.all([condition.holds(rows[column]) for column, condition in filters], axis=0)
    agents = pd.Series(distinct_text(rows[agent])[0][of_people])
    agents_of_address = agents.groupby(distinct_text(rows[address])[0][of_people]).transform("nunique")
    if (agents_of_address >= AGENTS_OF_A_PROXY).mean() > 0.5:
        raise Question(
            f"In {table.name}, many kinds of browser share each of a few addresses, which are likely a "
            "proxy's. Strangers would be taken for one visitor, so have the server log X-Forwarded-For, and "
            f"name it in {named('log_format')}. {named('user', VISITOR)} reads the log as it is.",
            [("user", VISITOR)],
        )


def _coded(cells: pa.Array) -> pa.Array:
    """A block has few different values, and each is looked at once. Caddy lists a header's values."""
    if is_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), ", ").fill_null("-")
    return pa.DictionaryArray.from_arrays(*distinct_text(cells), safe=False)


def _blank(cells: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(len(cells), np.int32), [""])


def _for_each_value(function: Callable[[pa.Array], pa.Array], cells: pa.Array) -> pa.Array:
    coded = _coded(cells)
    return pa.DictionaryArray.from_arrays(coded.indices, function(coded.dictionary), safe=False)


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
    urls = pc.binary_join_element_wise("https://", _without_port(hosts), paths, "")
    return pc.if_else(is_null_marker(hosts), paths, urls)


def _without_port(hosts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(trimmed(hosts), r":\d+$", "")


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
        rows, content_types = distinct_text(_coded(content_types))
        is_told = ~is_null_marker(content_types)[rows] & (kinds <= _SERVICE)
        kinds[is_told] = np.where(matches(content_types, "(?i)html"), _PAGE, _SERVICE)[rows[is_told]]
    return pa.array(kinds)


def _are_pages(kinds: pa.Array) -> pa.Array:
    return pa.array(kinds.to_numpy() == _PAGE)


def _addresses(cells: pa.Array) -> pa.Array:
    """The address with which each cell starts, or nothing. A list of proxies starts with the client."""
    return pc.extract_regex(cells, _ADDRESS).flatten()[0].fill_null("")


def _peer_addresses(has_port: bool, cells: pa.Array) -> pa.Array:
    """Without a port or further addresses. A host's name stays."""
    cells = _without_port(cells) if has_port else as_text(cells)
    return _forwarded_or_peer(cells, cells) if holds_any_byte(cells, b":,") else cells


def _forwarded_or_peer(peers: pa.Array, forwarded: pa.Array) -> pa.Array:
    addresses = as_arrow(_for_each_value(_addresses, forwarded))
    return pc.if_else(pc.equal(addresses, ""), peers, addresses)


def _visitors(addresses: pa.Array, agents: pa.Array) -> pa.Array:
    """No address is no visitor."""
    digests = pa.array(map(_digest, agents.dictionary.to_pylist()), pa.string())
    visitors = pc.binary_join_element_wise(addresses, digests.take(agents.indices), " ")
    is_known = pc.greater(pc.binary_length(addresses), 1).fill_null(False)
    return visitors if is_known.false_count == 0 else pc.if_else(is_known, visitors, "")


@lru_cache(maxsize=2**16)
def _digest(agent: str) -> str:
    """Stands for an agent in a visitor's id, which would otherwise be most of a line."""
    return hashlib.blake2b(agent.encode(), digest_size=8).hexdigest()


def _are_robots(logs_agents: bool, agents: pa.Array) -> pa.Array:
    """Every browser sends an agent, so where agents are logged, a `-` is a program."""
    robots = [is_robot(name) or (logs_agents and name == "-") for name in agents.dictionary.to_pylist()]
    return pa.array(robots, pa.bool_()).take(agents.indices)


@lru_cache(maxsize=2**16)
def is_robot(agent: str) -> bool:
    """By its own words, or by the list in the package crawler-user-agents.

    >>> is_robot("curl/8.5.0"), is_robot("Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0")
    (True, False)
    """
    agent = agent[:LONGEST_AGENT]
    if " " not in agent:  # IIS writes a space as +, and CloudFront as %20 or even %2520.
        agent = unquote(unquote(agent)) if "%2" in agent else agent.replace("+", " ")
    agent = _BUILD_ID.sub("", agent)
    words_by_start, other_patterns = _listed_robots()
    starts = {agent[at : at + _WORD_START] for at in range(len(agent))} & words_by_start.keys()
    has_word = any(word in agent for start in starts for word in words_by_start[start])
    return has_word or bool(other_patterns.search(agent) or _SELF_DESCRIPTION.search(agent))


@cache
def _listed_robots() -> tuple[dict[str, list[str]], re.Pattern[str]]:
    """Trying 1,500 patterns in turn is slow, so those that are plain words are looked up by their start."""
    # Importing the package would read its list in the locale's encoding, and fail in some.
    listed = distribution("crawler-user-agents").locate_file("crawleruseragents/crawler-user-agents.json")
    words_by_start = defaultdict(list)
    other_patterns = []
    for robot in json.loads(Path(str(listed)).read_bytes()):
        if re.fullmatch(rf"(?:[\w ;:@!,/=-]|\\\W){{{_WORD_START},}}", robot["pattern"]):
            word = re.sub(r"\\(.)", r"\1", robot["pattern"])
            words_by_start[word[:_WORD_START]].append(word)
        else:
            other_patterns.append(robot["pattern"])
    return dict(words_by_start), re.compile("|".join(other_patterns))
