"""The lists of all nodes under a symmetric product, with each pair's dot worked out once.

The sources of each tile search only that tile and the earlier ones. What a node in an earlier tile thereby
missed, they offer back to it.
"""

from itertools import pairwise

import numpy as np

from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph.rows import blocks_of
from itemgraph.similarity.topk.heap import SORTED_HEAP
from itemgraph.similarity.topk.product import has_whole_dots
from itemgraph.similarity.topk.pruned import search as pruned
from itemgraph.similarity.topk.pruned.heap_and_floor import rough
from itemgraph.similarity.topk.pruned.workspace import IndexedQuery, Partners
from itemgraph.similarity.topk.query import Found, nothing_found

# Measured. They steer the speed alone, never the result.
SAMPLE = 100
LEAST_SHARE_ASKED = 0.75  # Of the nodes.
LEAST_SHARE_ADDED = 0.95  # Those that skip more have crowds of ties, which this search would have to meet.


def pays(query: IndexedQuery, sources: np.ndarray, k: int) -> bool:
    """Whether the sources' own searches would skip next to nothing, judging by a sample."""
    # Sums of fractions would depend on the side from which they are made.
    is_symmetric = query.product.symmetric and has_whole_dots(query.product)
    asks_for_most = len(sources) >= LEAST_SHARE_ASKED * len(query.exclusions.room)
    if not is_symmetric or k > SORTED_HEAP or not asks_for_most:
        return False
    step = len(sources) // SAMPLE + 1
    sample = sources[step // 2 :: step]
    work = pruned.workspace_for(query, pruned.costs_of(query, sample), k)
    shares_added = []
    for source in sample:
        work.batch.heaps[0] = 0
        pruned.fill_heaps(query, work, np.array([source]))
        shares_added.append(work.batch.progress["share_added"][0])
    return bool(np.mean(shares_added) >= LEAST_SHARE_ADDED)


def search_all(name: str, query: IndexedQuery, k: int, workers: Workers) -> Found:
    """Every node's list. The workers must be threads, since they share the heaps."""
    nodes = np.arange(len(query.exclusions.room))
    costs = pruned.costs_of(query, nodes)
    partners = Partners(np.zeros((len(nodes), k), np.uint64), query.partners.need)
    query = query._replace(partners=partners)
    starts = query.hub_index.tiles["start"]
    efforts = costs * np.cumsum(costs, dtype=float)  # A later source has more targets.
    with stage(name, efforts.sum()) as advance:
        for tile_count, (start, end) in enumerate(pairwise(starts), 1):
            batches = [nodes[start:end][rows] for rows in blocks_of(costs[start:end], pruned.BATCH_TERMS)]
            results = workers.map(_search_batch, batches, _first_tiles(query, tile_count), costs)
            needs = []
            for batch, batch_needs in zip(batches, results, strict=True):
                needs.append(batch_needs)
                advance(efforts[batch].sum())
            # Only now do they take offers: within its own tile, each source has searched for itself.
            partners.need[start:end] = rough(np.concatenate(needs))
    found = nothing_found(len(nodes), k)
    pruned.drain_heaps(partners.heaps, query.ties, nodes, found)
    return found


def _first_tiles(query: IndexedQuery, count: int) -> IndexedQuery:
    tiles = query.hub_index.tiles[: count + 1].copy()
    tiles["entry_share"] -= tiles["entry_share"][count]
    return query._replace(hub_index=query.hub_index._replace(tiles=tiles))


def _search_batch(sources: np.ndarray, query: IndexedQuery, costs: np.ndarray) -> np.ndarray:
    """Fill the heaps of some consecutive nodes, and give their needs."""
    heaps = query.partners.heaps[sources[0] : sources[-1] + 1]
    work = pruned.workspace_for(query, costs[sources], heaps.shape[1])
    work = work._replace(batch=work.batch._replace(heaps=heaps))
    pruned.fill_heaps(query, work, sources)
    return work.batch.progress["need"][: len(sources)]
