"""From directed counts to symmetric weights."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.jit import bare_kernel, prefetch
from itemgraph.common.machine import free_memory
from itemgraph.common.workers import Workers
from itemgraph.graph.rows import Rows

BYTES_PER_PAIR = 16
LEAST_BLOCK_PAIRS = 2**18
MOST_BLOCKS = 8  # Each looks through all the pairs for its own.
AHEAD = 16  # An entry's place is fetched from memory this many turns before its own.


def mirrored(moves: sparse.csr_array, threads: int = 1) -> sparse.csr_array:
    """`moves + moves.T`, without the transposed copy that scipy would hold beside both."""
    needed = BYTES_PER_PAIR * moves.nnz
    if needed > 2**28 and needed > (free := free_memory()):
        raise ItemgraphError(
            f"Working on this graph needs another {in_units(needed)} of memory, and {in_units(free)} "
            f"is free. Build a smaller one with {named('min_views')} or {named('sample')}."
        )
    counts = moves.data.astype(weight_type_for(moves), copy=False)
    targets = moves.indices.astype(np.int32, copy=False)
    given = Rows(moves.indptr.astype(np.int64), targets.view(np.uint32), counts)

    # A row starts with room for its outgoing entries, and its incoming ones follow.
    outgoing = np.diff(given.start)
    room = outgoing.copy()
    np.add.at(room, targets, 1)
    room_start = np.append(0, np.cumsum(room))
    cursor = room_start[:-1] + outgoing
    column = np.empty(2 * moves.nnz, np.int32)
    weight = np.empty(2 * moves.nnz, counts.dtype)
    both = Rows(room_start, column.view(np.uint32), weight)
    degrees = np.zeros(len(room), np.int64)

    def mirror(block: tuple[int, int]) -> slice:
        return slice(room_start[block[0]], _mirror(given, *block, cursor, both, degrees))

    size = 0
    for filled in Workers(threads, 0).map(mirror, _blocks(room_start, threads)):
        packed = slice(size, size + filled.stop - filled.start)
        column[packed] = column[filled]
        weight[packed] = weight[filled]
        size = packed.stop
    column.resize(size, refcheck=False)
    weight.resize(size, refcheck=False)
    start = np.append(0, np.cumsum(degrees)).astype(np.int32 if size < 2**31 else np.int64)
    return sparse.csr_array((weight, column, start), moves.shape)


def weight_type_for(moves: sparse.csr_array) -> np.dtype:
    """One that holds the sum of any two counts."""
    return np.dtype(np.int32 if moves.data.max(initial=0) < 2**30 else np.int64)


def _blocks(room_start: np.ndarray, threads: int) -> list[tuple[int, int]]:
    """The first row and the end of blocks that have about equal room."""
    blocks = min(2 * threads, MOST_BLOCKS, room_start[-1] // (2 * LEAST_BLOCK_PAIRS) + 1)
    firsts = np.searchsorted(room_start, np.arange(blocks) * room_start[-1] // blocks)
    return list(pairwise(sorted({*firsts.tolist(), len(room_start) - 1})))


@bare_kernel
def _mirror(moves: Rows, first: int, stop: int, cursor: np.ndarray, both: Rows, degrees: np.ndarray) -> int:
    """Fill a block of rows from the start of its room, and return where they end."""
    nodes = len(cursor)

    # Place the incoming entries, which arrive in the order of their sources.
    for node in range(nodes):
        for position in range(moves.start[node], moves.start[node + 1]):
            target = moves.column[np.uint64(position)]
            if not first <= target < stop:
                continue
            later_target = moves.column[np.uint64(min(position + AHEAD, len(moves.column) - 1))]
            later = cursor[np.uint64(min(max(later_target, first), stop - 1))]
            prefetch(both.column, later)
            prefetch(both.value, later)
            place = np.uint64(cursor[target])
            both.column[place] = node
            both.value[place] = moves.value[np.uint64(position)]
            cursor[target] += 1

    # Merge each row's two sorted lists leftwards.
    size = np.uint64(both.start[first])
    for node in range(first, stop):
        row_start = size
        out = np.uint64(moves.start[node])
        out_end = np.uint64(moves.start[node + 1])
        into = np.uint64(both.start[node]) + out_end - out
        into_end = np.uint64(both.start[node + 1])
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
        degrees[node] = size - row_start
    return int(size)
