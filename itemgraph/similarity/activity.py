"""When each item was viewed: how much lately, and for the first and last time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from itemgraph.logs.store.trails import Trails
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.timeline import UNIT, Timeline

HALF_LIVES = (1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 1024)
NEVER_VIEWED = np.iinfo(np.int64).min
LATELY = 0.2
TURNOVER = 0.1


@dataclass(frozen=True, eq=False)
class Activity:
    """For each item of an inventory.

    Attributes:
        recent: a row for each of HALF_LIVES, with the views weighed by their age. A reload does not count.
        first, last: the ticks of its first and last view, or NEVER_VIEWED.
    """

    timeline: Timeline
    recent: np.ndarray
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence, inventory: Inventory) -> Activity:
        log = evidence.required_log
        timeline = evidence.timeline
        numbers = inventory.numbers(log.ids)
        recent = np.zeros((len(HALF_LIVES), len(inventory)))
        first = np.full(len(inventory), np.iinfo(np.int64).max)
        last = np.full(len(inventory), NEVER_VIEWED)
        for items, sums, earliest, latest in log.map(_activity, evidence.workers, timeline):
            found = numbers[items]
            recent[:, found] += sums
            first[found] = np.minimum(first[found], earliest)
            last[found] = np.maximum(last[found], latest)
        return cls(timeline, recent / UNIT, np.where(last == NEVER_VIEWED, NEVER_VIEWED, first), last)

    @cached_property
    def turns_over(self) -> bool:
        """Whether many of the latest views go to items that are new."""
        is_new = self.timeline.age(self.first) < LATELY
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
    fresh = trails.session_start | trails.arrivals()
    viewed = trails.item[fresh].astype(np.intp)
    later = timeline.later(trails.time[fresh])
    sums = np.array([np.bincount(viewed, timeline.weights(one)[later], size) for one in HALF_LIVES])
    items = np.flatnonzero(last > NEVER_VIEWED)
    return items, sums[:, items], first[items], last[items]
