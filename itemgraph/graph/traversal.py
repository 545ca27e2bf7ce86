"""Kernels that walk an undirected graph, given the starts and columns of its rows."""

import numpy as np

from itemgraph.common.jit import bare_kernel, inline
from itemgraph.graph.categories import share_a_category
from itemgraph.graph.rows import Rows

SOURCES_AT_ONCE = 64


def component_sizes(start: np.ndarray, column: np.ndarray) -> np.ndarray:
    """By union-find. scipy's `connected_components` takes over three times as long."""
    root = np.arange(len(start) - 1)
    _join(start, column, root)
    sizes = np.bincount(root)
    return sizes[sizes > 0]


@bare_kernel
def _join(start: np.ndarray, column: np.ndarray, root: np.ndarray) -> None:
    for node in range(len(root)):
        for neighbour in column[start[node] : start[node + 1]]:
            if neighbour > node:
                break
            one = _find(root, node)
            other = _find(root, np.int64(neighbour))
            root[max(one, other)] = min(one, other)
    for node in range(len(root)):
        root[node] = root[root[node]]


@inline
def _find(root: np.ndarray, node: int) -> int:
    while root[node] != node:
        root[node] = root[root[node]]
        node = root[node]
    return node


def distances(sources: np.ndarray, start: np.ndarray, column: np.ndarray) -> np.ndarray:
    """For up to 64 sources: how many other nodes each reaches, and the hops to them all."""
    nodes = len(start) - 1
    bits = np.zeros((3, nodes), np.uint64)
    queues = np.empty((2, nodes + 1), np.uint32)
    totals = np.zeros((2, SOURCES_AT_ONCE), np.int64)
    _breadth_first(sources, start, column, bits, queues, totals)
    return totals[:, : len(sources)]


@bare_kernel
def _breadth_first(
    sources: np.ndarray,
    start: np.ndarray,
    column: np.ndarray,
    bits: np.ndarray,
    queues: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Breadth-first search from all the sources at once, a bit each."""
    seen = bits[0]  # For each node, the sources that have reached it,
    fresh = bits[1]  # those that reached it at the last hop,
    arriving = bits[2]  # and those that come to it at this one.
    frontier = queues[0]
    reached = queues[1]
    size = len(sources)
    hops = 0
    for at, source in enumerate(sources):
        frontier[at] = source
        seen[source] = fresh[source] = np.uint64(1) << np.uint64(at)
    while size:
        hops += 1
        found = np.uint64(0)
        for node in frontier[:size]:
            news = fresh[node]
            for neighbour in column[start[node] : start[node + 1]]:
                reached[found] = neighbour
                found += np.uint64(arriving[neighbour] == 0)
                arriving[neighbour] |= news
        size = 0
        for node in reached[:found]:
            news = arriving[node] & ~seen[node]
            arriving[node] = 0
            if news:
                seen[node] |= news
                fresh[node] = news
                frontier[size] = node
                size += 1
                for at in range(SOURCES_AT_ONCE):
                    arrived = np.int64((news >> np.uint64(at)) & np.uint64(1))
                    totals[0, at] += arrived
                    totals[1, at] += arrived * hops


@bare_kernel
def count_confirming_edges(weights: Rows, member: Rows, known: np.ndarray, totals: np.ndarray) -> None:
    """Add up edges (row 0) and weight (row 1) with both ends categorised: apart, and sharing a category."""
    for node in range(len(known)):
        for position in range(weights.start[node], weights.start[node + 1]):
            neighbour = np.int64(weights.column[position])
            if neighbour > node:
                break
            if known[node] and known[neighbour]:
                shared = int(share_a_category(member, node, neighbour))
                totals[0, shared] += 1
                totals[1, shared] += weights.value[position]
