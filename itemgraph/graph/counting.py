"""Count pairs of items into the rows of a sparse matrix."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from itemgraph.common.jit import bare_kernel

# A pair is its source in the upper half and its target in the lower, so sorting gives CSR order.
PAIR = np.dtype(np.uint64)
INT32_MAX = 2**31 - 1

_U = np.uint64


class CountedRows(NamedTuple):
    """Successive rows of the matrix, from `first_row` on."""

    first_row: int
    lengths: np.ndarray
    targets: np.ndarray
    counts: np.ndarray


class MatrixBuilder:
    """A CSR matrix, filled from the top. Only the memory that is filled is ever taken from the system."""

    def __init__(self, nodes: int, most_entries: int) -> None:
        self.entries = 0
        self._lengths = np.zeros(nodes, np.int64)
        self._targets = np.empty(most_entries, np.int32)
        self._counts = np.empty(most_entries, np.int32)

    def add(self, rows: CountedRows) -> None:
        self._lengths[rows.first_row : rows.first_row + len(rows.lengths)] += rows.lengths
        if rows.counts.dtype.itemsize > self._counts.dtype.itemsize:
            self._counts = self._counts.astype(rows.counts.dtype)
        start = self.entries
        self.entries += len(rows.targets)
        self._targets[start : self.entries] = rows.targets
        self._counts[start : self.entries] = rows.counts

    def matrix(self) -> sparse.csr_array:
        self._targets.resize(self.entries, refcheck=False)
        self._counts.resize(self.entries, refcheck=False)
        nodes = len(self._lengths)
        bounds = np.zeros(nodes + 1, np.int32 if self.entries <= INT32_MAX else np.int64)
        np.cumsum(self._lengths, out=bounds[1:])
        matrix = sparse.csr_array((self._counts, self._targets, bounds), shape=(nodes, nodes))
        matrix.has_canonical_format = True
        return matrix


def count_at_once(source: np.ndarray, target: np.ndarray, node_of: np.ndarray) -> sparse.csr_array:
    """The matrix of a few steps. `node_of` gives each item's row, and must rise with the items that occur."""
    pairs = source.astype(PAIR) << _U(32) | target.astype(PAIR)
    builder = MatrixBuilder(int(node_of.max(initial=-1)) + 1, len(pairs))
    builder.add(count_pairs(pairs, np.array([0, len(pairs)]), node_of))
    return builder.matrix()


def count_pairs(pairs: np.ndarray, bounds: np.ndarray, node_of: np.ndarray) -> CountedRows:
    """Sort the pairs in place and count them. `bounds` divide them into buckets of rising sources."""
    for start, stop in pairwise(bounds.tolist()):
        pairs[start:stop].sort()
    first_row, last_row = node_of[pairs[[0, -1]] >> _U(32)].tolist() if len(pairs) else (0, -1)
    lengths = np.zeros(last_row + 1 - first_row, np.int64)
    targets = np.empty(len(pairs), np.int32)
    counts = np.empty(len(pairs), np.int64)
    distinct = _count_equal_pairs(pairs, node_of, first_row, lengths, targets, counts)
    counts = counts[:distinct]
    if counts.max(initial=0) <= INT32_MAX:
        counts = counts.astype(np.int32)
    return CountedRows(first_row, lengths, targets[:distinct], counts)


@bare_kernel
def _count_equal_pairs(
    pairs: np.ndarray,
    node_of: np.ndarray,
    first_row: int,
    lengths: np.ndarray,
    targets: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Return how many distinct pairs there are. There is no branch that the processor would have to guess."""
    distinct = 0
    count = 0
    previous = ~_U(0)
    for pair in pairs:
        is_new = pair != previous
        previous = pair
        distinct += is_new
        count = count * (not is_new) + 1
        targets[_U(distinct - 1)] = node_of[pair & _U(0xFFFFFFFF)]
        counts[_U(distinct - 1)] = count
        lengths[_U(node_of[pair >> _U(32)] - first_row)] += is_new
    return distinct
