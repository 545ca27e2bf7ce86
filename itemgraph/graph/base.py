"""What an item graph holds, and what follows from it. `ItemGraph` adds saving and export."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from itemgraph.common.errors import ItemgraphError
from itemgraph.graph.categories import Categories, CategoryGraph, build_category_graph, fits
from itemgraph.graph.communities import find_communities
from itemgraph.graph.mirror import mirrored
from itemgraph.logs.ids import as_arrow, as_text, locate
from itemgraph.logs.ingest.hashing import hashes_of
from itemgraph.logs.urls import UrlRules

LARGEST_COUNT = 2**53  # Beyond it, a float no longer tells whole numbers apart.
MANY_IDS = 2**15

_HINT = "`build_graph` takes any matrix or table of edges, and puts it in this form."


@dataclass(frozen=True, eq=False, repr=False)
class BaseGraph:
    """The fields are described on `ItemGraph`."""

    ids: pd.Index
    views: np.ndarray
    moves: sparse.csr_array
    item_categories: pd.DataFrame | None = None
    log: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()
    directed: bool = True
    threads: int = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        ids = checked_ids(self.ids)
        object.__setattr__(self, "ids", ids)
        object.__setattr__(self, "views", checked_views(self.views, len(ids)))
        object.__setattr__(self, "moves", checked_moves(self.moves, len(ids), self.directed))
        check_category_table(self.item_categories)

    @cached_property
    def weights(self) -> sparse.csr_array:
        """The transitions between each two nodes, in either direction."""
        return mirrored(self.moves, self.threads) if self.directed else self.moves

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each node's number of neighbours."""
        return np.diff(self.weights.indptr).astype(np.int64)

    @cached_property
    def categories(self) -> Categories:
        return Categories.of(self.ids, self.item_categories)

    def category_graph(self, memory: int) -> CategoryGraph | None:
        """The graph between the categories, or None if it needs more than this memory."""
        found = vars(self).get("_category_graph")
        if found is None:
            found = build_category_graph(self.categories, self.each_transition_once(), memory)
            object.__setattr__(self, "_category_graph", found)
        return found if found and fits(found, memory) else None

    def with_categories(
        self, table: pd.DataFrame, log: dict[str, Any], inputs: tuple[Path, ...] = ()
    ) -> Self:
        """This graph with other categories. It keeps what was worked out from its edges alone."""
        graph = copy.copy(self)
        state = vars(graph)
        state.pop("categories", None)
        state.pop("_category_graph", None)
        state.update(item_categories=table, log=log, inputs=self.inputs + inputs)
        return graph

    @cached_property
    def head(self) -> np.ndarray:
        """How far each node belongs to the most viewed fifth: 1, 0, or a fraction where tied at its edge."""
        size = len(self) / 5
        boundary = self.views[int(size)]
        above = self.views > boundary
        tied = self.views == boundary
        return above + tied * (size - above.sum()) / tied.sum()

    @property
    def nodes(self) -> pd.DataFrame:
        """Each node's `item`, `views` and list of `categories`."""
        return pd.DataFrame({"item": self.ids, "views": self.views, "categories": self.categories.by_item()})

    def communities(self, seed: int = 0) -> np.ndarray:
        """Each node's Leiden community. They are numbered from 0, the one with most views first."""
        if seed not in self._communities_by_seed:
            found = find_communities(self.weights, seed)
            most_viewed_first = np.argsort(-np.bincount(found, self.views), kind="stable")
            self._communities_by_seed[seed] = np.argsort(most_viewed_first)[found]
        return self._communities_by_seed[seed].copy()

    @cached_property
    def _communities_by_seed(self) -> dict[int, np.ndarray]:
        return {}

    def matrix(self, directed: bool) -> sparse.csr_array:
        """`moves` if directed, else `weights`."""
        if directed and not self.directed:
            raise ItemgraphError(
                "This graph is undirected: it does not say which way people went, which the markov engine "
                "and directed exports need. Give the log, or a directed edge list."
            )
        return self.moves if directed else self.weights

    def each_transition_once(self) -> sparse.csr_array:
        """`moves`, or for an undirected graph its upper half."""
        return self.moves if self.directed else sparse.triu(self.moves, format="csr")

    def respelled(self, items: Any) -> pa.Array:
        """Ids from outside, with their URLs read by the rules that the log's were, and spelled as here."""
        rules = UrlRules.recorded_in(self.log)
        if rules.raw:
            return as_arrow(items)
        known = [as_text(self.ids)]
        if self.item_categories is not None:
            known.append(as_text(self.item_categories["item"]))
        return rules.respelled(items, pa.concat_arrays(known))

    def positions(self, items: Any) -> np.ndarray:
        """The node numbers of these ids, all of which must be nodes."""
        items = self.respelled(items if pd.api.types.is_list_like(items) else [items])
        found = locate(self.ids, items) if len(items) else np.empty(0, np.int64)
        if (found < 0).any():
            raise ItemgraphError(
                f"{items[found.argmin()].as_py()!r} is not in the graph: it is not in the log, or was only "
                f"ever viewed alone. Its ids look like {', '.join(map(repr, self.ids[:3].tolist()))}."
            )
        return found

    def __len__(self) -> int:
        return len(self.ids)


def as_counts(values: Any, what: str) -> np.ndarray:
    """The values as integers, which they must stand for exactly. `what` names them in an error."""
    values = np.asarray(values)
    if values.dtype.kind not in "iu":
        try:
            values = values.astype(float)
        except (TypeError, ValueError):
            raise ItemgraphError(f"{what} are counts, and must be whole numbers.") from None
    if values.dtype.kind == "f" or values.min(initial=0) < 0 or values.max(initial=0) > LARGEST_COUNT:
        wrong = values[~are_counts(values)]
        if len(wrong):
            raise ItemgraphError(f"{what} are counts, and must be whole numbers from 0 up, not {wrong[0]:g}.")
    return values if values.dtype in (np.int32, np.int64) else values.astype(np.int64)


def are_counts(numbers: np.ndarray) -> np.ndarray:
    return (numbers >= 0) & (numbers <= LARGEST_COUNT) & (numbers == np.floor(numbers))


def checked_ids(ids: Any) -> pd.Index:
    ids = ids if isinstance(ids, pd.Index) else pd.Index(ids)
    if ids.hasnans:
        raise ItemgraphError("A node has no id.")
    if not (_hashes_differ(ids) or ids.is_unique):
        raise ItemgraphError(f"Two nodes have the id {ids[ids.duplicated()].tolist()[0]!r}.")
    return ids


def _hashes_differ(ids: pd.Index) -> bool:
    """A short cut for many ids of text, of which pandas would first make Python objects."""
    if len(ids) < MANY_IDS or not isinstance(ids.dtype, pd.StringDtype):
        return False
    return bool(np.diff(np.sort(hashes_of(as_arrow(ids))[:, 0])).all())


def checked_views(views: Any, nodes: int) -> np.ndarray:
    views = as_counts(views, "Views").astype(np.int64, copy=False)
    if views.shape != (nodes,):
        raise ItemgraphError(f"There are {nodes:,} ids, but the views have the shape {views.shape}.")
    if (np.diff(views) > 0).any():
        raise ItemgraphError(f"The nodes must come in order of falling views. {_HINT}")
    if not views.all():
        raise ItemgraphError("A node has no views, though it has a link.")
    return views


def checked_moves(moves: Any, nodes: int, directed: bool) -> sparse.csr_array:
    """The matrix with sorted rows of positive integers. One that is so already is not copied."""
    if not isinstance(moves, sparse.csr_array):
        moves = sparse.csr_array(moves)
    if moves.shape != (nodes, nodes):
        raise ItemgraphError(f"There are {nodes:,} ids, but the matrix has the shape {moves.shape}.")
    counts = as_counts(moves.data, "Weights")
    if counts is not moves.data or not moves.has_canonical_format or not counts.all():
        moves = sparse.csr_array((counts, moves.indices, moves.indptr), moves.shape, np.int64, copy=True)
        moves.sum_duplicates()
        moves.eliminate_zeros()
    if moves.diagonal().any():
        raise ItemgraphError(f"A node is linked to itself. {_HINT}")
    if not linked_nodes(moves).all():
        raise ItemgraphError(f"A node has no link. {_HINT}")
    if not directed and not is_symmetric(moves):
        raise ItemgraphError(f"The matrix of an undirected graph must be symmetric. {_HINT}")
    return moves


def check_category_table(table: Any) -> None:
    if table is not None and not (isinstance(table, pd.DataFrame) and {"item", "category"} <= set(table)):
        raise ItemgraphError("`item_categories` must be a pandas frame of `item` and `category`.")


def linked_nodes(moves: sparse.csr_array) -> np.ndarray:
    """Which nodes have an entry in their row or their column."""
    linked = np.diff(moves.indptr) > 0
    if not linked.all():
        linked[moves.indices] = True
    return linked


def is_symmetric(matrix: sparse.csr_array) -> bool:
    return not (matrix != matrix.T).nnz
