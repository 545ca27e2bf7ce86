"""Check the parts of a graph, since every kernel trusts them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.errors import ItemgraphError
from itemgraph.logs.ids import as_arrow
from itemgraph.logs.ingest.hashing import hashes_of

LARGEST_COUNT = 2**53  # Beyond it, a float no longer tells whole numbers apart.
MANY_IDS = 2**15

_HINT = "`build_graph` takes any matrix or table of edges, and puts it in this form."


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
