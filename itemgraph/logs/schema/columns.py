"""Find a table's columns: by the name that a user gave, or by the names that a role usually has."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.words import listed

if TYPE_CHECKING:  # `--help` lists the layouts, and must not wait for pyarrow.
    from itemgraph.logs.formats.table import Columns, InputTable

FIRST_BLOCK_BYTES = 2**17
FEW_ROWS_BYTES = 2**12

# Sets of column keys. A later set counts only where no column has a name of an earlier one.
Names = Sequence[frozenset[str]]
Roles = Mapping[str, Names]


def names_of(nouns: str, others: str = "") -> frozenset[str]:
    """Keys of columns: each noun alone and followed by "id", and the others as they are."""
    return frozenset([noun + end for noun in nouns.split() for end in ("", "id")] + others.split())


COUNTS = names_of("", "weight count counts n transitions clicks frequency freq")
USUAL: Roles = {
    "user": (
        names_of(
            "user visitor customer client session reader member cookie",
            "uid uuid userpseudoid anonymousid distinctid fullvisitorid domainuserid usersession",
        ),
        names_of("visit person account", "username deviceid sid"),
    ),
    "item": (
        names_of(
            "item product document doc article page movie content video track song book sku post story",
            "url pageurl pagepath pagelocation pageurlpath aid iid asin stockcode "
            "pagepathandscreenclass pagepathquerystring pagepathquerystringandscreenclass",
        ),
        names_of("", "path uri itemname productname pagename"),
    ),
    "time": (
        names_of(
            "",
            "timestamp time ts datetime eventtime eventtimestamp eventdatetime createdat viewedat clickedat "
            "visitedat occurredat clicktime clicktimestamp viewtime visittime unixtime epoch timestampms "
            "timems tstamp collectortstamp invoicedate timelocal timeiso8601",
        ),
        names_of("", "date eventdate"),
    ),
    "category": (
        names_of(
            "category genre topic section",
            "categories genres categoryname categorycode itemcategory productcategory",
        ),
    ),
}

_DIGIT = re.compile(r"\d")  # No usual name has one, and most cells of a log do.


@dataclass(frozen=True)
class Match:
    """Which column of a table has which role.

    Attributes:
        rivals: the columns of each role that has several.
        given: the names that were asked for.
    """

    table: InputTable
    columns: dict[str, int]
    rivals: dict[str, list[int]]
    given: Mapping[str, str]

    def missing(self, required: Iterable[str]) -> list[str]:
        wanted = dict.fromkeys([*required, *self.given])
        return [role for role in wanted if role not in self.columns and role not in self.rivals]

    def faults(self, required: Iterable[str]) -> list[str]:
        """A sentence for the roles that have no column, and one for each that has several."""
        table = self.table
        sentences = []
        if missing := self.missing(required):
            what = [f"{self.given[role]!r} ({role})" if role in self.given else role for role in missing]
            sentences.append(f"{table.name} has no {listed(what, 'or')} column. {header_in_words(table)}.")
        for role, columns in self.rivals.items():
            rivals = " or ".join(repr(table.names[column]) for column in columns)
            sentences.append(f"In {table.name}, the {role} column could be {rivals}.")
        return sentences

    def require(self, required: Iterable[str], remedy: str) -> dict[str, int]:
        """The columns, or one error for all that is amiss."""
        if faults := self.faults(required):
            raise ItemgraphError(" ".join([*faults, remedy]))
        return self.columns


def match_columns(
    table: InputTable,
    roles: Roles,
    given: Mapping[str, str] | None = None,
    taken: Sequence[int] = (),
    own_name_wins: bool = True,
) -> Match:
    """Give each role in turn the column that was `given` for it, or else a free one of its usual names.

    With `own_name_wins`, `item` or `item_id` is the item even beside `product`.
    """
    match = Match(table, {}, {}, given or {})
    for role in dict.fromkeys([*match.given, *roles]):
        if role in match.given:
            columns = columns_reached(table, match.given[role])
        else:
            used = [*taken, *match.columns.values()]
            # A folder such as client=acme/ is no rival to a column in the file.
            columns = usual(table, roles[role], used + table.partition_columns) or usual(
                table, roles[role], used
            )
            own = [column for column in columns if key(table.names[column]) in (role, f"{role}id")]
            columns = own if own and own_name_wins else columns
        if len(columns) == 1:
            match.columns[role] = columns[0]
        elif columns:
            match.rivals[role] = columns
    return match


def column_called(table: InputTable, name: str, remedy: str) -> int:
    """The one column of this name."""
    columns = columns_reached(table, name)
    if len(columns) != 1:
        Match(table, {}, {repr(name): columns} if columns else {}, {}).require([repr(name)], remedy)
    return columns[0]


@lru_cache(maxsize=2**12)
def key(name: object) -> str:
    """A column's name without its case, spacing, punctuation or RecBole type.

    >>> key("User ID"), key("user_id:token"), key("Time (UTC)")
    ('userid', 'userid', 'time')
    """
    name = unicodedata.normalize("NFKC", str(name)).casefold().strip()
    name = re.sub(r"(:(token|float)(_seq)?|\(utc\))$", "", name)
    return re.sub(r"[\W_]+", "", name)


def columns_named(table: InputTable, name: object) -> list[int]:
    """The columns of this name: as it is written if there are any, else loosely, else by number from 1."""
    name = str(name).strip()
    if exact := [column for column, one in enumerate(table.names) if one.strip() == name]:
        return exact
    if name.isdecimal():
        return [int(name) - 1] if 0 < int(name) <= len(table.names) else []
    wanted = key(name)
    if not wanted or wanted.isdecimal():  # `1+2` is not column 12.
        return []
    return [column for column, one in enumerate(table.names) if key(one) == wanted]


def columns_reached(table: InputTable, name: object) -> list[int]:
    """Like `columns_named`, but a dotted name may reach into a column of records, key-value lists or JSON."""
    if columns := columns_named(table, name):
        return columns
    keys = str(name).strip().split(".")
    for depth in range(len(keys) - 1, 0, -1):
        outer = columns_named(table, ".".join(keys[:depth]))
        if len(outer) == 1 and _may_hold_records(table, outer[0]):
            return [table.add_column_inside(".".join(keys), outer[0], tuple(keys[depth:]))]
    return []


def _may_hold_records(table: InputTable, column: int) -> bool:
    rows = first_rows(table, [column], FEW_ROWS_BYTES)
    cells = [str(cell).strip() for cell in rows[column].to_pylist() if cell] if rows else []
    return not cells or any(cell.startswith(("{", "[")) for cell in cells)


def usual(table: InputTable, names: Names, taken: Sequence[int] = ()) -> list[int]:
    """The columns, not yet taken, that have one of a role's usual names."""
    keys = {column: key(name) for column, name in enumerate(table.names) if column not in taken}
    for tier in names:
        if columns := [column for column in keys if keys[column] in tier]:
            return columns
    return []


def roles_named(cells: Sequence[str], roles: Roles) -> int:
    """For how many roles a row holds a usual name."""
    keys = {key(cell) for cell in cells[:1000] if len(cell) < 200 and not _DIGIT.search(cell)}
    return sum(any(keys & tier for tier in names) for names in roles.values()) if keys else 0


def header_in_words(table: InputTable) -> str:
    if not table.shows_names:
        return f"It has {len(table.names):,} columns and no header"
    return "Its first row: " + ", ".join(name.strip()[:40] for name in table.first_row[:40])


def first_rows(table: InputTable, columns: Iterable[int], size: int = FIRST_BLOCK_BYTES) -> Columns:
    """These columns in the table's first block, less its bad rows. A table without rows gives none."""
    columns = sorted(set(columns))
    block = next(table.blocks(columns, size), None) if columns else None
    return table.read(block, columns, True)[0] if block else {}
