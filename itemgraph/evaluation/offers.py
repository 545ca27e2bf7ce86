"""What is offered after each item, in the one form that is scored and described."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.graph.categories import Categories
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.similarity.lists import Lists


@dataclass(frozen=True, eq=False)
class Offers:
    """A row of `counts` for each source. The columns are the `ids`: the nodes, and then any outsiders."""

    sources: np.ndarray
    counts: sparse.csr_array
    categories: Categories
    ids: pd.Index

    @classmethod
    def of_readers(cls, graph: ItemGraph) -> Self:
        return cls(np.arange(len(graph)), graph.moves, graph.categories, graph.ids)

    @classmethod
    def of_lists(cls, graph: ItemGraph, lists: Lists, k: int) -> Self:
        """The lists' first k places."""
        ids, categories, targets = graph.ids, graph.categories, lists.targets[:, :k]
        if len(lists.outsiders):
            ids = ids.append(lists.outsiders)
            categories = categories.with_outsiders(lists.outsiders, graph.item_categories)
        listed, starts = targets[targets >= 0], np.append(0, np.cumsum((targets >= 0).sum(axis=1)))
        counts = sparse.csr_array((np.ones(len(listed), np.int32), listed, starts), (len(targets), len(ids)))
        return cls(lists.sources, counts, categories, ids)
