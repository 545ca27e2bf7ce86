"""The one pass over tables of shown items, block by block, into a store."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.logs.checks import check_float_ids, check_not_rounded
from itemgraph.logs.formats.nested import list_lengths
from itemgraph.logs.formats.table import ROW_NUMBERS, Block, Columns
from itemgraph.logs.ids import NO_ITEM, as_numbers, is_among, is_list, is_null_marker, trimmed
from itemgraph.logs.ingest.events import ROW_BITS
from itemgraph.logs.ingest.hashing import user_hashes
from itemgraph.logs.ingest.single_pass import block_bytes, new_vocabulary
from itemgraph.logs.log import Log
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.columns import first_rows
from itemgraph.logs.schema.several_views import row_for_each_view
from itemgraph.logs.shown.columns import OF_EACH_ITEM, ShownTable
from itemgraph.logs.side_tables.tables import ids_of, read_block
from itemgraph.logs.store.buckets import BUCKETS, Run, Store
from itemgraph.logs.store.trails import Trails
from itemgraph.logs.time.clock import LATEST, Clock, clock_of
from itemgraph.logs.time.date_text import NO_TIME
from itemgraph.logs.urls import UrlRules

# `showing` is a hash that the rows of one list share. `order` is a rank, or a score with its sign turned.
# `item` and `page` are entries of a vocabulary; a view's `item` is its position in the log's ids.
# `is_one_list` says that an id or a row of its own tells this showing from all others.
RECORD = np.dtype(
    [
        ("user", np.uint64),
        ("showing", np.uint64),
        ("time", np.int64),
        ("order", np.float64),
        ("item", np.int32),
        ("page", np.int32),
        ("is_view", np.bool_),
        ("has_user", np.bool_),
        ("clicked", np.bool_),
        ("is_one_list", np.bool_),
    ]
)
NO_PAGE = -1

# What implicit and RecBole put at the end of a short list.
PADDING = ("-1", "[PAD]")
_YES = ("true", "t", "yes", "y")
_NO = ("false", "f", "no", "n")


def hash_of_both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`first` is a hash already, and `second` any integers."""
    return pd.util.hash_array(first * np.uint64(3) + pd.util.hash_array(second.astype(np.uint64)))


def by_user(records: np.ndarray) -> Run:
    return Run.bucketed(records, records["user"] % BUCKETS)


def view_records(trails: Trails) -> Run:
    records = np.zeros(len(trails), RECORD)
    records["user"] = np.repeat(trails.user, trails.lengths())
    records["time"] = trails.time
    records["item"] = trails.item
    records["is_view"] = True
    return by_user(records)


@dataclass(frozen=True)
class Impressions:
    """What the records in the store refer to.

    Attributes:
        items, pages: the id of each entry, as it was written.
        incomplete_rows: those left out for lack of an item, of a time, or of both a user and a page.
        first_rank: the least rank, which is the first place. None where there are no ranks.
    """

    items: pa.Array
    pages: pa.Array
    rows: int
    incomplete_rows: int
    first_rank: float | None


@dataclass(frozen=True)
class _CodedBlock:
    run: Run
    rows: int
    least_order: float


def read_impressions(
    tables: Sequence[ShownTable], log: Log | None, urls: UrlRules, store: Store, workers: Workers
) -> Impressions:
    """Add a record to the store for each item that was shown."""
    coder = _Coder(urls, workers)
    rows = 0
    kept = 0
    least_order = np.inf
    with ExitStack() as stack:
        for join in (join for shown in tables for join in shown.joins):
            stack.enter_context(join.loaded(workers.memory))
        clocks = [clock_for(shown, log) for shown in tables]
        total = sum(shown.table.size for shown in tables)
        advance = stack.enter_context(stage("Reading what was shown", total, "bytes"))
        blocks = (
            (shown, clock, block)
            for shown, clock in zip(tables, clocks, strict=True)
            for block in shown.table.blocks(list(shown.columns.values()), _size(shown, workers), advance)
        )
        for coded in workers.map(coder.code, enumerate(blocks)):
            store.add(coded.run)
            rows += coded.rows
            kept += len(coded.run)
            least_order = min(least_order, coded.least_order)
    first_rank = least_order if "rank" in tables[0].columns else None
    return Impressions(coder.items.entries()[0], coder.pages.entries()[0], rows, rows - kept, first_rank)


def _size(shown: ShownTable, workers: Workers) -> int:
    """A byte of a list, or of a row that is joined, becomes more records than one of a plain row."""
    return block_bytes(shown.table, workers) // (4 if shown.has_lists or shown.joins else 1)


class _Rows:
    """A block's cells by role, with a row for each item shown."""

    def __init__(self, shown: ShownTable, block: Block) -> None:
        self.shown = shown
        self.block = block
        columns = read_block(shown.table, block, list(shown.columns.values()))
        if shown.has_lists:
            columns = self._spread(columns)
        self.cells = {role: columns[column] for role, column in shown.columns.items()}
        self.count = len(self.cells["item"])
        self.row_in_block = columns[ROW_NUMBERS].to_numpy() if shown.has_lists else np.arange(self.count)
        for role in self.cells.keys() & {"user", "item", "page", "list"}:
            check_float_ids(shown.table, shown.columns[role], self.cells[role])

    def ids(self, role: str) -> tuple[pa.Array, np.ndarray]:
        """The items or the pages as text, and which rows have one."""
        ids = trimmed(ids_of(self.shown.table, self.cells[role]))
        return ids, ~is_among(ids, (*NO_ITEM, *PADDING))

    def hashes(self, role: str) -> tuple[np.ndarray, np.ndarray]:
        """A hash of each cell, or 0, and which rows have one."""
        if role not in self.cells:
            return np.zeros(self.count, np.uint64), np.zeros(self.count, np.bool_)
        hashes, present = user_hashes(self.cells[role])
        return hashes[:, 0] * present, present

    def times(self, clock: Clock, kept: np.ndarray) -> np.ndarray:
        check_not_rounded(self.shown.table, self.shown.columns["time"], self.cells["time"])
        ticks = clock.ticks(self.cells["time"])
        is_bad = kept & ((ticks == NO_TIME) | clock.are_absurd(ticks))
        if is_bad.any():
            is_bad &= ~is_null_marker(self.cells["time"])
            self._refuse(is_bad, "time", f"is not a time like the others ({clock})")
        return ticks

    def order(self, kept: np.ndarray) -> np.ndarray:
        """Numbers that rise down a list. Where they are equal, the order of the rows decides."""
        if "rank" in self.cells:
            ranks = as_numbers(self.cells["rank"])
            self._refuse(kept & ~(ranks >= 0), "rank", "is not a place in a list")
            return ranks
        if "score" in self.cells:
            scores = as_numbers(self.cells["score"])
            self._refuse(kept & np.isnan(scores), "score", "is not a plain number")
            return -scores
        return np.zeros(self.count)

    def clicked(self, kept: np.ndarray) -> np.ndarray:
        """An empty cell is no click, as after a join with a table of clicks."""
        cells = self.cells["clicked"]
        clicks = as_numbers(cells)
        if not np.isnan(clicks).any():
            return clicks > 0
        words = pc.ascii_lower(trimmed(cells))
        is_known = ~np.isnan(clicks) | is_among(words, (*_YES, *_NO)) | is_null_marker(words)
        self._refuse(kept & ~is_known, "clicked", "is neither 1 nor 0, nor true or false")
        return (clicks > 0) | is_among(words, _YES)

    def _spread(self, columns: Columns) -> Columns:
        roles = self.shown.columns
        item = roles["item"]
        others = [roles[role] for role in OF_EACH_ITEM if role in roles]
        if not all(is_list(columns[column].type) for column in [item, *others]):
            raise ItemgraphError(
                f"{self.shown.table.name} has lists of items, so any ranks, scores and clicks must be lists."
            )
        lengths = list_lengths(columns[item])
        if any((list_lengths(columns[column]) != lengths).any() for column in others):
            raise ItemgraphError(f"In {self.shown.table.name}, the lists in one row are not equally long.")
        return row_for_each_view(self.shown.table, self.block, columns, item, others, False)[0]

    def _refuse(self, is_bad: np.ndarray, role: str, complaint: str) -> None:
        if is_bad.any():
            table = self.shown.table
            column = self.shown.columns[role]
            row = int(is_bad.argmax())
            value = trimmed(self.cells[role][row : row + 1])[0].as_py()
            place = table.place(self.block, column, int(self.row_in_block[row]))
            raise ItemgraphError(
                f"{place}: the {table.names[column].strip()} {quoted_cell(value)} {complaint}."
            )


class _Coder:
    """Turns blocks into records. Threads share it."""

    def __init__(self, urls: UrlRules, workers: Workers) -> None:
        self.urls = urls
        self.items = new_vocabulary(workers)
        self.pages = new_vocabulary(workers)
        self._models: set[str] = set()

    def code(self, job: tuple[int, tuple[ShownTable, Clock | None, Block]]) -> _CodedBlock:
        number, (shown, clock, block) = job
        rows = _Rows(shown, block)
        if "model" in rows.cells:
            self._refuse_several_models(rows)
        records = np.zeros(rows.count, RECORD)
        items, kept = rows.ids("item")
        records["item"][kept] = self.items.code(self.urls.redacted(items.filter(kept)), None)
        records["page"] = NO_PAGE
        if "page" in rows.cells:
            pages, has_page = rows.ids("page")
            records["page"][has_page] = self.pages.code(self.urls.redacted(pages.filter(has_page)), None)
        users, has_user = rows.hashes("user")
        kept &= has_user | (records["page"] != NO_PAGE)
        records["time"] = rows.times(clock, kept) if clock else LATEST
        kept &= records["time"] != NO_TIME
        showings, is_one_list = _showings(rows, number, has_user)
        records["showing"] = hash_of_both(users, showings)
        records["is_one_list"] = is_one_list
        records["has_user"] = has_user
        records["user"] = np.where(has_user, users, records["showing"])  # Either keeps a list in one bucket.
        records["order"] = rows.order(kept)
        if "clicked" in rows.cells:
            records["clicked"] = rows.clicked(kept)
        # An incomplete row still holds its place, so the ranks after it do not move up.
        least_order = float(records["order"].min(initial=np.inf, where=records["order"] >= 0))
        if not kept.all():
            records = records.compress(kept)
        return _CodedBlock(by_user(records), rows.count, least_order)

    def _refuse_several_models(self, rows: _Rows) -> None:
        self._models.update(trimmed(rows.cells["model"]).unique()[:2].to_pylist())
        if len(self._models) > 1:
            raise ItemgraphError(
                f"{rows.shown.table.name} has several values of {rows.shown.describe()['model']!r}, whose "
                "lists would be mixed. Give a table for each."
            )


def _showings(rows: _Rows, block_number: int, has_user: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What tells a user's lists apart, and where it surely does: a row or an id, else the page and time."""
    own_row = (rows.row_in_block + (block_number << ROW_BITS)).astype(np.uint64)
    if rows.shown.has_lists:
        return own_row, np.ones(rows.count, np.bool_)
    pages = rows.hashes("page")[0]
    lists, has_list = rows.hashes("list")
    times, has_time = rows.hashes("time")
    showings = hash_of_both(pages, np.where(has_list, lists, times))
    if not rows.shown.has_places:
        showings = np.where(has_user | has_list | has_time, showings, own_row)
    return showings, has_list


def clock_for(shown: ShownTable, log: Log | None) -> Clock | None:
    """A clock whose ticks compare with the log's. None if the table or the log has no times."""
    if "time" not in shown.columns or log is None:
        return None
    name = shown.table.name
    if log.clock is None:
        if "page" in shown.columns:
            return None
        raise ItemgraphError(
            f"{name} has times and the log has none, so the view before a list is not known. "
            "Add a page column, or drop the time column to take each user's last view."
        )
    column = shown.columns["time"]
    rows = first_rows(shown.table, [column])
    if not rows:
        return log.clock
    sample = rows[column].filter(~is_null_marker(rows[column]))
    if log.clock.pattern and (log.clock.ticks(sample) != NO_TIME).all():
        return log.clock
    expected = log.clock if log.clock.numeric else None
    day_first = log.clock.day_first if shown.day_first is None else shown.day_first

    def known_day_first() -> bool:
        if day_first is None:
            raise ItemgraphError(
                f"In {name}, the day or the month could come first. Write its dates like 2024-01-31 09:30."
            )
        return day_first

    clock = clock_of(sample, None, None, known_day_first, expected)
    if clock.in_nanoseconds != log.clock.in_nanoseconds:
        raise ItemgraphError(
            f"The times in {name} are {clock}, and the log's are {log.clock}. "
            f"Write them alike, or give the log's {named('time_unit')}."
        )
    return clock
