"""Lists under a limit on same-category items, or on how many lists an item is in."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import bare_kernel
from itemgraph.common.workers import Workers
from itemgraph.graph.categories import share_a_category
from itemgraph.graph.rows import Rows, blocks_of
from itemgraph.similarity.topk.driver import Block, collect
from itemgraph.similarity.topk.product import with_only_targets
from itemgraph.similarity.topk.pruned import search as pruned
from itemgraph.similarity.topk.pruned.index import index_of
from itemgraph.similarity.topk.pruned.search import drain_heaps, fill_heaps
from itemgraph.similarity.topk.pruned.workspace import IndexedQuery, Workspace, indexed
from itemgraph.similarity.topk.query import Found, Query, nothing_found

FULL_SHARE = 1 / 8  # Of the entries: from here on, taking out full targets pays.


class Caps(NamedTuple):
    categories: Rows  # Of each target.
    most_same: int  # Targets in a list that share a category with its source.
    most_lists: int  # That one target is in; 0 for no limit.


def top_k_within(
    name: str, query: Query, limits: Caps, sources: np.ndarray, k: int, workers: Workers
) -> Found:
    """Each source goes down its whole ranking and takes what the limits allow. Earlier sources go first."""
    with_index = indexed(query)
    costs = pruned.costs_of(with_index, sources)
    blocks = list(blocks_of(costs, pruned.BATCH_TERMS))
    parts = ((sources[rows], costs[rows]) for rows in blocks)
    if limits.most_lists:
        with_index.exclusions.room[:] = limits.most_lists
        return collect(name, costs, k, blocks, _in_turn(parts, with_index, limits, k))
    workers = workers if len(blocks) > 1 else workers.local()
    return collect(name, costs, k, blocks, workers.map(_search_block, parts, with_index, limits, k))


def _in_turn(blocks: Iterator[Block], query: IndexedQuery, limits: Caps, k: int) -> Iterator[Found]:
    """Popular targets fill up first and hold most entries, so they are soon taken out of the product."""
    room = query.exclusions.room
    entries = np.bincount(query.product.right.column, minlength=len(room))
    for block in blocks:
        full = room == 0
        if entries[full].sum() > FULL_SHARE * entries.sum():
            product = with_only_targets(query.product, ~full)
            query = query._replace(product=product, hub_index=index_of(product))
            entries[full] = 0
        yield _search_block(block, query, limits, k)


def _search_block(block: Block, query: IndexedQuery, limits: Caps, k: int) -> Found:
    sources, costs = block
    other_categories = query._replace(exclusions=query.exclusions._replace(categories=limits.categories))
    work = pruned.workspace_for(query, costs, k)
    found = nothing_found(len(sources), k)
    _search((query, other_categories), limits, work, sources, nothing_found(1, k), found)
    return found


@bare_kernel
def _search(
    queries: tuple[IndexedQuery, IndexedQuery],
    limits: Caps,
    work: Workspace,
    sources: np.ndarray,
    best: Found,
    found: Found,
) -> None:
    """Take from a source's best targets; and if that leaves it short, from its best in other categories."""
    k = found.targets.shape[1]
    room = queries[0].exclusions.room
    for number in range(len(sources)):
        filled = 0
        same = 0
        others = 0
        for query in queries:
            fill_heaps(query, work, sources[number : number + 1])
            drain_heaps(work.batch.heaps, query.ties, sources[number : number + 1], best)
            # The second search starts with the other categories' items that the first one found.
            for rank in range(others, k):
                target = np.int64(best.targets[0, rank])
                if target < 0 or filled == k:
                    break
                is_same = share_a_category(limits.categories, sources[number], target)
                same += is_same
                others += not is_same
                if not is_same or same <= limits.most_same:
                    found.targets[number, filled] = target
                    found.scores[number, filled] = best.scores[0, rank]
                    filled += 1
            if filled == k or best.targets[0, k - 1] < 0:
                break
        for rank in range(filled if limits.most_lists else 0):
            listed = found.targets[number, rank]
            room[listed] -= 1
            if not room[listed]:
                queries[0].hub_index.rough_scale[listed] = 0  # Sweeps then pass it by.
