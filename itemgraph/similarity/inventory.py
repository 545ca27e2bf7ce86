"""Every item that may have a list or be on one, in one numbering."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.graph.categories import Categories
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import as_index, as_text, locate
from itemgraph.logs.ingest.item_numbering import order_by_views
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.scorer import Outsiders


@dataclass(frozen=True, eq=False)
class Inventory:
    """The graph's nodes, then the outsiders, and last one number that stands for any unknown item.

    Arrays and matrices have a place for each of these.

    Attributes:
        outsiders: the log's items that were only viewed alone, then any that were never viewed.
        item_categories: `item` and `category`, for the outsiders.
    """

    graph: ItemGraph
    outsiders: Outsiders
    item_categories: pd.DataFrame | None

    def including(self, ids: pd.Index, item_categories: pd.DataFrame | None = None) -> Inventory:
        """With these items too. The categories serve those that have none yet."""
        new = ids[locate(self.ids, ids) < 0]
        new = _typed_like(self.graph.ids, new.take(np.argsort(as_text(new).to_numpy(zero_copy_only=False))))
        views = np.append(self.outsiders.views, np.zeros(len(new), np.int64))
        outsiders = Outsiders(self.outsiders.ids.append(new) if len(new) else self.outsiders.ids, views)
        known = self.item_categories
        if known is not None and item_categories is not None:
            added = item_categories[locate(known["item"], item_categories["item"]) < 0]
            item_categories = pd.concat([known, added], ignore_index=True)
        return Inventory(self.graph, outsiders, known if item_categories is None else item_categories)

    def __len__(self) -> int:
        return self.unknown + 1

    @property
    def nodes(self) -> int:
        return len(self.graph)

    @property
    def unknown(self) -> int:
        return self.nodes + len(self.outsiders.ids)

    @cached_property
    def ids(self) -> pd.Index:
        """In the log's type; as text, if a new item's id does not fit that."""
        if not len(self.outsiders.ids):
            return self.graph.ids
        ids = self.graph.ids.append(self.outsiders.ids)
        return ids if ids.dtype == self.graph.ids.dtype else as_index(as_text(ids))

    @cached_property
    def views(self) -> np.ndarray:
        return self.padded(np.append(self.graph.views, self.outsiders.views))

    @cached_property
    def head(self) -> np.ndarray:
        return self.padded(self.graph.head)

    @cached_property
    def popular(self) -> np.ndarray:
        """The mask of the head, with the items tied at its edge unless those are the least viewed."""
        return self.head > self.graph.head.min()

    @cached_property
    def member(self) -> sparse.csr_array:
        """Items x categories."""
        member = self.categories.member
        return _with_shape(member, (len(self), member.shape[1]))

    @cached_property
    def categories(self) -> Categories:
        """Of the known items."""
        of_nodes = self.graph.categories
        if len(of_nodes.names):
            return of_nodes.with_outsiders(self.outsiders.ids, self.item_categories)
        # Any categories came with the new items, and serve the nodes too.
        return Categories.of(self.ids, self.item_categories)

    @cached_property
    def categorised(self) -> np.ndarray:
        return np.diff(self.member.indptr) > 0

    def numbers(self, ids: pd.Index | pd.Series) -> np.ndarray:
        """Each id's number, which is `unknown` for a stranger."""
        found = locate(self.ids, ids) if len(ids) else np.zeros(0, np.int64)
        return np.where(found < 0, self.unknown, found)

    @cached_property
    def in_text_order(self) -> np.ndarray:
        """The known items' numbers, in the order that decides among items of equal views."""
        return order_by_views(np.zeros(self.unknown, np.int64), as_text(self.ids))

    def numbered(self, lists: Lists) -> np.ndarray:
        """The targets of lists that have outsiders of their own, in these numbers. -1 stays."""
        numbers = np.concatenate([np.arange(self.nodes), self.numbers(lists.outsiders), [-1]])
        return numbers[lists.targets]

    def padded(self, values: np.ndarray) -> np.ndarray:
        """Values of the first items, with 0 for the rest."""
        return np.pad(values, (0, len(self) - len(values)))

    def square(self, pairs: sparse.csr_array) -> sparse.csr_array:
        """A matrix over the first items, with empty rows and columns for the rest."""
        return _with_shape(pairs, (len(self), len(self)))


def _with_shape(matrix: sparse.csr_array, shape: tuple[int, int]) -> sparse.csr_array:
    starts = np.pad(matrix.indptr, (0, shape[0] - matrix.shape[0]), mode="edge")
    return sparse.csr_array((matrix.data, matrix.indices, starts), shape)


def _typed_like(known: pd.Index, new: pd.Index) -> pd.Index:
    """Ids from another table in the type of the log's, if that leaves them as they are."""
    try:
        typed = new.astype(known.dtype)
    except (ValueError, TypeError, OverflowError):
        return new
    return typed if as_text(typed).equals(as_text(new)) else new
