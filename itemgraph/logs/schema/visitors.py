"""Who made a request: which address is the visitor's and not a proxy's, and which agent is a robot's."""

import hashlib
import json
import re
from collections import defaultdict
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
from itemgraph.logs.formats.table import Derived, InputTable
from itemgraph.logs.ids import (
    as_arrow,
    as_text,
    distinct_text,
    for_each_value,
    holds_any_byte,
    matches,
    trimmed,
)
from itemgraph.logs.schema.columns import (
    first_rows,
    key,
)
from itemgraph.logs.schema.filters import Condition
from itemgraph.logs.schema.layouts import VISITOR

SAMPLE_BYTES = 2**22
# One machine runs a few browsers, but not this many.
AGENTS_OF_A_PROXY = 10
# A site has far fewer servers of its own than it has visitors.
VISITORS_TO_A_SERVER = 10
LONGEST_AGENT = 500
FORWARDED_ENDINGS = ("forwardedfor", "realip", "connectingip", "clientip", "proxyprotocoladdr")

_ADDRESS = (
    r"""^(?:\w+=)?["\[]*(?P<address>\d+\.\d+\.\d+\.\d+|[\da-fA-F:]*::[\da-fA-F:.]*|(?:[\da-fA-F]+:){7}[\da-fA-F]+)"""
    r"""(?:[\]:,"]|$)"""
)
_PRIVATE_ADDRESS = r"^(?:::ffff:)?(10|127|192\.168|172\.(1[6-9]|2\d|3[01]))\.|^::1$|^f[de]"
# What robots say of themselves before any list knows them.
_SELF_DESCRIPTION = re.compile(r"(?i)bot/|robot|crawler|spider|https?://|kube-probe/|healthcheck|googlehc/")
_BUILD_ID = re.compile(r" Build/[^;)]*")
_WORD_START = 3


def visitors_address(table: InputTable, found: dict[str, int], notes: list[str]) -> int:
    """The peer's address is a proxy's if another field has addresses that vary more, or nearly as much."""
    has_port = key(table.names[found["address"]]) == "addressandport"
    peer = table.add_step(Derived([found["address"]], partial(_peer_addresses, has_port)))
    others = [column for column in range(len(table.names)) if column != found["address"]]
    forwarded = [column for column in others if key(table.names[column]).endswith(FORWARDED_ENDINGS)]
    unnamed = [column for column in others if table.names[column].startswith(FURTHER_FIELD)]
    if isinstance(table, AccessLog) and table.names[0] == "host":
        unnamed.append(0)
    rows = first_rows(table, [peer, *forwarded, *unnamed], SAMPLE_BYTES) if forwarded or unnamed else {}

    best = None
    most = -1
    for column in forwarded + unnamed if rows else []:
        addresses = as_arrow(for_each_value(_addresses, rows[column]))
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


def ask_about_proxies(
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


def without_port(hosts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(trimmed(hosts), r":\d+$", "")


def _addresses(cells: pa.Array) -> pa.Array:
    """The address with which each cell starts, or nothing. A list of proxies starts with the client."""
    return pc.extract_regex(cells, _ADDRESS).flatten()[0].fill_null("")


def _peer_addresses(has_port: bool, cells: pa.Array) -> pa.Array:
    """Without a port or further addresses. A host's name stays."""
    cells = without_port(cells) if has_port else as_text(cells)
    return _forwarded_or_peer(cells, cells) if holds_any_byte(cells, b":,") else cells


def _forwarded_or_peer(peers: pa.Array, forwarded: pa.Array) -> pa.Array:
    addresses = as_arrow(for_each_value(_addresses, forwarded))
    return pc.if_else(pc.equal(addresses, ""), peers, addresses)


def visitor_ids(addresses: pa.Array, agents: pa.Array) -> pa.Array:
    """No address is no visitor."""
    digests = pa.array(map(_digest, agents.dictionary.to_pylist()), pa.string())
    visitors = pc.binary_join_element_wise(addresses, digests.take(agents.indices), " ")
    is_known = pc.greater(pc.binary_length(addresses), 1).fill_null(False)
    return visitors if is_known.false_count == 0 else pc.if_else(is_known, visitors, "")


@lru_cache(maxsize=2**16)
def _digest(agent: str) -> str:
    """Stands for an agent in a visitor's id, which would otherwise be most of a line."""
    return hashlib.blake2b(agent.encode(), digest_size=8).hexdigest()


def are_robots(logs_agents: bool, agents: pa.Array) -> pa.Array:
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
