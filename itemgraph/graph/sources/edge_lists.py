"""Read edge lists of any length, a block at a time, as counted pairs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph.export import DIRECTION_KEY
from itemgraph.graph.sources.counted_pairs import CountedPairs
from itemgraph.graph.sources.edge_columns import EdgeTable
from itemgraph.graph.validation import are_counts
from itemgraph.logs.checks import check_float_ids
from itemgraph.logs.formats.columnar import Parquet
from itemgraph.logs.formats.table import Block, InputTable
from itemgraph.logs.ids import as_text, is_among, trimmed
from itemgraph.logs.ingest.vocabulary import Vocabulary
from itemgraph.logs.numbers import as_numbers
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.columns import columns_named, first_rows
from itemgraph.logs.side_tables.tables import ids_of
from itemgraph.logs.urls import UrlRules

BLOCK_BYTES = 2**22
# The most that is held, on the way to the graph, for each distinct pair and each distinct id.
BYTES_PER_PAIR = 56
BYTES_PER_ID = 200
# Rows wait to be added up until there are this many, and half as many as there are pairs already.
FEW_ROWS = 2**22
OUTSIDE = ("(entrance)", "(exit)", "(direct)", "(none)")
_NO_HEADER = "The first row is read as a pair. If it is a header, name its columns with --edge-columns."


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
