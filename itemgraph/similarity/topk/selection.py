"""From dots to a source's heap: finding the targets that pass its threshold, and letting them compete."""

from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import inline, lowest_bit, outline, prefetch
from itemgraph.graph.categories import share_a_category
from itemgraph.graph.rows import Rows, seek
from itemgraph.similarity.topk.heap import (
    LOW_HALF,
    SCORE_STEP,
    TieOrder,
    add_to_shared,
    key_of,
    rank_in,
    rank_of,
    replace_least,
    salt_of,
    score_in,
)
from itemgraph.similarity.topk.index import CHUNK, Index, look_up
from itemgraph.similarity.topk.product import ROUNDING, Formula, Product, least_scaled_dot, score_of

LANES = 32  # Dots are compared this many at a time, into the bits of one number.

# Measured. They steer the speed alone, never the result.
BATCH = 32  # Candidates are ranked about this many at a time, in vector instructions.
FIRST_THRESHOLD_TERMS = 2

# How far the search for one source has come.
STATE = np.dtype(
    [
        ("source", np.int64),
        ("salt", np.uint64),
        ("products", np.int64),
        ("threshold", np.float64),  # A lower score cannot enter the list,
        ("min_dot", np.float64),  # nor can a lower scaled dot.
        ("walked", np.int64),  # Every target with a lower tie rank has been offered.
        ("share_added", np.float64),  # Of a source's products, roughly, summed over the sources so far.
    ]
)


class Exclusions(NamedTuple):
    """Targets that one source may not get. A matrix with no entries needs no rows."""

    blocked: Rows  # Those in its row,
    categories: Rows  # and those with which it shares one of these categories.


class Partners(NamedTuple):
    """Under a symmetric product: the nodes that have had their own search, and are offered later sources."""

    heaps: np.ndarray  # A row for each node, which all threads share; or no rows.
    min_dots: np.ndarray  # By node, as float32. It is infinite until the node's own search.
    start: int  # The sources lie between this node
    end: int  # and this one, and search no later targets.


class Query(NamedTuple):
    """What all the sources of one search share.

    Without an index, `partners` is None too. numba then leaves out the code for both, in the functions that
    take one as an argument, and a small graph does not wait for it to be compiled.
    """

    product: Product
    rough_scale: np.ndarray  # The targets' scales as float32, in whole chunks. It is 0 for one not allowed.
    ties: TieOrder
    exclusions: Exclusions
    inverted_index: Index | None = None
    partners: Partners | None = None


class Queue(NamedTuple):
    """Candidates that wait to be offered to the heap."""

    targets: np.ndarray
    dots: np.ndarray
    spare: np.ndarray  # A uint32 for each, for the step in hand.


class Selection(NamedTuple):
    """The search for one source: its terms, its best targets so far, and those that wait to compete."""

    state: np.record
    terms: np.ndarray
    heap: np.ndarray
    queue: Queue


@inline
def collect(query: Query, selection: Selection, skipped: int, dots: np.ndarray) -> None:
    """Offer the targets of the entries that were last added, and reset their dots.

    The first `skipped` terms were not added. They are looked up, for the targets that might pass with them.
    """
    column = query.product.right.column
    scale = query.rough_scale
    partners = query.partners
    state, terms, _, queue = selection
    skipped_bound = terms[skipped - 1].bound if skipped else 0.0
    source_scale = scale[state.source]
    at = len(terms) - 1
    while at >= skipped:
        min_dot = rough(state.min_dot - skipped_bound * (1 + ROUNDING))
        queued = np.uint64(0)
        while at >= skipped and queued < BATCH:
            term = terms[np.uint64(at)]
            stop = min(term.cursor, term.added_from + LANES)
            for position in range(np.uint64(term.added_from), np.uint64(stop)):
                target = column[position]
                dot = dots[target]
                dots[target] = 0  # So a target that is met again does not pass.
                if _passes(partners, np.float32(dot), target, scale, min_dot, source_scale):
                    queue.targets[queued] = target
                    queue.dots[queued] = dot
                    queued += np.uint64(1)
            term.added_from = stop
            at -= stop == term.cursor
        count = complete(query, query.inverted_index, selection, skipped, np.int64(queued))
        if count:
            offer(query, selection, count)


@inline
def scan(query: Query, selection: Selection, dots: np.ndarray, start: int, end: int) -> None:
    """Offer the targets from `start` to `end`, and reset their dots."""
    scale = query.rough_scale
    partners = query.partners
    state, _, _, queue = selection
    source_scale = scale[state.source]
    min_dot = rough(state.min_dot)
    queued = np.uint64(0)
    for first in range(start, end, CHUNK):
        any_passes = False
        for at in range(CHUNK):
            target = np.uint64(first + at)
            any_passes |= _passes(partners, np.float32(dots[target]), target, scale, min_dot, source_scale)
        for lanes_from in range(first, first + CHUNK if any_passes else first, LANES):
            # A bit for each target: a branch for each would often be guessed wrong.
            passing = np.uint32(0)
            for lane in range(LANES):
                target = np.uint64(lanes_from + lane)
                passes = _passes(partners, np.float32(dots[target]), target, scale, min_dot, source_scale)
                passing = np.uint32(passing | np.uint32(passes) << np.uint32(lane))
            while passing:
                target = np.uint64(lanes_from + lowest_bit(passing))
                passing = np.uint32(passing & (passing - 1))
                queue.targets[queued] = target
                queue.dots[queued] = dots[target]
                queued += np.uint64(1)
            if queued >= BATCH:
                offer(query, selection, np.int64(queued))
                min_dot = rough(state.min_dot)
                queued = np.uint64(0)
        for at in range(CHUNK):
            dots[np.uint64(first + at)] = 0
    if queued:
        offer(query, selection, np.int64(queued))


@inline
def _passes(
    partners: Partners | None,
    dot: np.float32,
    target: np.unsignedinteger,
    scale: np.ndarray,
    min_dot: np.float32,
    source_scale: np.float32,
) -> bool:
    """Whether the target might enter the source's list, or the source a partner's."""
    passes = dot * scale[target] > min_dot
    if partners is not None and len(partners.heaps):
        passes |= dot * source_scale > partners.min_dots[target]
    return passes


@inline
def rough(min_dot: float) -> np.float32:
    """For tests in float32: a little less, so that rounding loses no target, but not below 0."""
    return np.float32(max(min_dot * (1 - 1e-6) - 1e-37, 0.0))


@inline
def complete(query: Query, index: Index | None, selection: Selection, skipped: int, count: int) -> int:
    """Add the skipped terms to the queued dots, dropping targets that cannot pass. Gives the number left."""
    if index is None:
        return count
    state, terms, _, queue = selection
    passes = queue.spare
    for at in range(skipped - 1, -1, -1):
        if not count:
            break
        row = np.int64(terms[at].row)
        hub = terms[at].hub
        weight = terms[at].weight
        min_dot = rough(state.min_dot) - (terms[at - 1].bound if at else 0.0)
        # In one loop, each look-up would wait for the one before to say where it is to be stored.
        for number in range(count):
            target = queue.targets[number]
            queue.dots[number] += weight * look_up(query.product, index.dense, row, hub, target)
            passes[number] = queue.dots[number] * query.rough_scale[target] > min_dot
        count = _keep_passing(queue, count)
    return count


@inline
def _keep_passing(queue: Queue, count: int) -> int:
    """Move the candidates with a 1 in `spare` to the front, and give their number."""
    kept = 0
    for at in range(count):
        queue.targets[np.uint64(kept)] = queue.targets[at]
        queue.dots[np.uint64(kept)] = queue.dots[at]
        kept += queue.spare[at]
    return kept


@outline
def offer(query: Query, selection: Selection, count: int) -> None:
    """Let the queued targets compete for the heap."""
    formula = query.product.formula
    state, _, heap, queue = selection
    source = state.source
    salt = state.salt
    ranks = queue.spare
    for at in range((count + 7) & -8):  # Whole vectors are quicker than a few single ranks.
        ranks[at] = rank_of(queue.targets[at], salt, query.ties.bits)
    least = max(heap[0], LOW_HALF)
    for at in range(count):
        target = queue.targets[at]
        key = key_of(score_of(formula, np.uint64(source), np.uint64(target), queue.dots[at]), ranks[at])
        if key <= least or ranks[at] < state.walked:  # The walk has offered those before.
            continue
        if _is_allowed(query.exclusions, source, np.int64(target)):
            replace_least(heap, key)
            least = max(heap[0], LOW_HALF)
    raise_threshold(formula, selection)
    _offer_to_partners(query, query.partners, source, queue, count)


@inline
def _offer_to_partners(
    query: Query, partners: Partners | None, source: int, queue: Queue, count: int
) -> None:
    """Let the source compete for the heaps of the queued targets.

    Two threads may write a partner's `min_dot` at once. Either is a true one, so the lower only costs time.
    """
    if partners is None or not len(partners.heaps):
        return
    formula = query.product.formula
    min_dots = partners.min_dots
    for at in range(count):
        target = queue.targets[at]
        passes = queue.dots[at] * formula.target_scale[source] > min_dots[target]
        queue.spare[at] = passes & (target < partners.start)
    count = _keep_passing(queue, count)
    for at in range(count):
        heap = partners.heaps[queue.targets[at]]
        prefetch(heap, 0)
        prefetch(heap, len(heap) - 1)
    ranks = queue.spare
    for at in range(count):
        ranks[at] = rank_of(np.uint32(source), salt_of(query.ties.seed, queue.targets[at]), query.ties.bits)
    for at in range(count):
        partner = np.int64(queue.targets[at])
        heap = partners.heaps[partner]
        key = key_of(score_of(formula, np.uint64(partner), np.uint64(source), queue.dots[at]), ranks[at])
        if key > max(heap[0], LOW_HALF) and _is_allowed(query.exclusions, partner, source):
            add_to_shared(heap, key)
            if heap[0]:
                min_dot = least_scaled_dot(formula, partner, _half_way(heap[0], -SCORE_STEP))
                min_dots[partner] = max(min_dots[partner], rough(min_dot))


@inline
def _is_allowed(exclusions: Exclusions, source: int, target: int) -> bool:
    blocked, categories = exclusions
    if target == source:
        return False
    if len(blocked.column):
        row_end = blocked.start[source + 1]
        position = seek(blocked.column, blocked.start[source], row_end, target)
        if position < row_end and blocked.column[position] == target:
            return False
    return not (len(categories.column) and share_a_category(categories, source, target))


@inline
def set_first_threshold(query: Query, selection: Selection) -> None:
    """Start from a score that k targets reach through one term alone, judging by its least viewed ones.

    Under a cosine or a discount those tend to be the best, and the search comes to them last.
    """
    product = query.product
    state, terms, heap, _ = selection
    source = state.source
    k = len(heap)
    for at in range(min(len(terms), FIRST_THRESHOLD_TERMS)):
        term = terms[at]
        least = np.float32(np.inf)
        counted = 0
        position = term.end
        while counted < k and position > max(term.cursor, term.end - 2 * k):
            position -= 1
            target = np.uint64(product.right.column[position])
            if query.rough_scale[target] and _is_allowed(query.exclusions, source, np.int64(target)):
                dot = term.weight * (1 if product.binary else product.right.value[position])
                least = min(least, score_of(product.formula, np.uint64(source), target, dot))
                counted += 1
        if counted == k and least > 0:
            _set_threshold(product.formula, state, _half_way(key_of(least, np.uint32(0)), -SCORE_STEP))


@inline
def raise_threshold(formula: Formula, selection: Selection) -> None:
    """Set the threshold just below the heap's least score; or just above it, once no tie can win."""
    least = selection.heap[0]
    if least:
        ties_lose = rank_in(least) < selection.state.walked
        _set_threshold(formula, selection.state, _half_way(least, SCORE_STEP if ties_lose else -SCORE_STEP))


@inline
def threshold_without_ties(state: np.record) -> float:
    """What the threshold would be if no tie could win."""
    least_passing = np.float32(state.threshold * (1 + 1e-9))
    return _half_way(key_of(least_passing, np.uint32(0)), SCORE_STEP)


@inline
def _half_way(key: int, step: int) -> float:
    """Just under the border between a key's score and the next float32, where rounding changes sides."""
    return (np.float64(score_in(key)) + np.float64(score_in(key + step))) / 2 * (1 - 1e-11)


@inline
def _set_threshold(formula: Formula, state: np.record, threshold: float) -> None:
    if threshold > state.threshold:
        state.threshold = threshold
        state.min_dot = least_scaled_dot(formula, state.source, threshold)
