"""Recognise an edge list, find its columns, and read it as counted pairs, a block at a time."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, Question, in_units, named
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph.base import are_counts
from itemgraph.graph.export import DIRECTION_KEY
from itemgraph.graph.sources.counted_pairs import CountedPairs
from itemgraph.logs.checks import check_float_ids
from itemgraph.logs.formats.columnar import Frame, Parquet
from itemgraph.logs.formats.delimited import Delimited
from itemgraph.logs.formats.detection import open_table
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.table import Block, InputTable
from itemgraph.logs.ids import as_numbers, as_text, is_among, mostly, trimmed
from itemgraph.logs.ingest.hashing import Vocabulary
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.columns import (
    COUNTS,
    USUAL,
    Match,
    Roles,
    columns_named,
    first_rows,
    key,
    match_columns,
    names_of,
    roles_named,
    usual,
)
from itemgraph.logs.side_tables.tables import ids_of
from itemgraph.logs.urls import UrlRules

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

BLOCK_BYTES = 2**22
# The most that is held, on the way to the graph, for each distinct pair and each distinct id.
BYTES_PER_PAIR = 56
BYTES_PER_ID = 200
# Rows wait to be added up until there are this many, and half as many as there are pairs already.
FEW_ROWS = 2**22
OUTSIDE = ("(entrance)", "(exit)", "(direct)", "(none)")
_NO_HEADER = "The first row is read as a pair. If it is a header, name its columns with --edge-columns."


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


class _Rows(NamedTuple):
    """A block's pairs, with their ends as entries of the vocabulary."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray


def read_pairs(
    tables: Sequence[EdgeTable], url_rules: UrlRules, skip_bad: bool, workers: Workers
) -> CountedPairs:
    """All the tables' rows, with equal pairs added up."""
    is_wikipedia = any(edges.is_wikipedia for edges in tables)
    has_exact_ids = is_wikipedia or all(_exported_direction(edges.table) for edges in tables)
    urls = None if has_exact_ids else url_rules
    vocabulary = Vocabulary(2**31 - 1)
    counts = sparse.csr_array((0, 0), dtype=np.int64)
    waiting: list[_Rows] = []
    rows = 0
    skipped = Counter[str]()
    with stage("Reading the pairs", sum(edges.table.size for edges in tables), "bytes") as advance:
        for edges in tables:
            blocks = edges.table.blocks(_columns(edges), BLOCK_BYTES, advance)
            for coded, left_out in workers.local().map(_code, blocks, edges, vocabulary, urls, skip_bad):
                rows += len(coded.weight) + left_out.total()
                skipped += left_out
                waiting.append(coded)
                if sum(len(one.weight) for one in waiting) > max(FEW_ROWS, counts.nnz // 2):
                    counts = _added(counts, waiting, vocabulary.size, workers.memory)
    counts = _added(counts, waiting, vocabulary.size, workers.memory)
    ids = vocabulary.entries()[0]

    description = {
        "layout": "wikipedia" if is_wikipedia else "edges",
        "files": [edges.table.name for edges in tables if edges.table.file],
        "columns": tables[0].describe(),
        "notes": [] if is_wikipedia or all(edges.table.has_header for edges in tables) else [_NO_HEADER],
    }
    files = [edges.table.file for edges in tables if edges.table.file]
    directed = True if is_wikipedia else _stated_direction(tables)
    pairs = CountedPairs(ids, counts, rows, directed, description, urls=urls, skipped=skipped, files=files)
    pairs.are_pages = _are_pages(as_text(ids), is_wikipedia)
    return pairs


def _columns(edges: EdgeTable) -> list[int]:
    return sorted({edges.source, edges.target, edges.source if edges.count is None else edges.count})


def _code(
    block: Block, edges: EdgeTable, vocabulary: Vocabulary, urls: UrlRules | None, skip_bad: bool
) -> tuple[_Rows, Counter[str]]:
    """A block's pairs, and how many rows were skipped for each reason."""
    table = edges.table
    columns, bad_rows = table.read(block, _columns(edges), skip_bad)
    ends = [columns[edges.source], columns[edges.target]]
    if urls:
        ends = [urls.redacted(_ids(table, end, columns[end])) for end in (edges.source, edges.target)]
    has_ends = ~(_is_blank(ends[0]) | _is_blank(ends[1]))
    count = np.ones(len(has_ends))
    if edges.count is not None:
        count = as_numbers(columns[edges.count])
    is_bad = has_ends & ~are_counts(count)
    if is_bad.any() and edges.count is not None and not skip_bad:
        row = int(is_bad.argmax())
        value = trimmed(columns[edges.count])[row].as_py()
        raise ItemgraphError(
            f"{table.place(block, edges.count, row)}: the weight {quoted_cell(value)} is not a "
            "whole number from 0 up. Weights count how often people went from one item to another."
        )
    kept = has_ends & ~is_bad & (count > 0)
    skipped = Counter(
        bad_row=bad_rows + int(is_bad.sum()),
        no_item=int((~has_ends).sum()),
        zero_count=int((has_ends & (count == 0)).sum()),
    )
    source, target = (vocabulary.code(end.filter(kept), None) for end in ends)
    return _Rows(source, target, count[kept].astype(np.int64)), skipped


def _ids(table: InputTable, column: int, cells: pa.Array) -> pa.Array:
    check_float_ids(table, column, cells)
    if pa.types.is_floating(cells.type):
        with suppress(pa.ArrowInvalid):  # One blank cell makes pandas hold whole numbers as floats.
            cells = cells.cast(pa.int64())
    return ids_of(table, cells)


def _is_blank(ids: pa.Array) -> np.ndarray:
    if pa.types.is_integer(ids.type):
        return ids.is_null().to_numpy(zero_copy_only=False)
    return pc.equal(as_text(ids), "").fill_null(True).to_numpy(zero_copy_only=False)


def _added(counts: sparse.csr_array, waiting: list[_Rows], entries: int, memory: int) -> sparse.csr_array:
    """The counts with the waiting rows, which are taken off their list."""
    counts.resize((entries, entries))
    if waiting:
        source, target, count = map(np.concatenate, zip(*waiting, strict=True))
        waiting.clear()
        counts = counts + sparse.csr_array((count, (source, target)), counts.shape)
    needed = BYTES_PER_PAIR * counts.nnz + BYTES_PER_ID * entries
    if needed > memory:
        raise ItemgraphError(
            f"The {counts.nnz:,} different pairs read so far need {in_units(needed)}, which is more than "
            f"{named('memory')} allows. Raise it, or keep only the pairs with the higher counts."
        )
    return counts


def _are_pages(ids: pa.Array, is_wikipedia: bool) -> np.ndarray:
    """Wikipedia's `other-search` and its like stand for the world outside, as `(entrance)` does."""
    if is_wikipedia:
        return ~pc.starts_with(ids, "other-").to_numpy(zero_copy_only=False)
    return ~is_among(ids, OUTSIDE)


def _stated_direction(tables: Sequence[EdgeTable]) -> bool | None:
    """What the tables all say of themselves, if anything."""
    stated = {_exported_direction(edges.table) or _gephi_direction(edges.table) for edges in tables}
    if {"directed", "undirected"} <= stated or "mixed" in stated:
        return False  # Some edges have no direction to go by.
    return None if "" in stated else stated == {"directed"}


def _exported_direction(table: InputTable) -> str:
    """`export` notes the direction in a Parquet file's metadata."""
    if not isinstance(table, Parquet):
        return ""
    with table.file.open() as raw:
        return (pq.read_schema(raw).metadata or {}).get(DIRECTION_KEY.encode(), b"").decode()


def _gephi_direction(table: InputTable) -> str:
    """Gephi gives each edge a `Type`. This goes by the first rows."""
    columns = columns_named(table, "type") if table.has_header else []
    if not columns or not (cells := first_rows(table, columns[:1])):
        return ""
    kinds = pc.utf8_lower(trimmed(cells[columns[0]])).unique()
    if not len(kinds) or not is_among(kinds, ["directed", "undirected"]).all():
        return ""
    return kinds[0].as_py() if len(kinds) == 1 else "mixed"
