"""When each item was viewed: how much lately, and for the first and last time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from itemgraph.common.workers import Workers
from itemgraph.logs.log import Log
from itemgraph.logs.store.trails import Trails
from itemgraph.similarity.timeline import STRAGGLERS, UNIT, Timeline

HALF_LIVES = (1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 1024)  # As shares of the log's events.
NEVER_VIEWED = np.iinfo(np.int64).min
NEW = 0.2  # An item is new if it was first viewed within this last share of the log.
THIN_TRAFFIC = 0.1  # Of the usual.
TURNOVER = 0.1  # Items turn over if new ones get more than this share of the latest views.


@dataclass(frozen=True, eq=False)
class Activity:
    """For each item of a log, or of an inventory.

    Attributes:
        recent: a row for each of HALF_LIVES, with the views weighed by their age. A reload does not count.
        first, last: the ticks of its first and last view, or NEVER_VIEWED.
    """

    timeline: Timeline
    recent: np.ndarray
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, log: Log, workers: Workers, timeline: Timeline) -> Activity:
        recent = np.zeros((len(HALF_LIVES), len(log.ids)))
        first = np.full(len(log.ids), np.iinfo(np.int64).max)
        last = np.full(len(log.ids), NEVER_VIEWED)
        for items, sums, earliest, latest in log.map(_activity, workers, timeline):
            recent[:, items] += sums
            first[items] = np.minimum(first[items], earliest)
            last[items] = np.maximum(last[items], latest)
        first[last == NEVER_VIEWED] = NEVER_VIEWED
        return cls(timeline, recent / UNIT, first, last)

    def renumbered(self, numbers: np.ndarray, size: int) -> Activity:
        """With each item at its number, among so many. The others were never viewed."""

        def moved(values: np.ndarray, absent: int) -> np.ndarray:
            found = np.full((*values.shape[:-1], size), absent, values.dtype)
            found[..., numbers] = values
            return found

        return Activity(
            self.timeline,
            moved(self.recent, 0),
            moved(self.first, NEVER_VIEWED),
            moved(self.last, NEVER_VIEWED),
        )

    def end(self, span: int) -> int:
        """The tick of the last view that closes a busy span, and so is no stray date and in no thin tail."""
        all_but_stragglers = self.timeline.moment(STRAGGLERS)
        later = self.last[self.last > all_but_stragglers]
        is_busy = self.timeline.traffic_before(later, span) >= THIN_TRAFFIC
        return int(later[is_busy].max(initial=all_but_stragglers))

    @cached_property
    def turns_over(self) -> bool:
        """Whether many of the latest views go to items that are new."""
        is_new = self.timeline.age(self.first) < NEW
        lately = self.recent[1]
        return bool(lately[is_new].sum() > TURNOVER * lately.sum())

    @cached_property
    def trend(self) -> np.ndarray:
        """Each item's share of the views to come, roughly. Short half-lives count where items turn over."""
        recent = self.recent if self.turns_over else self.recent[:2]
        return (recent / np.maximum(recent.sum(axis=1, keepdims=True), 1e-9)).mean(axis=0)


def _activity(trails: Trails, timeline: Timeline) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The items of a part, and what it adds to each of their figures."""
    size = trails.item.max(initial=0) + 1
    first = np.full(size, np.iinfo(np.int64).max)
    last = np.full(size, NEVER_VIEWED)
    np.minimum.at(first, trails.item, trails.time)
    np.maximum.at(last, trails.item, trails.time)
    no_reload = trails.session_start | trails.arrivals()
    viewed = trails.item[no_reload].astype(np.intp)
    later = timeline.later(trails.time[no_reload])
    sums = np.array([np.bincount(viewed, timeline.weights(one)[later], size) for one in HALF_LIVES])
    items = np.flatnonzero(last > NEVER_VIEWED)
    return items, sums[:, items], first[items], last[items]
