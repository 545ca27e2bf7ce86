"""The columns that a server's log implies: who the visitor is, what is a page, and who is a robot."""

import hashlib
from functools import lru_cache, partial
from urllib.parse import unquote, unquote_plus

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.logs.formats.table import Derived, InputTable
from itemgraph.logs.ids import as_text, distinct, holds_any_byte, is_null_marker, matches, trimmed
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.columns import columns_named, first_rows
from itemgraph.logs.schema.robots import is_robot
from itemgraph.logs.urls import ASSET_SUFFIXES, NAME_LIKE_A_FILE

# A list of what is no page, since a page's name may have any dot in it: /wiki/St._Louis, /docs/v1.2.
FILE_SUFFIXES = (
    *ASSET_SUFFIXES.values(),
    "txt xml json rss atom map webmanifest wasm axd swf",
    "pdf doc docx xls xlsx ppt pptx csv epub zip gz tgz bz2 xz 7z rar tar exe msi dmg deb rpm apk iso jar",
    "mp3 mp4 m4a m4s m4v m3u8 mpd ts webm ogg ogv wav mov avi mpg mpeg flv vtt",
)
_FILE = rf"(?i)^[^?#]*\.({'|'.join(' '.join(FILE_SUFFIXES).split())})([?#;]|$)|^/\.well-known/"
# What a page's scripts fetch, and what programs ask for, under names without a suffix.
_SERVICE = (
    r"(?i)^/(api|ajax|graphql|wp-json|_next|cdn-cgi|socket\.io)([/?]|$)"
    r"|^/(healthz|livez|readyz|healthcheck)([/?]|$)|/admin-ajax\.php|^/(feed|rss)/?(\?|$)"
)
_HTML_FILE = r"(?i)^[^?#]*\.html?([?#]|$)"
_PATH = r"^(/|(?i:https?://))"
_ADDRESS = r"^(?P<address>\d+\.\d+\.\d+\.\d+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*)(?::\d+)?(?:,|$)"
_PRIVATE_ADDRESS = r"^(?:::ffff:)?(10|127|192\.168|172\.(1[6-9]|2\d|3[01]))\.|^::1$"
# One machine runs a few browsers, but not this many.
AGENTS_OF_A_PROXY = 10


def add_apache_columns(table: InputTable, options: ReadOptions) -> None:
    if table.layout_name != "apache":
        raise ItemgraphError(f"{named('format', 'apache')} is for text, and {table.name} is {table.kind}.")
    host, address, path, agent, forwarded = _columns(
        table, "host", "address", "path", "agent", "forwarded_for"
    )
    _add_visitors(table, [address, forwarded], agent, options)
    _add_robots(table, agent, are_escaped=False)
    table.add_column("page", Derived([path], partial(_are_pages, options.raw_urls)))
    _add_urls(table, host, path, options)


def add_w3c_columns(table: InputTable, options: ReadOptions) -> None:
    """A column that the log cannot give is left out, and then named as missing."""
    address = _columns(table, "c-ip")
    forwarded = _columns(table, "x-forwarded-for", "cs(X-Forwarded-For)")[:1]
    agent = _columns(table, "cs(User-Agent)")
    if address and agent:
        _add_visitors(table, address + forwarded, agent[0], options)
    if agent:
        _add_robots(table, agent[0], are_escaped=True)
    if stem := _columns(table, "cs-uri-stem") or _columns(table, "cs-uri"):
        path = table.add_column("path", Derived(stem + _columns(table, "cs-uri-query"), _with_queries))
        content_type = _columns(table, "sc-content-type")
        table.add_column("page", Derived(stem + content_type, partial(_are_pages, options.raw_urls)))
        if hosts := _columns(table, "x-host-header", "cs-host"):
            _add_urls(table, hosts[0], path, options)


def _add_visitors(table: InputTable, addresses: list[int], agent: int, options: ReadOptions) -> None:
    """`addresses` are the column of the address and, if there is one, that of the forwarded addresses."""
    client = table.add_step(Derived(addresses, _client_addresses))
    coded_agent = table.add_step(Derived([agent], _coded))
    table.add_column("address and agent", Derived([client, coded_agent], _visitors))
    if options.user is None and (rows := first_rows(table, [client, agent])):
        _refuse_proxy_addresses(table, rows[client], rows[agent])


def _add_robots(table: InputTable, agent: int, are_escaped: bool) -> None:
    rows = first_rows(table, [agent])
    # Some servers write `-` for every agent, to keep their visitors private.
    logs_agents = bool(rows) and not is_null_marker(rows[agent]).all()
    are_robots = partial(_are_robots, logs_agents=logs_agents, are_escaped=are_escaped)
    coded_agent = table.add_step(Derived([agent], _coded))
    table.add_column("robot", Derived([coded_agent], are_robots))


def _refuse_proxy_addresses(table: InputTable, addresses: pa.Array, agents: pa.Array) -> None:
    """With only a proxy's address, all strangers who use one browser would be one visitor."""
    addresses = addresses.unique()
    has_many_agents = len(agents.unique()) >= AGENTS_OF_A_PROXY * len(addresses) > 0
    if has_many_agents and matches(addresses, _PRIVATE_ADDRESS).all():
        raise ItemgraphError(
            f"In {table.name}, many browsers share a few private addresses, which are likely a proxy's. "
            "Strangers would be taken for one visitor, so have the server log X-Forwarded-For. "
            f"To read it as it is, give {named('user', 'address and agent')}."
        )


def _add_urls(table: InputTable, host: int, path: int, options: ReadOptions) -> None:
    table.add_column("url", Derived([host, path], _urls))
    rows = first_rows(table, [host])
    if rows and options.item is None and len(_without_port(rows[host]).unique()) > 1:
        table.notes = ["Pages are told apart by their path alone. For each host's own, give --item url."]


def _columns(table: InputTable, *names: str) -> list[int]:
    return [column for name in names for column in columns_named(table, name)[:1]]


def _client_addresses(addresses: pa.Array, forwarded: pa.Array | None = None) -> pa.Array:
    """Behind a proxy, the client's address is the first of those forwarded."""
    addresses = as_text(addresses)
    if forwarded is None or not holds_any_byte(as_text(forwarded), b".:"):
        return addresses
    return pc.coalesce(pc.struct_field(pc.extract_regex(as_text(forwarded), _ADDRESS), 0), addresses)


def _visitors(addresses: pa.Array, agents: pa.Array) -> pa.Array:
    """No address is no visitor."""
    digests = pa.array(map(_digest, agents.dictionary.to_pylist()), pa.string())
    visitors = pc.binary_join_element_wise(addresses, digests.take(agents.indices), " ")
    is_known = pc.greater(pc.binary_length(addresses), 1)
    return visitors if is_known.false_count == 0 else pc.if_else(is_known, visitors, "")


def _are_pages(raw_urls: bool, paths: pa.Array, content_types: pa.Array | None = None) -> pa.Array:
    rows, paths = distinct(as_text(paths).fill_null(""))
    is_file = matches(paths, _FILE)
    if not raw_urls:  # The rules for URLs judge /wiki/Node.js later, once all of its folder is known.
        is_file = _unless(is_file, paths, NAME_LIKE_A_FILE)
    is_service = _unless(matches(paths, _SERVICE), paths, _HTML_FILE)
    may_be_page = (matches(paths, _PATH) & ~is_file)[rows]
    is_html = ~is_service[rows]
    if content_types is not None:
        rows, content_types = distinct(trimmed(content_types))
        is_unknown = is_null_marker(content_types)[rows]
        is_html = np.where(is_unknown, is_html, matches(content_types, "(?i)html")[rows])
    return pa.array(may_be_page & is_html)


def _unless(chosen: np.ndarray, paths: pa.Array, pattern: str) -> np.ndarray:
    """The chosen paths that do not match. Only those few are searched."""
    left = chosen.copy()
    left[chosen] = ~matches(paths.filter(chosen), pattern)
    return left


def _coded(agents: pa.Array) -> pa.Array:
    """A block has few different agents, and each is looked at once."""
    return as_text(agents).fill_null("").dictionary_encode()


def _are_robots(agents: pa.Array, logs_agents: bool, are_escaped: bool) -> pa.Array:
    """Every browser sends an agent, so where agents are logged, a `-` is a program."""
    names = agents.dictionary.to_pylist()
    if are_escaped:
        names = [_unescaped(name) for name in names]
    robots = [is_robot(name) or (logs_agents and name == "-") for name in names]
    return pa.array(robots, pa.bool_()).take(agents.indices)


def _unescaped(agent: str) -> str:
    """IIS writes a space as +, and CloudFront as %20 or even %2520."""
    return unquote(unquote(agent)) if "%2" in agent else unquote_plus(agent)


@lru_cache(maxsize=2**16)
def _digest(agent: str) -> str:
    """Stands for an agent in a visitor's id, which would otherwise be most of a line."""
    return hashlib.blake2b(agent.encode(), digest_size=8).hexdigest()


def _with_queries(stems: pa.Array, queries: pa.Array | None = None) -> pa.Array:
    if queries is None:
        return stems
    stems = as_text(stems)
    queries = trimmed(queries)
    has_query = pc.greater(pc.binary_length(queries), 1)
    return pc.if_else(has_query, pc.binary_join_element_wise(stems, queries, "?"), stems)


def _urls(hosts: pa.Array, paths: pa.Array) -> pa.Array:
    paths = as_text(paths)
    urls = pc.binary_join_element_wise("https://", _without_port(hosts), paths, "")
    return pc.if_else(is_null_marker(hosts), paths, urls)


def _without_port(hosts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(as_text(hosts), r":\d+$", "")
