"""When a backtest makes its lists, and which clicks each set of them meets."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from itemgraph.logs.time.durations import DAY, HOUR, MINUTE, evenly_spread, tenth, window_starts
from itemgraph.similarity.history import END

INTERVALS = (15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY)
MOST_WINDOWS = 5000
GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread more evenly over the unit than random numbers do.


@dataclass(frozen=True, eq=False)
class Schedule:
    """The ticks at which lists are made, and those from which they meet no more clicks.

    Attributes:
        period: the ticks for which lists are served; None for one fit, or where there is no clock.
        intervals: for staggered fits, the times between rebuilds whose hit rates they tell.
    """

    starts: np.ndarray
    stops: np.ndarray
    period: int | None = None
    intervals: tuple[int, ...] = ()

    @classmethod
    def once(cls, split: int) -> Schedule:
        return cls(np.array([split]), np.array([END]))

    @classmethod
    def replay(
        cls, split: int, end: int, period: int, ticks: np.ndarray, most: int | None = None
    ) -> Schedule:
        """A refit at the split and after each period, where a click comes before the next.

        Clicks after the `end` meet the last lists. Of too many refits, an even spread is kept.
        """
        starts = window_starts(np.minimum(ticks, end), split, period)
        kept = evenly_spread(starts, most or MOST_WINDOWS)
        return cls(kept, np.append(kept[:-1] + period, END), period)

    @classmethod
    def tenths(cls, split: int, ticks: np.ndarray, has_clock: bool) -> Schedule:
        """Ten periods of one length or, with no clock, of equally many clicks."""
        last = int(ticks[-1])
        if has_clock:
            return cls.replay(split, last, tenth(last - split), ticks)
        starts = np.unique([split, *ticks[np.arange(1, 10) * len(ticks) // 10].tolist()])
        return cls(starts, np.append(starts[1:], END))

    @classmethod
    def staggered(cls, split: int, end: int, intervals: list[int], fits: int) -> Schedule:
        """Fits at all hours of the day, each of which meets the clicks of the longest interval after it.

        They begin that long before the split, so that the first clicks meet old lists as often as the last
        do. Their moments go by the calendar, so a later split moves few of them.
        """
        longest = intervals[-1]
        period = max(one for one in intervals if one <= DAY)
        first = split - longest
        unit = period // 96
        step = -(-(end - first) // (fits * unit)) * unit
        turns = np.arange(first // step, end // step + 1)
        starts = turns * step + (turns * GOLDEN % 1 * step).astype(np.int64)
        starts = starts[(starts >= first) & (starts <= end)]
        return cls(starts, np.minimum(starts + longest, end + 1), period, tuple(intervals))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def lifetime(self) -> float | None:
        """As `Engine.fitted` takes it."""
        return np.inf if self.period is None and len(self) == 1 else self.period

    def windows(self, ticks: np.ndarray, within: int | None = None) -> list[slice]:
        """For each fit, the sorted ticks that it meets; of staggered fits, those `within` so long of it."""
        stops = np.minimum(self.stops, self.starts + within) if within and self.intervals else self.stops
        firsts = np.searchsorted(ticks, self.starts).tolist()
        return list(map(slice, firsts, np.searchsorted(ticks, stops).tolist()))

    def only_with(self, ticks: np.ndarray) -> Schedule:
        """Without the fits that meet none of these ticks. If none is served, one fit meets all."""
        if not any(window.stop > window.start for window in self.windows(ticks, self.period)):
            return Schedule.once(int(ticks[0]))
        is_met = [window.stop > window.start for window in self.windows(ticks)]
        return replace(self, starts=self.starts[is_met], stops=self.stops[is_met])


def freshness_intervals(span: int) -> list[int]:
    """The times between rebuilds that a test of this length can tell about."""
    return [interval for interval in INTERVALS if interval <= span]
