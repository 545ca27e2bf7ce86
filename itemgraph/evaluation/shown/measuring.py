"""Reduce one recommender's shown lists to offers, and to the measures of users and clicks.

The shown items and the log's views go into one store, in buckets by user. Each part of it then holds all
that its users read and were shown, and leaves only sums and counted pairs.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from itemgraph.common.arrays import first_of_equals
from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.evaluation.evaluator import Evaluation, Evaluator
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.offers import Offers
from itemgraph.evaluation.results import Shown, ShownCounts
from itemgraph.evaluation.shown.metrics import click_rates, click_sums, user_groups, user_sums
from itemgraph.evaluation.shown.showings import LAST_PLACE, WHOLE, Numbering, Showings
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import row_sums
from itemgraph.logs.log import Log
from itemgraph.logs.shown.columns import ShownTable
from itemgraph.logs.shown.reading import RECORD, Impressions, read_impressions, view_records
from itemgraph.logs.store.buckets import BUCKETS, Part, Run, SpillFolder, Store
from itemgraph.logs.urls import UrlRules
from itemgraph.similarity.lists import FEW_ROWS

# Shares of the memory: the records before they spill, the pairs before they do, and the counted pairs.
RECORDS_SHARE = 0.15
PAIRS_SHARE = 0.05
OFFERS_SHARE = 0.5
# A record at work takes about this many times the memory of an event of the log.
RECORD_WEIGHT = 3
# These describe one list for each item, which what was shown does not have.
OF_ITEM_LISTS = ("source_coverage", "tied_share", "intra_list_diversity")

# The source is the upper half of a pair and the target the lower, so sorted pairs are in CSR order.
WEIGHTED_PAIR = np.dtype([("pair", np.int64), ("weight", np.int64)])
PAIR_BYTES = 12


@dataclass(frozen=True)
class Measured:
    """`offers` has an entry for each cut-off. Where places are not known, all are the same."""

    record: Shown
    offers: Mapping[int, Offers]

    def evaluations(self, evaluator: Evaluator) -> dict[int, Evaluation]:
        metrics = METRICS.keys() - OF_ITEM_LISTS
        scored = {offers: evaluator.offers(offers, metrics) for offers in set(self.offers.values())}
        return {k: scored[offers] for k, offers in self.offers.items()}


@dataclass(frozen=True)
class _Task:
    """What is asked of each part. `cutoffs` rise, and are just `LAST_PLACE` where places are not known."""

    numbering: Numbering
    first_rank: float | None
    cutoffs: Sequence[int]
    bucket_of: np.ndarray
    has_users: bool
    has_clicks: bool

    @property
    def k(self) -> int | None:
        return None if self.cutoffs[-1] == LAST_PLACE else self.cutoffs[-1]


@dataclass
class _Sums:
    counts: Counter[str]
    users: np.ndarray
    clicks: np.ndarray


def measure_shown(
    name: str,
    tables: Sequence[ShownTable],
    graph: ItemGraph,
    log: Log | None,
    cutoffs: Sequence[int],
    workers: Workers,
    room: float,
) -> Measured:
    """The counted pairs of all cut-offs must fit in `room` bytes."""
    first = tables[0]
    log = log if "user" in first.columns else None
    scored = sorted(cutoffs) if first.has_places else [LAST_PLACE]
    with closing(SpillFolder(workers.temp_dir)) as folder:
        records = Store(RECORD, RECORDS_SHARE * workers.memory, folder)
        impressions = read_impressions(tables, log, UrlRules.recorded_in(graph.log), records, workers)
        numbering = Numbering.of(graph, log, impressions)
        _refuse_unknown_items(name, impressions, numbering, graph)
        for run in log.map(view_records, workers) if log else ():
            records.add(run)

        buckets = _buckets_of_sources(graph.views)
        has_clicks = "clicked" in first.columns
        task = _Task(numbering, impressions.first_rank, scored, buckets, log is not None, has_clicks)
        pairs = [Store(WEIGHTED_PAIR, PAIRS_SHARE * workers.memory / len(scored), folder) for _ in scored]
        sums = _match(records, pairs, task, workers)
        counts = _counts(impressions, sums.counts, task.has_users)
        _refuse_unknown_sources(name, first, counts, graph)
        offers = {}
        for k, store in zip(scored, pairs, strict=True):
            offers[k] = _offers_of(store, numbering, workers, room)
            room -= PAIR_BYTES * offers[k].counts.nnz
    record = Shown(
        columns=first.describe(),
        k=task.k,
        counts=counts,
        users=(user_groups(sums.users) or None) if task.has_users else None,
        clicks=click_rates(sums.clicks, first.has_places) if has_clicks else None,
    )
    return Measured(record, {k: offers[k if first.has_places else LAST_PLACE] for k in cutoffs})


def _match(records: Store, pairs: Sequence[Store], task: _Task, workers: Workers) -> _Sums:
    """Fill a store of pairs for each cut-off, and add up the rest."""
    total = _Sums(Counter(), np.zeros(1), np.zeros(1))
    with_less_memory = Workers(workers.threads, workers.memory // RECORD_WEIGHT)
    with stage("Matching what was shown", len(records), "rows") as advance:
        for runs, sums in records.drain(_measure_part, with_less_memory, advance, task):
            for store, run in zip(pairs, runs, strict=True):
                store.add(run)
            total = _Sums(total.counts + sums.counts, total.users + sums.users, total.clicks + sums.clicks)
    return total


def _measure_part(part: Part, task: _Task) -> tuple[list[Run], _Sums]:
    numbering = task.numbering
    showings = Showings.of(part.load()[0], numbering, task.first_rank)
    runs = []
    for k in task.cutoffs:
        weights = showings.weights(k)
        runs.append(_pair_run(showings.source, showings.target, weights, task.bucket_of))
    counts = Counter(
        weight=int(showings.weights(LAST_PLACE).sum()),
        known_users=int(np.count_nonzero(np.bincount(showings.user + 1)[1:])),
        unknown_users=showings.unknown_users,
        unknown_sources=int(np.count_nonzero(showings.source < 0)),
        unknown_targets=int(np.count_nonzero(showings.target >= numbering.nodes)),
    )
    users = user_sums(showings, weights, numbering) if task.has_users else np.zeros(1)
    clicks = click_sums(showings, task.k, numbering) if task.has_clicks else np.zeros(1)
    return runs, _Sums(counts, users, clicks)


def _counts(impressions: Impressions, counts: Counter[str], has_users: bool) -> ShownCounts:
    return ShownCounts(
        rows=impressions.rows,
        incomplete_rows=impressions.incomplete_rows,
        showings=round(counts["weight"] / WHOLE),
        unknown_sources=counts["unknown_sources"],
        unknown_targets=counts["unknown_targets"],
        users=counts["known_users"] + counts["unknown_users"] if has_users else None,
        unknown_users=counts["unknown_users"] if has_users else None,
    )


def _refuse_unknown_items(
    name: str, impressions: Impressions, numbering: Numbering, graph: ItemGraph
) -> None:
    """No message quotes the table's ids: a column that was misnamed may hold its users."""
    rows = impressions.rows - impressions.incomplete_rows
    if not rows:
        raise ItemgraphError(f"{name} has no row that is complete, with an item and a user or a page.")
    if rows >= FEW_ROWS and (numbering.of_shown >= len(graph)).all():
        raise ItemgraphError(
            f"No item in {name} is in the graph, whose ids look like {graph.ids[:3].tolist()}. "
            "If they are a model's own numbers, turn them back into the log's ids."
        )


def _refuse_unknown_sources(name: str, shown: ShownTable, counts: ShownCounts, graph: ItemGraph) -> None:
    if counts.unknown_sources < counts.rows - counts.incomplete_rows:
        return
    columns = shown.describe()
    if "page" in columns:
        raise ItemgraphError(
            f"No page in {name} (its column {columns['page']!r}) is in the graph, whose ids look like "
            f"{graph.ids[:3].tolist()}. If that column is not the page, rename it."
        )
    if counts.unknown_users == counts.users:
        raise ItemgraphError(
            f"No user in {name} (its column {columns['user']!r}) is in the log, which takes its users from "
            f"{graph.log['columns']['user']!r}. If the log has their column too, name it with "
            f"{named('user')}. If they are a model's own numbers, turn them back into ids."
        )
    raise ItemgraphError(
        f"No list in {name} comes after its user's view of an item in the graph. "
        "Check that its times are on the log's clock."
    )


def _buckets_of_sources(views: np.ndarray) -> np.ndarray:
    """A bucket for each node. They rise with the nodes, and hold about equally many views."""
    earlier_views = np.cumsum(views) - views
    return np.minimum(earlier_views * BUCKETS // max(views.sum(), 1), BUCKETS - 1)


def _pair_run(source: np.ndarray, target: np.ndarray, weight: np.ndarray, bucket_of: np.ndarray) -> Run:
    counted = (source >= 0) & (weight > 0)
    records = _summed(source[counted] << 32 | target[counted], weight[counted])
    bounds = np.searchsorted(bucket_of[records["pair"] >> 32], np.arange(BUCKETS + 1))
    return Run.of(records, bounds)


def _offers_of(store: Store, numbering: Numbering, workers: Workers, room: float) -> Offers:
    """The pairs in the store, counted in showings. They must fit in `room` bytes."""
    # Only the part of these that is filled is ever taken from the system.
    most = min(len(store), int(room // PAIR_BYTES), np.iinfo(np.int32).max)
    targets = np.empty(most, np.int32)
    counts = np.empty(most)
    lengths = np.zeros(numbering.nodes, np.int32)
    filled = 0
    with stage("Counting shown pairs", len(store), "rows") as advance:
        for records in store.drain(_summed_part, workers, advance):
            entries = slice(filled, filled + len(records))
            filled = entries.stop
            if filled > most:
                raise ItemgraphError(
                    f"What was shown has more different pairs of a page and an item than fit in "
                    f"{named('memory')}, which is {in_units(workers.memory)}. Give more, "
                    f"or fewer and shorter {named('k')}."
                )
            targets[entries] = records["pair"] & 0xFFFFFFFF
            counts[entries] = records["weight"] / WHOLE
            sources, sizes = np.unique(records["pair"] >> 32, return_counts=True)
            lengths[sources] = sizes
    targets.resize(filled, refcheck=False)
    counts.resize(filled, refcheck=False)
    starts = np.append(0, np.cumsum(lengths)).astype(np.int32)
    matrix = sparse.csr_array((counts, targets, starts), (numbering.nodes, len(numbering.ids)))
    return Offers(np.arange(numbering.nodes), matrix, numbering.categories, numbering.ids, row_sums(matrix))


def _summed_part(part: Part) -> np.ndarray:
    records = part.load()[0]
    return _summed(records["pair"], records["weight"])


def _summed(pairs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(pairs)
    pairs = pairs[order]
    starts = np.flatnonzero(first_of_equals(pairs))
    records = np.empty(len(starts), WEIGHTED_PAIR)
    records["pair"] = pairs[starts]
    records["weight"] = np.add.reduceat(weights[order], starts)
    return records
