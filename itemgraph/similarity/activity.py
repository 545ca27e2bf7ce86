"""When each item was viewed: how much lately, and for the first and last time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from itemgraph.graph.event_counts import FORGOTTEN, NEVER_VIEWED, Events, Faded, fading
from itemgraph.similarity.history import Timeline

LEVELS = 7  # Half-lives, from a quarter of the log's events down, each a quarter of the one before.
LASTING_LEVELS = 2  # Where items stay, only the longest tell what is to come.
STRAGGLERS = 0.001  # The share of the events that may have stray dates, long after the rest.
THIN_TRAFFIC = 0.1  # Of the usual.
# An item has risen if it has this many times its usual share of the latest views, and so many views more.
RISE = 2
CHANCE_VIEWS = 2
TURNOVER = 0.1  # Items turn over if those that have risen get more than this share of the latest views.


@dataclass(frozen=True, eq=False)
class Activity:
    """For each item of an inventory.

    Attributes:
        timeline: it ends where the evidence does.
        recent: a row for each half-life, with the views weighed by their age. A reload does not count.
        views: all of them.
        first, last: the ticks of its first and last view, or NEVER_VIEWED.
    """

    timeline: Timeline
    recent: np.ndarray
    views: np.ndarray
    first: np.ndarray
    last: np.ndarray

    def padded(self, size: int) -> Activity:
        """With items that were never viewed, up to so many."""
        more = size - len(self.first)
        if not more:
            return self
        return replace(
            self,
            recent=np.pad(self.recent, ((0, 0), (0, more))),
            views=np.pad(self.views, (0, more)),
            first=np.pad(self.first, (0, more), constant_values=NEVER_VIEWED),
            last=np.pad(self.last, (0, more), constant_values=NEVER_VIEWED),
        )

    def events_since(self, ticks: np.ndarray) -> np.ndarray:
        return len(self.timeline.marks) * self.timeline.step - self.timeline.events_until(ticks)

    def end(self, span: int) -> int:
        """The tick of the last view that closes a busy span, and so is no stray date and in no thin tail."""
        all_but_stragglers = self.timeline.moment(STRAGGLERS)
        later = self.last[self.last > all_but_stragglers]
        is_busy = self.timeline.traffic_before(later, span) >= THIN_TRAFFIC
        return int(later[is_busy].max(initial=all_but_stragglers))

    @cached_property
    def turns_over(self) -> bool:
        """Whether many of the latest views go to items that have risen. A few hours of news show that."""
        lately = self.recent[1]
        usual = self.views * (lately.sum() / self.views.sum())
        has_risen = lately > RISE * usual + CHANCE_VIEWS
        return bool(lately[has_risen].sum() > TURNOVER * lately.sum())

    @cached_property
    def trend(self) -> np.ndarray:
        """Each item's share of the views to come, roughly. Short half-lives count where items turn over."""
        return (self.shares if self.turns_over else self.shares[:LASTING_LEVELS]).mean(axis=0)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each item's share of the `recent` views."""
        return self.recent / np.maximum(self.recent.sum(axis=1, keepdims=True), 1e-9)


def half_lives(scale: int) -> np.ndarray:
    """In events, for a log of about so many."""
    return scale / 4.0 ** np.arange(1, LEVELS + 1)


def recent_views(events: Events, timeline: Timeline, scale: int) -> Faded:
    """A row for each half-life."""
    item = events.item[~events.is_reload]
    clock = timeline.events_until(events.time[~events.is_reload])
    now = int(clock.max(initial=0))
    age = now - clock
    views = np.empty((LEVELS, events.items))
    for level, half_life in enumerate(half_lives(scale)):
        remembered = age < 2 * FORGOTTEN * half_life  # Older ones do not show even in the faintest count.
        item = item[remembered]
        age = age[remembered]
        views[level] = np.bincount(item, fading(age, half_life), events.items)
    return Faded(views, now, half_lives(scale)[:, np.newaxis])
