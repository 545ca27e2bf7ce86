"""The search for each source of a block: which targets and terms it skips, and how it adds up the rest."""

from typing import Any, NamedTuple

import numpy as np

from itemgraph.common.jit import bare_kernel, inline
from itemgraph.similarity.topk.heap import drain, node_at, rank_in, salt_of
from itemgraph.similarity.topk.index import (
    CHUNK,
    TERM,
    Index,
    add_terms,
    add_terms_densely,
    add_whole_terms,
    aligned_zeros,
    bound_terms,
    set_up_terms,
)
from itemgraph.similarity.topk.product import least_scaled_dot
from itemgraph.similarity.topk.selection import (
    BATCH,
    STATE,
    Partners,
    Query,
    Queue,
    Selection,
    collect,
    complete,
    offer,
    raise_threshold,
    rough,
    scan,
    set_first_threshold,
    threshold_without_ties,
)

# All are measured, and steer the speed alone, never the result.
FIRST_RANGE = 4 * CHUNK  # Targets.
RANGE_GROWTH = 8
WIDEST_RANGE = 512 * CHUNK  # Its dots stay in the processor's cache.
# What each step costs, where adding one entry costs 1.
COLLECT = 1.5  # For each entry.
SCAN = (0.45, 0.15)  # For each target, with dots of 64 bits and of 16.
DENSE_ROW = (0.2, 0.04)  # Likewise.
LOOK_UP_HUB = 4.0
LOOK_UP_SPARSE = 40.0
SHARE_IN_TWO_TERMS = 0.25  # Of the targets that are in one.
WALK_STEP = 5.0
RANGE = 800.0  # Turning to another range,
RANGE_TERM = 100.0  # and more for each term.


class Found(NamedTuple):
    """A row for each source, best first. The target -1 and the score 0 follow a short list."""

    targets: np.ndarray
    scores: np.ndarray

    def rows(self, rows: slice | np.ndarray) -> "Found":
        return Found(self.targets[rows], self.scores[rows])


def nothing_found(sources: int, k: int) -> Found:
    return Found(np.full((sources, k), -1, np.int32), np.zeros((sources, k), np.float32))


class Workspace(NamedTuple):
    """One thread's memory, used again for each source."""

    state: np.ndarray
    heap: np.ndarray
    queue: Queue
    terms: np.ndarray
    hubs: np.ndarray  # The numbers of the terms that are added densely.
    dots: np.ndarray  # By target. All are 0 between sources.
    short_dots: np.ndarray | None  # The same memory in 16 bits, if the entries are whole numbers.


def workspace_for(query: Query, sources: np.ndarray, k: int) -> Workspace:
    start = query.product.left.start
    most_terms = (start[sources + 1] - start[sources]).max(initial=0)
    longest_queue = BATCH + CHUNK
    dots = aligned_zeros(len(query.rough_scale), np.float64)
    return Workspace(
        state=np.zeros(1, STATE),
        heap=np.zeros(k, np.int64),
        queue=Queue(
            np.zeros(longest_queue, np.uint32), np.empty(longest_queue), np.empty(longest_queue, np.uint32)
        ),
        terms=np.empty(most_terms, TERM),
        hubs=np.empty(most_terms, np.int32),
        dots=dots,
        short_dots=dots.view(np.uint16) if query.product.right.value.dtype == np.int32 else None,
    )


def search_block(sources: np.ndarray, query: Query, k: int) -> Found:
    found = nothing_found(len(sources), k)
    search(query, query.inverted_index, workspace_for(query, sources, k), sources, found)
    return found


@bare_kernel
def search(query: Query, index: Index | None, work: Workspace, sources: np.ndarray, found: Found) -> None:
    """Write the sources' lists in `found`; or, if there are partners, leave their heaps among those.

    `index` is the query's. It is given apart so that numba can leave out the branch that is not taken.
    """
    product = query.product
    state = work.state[0]
    for number in range(len(sources)):
        source = sources[number]
        terms = work.terms[: product.left.start[source + 1] - product.left.start[source]]
        state.source = source
        state.salt = salt_of(query.ties.seed, source)
        state.products = set_up_terms(product, source, terms)
        state.threshold = 0.0
        state.min_dot = 0.0
        state.walked = 0
        selection = Selection(state, terms, work.heap, work.queue)
        set_first_threshold(query, selection)

        if index is not None:
            _search_ranges(query, index, work, selection)
        else:
            targets = len(query.rough_scale)
            add_whole_terms(product, terms, work.dots)
            if SCAN[0] * targets < COLLECT * state.products:
                scan(query, selection, work.dots, np.int64(0), targets)
            else:
                collect(query, selection, np.int64(0), work.dots)

        if not _become_a_partner(query.partners, selection):
            drain(work.heap, state.salt, query.ties.bits, found.targets[number], found.scores[number])


@inline
def _become_a_partner(partners: Partners | None, selection: Selection) -> bool:
    """If there are partners, move the source's heap among theirs."""
    if partners is None or not len(partners.heaps):
        return False
    state, _, heap, _ = selection
    for cell in range(len(heap)):
        partners.heaps[state.source, cell] = heap[cell]
        heap[cell] = 0
    partners.min_dots[state.source] = rough(state.min_dot)
    return True


class _Plan(NamedTuple):
    """How to search the targets from `start` to `end`."""

    start: int
    end: int
    skipped: int  # This many of the first terms are only looked up.
    hub_length: float  # Unless this is 0, no term is skipped, and longer hubs are added as dense rows.
    cost: float


@inline
def _search_ranges(query: Query, index: Index, work: Workspace, selection: Selection) -> None:
    """Take the targets in growing ranges, so that the threshold from each range prunes the next."""
    partners: Any = query.partners
    product = query.product
    state, terms, _, _ = selection
    norm, largest_value = bound_terms(product, index, state.source, terms)
    may_prune = not len(partners.heaps)  # What the source does not need, a partner may.
    start = np.int64(0)
    last = len(query.rough_scale) if may_prune else partners.end
    while state.products and start < last:
        min_dot = state.min_dot if may_prune else 0.0
        last = _first_out_of_reach(index, largest_value, min_dot, start, last)
        is_full_of_the_best = may_prune and state.threshold > product.formula.ceiling
        if last == start or terms[-1].bound < min_dot or is_full_of_the_best:
            break
        skip = _cheapest_skip(selection, min_dot)
        fits_16_bits = norm * index.bounds[start // CHUNK].largest_norm < 65535  # By Cauchy-Schwarz.
        plan = _cheaper_plan(index, terms, skip, fits_16_bits, start, last)
        if may_prune and not state.walked and _finish_by_walking(query, selection, work.dots, plan, skip[0]):
            break
        end = min(max(FIRST_RANGE, RANGE_GROWTH * start), start + WIDEST_RANGE)
        if end < last and plan.cost > RANGE + RANGE_TERM * len(terms):
            plan = _cheaper_plan(index, terms, skip, fits_16_bits, start, end)

        if fits_16_bits:
            _search_range(query, selection, plan, work.short_dots, work.hubs)
        else:
            _search_range(query, selection, plan, work.dots, work.hubs)
        state.share_added += 0.0 if plan.skipped else _entry_share(index, start, plan.end)
        start = plan.end
        if may_prune and not state.salt:  # The ranges themselves follow this tie order.
            state.walked = start
            raise_threshold(product.formula, selection)


@inline
def _search_range(
    query: Query, selection: Selection, plan: _Plan, dots: np.ndarray | None, hubs: np.ndarray
) -> None:
    if dots is None:  # No plan asks for 16 bits then, and this spares compiling them.
        return
    index = query.inverted_index
    start, end, skipped, hub_length, _ = plan
    if hub_length:
        add_terms_densely(query.product, index, selection.terms, dots, start, end, hub_length, hubs)
        scan(query, selection, dots, start, end)
    else:
        add_terms(query.product, selection.terms[skipped:], dots, start, end)
        collect(query, selection, skipped, dots)


@inline
def _first_out_of_reach(index: Index, largest_value: float, min_dot: float, start: int, end: int) -> int:
    """The start of the first chunk from which no column's sum, times `largest_value`, reaches `min_dot`."""
    low = start // CHUNK
    high = end // CHUNK
    while low < high:
        middle = (low + high) >> 1
        if largest_value * index.bounds[middle].largest_sum >= min_dot:
            low = middle + 1
        else:
            high = middle
    return low * CHUNK


@inline
def _entry_share(index: Index, start: int, end: int) -> float:
    return index.bounds[start // CHUNK].entry_share - index.bounds[end // CHUNK].entry_share


@inline
def _cheapest_skip(selection: Selection, min_dot: float) -> tuple[int, float]:
    """How many of the first terms to skip, and what all targets then cost (MaxScore).

    Terms may be skipped while their bound is below `min_dot`: a target that only they have cannot pass.
    """
    terms = selection.terms
    products = selection.state.products
    skipped = 0
    least_cost = (1.0 + COLLECT) * products
    one_term = terms[-1].bound - (terms[-2].bound if len(terms) > 1 else 0.0)
    for at in range(len(terms)):
        term = terms[at]
        if term.bound >= min_dot:
            break
        products -= term.length
        look_up = LOOK_UP_HUB if term.hub >= 0 else LOOK_UP_SPARSE
        if term.bound + one_term < min_dot:  # A target must be in two of the other terms to be looked up.
            look_up *= SHARE_IN_TWO_TERMS
        cost = (1.0 + COLLECT + look_up) * products
        if cost < least_cost:
            least_cost = cost
            skipped = at + 1
    return skipped, least_cost


@inline
def _cheaper_plan(
    index: Index, terms: np.ndarray, skip: tuple[int, float], fits_16_bits: bool, start: int, end: int
) -> _Plan:
    """To skip some terms and collect the others' targets; or to add all, hubs as dense rows, and scan."""
    share = _entry_share(index, start, end)
    skipped, cost_of_all_targets = skip
    sparse_cost = cost_of_all_targets * share
    dense_row = DENSE_ROW[int(fits_16_bits)] * (end - start)
    dense_cost = SCAN[int(fits_16_bits)] * (end - start)
    for at in range(len(terms) if dense_cost < sparse_cost else 0):
        entries = terms[at].length * share
        dense_cost += min(entries, dense_row) if terms[at].hub >= 0 else entries
    if dense_cost < sparse_cost:
        return _Plan(start, end, 0, dense_row / share, dense_cost)
    return _Plan(start, end, skipped, 0.0, sparse_cost)


@inline
def _finish_by_walking(
    query: Query, selection: Selection, dots: np.ndarray, plan: _Plan, skipped: int
) -> bool:
    """Search the remaining targets, if a walk through the tie order is likely to make that cheaper.

    A hub whose targets can at best tie cannot be skipped, since one of them may win the tie. The walk offers
    targets in the tie order instead. Once it has passed the heap's least key, no other tie can win.
    """
    product = query.product
    state, terms, heap, queue = selection
    start, end, _, _, cost = plan
    ranks = 1 << query.ties.bits
    threshold = threshold_without_ties(state)
    min_dot = least_scaled_dot(product.formula, state.source, threshold)
    if threshold > product.formula.ceiling:
        min_dot = np.inf
    skipped_then, cost_then = _cheapest_skip(selection, min_dot)
    if not state.threshold or skipped_then <= skipped or terms[skipped_then - 1].hub < 0:
        return False
    most_steps = min((cost - cost_then * _entry_share(query.inverted_index, start, end)) / WALK_STEP, ranks)
    if most_steps < len(heap) * ranks / terms[skipped_then - 1].length:  # Even if all its targets tie.
        return False

    add_terms(product, terms[skipped_then:], dots, start, end)
    while state.walked < most_steps and state.walked <= rank_in(heap[0]):
        nodes = queue.spare
        salt = state.salt
        first = state.walked
        for at in range(CHUNK):
            nodes[at] = node_at(np.uint32(first + at), salt, query.ties.bits)
        queued = np.uint64(0)
        for at in range(CHUNK):
            queue.targets[queued] = nodes[at]
            queued += np.uint64((start <= nodes[at]) & (nodes[at] < end))
        for at in range(queued):
            queue.dots[at] = dots[queue.targets[at]]
        count = complete(query, query.inverted_index, selection, skipped_then, np.int64(queued))
        offer(query, selection, count)
        state.walked += CHUNK
    raise_threshold(product.formula, selection)

    if state.threshold >= threshold:
        skipped = skipped_then
    add_terms(product, terms[skipped:skipped_then], dots, start, end)
    collect(query, selection, skipped, dots)
    return True
