"""A log's counts up to any moment. Going on to a later moment costs only the events in between."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from itemgraph.common.arrays import places_in_runs
from itemgraph.common.workers import R, Workers
from itemgraph.graph.event_counts import Events
from itemgraph.logs.log import Log
from itemgraph.logs.store.trails import Trails

START = np.iinfo(np.int64).min
END = np.iinfo(np.int64).max

STEPS_BACK = 4  # How many earlier steps of its visit an event comes with.
MARKS = 2**16
MOST_HELD_EVENTS = 2**21
HELD_BYTES = 600  # Of the budget, for each held event: about ten times what it takes while they are sorted.
TWO_TOTALS_BYTES = 1000  # Of the budget, for each event of the log.
MOST_TOTALS = 16


@dataclass(frozen=True, eq=False)
class Timeline:
    """The sorted ticks of one in every `step` of a log's events.

    It is a clock that counts events, so it needs no dates, and neither quiet nights nor a stray date distort
    it. Up to any moment it is the same whatever comes later.
    """

    marks: np.ndarray
    step: int

    def events_until(self, ticks: Any) -> Any:
        """About how many events come at or before each tick."""
        return self.step * np.searchsorted(self.marks, ticks, side="right")

    def before(self, tick: int) -> Timeline:
        return Timeline(self.marks[: np.searchsorted(self.marks, tick)], self.step)

    def moment(self, age: float) -> int:
        """The tick after which this share of the events come."""
        return int(self.marks[min(int((1 - age) * len(self.marks)), len(self.marks) - 1)])

    def traffic_before(self, ticks: np.ndarray, span: int) -> np.ndarray:
        """The events in this span before each tick, as a multiple of the usual number."""
        middle_half = max(self.moment(0.25) - self.moment(0.75), 1)
        usual = len(self.marks) / 2 * min(span / middle_half, 1)
        starts = np.searchsorted(self.marks, ticks - float(span))
        return (np.searchsorted(self.marks, ticks) - starts) / usual


def scale_of(events: int) -> int:
    """The nearest power of two. What goes by it stays the same from one refit to the next."""
    return 2 ** round(np.log2(max(events, 1)))


class History:
    """Counts the events of a log, with `numbers[item]` for each of its items.

    A count is a function from `Events`, and any parameters, to something that can be added with `+`.
    """

    def __init__(self, log: Log, numbers: np.ndarray, items: int, workers: Workers) -> None:
        self.log = log
        self._numbering = numbers.astype(np.int32), items
        self._workers = workers
        self._timelines: dict[int, Timeline] = {}
        self._totals: dict[Hashable, list[tuple[int, Any]]] = {}
        self._held: tuple[int, int, Events] | None = None
        self._has_room_for_two = TWO_TOTALS_BYTES * log.events < workers.memory

    def timeline(self, scale: int) -> Timeline:
        """As fine as suits a log of about so many events."""
        step = max(scale // MARKS, 1)
        if step not in self._timelines:
            marks = np.concatenate(list(self.log.map(_sampled_ticks, self._workers, step)))
            self._timelines[step] = Timeline(np.sort(marks), step)
        return self._timelines[step]

    def total(self, until: int, count: Callable[..., R], *parameters: Hashable) -> R:
        """The count of all events before a tick. It goes on from an earlier total where there is one.

        The last total is kept. If there is room, so is the earliest, since a job may go over a span twice.
        """
        known = self._totals.pop((count, parameters), [])
        earlier = [(tick, total) for tick, total in known if tick <= until]
        del known
        if not earlier:
            total = self.between(START, until, count, *parameters)
        else:
            since, total = earlier[-1]
            if since < until:
                total += self.between(since, until, count, *parameters)
        earliest = earlier[:1] if self._has_room_for_two else []
        self._totals[count, parameters] = [*earliest, (until, total)]
        self._workers.tidy()
        if len(self._totals) > MOST_TOTALS:
            del self._totals[next(iter(self._totals))]
        return total

    def between(self, since: int, until: int, count: Callable[..., R], *parameters: Any) -> R:
        """The count of the events from one tick to just before another."""
        held = self._held_events(since, until)
        if held is not None:
            first, stop = np.searchsorted(held.time, [since, until])
            return count(held.only(slice(first, stop)), *parameters)
        counts = self.log.map(_counted, self._workers, since, until, self._numbering, count, parameters)
        return reduce(add, counts)

    def _held_events(self, since: int, until: int) -> Events | None:
        """As many events as may be held, in time order, among them this span's. None if it has too many."""
        if self._held and self._held[0] <= since and until <= self._held[1]:
            return self._held[2]
        timeline = self.timeline(scale_of(self.log.events))
        most = min(MOST_HELD_EVENTS, self._workers.memory // HELD_BYTES)
        last_mark = np.searchsorted(timeline.marks, since) + most // timeline.step
        stop = int(timeline.marks[last_mark]) if last_mark < len(timeline.marks) else END
        if stop < until:
            return None
        self._held = None
        events = Events.joined(list(self.log.map(_events, self._workers, since, stop, self._numbering)))
        self._held = since, stop, events.only(np.argsort(events.time))
        return self._held[2]


def _events(trails: Trails, since: int, until: int, numbering: tuple[np.ndarray, int]) -> Events:
    kept = np.flatnonzero((trails.time >= since) & (trails.time < until))
    return Events.of(trails, kept, *numbering, STEPS_BACK)


def _counted(
    trails: Trails,
    since: int,
    until: int,
    numbering: tuple[np.ndarray, int],
    count: Callable[..., R],
    parameters: tuple[Any, ...],
) -> R:
    return count(_events(trails, since, until, numbering), *parameters)


def _sampled_ticks(trails: Trails, step: int) -> np.ndarray:
    """Those of every step-th event of each user, from a start that the user's hash picks."""
    starts = np.flatnonzero(trails.user_start)
    ends = np.append(starts, len(trails))[1:]
    first = starts + -(trails.user % np.uint64(step)).astype(np.int64) % step
    is_sampled = first < ends
    first = first[is_sampled]
    counts = (ends[is_sampled] - first - 1) // step + 1
    return trails.time[np.repeat(first, counts) + step * places_in_runs(counts)]
