"""Which of a log's events a view keeps: a span of time, drawn users, and values of the kept column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.jit import mix
from itemgraph.common.words import first_few
from itemgraph.logs.ids import locate, plain_spelling
from itemgraph.logs.store.trails import Trails
from itemgraph.logs.time.clock import LATEST

SKETCH_STEP = 256


@dataclass(frozen=True)
class UserDraw:
    """The users whose random number, between 0 and 1, is at least `low` and less than `high`."""

    seed: int
    low: float
    high: float


@dataclass(frozen=True)
class Selection:
    """The default keeps everything. Ticks run from `since` to just before `until`."""

    since: int | None = None
    until: int | None = None
    draws: tuple[UserDraw, ...] = ()
    segments: frozenset[int] | None = None

    def from_tick(self, tick: int) -> Self:
        return replace(self, since=tick if self.since is None else max(tick, self.since))

    def before_tick(self, tick: int) -> Self:
        return replace(self, until=tick if self.until is None else min(tick, self.until))

    def with_draw(self, draw: UserDraw) -> Self:
        return replace(self, draws=(*self.draws, draw))

    def in_segments(self, segments: frozenset[int]) -> Self:
        return replace(self, segments=segments if self.segments is None else segments & self.segments)

    def tests(self, trails: Trails) -> Iterator[tuple[str, np.ndarray]]:
        """Which events pass each test, with the reason under which the others are counted."""
        if self.segments is not None and trails.segment is not None:
            wanted = np.array(list(self.segments), np.int64)
            yield "where_not_met", np.isin(trails.segment, wanted, kind="table")
        if self.since is not None:
            yield "outside_time_window", trails.time >= self.since
        if self.until is not None:
            yield "outside_time_window", trails.time < self.until
        if self.draws:
            yield "not_in_sample", np.repeat(self._drawn(trails.user), trails.lengths())

    def of(self, trails: Trails) -> Trails:
        passed = [events for _, events in self.tests(trails)]
        return trails.only(np.logical_and.reduce(passed)) if passed else trails

    def _drawn(self, users: np.ndarray) -> np.ndarray:
        drawn = np.ones(len(users), np.bool_)
        for depth, draw in enumerate(self.draws):
            # The depth makes a draw independent of those before it, even with the same seed.
            salt = np.random.SeedSequence([depth, draw.seed]).generate_state(1, np.uint64)
            number = (mix(users ^ salt) >> np.uint64(11)) * 2.0**-53
            drawn &= (number >= draw.low) & (number < draw.high)
        return drawn


EVERYTHING = Selection()


@dataclass(frozen=True)
class KeptColumn:
    """A column that divides a log. A segment's number is its place in `values`, which are sorted."""

    name: str
    values: list[str]

    @classmethod
    def of(cls, name: str, cells: pa.Array) -> tuple[Self, np.ndarray]:
        """The column with these cells, and each cell's segment. Cells match as they do in `--where`."""
        plain = plain_spelling(cells)
        values = plain.unique().sort()
        return cls(name, values.to_pylist()), locate(values, plain).astype(np.int32)

    def numbers(self, values: tuple[object, ...]) -> frozenset[int]:
        written = plain_spelling([self._written(value) for value in values])
        numbers = locate(pa.array(self.values, pa.string()), written)
        if (numbers < 0).any():
            absent = first_few([repr(one) for one, number in zip(values, numbers, strict=True) if number < 0])
            raise ItemgraphError(f"No event has {absent} in the column {self.name!r}.")
        return frozenset(numbers.tolist())

    def condition(self, segments: frozenset[int]) -> str | None:
        """The `--where` that keeps these segments, unless a value has a comma, a quote or a wildcard."""
        values = [self.values[number] for number in sorted(segments)]
        is_plain = not set("".join(values)) & set(",'\"*") and not set(self.name) & set("=!<>")
        return f"{self.name}={','.join(values)}" if values and is_plain else None

    def _written(self, value: object) -> str:
        """A column of booleans has true, where a CSV file may have True."""
        text = str(value)
        is_boolean = isinstance(value, bool | np.bool_)
        return text.lower() if is_boolean and text not in self.values else text


def segment_sizes(trails: Trails, segments: int) -> np.ndarray:
    """Each segment's events, and in a second row its users."""
    assert trails.segment is not None, "the log keeps a column"
    owner = np.cumsum(trails.user_start)
    # Most users stay in one segment, so few events are left to sort.
    enters = trails.user_start.copy()
    enters[1:] |= trails.segment[1:] != trails.segment[:-1]
    visits = np.sort(owner[enters] * segments + trails.segment[enters])
    visits = visits[np.diff(visits, prepend=-1) > 0]
    events = np.bincount(trails.segment, minlength=segments)
    return np.array([events, np.bincount(visits % segments, minlength=segments)])


def tick_at(rank: int, walk: Callable[..., Iterator[Any]]) -> int:
    """`walk(function, *shared)` yields `function(trails, *shared)` for each piece of the log."""
    # Every 256th time of each piece brackets the answer, so that only the times nearby are collected.
    sketches = list(walk(_sketch))
    marks = np.concatenate([[-LATEST], np.sort(np.concatenate(sketches)), [LATEST]])
    low, high = marks.take([rank // SKETCH_STEP - len(sketches), rank // SKETCH_STEP + 1], mode="clip")

    earlier, ticks, counts = zip(*walk(_between, low, high), strict=True)
    nearby = np.concatenate(ticks)
    order = np.argsort(nearby)
    events_so_far = sum(earlier) + np.cumsum(np.concatenate(counts)[order])
    return int(nearby[order][np.searchsorted(events_so_far, rank, side="right")])


def _sketch(trails: Trails) -> np.ndarray:
    return np.sort(trails.time)[SKETCH_STEP - 1 :: SKETCH_STEP].copy()


def _between(trails: Trails, low: int, high: int) -> tuple[int, np.ndarray, np.ndarray]:
    """How many events lie before `low`, and the ticks from there to `high` with their counts."""
    nearby = trails.time[(trails.time >= low) & (trails.time <= high)]
    ticks, counts = np.unique(nearby, return_counts=True)
    return int(np.count_nonzero(trails.time < low)), ticks, counts
