"""How old an event is, counted as the share of the log that came later.

So age needs no clock, and neither quiet nights nor a stray date distort it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from itemgraph.common.arrays import places_in_runs
from itemgraph.common.workers import Workers
from itemgraph.logs.log import Log
from itemgraph.logs.store.trails import Trails

MARKS = 2**14
STRAGGLERS = 0.001  # The share of the events that may have stray dates, long after the rest.
UNIT = 2**20  # Weights are whole numbers, so that their sums do not depend on their order.
NO_TICK = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class Timeline:
    """The sorted ticks of an even sample of a log's events, and the tick of its `last` event."""

    marks: np.ndarray
    last: int

    @classmethod
    def of(cls, log: Log, workers: Workers) -> Self:
        step = max(1, log.events // MARKS)
        marks, lasts = zip(*log.map(_sampled_and_last_ticks, workers, step), strict=True)
        return cls(np.sort(np.concatenate(marks)), max(lasts))

    def later(self, ticks: np.ndarray) -> np.ndarray:
        """How many marks come after each tick."""
        return len(self.marks) - np.searchsorted(self.marks, ticks, side="right")

    def age(self, ticks: np.ndarray) -> np.ndarray:
        return self.later(ticks) / len(self.marks)

    def moment(self, age: float) -> int:
        return int(self.marks[min(int((1 - age) * len(self.marks)), len(self.marks) - 1)])

    def traffic_before(self, ticks: np.ndarray, span: int) -> np.ndarray:
        """The events in this span before each tick, as a multiple of the usual number."""
        middle_half = max(self.moment(0.25) - self.moment(0.75), 1)
        usual = len(self.marks) / 2 * min(span / middle_half, 1)
        starts = np.searchsorted(self.marks, ticks - float(span))
        return (np.searchsorted(self.marks, ticks) - starts) / usual

    def weights(self, half_life: float) -> np.ndarray:
        """What an event weighs, in UNITs, by the number of marks after it."""
        return np.rint(UNIT * 0.5 ** (np.arange(len(self.marks) + 1) / len(self.marks) / half_life))


def _sampled_and_last_ticks(trails: Trails, step: int) -> tuple[np.ndarray, int]:
    """Every step-th event of each user, from a start that the user's hash picks."""
    starts = np.flatnonzero(trails.user_start)
    ends = np.append(starts, len(trails))[1:]
    first = starts + -(trails.user % np.uint64(step)).astype(np.int64) % step
    is_sampled = first < ends
    first = first[is_sampled]
    counts = (ends[is_sampled] - first - 1) // step + 1
    sampled = np.repeat(first, counts) + step * places_in_runs(counts)
    return trails.time[sampled], int(trails.time.max(initial=NO_TICK))
