"""Measure a group, and take each figure's variance from random halves of its users."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.progress import Advance
from itemgraph.common.workers import Workers
from itemgraph.evaluation.evaluator import READERS, Evaluation, Evaluator
from itemgraph.evaluation.metrics.declaration import Metric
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
SHARES = ("popularity_influence", "confirmation")
ENGINE_METRICS = (*SHARES, "widening")
AS_SEEN = "traffic"
# Roughly what measuring takes for each event, which limits how many halves are measured at once.
BYTES_PER_EVENT = 1000


class Quantity(NamedTuple):
    """One figure of a group. The readers' have no `k`, and only shares have a `weight`."""

    engine: str
    k: int | None
    metric: str
    weight: str | None = None


@dataclass(frozen=True)
class Estimate:
    """For each quantity: its value or NaN, its variance, and that variance's degrees of freedom."""

    value: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray


@dataclass(frozen=True, eq=False)
class Measurer:
    """Gives every group the same treatment: its own graph, head and lists.

    `categories` are those that were derived from the whole log, if any, so that all groups have the same.
    """

    engines: Sequence[Engine]
    cutoffs: Sequence[int]
    weight: str
    shaping: ListOptions
    seed: int
    views_per_reader: int
    categories: pd.DataFrame | None

    @cached_property
    def quantities(self) -> list[Quantity]:
        weights = list(dict.fromkeys([self.weight, AS_SEEN]))
        shares = [(metric, weight) for metric in SHARES for weight in weights]
        quantities = [Quantity(READERS, None, *share) for share in shares]
        quantities += [Quantity(READERS, None, metric) for metric in READER_METRICS]
        for engine in self.engines:
            for k in self.cutoffs:
                quantities += [Quantity(engine.name, k, *share) for share in shares]
                quantities.append(Quantity(engine.name, k, "widening"))
        return quantities

    def estimate(self, log: Log, workers: Workers, advance: Advance) -> Estimate:
        """The variance is that of one half: the mean square of the gap between two halves, over 2.

        A plain mean would vary half as much in the whole. These figures, of a graph, gain less from size.
        Users are not drawn with replacement: one who is drawn twice adds no edge, so the graph would thin.
        """
        figures = []
        for measured in self._measure_whole_and_halves(log, workers):
            figures.append(measured)
            advance(1)
        gaps = np.array(figures[1::2]) - np.array(figures[2::2])
        splits = np.count_nonzero(~np.isnan(gaps), axis=0)
        variance = np.nansum(gaps**2, axis=0) / np.maximum(splits, 1) / 2
        # Halves may agree exactly, as at a share of 1, and yet one item more or less would move it.
        least_error = [self._least_error(quantity, log) for quantity in self.quantities]
        variance = np.maximum(variance, np.square(least_error))
        value = np.where(2 * splits >= SPLITS, figures[0], np.nan)
        return Estimate(value, variance, np.maximum(splits, 1).astype(float))

    def measure(self, log: Log, workers: Workers) -> np.ndarray:
        """The value of each quantity, or NaN."""
        try:
            graph = graph_of_log(log, workers, categories=self.categories)
        except NoTransitions:
            return np.full(len(self.quantities), np.nan)
        evaluator = Evaluator(graph, self.weight, workers.local().memory)
        evaluations: dict[tuple[str, int | None], Evaluation] = {
            (READERS, None): evaluator.offers(Offers.of_readers(graph), SHARES)
        }
        ranker = Ranker(Evidence(graph, log, workers), max(self.cutoffs), self.shaping, self.seed)
        for engine, lists in zip(self.engines, ranker.each(self.engines), strict=True):
            for k in self.cutoffs:
                evaluations[engine.name, k] = evaluator.lists(lists, k, ENGINE_METRICS)
        of_readers = reader_metrics(log, graph, self.views_per_reader, workers)

        values: list[float | None] = []
        for name, cutoff, metric, weight in self.quantities:
            if metric in of_readers:
                values.append(of_readers[metric])
            elif weight == AS_SEEN:
                values.append(evaluations[name, cutoff].as_seen(metric))
            else:
                values.append(evaluations[name, cutoff][metric])
        return np.array(values, float)

    def _measure_whole_and_halves(self, log: Log, workers: Workers) -> Iterator[np.ndarray]:
        """The whole, and then each split's two halves."""
        here = workers.local()
        threads = max(min(here.threads, here.memory // (2 * BYTES_PER_EVENT * log.events)), 1)
        # A user's function may not expect to be called twice at once.
        if any(engine.family == OWN for engine in self.engines):
            threads = 1
        each = workers if threads == 1 else replace(here, threads=1, memory=here.memory // threads)

        def measure_split(split: int) -> list[np.ndarray]:
            views = log.halves(self.seed + split, each) if split else [log]
            return [self.measure(view, each) for view in views]

        for measured in replace(here, threads=threads).map(measure_split, range(SPLITS + 1)):
            yield from measured

    @staticmethod
    def _least_error(quantity: Quantity, log: Log) -> float:
        is_of_items = quantity.metric in ENGINE_METRICS
        return 1 / len(log.ids) if is_of_items else 1 / log.events


LEAST_READERS = 5
# Each reader is set against the others of a random block, so the work does not grow with the pairs.
BLOCK_READERS = 128

READER_METRICS = {
    metric.name: metric
    for metric in (
        Metric(
            name="categories_per_reader",
            label="Categories a reader",
            short="Categ.",
            better="higher",
            decimals=2,
            meaning="The number of categories that a reader visits in a fixed number of successive views.",
            module=__name__,
        ),
        Metric(
            name="homogenisation",
            label="Homogenisation",
            short="Homog.",
            better="lower",
            decimals=4,
            meaning="How alike readers are: the items that two readers share, over those that either saw "
            "(the Jaccard index), in a fixed number of successive views each. After Chaney, Stewart and "
            "Engelhardt.",
            module=__name__,
        ),
        Metric(
            name="view_gini",
            label="Gini of views",
            short="Gini",
            better="lower",
            meaning="How unequally the items that were viewed share the views: 0 if equally, near 1 if one "
            "takes all.",
            module=__name__,
        ),
    )
}


@dataclass(frozen=True)
class Readings:
    """The same number of successive views of each reader who has that many: a row a reader."""

    items: np.ndarray

    @classmethod
    def of(cls, log: Log, views: int, workers: Workers) -> "Readings":
        users, items = zip(*log.map(_successive_views, workers, views), strict=True)
        # By hash, the order is random and the same however the log is stored.
        return cls(np.concatenate(items)[np.argsort(np.concatenate(users))])

    def homogenisation(self) -> float:
        """The mean Jaccard index of two readers' items.

        >>> Readings(np.array([[0, 1], [1, 2], [0, 1], [3, 4], [5, 6]])).homogenisation() == (1 + 2 / 3) / 10
        True
        """
        readers = len(self.items)
        if readers < LEAST_READERS:
            return np.nan
        block = np.arange(readers) // BLOCK_READERS
        # With its own columns for each block, one product gives the pairs within all of them.
        _, columns = np.unique(block[:, None] << 32 | self.items, return_inverse=True)
        seen = _by_reader(columns.reshape(self.items.shape), int(columns.max()) + 1)
        shared = (seen @ seen.T).tocoo()
        distinct = np.diff(seen.indptr)
        jaccard = shared.data / (distinct[shared.row] + distinct[shared.col] - shared.data)
        block_sizes = np.bincount(block)
        return float(jaccard[shared.row != shared.col].sum() / (block_sizes * (block_sizes - 1)).sum())

    def categories_per_reader(self, member: sparse.csr_array) -> float:
        """`member` is items x categories. Readers who saw an item without a category do not count."""
        is_known = np.diff(member.indptr) > 0
        items = self.items[is_known[self.items].all(axis=1)]
        if len(items) < LEAST_READERS:
            return np.nan
        return (_by_reader(items, member.shape[0]) @ member).nnz / len(items)


def reader_metrics(log: Log, graph: ItemGraph, views: int, workers: Workers) -> dict[str, float]:
    """Each of `READER_METRICS`, or NaN where it has no value. `graph` is the log's."""
    readings = Readings.of(log, views, workers)
    return {
        "categories_per_reader": readings.categories_per_reader(_categories_of_items(log, graph)),
        "homogenisation": readings.homogenisation(),
        "view_gini": gini_coefficient(log.views),
    }


def _categories_of_items(log: Log, graph: ItemGraph) -> sparse.csr_array:
    """A row for each of the log's items. Those that are no nodes have no category."""
    nodes = np.arange(len(graph))
    cells = locate(log.ids, graph.ids), nodes
    node_of = sparse.csr_array((np.ones(len(nodes), np.int32), cells), shape=(len(log.ids), len(nodes)))
    return node_of @ graph.categories.member


def _by_reader(columns: np.ndarray, width: int) -> sparse.csr_array:
    """1 for each reader and each column in their row."""
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    cells = sparse.csr_array((np.ones(len(rows), np.bool_), (rows, columns.ravel())), (len(columns), width))
    return cells.astype(np.int32)


def _successive_views(trails: Trails, views: int) -> tuple[np.ndarray, np.ndarray]:
    """The users with enough views, and for each the items of a run that starts at a random place."""
    lengths = trails.lengths()
    has_enough = lengths >= views
    users = trails.user[has_enough]
    places = (lengths[has_enough] - views + 1).astype(np.uint64)
    first = np.flatnonzero(trails.user_start)[has_enough] + (users % places).astype(np.int64)
    return users, trails.item[first[:, None] + np.arange(views)]
