"""Make a table's plan from its header, its layout and the options, and give all plans one clock."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.common.words import first_few
from itemgraph.logs.checks import names_people
from itemgraph.logs.formats.detection import open_table
from itemgraph.logs.formats.files import HEAD_BYTES, REPLAY_BYTES, File, Pipe
from itemgraph.logs.formats.jsonlines import JsonLines
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.ids import as_text, is_null_marker, matches, trimmed
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.columns import (
    USUAL,
    Roles,
    column_called,
    columns_named,
    columns_reached,
    first_rows,
    key,
    roles_named,
    usual,
)
from itemgraph.logs.schema.filters import (
    EVENT_COLUMNS,
    EVENT_KEYS,
    EVERY_ROW,
    Condition,
    condition_of,
    view_filter,
)
from itemgraph.logs.schema.layouts import LAYOUTS, Layout, recognised
from itemgraph.logs.schema.log_columns import first_present, log_columns
from itemgraph.logs.schema.plan import Plan
from itemgraph.logs.schema.requests import with_requests
from itemgraph.logs.schema.several_views import add_mind_columns, find_lists
from itemgraph.logs.time.clock import Clock, Period, clock_of
from itemgraph.logs.time.date_text import day_month_pairs

SAMPLE_ROWS = 1000
# What programs write for an unknown time. A sorted file starts with these, and they tell nothing.
_UNKNOWN_TIME = r"^(0|-1|4294967295)(\.0+)?$|^(0001-01-01|1900-01-01|1969-12-31|1970-01-01)"


def log_table(file: File, options: ReadOptions) -> InputTable:
    """Open a file whose header, if it has one, names a log's columns."""
    recognise = partial(_header_score, roles=_header_names(*(getattr(options, role) for role in USUAL)))
    return open_table(file, recognise, options.separator, options.format, options.log_format)


@cache
def _header_names(*given: str | None) -> Roles:
    """For each role, its usual names, the layouts' and the user's."""
    roles = {}
    for role, own in zip(USUAL, given, strict=True):
        names = [own, *(getattr(layout, role) for layout in LAYOUTS.values())]
        keys = {key(part) for name in names if name for part in str(name).replace("|", "+").split("+")}
        roles[role] = (*USUAL[role], frozenset(name for name in keys if name and not name.isdecimal()))
    return roles


def layout_of(table: InputTable, options: ReadOptions) -> Layout:
    """The table's layout, which also names the columns of a table that has no header."""
    if name := options.format or table.layout_name:
        layout = LAYOUTS[name]
    elif not table.has_header and _is_enriched_event(table.first_row):
        layout = LAYOUTS["snowplow"]
    else:
        layout = recognised(table.names)
    names_its_columns = recognised(table.names) == layout or roles_named(table.names, USUAL) >= 3
    positions = layout.positions.split(",") if layout.positions else []
    if positions and not (table.has_header and (names_its_columns or len(table.names) < len(positions))):
        if len(table.names) < len(positions):
            raise ItemgraphError(
                f"{named('format', layout.name)} has the columns {first_few(positions, 6)}, "
                f"but {table.name} has {len(table.names)}."
            )
        table.names[: len(positions)] = positions
    return layout


def plan_of(table: InputTable, options: ReadOptions) -> Plan:
    """Choose the columns. The clock and the kind of view come later, since all tables must agree on them."""
    layout = layout_of(table, options)
    if layout.name == "mind":
        if options.ordered:
            raise ItemgraphError(
                f"Only its times tell MIND's copies of a history apart. Drop {named('ordered')}."
            )
        add_mind_columns(table)
    if layout.name == "ga4" and isinstance(table, JsonLines):  # A visitor who refuses cookies has none.
        table.add_key("user_pseudo_id")
    given = [part for role in USUAL if (name := getattr(options, role)) for part in str(name).split("+")]
    _look_for(table, given + [condition_of(text).column for text in options.where])
    layout, requests = with_requests(table, layout, options)
    user, item, time, category = log_columns(table, layout, options)

    conditions = [
        (column_called(table, condition.column, f"Check {named('where')}."), condition)
        for condition in map(condition_of, options.where)
    ]
    defaults = _views_of_layout(table, layout) + (requests.filters if requests else [])
    overridden = frozenset([*dict(defaults), *usual(table, [EVENT_COLUMNS])]).intersection(dict(conditions))
    defaults = [(column, default) for column, default in defaults if column not in overridden]
    plan = Plan(
        table, layout, user, item, time, category, tuple(defaults), tuple(conditions), requests, overridden
    )
    # The views in a list may share a time, and are in order. MIND's have times of their own.
    if layout.name != "mind" and find_lists(table, item, time):
        plan = replace(plan, layout=replace(layout, equal_times="order"))
    if layout.batch_order and time and options.time is None:
        batch_order = [column for name in layout.batch_order for column in columns_named(table, name)]
        plan = replace(plan, batch_order=tuple(batch_order))
    # A path's user is its line, and a batch is ordered within its block.
    table.has_fixed_blocks |= layout.paths or bool(plan.batch_order)
    if not (layout.views or layout.paths or layout.is_servers):
        plan = replace(plan, views=view_filter(table, plan.columns))
        if isinstance(table, JsonLines) and not usual(table, [EVENT_COLUMNS]):
            table.refuse_late_event_keys(EVENT_KEYS)
    if layout.spare_time and time and options.time is None:
        spare = set(columns_named(table, layout.spare_time)) - set(time)
        plan = replace(plan, spare_time=min(spare, default=None))
    if layout.visit and options.session_gap is None:
        plan = replace(plan, visit=_filled_column(table, layout.visit))
    return plan


def with_segments(plan: Plan, by: str) -> Plan:
    """The plan that also keeps the column `by`."""
    _look_for(plan.table, [by])
    column = column_called(plan.table, by, f"Check {named('by')}.")
    if column == plan.user:
        raise names_people(plan.table.names[column])
    return replace(plan, segment=column)


def with_views(plans: Sequence[Plan], best: int = EVERY_ROW) -> list[Plan]:
    """Let all tables keep one kind of view: the best in their first rows, unless `best` is better."""
    for plan in plans:
        if plan.views and best and (rows := first_rows(plan.table, plan.views.columns)):
            best = int(plan.views.ranks(rows).min(initial=best))
            replace(plan.views, rank=best).check_meaning(plan.table, rows)
    return [replace(plan, views=replace(plan.views, rank=best)) if plan.views else plan for plan in plans]


def _header_score(cells: Sequence[str], roles: Roles) -> int:
    """An enriched event has free text in so many cells that two may well be usual names."""
    return 0 if _is_enriched_event(cells) else roles_named(cells, roles)


def _is_enriched_event(cells: Sequence[str]) -> bool:
    """Whether this is a row of Snowplow's enriched TSV."""
    columns = LAYOUTS["snowplow"].positions.split(",")
    if len(cells) != len(columns):
        return False
    return re.match(r"\d{4}-\d\d-\d\d \d\d:", cells[columns.index("collector_tstamp")]) is not None


def _look_for(table: InputTable, names: Sequence[str]) -> None:
    for name in names:
        if not columns_reached(table, name):
            table.look_for(name.strip())


def _views_of_layout(table: InputTable, layout: Layout) -> list[tuple[int, Condition]]:
    if not layout.views:
        return []
    name = first_present(table, layout.views[0])
    only_views = Condition(name, "=", layout.views[1:], "not_a_view", any_case=True)
    return [(column, only_views) for column in columns_named(table, name)[:1]]


def _filled_column(table: InputTable, alternatives: str) -> int | None:
    """The first of these columns that the first rows fill."""
    for name in alternatives.split("|"):
        for column, cells in first_rows(table, columns_reached(table, name)[:1]).items():
            if not is_null_marker(cells).all():
                return column
    return None


def notes_on(plan: Plan, options: ReadOptions) -> list[str]:
    """What the user should know of a plan's choices."""
    notes = list(plan.requests.notes) if plan.requests else []
    any_usual_name = frozenset().union(*USUAL["user"])
    others = usual(plan.table, [any_usual_name], [plan.user, plan.item, *plan.time])
    if others and options.user is None:
        names = " or ".join(plan.table.names[column].strip() for column in others)
        notes.append(f"The user is {plan.describe()['user']}, not {names}. --user chooses another.")
    if plan.visit is not None:
        notes.append(f"A new {plan.table.names[plan.visit]} ends a visit (see --session-gap).")
    elif plan.layout.session_gap and plan.time and options.session_gap is None:
        notes.append(f"A pause of over {plan.layout.session_gap} ends a visit (see --session-gap).")
    return notes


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


def _blocks_of_times(plan: Plan) -> Iterator[pa.Array]:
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
    for times in _blocks_of_times(plan):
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
        for times in _blocks_of_times(plan):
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
