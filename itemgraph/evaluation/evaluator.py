"""The one evaluator: it works out the declared metrics for any table of pairs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.common.workers import local_workers
from itemgraph.evaluation.intervals import Value, undefined, wilson
from itemgraph.evaluation.metrics.declaration import NO_CATEGORIES, NO_LISTS, Metric, Share, TableMetric
from itemgraph.evaluation.metrics.inputs import Pairs, RandomPicks, Tally, Weighed
from itemgraph.evaluation.metrics.registry import METRICS, of_kind
from itemgraph.evaluation.offers import Offers
from itemgraph.evaluation.result_rows import MetricRow
from itemgraph.graph.categories import TOO_LARGE, CategoryGraph
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.similarity.lists import Lists

READERS = "readers"
RANDOM = "random"
REFERENCES = (READERS, RANDOM)


@dataclass(frozen=True)
class Evaluation:
    """One engine at one cut-off: under the weighting that was `asked` for, and as `seen` by readers."""

    asked: Weighed[Any]
    seen: Weighed[Any]

    def __getitem__(self, metric: str) -> float | None:
        """A metric's value, or None if it has none."""
        found = self.asked.values.get(metric)
        return found.value if found else None

    def as_seen(self, metric: str) -> float | None:
        """A metric's value when each source weighs its views. One that weighs no sources has just the one."""
        found = self.seen.values.get(metric)
        return found.value if found else self[metric]

    def rows(self, engine: str, k: int) -> list[MetricRow]:
        rows = []
        for name, found in self.asked.values.items():
            row = MetricRow(engine, k, name, found.value, found.low, found.high, found.reason)
            if _is_weighted(METRICS[name]):
                seen = self.seen.values[name]
                row = replace(row, as_seen=seen.value, as_seen_low=seen.low, as_seen_high=seen.high)
            rows.append(row)
        return rows

    def per_item(self) -> pd.DataFrame:
        """Each source's own shares: NaN where it has no pair to judge, or the share does not apply."""
        graph = self.asked.graph
        sources = self.asked.offers.sources
        columns = {"source": graph.ids.take(sources), "views": graph.views[sources]}
        for share in of_kind(Share):
            tally = self.asked.tallies.get(share.name)
            with np.errstate(invalid="ignore"):
                columns[share.name] = tally.part / tally.whole if tally else np.nan
        return pd.DataFrame(columns)


Evaluations = Mapping[tuple[str, int], Evaluation]


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Scores tables of pairs on one graph. `weight` is "items" or "traffic".

    `only` names the metrics to work out, where all would be too slow. Lift needs both confirmations.
    """

    graph: ItemGraph
    weight: str = "items"
    memory: int = field(default_factory=lambda: local_workers().memory)

    def lists(self, lists: Lists, k: int, only: Collection[str] | None = None) -> Evaluation:
        """The metrics of the lists' first k places."""
        return self.offers(Offers.of_lists(self.graph, lists, k), only)

    def offers(self, offers: Offers, only: Collection[str] | None = None) -> Evaluation:
        """The metrics of any counted pairs."""
        metrics = [metric for metric in METRICS.values() if only is None or metric.name in only]
        tallies = self._tallies(offers, metrics)
        anything_listed = bool(offers.lengths.any())
        evaluation = self._weighed(offers, offers.k, tallies, offers.weights)
        tallied = set(tallies)
        for metric in metrics:
            for table in _tables_for(metric, evaluation):
                if isinstance(metric, TableMetric):
                    table.values[metric.name] = metric.compute(table)
                elif isinstance(metric, Share) and metric.name in tallied:
                    table.values[metric.name] = self._share(metric, table, anything_listed)
        return evaluation

    def readers(self) -> Evaluation:
        """The directed transitions themselves, with each source split by their counts."""
        others = [metric.name for metric in of_kind(TableMetric) if metric.for_references]
        shares = [share.name for share in of_kind(Share)]
        evaluation = self.offers(Offers.of_readers(self.graph), only=shares + others)
        if evaluation["confirmation"] is not None:
            for table in (evaluation.asked, evaluation.seen):
                table.values["second_degree_confirmation"] = undefined("it is 1 by construction")
        return evaluation

    def random(self, cutoffs: Sequence[int]) -> dict[int, Evaluation]:
        """At each cut-off, the exact expectation of k other nodes, drawn uniformly."""
        picks = RandomPicks(self.graph, self._category_graph)
        tallies = {share.name: share.for_random(picks) for share in of_kind(Share) if share.for_random}
        evaluations = {k: self._weighed(picks, k, tallies) for k in cutoffs}
        for evaluation in evaluations.values():
            for metric in METRICS.values():
                for table in _tables_for(metric, evaluation):
                    if isinstance(metric, TableMetric) and metric.for_references:
                        table.values[metric.name] = metric.compute(table)
                    elif isinstance(metric, TableMetric) and metric.for_random:
                        table.values[metric.name] = metric.for_random(table)
                    elif isinstance(metric, Share) and metric.for_random:
                        exact = self._share(metric, table, True)
                        table.values[metric.name] = replace(exact, low=None, high=None)
        return evaluations

    def references(self, cutoffs: Sequence[int]) -> dict[tuple[str, int], Evaluation]:
        """What engines are read against, at each cut-off: `readers` and `random`."""
        readers = self.readers()
        random = {(RANDOM, k): evaluation for k, evaluation in self.random(cutoffs).items()}
        return {(READERS, k): readers for k in cutoffs} | random

    @cached_property
    def _category_graph(self) -> CategoryGraph | None:
        return self.graph.category_graph(self.memory)

    def _share(self, share: Share, table: Weighed[Any], anything_listed: bool) -> Value:
        if share.needs_categories and not len(table.offers.categories.names):
            return undefined(NO_CATEGORIES)
        if share.needs_category_graph and self._category_graph is None:
            table.tallies.pop(share.name, None)  # Without that graph, the tally is wrong.
            return undefined(TOO_LARGE)
        tally = table.tallies[share.name]
        wholes = table.weights * tally.whole
        if not wholes.any():
            return undefined(share.undefined_when if anything_listed else NO_LISTS)
        return wilson(table.weights * tally.part, wholes)

    def _tallies(self, offers: Offers, metrics: Sequence[Metric]) -> dict[str, Tally]:
        wants_adjacency = any(isinstance(one, Share) and one.needs_category_graph for one in metrics)
        category_graph = self._category_graph if wants_adjacency else None
        pieces: dict[str, list[Tally]] = {}
        for rows, counts in offers.blocks():
            pairs = Pairs(self.graph, offers, rows, counts, category_graph)
            for metric in metrics:
                if isinstance(metric, Share) and (tally := metric.compute(pairs)):
                    pieces.setdefault(metric.name, []).append(tally)
        return {name: Tally.joined(blocks) for name, blocks in pieces.items()}

    def _weighed(
        self,
        offers: Offers | RandomPicks,
        k: int | None,
        tallies: dict[str, Tally],
        known_weights: np.ndarray | None = None,
    ) -> Evaluation:
        views = self.graph.views[offers.sources] if known_weights is None else known_weights
        seen = Weighed(self.graph, offers, k, views.astype(float), tallies)
        if self.weight == "traffic" or known_weights is not None:
            return Evaluation(seen, seen)
        return Evaluation(Weighed(self.graph, offers, k, np.broadcast_to(1.0, len(views)), tallies), seen)


def metric_rows(evaluations: Evaluations) -> list[MetricRow]:
    return [row for (engine, k), evaluation in evaluations.items() for row in evaluation.rows(engine, k)]


def per_item_frame(evaluations: Evaluations) -> pd.DataFrame:
    frames = {key: evaluation.per_item() for key, evaluation in evaluations.items()}
    return pd.concat(frames, names=["engine", "k"]).reset_index(["engine", "k"]).reset_index(drop=True)


def _is_weighted(metric: Metric) -> bool:
    return isinstance(metric, Share) or (isinstance(metric, TableMetric) and metric.weighted)


def _tables_for(metric: Metric, evaluation: Evaluation) -> list[Weighed[Any]]:
    if _is_weighted(metric) and evaluation.seen is not evaluation.asked:
        return [evaluation.asked, evaluation.seen]
    return [evaluation.asked]
