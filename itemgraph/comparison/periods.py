"""The groups of `--every`, `--at` and `--against`: spans of time, which are made equally long."""

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.workers import Workers
from itemgraph.comparison.groups import TOO_SMALL, Design, Group, Size
from itemgraph.logs.log import Log, has_dates
from itemgraph.logs.store.trails import Trails
from itemgraph.logs.time.clock import Clock, needs_unit
from itemgraph.logs.time.durations import ROUND_UNITS, SECOND, duration

MOST_PERIODS = 120
# The share of a period that the log may lack, and by which two logs may differ in length.
SLACK = 0.25
# A period with less of the median period's transitions would force all others down to its size.
LEAST_SHARE_OF_MEDIAN = 0.25
# With a clock whose step is over this share of a period, a step more or less matters.
COARSE_STEP = 0.05
TIMES_SAMPLED = 10_000
_MONTHS = re.compile(r"(\d+\.?\d*|\.\d+) *(months?|mo)\b")


def period_length(every: Any) -> int:
    """Nanoseconds. A month is 30 days, since periods must be equally long.

    >>> period_length("2 months") == period_length("60d"), period_length("week") == period_length("7d")
    (True, True)
    >>> period_length(".25month") == period_length("180h")
    True
    >>> period_length("1.month") == period_length("30d")
    True
    """
    if isinstance(every, str):
        every = re.sub(r"^(?=(hour|day|week|month)$)", "1", every.strip().lower())
        every = _MONTHS.sub(lambda match: f"{30 * float(match[1]):f}d", every)
    length = duration(every, named("every"))
    if not length:
        raise ItemgraphError(f"{named('every')} must be longer than 0.")
    return length


def series_of(log: Log, length: int, most_transitions: int, workers: Workers) -> Design:
    """Periods that end with the log, so that the latest is whole. Each is set against the one before."""
    if not _clock(log, "every").in_nanoseconds:
        raise needs_unit(named("every"))
    start, end, step = _extent(log, workers)
    if length % step and step > COARSE_STEP * length:
        raise ItemgraphError(
            f"The log's times move in steps of {step / SECOND:,g} seconds, so periods of this length would "
            f"be unequal. Give an {named('every')} that is a multiple of that."
        )
    stop = _rounded_end(end, length, step)
    count = int((stop - start) / length + SLACK)
    if not 2 <= count <= MOST_PERIODS:
        raise ItemgraphError(
            f"The log runs from {_shown(log, start)} to {_shown(log, end)}, which is {count:,} whole "
            f"periods. Give an {named('every')} that makes from 2 to {MOST_PERIODS}."
        )
    bounds = [stop - periods_back * length for periods_back in range(count, -1, -1)]
    names = _short_names([_shown(log, tick) for tick in bounds[:-1]])
    design = Design()
    for place, view in enumerate(_period_views(log, bounds, workers)):
        since, until = (_shown(log, tick) for tick in bounds[place : place + 2])
        design.groups.append(Group(names[place], view, Size.of(view(), workers), since, until))
    _note_left_out(design, log.events, "which lie in no whole period")

    sizes = [period.size.transitions for period in design.groups if period.size.is_enough]
    least = min(LEAST_SHARE_OF_MEDIAN * np.median(sizes or [0]), most_transitions)
    for place, period in enumerate(design.groups):
        if not period.size.is_enough:
            design.not_compared[period.name] = TOO_SMALL
        elif period.size.transitions < least:
            design.not_compared[period.name] = "too small beside the other periods"
        else:
            design.periods[period] = place
    transitions = min([most_transitions, *(period.size.transitions for period in design.periods)])
    for earlier, later in pairwise(design.periods):
        design.compare(later, earlier, transitions)
    if len(design.periods) == 1:
        design.not_compared[design.periods.popitem()[0].name] = "no other period is large enough"
    return design


def before_and_after(log: Log, at: Any, most_transitions: int, workers: Workers) -> Design:
    """The longest two spans of equal length that meet at this time."""
    moment = _clock(log, "at").moment(at, named("at"))
    start, end, step = _extent(log, workers)
    if not start < moment <= end - step:
        raise ItemgraphError(
            f"{named('at')} must lie within the log, which runs from {_shown(log, start)} to "
            f"{_shown(log, end - step)}, and {_shown(log, moment)} does not."
        )
    moment += (start - moment) % step  # Between two ticks of a coarse clock, one span would get a tick more.
    length = min(moment - start, end - moment)
    before = _period("before", log, moment - length, moment, workers)
    after = _period("after", log, moment, moment + length, workers)
    design = Design([before, after])
    _note_left_out(design, log.events, "so that both spans are equally long")
    design.compare(after, before, most_transitions)
    return design


def first_and_second(first: Log, second: Log, most_transitions: int, workers: Workers) -> Design:
    """Two logs. One that covers much more time than the other is cut to its latest events."""
    logs = {"first": first, "second": second}
    design = Design()
    if all(has_dates(log) for log in logs.values()):
        extents = {name: _extent(log, workers) for name, log in logs.items()}
        length = min(end - start for start, end, _ in extents.values())
        for name, (start, end, _) in extents.items():
            since = end - length if end - start > (1 + SLACK) * length else start
            design.groups.append(_period(name, logs[name], since, end, workers))
        _note_left_out(
            design, first.events + second.events, "so that both logs cover the same length of time"
        )
    else:
        for name, log in logs.items():
            design.groups.append(Group(name, partial(logs.__getitem__, name), Size.of(log, workers)))
        design.notes.append("The logs have no common clock, so they may cover different lengths of time.")
    design.compare(design.groups[1], design.groups[0], most_transitions)
    return design


def _period_views(log: Log, bounds: list[int], workers: Workers) -> list[Callable[[], Log]]:
    """Each period is cut from a copy of it and its neighbours, so that the log is not walked for each."""
    count = len(bounds) - 1
    at_once = math.isqrt(count)

    @lru_cache(maxsize=1)
    def neighbours(first: int) -> Log:
        return log.between(bounds[first], bounds[min(first + at_once, count)], workers).gathered(workers)

    def view(place: int) -> Log:
        return neighbours(place - place % at_once).between(bounds[place], bounds[place + 1], workers)

    return [partial(view, place) for place in range(count)]


def _period(name: str, log: Log, since: int, until: int, workers: Workers) -> Group:
    view = partial(log.between, since, until, workers)
    return Group(name, view, Size.of(view(), workers), _shown(log, since), _shown(log, until))


def _clock(log: Log, option: str) -> Clock:
    if log.clock is None:
        raise ItemgraphError(f"{named(option)} needs times, and this log is read in input order.")
    return log.clock


def _shown(log: Log, tick: int) -> str:
    return _clock(log, "at").show(tick)


def _short_names(times: list[str]) -> list[str]:
    """ISO times without the end that says nothing.

    >>> _short_names(["2024-01-01T00:00:00Z", "2024-01-08T00:00:00Z"])
    ['2024-01-01', '2024-01-08']
    """
    for ending in ("T00:00:00Z", ":00Z"):
        if all(time.endswith(ending) for time in times):
            return [time.removesuffix(ending) for time in times]
    return times


def _extent(log: Log, workers: Workers) -> tuple[int, int, int]:
    """The log's start and end, and its clock's step. With dates alone, it ends a day after its last date."""
    first, last = log.span(workers)
    step = math.gcd(last - first, *log.map(_common_step, workers, first)) or 1
    return first, last + step, step


def _common_step(trails: Trails, first: int) -> int:
    return int(np.gcd.reduce(trails.time[:TIMES_SAMPLED] - first, initial=0))


def _rounded_end(end: int, length: int, step: int) -> int:
    """The round time, such as a midnight, at which the last period ends."""
    unit = next((unit for unit in ROUND_UNITS.values() if length % unit == 0), 1)
    if unit <= step:
        return end
    missing = -end % unit
    return end + missing if missing <= SLACK * length else end + missing - unit


def _note_left_out(design: Design, events: int, why: str) -> None:
    left_out = events - sum(group.size.events for group in design.groups)
    if left_out > 0:
        design.notes.append(f"Left out: {left_out:,} of {events:,} events, {why}.")
