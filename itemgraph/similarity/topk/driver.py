"""The way in: make a query, choose how to search it, and hand blocks of its sources to the workers."""

import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from itemgraph.common.jit import HAS_INTERNALS, bare_kernel
from itemgraph.common.progress import notes, stage
from itemgraph.common.workers import Workers
from itemgraph.graph.rows import Rows, blocks_of, no_rows
from itemgraph.similarity.topk.heap import TieOrder, drain, salt_of
from itemgraph.similarity.topk.index import CHUNK, TERM, aligned_zeros, index_of, padded
from itemgraph.similarity.topk.product import (
    ROUNDING,
    Formula,
    Product,
    has_whole_dots,
    least_scaled_dot,
    with_only_targets,
)
from itemgraph.similarity.topk.search import Found, nothing_found, search, search_block, workspace_for
from itemgraph.similarity.topk.selection import Exclusions, Partners, Query

# Shares of the memory budget. The lists themselves may take the rest.
DENSE_SHARE = 1 / 8
WORKSPACES_SHARE = 1 / 8
COPY_SHARE = 1 / 4
COPY_BYTES = 21  # For each entry, while targets are taken out of a product.

# Measured. They steer the speed alone, never the result.
INDEX_FROM_PRODUCTS = 3 * 10**7  # Fewer are too quick to be worth compiling for, even at every refit.
INDEX_ENTRY_COST = 50  # Costs are in products. An index must earn this much for each entry that it reads.
SOURCE_COST = 1000  # Without an index, a source costs this and its products.
INDEXED_SOURCE_COST = 4000  # With one, it costs this,
INDEXED_TERM_COST = 250  # and this for each term.
BLOCK_COSTS = (2**20, 2**25)  # The least and the most.
BLOCKS_PER_THREAD = 4
SAMPLE = 100  # Sources.
PAIRS_FROM_SHARE_ASKED = 0.75  # Of the nodes.
PAIRS_FROM_SHARE_ADDED = 0.75  # Of its products, by a source that searches on its own.
PAIRS_UP_TO_K = 48  # A shared heap is sorted, and each cell of it takes an atomic step.
ROUNDS = 16
LEAST_ROUND_COST = 2**25
RERANKED_AT_ONCE = 2**17  # Places.

LONG_SECONDS = 1800
NO_ROWS = no_rows(0)
NO_PARTNERS = Partners(np.zeros((0, 1), np.int64), np.zeros(0, np.float32), 0, 0)


def query_of(product: Product, ties: TieOrder, allowed: np.ndarray, blocked: Rows = NO_ROWS) -> Query:
    """`allowed` is the mask of the targets that may be listed."""
    rough_scale = aligned_zeros(padded(len(allowed)), np.float32)
    rough_scale[: len(allowed)] = product.formula.target_scale * allowed
    return Query(product, rough_scale, ties, Exclusions(blocked, NO_ROWS))


def top_k(name: str, query: Query, sources: np.ndarray, k: int, workers: Workers) -> Found:
    """Each source's k best targets with a positive score, itself aside. `name` labels the progress."""
    query, costs = prepared(query, sources, workers)
    if costs.sum() < BLOCK_COSTS[0]:  # Too little for threads, or for progress.
        return search_block(sources, query, k)
    workers = within_memory(query, workers)
    if query.inverted_index is not None and len(sources) > 10 * SAMPLE:
        seconds, share_added = _try_a_sample(query, sources, k)
        in_pairs = share_added >= PAIRS_FROM_SHARE_ADDED and _may_pair(query, sources, k, workers)
        _warn_if_long(name, seconds / workers.threads / (2 if in_pairs else 1))
        if in_pairs:
            return _search_in_pairs(name, query, k, workers).rows(sources)
    blocks = blocks_for(costs, workers)
    results = workers.map(search_block, [sources[rows] for rows in blocks], query, k)
    return joined(name, costs, k, blocks, results)


def prepared(query: Query, sources: np.ndarray, workers: Workers) -> tuple[Query, np.ndarray]:
    """The query at its quickest, with an index if one is worth making, and roughly what each source costs."""
    entries = len(query.product.right.column)
    products = _products(query.product, sources)
    if products.sum() > 2 * entries and not _allowed(query).all():
        query = without_barred_targets(query, workers.memory)
        entries = len(query.product.right.column)
        products = _products(query.product, sources)
    if products.sum() < max(INDEX_FROM_PRODUCTS, INDEX_ENTRY_COST * entries):
        return query, products + SOURCE_COST
    index = index_of(query.product, int(DENSE_SHARE * workers.memory))
    return query._replace(inverted_index=index, partners=NO_PARTNERS), _indexed_costs(query.product, sources)


def without_barred_targets(query: Query, memory: int) -> Query:
    """Take the entries of targets that are not allowed out of the product, if a copy fits the memory."""
    if COPY_BYTES * len(query.product.right.column) > COPY_SHARE * memory:
        return query
    return query._replace(product=with_only_targets(query.product, _allowed(query)))


def _allowed(query: Query) -> np.ndarray:
    return query.rough_scale[: len(query.product.formula.target_scale)] > 0


def _products(product: Product, sources: np.ndarray) -> np.ndarray:
    products = np.zeros(len(sources), np.int64)
    _count_products(product.left.start, product.left.column, product.right.start, sources, products)
    return products


@bare_kernel
def _count_products(
    start: np.ndarray, column: np.ndarray, right_start: np.ndarray, sources: np.ndarray, products: np.ndarray
) -> None:
    for number in range(len(sources)):
        for term in range(start[sources[number]], start[sources[number] + 1]):
            products[number] += right_start[column[term] + 1] - right_start[column[term]]


def _indexed_costs(product: Product, sources: np.ndarray) -> np.ndarray:
    terms = product.left.start[sources + 1] - product.left.start[sources]
    return INDEXED_SOURCE_COST + INDEXED_TERM_COST * terms


def within_memory(query: Query, workers: Workers) -> Workers:
    """No more threads than have room for their workspaces."""
    most_terms = np.diff(query.product.left.start).max()
    workspace = 8 * len(query.rough_scale) + TERM.itemsize * most_terms
    threads = max(1, int(WORKSPACES_SHARE * workers.memory // workspace))
    return workers if workers.remote or threads >= workers.threads else replace(workers, threads=threads)


def blocks_for(costs: np.ndarray, workers: Workers) -> list[slice]:
    least, most = BLOCK_COSTS
    size = int(costs.sum()) // (BLOCKS_PER_THREAD * workers.threads) + 1
    return list(blocks_of(costs, min(max(size, least), most)))


def joined(name: str, costs: np.ndarray, k: int, blocks: list[slice], results: Iterable[Found]) -> Found:
    """Put the blocks' lists together, and show the progress."""
    found = nothing_found(len(costs), k)
    with stage(name, costs.sum()) as advance:
        for rows, result in zip(blocks, results, strict=True):
            found.targets[rows] = result.targets
            found.scores[rows] = result.scores
            advance(costs[rows].sum())
    return found


def _try_a_sample(query: Query, sources: np.ndarray, k: int) -> tuple[float, float]:
    """The seconds that all sources would take on one thread, and the share of products that a source adds."""
    step = len(sources) // SAMPLE + 1
    sample = sources[step // 2 :: step].copy()  # A view with steps would be compiled anew.
    work = workspace_for(query, sample, k)
    found = nothing_found(len(sample), k)
    search(query, query.inverted_index, work, sample[:0], found)  # Compiles.
    began = time.thread_time()
    search(query, query.inverted_index, work, sample, found)
    seconds = (time.thread_time() - began) * step
    return seconds, work.state["share_added"][0] / len(sample)


def _warn_if_long(name: str, seconds: float) -> None:
    if seconds > LONG_SECONDS:
        notes.warning(
            f"The exact lists of {name} will take about {seconds / 3600:.1f} hours. For a quicker answer, "
            "shrink the graph with --min-views or --sample, use --scheduler, or `audit --sources 10000`."
        )


# ---- Each pair once


def _may_pair(query: Query, sources: np.ndarray, k: int, workers: Workers) -> bool:
    product = query.product
    # Sums of fractions would depend on the side from which they are made.
    is_symmetric = product.symmetric and has_whole_dots(product) and bool(_allowed(query).all())
    asks_for_most = len(sources) >= PAIRS_FROM_SHARE_ASKED * len(product.middle)
    can_share_heaps = HAS_INTERNALS and not workers.remote and k <= PAIRS_UP_TO_K
    return is_symmetric and asks_for_most and can_share_heaps


def _search_in_pairs(name: str, query: Query, k: int, workers: Workers) -> Found:
    """Every node's list under a symmetric product, with each pair's dot worked out once.

    The nodes are taken in rounds. A source searches the nodes of its own round and of earlier ones, and is
    offered to the earlier ones, which have not searched it.
    """
    nodes = np.arange(len(query.product.middle))
    costs = _indexed_costs(query.product, nodes)
    chunk_costs = np.add.reduceat(costs, nodes[::CHUNK])
    efforts = costs * np.cumsum(costs, dtype=float)  # A later source has more targets.
    heaps = np.zeros((len(nodes), k), np.int64)
    min_dots = aligned_zeros(len(query.rough_scale), np.float32)
    min_dots[:] = np.inf
    with stage(name, efforts.sum()) as advance:
        for chunks in blocks_of(chunk_costs, max(costs.sum() // ROUNDS + 1, LEAST_ROUND_COST)):
            start = CHUNK * chunks.start
            end = CHUNK * chunks.stop
            blocks = _dealt(nodes[start:end], costs[start:end].sum(), workers.threads)
            query = query._replace(partners=Partners(heaps, min_dots, start, end))
            results = workers.map(_search_with_partners, blocks, query, k)
            for block, _ in zip(blocks, results, strict=True):
                advance(efforts[block].sum())
    found = nothing_found(len(nodes), k)
    _drain_all(heaps, query.ties, found)
    return found


def _dealt(sources: np.ndarray, cost: int, threads: int) -> list[np.ndarray]:
    """A round waits for its last block. Dealt out like cards, a few blocks take equally long."""
    least, most = BLOCK_COSTS
    count = min(threads * (1 + cost // (most * threads)), 1 + cost // least)
    return [sources[first::count].copy() for first in range(count)]


def _search_with_partners(sources: np.ndarray, query: Query, k: int) -> None:
    search(query, query.inverted_index, workspace_for(query, sources, k), sources, nothing_found(0, k))


@bare_kernel
def _drain_all(heaps: np.ndarray, ties: TieOrder, found: Found) -> None:
    for node in range(len(heaps)):
        drain(heaps[node], salt_of(ties.seed, node), ties.bits, found.targets[node], found.scores[node])


# ---- One search for two formulas


def top_k_of_both(
    names: tuple[str, str], first: Query, second: Query, sources: np.ndarray, k: int, workers: Workers
) -> tuple[Found, Found]:
    """The lists of two formulas of one product that rank nearly alike, as cosine and Pearson do.

    The first is searched deeper than k, and its lists are ranked again by the second. Where a bound shows
    that nothing beyond them could do better, no second search is needed. The first formula's score must be
    a whole dot times its two scales.
    """
    if _products(first.product, sources).sum() < INDEX_FROM_PRODUCTS:
        return top_k(names[0], first, sources, k, workers), top_k(names[1], second, sources, k, workers)
    deeper = top_k(names[0], first, sources, 2 * k + 4, workers)
    found = nothing_found(len(sources), k)
    proven = np.zeros(len(sources), bool)
    blocks = list(blocks_of(np.full(len(sources), k), RERANKED_AT_ONCE))
    results = within_memory(second, workers.local()).map(
        lambda rows: _rerank(first.product.formula, second, sources[rows], deeper.rows(rows), k), blocks
    )
    for rows, (reranked, is_proven) in zip(blocks, results, strict=True):
        found.targets[rows], found.scores[rows] = reranked
        proven[rows] = is_proven
    searched = top_k(names[1], second, sources[~proven], k, workers)
    found.targets[~proven], found.scores[~proven] = searched
    return deeper, found


def _rerank(
    first: Formula, query: Query, sources: np.ndarray, deeper: Found, k: int
) -> tuple[Found, np.ndarray]:
    """The best of the deeper lists by the query's formula, and which of these are the best of all targets."""
    # A score is off by less than ROUNDING, so rounding gives a small whole dot back. A short list's is 0.
    scales = first.source_scale[sources, np.newaxis] * first.target_scale[deeper.targets]
    dots = np.rint(deeper.scores / scales)
    is_exact = dots.max(axis=1) * ROUNDING < 1
    dots[~is_exact] = 0
    found = _best_of(query, sources, deeper.targets, dots, k)

    formula = query.product.formula
    stretch = np.max(formula.target_scale / first.target_scale)
    best_beyond = deeper.scores[:, -1].astype(float) * (1 + ROUNDING) / first.source_scale[sources] * stretch
    floor = found.scores[:, -1].astype(float) * (1 - ROUNDING)
    return found, is_exact & (best_beyond <= least_scaled_dot(formula, sources, floor))


def _best_of(query: Query, sources: np.ndarray, targets: np.ndarray, dots: np.ndarray, k: int) -> Found:
    """Search the product in which each source has one term: its row of these targets and dots."""
    count, length = targets.shape
    value_type = query.product.right.value.dtype  # Another type would be compiled anew.
    nodes, rows = np.unique(sources, return_index=True)
    terms = np.bincount(nodes, minlength=len(query.rough_scale))
    left = Rows(np.append(0, np.cumsum(terms)), rows.astype(np.uint32), np.ones(len(rows), value_type))
    columns = np.maximum(targets, 0).astype(np.uint32).ravel()
    right = Rows(length * np.arange(count + 1), columns, dots.astype(value_type).ravel())
    product = query.product._replace(left=left, middle=np.ones(count), right=right)
    return search_block(sources, query._replace(product=product), k)
