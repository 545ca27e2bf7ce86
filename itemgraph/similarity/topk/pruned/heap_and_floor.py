"""From a target's dot to a source's heap, and the floor that lets the search skip the rest."""

from typing import Any

import numpy as np

from itemgraph.common.jit import inline, outline
from itemgraph.graph.categories import share_a_category
from itemgraph.graph.rows import entry
from itemgraph.similarity.topk.heap import add_to_shared, merit_of, place_in, replace_least, score_in
from itemgraph.similarity.topk.product import ROUNDING, Formula, Product, least_scaled_dot, score_of
from itemgraph.similarity.topk.pruned.workspace import Exclusions, IndexedQuery, Queue, Source
from itemgraph.similarity.topk.tie_order import key_of, place_of

FIRST_FLOOR_TERMS = 4  # Measured. It steers the speed alone, never the result.
NEXT_SCORE = np.uint64(1 << 32)  # What a merit gains by the next larger float32.


@inline
def enqueue(queue: Queue, queued: int, target: int, dot: float, in_reach: bool) -> int:
    """Queue the target if it is in reach, without a branch to guess. Gives the queue's new length."""
    queue.targets[np.uint64(queued)] = target
    queue.dots[np.uint64(queued)] = dot
    return queued + in_reach


@outline
def offer(query: IndexedQuery, source: Source, queue: Queue, queued: int) -> int:
    """Let the queued targets compete for the heap. Gives how many of them tied with its last place."""
    formula = query.product.formula
    exclusions = query.exclusions
    bits = query.ties.bits
    heap = source.heap
    node = source.progress.node
    key = source.progress.tie_key
    walked = source.progress.walked
    for at in range(queued):
        queue.places[at] = place_of(queue.targets[at], key, bits)
    least = heap[0]
    tied = 0
    for at in range(queued):
        target = queue.targets[at]
        score = score_of(formula, np.uint64(node), np.uint64(target), queue.dots[at])
        merit = merit_of(score, queue.places[at])
        tied += score == score_in(least)
        is_better = merit > least and score > 0
        if is_better and queue.places[at] >= walked and _is_allowed(exclusions, node, np.int64(target)):
            replace_least(heap, len(heap), merit)
            least = heap[0]
    raise_floor(formula, source)
    for at in range(queued if len(query.partners.heaps) else 0):
        _offer_back(query, np.int64(queue.targets[at]), node, queue.dots[at])
    return tied


@inline
def _offer_back(query: IndexedQuery, partner: int, node: int, dot: float) -> None:
    """Let a source compete for its target's heap.

    Two threads may write a need at once. Either value is a true one, so the lower only costs time.
    """
    formula = query.product.formula
    need = query.partners.need
    if dot * formula.target_scale[node] < need[partner]:
        return
    heap = query.partners.heaps[partner]
    score = score_of(formula, np.uint64(partner), np.uint64(node), dot)
    place = place_of(np.uint32(node), key_of(query.ties.seed, partner), query.ties.bits)
    merit = merit_of(score, place)
    if merit > heap[0] and score > 0 and _is_allowed(query.exclusions, partner, node):
        add_to_shared(heap, merit)
        if heap[0]:
            floor = score_in(heap[0]) * (1 - ROUNDING)
            need[partner] = max(need[partner], rough(least_scaled_dot(formula, partner, floor)))


@inline
def rough(need: Any) -> Any:
    """A need for tests in float32, which take a little slack. It takes arrays too."""
    return np.maximum(np.float32(need * (1 - 1e-6)), np.float32(1e-37))


@inline
def raise_floor(formula: Formula, source: Source) -> None:
    """Set the floor half a float32 step below the heap's last score; or above it, once no tie can win."""
    least = source.heap[0]
    if least:
        ties_lose = place_in(least) < source.progress.walked
        neighbour = least + NEXT_SCORE if ties_lose else least - NEXT_SCORE
        half_way = (np.float64(score_in(least)) + np.float64(score_in(neighbour))) / 2
        _set_floor(formula, source.progress, half_way * (1 - 1e-11))


@inline
def set_first_floor(product: Product, exclusions: Exclusions, source: Source) -> None:
    """Start from a score that k targets reach through one term alone, judging by its least viewed ones.

    Under a cosine or a discount those tend to be the best, and the tiles come to them last.
    """
    node = source.progress.node
    k = len(source.heap)
    for at in range(min(source.progress.term_count, FIRST_FLOOR_TERMS)):
        term = source.terms[at]
        least = np.inf
        counted = 0
        for position in range(term.end - 1, max(term.cursor, term.end - 2 * k) - 1, -1):
            target = np.int64(product.right.column[position])
            if not _is_allowed(exclusions, node, target):
                continue
            dot = term.weight * (1 if product.binary else product.right.value[position])
            least = min(least, float(score_of(product.formula, np.uint64(node), np.uint64(target), dot)))
            counted += 1
            if counted == k:
                _set_floor(product.formula, source.progress, least * (1 - ROUNDING))
                break


@inline
def _set_floor(formula: Formula, progress: np.record, floor: float) -> None:
    if floor > progress.floor:
        progress.floor = floor
        progress.need = least_scaled_dot(formula, progress.node, floor)


@inline
def _is_allowed(exclusions: Exclusions, node: int, target: int) -> bool:
    if target == node or not exclusions.room[target]:
        return False
    return not (
        entry(exclusions.blocked, node, target) or share_a_category(exclusions.categories, node, target)
    )
