"""The one pass over the input: on this machine's threads, or span by span on a cluster's workers."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.progress import Advance, stage
from itemgraph.common.workers import Workers
from itemgraph.logs.formats.delimited import SplitInQuotes
from itemgraph.logs.formats.files import Pipe, unwatched
from itemgraph.logs.formats.table import Block, InputTable, in_batches
from itemgraph.logs.ingest.events import RowRules, Tally, code_block, event_type
from itemgraph.logs.ingest.hashing import Vocabulary
from itemgraph.logs.schema.plan import Plan
from itemgraph.logs.store.buckets import Folder, Run, Store, saved

BLOCK_BYTES = 2**22  # Each block costs a millisecond of Python, whatever its size.
SPAN_BYTES = 2**28
SPAN_BLOCK_BITS = 20  # A block's number is that of its span, and then this many bits.
EVENTS_SHARE = 0.4  # Of the memory budget, beyond which events are spilled.
ENTRY_BYTES = 200
MOST_BAD_LINES = 0.001  # Of a server's log, which are skipped unasked.

Span = tuple[Plan, range | None]


@dataclass(frozen=True)
class Loaded:
    """Coded events, and for each entry that they refer to its item, category, count and first viewer.

    Attributes:
        segments: the cells of the kept column that the events refer to, if there is one.
        is_whole: whether these are all the rows that there are.
    """

    store: Store
    items: pa.Array
    categories: pa.Array
    counts: np.ndarray
    first_viewers: np.ndarray
    segments: pa.Array
    tally: Tally
    is_whole: bool = True


def load(
    plans: Sequence[Plan], rules: RowRules, workers: Workers, folder: Folder, most_bytes: int | None = None
) -> Loaded:
    """All the rows or, given `most_bytes`, the first."""
    if most_bytes:
        return _load_start(plans, rules, workers, folder, most_bytes)
    loaded = _load_all(plans, rules, workers, folder)
    tally = loaded.tally
    if tally.first_bad_line and tally.skipped["bad_row"] > MOST_BAD_LINES * tally.rows:
        raise ItemgraphError(
            f"{tally.first_bad_line} Bad lines: {tally.skipped['bad_row']:,} of {tally.rows:,}, and a "
            f"server's log may have one in {1 / MOST_BAD_LINES:,.0f}. If its format has changed, read each "
            f"part with its own {named('log_format')}."
        )
    return loaded


def _load_start(
    plans: Sequence[Plan], rules: RowRules, workers: Workers, folder: Folder, most_bytes: int
) -> Loaded:
    size = min(most_bytes, block_bytes(plans[0].table, workers))
    blocks = ((plan, block) for plan in plans for block in plan.table.blocks(plan.columns, size))
    loaded = _code(islice(blocks, max(most_bytes // size, 1)), event_type(plans[0]), rules, workers, folder)
    return replace(loaded, is_whole=next(blocks, None) is None)


def _load_all(plans: Sequence[Plan], rules: RowRules, workers: Workers, folder: Folder) -> Loaded:
    files = [plan.table.file for plan in plans]
    total = None if any(isinstance(file, Pipe) for file in files) else sum(plan.table.size for plan in plans)
    whole: list[Span] = [(plan, None) for plan in plans]
    with stage("Reading", total, "bytes") as advance:
        if not workers.remote or total is None or None in files:
            blocks = _blocks(whole, workers.local(), advance)
            return _code(blocks, event_type(plans[0]), rules, workers.local(), folder, to_disk=workers.remote)
        size = min(SPAN_BYTES, max(total // (4 * workers.threads), BLOCK_BYTES))
        whole = [
            (replace(plan, table=plan.table.with_files(files)), None)
            for plan in plans
            for files in in_batches(plan.table.files, size)
        ]
        spans = [
            (plan, span)
            for plan, _ in whole
            for span in (plan.table.spans(size) if len(plan.table.files) == 1 else [None])
        ]
        try:
            return _load_on_cluster(spans, rules, workers, os.fspath(folder), advance)
        except SplitInQuotes:
            return _load_on_cluster(whole, rules, workers, os.fspath(folder), advance)


def _blocks(spans: Sequence[Span], workers: Workers, advance: Advance) -> Iterator[tuple[Plan, Block]]:
    for plan, span in spans:
        for block in plan.table.blocks(plan.columns, block_bytes(plan.table, workers), advance, span):
            yield plan, block


def _code(
    blocks: Iterable[tuple[Plan, Block]],
    dtype: np.dtype,
    rules: RowRules,
    workers: Workers,
    folder: Folder,
    to_disk: bool = False,
    first_block: int = 0,
) -> Loaded:
    limit = min(EVENTS_SHARE * workers.memory, SPAN_BYTES if to_disk else math.inf)
    store = Store(dtype, limit, folder)
    entries = new_vocabulary(workers)
    segments = new_vocabulary(workers)
    tally = Tally()
    for run, more in workers.map(code_block, enumerate(blocks, first_block), rules, entries, segments):
        store.add(run)
        tally.add(more)
    if to_disk or store.spilled:
        store.spill()
    return Loaded(store, *entries.entries(), entries.first_users(), segments.entries()[0], tally)


def _load_on_cluster(
    spans: list[Span], rules: RowRules, workers: Workers, folder: str, advance: Advance
) -> Loaded:
    """Each task numbers its entries itself. Only those come here; a second task renumbers the events."""
    store = Store(event_type(spans[0][0]), 0, folder)
    entries = new_vocabulary(workers)
    segments = new_vocabulary(workers)
    tally = Tally()
    drafts = []
    spans_of_plan = Counter(id(plan) for plan, _ in spans)

    def renumberings() -> Iterator[tuple[Run, dict[str, np.ndarray]]]:
        results = workers.map(_load_span, enumerate(spans), rules, workers.task_memory, folder)
        for (plan, _), loaded in zip(spans, results, strict=True):
            categories = None if plan.category is None else loaded.categories
            numbers = {"entry": entries.code(loaded.items, categories, loaded.counts, loaded.first_viewers)}
            if plan.segment is not None:
                numbers["segment"] = segments.code(loaded.segments, None)
            tally.add(loaded.tally)
            advance(plan.table.size / spans_of_plan[id(plan)])
            for run in loaded.store.spilled:
                drafts.append(run)
                yield run, numbers

    for number, run in enumerate(workers.map(_renumbered, renumberings(), store.dtype, folder)):
        store.add(run)
        for group in range(len(run.groups)):
            drafts[number].free(group)
    return Loaded(store, *entries.entries(), entries.first_users(), segments.entries()[0], tally)


def _load_span(job: tuple[int, Span], rules: RowRules, memory: int, folder: str) -> Loaded:
    number, span = job
    workers = Workers(1, memory)
    blocks = _blocks([span], workers, unwatched)
    return _code(blocks, event_type(span[0]), rules, workers, folder, True, number << SPAN_BLOCK_BITS)


def _renumbered(job: tuple[Run, dict[str, np.ndarray]], dtype: np.dtype, folder: str) -> Run:
    run, new_numbers = job

    def renumber(events: np.ndarray) -> None:
        for field, numbers in new_numbers.items():
            events[field] = numbers[events[field]]

    return saved([run], dtype, folder, renumber)


def block_bytes(table: InputTable, workers: Workers) -> int:
    if table.has_fixed_blocks:
        return BLOCK_BYTES * table.block_scale
    most_bytes = max(workers.memory // (64 * workers.threads), 2**16)
    return min(BLOCK_BYTES, most_bytes) * table.block_scale


def new_vocabulary(workers: Workers) -> Vocabulary:
    return Vocabulary(min(max(workers.memory // ENTRY_BYTES, 10**6), 10**9))
