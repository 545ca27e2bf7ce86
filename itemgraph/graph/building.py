"""Build a graph from its transitions: those of a log of any size, or of coded arrays."""

from __future__ import annotations

import os
from collections import Counter
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common import machine
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.jit import bare_kernel
from itemgraph.common.machine import release_memory
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph.derived_categories import with_derived_categories
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import as_text
from itemgraph.logs.ingest.item_numbering import order_by_views
from itemgraph.logs.ingest.trail_making import are_baskets
from itemgraph.logs.log import Log
from itemgraph.logs.store.buckets import (
    BUCKETS,
    Part,
    Run,
    SpillFolder,
    Store,
    pooled,
    records_at_once,
    saved,
    start_cursors,
)
from itemgraph.logs.store.trails import Trails

PAIRS_SHARE = 0.2  # Of the memory budget, beyond which transitions are spilled.
LEAST_FREE_BYTES = 2**27

# The directed counts, which of the log's items are their nodes, and the numbers of users, repeats and so on.
_Counted = tuple[sparse.csr_array, np.ndarray, Counter[str]]

# A pair is its source in the upper half and its target in the lower, so sorting gives CSR order.
PAIR = np.dtype(np.uint64)
INT32_MAX = 2**31 - 1

_U = np.uint64


class NoTransitions(ItemgraphError):
    """The log, or this view of it, has no graph."""


def graph_of_log(
    log: Log, workers: Workers, last_use: bool = False, categories: pd.DataFrame | None = None
) -> ItemGraph:
    """The log's graph. With `last_use` the log is given up on the way, which saves memory and disk.

    `categories` take the place of the log's own, and of any that it would derive from its graph.
    """
    workers = log.workers_in_reach(workers)
    count = _count_small if log.events <= records_at_once(workers.local()) else _count_large
    try:
        moves, linked, totals = count(log, workers, last_use)
    finally:
        if last_use:
            log.close()
        release_memory()
    if not totals["transitions"]:
        raise _no_transitions(log, totals)
    facts = {
        "rows": log.rows,
        "events": log.events,
        "users": totals["users"],
        "items": len(log.ids),
        "transitions": totals["transitions"],
        "repeats": totals["repeats"],
        **_tie_facts(log, totals),
        "skipped": log.skipped,
        **log.description,
    }
    ids = log.ids[linked]
    views = log.views[linked]
    table = log.item_categories if categories is None else categories
    settings = dict(log.settings)
    threads = workers.local().threads
    graph = ItemGraph(ids, views, moves, table, facts, settings, tuple(log.inputs), threads=threads)
    if categories is None and (rule := facts.get("categories_from")):
        return with_derived_categories(graph, rule, graph.settings.get("seed", 0), workers.local().memory)
    return graph


def graph_of_moves(
    ids: Any,
    views: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    item_categories: pd.DataFrame | None = None,
) -> ItemGraph:
    """The graph of steps from `ids[source]` to `ids[target]`.

    >>> graph_of_moves(["a", "b", "c"], np.array([1, 3, 1]), np.array([0, 1]), np.array([1, 1])).ids.tolist()
    ['b', 'a']
    """
    ids = ids if isinstance(ids, pd.Index) else pd.Index(ids)
    views = np.asarray(views, np.int64)
    moved = np.asarray(source) != np.asarray(target)
    source = np.asarray(source, np.intp)[moved]
    target = np.asarray(target, np.intp)[moved]

    order = order_by_views(views, as_text(ids))
    order = order[_linked(len(ids), source, target)[order]]
    nodes = np.arange(len(order), dtype=np.int32)
    node_of = np.zeros(len(ids), np.int32)
    node_of[order] = nodes
    moves = count_at_once(node_of[source], node_of[target], nodes)

    events = int(views.sum())
    facts = {
        "rows": events,
        "events": events,
        "items": int(np.count_nonzero(views)),
        "transitions": len(source),
        "repeats": len(moved) - len(source),
        "skipped": {},
    }
    return ItemGraph(ids[order], views[order], moves, item_categories, facts)


def _count_small(log: Log, workers: Workers, last_use: bool) -> _Counted:
    """Count all transitions in one sort."""
    sources, targets, totals = zip(*log.map(_steps, workers, last_use=last_use), strict=True)
    source = np.concatenate(sources)
    target = np.concatenate(targets)
    linked = _linked(len(log.ids), source, target)
    return count_at_once(source, target, _node_numbers(linked)), linked, sum(totals, Counter())


def _count_large(log: Log, workers: Workers, last_use: bool) -> _Counted:
    """Deal the transitions into buckets by source, spill them if need be, and count each bucket alone."""
    linked = np.zeros(len(log.ids), np.bool_)
    totals = Counter[str]()
    spill_folder = SpillFolder(workers.temp_dir)
    try:
        store = Store(PAIR, PAIRS_SHARE * workers.memory, spill_folder)
        folder = os.fspath(spill_folder) if workers.remote else None
        pieces = log.map(_bucketed_steps, workers, _buckets(log.views), folder, last_use=last_use)
        for run, linked_bits, piece_totals in pieces:
            store.add(run)
            linked |= np.unpackbits(linked_bits, count=len(linked)).view(np.bool_)
            totals += piece_totals
        return _count_buckets(store, linked, workers), linked, totals
    finally:
        spill_folder.close()


def _linked(items: int, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    linked = np.zeros(items, np.bool_)
    linked[source] = True
    linked[target] = True
    return linked


def _node_numbers(linked: np.ndarray) -> np.ndarray:
    return np.cumsum(linked, dtype=np.int32) - 1


def _buckets(views: np.ndarray) -> np.ndarray:
    """Each item's bucket as a source: rising with its number, and of about equal traffic."""
    views_before = np.cumsum(views) - views
    return (views_before * BUCKETS // max(views.sum(), 1)).astype(np.uint16)


def _arrivals(trails: Trails) -> tuple[np.ndarray, Counter[str]]:
    """The events that end a transition, and the totals of these trails."""
    arrived = trails.arrivals()
    arrivals = np.flatnonzero(arrived)
    steps = len(trails) - int(np.count_nonzero(trails.session_start))
    totals = Counter(
        users=len(trails.user),
        transitions=len(arrivals),
        repeats=steps - len(arrivals),
        tied=int(np.count_nonzero(arrived & trails.ties())),
    )
    return arrivals, totals


def _steps(trails: Trails) -> tuple[np.ndarray, np.ndarray, Counter[str]]:
    """The sources and targets of the transitions, and the totals."""
    arrivals, totals = _arrivals(trails)
    return trails.item[arrivals - 1], trails.item[arrivals], totals


def _bucketed_steps(
    trails: Trails, bucket_of: np.ndarray, folder: str | None
) -> tuple[Run, np.ndarray, Counter[str]]:
    """The transitions, a bit for each item that has one, and the totals. A cluster's go to `folder`."""
    arrivals, totals = _arrivals(trails)
    pairs = pooled(len(arrivals), PAIR)
    bounds = np.zeros(BUCKETS + 1, np.int64)
    linked = np.zeros(len(bucket_of), np.bool_)
    _scatter(trails.item, arrivals, bucket_of, pairs, bounds, np.empty(BUCKETS, np.uint64), linked)
    run = Run.of(pairs, bounds)
    if folder:
        run = saved([run], PAIR, folder)
    return run, np.packbits(linked), totals


def _count_buckets(store: Store, linked: np.ndarray, workers: Workers) -> sparse.csr_array:
    builder = MatrixBuilder(int(linked.sum()), len(store))
    with stage("Counting transitions", len(store), "transitions") as advance:
        for rows in store.drain(_count_part, workers, advance, _node_numbers(linked)):
            builder.add(rows)
            if 8 * builder.entries > workers.memory and machine.free_memory() < LEAST_FREE_BYTES:
                raise ItemgraphError(
                    f"The graph does not fit in memory: it has more than {builder.entries:,} pairs of items, "
                    f"at 8 bytes each. Make it smaller with {named('min_views')} or {named('sample')}."
                )
    return builder.matrix()


def _count_part(part: Part, node_of: np.ndarray) -> CountedRows:
    pairs, bounds = part.load()
    return count_pairs(pairs, bounds, node_of)


def _tie_facts(log: Log, totals: Counter[str]) -> dict[str, Any]:
    if log.tie_order is None:
        return {}
    if not totals["tied"]:
        return {"tied_share": 0.0}
    share = totals["tied"] / totals["transitions"]
    return {"tied_share": share, "equal_times": log.tie_order, "baskets": are_baskets(log.tie_order, share)}


def _no_transitions(log: Log, totals: Counter[str]) -> NoTransitions:
    if not log.events:
        return NoTransitions("This view of the log has no events.")
    if totals["users"] == log.events:
        why = f"every user has one event. Check that {named('user')} names the right column"
    elif totals["users"] + totals["repeats"] == log.events:
        why = f"every user stays on one item. Check that {named('item')} names the right column"
    else:
        why = f"no user reaches another item within the {named('session_gap')}"
    return NoTransitions(f"The log's {log.events:,} events hold no transition: {why}.")


@bare_kernel
def _scatter(
    item: np.ndarray,
    arrivals: np.ndarray,
    bucket_of: np.ndarray,
    pairs: np.ndarray,
    bounds: np.ndarray,
    cursors: np.ndarray,
    linked: np.ndarray,
) -> None:
    """Fill `pairs` bucket by bucket and `bounds` with where each starts, and mark the items as `linked`."""
    for arrival in arrivals:
        bounds[_U(bucket_of[np.uint32(item[_U(arrival - 1)])] + 1)] += 1
    start_cursors(bounds, cursors)
    for arrival in arrivals:
        source = _U(item[_U(arrival - 1)])
        target = _U(item[_U(arrival)])
        pairs[cursors[bucket_of[source]]] = source << _U(32) | target
        cursors[bucket_of[source]] += _U(1)
        linked[source] = True
        linked[target] = True


class CountedRows(NamedTuple):
    """Successive rows of the matrix, from `first_row` on."""

    first_row: int
    lengths: np.ndarray
    targets: np.ndarray
    counts: np.ndarray


class MatrixBuilder:
    """A CSR matrix, filled from the top. Only the memory that is filled is ever taken from the system."""

    def __init__(self, nodes: int, most_entries: int) -> None:
        self.entries = 0
        self._lengths = np.zeros(nodes, np.int64)
        self._targets = np.empty(most_entries, np.int32)
        self._counts = np.empty(most_entries, np.int32)

    def add(self, rows: CountedRows) -> None:
        self._lengths[rows.first_row : rows.first_row + len(rows.lengths)] += rows.lengths
        if rows.counts.dtype.itemsize > self._counts.dtype.itemsize:
            self._counts = self._counts.astype(rows.counts.dtype)
        start = self.entries
        self.entries += len(rows.targets)
        self._targets[start : self.entries] = rows.targets
        self._counts[start : self.entries] = rows.counts

    def matrix(self) -> sparse.csr_array:
        self._targets.resize(self.entries, refcheck=False)
        self._counts.resize(self.entries, refcheck=False)
        nodes = len(self._lengths)
        bounds = np.zeros(nodes + 1, np.int32 if self.entries <= INT32_MAX else np.int64)
        np.cumsum(self._lengths, out=bounds[1:])
        matrix = sparse.csr_array((self._counts, self._targets, bounds), shape=(nodes, nodes))
        matrix.has_canonical_format = True
        return matrix


def count_at_once(source: np.ndarray, target: np.ndarray, node_of: np.ndarray) -> sparse.csr_array:
    """The matrix of a few steps. `node_of` gives each item's row, and must rise with the items that occur."""
    pairs = source.astype(PAIR) << _U(32) | target.astype(PAIR)
    builder = MatrixBuilder(int(node_of.max(initial=-1)) + 1, len(pairs))
    builder.add(count_pairs(pairs, np.array([0, len(pairs)]), node_of))
    return builder.matrix()


def count_pairs(pairs: np.ndarray, bounds: np.ndarray, node_of: np.ndarray) -> CountedRows:
    """Sort the pairs in place and count them. `bounds` divide them into buckets of rising sources."""
    for start, stop in pairwise(bounds.tolist()):
        pairs[start:stop].sort()
    first_row, last_row = node_of[pairs[[0, -1]] >> _U(32)].tolist() if len(pairs) else (0, -1)
    lengths = np.zeros(last_row + 1 - first_row, np.int64)
    targets = np.empty(len(pairs), np.int32)
    counts = np.empty(len(pairs), np.int64)
    distinct = _count_equal_pairs(pairs, node_of, first_row, lengths, targets, counts)
    counts = counts[:distinct]
    if counts.max(initial=0) <= INT32_MAX:
        counts = counts.astype(np.int32)
    return CountedRows(first_row, lengths, targets[:distinct], counts)


@bare_kernel
def _count_equal_pairs(
    pairs: np.ndarray,
    node_of: np.ndarray,
    first_row: int,
    lengths: np.ndarray,
    targets: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Return how many distinct pairs there are. There is no branch that the processor would have to guess."""
    distinct = 0
    count = 0
    previous = ~_U(0)
    for pair in pairs:
        is_new = pair != previous
        previous = pair
        distinct += is_new
        count = count * (not is_new) + 1
        targets[_U(distinct - 1)] = node_of[pair & _U(0xFFFFFFFF)]
        counts[_U(distinct - 1)] = count
        lengths[_U(node_of[pair >> _U(32)] - first_row)] += is_new
    return distinct
