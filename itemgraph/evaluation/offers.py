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
        counts: a row for each source, and a column for each of the `ids`. They may be fractions.
        categories: those of the `ids`.
        ids: the nodes, and then any targets that are no nodes.
        weights: what each source weighs, where that is known, as for lists that were really shown.
        lists: the lists whose first `k` places these are, if any.
    """

    sources: np.ndarray
    counts: sparse.csr_array
    categories: Categories
    ids: pd.Index
    weights: np.ndarray | None = None
    lists: Lists | None = None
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
        places = lists.targets[:, :k]
        targets = places[places >= 0]
        starts = np.append(0, np.cumsum((places >= 0).sum(axis=1)))
        starts = starts.astype(np.min_scalar_type(-1 - len(targets)))  # Else scipy widens the targets too.
        counts = sparse.csr_array((np.ones(len(targets), np.int32), targets, starts), (len(places), len(ids)))
        return cls(lists.sources, counts, categories, ids, lists=lists, k=k)

    @cached_property
    def totals(self) -> np.ndarray:
        """Each source's counts added up, or 1 if it has none."""
        totals = row_sums(self.counts)
        return np.where(totals > 0, totals, 1)

    def names_of(self, items: Sequence[int]) -> list[str]:
        return as_text(self.ids.take(np.array(items, int))).to_pylist()

    def blocks(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        """Some rows and their counts at a time, so that what is worked out for each pair stays small."""
        for rows in blocks_of(np.diff(self.counts.indptr), max(BLOCK_PAIRS, len(self.ids))):
            is_all = rows.stop - rows.start == len(self.sources)
            yield rows, self.counts if is_all else self.counts[rows]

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
