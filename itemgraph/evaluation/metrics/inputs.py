"""What metrics are worked out from: the facts of each pair, random picks, and offers with their weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.jit import bare_kernel
from itemgraph.evaluation.intervals import Value
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.categories import APART, SAME, Categories, CategoryGraph, closeness, level_rows
from itemgraph.graph.event_counts import are_entries
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import Rows, rows_of


class Tally:
    """For each source, the share of its pairs that count (`part`), and that could have (`whole`).

    Lists give few different shares. So a tally that is kept holds them as categories, in a byte each.
    """

    def __init__(self, part: np.ndarray | pd.Categorical, whole: np.ndarray | pd.Categorical) -> None:
        self._part = part
        self._whole = whole

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        """One to keep, from those of some blocks of sources."""
        part = np.concatenate([block.part for block in blocks])
        whole = np.concatenate([block.whole for block in blocks])
        return cls(_as_categories(part), _as_categories(whole))

    @property
    def part(self) -> np.ndarray:
        return np.asarray(self._part)

    @property
    def whole(self) -> np.ndarray:
        return np.asarray(self._whole)


def _as_categories(values: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(*pd.factorize(values), validate=False)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Some `rows` of the offers, with their `counts`. Each property has an entry for each pair."""

    graph: ItemGraph
    offers: Offers
    rows: slice
    counts: sparse.csr_array
    category_graph: CategoryGraph | None = None

    @cached_property
    def source(self) -> np.ndarray:
        return self.offers.sources[self.rows].astype(np.int64).repeat(np.diff(self.counts.indptr))

    @cached_property
    def target(self) -> np.ndarray:
        """Numbers beyond the last node stand for targets that are no nodes."""
        return self.counts.indices.astype(np.int64)

    def at_target(self, of_nodes: np.ndarray) -> np.ndarray:
        """The targets' entries in an array over the nodes. A target that is no node has 0."""
        return np.where(self.target < len(self.graph), of_nodes.take(self.target, mode="clip"), 0)

    @cached_property
    def in_head(self) -> np.ndarray:
        """How far the target belongs to the most viewed fifth of the nodes."""
        return self.at_target(self.graph.head)

    @cached_property
    def closeness(self) -> np.ndarray:
        """Of the two ends' categories: UNKNOWN, APART, ADJACENT, STRONGLY_ADJACENT or SAME, in that order.

        Only a share that `needs_category_graph` can tell APART from the two that follow it.
        """
        categories = self.offers.categories
        levels = level_rows(self.category_graph, categories)
        # Many items have the same set of categories, so each two sets are looked up once.
        set_of_item, sets = categories.groups
        set_count = sets.shape[0]
        which, distinct = pd.factorize(set_of_item[self.source] * set_count + set_of_item[self.target])
        found = np.empty(len(distinct), np.int8)
        _find_closeness(rows_of(sets), levels, *np.divmod(distinct, set_count), found)
        return found[which]

    @cached_property
    def categorised(self) -> np.ndarray:
        return self.closeness >= APART

    @cached_property
    def linked(self) -> np.ndarray:
        if self.offers.pairs is self.graph.moves:  # The readers' pairs are the links.
            return np.ones(len(self.target), bool)
        return are_entries(self.graph.weights, self.source, self.target)

    def share(self, counted: np.ndarray) -> Tally:
        """The pairs that are `counted`, wholly or by a fraction, among all."""
        return Tally(self._by_source(counted), self._listed)

    def categorised_share(self, counted: np.ndarray) -> Tally:
        """The pairs that are `counted`, among those with a category at both ends."""
        return Tally(self._by_source(counted * self.categorised), self._categorised)

    @cached_property
    def _listed(self) -> np.ndarray:
        return self._by_source(np.ones(len(self.target)))

    @cached_property
    def _categorised(self) -> np.ndarray:
        return self._by_source(self.categorised)

    @cached_property
    def _summing(self) -> sparse.csr_array:
        """Sources x pairs, with each pair's count."""
        counts = self.counts
        positions = np.arange(counts.nnz, dtype=counts.indptr.dtype)
        return sparse.csr_array(
            (counts.data.astype(float), positions, counts.indptr), (counts.shape[0], counts.nnz)
        )

    def _by_source(self, values: np.ndarray) -> np.ndarray:
        return self._summing @ values / self.offers.totals[self.rows]


@bare_kernel
def _find_closeness(
    member: Rows, levels: Rows, sources: np.ndarray, targets: np.ndarray, found: np.ndarray
) -> None:
    for pair in range(len(found)):
        found[pair] = closeness(member, levels, sources[pair], targets[pair])


@dataclass(frozen=True, eq=False)
class RandomPicks:
    """Each node offers every other node equally. The pairs are too many to list, so they are counted."""

    graph: ItemGraph
    category_graph: CategoryGraph | None = None

    @cached_property
    def sources(self) -> np.ndarray:
        return np.arange(len(self.graph))

    @property
    def categories(self) -> Categories:
        return self.graph.categories

    @property
    def others(self) -> int:
        return len(self.graph) - 1

    @cached_property
    def categorised(self) -> np.ndarray:
        """For each source, its pairs with a category at both ends."""
        return self.categories.known * self.sum_of_others(self.categories.known)

    def sum_of_others(self, of_nodes: np.ndarray) -> np.ndarray:
        return of_nodes.sum() - of_nodes

    def close(self, level: int) -> np.ndarray:
        """For each source, the other nodes whose categories are at least this close to its own."""
        known = self.categories.known.astype(float)
        return sum_of_close(self.categories, level, known, self.category_graph) - known

    def share(self, counted: np.ndarray) -> Tally:
        """From each source's number of pairs that count."""
        return Tally(counted / self.others, np.ones(len(self.graph)))

    def categorised_share(self, counted: np.ndarray) -> Tally:
        return Tally(counted / self.others, self.categorised / self.others)

    def received(self, weights: np.ndarray) -> np.ndarray:
        return self.sum_of_others(weights) / self.others


def sum_of_close(
    categories: Categories, level: int, values: np.ndarray, graph: CategoryGraph | None = None
) -> np.ndarray:
    """For each item, the sum of `values` over all items whose categories are at least `level` close."""
    set_of_item, sets = categories.groups
    sums = np.zeros(sets.shape[0])
    _sum_close_sets(
        rows_of(sets),
        rows_of(sets.T.tocsr()),
        level_rows(graph, categories),
        level,
        np.bincount(set_of_item, values),
        np.full(sets.shape[0], -1),
        np.full(sets.shape[1], -1),
        sums,
    )
    return sums[set_of_item]


@bare_kernel
def _sum_close_sets(
    sets: Rows,
    holders: Rows,
    levels: Rows,
    level: int,
    values: np.ndarray,
    set_met_by: np.ndarray,
    category_met_by: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each set of categories, add up the values of the close sets, each of them once."""
    for one in range(len(sums)):
        for category in sets.column[sets.start[one] : sets.start[one + 1]]:
            for position in range(levels.start[category], levels.start[category + 1]):
                close = levels.column[position]
                if levels.value[position] < level or category_met_by[close] == one:
                    continue
                category_met_by[close] = one
                for other in holders.column[holders.start[close] : holders.start[close + 1]]:
                    sums[one] += values[other] * (set_met_by[other] != one)
                    set_met_by[other] = one


Offered = TypeVar("Offered", bound=Offers | RandomPicks)


@dataclass(eq=False)
class Weighed(Generic[Offered]):
    """Offers under one weighting of their sources. `values` has the metrics worked out so far."""

    graph: ItemGraph
    offers: Offered
    k: int | None
    weights: np.ndarray
    tallies: dict[str, Tally]
    values: dict[str, Value] = field(default_factory=dict)

    @property
    def is_sample(self) -> bool:
        """Whether only some of the nodes were asked for a list."""
        return len(self.offers.sources) < len(self.graph)

    @cached_property
    def shuffled(self) -> Tally:
        """The tally of confirmation, if the same targets were handed to the same sources at random."""
        categories = self.offers.categories
        from_categorised = self.weights * categories.known[self.offers.sources]
        received = self.offers.received(from_categorised) * categories.known
        chance_of_same = sum_of_close(categories, SAME, received)[self.offers.sources] / received.sum()
        whole = self.tallies["confirmation"].whole
        return Tally.joined([Tally(whole * chance_of_same, whole)])
