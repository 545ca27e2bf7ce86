"""Groups of events: their sizes, which are set against which, and the segments of `--by`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.words import listed
from itemgraph.common.workers import Workers
from itemgraph.comparison.options import LEAST_TRANSITIONS, LEAST_USERS
from itemgraph.logs.checks import names_people
from itemgraph.logs.log import Log
from itemgraph.logs.privacy import is_personal_column, is_personal_value
from itemgraph.logs.store.trails import Trails

MOST_VIEWS_PER_READER = 20
EVENTS_TIMED = 100_000
# Thinning stops this close to the size that is wanted. One busy user can be in the way, so it may draw again.
SIZE_TOLERANCE = 0.01
DRAWS = 16
BISECTIONS = 12

MOST_SEGMENTS = 10
# A value with no more users than this may stand for one person.
USERS_OF_A_PERSON = 2
# Up to this many values, a column with a name such as `device` holds kinds and not people.
MOST_KINDS = 20

REST = "rest"
OTHERS = "other values"
BLANK = "(blank)"
TOO_SMALL = "too small to judge"


@dataclass(frozen=True)
class Size:
    """How much a group holds.

    Attributes:
        users: those who make a transition.
        usual_views: their median views, up to 20.
        busy_ticks: the length of time that holds the middle four fifths of the events.
    """

    events: int
    items: int
    users: int
    transitions: int
    usual_views: int
    busy_ticks: int

    @classmethod
    def of(cls, log: Log, workers: Workers) -> Self:
        share_timed = EVENTS_TIMED / max(log.events, 1)
        transitions, users_by_views, times = zip(*log.map(_count, workers, share_timed), strict=True)
        users_so_far = np.cumsum(sum(users_by_views))
        users = int(users_so_far[-1])
        median = int(np.searchsorted(users_so_far, users / 2))
        ticks = np.concatenate(times)
        early, late = np.quantile(ticks, [0.1, 0.9]) if len(ticks) else (0, 0)
        return cls(log.events, len(log.ids), users, sum(transitions), median, int(late - early))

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


@dataclass
class Design:
    """What is to be compared.

    Attributes:
        groups: all that the report lists, compared or not.
        pairs: each group that is set against another, and that other.
        sizes: the transitions to which each group of a pair is thinned.
        not_compared: why, by the name of the group.
        periods: in a series, each compared period with its place in time.
    """

    groups: list[Group] = field(default_factory=list)
    pairs: list[tuple[Group, Group]] = field(default_factory=list)
    sizes: dict[Group, int] = field(default_factory=dict)
    not_compared: dict[str, str] = field(default_factory=dict)
    periods: dict[Group, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def compare(self, group: Group, versus: Group, most_transitions: int) -> None:
        """Add a pair, or the reason why there can be none."""
        small = [one for one in (group, versus) if not one.size.is_enough]
        if not small:
            transitions = min(group.size.transitions, versus.size.transitions, most_transitions)
            self.sizes |= {versus: transitions, group: transitions}
            self.pairs.append((group, versus))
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


def _count(trails: Trails, share_timed: float) -> tuple[int, np.ndarray, np.ndarray]:
    """The transitions, how many of the users who make any have each number of views, and some times."""
    transitions = trails.transitions_by_user()
    views = np.minimum(trails.lengths()[transitions > 0], MOST_VIEWS_PER_READER)
    users_by_views = np.bincount(views, minlength=MOST_VIEWS_PER_READER + 1)
    return int(transitions.sum()), users_by_views, trails.time[trails.of_some_users(share_timed)]


def segments_of(log: Log, column: str, most_transitions: int, workers: Workers) -> Design:
    """The largest segments that can be judged stand alone, and the others are gathered into one."""
    table = log.segments(workers)
    _refuse_people(column, table)
    if len(table) < 2:
        raise ItemgraphError(
            f"Every event has the same value in {column!r}. Give {named('by')} another column."
        )
    design = Design()
    is_blank = table["value"] == ""
    if is_blank.any() and len(table) > 2:  # Beside one other value, a blank says "not that one".
        design.notes.append(f"Left out: {table['events'][is_blank].sum():,} events with nothing in {column}.")
        table = table[~is_blank]

    def group(name: str, values: list[str]) -> Group:
        view = partial(log.segment, *values, workers=workers)
        return Group(name, view, Size.of(view(), workers))

    values_of: dict[Group, list[str]] = {}
    for value in table["value"][:MOST_SEGMENTS]:
        segment = group(_name(value), [value])
        if segment.size.is_enough:
            values_of[segment] = [value]
    others = table[~table["value"].isin([values[0] for values in values_of.values()])]
    if len(others):
        # A value that many users share names nobody. The rest are named nowhere.
        names = [_name(value) for value in others["value"][others["users"] >= LEAST_USERS]]
        is_one_value = len(others) == len(names) == 1
        values = others["value"].tolist()
        values_of[group(names[0] if is_one_value else OTHERS, values)] = values
        if not is_one_value:
            design.notes.append(_on_gathering(column, len(others), len(table), names))

    design.groups = list(values_of)
    for segment, values in values_of.items():
        if len(design.groups) == 2:
            (rest,) = (other for other in design.groups if other is not segment)
        else:
            rest = group(REST, table["value"][~table["value"].isin(values)].tolist())
        design.compare(segment, rest, most_transitions)
    return design


def _on_gathering(column: str, gathered: int, values: int, names: list[str]) -> str:
    examples = f" They include {listed(names[:5])}." if names else ""
    return (
        f"“{OTHERS}” gathers {gathered:,} of the {values:,} values of {column}: those that are too small to "
        f"judge alone, or not among the {MOST_SEGMENTS} largest.{examples}"
    )


def _name(value: str) -> str:
    return repr(value) if value in (REST, OTHERS, BLANK) else value or BLANK


def _refuse_people(column: str, table: pd.DataFrame) -> None:
    """A column names people if its values are many and belong to one or two users each.

    Where a "user" is a visit, one person has many. So a column of emails or addresses is refused too.
    """
    filled = table[table["value"] != ""]
    events_of_few = filled["events"][filled["users"] <= USERS_OF_A_PERSON].sum()
    belongs_to_few = events_of_few > filled["events"].sum() / 2
    if is_personal_column(column):
        is_address = filled["value"][:100].map(partial(is_personal_value, may_be_an_id=False))
        is_of_people = belongs_to_few or is_address.mean() > 0.5
    else:
        is_of_people = belongs_to_few and len(filled) > MOST_KINDS
    if is_of_people:
        raise names_people(column)
