"""The exact top k of a sparse product, one source at a time.

A source's row names the *terms*: rows of the right matrix, whose weighted sum holds the source's dot with
every target. The cost lies in the few hub terms, so targets are taken in tiles, most viewed first, and
each tile in the cheaper of two exact ways:

- `_gather` leaves out the hubs that together cannot lift a target into the list, sums the rest, and looks
  the hubs up only for targets still in reach. This decides link prediction, where the first tile already
  holds high scores.
- `_sweep` adds the hubs as dense bytes into 16-bit sums, dozens an instruction, wherever Cauchy-Schwarz
  shows that no dot can overflow. This decides cosine and Pearson, where bounds prune little.

When many targets tie for the last place, `_walk` draws from them; later ties then cannot win and are
pruned like any lower score.
"""

from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import bare_kernel, inline, prefetch
from itemgraph.graph.categories import share_a_category
from itemgraph.graph.rows import Rows, entry, seek
from itemgraph.similarity import ties
from itemgraph.similarity.scorer import Product, finish, least_scaled_dot
from itemgraph.similarity.survey import CHUNK, LOOK_UP, MOST_HUBS, WIDEST_TILE, Survey, aligned_zeros

# Measured break-even points. They steer the speed alone, never the result.
SWEEP_DENSITY = 1 / 40  # Entries a target from which a tile is swept.
DENSE_SHARE = 1 / 48  # Share of the targets from which a hub is added densely.
ENTRIES_PER_VISIT = 4  # What turning to one term in one tile costs.
TIES_PER_PROBE = 4  # What looking a target up in one sparse term costs.
HEAD_START_TERMS = 4  # The terms that set the first floor.
AHEAD = 6  # Terms are fetched from memory this many turns before their own,
LINES = 4  # and this many cache lines of each.


TERM = np.dtype(
    [
        ("row", np.int64),
        ("slot", np.int64),
        ("cursor", np.int64),
        ("end", np.int64),
        ("weight", np.float64),
        ("reach", np.float64),  # The most that this term and those before it add to a scaled dot.
        ("load", np.float64),  # The entries of this term and those after it.
    ]
)
SOURCE = np.dtype(
    [
        ("node", np.int64),
        ("key", np.uint64),
        ("tile", np.int64),
        ("first", np.int64),
        ("terms", np.int64),
        ("hubs", np.int64),  # The first terms are the hubs.
        ("norm", np.float64),
        ("largest", np.float64),
        ("walked", np.int64),  # Every node placed before this has been offered.
        ("ties", np.int64),
        ("floor", np.float64),  # A score below this cannot enter the list,
        ("need", np.float64),  # nor can a scaled dot below this.
    ]
)


class Search(NamedTuple):
    """What all sources share."""

    product: Product
    survey: Survey
    bits: int
    seed: int
    barred: Rows  # No source gets a target in its row of these,
    member: Rows  # nor one with which it shares one of these categories,
    room: np.ndarray  # nor one whose room is used up.


class Scratch(NamedTuple):
    """One thread's memory. The first three hold a batch of sources, or one source's share of it."""

    source: np.ndarray
    terms: np.ndarray
    heap: np.ndarray
    dots: np.ndarray
    touched: np.ndarray
    sums: np.ndarray
    dense_terms: np.ndarray


def new_scratch(nodes: int, sources: int, terms: int, k: int) -> Scratch:
    """Room for batches of up to this many sources and terms."""
    return Scratch(
        np.zeros(sources, SOURCE),
        np.zeros(terms + sources, TERM),
        np.zeros(sources * k, np.uint64),
        np.zeros(nodes),
        np.empty(nodes + 1, np.uint32),
        aligned_zeros(WIDEST_TILE, np.uint16),
        np.zeros((MOST_HUBS + 3, 2), np.uint16),
    )


@bare_kernel
def search(job: Search, batch: Scratch, sources: np.ndarray, targets: np.ndarray, scores: np.ndarray) -> None:
    """Fill each source's row of `targets` and `scores`, best first; -1 and 0 follow a short list."""
    k, first = targets.shape[1], 0
    for number, node in enumerate(sources):
        batch.source[number].first = first
        _begin(job, _share(batch, number, k), node)
        first += batch.source[number].terms + 1
    # The whole batch takes each tile in turn, which keeps the tile's hubs in the cache.
    for tile in range(len(job.survey.edges) - 1):
        for number in range(len(sources)):
            if batch.source[number].tile == tile:
                _advance(job, _share(batch, number, k))
    for number in range(len(sources)):
        key, heap = batch.source[number].key, _share(batch, number, k).heap
        ties.drain(heap, key, job.bits, targets[number], scores[number])


@inline
def _share(batch: Scratch, number: int, k: int) -> Scratch:
    terms, heap = batch.terms[batch.source[number].first :], batch.heap[number * k : (number + 1) * k]
    return Scratch(
        batch.source[number:], terms, heap, batch.dots, batch.touched, batch.sums, batch.dense_terms
    )


@inline
def _advance(job: Search, scratch: Scratch) -> None:
    """Take the source through its next tile, or through all the rest where little is left."""
    survey, source, terms = job.survey, scratch.source[0], scratch.terms
    tile, tiles, skipped = source.tile, len(survey.edges) - 1, 0
    while skipped < source.hubs and terms[skipped].reach < source.need:
        skipped += 1
    if (
        skipped == source.terms
        or source.largest * survey.mass_from[tile] < source.need
        or source.floor > job.product.formula.ceiling
    ):
        return
    for at in range(max(skipped, source.terms - AHEAD), source.terms):
        _fetch(job, terms[at])
    load = terms[skipped].load
    little = load * survey.share_from[tile] < ENTRIES_PER_VISIT * (tiles - tile) * (source.terms + 4)
    source.tile = tiles if little else tile + 1
    low, high = survey.edges[tile], survey.edges[source.tile]
    crowded = load * (survey.share_from[tile] - survey.share_from[tile + 1]) > SWEEP_DENSITY * (high - low)
    if crowded and not little and source.norm * survey.norm_from[tile] < 65535:
        _sweep(job, scratch, low, high)
    else:
        _gather(job, scratch, low, high, skipped)
    if source.tile < tiles:
        _walk(job, scratch, high)


@inline
def _begin(job: Search, scratch: Scratch, node: int) -> None:
    left, right, source, terms = job.product.left, job.product.right, scratch.source[0], scratch.terms
    first, count = left.start[node], left.start[node + 1] - left.start[node]
    hubs, others, reach, squares, largest = 0, count, 0.0, 0.0, 0.0
    for position in range(first, first + count):
        row, value = left.column[position], float(min(left.value[position], job.product.cap))
        slot, weight = job.survey.slot[row], value * job.product.middle[row]
        if slot >= 0:
            term = terms[hubs]
            hubs += 1
            reach += weight * job.survey.peak[slot]
        else:
            others -= 1
            term = terms[others]
        term.row, term.slot, term.weight, term.reach = row, slot, weight, reach
        term.cursor, term.end = right.start[row], right.start[row + 1]
        squares += value * value
        largest = max(largest, value)
    terms[count].load = 0
    for at in range(count - 1, -1, -1):
        terms[at].load = terms[at + 1].load + terms[at].end - terms[at].cursor
    source.node, source.key = node, ties.order_key(job.seed, node)
    source.terms, source.hubs, source.norm, source.largest = count, hubs, np.sqrt(squares), largest
    source.tile = source.walked = source.ties = 0
    source.floor, source.need = 0.0, 1e-300
    for at in range(min(count, HEAD_START_TERMS)):
        _set_floor(job, source, _assured(job, node, terms[at], len(scratch.heap)) * (1 - ties.ROUNDING))


@inline
def _assured(job: Search, node: int, term: np.record, k: int) -> float:
    """A score that k targets reach through this term alone, judging by its least viewed ones.

    Under a cosine or a discount those tend to be the best, and the tiles come to them last.
    """
    right, least = job.product.right, np.inf
    for position in range(term.end - 1, max(term.cursor, term.end - 2 * k) - 1, -1):
        target = np.int64(right.column[position])
        if _allowed(job, node, target):
            dot = term.weight * min(right.value[position], job.product.cap)
            least, k = min(least, finish(job.product.formula, node, target, dot)), k - 1
            if not k:
                return least
    return 0.0


@inline
def _allowed(job: Search, node: int, target: int) -> bool:
    if target == node or not job.room[target]:
        return False
    return not (entry(job.barred, node, target) or share_a_category(job.member, node, target))


@inline
def _gather(job: Search, scratch: Scratch, low: int, high: int, skipped: int) -> None:
    right, cap, scale = job.product.right, job.product.cap, job.product.formula.target_scale[low:]
    source, terms, dots, touched = scratch.source[0], scratch.terms, scratch.dots, scratch.touched
    found = np.uint64(0)
    # Terms are always summed last to first, so that a dot does not depend on how many were skipped.
    for at in range(source.terms - 1, skipped - 1, -1):
        term = terms[at]
        _fetch(job, terms[max(at - AHEAD, 0)])
        position, end, weight = _resume(right, term, low), np.uint64(term.end), term.weight
        while position < end and right.column[position] < high:
            cell = np.uint64(right.column[position] - low)
            touched[found] = cell
            found += np.uint64(dots[cell] == 0)
            dots[cell] += weight * (right.value[position] if cap > 1 else 1)
            position += np.uint64(1)
        term.cursor = position
    reach = terms[skipped - 1].reach if skipped else 0.0
    for cell in touched[:found]:
        dot = dots[cell]
        dots[cell] = 0
        if dot * scale[cell] + reach >= source.need:
            _complete(job, scratch, low + cell, dot, skipped, False)


@inline
def _sweep(job: Search, scratch: Scratch, low: int, high: int) -> None:
    right, cap, survey = job.product.right, job.product.cap, job.survey
    source, terms, sums, dense_terms = scratch.source[0], scratch.terms, scratch.sums, scratch.dense_terms
    dense = 0
    for at in range(source.terms - 1, -1, -1):
        term = terms[at]
        _fetch(job, terms[max(at - AHEAD, 0)])
        weight = np.uint16(term.weight)
        long = term.load - terms[at + 1].load > DENSE_SHARE * len(scratch.dots)
        if long and term.slot >= 0 and survey.exact_from[term.slot] <= low:
            dense_terms[dense, 0], dense_terms[dense, 1] = term.slot, weight
            dense += 1
            continue
        position, end = _resume(right, term, low), np.uint64(term.end)
        while position < end and right.column[position] < high:
            sums[np.uint64(right.column[position] - low)] += weight * (
                right.value[position] if cap > 1 else 1
            )
            position += np.uint64(1)
        term.cursor = position
    _add_dense(sums[: high - low], survey.dense, dense_terms, dense, low)
    for start in range(0, high - low, CHUNK):
        chunk, scale = sums[start : start + CHUNK], survey.rough_scale[low + start : low + start + CHUNK]
        need = max(np.float32(source.need * (1 - 1e-6)), np.float32(1e-37))
        any_in_reach = False
        for at in range(CHUNK):
            any_in_reach |= np.float32(chunk[at]) * scale[at] >= need
        if any_in_reach:
            for at in range(CHUNK):
                if np.float32(chunk[at]) * scale[at] >= need:
                    _complete(job, scratch, low + start + at, float(chunk[at]), 0, False)
        for at in range(CHUNK):
            chunk[at] = 0


@inline
def _add_dense(sums: np.ndarray, dense: np.ndarray, terms: np.ndarray, count: int, low: int) -> None:
    """Four hubs a pass, so that the sums are loaded and stored less often."""
    for at in range(count, count + 3):
        terms[at, 0], terms[at, 1] = terms[0, 0], 0
    for at in range(0, count, 4):
        a, b = dense[terms[at, 0]][low:], dense[terms[at + 1, 0]][low:]
        c, d = dense[terms[at + 2, 0]][low:], dense[terms[at + 3, 0]][low:]
        wa, wb, wc, wd = terms[at, 1], terms[at + 1, 1], terms[at + 2, 1], terms[at + 3, 1]
        for column in range(len(sums)):
            sums[column] += wa * a[column] + wb * b[column] + wc * c[column] + wd * d[column]


@inline
def _fetch(job: Search, term: np.record) -> None:
    """Terms lie far apart, and waiting for the start of each would take longer than adding it up."""
    for line in range(LINES):
        prefetch(job.product.right.column, term.cursor + 16 * line)
        if job.product.cap > 1:
            prefetch(job.product.right.value, term.cursor + 16 * line)


@inline
def _resume(right: Rows, term: np.record, low: int) -> np.uint64:
    """Where a term's entries reach `low`. Only a hub that sat out earlier tiles is behind."""
    behind = term.cursor < term.end and right.column[term.cursor] < low
    return np.uint64(seek(right.column, term.cursor, term.end, low) if behind else term.cursor)


@inline
def _walk(job: Search, scratch: Scratch, unseen: int) -> None:
    """Follow the source's order through the targets from `unseen` on, for as long as ties have cost."""
    source = scratch.source[0]
    if not source.key:
        source.walked = unseen
    goal = min(source.ties // (1 + TIES_PER_PROBE * (source.terms - source.hubs)), 1 << job.bits)
    while source.walked < goal and source.walked <= ties.place_in(scratch.heap[0]):
        target = ties.node_at(source.walked, source.key, job.bits)
        if unseen <= target < len(scratch.dots):
            _complete(job, scratch, target, 0.0, source.terms, True)
        source.walked += 1
    _raise_floor(job, scratch)


@inline
def _complete(job: Search, scratch: Scratch, target: int, dot: float, missing: int, walking: bool) -> None:
    """Add the first `missing` terms to a dot, giving up once it is out of reach, and offer the target."""
    product, source, heap = job.product, scratch.source[0], scratch.heap
    scale = product.formula.target_scale[target]
    for at in range(missing - 1, -1, -1):
        term = scratch.terms[at]
        if term.slot >= 0 and dot * scale + term.reach < source.need:
            return
        value = float(job.survey.dense[term.slot, target]) if term.slot >= 0 else float(LOOK_UP)
        if value == LOOK_UP:
            value = min(entry(product.right, term.row, target), product.cap)
        dot += term.weight * value
    if dot * scale < source.need:
        return
    score, least = finish(product.formula, source.node, target, dot), ties.score_in(heap[0])
    if score <= 0 or score < least:
        return
    source.ties += score == least and not walking
    place = ties.place_of(target, source.key, job.bits)
    merit = ties.merit(score, place)
    if merit > heap[0] and place >= source.walked and _allowed(job, source.node, target):
        ties.replace_least(heap, len(heap), merit)
        _raise_floor(job, scratch)


@inline
def _raise_floor(job: Search, scratch: Scratch) -> None:
    """Set the floor half-way to the next float32: above the last score if ties have lost, else below."""
    source, least = scratch.source[0], scratch.heap[0]
    if least:
        step = np.uint64(1 << 32)
        beside = least + step if ties.place_in(least) < source.walked else least - step
        between = (np.float64(ties.score_in(least)) + np.float64(ties.score_in(beside))) / 2
        _set_floor(job, source, between * (1 - 1e-11))


@inline
def _set_floor(job: Search, source: np.record, floor: float) -> None:
    if floor > source.floor:
        source.floor, source.need = floor, least_scaled_dot(job.product.formula, source.node, floor)
