"""The heap that keeps a source's k best targets so far, each as one number: its merit.

A merit has the score in its high half and the target's place among ties in its low half, so that the larger
merit is the better target. The heap starts as zeros, and its least merit is always first.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from itemgraph.common.jit import inline
from itemgraph.similarity.topk.tie_order import node_at

SORTED_HEAP = 256  # Up to this size a heap is kept sorted, which takes more steps but no branches.
HALF = np.uint64(32)
LOW_HALF = np.uint64(0xFFFFFFFF)


@inline
def merit_of(score: np.float32, place: np.uint32) -> np.uint64:
    """The score must be positive: positive floats sort as their bits do."""
    return (np.uint64(np.float32(score).view(np.uint32)) << HALF) | (LOW_HALF - place)


@inline
def score_in(merit: np.uint64) -> np.float32:
    return np.uint32(merit >> HALF).view(np.float32)


@inline
def place_in(merit: np.uint64) -> np.uint32:
    return np.uint32(LOW_HALF - (merit & LOW_HALF))


@inline
def replace_least(heap: np.ndarray, size: int, merit: np.uint64) -> None:
    """Drop the least of the heap's first `size` merits, and add one that is no less."""
    one = np.uint64(1)
    last = np.uint64(size - 1)
    if len(heap) <= SORTED_HEAP:
        for cell in range(last):
            heap[cell] = min(heap[cell + one], max(heap[cell], merit))
        heap[last] = max(heap[last], merit)
        return
    parent = np.uint64(0)
    while parent + parent < last:
        child = parent + parent + one
        child += np.uint64(heap[min(child + one, last)] < heap[child])
        if heap[child] >= merit:
            break
        heap[parent] = heap[child]
        parent = child
    heap[parent] = merit


@inline
def add_to_shared(heap: np.ndarray, merit: np.uint64) -> None:
    """Add to a sorted heap while other threads may do so too.

    Each cell, from the best down, keeps the larger merit and passes the other on. However the threads' steps
    interleave, the same merits remain.
    """
    for cell in range(len(heap) - 1, -1, -1):
        if merit > heap[cell]:
            merit = min(merit, _keep_larger(heap, cell, merit))


def _atomic_max(typing: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = context.make_array(array)(context, builder, arguments[0]).data
        return builder.atomic_rmw("umax", builder.gep(cells, [arguments[1]]), arguments[2], "monotonic")

    return value(array, position, value), generate


# In one atomic step, raises a cell of an array to the value if that is larger. Gives what the cell held.
_keep_larger: Any = intrinsic(_atomic_max)


@inline
def drain(heap: np.ndarray, key: np.uint64, bits: int, targets: np.ndarray, scores: np.ndarray) -> None:
    """Empty the heap into one row of a `Found`."""
    for rank in range(len(heap) - 1, -1, -1):
        least = heap[0]
        scores[rank] = score_in(least)
        targets[rank] = node_at(place_in(least), key, bits) if least else -1
        if rank:
            replace_least(heap, rank, heap[rank])
        heap[rank] = 0
