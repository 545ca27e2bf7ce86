"""Sparse matrices: as kernels take them, a block of rows at a time, summed, and cut to their largest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from itemgraph.common.jit import bare_kernel, inline, kernel

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]

BLOCK_EDGES = 2**19


class Rows(NamedTuple):
    """A CSR matrix in fixed types, so that each kernel is compiled once.

    Columns are unsigned because numba tests every signed index for a negative value.
    """

    start: np.ndarray
    column: np.ndarray
    value: np.ndarray


def rows_of(matrix: sparse.csr_array) -> Rows:
    column = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    value = matrix.data if matrix.dtype == np.int32 else matrix.data.astype(np.float64, copy=False)
    return Rows(matrix.indptr.astype(np.int64), column, value)


def no_rows(count: int) -> Rows:
    return rows_of(sparse.csr_array((count, 1), dtype=np.int32))


def row_sums(matrix: sparse.csr_array, squared: bool = False) -> np.ndarray:
    """In float64, without the copy of every entry that scipy would make."""
    sums = np.zeros(matrix.shape[0])
    _add_rows(rows_of(matrix), squared, sums)
    return sums


@bare_kernel
def _add_rows(rows: Rows, squared: bool, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        for value in rows.value[rows.start[row] : rows.start[row + 1]]:
            sums[row] += float(value) * value if squared else value


def strongest(matrix: sparse.csr_array, most: int) -> sparse.csr_array:
    """The largest entries of each row, compared as float32. Among equals, those of the first columns stay.

    >>> strongest(sparse.csr_array([[1, 3, 2, 2], [0, 0, 1, 0]]), 2).toarray().tolist()
    [[0, 3, 2, 0], [0, 0, 1, 0]]
    """
    matrix.sort_indices()
    lengths = np.diff(matrix.indptr)
    kept = np.ones(matrix.nnz, bool)
    _drop_weakest(matrix.indptr.astype(np.int64), matrix.data.astype(np.float32, copy=False), most, kept)
    start = np.append(0, np.cumsum(np.minimum(lengths, most))).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], start), matrix.shape)


@kernel
def _drop_weakest(start: np.ndarray, values: np.ndarray, most: int, kept: np.ndarray) -> None:
    best = np.empty(most, np.int64)
    for row in range(len(start) - 1):
        if start[row + 1] - start[row] <= most:
            continue
        held = 0
        for position in range(start[row], start[row + 1]):
            if held == most:
                if values[position] <= values[best[most - 1]]:
                    kept[position] = False
                    continue
                held -= 1
                kept[best[held]] = False
            place = held
            while place > 0 and values[position] > values[best[place - 1]]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = position
            held += 1


def blocks_of(costs: np.ndarray, most: float) -> Iterator[slice]:
    """Cut a sequence into runs that each cost about `most`."""
    run = np.cumsum(costs) // max(most, 1)
    cuts = [0, *(np.flatnonzero(np.diff(run)) + 1).tolist(), len(costs)]
    return map(slice, cuts, cuts[1:])


def edge_blocks(matrix: sparse.csr_array, directed: bool) -> Iterator[Edges]:
    """Sources, targets and weights, some rows at a time. An undirected edge comes once."""
    lengths = np.diff(matrix.indptr)
    for rows in blocks_of(lengths, BLOCK_EDGES):
        entries = slice(matrix.indptr[rows.start], matrix.indptr[rows.stop])
        source = np.repeat(np.arange(rows.start, rows.stop, dtype=np.int32), lengths[rows])
        target = matrix.indices[entries]
        weight = matrix.data[entries]
        kept = slice(None) if directed else source < target
        yield source[kept], target[kept], weight[kept]


@inline
def seek(column: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The first position in [low, high) whose column is at least `wanted`, else `high`."""
    while low < high:
        middle = (low + high) >> 1
        if column[np.uint64(middle)] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def entry(rows: Rows, row: int, column: int) -> float:
    end = rows.start[row + 1]
    position = seek(rows.column, rows.start[row], end, column)
    return float(rows.value[position]) if position < end and rows.column[position] == column else 0.0
