"""Gathering a tile: add up the terms that matter, and look the skipped ones up only for targets in reach."""

import numpy as np

from itemgraph.common.jit import inline
from itemgraph.similarity.topk.pruned.heap_and_floor import enqueue, offer
from itemgraph.similarity.topk.pruned.terms import AHEAD, complete_dot, fetch, first_entry_from
from itemgraph.similarity.topk.pruned.workspace import QUEUE, IndexedQuery, Source, Workspace


@inline
def gather(
    query: IndexedQuery,
    work: Workspace,
    source: Source,
    tile: np.record,
    end: int,
    skipped: int,
    read_all: bool,
) -> None:
    """Offer the targets from the tile's start to `end`, without adding up the first `skipped` terms.

    `read_all` is for a tile in which nearly every target is touched, so that a list of them would not pay.
    """
    product = query.product
    right = product.right
    progress = source.progress
    start = tile.start
    touched = np.uint64(0)
    # Terms are always summed last to first, so that a dot does not depend on how many were skipped.
    for at in range(progress.term_count - 1, skipped - 1, -1):
        fetch(right, product.binary, source.terms[max(at - AHEAD, 0)])
        term = source.terms[at]
        weight = term.weight
        position = first_entry_from(right.column, term, start)
        last = np.uint64(term.end)
        while position < last and right.column[position] < end:
            cell = np.uint64(right.column[position] - start)
            if not read_all:
                work.touched[touched] = cell
                touched += np.uint64(work.dots[cell] == 0)
            work.dots[cell] += weight if product.binary else weight * right.value[position]
            position += np.uint64(1)
        term.cursor = position

    reach = source.terms[skipped - 1].reach if skipped else 0.0
    largest_scale = tile.largest_scale
    own_scale = product.formula.target_scale[progress.node]
    count = end - start if read_all else np.int64(touched)
    at = 0
    while at < count:
        queued = 0
        need = progress.need
        while at < count and queued < QUEUE:
            cell = np.uint64(at) if read_all else np.uint64(work.touched[np.uint64(at)])
            at += 1
            target = start + np.int64(cell)
            dot = work.dots[cell]
            work.dots[cell] = 0
            if skipped:
                if dot * largest_scale + reach < need:
                    continue
                dot = complete_dot(product, query.hub_index.dense, source, target, dot, skipped)
            scaled_dot = dot * product.formula.target_scale[np.uint64(target)]
            in_reach = scaled_dot >= need
            if len(query.partners.heaps):
                in_reach |= dot * own_scale >= query.partners.need[np.uint64(target)]
            queued = enqueue(work.queue, queued, target, dot, in_reach)
        progress.ties_met += offer(query, source, work.queue, queued)
