"""The heap that keeps a source's k best targets so far, and the order among equal scores.

Each source ranks all nodes by a permutation of its own (a Feistel network), and of two tied targets the one
with the lower tie rank wins. The permutation is computed, in both directions, and never stored.

A heap holds keys. A key has the score in its high half and the tie rank in its low half, so that the larger
key is the better target. A heap starts as zeros, and its least key is always first.
"""

from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import atomic_max, inline, mix

ROUNDS = 4
LEAST_BITS = 12  # A Feistel network on only a few bits would be measurably uneven.
SORTED_HEAP = 256  # Up to this size a heap is kept sorted, which takes more steps but no branches.
LOW_HALF = 0xFFFFFFFF  # Also the largest key with a score of 0.
SCORE_STEP = 1 << 32  # What a key gains by the next larger float32.


class TieOrder(NamedTuple):
    seed: int  # -1 for the order of the nodes, which puts the popular item first.
    bits: int  # Of a tie rank.


def tie_order(nodes: int, seed: int | None) -> TieOrder:
    """A random order for each source; or with no seed, the order of the nodes."""
    return TieOrder(-1 if seed is None else seed, max(LEAST_BITS, (nodes - 1).bit_length()))


@inline
def salt_of(seed: int, source: int) -> np.uint64:
    """What picks a source's permutation. 0 picks the identity."""
    if seed < 0:
        return np.uint64(0)
    return mix(mix(np.uint64(seed) + np.uint64(1)) + np.uint64(source)) | np.uint64(1)


@inline
def rank_of(node: np.uint32, salt: np.uint64, bits: int) -> np.uint32:
    for turn in range(ROUNDS):
        node = _scramble_half(node, salt, bits, turn)
    return node


@inline
def node_at(rank: np.uint32, salt: np.uint64, bits: int) -> np.uint32:
    for turn in range(ROUNDS):
        rank = _scramble_half(rank, salt, bits, ROUNDS - 1 - turn)
    return rank


@inline
def _scramble_half(value: np.uint32, salt: np.uint64, bits: int, turn: int) -> np.uint32:
    """Flip bits of one half by a hash of the other half. Doing it again undoes it."""
    low_half = (1 << (bits >> 1)) - 1
    high_half = ((1 << bits) - 1) ^ low_half
    kept = low_half if turn & 1 else high_half
    changed = (low_half | high_half) ^ kept if salt else 0
    hashed = _hash(np.uint32(value & np.uint32(kept)), np.uint32(salt >> np.uint64(10 * turn)))
    return np.uint32(value ^ np.uint32(hashed & np.uint32(changed)))


@inline
def _hash(value: np.uint32, salt: np.uint32) -> np.uint32:
    """Each step is cut to 32 bits: numba would widen it to 64, which makes vectors slow."""
    value = np.uint32(value + salt)
    value = np.uint32(np.uint32(value ^ value >> np.uint32(16)) * np.uint32(0x7FEB352D))
    value = np.uint32(np.uint32(value ^ value >> np.uint32(15)) * np.uint32(0x846CA68B))
    return np.uint32(value ^ value >> np.uint32(16))


@inline
def key_of(score: np.float32, rank: np.uint32) -> int:
    """Positive floats sort as their bits do, and a negative one gives a negative key."""
    return int(np.int64(np.float32(score).view(np.int32)) << 32 | (LOW_HALF - np.int64(rank)))


@inline
def score_in(key: int) -> np.float32:
    return np.int32(key >> 32).view(np.float32)


@inline
def rank_in(key: int) -> np.uint32:
    return np.uint32(LOW_HALF - (key & LOW_HALF))


@inline
def replace_least(heap: np.ndarray, key: int) -> None:
    """Drop the least key, and add a larger one."""
    if len(heap) > SORTED_HEAP:
        _sift_down(heap, len(heap), key)
        return
    last = np.uint64(len(heap) - 1)
    for cell in range(last):
        heap[cell] = min(heap[cell + np.uint64(1)], max(heap[cell], key))
    heap[last] = max(heap[last], key)


@inline
def _sift_down(heap: np.ndarray, size: int, key: int) -> None:
    """Put a key in place of the least, in the binary heap that fills the first `size` cells."""
    one = np.uint64(1)
    last = np.uint64(size - 1)
    parent = np.uint64(0)
    while parent + parent < last:
        child = parent + parent + one
        child += np.uint64(heap[min(child + one, last)] < heap[child])
        if heap[child] >= key:
            break
        heap[parent] = heap[child]
        parent = child
    heap[parent] = key


@inline
def add_to_shared(heap: np.ndarray, key: int) -> None:
    """Add to a sorted heap while other threads may do so too.

    Each cell, from the best down, keeps the larger key and passes the other on. However the threads' steps
    interleave, the same keys remain.
    """
    for cell in range(len(heap) - 1, -1, -1):
        if key > heap[cell]:
            key = min(key, atomic_max(heap, cell, key))


@inline
def drain(heap: np.ndarray, salt: np.uint64, bits: int, targets: np.ndarray, scores: np.ndarray) -> None:
    """Empty the heap into a list, best first. The target -1 and the score 0 follow a short list."""
    k = len(heap)
    is_sorted = k <= SORTED_HEAP
    for place in range(k - 1, -1, -1):
        key = heap[k - 1 - place if is_sorted else 0]
        scores[place] = score_in(key)
        targets[place] = rank_in(key)
        if place and not is_sorted:
            _sift_down(heap, place, heap[place])
    for place in range(k):
        node = node_at(np.uint32(targets[place]), salt, bits)
        targets[place] = node if scores[place] else -1
        heap[place] = 0
