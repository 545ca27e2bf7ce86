"""A group of events, its size, and how it is thinned to the size of another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.words import first_few
from itemgraph.common.workers import Workers
from itemgraph.comparison.options import LEAST_TRANSITIONS, LEAST_USERS
from itemgraph.logs.checks import names_people
from itemgraph.logs.log import Log
from itemgraph.logs.privacy import is_personal_column, is_personal_value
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


MOST_SEGMENTS = 10
# A value with fewer users may stand for one person, and is named nowhere.
LEAST_USERS_OF_A_NAME = 3
# Up to this many values, a column with a name such as `device` holds kinds and not people.
MOST_KINDS = 20

REST = "rest"
OTHERS = "other values"
BLANK = "(blank)"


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
        if segment.size.is_enough and not is_personal_value(value):
            values_of[segment] = [value]
    others = table[~table["value"].isin([values[0] for values in values_of.values()])]
    if len(others):
        names = [_name(value) for value in _nameable(others)]
        is_one_value = len(others) == len(names) == 1
        values = others["value"].tolist()
        values_of[group(names[0] if is_one_value else OTHERS, values)] = values
        if not is_one_value:
            design.notes.append(_on_gathering(len(others), names))

    design.groups = list(values_of)
    for segment, values in values_of.items():
        if len(design.groups) == 2:
            (rest,) = (other for other in design.groups if other is not segment)
        else:
            rest = group(REST, table["value"][~table["value"].isin(values)].tolist())
        design.compare(segment, rest, most_transitions)
    return design


def _on_gathering(values: int, names: list[str]) -> str:
    examples = f", such as {first_few(names, 8)}" if names else ""
    return (
        f"Gathered as “{OTHERS}”: {values:,} of the values{examples}. Each is too small to judge alone, or "
        f"not among the {MOST_SEGMENTS} largest."
    )


def _name(value: str) -> str:
    return repr(value) if value in (REST, OTHERS, BLANK) else value or BLANK


def _nameable(table: pd.DataFrame) -> list[str]:
    table = table[table["users"] >= LEAST_USERS_OF_A_NAME]
    return [value for value in table["value"][:100] if not is_personal_value(value)]


def _refuse_people(column: str, table: pd.DataFrame) -> None:
    """A column names people if its values look so, or are many and belong to one or two users each."""
    filled = table[table["value"] != ""]
    largest = filled["value"][:100]
    looks_personal = largest.map(is_personal_value).sum() > len(largest) / 2
    events_of_few = filled["events"][filled["users"] < LEAST_USERS_OF_A_NAME].sum()
    belongs_to_few = events_of_few > filled["events"].sum() / 2
    if looks_personal or (belongs_to_few and (len(filled) > MOST_KINDS or is_personal_column(column))):
        raise names_people(column)
