"""Find a log's user, item, time and category, or ask for all that are open, with the likeliest answers."""

import difflib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.common.hidden_folders import TRAIT_WORDS
from itemgraph.common.words import listed, words_of
from itemgraph.logs.formats.table import Derived, InputTable
from itemgraph.logs.ids import is_null_marker, mostly, plain_spelling
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.columns import (
    COUNTS,
    USUAL,
    Match,
    column_called,
    columns_named,
    columns_reached,
    first_rows,
    key,
    match_columns,
    usual,
)
from itemgraph.logs.schema.layouts import Layout

DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
COLUMNS_EXAMINED = 200
# What gives a role's cells away.
_CELLS = {
    "user": r"^([^@\s]+@[^@\s]+|(?i:[0-9a-f]{8}-[0-9a-f-]{27})|\d+\.\d+\.\d+\.\d+)$",
    "item": r"^(/|https?://)",
    "time": r"^(1\d{9}(\d{3}){0,3}(\.\d+)?$|\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}([T :]|$))",
}
_NO_ID_WORDS = {*TRAIT_WORDS, "agent", "title", "price", "zone"}


class LogColumns(NamedTuple):
    """`time` is no column (input order), one, or a date and either a time of day or milliseconds."""

    user: int
    item: int
    time: tuple[int, ...]
    category: int | None


def log_columns(table: InputTable, layout: Layout, options: ReadOptions) -> LogColumns:
    """By the user's name for a column, else the layout's, else a usual one."""
    roles = dict(USUAL)
    if options.ordered or (layout.ordered and options.time is None):
        del roles["time"]
    if options.categories is not None or options.category == "":
        del roles["category"]
    given = {}
    for role in roles:
        if (name := getattr(options, role)) is not None:
            given[role] = str(name)
        elif name := getattr(layout, role):
            given[role] = first_present(table, name)
    if "category" in given and options.category is None and not columns_named(table, given["category"]):
        del given["category"], roles["category"]
    time = _time_in_parts(table, given.get("time")) if "time" in roles else ()
    if time:
        del roles["time"]
        given.pop("time", None)

    match = match_columns(table, roles, given, time, own_name_wins=False)
    required = [role for role in roles if role != "category"]
    if match.faults(required):
        raise _question(match, required)
    found = match.columns
    if found["user"] == found["item"]:
        name = table.names[found["user"]]
        raise ItemgraphError(f"{named('user')} and {named('item')} both name the column {name!r}.")
    if "time" in found:
        time = _with_its_date(table, found["time"])
    return LogColumns(found["user"], found["item"], time, found.get("category"))


def first_present(table: InputTable, alternatives: str) -> str:
    """The first of a layout's names for a column that the table has."""
    names = alternatives.split("|")
    for find in (columns_named, columns_reached):
        for name in names:
            if find(table, name):
                return name
    return names[0]


def _question(match: Match, required: list[str]) -> ItemgraphError:
    """It can be answered only if every open role has a likely column."""
    table = match.table
    names = table.first_row if table.shows_names and not table.has_header else table.names
    missing = match.missing(required)
    taken = list(match.columns.values())
    choices: list[tuple[str, object]] = []
    for role in [*match.rivals, *missing]:
        column = _likely_column(table, role, match.given.get(role), taken, match.rivals.get(role))
        if column is not None:
            taken.append(column)
            name = (names if column < len(names) else table.names)[column].strip()
            choices.append((role, name if names.count(name) < 2 else column + 1))
        elif role == "time" and role not in match.given:
            choices.append(("ordered", True))
    sentences = [*match.faults(required), _remedy(table, [*missing, *match.rivals])]
    if len(choices) == len(missing) + len(match.rivals):
        return Question(" ".join(sentences), choices)
    if likely := [named(role, name) for role, name in choices if role != "ordered"]:
        sentences.append(f"Likely: {' '.join(likely)}")
    return ItemgraphError(" ".join(sentences))


def _remedy(table: InputTable, roles: list[str]) -> str:
    if {"displayid", "adid"} <= set(map(key, table.first_row)):
        return "This Outbrain file has no users or times: give page_views.csv.zip."
    remedy = f"Name {'it' if len(roles) == 1 else 'them'} with {listed([named(role) for role in roles])}"
    if not table.shows_names:
        return f"{remedy}. Without a header, give numbers or {named('format')}."
    if {"user", "time"} <= set(roles) and len(table.names) == 3 and key(table.names[2]) in COUNTS:
        return f"{remedy} or, if these are counted pairs, with {named('edge_columns', '1,2,3')}."
    if "user" in roles and usual(table, USUAL["item"]) and usual(table, USUAL["category"]):
        return f"{remedy} or, if this is a category file, give it with {named('categories')}."
    if "time" in roles:
        return f"{remedy}, or give {named('ordered', True)} if the rows are in time order."
    return f"{remedy}, or '' for none." if "category" in roles else f"{remedy}."


def _likely_column(
    table: InputTable, role: str, wanted: str | None, taken: Collection[int], rivals: list[int] | None
) -> int | None:
    """By a name like the wanted one, else by a usual word in its name, else by its cells."""
    if rivals:
        return min(rivals, key=lambda column: not key(table.names[column]).startswith(role))
    free = [column for column in range(min(len(table.names), COLUMNS_EXAMINED)) if column not in taken]
    names = table.first_row + table.names[len(table.first_row) :] if table.shows_names else table.names
    by_key = {key(names[column]): column for column in reversed(free)}
    usual_keys = frozenset().union(*USUAL[role])
    if wanted and (close := difflib.get_close_matches(key(wanted), by_key, 1, 0.75)):
        return by_key[close[0]]
    for column in free:
        words = set(words_of(names[column]))
        if words & usual_keys and not words & _NO_ID_WORDS:
            return column
    for name, column in reversed(by_key.items()):
        if difflib.get_close_matches(name, usual_keys, 1, 0.85):
            return column
    if role in _CELLS and free:
        names_are_a_row = table.shows_names and not table.has_header
        for column, cells in first_rows(table, free).items():
            if mostly(cells[int(names_are_a_row) :], _CELLS[role]):
                return column
    return None


def _time_in_parts(table: InputTable, name: str | None) -> tuple[int, ...]:
    """The columns of a time like `date+hour`, or of a table that has only a year, a month and a day."""
    if name is None:
        parts = [] if usual(table, USUAL["time"]) else _date_parts(table)
    elif "+" in name and not columns_named(table, name):
        parts = [column_called(table, part, f"Check {named('time')}.") for part in name.split("+")]
    else:
        return ()
    return tuple(parts) if len(parts) <= 2 else (_joined_date(table, parts),)


def _with_its_date(table: InputTable, time: int) -> tuple[int, ...]:
    """The time's column, after that of the date if it holds only times of day."""
    dates = usual(table, USUAL["time"][1:], [time])
    parts = _date_parts(table)[:3]
    rows = first_rows(table, [time]) if len(dates) == 1 or parts else {}
    if not (rows and mostly(rows[time], r"^\d\d?:\d\d")):
        return (time,)
    return dates[0] if len(dates) == 1 else _joined_date(table, parts), time


def _date_parts(table: InputTable) -> list[int]:
    """The columns called year, month, day and so on, if there are at least those three."""
    found = []
    for part in DATE_PARTS:
        columns = columns_named(table, part)
        if len(columns) != 1:
            break
        found += columns
    return found if len(found) >= 3 else []


def _joined_date(table: InputTable, columns: Sequence[int]) -> int:
    """Add the date's own column. Parts that their names do not tell must come from the year down."""
    names = [table.names[column].strip() for column in columns]
    by_key = dict(zip(map(key, names), columns, strict=True))
    if set(DATE_PARTS[:3]) == set(map(key, names[:3])):
        columns = [*(by_key[part] for part in DATE_PARTS[:3]), *columns[3:]]
    return table.add_column("+".join(names), Derived(columns, _dates))


def _dates(*columns: pa.Array) -> pa.Array:
    """The fourth column may be an hour or a whole time of day."""
    parts = [pc.utf8_lpad(plain_spelling(column), 2, "0") for column in columns]
    dates = pc.binary_join_element_wise(*parts[:3], "-")
    if len(parts) > 3:
        time_of_day = pc.binary_join_element_wise(*parts[3:], ":")
        time_of_day = pc.replace_substring_regex(time_of_day, r"^\d\d$", r"\0:00")
        dates = pc.binary_join_element_wise(dates, time_of_day, " ")
    for column in columns:
        dates = pc.if_else(is_null_marker(column), "", dates)
    return dates
