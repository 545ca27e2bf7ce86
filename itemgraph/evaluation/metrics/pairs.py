"""What a share is worked out from: the facts of each pair of a source and a target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.jit import bare_kernel
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.category_graph import APART, CategoryGraph, closeness, level_rows
from itemgraph.graph.event_counts import are_entries
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import Rows, rows_of


@dataclass(frozen=True, eq=False)
class Tally:
    """For each source, the share of its pairs that count (`part`), and that could have (`whole`)."""

    part: np.ndarray
    whole: np.ndarray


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
        if self.offers.counts is self.graph.moves:  # The readers' pairs are the links.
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
