"""Make a table's plan from its header, its layout and the options."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.words import first_few
from itemgraph.logs.checks import names_people
from itemgraph.logs.formats.detection import open_table
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.jsonlines import JsonLines
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.column_finder import ROLES, ColumnFinder, first_present
from itemgraph.logs.schema.columns import (
    USUAL,
    Roles,
    columns_named,
    columns_reached,
    first_rows,
    key,
    roles_named,
    single_column,
    usual,
)
from itemgraph.logs.schema.conditions import Condition, condition_of
from itemgraph.logs.schema.event_kinds import EVENT_COLUMNS, EVENT_KEYS, EVERY_ROW, view_filter
from itemgraph.logs.schema.item_lists import find_lists
from itemgraph.logs.schema.layouts import LAYOUTS, Layout, RowFilter, recognised
from itemgraph.logs.schema.mind import add_mind_columns
from itemgraph.logs.schema.plan import Plan
from itemgraph.logs.schema.server_logs import add_apache_columns, add_w3c_columns


def log_table(file: File, options: ReadOptions) -> InputTable:
    """Open a file whose header, if it has one, names a log's columns."""
    roles = {}
    for role in ROLES:
        names = [getattr(options, role), *(getattr(layout, role) for layout in LAYOUTS.values())]
        keys = {key(part) for name in names if name for part in str(name).replace("|", "+").split("+")}
        roles[role] = (*USUAL[role], frozenset(name for name in keys if name and not name.isdecimal()))
    return open_table(file, partial(_header_score, roles=roles), options.separator, options.format)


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


def _add_columns(table: InputTable, layout: Layout, options: ReadOptions) -> None:
    """In some layouts, the roles lie in columns that must be computed."""
    if layout.name == "apache":
        add_apache_columns(table, options)
    elif layout.name == "w3c":
        add_w3c_columns(table, options)
    elif layout.name == "mind":
        add_mind_columns(table)


def _given_names(options: ReadOptions) -> list[str]:
    """The columns that the user named."""
    roles = [str(name) for role in ROLES if (name := getattr(options, role))]
    parts = [part for name in roles for part in name.split("+")]
    return parts + [condition_of(text).column for text in options.where]


def _look_for_late_keys(table: InputTable, names: Sequence[str]) -> None:
    for name in names:
        if isinstance(table, JsonLines) and not columns_reached(table, name):
            table.look_for_late_key(name.strip())


def plan_of(table: InputTable, options: ReadOptions) -> Plan:
    """Choose the columns. The clock and the kind of view come later, since all tables must agree on them."""
    layout = layout_of(table, options)
    _add_columns(table, layout, options)
    _look_for_late_keys(table, _given_names(options))
    finder = ColumnFinder(table, layout, options)
    user = finder.column("user")
    item = finder.column("item")
    if layout.name == "mind" and options.ordered:
        raise ItemgraphError(
            f"Only its times tell MIND's copies of a history apart. Drop {named('ordered')}."
        )
    is_ordered = options.ordered or (layout.ordered and options.time is None)
    time = () if is_ordered else finder.time()
    may_have_category = options.categories is None and options.category != ""
    category = None
    if may_have_category and (options.category or finder.candidates("category")):
        category = finder.column("category")
    finder.check()
    if user == item:
        raise ItemgraphError(
            f"{named('user')} and {named('item')} both name the column {table.names[user]!r}."
        )

    plan = Plan(table, layout, user, item, time, category, _conditions(table, layout, options))
    plan = replace(plan, notes=_notes(plan, options, finder.passed_over(user)))
    # The views in a list may share a time, and are in order. MIND's have times of their own.
    if layout.name != "mind" and find_lists(table, item, time):
        plan = replace(plan, layout=replace(layout, equal_times="order"))
    if layout.batch_order and time and options.time is None:
        batch_order = [column for name in layout.batch_order for column in columns_named(table, name)]
        plan = replace(plan, batch_order=tuple(batch_order))
        table.has_fixed_blocks = True
    if not (layout.views or layout.paths):
        plan = replace(plan, views=view_filter(table, plan.columns))
        if isinstance(table, JsonLines) and not usual(table, [EVENT_COLUMNS]):
            table.refuse_late_event_keys(EVENT_KEYS)
    if layout.spare_time and time and options.time is None:
        spare = set(columns_named(table, layout.spare_time)) - set(time)
        plan = replace(plan, spare_time=min(spare, default=None))
    return plan


def with_segments(plan: Plan, by: str) -> Plan:
    """The plan that also keeps the column `by`."""
    table = plan.table
    _look_for_late_keys(table, [by])
    column = single_column(table, columns_reached(table, by), repr(by), f"Check {named('by')}.")
    if column == plan.user:
        raise names_people(table.names[column])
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


def _conditions(table: InputTable, layout: Layout, options: ReadOptions) -> tuple[tuple[int, Condition], ...]:
    """The user's conditions, after those of the layout that are on other columns."""
    users = []
    for condition in map(condition_of, options.where):
        columns = columns_reached(table, condition.column)
        column = single_column(table, columns, repr(condition.column), f"Check {named('where')}.")
        users.append((column, condition))
    filters = list(layout.filters)
    if layout.views:
        filters.insert(0, RowFilter(layout.views[0], layout.views[1:], "not_a_view"))
    layouts = []
    for row_filter in filters:
        name = first_present(table, row_filter.column)
        columns = columns_named(table, name)
        if columns and columns[0] not in dict(users):
            layouts.append(
                (columns[0], Condition(name, "=", row_filter.values, row_filter.reason, any_case=True))
            )
    return (*layouts, *users)


def _notes(plan: Plan, options: ReadOptions, other_users: list[str]) -> tuple[str, ...]:
    notes = list(plan.table.notes)
    if other_users and options.user is None:
        notes.append(
            f"The user is {plan.describe()['user']}, not {' or '.join(other_users)}. --user chooses another."
        )
    if plan.layout.session_gap and plan.time and options.session_gap is None:
        notes.append(f"A pause of over {plan.layout.session_gap} ends a visit (see --session-gap).")
    return tuple(notes)
