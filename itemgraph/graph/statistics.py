"""The statistics of tables 1 and 3 of Blot et al."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from itemgraph.common.arrays import even_sample
from itemgraph.common.jit import bare_kernel, inline, prefetch
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph.categories import TOO_LARGE, share_a_category
from itemgraph.graph.communities import find_communities, modularity, why_no_communities
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import Rows, blocks_of, rows_of

EXACT_PATH_NODES = 20_000
PATH_SOURCES = 256
CLUSTERING_SAMPLE = 20_000
BLOCK_NEIGHBOURS = 2**17
SOURCES_AT_ONCE = 64

HUBS = 4096  # Their bits fit in the processor's cache.
AHEAD = 4  # A neighbour's row is fetched from memory this many turns before it is read.

_U = np.uint64


@dataclass
class _Statistics:
    """A graph's statistics, with why some have no value and how exact the estimated ones are."""

    values: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    estimates: dict[str, dict[str, Any]] = field(default_factory=dict)

    def undefined(self, reason: str, *keys: str) -> None:
        for key in keys:
            self.values[key] = None
            self.reasons[key] = reason

    def ratio(self, key: str, above: float, below: float, otherwise: str) -> None:
        if below:
            self.values[key] = float(above / below)
        else:
            self.undefined(otherwise, key)

    def mean(self, key: str, sums: np.ndarray, counts: np.ndarray, population: int, otherwise: str) -> None:
        """A ratio of sums over nodes, with its standard error if they are only a sample."""
        self.ratio(key, sums.sum(), counts.sum(), otherwise)
        if counts.sum() and len(sums) < population:
            spread = (sums - self.values[key] * counts).std(ddof=1) / counts.mean()
            error = spread * np.sqrt(1 / len(sums) - 1 / population)
            self.estimates[key] = {"standard_error": float(error), "sample": len(sums)}

    def plain(self) -> dict[str, Any]:
        return self.values | {"reasons": self.reasons, "estimates": self.estimates}


def graph_statistics(graph: ItemGraph, workers: Workers, seed: int) -> dict[str, Any]:
    """`graph` and `category_graph`; the second is None without categories."""
    workers = workers.local()
    statistics = _structure(graph.weights, graph.communities, workers, seed)
    _add_confirmation(statistics, graph)
    if not len(graph.categories.names):
        return {"graph": statistics.plain(), "category_graph": None}
    if category_graph := graph.category_graph(workers.memory):
        weights = category_graph.weights
        between = _structure(weights, partial(find_communities, weights), workers, seed)
    else:
        between = _Statistics()
        between.undefined(TOO_LARGE, *(key for key in statistics.values if "confirmation" not in key))
        between.values["nodes"] = len(graph.categories.names)
        del between.reasons["nodes"]
    return {"graph": statistics.plain(), "category_graph": between.plain()}


def _structure(
    weights: sparse.csr_array, communities_of: Callable[[int], np.ndarray], workers: Workers, seed: int
) -> _Statistics:
    """The statistics that any weighted graph has."""
    statistics = _Statistics()
    _add_size(statistics, weights)

    no_communities = why_no_communities(weights, workers.memory)
    # The search for communities uses one core, so the other statistics are worked out meanwhile.
    found = None if no_communities else workers.beside(communities_of, seed)
    statistics.values |= {"modularity": None, "communities": None}  # Keeps their place in the order.

    _add_clustering(statistics, weights, workers, seed, estimate=bool(no_communities))

    nodes = weights.shape[0]
    sources = even_sample(np.arange(nodes), nodes if nodes <= EXACT_PATH_NODES else PATH_SOURCES, seed)
    reached, hops = path_totals(weights, sources, workers)
    statistics.mean("average_path_length", hops, reached, nodes, "no two nodes are connected")

    rows = rows_of(weights)
    sizes = _component_sizes(rows.start, rows.column)
    statistics.values["components"] = len(sizes)
    statistics.values["largest_component"] = int(sizes.max())

    if found is None:
        statistics.undefined(no_communities, "modularity", "communities")
        return statistics
    with stage("Finding communities"):
        community = found()
    statistics.values["modularity"] = modularity(weights, community)
    statistics.values["communities"] = int(community.max()) + 1
    return statistics


def _add_size(statistics: _Statistics, weights: sparse.csr_array) -> None:
    nodes = weights.shape[0]
    edges = weights.nnz // 2
    total = float(weights.data.sum(dtype=float)) / 2
    statistics.values["nodes"] = nodes
    statistics.values["edges"] = edges
    statistics.values["total_weight"] = int(total) if total.is_integer() else total
    statistics.ratio("density", 2 * edges, nodes * (nodes - 1), "there is only one node")
    statistics.values["average_degree"] = 2 * edges / nodes
    statistics.values["average_weighted_degree"] = 2 * total / nodes


def _add_clustering(
    statistics: _Statistics, weights: sparse.csr_array, workers: Workers, seed: int, estimate: bool
) -> None:
    start, column, _ = rows_of(weights)
    degrees = np.diff(start)
    eligible = np.flatnonzero(degrees > 1)
    nodes = even_sample(eligible, CLUSTERING_SAMPLE, seed) if estimate else eligible
    blocks = [nodes[rows] for rows in blocks_of(degrees[nodes], BLOCK_NEIGHBOURS)]
    closed = _joined_results("Clustering", triangles, blocks, workers, Neighbours.of(start, column))
    local = 2 * closed / (degrees[nodes] * (degrees[nodes] - 1))
    statistics.mean(
        "average_clustering", local, np.ones(len(local)), len(eligible), "no node has two neighbours"
    )


def _add_confirmation(statistics: _Statistics, graph: ItemGraph) -> None:
    """The share of edges, and of weight, whose two ends share a category."""
    categories = graph.categories
    totals = np.zeros((2, 2))
    reason = "there are no categories"
    if len(categories.names):
        reason = "no edge has a category at both ends"
        member = rows_of(categories.member)
        _count_confirming_edges(rows_of(graph.weights), member, categories.known, totals)
    for key, (apart, shared) in zip(("confirmation", "weighted_confirmation"), totals, strict=True):
        statistics.ratio(key, shared, apart + shared, reason)


def path_totals(weights: sparse.csr_array, sources: np.ndarray, workers: Workers) -> np.ndarray:
    """How many other nodes each source reaches, and the hops to them all."""
    blocks = np.split(sources, range(SOURCES_AT_ONCE, len(sources), SOURCES_AT_ONCE))
    start, column, _ = rows_of(weights)
    return _joined_results("Path lengths", _distances, blocks, workers, start, column)


def _joined_results(
    name: str, function: Any, blocks: list[np.ndarray], workers: Workers, *shared: Any
) -> np.ndarray:
    results = []
    with stage(name, len(blocks)) as advance:
        for result in workers.map(function, blocks, *shared):
            results.append(result)
            advance(1)
    return np.concatenate(results, axis=-1)


def _component_sizes(start: np.ndarray, column: np.ndarray) -> np.ndarray:
    """By union-find. scipy's `connected_components` takes over three times as long."""
    root = np.arange(len(start) - 1)
    _join_components(start, column, root)
    sizes = np.bincount(root)
    return sizes[sizes > 0]


@bare_kernel
def _join_components(start: np.ndarray, column: np.ndarray, root: np.ndarray) -> None:
    for node in range(len(root)):
        for neighbour in column[start[node] : start[node + 1]]:
            if neighbour > node:
                break
            one = _root_of(root, node)
            other = _root_of(root, np.int64(neighbour))
            root[max(one, other)] = min(one, other)
    for node in range(len(root)):
        root[node] = root[root[node]]


@inline
def _root_of(root: np.ndarray, node: int) -> int:
    while root[node] != node:
        root[node] = root[root[node]]
        node = root[node]
    return node


def _distances(sources: np.ndarray, start: np.ndarray, column: np.ndarray) -> np.ndarray:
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
            new_sources = fresh[node]
            for neighbour in column[start[node] : start[node + 1]]:
                reached[found] = neighbour
                found += np.uint64(arriving[neighbour] == 0)
                arriving[neighbour] |= new_sources
        size = 0
        for node in reached[:found]:
            new_sources = arriving[node] & ~seen[node]
            arriving[node] = 0
            if new_sources:
                seen[node] |= new_sources
                fresh[node] = new_sources
                frontier[size] = node
                size += 1
                for at in range(SOURCES_AT_ONCE):
                    arrived = np.int64((new_sources >> np.uint64(at)) & np.uint64(1))
                    totals[0, at] += arrived
                    totals[1, at] += arrived * hops


@bare_kernel
def _count_confirming_edges(weights: Rows, member: Rows, known: np.ndarray, totals: np.ndarray) -> None:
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
