"""Counts that can be added up span by span: of items and of pairs, lasting or fading with age."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, Self

import numpy as np
from scipy import sparse

from itemgraph.common.jit import bare_kernel
from itemgraph.graph.rows import Rows, entry, rows_of
from itemgraph.logs.store.trails import Trails

NO_ITEM_BEFORE = -1
NEVER_VIEWED = np.iinfo(np.int64).min
MOST_HALF_LIVES = 200  # Of age. A power that underflows takes many times longer.
FORGOTTEN = 40  # Half-lives, after which an event no longer shows in a float32 beside a new one.
SMALL_PART = 2**15  # Pairs. Smaller parts cost more to keep apart than to add.


@dataclass(frozen=True, eq=False)
class Events:
    """Some of a log's events, each with the items that led to it.

    Attributes:
        items: how many item numbers there are.
        is_reload: whether the event only repeats the item before it. A reload is no step of a visit.
        earlier: a row for each distance from 1, with the item so many steps earlier in the visit.
    """

    items: int
    item: np.ndarray
    time: np.ndarray
    is_reload: np.ndarray
    earlier: np.ndarray

    @classmethod
    def of(cls, trails: Trails, kept: np.ndarray, numbers: np.ndarray, items: int, steps: int) -> Self:
        """The kept events, with `numbers[item]` for each item and so many steps before each."""
        is_step = trails.session_start | trails.arrivals()
        path = numbers[trails.item[is_step]]
        visit = np.cumsum(trails.session_start[is_step], dtype=np.int32)
        place = np.cumsum(is_step)[kept] - 1
        is_reload = ~is_step[kept]
        own_visit = np.where(is_reload, -1, visit[place])
        earlier = np.empty((steps, len(place)), np.int32)
        for distance in range(1, steps + 1):
            before = np.maximum(place - distance, 0)
            in_visit = (visit[before] == own_visit) & (place >= distance)
            earlier[distance - 1] = np.where(in_visit, path[before], NO_ITEM_BEFORE)
        return cls(items, path[place], trails.time[kept], is_reload, earlier)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        columns = zip(*((one.item, one.time, one.is_reload, one.earlier) for one in parts), strict=True)
        return cls(parts[0].items, *(np.concatenate(column, axis=-1) for column in columns))

    def only(self, rows: np.ndarray | slice) -> Events:
        return Events(
            self.items, self.item[rows], self.time[rows], self.is_reload[rows], self.earlier[:, rows]
        )

    @cached_property
    def clicks(self) -> Events:
        """Those that end a transition."""
        return self.only(np.flatnonzero(self.earlier[0] != NO_ITEM_BEFORE))

    def moves(self, weights: np.ndarray | None = None) -> sparse.csr_array:
        """Sources x targets, with the weight of each of the `clicks`, by default 1."""
        clicks = self.clicks
        weights = np.ones(len(clicks.item), np.int32) if weights is None else weights
        return sparse.csr_array((weights, (clicks.earlier[0], clicks.item)), (self.items, self.items))

    def later_views(self, weights: np.ndarray) -> sparse.csr_array:
        """An event's weight / distance, for each item that it follows in its visit.

        With whole weights that every distance divides, the sums do not depend on their order.
        """
        distance, event = np.nonzero((self.earlier != NO_ITEM_BEFORE) & (self.earlier != self.item))
        cells = self.earlier[distance, event], self.item[event]
        shares = (weights[event] / (distance + 1)).astype(weights.dtype)
        return sparse.csr_array((shares, cells), (self.items, self.items))


@dataclass(frozen=True, eq=False)
class ItemCounts:
    """For each item: its views, the clicks from it and to it, and the ticks of its first and last view."""

    views: np.ndarray
    clicks_from: np.ndarray
    clicks_to: np.ndarray
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, events: Events) -> Self:
        first = np.full(events.items, np.iinfo(np.int64).max)
        last = np.full(events.items, NEVER_VIEWED)
        np.minimum.at(first, events.item, events.time)
        np.maximum.at(last, events.item, events.time)
        return cls(
            views=np.bincount(events.item, minlength=events.items),
            clicks_from=np.bincount(events.clicks.earlier[0], minlength=events.items),
            clicks_to=np.bincount(events.clicks.item, minlength=events.items),
            first=first,
            last=last,
        )

    def __add__(self, other: ItemCounts) -> ItemCounts:
        return ItemCounts(
            views=self.views + other.views,
            clicks_from=self.clicks_from + other.clicks_from,
            clicks_to=self.clicks_to + other.clicks_to,
            first=np.minimum(self.first, other.first),
            last=np.maximum(self.last, other.last),
        )


def fading(age: Any, half_life: Any) -> Any:
    """What is left of a count of 1 at this age."""
    return np.exp2(-np.minimum(age / half_life, MOST_HALF_LIVES))


@dataclass(frozen=True, eq=False)
class Faded:
    """Counts as they stand at the moment `now`. They halve with each half-life after it.

    >>> (Faded(8.0, now=0, half_life=10) + Faded(1.0, now=20, half_life=10)).at(30).item()
    1.5
    """

    counts: Any
    now: int = 0
    half_life: Any = math.inf

    def at(self, now: int) -> Any:
        return self.counts if now == self.now else self.counts * fading(now - self.now, self.half_life)

    def __add__(self, other: Faded) -> Faded:
        now = max(self.now, other.now)
        return Faded(self.at(now) + other.at(now), now, self.half_life)


@dataclass(frozen=True, eq=False)
class _Part(Faded):
    """A matrix, which is transposed once however many moments it serves."""

    @cached_property
    def transposed(self) -> _Part:
        return _Part(self.counts.T.tocsr(), self.now, self.half_life)


@dataclass(frozen=True, eq=False)
class PairCounts:
    """A matrix that is kept as a few parts of falling size, so that adding to it costs what is added.

    Only parts of like size are merged, so no entry is copied more than log n times.
    """

    parts: tuple[_Part, ...]

    @classmethod
    def of(cls, matrix: sparse.csr_array, now: int = 0, half_life: float = math.inf) -> Self:
        return cls((_Part(matrix, now, half_life),))

    @classmethod
    def sum_of(cls, matrices: Iterable[sparse.csr_array]) -> PairCounts:
        return reduce(add, map(PairCounts.of, matrices))

    def __add__(self, other: PairCounts) -> PairCounts:
        parts = list(self.parts)
        for part in other.parts:
            while parts and parts[-1].counts.nnz <= 2 * part.counts.nnz + SMALL_PART:
                part = _merged(parts.pop(), part)
            parts.append(part)
        return PairCounts(tuple(parts))

    def transposed(self) -> PairCounts:
        return PairCounts(tuple(part.transposed for part in self.parts))

    def rows(self, rows: np.ndarray, now: int) -> sparse.csr_array:
        """`now` matters only to counts that fade."""
        of_parts = [part.counts[rows] for part in self.parts]
        for part, found in zip(self.parts, of_parts, strict=True):
            if part.half_life < math.inf:
                found.data *= fading(now - part.now, part.half_life)
        return reduce(add, reversed(of_parts))

    def matrix(self) -> sparse.csr_array:
        """Of counts that do not fade."""
        return reduce(add, [part.counts for part in reversed(self.parts)])


def _merged(one: _Part, other: _Part) -> _Part:
    """Pairs that have faded away are dropped, so that counts which fade do not grow with the past."""
    both = one + other
    if both.half_life < math.inf:
        both.counts.data[both.counts.data < 2.0**-FORGOTTEN] = 0
        both.counts.eliminate_zeros()
    return _Part(both.counts, both.now, both.half_life)


def are_entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether each of these cells holds a count. The matrix has sorted rows."""
    found = np.empty(len(rows), bool)
    _find_entries(
        rows_of(matrix), rows.astype(np.int64, copy=False), columns.astype(np.int64, copy=False), found
    )
    return found


@bare_kernel
def _find_entries(matrix: Rows, rows: np.ndarray, columns: np.ndarray, found: np.ndarray) -> None:
    for cell in range(len(found)):
        found[cell] = entry(matrix, rows[cell], columns[cell]) > 0
