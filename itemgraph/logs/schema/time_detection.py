"""Find out how a log's tables write their times, from as few rows as will tell."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.logs.formats.files import HEAD_BYTES, REPLAY_BYTES, Pipe
from itemgraph.logs.ids import as_text, is_null_marker, matches, trimmed
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.columns import key
from itemgraph.logs.schema.plan import Plan
from itemgraph.logs.time.clock import Clock, Period
from itemgraph.logs.time.clock_choice import clock_of
from itemgraph.logs.time.date_text import day_month_pairs

SAMPLE_ROWS = 1000
# What programs write for an unknown time. A sorted file starts with these, and they tell nothing.
_UNKNOWN_TIME = r"^(0|-1|4294967295)(\.0+)?$|^(0001-01-01|1900-01-01|1969-12-31|1970-01-01)"


def with_clocks(plans: Sequence[Plan], options: ReadOptions) -> list[Plan]:
    """Give each plan a clock, such that ticks compare across tables."""
    timed = [plan for plan in plans if plan.time]
    if not timed:
        return list(plans)
    if len(timed) < len(plans):
        untimed = next(plan for plan in plans if not plan.time)
        raise ItemgraphError(
            f"{timed[0].table.name} has times and {untimed.table.name} has none. "
            f"Give {named('ordered', True)}."
        )
    day_first = cache(partial(_day_first, plans))
    samples = [_sample(plan) for plan in plans]
    clocks = [_clock(plan, sample, options, day_first) for plan, sample in zip(plans, samples, strict=True)]
    if not all(clock.in_nanoseconds for clock in clocks):
        if not all(clock.numeric for clock, sample in zip(clocks, samples, strict=True) if len(sample)):
            raise ItemgraphError(
                "Some files have dates, and others numbers of no evident unit. Convert one kind."
            )
        pooled = pa.concat_arrays([as_text(sample) for sample in samples])
        clocks = [_clock(plans[0], pooled, options, day_first)] * len(plans)
    for plan, clock in zip(plans, clocks, strict=True):
        other_columns = replace(plan, time=()).columns
        if clock.numeric and len(plan.time) == 1 and plan.time[0] not in other_columns:
            plan.table.integers = plan.time[0]
    return [replace(plan, clock=clock) for plan, clock in zip(plans, clocks, strict=True)]


def _clock(plan: Plan, sample: pa.Array, options: ReadOptions, day_first: Callable[[], bool | None]) -> Clock:
    layout = plan.layout
    is_layouts_own = options.time is None or key(options.time) in map(key, str(layout.time).split("|"))
    expected = None
    if layout.unit and is_layouts_own:
        expected = Clock(numeric=True, unit=layout.unit, origin=layout.origin * 10**6)
    clock = clock_of(sample, options.time_unit, options.time_format, day_first, expected)
    if layout.year:
        year = Period.between(str(layout.year), str(layout.year + 1))
        if year.holds(clock.ticks(sample)).any():  # Or else another log has borrowed the layout.
            return replace(clock, period=year)
    return clock


def _times(plan: Plan) -> Iterator[pa.Array]:
    """The time column from its start, as far as the table can be read and still be read again."""
    passed = 0
    for block in plan.table.blocks(plan.time, HEAD_BYTES):
        yield plan.time_column(plan.table.read(block, plan.time, True)[0])
        if isinstance(plan.table.file, Pipe):
            passed += len(block.data)
            if passed > REPLAY_BYTES // 8:
                return


def _sample(plan: Plan) -> pa.Array:
    """The first times that are neither empty nor, if there are any others, placeholders."""
    sample = pa.array([], pa.string())
    for times in _times(plan):
        written = times.filter(~is_null_marker(times))
        telling = written.filter(~matches(trimmed(written), _UNKNOWN_TIME))
        if len(telling):
            return telling[:SAMPLE_ROWS]
        if len(written):
            sample = written
    return sample[:SAMPLE_ROWS]


def _day_first(plans: Sequence[Plan]) -> bool | None:
    """Read on until a date shows which of its numbers is the day. None if that makes no difference."""
    example = None
    for plan in plans:
        for times in _times(plan):
            pairs = day_month_pairs(as_text(times))
            must_be_day = (pairs > 12) & (pairs <= 31) & (pairs[:, ::-1] <= 12)
            day_first, month_first = must_be_day.sum(axis=0)
            if day_first or month_first:
                return bool(day_first > month_first)
            if example is None and (pairs[:, 0] != pairs[:, 1]).any():
                example = plan.table.name, trimmed(times.filter(~is_null_marker(times)))[0].as_py()
    if example:
        name, date = example
        day_first = _pattern_of(date)
        month_first = day_first.replace("%m", "%d").replace("%d", "%m", 1)
        raise Question(
            f"{name} has dates like {quoted_cell(date)}, and none shows whether the day or the month comes "
            f"first. Give {named('time_format', day_first)} or {named('time_format', month_first)}.",
            [("time_format", day_first)],
        )
    return None


def _pattern_of(date: str) -> str:
    """How a date is written, if its day comes first.

    >>> _pattern_of("1/2/24 4:30 PM"), _pattern_of("01.02.2024 16:30:00.25+01:00")
    ('%d/%m/%y %I:%M %p', '%d.%m.%Y %H:%M:%S.%f%z')
    """
    date = re.sub(
        r"(?<=:\d\d)([.,]\d+)? ?[+-]\d\d:?\d\d$", lambda zone: re.sub(r"[+-].*", "%z", zone[0]), date
    )
    date, halves = re.subn("(?i)[ap]m", "%p", date)
    year = "%Y" if re.match(r"\D*\d+\D+\d+\D+\d{4}", date) else "%y"
    parts = iter(["%d", "%m", year, "%I" if halves else "%H", "%M", "%S", "%f"])
    return re.sub(r"\d+", lambda _: next(parts, ""), date)
