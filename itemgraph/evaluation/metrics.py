"""The one evaluator: confirmation, popularity influence, novelty, widening and their kin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.evaluation import tally as t
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.categories import SAME, Categories
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import rows_of
from itemgraph.similarity.lists import Lists

Row = dict[str, Any]

Z = 1.959963984540054  # The normal quantile of a 95% interval.
COLUMNS = ["engine", "k", "metric", "value", "low", "high", "reason"]

# Each share is one column of the tally over another.
SHARES = {
    "confirmation": (t.CONFIRMED, t.CATEGORISED),
    "second_degree_confirmation": (t.SECOND, t.CATEGORISED),
    "strong_second_degree_confirmation": (t.STRONG, t.CATEGORISED),
    "popularity_influence": (t.HEAD, t.LISTED),
    "linked_share": (t.LINKED, t.LISTED),
    "categorised_share": (t.CATEGORISED, t.LISTED),
    "serendipity": (t.SURPRISING, t.CATEGORISED),
}
OTHERS = ("novelty", "expected_confirmation", "confirmation_lift", "intra_list_diversity")
OF_THE_TABLE = ("widening", "source_coverage", "gini", "tied_share")

NO_LISTS = "no item has a list"
NO_CATEGORIES = "there are no categories"


@dataclass
class Evaluation:
    """One engine at one cut-off. `figures` has each metric's value, with its interval or why it has none."""

    sources: np.ndarray
    tally: np.ndarray
    figures: dict[str, Row] = field(default_factory=dict)

    def __getitem__(self, metric: str) -> float | None:
        return self.figures[metric]["value"]

    def exact(self, metric: str, value: float) -> None:
        self.figures[metric] = {"value": float(value)}

    def undefined(self, reason: str, *metrics: str) -> None:
        self.figures |= {metric: {"value": None, "reason": reason} for metric in metrics}

    def share(self, metric: str, part: np.ndarray, whole: np.ndarray, otherwise: str) -> None:
        """Sources' parts over their wholes, with Wilson's interval at Kish's effective number of sources."""
        if not (total := whole.sum()):
            self.undefined(otherwise, metric)
            return
        value, spread = float(np.clip(part.sum() / total, 0, 1)), Z**2 * np.square(whole).sum() / total**2
        centre, reach = value + spread / 2, np.sqrt(spread * value * (1 - value) + spread**2 / 4)
        low, high = (centre - reach) / (1 + spread), (centre + reach) / (1 + spread)
        self.figures[metric] = {
            "value": value,
            "low": float(np.clip(low, 0, value)),
            "high": float(np.clip(high, value, 1)),
        }

    def rows(self, engine: str, k: int) -> list[Row]:
        return [{"engine": engine, "k": k, "metric": name, **row} for name, row in self.figures.items()]

    def per_item(self, graph: ItemGraph) -> pd.DataFrame:
        """Each source's own shares, NaN where it has no pair to judge."""
        with np.errstate(invalid="ignore"):
            shares = {
                name: self.tally[:, part] / self.tally[:, whole] for name, (part, whole) in SHARES.items()
            }
        items = {"source": graph.ids.take(self.sources), "views": graph.views[self.sources]}
        return pd.DataFrame(items | shares | {"novelty": 1 - shares["popularity_influence"]})


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Scores tables of pairs on one graph. `weight` is "items" or "traffic"."""

    graph: ItemGraph
    weight: str = "items"

    def lists(self, lists: Lists, k: int) -> Evaluation:
        """Every metric of the lists' first k places."""
        n, offers = len(self.graph), Offers.of_lists(self.graph, lists, k)
        categories, lengths = offers.categories, np.diff(offers.counts.indptr)
        result = self.offers(offers)

        if k > 1:
            diversity = np.empty(len(lengths))
            t.tally_diversity(categories.kinship.member, categories.known, rows_of(offers.counts), diversity)
            weight = self.weights(lists.sources) * ~np.isnan(diversity)
            reason = "no list has two categorised items" if len(categories.names) else NO_CATEGORIES
            result.share("intra_list_diversity", weight * np.nan_to_num(diversity), weight, reason)

        if len(lists.sources) < n:
            result.share("source_coverage", lengths > 0, np.ones(len(lengths)), NO_LISTS)
            result.undefined("a sample of sources cannot give it", "widening", "gini")
        else:
            result.exact("source_coverage", np.count_nonzero(lengths) / n)
            _spread(result, np.bincount(offers.counts.indices, minlength=n)[:n])
        _tied_share(result, lists, k)
        return result

    def offers(self, offers: Offers) -> Evaluation:
        """The shares and the lift, where each source is split over its row by the counts."""
        sources, categories = offers.sources, offers.categories
        head = np.pad(self.graph.head, (0, len(categories.known) - len(self.graph)))
        facts = t.Facts(rows_of(self.graph.weights), head, categories.kinship)
        tally, dealt = np.zeros((len(sources), t.COLUMNS)), np.zeros(len(head))
        t.tally_pairs(facts, sources, rows_of(offers.counts), self.weights(sources), tally, dealt)
        return self.summarise(sources, tally, dealt, categories)

    def summarise(
        self, sources: np.ndarray, tally: np.ndarray, dealt: np.ndarray, categories: Categories
    ) -> Evaluation:
        result, weighted = Evaluation(sources, tally), tally.T * self.weights(sources)
        uncategorised = "no pair has a category at both ends" if tally[:, t.LISTED].any() else NO_LISTS
        uncategorised = uncategorised if len(categories.names) else NO_CATEGORIES
        for name, (part, whole) in SHARES.items():
            result.share(
                name, weighted[part], weighted[whole], NO_LISTS if whole == t.LISTED else uncategorised
            )
        result.share("novelty", weighted[t.LISTED] - weighted[t.HEAD], weighted[t.LISTED], NO_LISTS)
        if not len(categories.names):
            result.undefined(NO_CATEGORIES, "categorised_share")

        if result["confirmation"] is None:
            result.undefined(uncategorised, "expected_confirmation", "confirmation_lift")
            return result
        alike = related_mass(categories, SAME, dealt)[sources]
        expected = min(1.0, float((weighted[t.CATEGORISED] * alike).sum() / dealt.sum() ** 2))
        result.exact("expected_confirmation", expected)
        if expected:
            share = result.figures["confirmation"]
            result.figures["confirmation_lift"] = {end: value / expected for end, value in share.items()}
        else:
            result.undefined("no source shares a category with any target", "confirmation_lift")
        return result

    def weights(self, sources: np.ndarray) -> np.ndarray:
        return self.graph.views[sources].astype(float) if self.weight == "traffic" else np.ones(len(sources))


def related_mass(categories: Categories, level: int, mass: np.ndarray) -> np.ndarray:
    """For each item, the mass of all items whose categories are at least `level` close to its own."""
    group, sets = categories.groups
    related, met = np.zeros(sets.shape[0]), np.full(sum(sets.shape), -1)
    holders, near = rows_of(sets.T.tocsr()), categories.kinship.near
    t.related_mass(rows_of(sets), holders, near, level, np.bincount(group, mass), met, related)
    return related[group]


def metric_rows(found: Mapping[tuple[str, int], Evaluation]) -> list[Row]:
    return [row for (engine, k), evaluation in found.items() for row in evaluation.rows(engine, k)]


def per_item_frame(found: Mapping[tuple[str, int], Evaluation], graph: ItemGraph) -> pd.DataFrame:
    frames = {key: evaluation.per_item(graph) for key, evaluation in found.items()}
    return pd.concat(frames, names=["engine", "k"]).reset_index(["engine", "k"]).reset_index(drop=True)


def metrics_frame(rows: Sequence[Row]) -> pd.DataFrame:
    frame = pd.DataFrame(list(rows), columns=COLUMNS)
    return frame.astype({"value": float, "low": float, "high": float, "reason": "string"})


def _spread(result: Evaluation, exposure: np.ndarray) -> None:
    n = len(exposure)
    result.exact("widening", np.count_nonzero(exposure) / n)
    if exposure.any():
        result.exact("gini", (np.arange(1 - n, n, 2) * np.sort(exposure)).sum() / (n * exposure.sum()))
    else:
        result.undefined("no item of the graph is recommended", "gini")


def _tied_share(result: Evaluation, lists: Lists, k: int) -> None:
    if lists.runner_up is None:
        result.undefined("the candidates left out are not known", "tied_share")
    elif not (listed := np.count_nonzero(lists.targets[:, 0] >= 0)):
        result.undefined(NO_LISTS, "tied_share")
    else:
        k = min(k, lists.scores.shape[1])
        following = lists.scores[:, k] if k < lists.scores.shape[1] else lists.runner_up
        result.exact(
            "tied_share", np.count_nonzero((following > 0) & (following == lists.scores[:, k - 1])) / listed
        )
