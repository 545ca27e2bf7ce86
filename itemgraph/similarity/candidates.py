"""Candidates: a few dozen targets for each source, enough to fill its list at any price on bias.

A limit makes the head dearer, or the source's own category. So a source's candidates are its best targets of
each kind: head or tail, and within its categories or outside them. What is trending fills any gaps.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from itemgraph.common.arrays import places_in_runs
from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.jit import bare_kernel, inline
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph.rows import Rows, rows_of
from itemgraph.similarity.inventory import Inventory

BYTES_PER_PAIR = 72  # Once it is scored and priced.
BLOCK_PLACES = 20_000
FILL_WEIGHT = 1e-30  # What is merely trending comes after every target with a score.

KINDS = 4  # Head or tail, times within the source's categories or not.


class CandidatePairs(NamedTuple):
    """Pairs of a source and a target, one source after another.

    Attributes:
        start: where each source's pairs start, and where the last ones end.
        same: whether the two share a category.
        values: a row for each relation, with its value for each pair.
    """

    sources: np.ndarray
    start: np.ndarray
    target: np.ndarray
    same: np.ndarray
    values: np.ndarray

    def spread(self, by_source: np.ndarray) -> np.ndarray:
        """Each source's value, for each of its pairs."""
        return np.repeat(by_source, np.diff(self.start))

    def sums(self, by_pair: np.ndarray) -> np.ndarray:
        """Over each source's pairs."""
        rows = self.spread(np.arange(len(self.sources)))
        return np.bincount(rows, by_pair, len(self.sources))


def joined(parts: Sequence[CandidatePairs]) -> CandidatePairs:
    if len(parts) == 1:
        return parts[0]
    lengths = np.concatenate([np.diff(part.start) for part in parts])
    return CandidatePairs(
        np.concatenate([part.sources for part in parts]),
        np.append(0, np.cumsum(lengths)),
        np.concatenate([part.target for part in parts]),
        np.concatenate([part.same for part in parts]),
        np.concatenate([part.values for part in parts], axis=1),
    )


@dataclass(frozen=True, eq=False)
class CandidateFinder:
    """Finds the candidates from which k targets can be chosen.

    Attributes:
        trend: orders the items that fill the gaps where too few are related to its source.
        allowed: the mask of the items that may be listed.
        blocked, wanted: items x items. A wanted pair is a candidate, unless blocked or not allowed.
    """

    inventory: Inventory
    trend: np.ndarray
    k: int
    allowed: np.ndarray
    blocked: sparse.csr_array | None = None
    wanted: sparse.csr_array | None = None

    def of(
        self,
        sources: np.ndarray,
        relations: Sequence[sparse.csr_array],
        weights: Sequence[float],
        depth: int,
        always: Sequence[int] | np.ndarray = (),
    ) -> CandidatePairs:
        """The best `depth` targets by the weighted sum of the relations, the best k of each kind, and the
        items that are `always` among them. Each relation has a row for each of the sources.
        """
        size = len(self.inventory)
        none = Rows(np.zeros(len(sources) + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32))
        wanted, blocked = (
            rows_of(pairs[sources]) if pairs is not None and pairs.nnz else none
            for pairs in (self.wanted, self.blocked)
        )
        layers = [*(Rows(rows.indptr, rows.indices, rows.data) for rows in relations), wanted, blocked]
        most = len(sources) * min(depth + KINDS * self.k + len(always), size) + len(wanted.column)
        start = np.zeros(len(sources) + 1, np.int64)
        target = np.empty(most, np.int32)
        same = np.empty(most, bool)
        values = np.empty((len(relations), most), np.float32)
        room = np.array([self.k] * KINDS + [depth])
        _find_candidates(
            _stacked(layers),
            np.array(weights),
            np.asarray(always, np.int64),
            self._items,
            Met.empty(size, len(layers), self.inventory.member.shape[1]),
            Best.empty(room),
            CandidatePairs(sources.astype(np.int64), start, target, same, values),
        )
        end = start[-1]
        return CandidatePairs(sources, start, target[:end].copy(), same[:end].copy(), values[:, :end])

    @cached_property
    def _items(self) -> Items:
        standing = np.zeros(len(self.allowed))
        standing[self.by_trend] = FILL_WEIGHT / np.arange(1, len(self.by_trend) + 1)
        member = self.inventory.member
        return Items(standing, self.inventory.popular, rows_of(member), self._pools, self.by_trend)

    @cached_property
    def by_trend(self) -> np.ndarray:
        """The allowed items, the most trending first."""
        allowed = np.flatnonzero(self.allowed[: self.inventory.unknown])
        return allowed[np.argsort(-self.trend[allowed], kind="stable")]

    @cached_property
    def _pools(self) -> Rows:
        """The trending items of the head and of the tail: a row for each category, and a last for all.

        The last row also has some outside the category that trends most, for the sources within it.
        """
        member = self.inventory.member
        pools = []
        for is_head in (True, False):
            ranked = self.by_trend[self.inventory.popular[self.by_trend] == is_head]
            overall = ranked[: 2 * self.k + 1]
            if member.nnz and len(ranked):
                holders = member[ranked].T.tocsr()
                lengths = np.diff(holders.indptr)
                is_first = places_in_runs(lengths) <= self.k
                pools.append(
                    (np.repeat(np.arange(len(lengths)), lengths)[is_first], ranked[holders.indices[is_first]])
                )
                leading = member[overall].sum(axis=0).argmax()
                outside = np.ones(len(ranked), bool)
                outside[holders[[leading]].indices] = False
                overall = np.union1d(overall, ranked[outside][: self.k + 1])
            pools.append((np.full(len(overall), member.shape[1]), overall))
        pool, item = map(np.concatenate, zip(*pools, strict=True))
        order = np.argsort(pool, kind="stable")
        start = np.searchsorted(pool[order], np.arange(member.shape[1] + 2))
        return Rows(start, item[order].astype(np.uint32), np.zeros(0, np.int32))


def _stacked(layers: Sequence[Rows]) -> Rows:
    """The rows of one layer after those of another."""
    lengths = np.concatenate([np.diff(layer.start) for layer in layers])
    return Rows(
        np.append(0, np.cumsum(lengths, dtype=np.int64)),
        np.concatenate([layer.column for layer in layers], dtype=np.int32, casting="unsafe"),
        np.concatenate([layer.value for layer in layers], dtype=np.float32, casting="unsafe"),
    )


def candidate_bytes(sources: int, items: int, k: int) -> int:
    """About what the candidates of so many sources take."""
    return BYTES_PER_PAIR * sources * min((KINDS + 2) * k, items)


def in_blocks(
    make: Callable[[np.ndarray], CandidatePairs],
    sources: np.ndarray,
    finder: CandidateFinder,
    workers: Workers,
) -> CandidatePairs:
    """Find the candidates of a few sources at a time, and join them."""
    needed = candidate_bytes(len(sources), len(finder.inventory), finder.k)
    if needed > max(workers.memory, 2**28):
        raise ItemgraphError(
            f"The candidates of {len(sources):,} items need about {in_units(needed)}, "
            f"which is more than {named('memory')}. "
            f"Lower {named('k')}, or shrink the graph with {named('min_views')}."
        )
    size = max(BLOCK_PLACES // finder.k, 1)
    blocks = [sources[first : first + size] for first in range(0, max(len(sources), 1), size)]
    parts = []
    with stage("Scoring candidates", len(sources), "items") as advance:
        for part in workers.local().map(make, blocks):
            parts.append(part)
            advance(len(part.sources))
    return joined(parts)


class Items(NamedTuple):
    """`standing` is 0 for an item that is not allowed, else a score that only orders equals."""

    standing: np.ndarray
    head: np.ndarray
    member: Rows
    pools: Rows
    by_trend: np.ndarray


class Met(NamedTuple):
    """The items that one source meets in any layer. Each gets a slot, which holds what is known of it."""

    slot_of: np.ndarray
    item: np.ndarray
    same: np.ndarray
    values: np.ndarray
    source_categories: np.ndarray

    @classmethod
    def empty(cls, items: int, layers: int, categories: int) -> Met:
        return cls(
            slot_of=np.full(items, -1, np.int32),
            item=np.empty(items, np.int32),
            same=np.empty(items, bool),
            values=np.zeros((items, layers), np.float32),
            source_categories=np.zeros(categories, bool),
        )


class Best(NamedTuple):
    """One source's best targets so far: a row for each kind, and a last for all kinds."""

    room: np.ndarray
    held: np.ndarray
    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, room: np.ndarray) -> Best:
        shape = len(room), room.max()
        return cls(room, np.zeros(len(room), np.int64), np.empty(shape, np.int32), np.empty(shape))


@bare_kernel
def _find_candidates(
    layers: Rows,
    weights: np.ndarray,
    always: np.ndarray,
    items: Items,
    met: Met,
    best: Best,
    out: CandidatePairs,
) -> None:
    """Fill `out`. The layers are the weighted relations, then the wanted pairs, then the blocked ones."""
    wanted = len(weights)
    blocked = wanted + 1
    slot_of = met.slot_of
    same = met.same
    values = met.values
    of_source = met.source_categories
    pairs = 0
    sought = 0
    for row in range(len(out.sources)):
        source = out.sources[row]
        count = 0
        for item in always:
            values[count, wanted] = 1
            count = _meet(met, item, count)
        for turn in range(blocked + 1):
            layer = (wanted + turn) % (blocked + 1)  # The wanted pairs get the first slots.
            at = layer * len(out.sources) + row
            for position in range(layers.start[at], layers.start[at + 1]):
                item = np.uint32(layers.column[position])
                count = _meet(met, item, count)
                values[np.uint32(slot_of[item]), layer] += layers.value[position]
            if layer == wanted:
                sought = count

        # What trends overall and in the source's categories, with one more for each blocked target.
        count = _meet_pool(items.pools, len(of_source), met, count)
        for position in range(items.member.start[source], items.member.start[source + 1]):
            count = _meet_pool(items.pools, np.int64(items.member.column[position]), met, count)
        at = blocked * len(out.sources) + row
        blocks = layers.start[at + 1] - layers.start[at]
        if blocks > 0:
            for trending in items.by_trend[: blocks + best.room[0] + 1]:
                count = _meet(met, trending, count)

        _mark_categories(items.member, source, of_source, True)
        for slot in range(count):
            item = met.item[slot]
            same[slot] = _has_marked_category(items.member, item, of_source)
            if item == source or not items.standing[item] or values[slot, blocked] > 0:
                values[slot, wanted] = 0
                continue
            score = items.standing[item]
            for layer in range(wanted):
                score += weights[layer] * values[slot, layer]
            kind = 2 * items.head[item] + same[slot]
            _offer(best, kind, item, score)
            _offer(best, KINDS, item, score)
        _mark_categories(items.member, source, of_source, False)

        # The order of the pairs must not depend on that in which the relations hold them.
        for kind in range(KINDS, -1, -1):
            for place in range(best.held[kind]):
                slot = slot_of[best.items[kind, place]]
                if values[slot, wanted] >= 0:
                    pairs = _add_pair(met, slot, wanted, out, pairs)
            best.held[kind] = 0
        for slot in range(sought):
            if values[slot, wanted] > 0:
                pairs = _add_pair(met, slot, wanted, out, pairs)

        for slot in range(count):
            slot_of[met.item[slot]] = -1
            for layer in range(blocked + 1):
                values[slot, layer] = 0
        out.start[row + 1] = pairs


@inline
def _meet(met: Met, item: int, count: int) -> int:
    """Give an item a slot if it has none, and return how many are taken."""
    if met.slot_of[item] >= 0:
        return count
    met.slot_of[item] = count
    met.item[count] = item
    return count + 1


@inline
def _meet_pool(pools: Rows, pool: int, met: Met, count: int) -> int:
    for position in range(pools.start[pool], pools.start[pool + 1]):
        count = _meet(met, pools.column[position], count)
    return count


@inline
def _add_pair(met: Met, slot: int, wanted: int, out: CandidatePairs, pairs: int) -> int:
    out.target[pairs] = met.item[slot]
    out.same[pairs] = met.same[slot]
    for layer in range(len(out.values)):
        out.values[layer, pairs] = met.values[slot, layer]
    met.values[slot, wanted] = -1  # So that it is added only once.
    return pairs + 1


@inline
def _mark_categories(member: Rows, item: int, marks: np.ndarray, mark: bool) -> None:
    for position in range(member.start[item], member.start[item + 1]):
        marks[member.column[position]] = mark


@inline
def _has_marked_category(member: Rows, item: int, marks: np.ndarray) -> bool:
    marked = False
    for position in range(member.start[item], member.start[item + 1]):
        marked |= marks[member.column[position]]
    return marked


@inline
def _offer(best: Best, kind: int, item: int, score: float) -> None:
    """Put an item in its place among the best of a kind, if it has one. The more viewed wins a tie."""
    scores = best.scores
    place = best.held[kind]
    if place < best.room[kind]:
        best.held[kind] += 1
    elif _beats(best, kind, place - 1, item, score):
        place -= 1
    else:
        return
    while place > 0 and _beats(best, kind, place - 1, item, score):
        best.items[kind, place] = best.items[kind, place - 1]
        scores[kind, place] = scores[kind, place - 1]
        place -= 1
    best.items[kind, place] = item
    scores[kind, place] = score


@inline
def _beats(best: Best, kind: int, place: int, item: int, score: float) -> bool:
    other = best.scores[kind, place]
    return score > other or (score == other and item < best.items[kind, place])
