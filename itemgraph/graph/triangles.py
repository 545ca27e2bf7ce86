"""Count the edges among each node's neighbours, for the clustering coefficient.

Each edge is found from its less viewed end, so only a row's lower-numbered neighbours are ever read. The
hubs' are read most often, and are kept as bits too.
"""

from typing import NamedTuple, Self

import numpy as np

from itemgraph.common.jit import bare_kernel, inline, prefetch

HUBS = 4096  # Their bits fit in the processor's cache.
AHEAD = 4  # A neighbour's row is fetched from memory this many turns before it is read.

_U = np.uint64


class Neighbours(NamedTuple):
    """The rows of an undirected graph.

    Attributes:
        middle: where each row's lower-numbered neighbours end.
        hub_bits: for each of the first nodes, a bit for each of those.
    """

    start: np.ndarray
    column: np.ndarray
    middle: np.ndarray
    hub_bits: np.ndarray

    @classmethod
    def of(cls, start: np.ndarray, column: np.ndarray) -> Self:
        nodes = len(start) - 1
        hub_bits = np.zeros((min(nodes, HUBS), HUBS // 64), _U)
        neighbours = cls(start, column, np.empty(nodes, np.int64), hub_bits)
        _index(*neighbours)
        return neighbours


def triangles(nodes: np.ndarray, graph: Neighbours) -> np.ndarray:
    """The edges among the neighbours of each of these nodes."""
    counts = np.zeros(len(nodes), np.int64)
    _count(nodes, *graph, np.zeros(len(graph.middle), np.uint8), np.zeros(HUBS // 64, _U), counts)
    return counts


@bare_kernel
def _index(start: np.ndarray, column: np.ndarray, middle: np.ndarray, hub_bits: np.ndarray) -> None:
    for node in range(len(middle)):
        position = start[node]
        while position < start[node + 1] and column[position] < node:
            if node < HUBS:
                hub_bits[node, column[position] // 64] |= _U(1) << _U(column[position] % 64)
            position += 1
        middle[node] = position


@bare_kernel
def _count(
    nodes: np.ndarray,
    start: np.ndarray,
    column: np.ndarray,
    middle: np.ndarray,
    hub_bits: np.ndarray,
    marked: np.ndarray,
    marked_hubs: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Neighbours rise, so each one's lower neighbours have been marked by the time that it is read."""
    for at in range(len(nodes)):
        neighbours = column[start[nodes[at]] : start[nodes[at] + 1]]
        count = 0
        for turn in range(len(neighbours)):
            neighbour = neighbours[turn]
            later = neighbours[min(turn + AHEAD, len(neighbours) - 1)]
            prefetch(column, start[later])
            marked[neighbour] = 1
            if neighbour < HUBS:
                last_word = neighbour // 64
                for word in range(last_word + 1):
                    count += _count_bits(hub_bits[neighbour, word] & marked_hubs[word])
                marked_hubs[last_word] |= _U(1) << _U(neighbour % 64)
            else:
                for third in column[start[neighbour] : middle[neighbour]]:
                    count += marked[third]
        counts[at] = count
        for neighbour in neighbours:
            marked[neighbour] = 0
        for word in range(len(marked_hubs)):
            marked_hubs[word] = 0


@inline
def _count_bits(bits: np.uint64) -> np.int64:
    """The compiler knows this formula, and puts the processor's own instruction in its place."""
    bits -= (bits >> _U(1)) & _U(0x5555555555555555)
    bits = (bits & _U(0x3333333333333333)) + ((bits >> _U(2)) & _U(0x3333333333333333))
    bits = (bits + (bits >> _U(4))) & _U(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * _U(0x0101010101010101)) >> _U(56))
