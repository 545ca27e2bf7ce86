"""The statistics of tables 1 and 3 of Blot et al."""

from __future__ import annotations

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from itemgraph.common.errors import in_units
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph import traversal
from itemgraph.graph.export import bare_igraph
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import blocks_of, rows_of

EXACT_PATH_NODES = 20_000
PATH_SOURCES = 256
CLUSTERING_SAMPLE = 20_000
IGRAPH_BYTES_PER_EDGE = 150

_igraph_generator = threading.Lock()


@dataclass
class _Figures:
    values: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    estimates: dict[str, dict[str, Any]] = field(default_factory=dict)

    def undefined(self, reason: str, *keys: str) -> None:
        for key in keys:
            self.values[key], self.reasons[key] = None, reason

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
    categories, middle = graph.categories, _middles(graph.weights)
    figures, totals = _structure(graph.weights, middle, workers.local(), seed), np.zeros((2, 2))
    traversal.confirming(rows_of(graph.weights), middle, rows_of(categories.member), categories.known, totals)
    reason = "no edge has a category at both ends" if len(categories.names) else "there are no categories"
    for key, (apart, shared) in zip(("confirmation", "weighted_confirmation"), totals, strict=True):
        figures.ratio(key, shared, apart + shared, reason)
    if not len(categories.names):
        return {"graph": figures.plain(), "category_graph": None}
    between = _structure(categories.graph, _middles(categories.graph), workers.local(), seed)
    return {"graph": figures.plain(), "category_graph": between.plain()}


def _structure(weights: sparse.csr_array, middle: np.ndarray, workers: Workers, seed: int) -> _Figures:
    n, edges, total = weights.shape[0], weights.nnz // 2, float(weights.data.sum(dtype=float)) / 2
    start, column, _ = rows_of(weights)
    figures, degrees = _Figures(), np.diff(start)
    figures.values |= {
        "nodes": n,
        "edges": edges,
        "total_weight": int(total) if total.is_integer() else total,
    }
    figures.ratio("density", 2 * edges, n * (n - 1), "there is only one node")
    figures.values |= {"average_degree": 2 * edges / n, "average_weighted_degree": 2 * total / n}

    needed = IGRAPH_BYTES_PER_EDGE * edges
    if not edges:
        figures.undefined("there are no edges", "modularity", "communities")
    elif needed > workers.memory:
        reason = f"finding communities needs about {in_units(needed)}, which is more than --memory"
        figures.undefined(reason, "modularity", "communities")
    else:
        with stage("Finding communities"):
            figures.values |= _communities(weights, seed)

    eligible = np.flatnonzero(degrees > 1)
    nodes = sample_of(eligible, CLUSTERING_SAMPLE, seed) if needed > workers.memory else eligible
    blocks = [nodes[rows] for rows in blocks_of(degrees[nodes], 2**17)]
    closed = _collect("Clustering", traversal.triangles, blocks, workers, start, column, middle)
    local = 2 * closed / (degrees[nodes] * (degrees[nodes] - 1))
    figures.mean(
        "average_clustering", local, np.ones(len(local)), len(eligible), "no node has two neighbours"
    )

    sources = sample_of(np.arange(n), n if n <= EXACT_PATH_NODES else PATH_SOURCES, seed)
    reached, hops = path_totals(weights, sources, workers)
    figures.mean("average_path_length", hops, reached, n, "no two nodes are connected")

    sizes = traversal.component_sizes(start, column)
    figures.values |= {"components": len(sizes), "largest_component": int(sizes.max())}
    return figures


def path_totals(weights: sparse.csr_array, sources: np.ndarray, workers: Workers) -> np.ndarray:
    """How many other nodes each source reaches, and the hops to them all."""
    blocks = np.split(sources, range(traversal.SOURCES_AT_ONCE, len(sources), traversal.SOURCES_AT_ONCE))
    return _collect("Path lengths", traversal.distances, blocks, workers, *rows_of(weights)[:2])


def _middles(weights: sparse.csr_array) -> np.ndarray:
    middle = np.empty(weights.shape[0], np.int64)
    traversal.find_middles(*rows_of(weights)[:2], middle)
    return middle


def sample_of(nodes: np.ndarray, size: int, seed: int) -> np.ndarray:
    return (
        nodes
        if size >= len(nodes)
        else np.sort(np.random.default_rng(seed).choice(nodes, size, replace=False))
    )


def _collect(
    name: str, function: Any, blocks: list[np.ndarray], workers: Workers, *shared: Any
) -> np.ndarray:
    results = []
    with stage(name, len(blocks)) as advance:
        for result in workers.map(function, blocks, *shared):
            results.append(result)
            advance(1)
    return np.concatenate(results, axis=-1)


def _communities(weights: sparse.csr_array, seed: int) -> dict[str, Any]:
    structure, weight = bare_igraph(weights)
    # The first pass finds nearly all the modularity, so large graphs get fewer.
    passes = int(np.clip(2_000_000 // len(weight), 1, 5))
    with _seeded_igraph(seed):
        found = structure.community_leiden("modularity", weights=weight.tolist(), n_iterations=passes)
    # Rounding can leave a single community a hair below its true 0.
    return {"modularity": float(found.quality) if len(found) > 1 else 0.0, "communities": len(found)}


@contextmanager
def _seeded_igraph(seed: int) -> Iterator[None]:
    """igraph has one generator for the whole process: by default, the `random` module."""
    import igraph

    with _igraph_generator:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            yield
        finally:
            igraph.set_random_number_generator(random)
