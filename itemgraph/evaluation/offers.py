"""What is offered after each item, in the one form that is scored and described."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.graph.categories import Categories
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import blocks_of, row_sums
from itemgraph.logs.ids import as_text
from itemgraph.similarity.lists import Lists

BLOCK_PAIRS = 2**18


@dataclass(frozen=True, eq=False)
class Offers:
    """Counted pairs of a source and a target. Each source is split over its targets by the counts.

    Attributes:
        sources: nodes of the graph, none of them twice.
        pairs: the `counts`; or lists, of which the first `k` places count.
        categories: those of the `ids`.
        ids: the nodes, and then any targets that are no nodes.
        weights: what each source weighs, where that is known, as for lists that were really shown.
    """

    sources: np.ndarray
    pairs: sparse.csr_array | Lists
    categories: Categories
    ids: pd.Index
    weights: np.ndarray | None = None
    k: int | None = None

    @classmethod
    def of_readers(cls, graph: ItemGraph) -> Self:
        return cls(np.arange(len(graph)), graph.moves, graph.categories, graph.ids)

    @classmethod
    def of_lists(cls, graph: ItemGraph, lists: Lists, k: int) -> Self:
        """The lists' first k places."""
        ids = graph.ids
        categories = graph.categories
        if len(lists.outsiders):
            ids = ids.append(lists.outsiders)
            categories = categories.with_outsiders(lists.outsiders, graph.item_categories)
        return cls(lists.sources, lists, categories, ids, k=k)

    @property
    def lists(self) -> Lists | None:
        return self.pairs if isinstance(self.pairs, Lists) else None

    @property
    def counts(self) -> sparse.csr_array:
        """A row for each source, and a column for each of the `ids`. They may be fractions."""
        return self.counts_in(slice(len(self.sources)))

    def counts_in(self, rows: slice) -> sparse.csr_array:
        """Those of lists are made when they are needed, since they take as much room as the lists."""
        if not isinstance(self.pairs, Lists):
            is_all = range(len(self.sources))[rows] == range(len(self.sources))
            return self.pairs if is_all else self.pairs[rows]
        places = self.pairs.targets[rows, : self.k]
        targets = places[places >= 0]
        starts = np.append(0, np.cumsum(self.lengths[rows]))
        starts = starts.astype(np.min_scalar_type(-1 - len(targets)))  # Else scipy widens the targets too.
        ones = np.ones(len(targets), np.int32)
        return sparse.csr_array((ones, targets, starts), (len(places), len(self.ids)))

    @cached_property
    def lengths(self) -> np.ndarray:
        """How many targets each source has."""
        if isinstance(self.pairs, Lists):
            return np.count_nonzero(self.pairs.targets[:, : self.k] >= 0, axis=1).astype(np.int32)
        return np.diff(self.pairs.indptr)

    @cached_property
    def totals(self) -> np.ndarray:
        """Each source's counts added up, or 1 if it has none."""
        totals = self.lengths if self.lists else row_sums(self.counts)
        return np.where(totals > 0, totals, 1)

    def names_of(self, items: Sequence[int]) -> list[str]:
        return as_text(self.ids.take(np.array(items, int))).to_pylist()

    def blocks(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        """Some rows and their counts at a time, so that what is worked out for each pair stays small."""
        for rows in blocks_of(self.lengths, max(BLOCK_PAIRS, len(self.ids))):
            yield rows, self.counts_in(rows)

    def received(self, weights: np.ndarray) -> np.ndarray:
        """What each of the `ids` gets, when each source splits its weight over its targets."""
        per_count = weights / self.totals
        received = np.zeros(len(self.ids))
        for rows, counts in self.blocks():
            received += per_count[rows] @ counts
        return received

    @property
    def exposure(self) -> np.ndarray:
        """How often each of the `ids` is offered."""
        return self.counts.sum(axis=0)
