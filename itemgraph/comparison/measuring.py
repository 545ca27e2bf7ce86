"""Measure a group's readers and engines, and take each figure's variance from random halves of its users."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.arrays import first_of_equals
from itemgraph.common.progress import Advance
from itemgraph.common.workers import Workers
from itemgraph.comparison.inference import Estimate
from itemgraph.evaluation.crowding import same_item_chance
from itemgraph.evaluation.evaluator import READERS, Evaluation, Evaluator
from itemgraph.evaluation.metrics.whole_lists import gini_coefficient
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.building import NoTransitions, graph_of_log
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import locate
from itemgraph.logs.log import Log
from itemgraph.logs.store.trails import Trails
from itemgraph.similarity.engines import OWN, Engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.options import ListOptions
from itemgraph.similarity.ranking import Ranker

SPLITS = 10
# Roughly what measuring takes for each event, which limits how many halves are measured at once.
BYTES_PER_EVENT = 1000
LEAST_READERS = 5
# Each reader is set against the others of a random block, so the work does not grow with the pairs.
BLOCK_READERS = 128

SHARES = ("confirmation", "popularity_influence")
ENGINE_METRICS = (*SHARES, "widening")
READER_METRICS = ("effective_items", "categories_per_reader", "homogenisation", "view_gini", *SHARES)


class Figure(NamedTuple):
    """One figure of a group. The readers' have no `k`."""

    engine: str
    k: int | None
    metric: str


@dataclass(frozen=True, eq=False)
class Measurer:
    """Gives every group the same treatment: its own graph, head and lists.

    Attributes:
        window: in ticks, for `effective_items`.
        categories: those that were derived from the whole log, if any, so that all groups have the same.
    """

    engines: Sequence[Engine]
    cutoffs: Sequence[int]
    shaping: ListOptions
    seed: int
    views_per_reader: int
    window: int | None
    categories: pd.DataFrame | None

    @cached_property
    def figures(self) -> list[Figure]:
        figures = [Figure(READERS, None, metric) for metric in READER_METRICS]
        for engine in self.engines:
            figures += [Figure(engine.name, k, metric) for k in self.cutoffs for metric in ENGINE_METRICS]
        return figures

    def estimate(self, log: Log, splits: int, workers: Workers, advance: Advance) -> Estimate:
        """The variance is that of one half: the mean square of the gap between two halves, over 2.

        A plain mean would vary half as much in the whole. These figures, of a graph, gain less from size.
        Users are not drawn with replacement: one who is drawn twice adds no edge, so the graph would thin.
        """
        values = []
        for measured in self._measure_whole_and_halves(log, splits, workers):
            values.append(measured)
            advance(1)
        gaps = np.array(values[1::2]) - np.array(values[2::2])
        known = np.count_nonzero(~np.isnan(gaps), axis=0)
        freedom = np.maximum(known, 1).astype(float)
        variance = np.nansum(gaps**2, axis=0) / freedom / 2
        # Halves may agree exactly, as at a share of 1, and yet one item more or less would move it.
        units = np.array(
            [[len(log.ids) if one.metric in ENGINE_METRICS else log.events] for one in self.figures]
        )
        variance = np.maximum(variance, units**-2.0)
        return Estimate(np.where(2 * known >= splits, values[0], np.nan), variance, freedom)

    def measure(self, log: Log, workers: Workers) -> np.ndarray:
        """A row for each figure: its value and, for a share, its value by traffic. Either may be NaN."""
        try:
            graph = graph_of_log(log, workers, categories=self.categories)
        except NoTransitions:
            return np.full((len(self.figures), 2), np.nan)
        has_categories = len(graph.categories.names) > 0
        metrics = {metric for metric in ENGINE_METRICS if has_categories or metric != "confirmation"}
        evaluator = Evaluator(graph, "items", workers.local().memory)
        evaluations: dict[tuple[str, int | None], Evaluation] = {
            (READERS, None): evaluator.offers(Offers.of_readers(graph), metrics & set(SHARES))
        }
        ranker = Ranker(Evidence(graph, log, workers), max(self.cutoffs), self.shaping, self.seed)
        for engine, lists in zip(self.engines, ranker.each(self.engines), strict=True):
            for k in self.cutoffs:
                evaluations[engine.name, k] = evaluator.lists(lists, k, metrics)
        readings = _readings(log, self.views_per_reader, workers)
        of_readers = {
            "effective_items": effective_items(log, self.window, workers),
            "categories_per_reader": _categories_per_reader(readings, log, graph),
            "homogenisation": homogenisation(readings),
            "view_gini": gini_coefficient(log.views),
        }

        rows = []
        for name, cutoff, metric in self.figures:
            evaluation = evaluations[name, cutoff]
            value = of_readers.get(metric, evaluation[metric])
            rows.append([value, evaluation.as_seen(metric) if metric in SHARES else None])
        return np.array(rows, float)

    def _measure_whole_and_halves(self, log: Log, splits: int, workers: Workers) -> Iterator[np.ndarray]:
        """The whole, and then each split's two halves."""
        here = workers.local()
        threads = max(min(here.threads, here.memory // (2 * BYTES_PER_EVENT * log.events)), 1)
        # A user's function may not expect to be called twice at once.
        if any(engine.family == OWN for engine in self.engines):
            threads = 1
        each = workers if threads == 1 else replace(here, threads=1, memory=here.memory // threads)

        def measure_split(split: int) -> list[np.ndarray]:
            views = log.halves(self.seed + split, each) if split else [log]
            return [self.measure(view.gathered(each), each) for view in views]

        for measured in replace(here, threads=threads).map(measure_split, range(splits + 1)):
            yield from measured


def effective_items(log: Log, window: int | None, workers: Workers) -> float:
    """One over the chance that two clicks go to one item, if they are by two users in one window of time.

    Without windows, a group that covers more time would seem to read more widely wherever items come and go.
    With a user's own clicks, one who keeps returning to a page would make a group seem narrow.
    """
    user, item, time = map(np.concatenate, zip(*log.map(_clicks, workers), strict=True))
    moment = (time - time.min()) // window if window else np.zeros_like(time)
    visit = np.cumsum(first_of_equals(user) | first_of_equals(moment))

    def chance_of_same(keys: np.ndarray) -> float:
        return same_item_chance(np.unique(keys, return_counts=True)[1])

    together = chance_of_same(moment) - chance_of_same(visit)
    agreeing = chance_of_same(moment * len(log.ids) + item) - chance_of_same(visit * len(log.ids) + item)
    return together / agreeing if agreeing > 0 else np.nan


def _clicks(trails: Trails) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The user, item and time of each event that ends a transition."""
    arrived = trails.arrivals()
    return np.repeat(trails.user, trails.lengths())[arrived], trails.item[arrived], trails.time[arrived]


def homogenisation(readings: np.ndarray) -> float:
    """The mean Jaccard index of two readers' items, from a row of items for each reader.

    >>> homogenisation(np.array([[0, 1], [1, 2], [0, 1], [3, 4], [5, 6]])) == (1 + 2 / 3) / 10
    True
    """
    if len(readings) < LEAST_READERS:
        return np.nan
    block = np.arange(len(readings)) // BLOCK_READERS
    # With its own columns for each block, one product gives the pairs within all of them.
    _, columns = np.unique(block[:, None] << 32 | readings, return_inverse=True)
    seen = _by_reader(columns.reshape(readings.shape), int(columns.max()) + 1)
    shared = (seen @ seen.T).tocoo()
    distinct = np.diff(seen.indptr)
    jaccard = shared.data / (distinct[shared.row] + distinct[shared.col] - shared.data)
    block_sizes = np.bincount(block)
    return float(jaccard[shared.row != shared.col].sum() / (block_sizes * (block_sizes - 1)).sum())


def _categories_per_reader(readings: np.ndarray, log: Log, graph: ItemGraph) -> float:
    """Readers who saw an item that has no category, or is no node, do not count."""
    nodes = locate(graph.ids, log.ids)[readings]
    nodes = nodes[((nodes >= 0) & graph.categories.known[nodes]).all(axis=1)]
    if len(nodes) < LEAST_READERS:
        return np.nan
    return (_by_reader(nodes, len(graph)) @ graph.categories.member).nnz / len(nodes)


def _by_reader(columns: np.ndarray, width: int) -> sparse.csr_array:
    """1 for each reader and each column in their row."""
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    cells = sparse.csr_array((np.ones(len(rows), np.bool_), (rows, columns.ravel())), (len(columns), width))
    return cells.astype(np.int32)


def _readings(log: Log, views: int, workers: Workers) -> np.ndarray:
    """A row for each reader who has that many views, with the items of that many successive ones."""
    users, items = map(np.concatenate, zip(*log.map(_successive_views, workers, views), strict=True))
    return items[np.argsort(users)]  # By hash, the order is random and the same however the log is stored.


def _successive_views(trails: Trails, views: int) -> tuple[np.ndarray, np.ndarray]:
    """The users with enough views, and for each the items of a run that starts at a random place."""
    lengths = trails.lengths()
    has_enough = lengths >= views
    users = trails.user[has_enough]
    places = (lengths[has_enough] - views + 1).astype(np.uint64)
    first = np.flatnonzero(trails.user_start)[has_enough] + (users % places).astype(np.int64)
    return users, trails.item[first[:, None] + np.arange(views)]
