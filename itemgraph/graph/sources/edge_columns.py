"""Recognise an edge list, and find its columns."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.logs.formats.columnar import Frame
from itemgraph.logs.formats.delimited import Delimited
from itemgraph.logs.formats.detection import open_table
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.ids import mostly
from itemgraph.logs.schema.columns import (
    COUNTS,
    USUAL,
    Match,
    Roles,
    first_rows,
    key,
    match_columns,
    names_of,
    roles_named,
    usual,
)

ROLES: Roles = {
    "source": (
        names_of("source from src sourceitem fromitem sourcepage frompage sourceurl fromurl", "prevtitle"),
        names_of("prev previous previtem previousitem prevpage previouspage previouspagepath"),
    ),
    "target": (
        names_of(
            "target to dst dest destination targetitem toitem targetpage topage targeturl tourl", "currtitle"
        ),
        names_of("curr current next nextitem nextpage nextpagepath"),
    ),
    "count": (COUNTS, names_of("", "size views pageviews")),
}
# Columns that are surely no count. Gephi's `Type` says whether an edge is directed.
_NO_COUNTS = names_of("", "id label type index unnamed0 timeset").union([""], *USUAL["time"])
_WIKIPEDIA_TYPES = ("link", "external", "other")


@dataclass(frozen=True)
class EdgeTable:
    """A table of pairs. Without a `count` column, each row counts once."""

    table: InputTable
    source: int
    target: int
    count: int | None
    is_wikipedia: bool = False

    def __post_init__(self) -> None:
        if self.is_wikipedia and isinstance(self.table, Delimited):
            self.table.has_quoting = False  # Heroes and "Heroes" are two articles.

    def describe(self) -> dict[str, str]:
        columns = {"source": self.source, "target": self.target, "count": self.count}
        return {
            role: self.table.names[column] if self.table.has_header else f"column {column + 1}"
            for role, column in columns.items()
            if column is not None
        }


def open_edges(file: File, separator: str | None, given: list[str]) -> InputTable:
    """The file as a table, whose header has the usual names or the `given` ones."""
    roles: Roles = {name: (frozenset([key(name)]),) for name in given if not name.isdecimal()}
    return open_table(file, partial(roles_named, roles=roles or ROLES), separator)


def is_series_of_pairs(source: Any) -> bool:
    """Whether this is what `groupby([one, other]).size()` gives, for two columns of items."""
    if not isinstance(source, pd.Series) or source.index.nlevels != 2:
        return False
    return not usual(Frame(_as_frame(source.iloc[:0])), USUAL["user"])


def frame_of_pairs(counts: pd.Series) -> pd.DataFrame:
    """The source is the first level of the index, unless the levels' names say otherwise."""
    frame = _as_frame(counts)
    return frame if is_edge_list(Frame(frame.iloc[:0])) else frame.set_axis(list(ROLES), axis="columns")


def _as_frame(counts: pd.Series) -> pd.DataFrame:
    return counts.reset_index(name="count", allow_duplicates=True)


def is_edge_list(table: InputTable) -> bool:
    """Whether a table names a source and a target but no user, or is one of Wikipedia's clickstreams."""
    if not table.has_header:
        return _is_clickstream(table)
    return not _by_their_names(table).missing(["source", "target"]) and not usual(table, USUAL["user"])


def _by_their_names(table: InputTable) -> Match:
    """In `page, next_page, count` and `previous_page, page, count`, the item's column is the other end.

    Not so in `source, page, count`, which may count visits from search engines.
    """
    roles = dict(ROLES)
    if len(table.names) == len(ROLES) and usual(table, ROLES["count"]):
        for end, other in (("source", "target"), ("target", "source")):
            if usual(table, ROLES[other][1:]):
                roles[end] = (*ROLES[end], *USUAL["item"])
    return match_columns(table, roles, own_name_wins=False)


def edge_table(table: InputTable, given: list[str], is_wikipedia: bool) -> EdgeTable:
    """The table with its columns: those `given`, else by their names, else by their order."""
    remedy = f"Give the source, the target and any count, by name or by number, as {named('edge_columns')}."
    if given:
        columns = match_columns(table, {}, dict(zip(ROLES, given, strict=False))).require([], remedy)
        return EdgeTable(table, columns["source"], columns["target"], columns.get("count"), is_wikipedia)
    width = len(table.names)
    if not table.has_header:
        if width == 4 and (is_wikipedia or _is_clickstream(table)):
            return EdgeTable(table, 0, 1, 3, is_wikipedia=True)
        if width < 2 or table.shows_names:
            raise ItemgraphError(f"{table.name} has {width} columns, and no usual header. {remedy}")
        if width > 3 or (width == 3 and _holds_times(table, 2)):
            raise _is_it_a_count(table, 0, 1, 2)
        return EdgeTable(table, 0, 1, 2 if width == 3 else None, is_wikipedia)

    columns = _by_their_names(table).require(["source", "target"], remedy)
    is_wikipedia |= [key(name) for name in table.names] == ["prev", "curr", "type", "n"]
    edges = EdgeTable(table, columns["source"], columns["target"], columns.get("count"), is_wikipedia)
    for column, name in enumerate(table.names):
        if edges.count is None and column not in columns.values() and key(name) not in _NO_COUNTS:
            raise _is_it_a_count(table, edges.source, edges.target, column)
    return edges


def _holds_times(table: InputTable, column: int) -> bool:
    """SNAP's temporal networks have the seconds since 1970 where others have a count."""
    rows = first_rows(table, [column])
    return bool(rows) and mostly(rows[column], r"^\d{9}")


def _is_it_a_count(table: InputTable, source: int, target: int, other: int) -> Question:
    names = [table.names[column].strip() for column in (source, target, other)]
    without = ",".join(names[:2])
    return Question(
        f"{table.name} is an edge list, but is the column {names[2]!r} its count, or something else, "
        f"such as a time? {named('edge_columns', without)} counts each row once, and "
        f"{named('edge_columns', ','.join(names))} takes it for the count.",
        [("edge_columns", without)],
    )


def _is_clickstream(table: InputTable) -> bool:
    row = table.first_row
    return len(row) == 4 and row[2] in _WIKIPEDIA_TYPES and bool(re.fullmatch(r"\d{1,9}\s*", row[3]))
