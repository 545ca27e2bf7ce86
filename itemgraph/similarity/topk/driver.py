"""The way in: choose a search for a query, cut its sources into blocks, and hand them to the workers."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from itemgraph.common.jit import bare_kernel
from itemgraph.common.progress import notes, stage
from itemgraph.common.workers import Workers
from itemgraph.graph.rows import blocks_of
from itemgraph.similarity.topk import exhaustive
from itemgraph.similarity.topk.pruned import search as pruned
from itemgraph.similarity.topk.pruned import symmetric
from itemgraph.similarity.topk.pruned.workspace import indexed
from itemgraph.similarity.topk.query import Found, Query, nothing_found

# Some sources, and what each of them costs.
Block = tuple[np.ndarray, np.ndarray]

# Measured. They steer the speed alone, never the result.
PRUNE_FROM_PRODUCTS = 10**8  # Fewer take a fraction of a second, which is not worth compiling for.
PRUNE_FROM_TERM_LENGTH = 400  # On average. With shorter terms there is too little to skip.
SOURCE_PRODUCTS = 400  # What a source costs the exhaustive search apart from its products.
BLOCK_PRODUCTS = (2**20, 2**25)  # The least and the most in a block of the exhaustive search,
BLOCK_TERMS = (2**14, 2**17)  # and of the pruned one.
BLOCKS_PER_THREAD = 4

TIMED_FROM_SOURCES = 100_000
LONG_SECONDS = 1800


def top_k(name: str, query: Query, sources: np.ndarray, k: int, workers: Workers) -> Found:
    """Each source's k best targets with a positive score, itself aside. `name` labels the progress."""
    left = query.product.left
    products = np.zeros(len(sources), np.int64)
    _count_products(left.start, left.column, query.product.right.start, sources, products)
    terms = (left.start[sources + 1] - left.start[sources]).sum()
    if products.sum() < max(PRUNE_FROM_PRODUCTS, PRUNE_FROM_TERM_LENGTH * terms):
        costs = products + SOURCE_PRODUCTS
        blocks = _blocks(costs, BLOCK_PRODUCTS, workers)
        return _run(name, exhaustive.search_block, query, (sources, products), blocks, k, workers)
    with_index = indexed(query)
    costs = pruned.costs_of(with_index, sources)
    if not workers.remote and symmetric.pays(with_index, sources, k):
        _warn_if_long(name, pruned.search_block, with_index, (sources, costs), k, 2 * workers.threads)
        return symmetric.search_all(name, with_index, k, workers).rows(sources)
    blocks = _blocks(costs, BLOCK_TERMS, workers)
    return _run(name, pruned.search_block, with_index, (sources, costs), blocks, k, workers)


def _blocks(costs: np.ndarray, sizes: tuple[int, int], workers: Workers) -> list[slice]:
    total = int(costs.sum())
    least, most = sizes
    size = min(max(total // (BLOCKS_PER_THREAD * workers.threads) + 1, least), most)
    return list(blocks_of(costs, size))


def _run(
    name: str,
    search: Callable[..., Found],
    query: Any,
    whole: Block,
    blocks: list[slice],
    k: int,
    workers: Workers,
) -> Found:
    sources, costs = whole
    _warn_if_long(name, search, query, whole, k, workers.threads)
    parts = [(sources[rows], costs[rows]) for rows in blocks]
    workers = workers if len(blocks) > 1 else workers.local()
    return collect(name, costs, k, blocks, workers.map(search, parts, query, k))


def collect(name: str, costs: np.ndarray, k: int, blocks: list[slice], results: Iterable[Found]) -> Found:
    """Put the blocks' lists together, and show the progress."""
    found = nothing_found(len(costs), k)
    with stage(name, costs.sum()) as advance:
        for rows, result in zip(blocks, results, strict=True):
            found.targets[rows] = result.targets
            found.scores[rows] = result.scores
            advance(costs[rows].sum())
    return found


def _warn_if_long(
    name: str, search: Callable[..., Found], query: Any, whole: Block, k: int, speed_up: int
) -> None:
    """Time a few sources, to say before it starts that a search will be long.

    `speed_up` is how many times quicker the whole search goes than the few on one thread.
    """
    sources, costs = whole
    if len(sources) <= TIMED_FROM_SOURCES:
        return
    step = len(sources) // 64
    sample = np.arange(step // 2, len(sources), step)
    search((sources[:0], costs[:0]), query, k)  # Compiles.
    began = time.thread_time()
    search((sources[sample], costs[sample]), query, k)
    seconds = (time.thread_time() - began) * step / speed_up
    if seconds > LONG_SECONDS:
        notes.warning(
            f"The exact lists of {name} will take about {seconds / 3600:.1f} hours. For a quicker answer, "
            "shrink the graph with --min-views or --sample, use --scheduler, or `audit --sources 10000`."
        )


@bare_kernel
def _count_products(
    start: np.ndarray, column: np.ndarray, right_start: np.ndarray, sources: np.ndarray, products: np.ndarray
) -> None:
    for number in range(len(sources)):
        for term in range(start[sources[number]], start[sources[number] + 1]):
            products[number] += right_start[column[term] + 1] - right_start[column[term]]
