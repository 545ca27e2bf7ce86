"""Find the column for each of a log's roles, or say in one message what is missing."""

from dataclasses import dataclass

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.words import listed
from itemgraph.logs.checks import mostly
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.columns import (
    COUNTS,
    USUAL,
    columns_named,
    columns_reached,
    first_rows,
    header_in_words,
    key,
    usual,
)
from itemgraph.logs.schema.layouts import Layout
from itemgraph.logs.schema.split_dates import date_parts, joined_date
from itemgraph.logs.schema.suggestions import likely_column

ROLES = ("user", "item", "time", "category")


@dataclass(frozen=True)
class _Fault:
    """A role with no column of the `wanted` or a usual name, or with several."""

    role: str
    wanted: str | None
    rivals: list[int]


class ColumnFinder:
    """Goes by the user's name for a column, else the layout's, else a usual one.

    A role without a column is noted, and `check` then names all such at once.
    """

    def __init__(self, table: InputTable, layout: Layout, options: ReadOptions) -> None:
        self._table = table
        self._wanted: dict[str, str] = {}
        for role in ROLES:
            if (name := getattr(options, role)) is not None:
                self._wanted[role] = str(name)
            elif name := getattr(layout, role):
                self._wanted[role] = first_present(table, name)
        self._taken = [column for name in self._wanted.values() for column in columns_reached(table, name)]
        self._faults: list[_Fault] = []

    def candidates(self, role: str) -> list[int]:
        if role in self._wanted:
            return columns_named(self._table, self._wanted[role])
        # A folder such as client=acme/ is no rival to a column in the file.
        in_file = usual(self._table, USUAL[role], self._taken + self._table.partition_columns)
        return in_file or usual(self._table, USUAL[role], self._taken)

    def column(self, role: str) -> int:
        return self._single(role, self._wanted.get(role), self.candidates(role))

    def time(self) -> tuple[int, ...]:
        """One column, or a date and a time of day."""
        table = self._table
        name = self._wanted.get("time")
        candidates = self.candidates("time")
        if name and "+" in name and not candidates:
            parts = [self._single("time", part, columns_reached(table, part)) for part in name.split("+")]
            return tuple(parts) if len(parts) == 2 or self._faults else (joined_date(table, parts),)
        if not (name or candidates) and (parts := date_parts(table)):
            return (joined_date(table, parts),)
        time = self.column("time")
        if self._faults:
            return (time,)
        dates = usual(table, USUAL["time"][1:], [time])
        parts = date_parts(table)[:3]
        if (len(dates) == 1 or parts) and self._holds_times_of_day(time):
            return dates[0] if len(dates) == 1 else joined_date(table, parts), time
        return (time,)

    def passed_over(self, user: int) -> list[str]:
        """The other columns that could have been the user."""
        any_usual_name = frozenset().union(*USUAL["user"])
        others = usual(self._table, [any_usual_name], [user, *self._taken])
        return [self._table.names[column].strip() for column in others]

    def check(self) -> None:
        if not self._faults:
            return
        table = self._table
        sentences = []
        if missing := [fault for fault in self._faults if not fault.rivals]:
            what = [f"{one.wanted!r} ({one.role})" if one.wanted else one.role for one in missing]
            sentences.append(f"{table.name} has no {listed(what, 'or')} column. {header_in_words(table)}.")
        for fault in self._faults:
            if fault.rivals:
                rivals = " or ".join(repr(table.names[column]) for column in fault.rivals)
                sentences.append(f"In {table.name}, the {fault.role} column could be {rivals}.")
        sentences.append(self._remedy())
        if suggestions := self._suggestions(missing):
            sentences.append(f"Likely: {' '.join(suggestions)}")
        raise ItemgraphError(" ".join(sentences))

    def _single(self, role: str, wanted: str | None, columns: list[int]) -> int:
        if len(columns) != 1:
            self._faults.append(_Fault(role, wanted, columns))
            return -1
        self._taken.append(columns[0])
        return columns[0]

    def _holds_times_of_day(self, column: int) -> bool:
        rows = first_rows(self._table, [column])
        return bool(rows) and mostly(rows[column], r"^\d\d?:\d\d")

    def _remedy(self) -> str:
        table = self._table
        roles = list(dict.fromkeys(fault.role for fault in self._faults))
        if {"displayid", "adid"} <= set(map(key, table.first_row)):
            return "This Outbrain file has no users or times: give page_views.csv.zip."
        options = listed([named(role) for role in roles])
        remedy = f"Name {'it' if len(roles) == 1 else 'them'} with {options}"
        if not table.shows_names:
            return f"{remedy}. Without a header, give numbers or {named('format')}."
        if {"user", "time"} <= set(roles) and len(table.names) == 3 and key(table.names[2]) in COUNTS:
            return f"{remedy} or, if these are counted pairs, with {named('edge_columns', '1,2,3')}."
        if "user" in roles and usual(table, USUAL["item"]) and usual(table, USUAL["category"]):
            return f"{remedy} or, if this is a category file, give it with {named('categories')}."
        if "time" in roles:
            return f"{remedy}, or give {named('ordered', True)} if the rows are in time order."
        return f"{remedy}, or '' for none." if "category" in roles else f"{remedy}."

    def _suggestions(self, missing: list[_Fault]) -> list[str]:
        table = self._table
        names = table.first_row if table.shows_names and not table.has_header else table.names
        taken = list(self._taken)
        suggestions = []
        for fault in missing:
            column = likely_column(table, fault.role, fault.wanted, taken)
            if column is not None:
                taken.append(column)
                name = names[column] if column < len(names) else table.names[column]
                suggestions.append(named(fault.role, name.strip()))
        return suggestions


def first_present(table: InputTable, alternatives: str) -> str:
    """The first of a layout's names for a column that the table has."""
    names = alternatives.split("|")
    for find in (columns_named, columns_reached):
        for name in names:
            if find(table, name):
                return name
    return names[0]
