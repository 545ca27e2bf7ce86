"""One search for two formulas of the same product, as cosine and Pearson are.

The two rank nearly alike. So the first is searched a little deeper, and its lists are ranked again by the
second. Where a bound shows that nothing beyond them could do better, no second search is needed.
"""

import numpy as np

from itemgraph.common.workers import Workers
from itemgraph.graph.rows import Rows
from itemgraph.similarity.topk import exhaustive
from itemgraph.similarity.topk.driver import top_k
from itemgraph.similarity.topk.product import ROUNDING, Formula, least_scaled_dot
from itemgraph.similarity.topk.query import Found, Query, nothing_found

SOURCES_AT_ONCE = 2**15


def top_k_of_both(
    names: tuple[str, str], first: Query, second: Query, sources: np.ndarray, k: int, workers: Workers
) -> tuple[Found, Found]:
    """The first query's lists may be longer than k. Its score must be a whole dot times its two scales."""
    deeper = top_k(names[0], first, sources, 2 * k + 4, workers)
    found = nothing_found(len(sources), k)
    proven = np.zeros(len(sources), bool)
    blocks = [slice(start, start + SOURCES_AT_ONCE) for start in range(0, len(sources), SOURCES_AT_ONCE)]
    results = workers.local().map(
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
    terms = np.bincount(nodes, minlength=query.target_count)
    left = Rows(np.append(0, np.cumsum(terms)), rows.astype(np.uint32), np.ones(len(rows), value_type))
    columns = np.maximum(targets, 0).astype(np.uint32).ravel()
    right = Rows(length * np.arange(count + 1), columns, dots.astype(value_type).ravel())
    product = query.product._replace(left=left, middle=np.ones(count), right=right)
    return exhaustive.search_block((sources, np.full(count, length)), query._replace(product=product), k)
