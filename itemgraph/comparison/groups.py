"""A group of events, its size, and how it is thinned to the size of another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from itemgraph.common.workers import Workers
from itemgraph.comparison.options import LEAST_TRANSITIONS, LEAST_USERS
from itemgraph.logs.log import Log
from itemgraph.logs.store.trails import Trails

MOST_VIEWS_PER_READER = 20
# Thinning stops this close to the size that is wanted. One busy user can be in the way, so it may draw again.
SIZE_TOLERANCE = 0.01
DRAWS = 5
BISECTIONS = 12

TOO_SMALL = "too small to judge"


@dataclass(frozen=True)
class Size:
    """`users` are those who make a transition, and `usual_views` is their median views, up to 20."""

    events: int
    items: int
    users: int
    transitions: int
    usual_views: int

    @classmethod
    def of(cls, log: Log, workers: Workers) -> Self:
        transitions = 0
        users_with_views = np.zeros(MOST_VIEWS_PER_READER + 1, np.int64)
        for more_transitions, more_users in log.map(_count, workers):
            transitions += more_transitions
            users_with_views += more_users
        users = int(users_with_views.sum())
        median = int(np.searchsorted(np.cumsum(users_with_views), users / 2))
        return cls(log.events, len(log.ids), users, transitions, median)

    @property
    def is_enough(self) -> bool:
        return self.transitions >= LEAST_TRANSITIONS and self.users >= LEAST_USERS


@dataclass(frozen=True, eq=False)
class Group:
    """`view` makes the group's events anew, so that many groups need no more memory than one."""

    name: str
    view: Callable[[], Log]
    size: Size
    since: str | None = None
    until: str | None = None


@dataclass(frozen=True)
class Contrast:
    """Two groups to compare, and the number of transitions to which both are thinned."""

    group: Group
    versus: Group
    transitions: int


@dataclass
class Design:
    """What is to be compared.

    Attributes:
        groups: all that the report lists, compared or not.
        not_compared: why, by the name of the group.
        periods: in a series, each compared period with its place in time.
    """

    groups: list[Group] = field(default_factory=list)
    contrasts: list[Contrast] = field(default_factory=list)
    not_compared: dict[str, str] = field(default_factory=dict)
    periods: dict[Group, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def compare(self, group: Group, versus: Group, most_transitions: int) -> None:
        """Add a contrast, or the reason why there can be none."""
        small = [one for one in (group, versus) if not one.size.is_enough]
        if not small:
            transitions = min(group.size.transitions, versus.size.transitions, most_transitions)
            self.contrasts.append(Contrast(group, versus, transitions))
            return
        for one in (group, versus):
            self.not_compared[one.name] = (
                TOO_SMALL if one in small else "what it would be set against is too small"
            )


def thinned(group: Group, transitions: int, seed: int, workers: Workers) -> tuple[Log, int]:
    """A view of whole users of the group with about this many transitions, and how many it has."""
    log, available = _roughly_thinned(group, transitions, seed, workers)
    best = log, available
    for draw in range(DRAWS):
        low = 0.0
        high = 1.0
        share = transitions / available
        for _ in range(BISECTIONS):
            if abs(best[1] - transitions) <= SIZE_TOLERANCE * transitions:
                return best[0].gathered(workers), best[1]
            sample = log.sample(share, seed + draw, workers)
            found = Size.of(sample, workers).transitions
            if abs(found - transitions) < abs(best[1] - transitions):
                best = sample, found
            if found < transitions:
                low = share
            else:
                high = share
            share = (low + high) / 2
    return best[0].gathered(workers), best[1]


def _roughly_thinned(group: Group, transitions: int, seed: int, workers: Workers) -> tuple[Log, int]:
    """A few times the users that are needed, so that the search for the right share walks over few events."""
    log = group.view()
    share = 2 * transitions / group.size.transitions
    while share < 0.5:
        sample = log.sample(share, seed, workers).gathered(workers)
        if (found := Size.of(sample, workers).transitions) >= transitions:
            return sample, found
        share *= 2
    return log.gathered(workers), group.size.transitions


def _count(trails: Trails) -> tuple[int, np.ndarray]:
    """The transitions, and how many of the users who make any have each number of views."""
    transitions = trails.transitions_by_user()
    views = np.minimum(trails.lengths()[transitions > 0], MOST_VIEWS_PER_READER)
    return int(transitions.sum()), np.bincount(views, minlength=MOST_VIEWS_PER_READER + 1)
