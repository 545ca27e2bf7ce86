"""Walking a source's tie order, so that a crowd of equal scores need not be looked at.

Once the walk has passed the place of the heap's last target, no later tie can win. The floor then rises above
that score, and the crowd is skipped like any lower one.
"""

import numpy as np

from itemgraph.common.jit import inline
from itemgraph.similarity.topk.heap import place_in
from itemgraph.similarity.topk.pruned.heap_and_floor import enqueue, offer, raise_floor
from itemgraph.similarity.topk.pruned.terms import complete_dot
from itemgraph.similarity.topk.pruned.workspace import QUEUE, IndexedQuery, Queue, Source
from itemgraph.similarity.topk.tie_order import node_at


@inline
def walk_ties(query: IndexedQuery, queue: Queue, source: Source, unseen: int, pays: bool) -> None:
    """Offer the targets from `unseen` on in the tie order, for about as long as ties have cost so far."""
    product = query.product
    scale = product.formula.target_scale
    progress = source.progress
    bits = query.ties.bits
    key = progress.tie_key
    if not key:  # The tiles themselves follow this order.
        progress.walked = unseen
    step_cost = 1 + progress.term_count - progress.hub_count
    goal = min(progress.ties_met // step_cost, (1 << bits) - QUEUE) if pays else 0
    while progress.walked < goal and progress.walked <= place_in(source.heap[0]):
        first = progress.walked
        nodes = queue.places  # It is free until the offer.
        for at in range(QUEUE):
            nodes[at] = node_at(np.uint32(first + at), key, bits)
        queued = 0
        for at in range(QUEUE):
            target = np.int64(nodes[at])
            if unseen <= target < len(scale):
                dot = complete_dot(
                    product, query.hub_index.dense, source, target, np.float64(0), progress.term_count
                )
                queued = enqueue(queue, queued, target, dot, dot * scale[target] >= progress.need)
        offer(query, source, queue, queued)
        progress.walked += QUEUE
    raise_floor(product.formula, source)
