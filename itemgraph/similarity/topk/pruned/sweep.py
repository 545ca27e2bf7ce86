"""Sweeping a tile: add up every term in 8 or 16 bits a target, the hubs as dense rows, and scan the sums."""

import numpy as np

from itemgraph.common.jit import inline, lowest_bit
from itemgraph.graph.rows import Rows, seek
from itemgraph.similarity.topk.pruned.heap_and_floor import enqueue, offer, rough
from itemgraph.similarity.topk.pruned.index import CHUNK
from itemgraph.similarity.topk.pruned.terms import AHEAD, fetch, first_entry_from
from itemgraph.similarity.topk.pruned.workspace import QUEUE, IndexedQuery, Source, Workspace

DENSE_FROM = 1 / 32  # Measured: the entries for each 16 bits of sums from which a hub is added densely.
LANES = 32


@inline
def sweep(
    query: IndexedQuery,
    work: Workspace,
    source: Source,
    start: int,
    end: int,
    entry_share: float,
    sums: np.ndarray,
    dense: np.ndarray,
) -> None:
    """Offer the targets from `start` to `end`. No dot with them may overflow a cell of `sums`.

    `sums` is a view of the workspace's, with a cell for each target. `dense` is a view of the index's, with a
    cell for each 16 bits of the sums: where these are bytes, one 16-bit addition serves two targets.
    """
    product = query.product
    right = product.right
    progress = source.progress
    words = -((start - end) // dense.itemsize)
    dense_count = 0
    for at in range(progress.term_count - 1, -1, -1):
        fetch(right, product.binary, source.terms[max(at - AHEAD, 0)])
        term = source.terms[at]
        weight = np.uint16(term.weight)
        likely_entries = (term.entries_from - source.terms[at + 1].entries_from) * entry_share
        is_long = likely_entries > DENSE_FROM * words
        if is_long and term.hub >= 0:
            work.dense_terms[dense_count, 0] = term.hub
            work.dense_terms[dense_count, 1] = weight
            dense_count += 1
            if not product.binary:
                _add_excess(sums, query.hub_index.excess, term, start, end)
            continue
        position = first_entry_from(right.column, term, start)
        last = np.uint64(term.end)
        while position < last and right.column[position] < end:
            cell = np.uint64(right.column[position] - start)
            sums[cell] += weight * (1 if product.binary else right.value[position])
            position += np.uint64(1)
        term.cursor = position
    _add_dense(work.sums[:words], dense, start // dense.itemsize, work.dense_terms, dense_count)

    own_scale = query.hub_index.rough_scale[progress.node]
    queued = 0
    for first in range(start, end, CHUNK):
        chunk = sums[first - start :]
        scale = query.hub_index.rough_scale[first:]
        their_need = query.partners.need[first:]
        need = rough(progress.need)
        any_in_reach = False
        for at in range(CHUNK):
            dot = np.float32(chunk[at])
            any_in_reach |= (dot * scale[at] >= need) | (dot * own_scale >= their_need[at])
        for lanes_from in range(0, CHUNK if any_in_reach else 0, LANES):
            # A bit for each target in reach: a branch for each would often be guessed wrong.
            in_reach = np.uint32(0)
            for lane in range(LANES):
                cell = np.uint64(lanes_from + lane)
                dot = np.float32(chunk[cell])
                reaches = np.uint32((dot * scale[cell] >= need) | (dot * own_scale >= their_need[cell]))
                in_reach = np.uint32(in_reach | reaches << np.uint32(lane))
            while in_reach:
                cell = np.uint64(lanes_from + lowest_bit(in_reach))
                in_reach = np.uint32(in_reach & (in_reach - 1))
                queued = enqueue(
                    work.queue, queued, first + np.int64(cell), float(chunk[cell]), np.bool_(True)
                )
            if queued > QUEUE - LANES:
                progress.ties_met += offer(query, source, work.queue, queued)
                queued = 0
        for at in range(CHUNK):
            chunk[at] = 0
    progress.ties_met += offer(query, source, work.queue, queued)


@inline
def _add_excess(sums: np.ndarray, excess: Rows, term: np.record, start: int, end: int) -> None:
    last = excess.start[term.hub + 1]
    if last == excess.start[term.hub] or excess.column[last - 1] < start:  # As in all but the first tiles.
        return
    position = seek(excess.column, excess.start[term.hub], last, start)
    while position < last and excess.column[position] < end:
        sums[excess.column[position] - start] += np.uint16(term.weight) * excess.value[position]
        position += 1


@inline
def _add_dense(sums: np.ndarray, dense: np.ndarray, first: int, terms: np.ndarray, count: int) -> None:
    """Four hubs a pass, so that the sums are loaded and stored less often."""
    for at in range(count, count + 3):  # Pads the last pass.
        terms[at, 0] = terms[0, 0]
        terms[at, 1] = 0
    for at in range(0, count, 4):
        a = dense[terms[at, 0]][first:]
        b = dense[terms[at + 1, 0]][first:]
        c = dense[terms[at + 2, 0]][first:]
        d = dense[terms[at + 3, 0]][first:]
        weights = (terms[at, 1], terms[at + 1, 1], terms[at + 2, 1], terms[at + 3, 1])
        for cell in range(len(sums)):
            sums[cell] += (
                weights[0] * a[cell] + weights[1] * b[cell] + weights[2] * c[cell] + weights[3] * d[cell]
            )
