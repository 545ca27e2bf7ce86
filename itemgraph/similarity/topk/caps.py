"""Lists under a limit on same-category items, or on how many lists an item is in."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import bare_kernel
from itemgraph.common.workers import Workers
from itemgraph.graph.categories import share_a_category
from itemgraph.graph.rows import Rows, blocks_of
from itemgraph.similarity.topk.driver import (
    blocks_for,
    joined,
    prepared,
    within_memory,
    without_barred_targets,
)
from itemgraph.similarity.topk.search import Found, Workspace, nothing_found, search, workspace_for
from itemgraph.similarity.topk.selection import Query

# Measured. They steer the speed alone, never the result.
TURN_COST = 2**22  # After this much work, full targets may be taken out of the product,
FULL_SHARE = 1 / 8  # which is done if they hold this share of its entries.


class Caps(NamedTuple):
    categories: Rows  # Of each target.
    most_same: int  # Targets in a list that share a category with its source.
    room: np.ndarray  # How many more lists each target may be in. It is empty if there is no limit.


def top_k_within(name: str, query: Query, caps: Caps, sources: np.ndarray, k: int, workers: Workers) -> Found:
    """Each source goes down its whole ranking and takes what the caps allow. Earlier sources go first."""
    query, costs = prepared(query, sources, workers)
    if len(caps.room):
        blocks = list(blocks_of(costs, TURN_COST))
        results = _in_turn([sources[rows] for rows in blocks], query, caps, k, workers.memory)
    else:
        blocks = blocks_for(costs, workers)
        workers = within_memory(query, workers if len(blocks) > 1 else workers.local())
        results = workers.map(_search_block, [sources[rows] for rows in blocks], query, caps, k)
    return joined(name, costs, k, blocks, results)


def _in_turn(blocks: list[np.ndarray], query: Query, caps: Caps, k: int, memory: int) -> Iterator[Found]:
    """Popular targets fill up first and hold most entries, so they are soon taken out of the product."""
    entries = np.zeros(len(caps.room), np.int64)
    np.add.at(entries, query.product.right.column, 1)  # np.bincount would copy the columns.
    for block in blocks:
        full = caps.room == 0
        if entries[full].sum() > FULL_SHARE * entries.sum():
            query = without_barred_targets(query, memory)
            entries[full] = 0
        yield _search_block(block, query, caps, k)


def _search_block(sources: np.ndarray, query: Query, caps: Caps, k: int) -> Found:
    other_categories = query._replace(exclusions=query.exclusions._replace(categories=caps.categories))
    work = workspace_for(query, sources, k)
    found = nothing_found(len(sources), k)
    best = nothing_found(1, k)
    _search((query, other_categories), caps, work, sources, best, found)
    return found


@bare_kernel
def _search(
    queries: tuple[Query, Query], caps: Caps, work: Workspace, sources: np.ndarray, best: Found, found: Found
) -> None:
    """Take from a source's best targets; and if that leaves it short, from its best in other categories."""
    k = found.targets.shape[1]
    for number in range(len(sources)):
        filled = 0
        same = 0
        others = 0
        for query in queries:
            search(query, query.inverted_index, work, sources[number : number + 1], best)
            # The second search starts with the other categories' items that the first one found.
            for place in range(others, k):
                target = np.int64(best.targets[0, place])
                if target < 0 or filled == k:
                    break
                is_same = share_a_category(caps.categories, sources[number], target)
                same += is_same
                others += not is_same
                if not is_same or same <= caps.most_same:
                    found.targets[number, filled] = target
                    found.scores[number, filled] = best.scores[0, place]
                    filled += 1
            if filled == k or best.targets[0, k - 1] < 0:
                break
        for place in range(filled if len(caps.room) else 0):
            listed = found.targets[number, place]
            caps.room[listed] -= 1
            if not caps.room[listed]:
                queries[0].rough_scale[listed] = 0
