"""From directed counts to symmetric weights."""

import numpy as np
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.jit import bare_kernel, prefetch
from itemgraph.common.machine import free_memory
from itemgraph.common.workers import Workers
from itemgraph.graph.rows import Rows, blocks_of

BYTES_PER_PAIR = 16
LEAST_BLOCK_PAIRS = 2**18
MOST_BLOCKS = 8  # Each looks through all the pairs for its own.
AHEAD = 16  # An entry's place is fetched from memory this many turns before its own.


class Mirror:
    """Works out `moves + moves.T` a block of rows at a time, in arrays that the caller gives.

    Attributes:
        weight_type: one that holds the sum of any two counts.
        room_start: where each row would start if no pair were linked both ways.
    """

    def __init__(self, moves: sparse.csr_array) -> None:
        self.weight_type = np.dtype(np.int32 if moves.data.max(initial=0) < 2**30 else np.int64)
        counts = moves.data.astype(self.weight_type, copy=False)
        targets = moves.indices.astype(np.int32, copy=False)
        self._moves = Rows(moves.indptr.astype(np.int64), targets.view(np.uint32), counts)
        room = np.diff(self._moves.start)
        np.add.at(room, targets, 1)
        self.room_start = np.append(0, np.cumsum(room))
        self._degrees = np.zeros(len(room), np.int64)

    def blocks(self, count: int) -> list[slice]:
        """About so many runs of rows, which need about equal room."""
        return list(blocks_of(np.diff(self.room_start), (self.room_start[-1] + 1) / count))

    def room(self, rows: slice) -> slice:
        return slice(self.room_start[rows.start], self.room_start[rows.stop])

    def fill(self, rows: slice, column: np.ndarray, weight: np.ndarray) -> int:
        """Write these rows to the start of arrays as long as their `room`. Returns the number of entries."""
        ends = slice(rows.start, rows.stop + 1)
        start = self.room_start[ends] - self.room_start[rows.start]
        # A row starts with room for its outgoing entries, and its incoming ones follow.
        cursor = start[:-1] + np.diff(self._moves.start[ends])
        both = Rows(start, column.view(np.uint32), weight)
        return _mirror(self._moves, rows.start, cursor, both, self._degrees[rows])

    def matrix(self, column: np.ndarray, weight: np.ndarray) -> sparse.csr_array:
        """The result, from the entries of all blocks end to end."""
        start = np.append(0, np.cumsum(self._degrees)).astype(np.int32 if len(column) < 2**31 else np.int64)
        return sparse.csr_array((weight, column, start), (len(self._degrees), len(self._degrees)))


def mirrored(moves: sparse.csr_array, threads: int = 1) -> sparse.csr_array:
    """`moves + moves.T`, without the transposed copy that scipy would hold beside both."""
    needed = BYTES_PER_PAIR * moves.nnz
    if needed > 2**28 and needed > (free := free_memory()):
        raise ItemgraphError(
            f"Working on this graph needs another {in_units(needed)} of memory, and {in_units(free)} "
            f"is free. Build a smaller one with {named('min_views')} or {named('sample')}."
        )
    mirror = Mirror(moves)
    column = np.empty(2 * moves.nnz, np.int32)
    weight = np.empty(2 * moves.nnz, mirror.weight_type)

    def fill(rows: slice) -> slice:
        room = mirror.room(rows)
        return slice(room.start, room.start + mirror.fill(rows, column[room], weight[room]))

    size = 0
    blocks = mirror.blocks(min(2 * threads, MOST_BLOCKS, moves.nnz // LEAST_BLOCK_PAIRS + 1))
    for filled in Workers(threads, 0).map(fill, blocks):
        packed = slice(size, size + filled.stop - filled.start)
        column[packed] = column[filled]
        weight[packed] = weight[filled]
        size = packed.stop
    column.resize(size, refcheck=False)
    weight.resize(size, refcheck=False)
    return mirror.matrix(column, weight)


@bare_kernel
def _mirror(moves: Rows, first: int, cursor: np.ndarray, both: Rows, degrees: np.ndarray) -> int:
    """Fill the block of rows that starts at node `first`. All but `moves` count from there."""
    rows = len(cursor)

    # Place the incoming entries, which arrive in the order of their sources.
    for node in range(len(moves.start) - 1):
        for position in range(moves.start[node], moves.start[node + 1]):
            target = moves.column[np.uint64(position)] - first
            if not 0 <= target < rows:
                continue
            later_target = moves.column[np.uint64(min(position + AHEAD, len(moves.column) - 1))] - first
            later = cursor[np.uint64(min(max(later_target, 0), rows - 1))]
            prefetch(both.column, later)
            prefetch(both.value, later)
            place = np.uint64(cursor[np.uint64(target)])
            both.column[place] = node
            both.value[place] = moves.value[np.uint64(position)]
            cursor[np.uint64(target)] += 1

    # Merge each row's two sorted lists leftwards.
    size = np.uint64(0)
    for row in range(rows):
        row_start = size
        out = np.uint64(moves.start[first + row])
        out_end = np.uint64(moves.start[first + row + 1])
        into = np.uint64(both.start[row]) + out_end - out
        into_end = np.uint64(both.start[row + 1])
        while out < out_end and into < into_end:
            left = moves.column[out]
            right = both.column[into]
            both.value[size] = moves.value[out] * (left <= right) + both.value[into] * (right <= left)
            both.column[size] = min(left, right)
            out += np.uint64(left <= right)
            into += np.uint64(right <= left)
            size += np.uint64(1)
        for rest in range(out, out_end):
            both.column[size] = moves.column[rest]
            both.value[size] = moves.value[rest]
            size += np.uint64(1)
        for rest in range(into, into_end):
            both.column[size] = both.column[rest]
            both.value[size] = both.value[rest]
            size += np.uint64(1)
        degrees[row] = size - row_start
    return int(size)
