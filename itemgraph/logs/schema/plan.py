"""The plan by which one table of a log is read: its layout, its column for each role, and its filters."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.logs.formats.table import Block, Columns, InputTable
from itemgraph.logs.ids import as_text, is_list, is_null_marker, trimmed
from itemgraph.logs.privacy import is_personal_column, is_personal_value
from itemgraph.logs.schema.columns import key
from itemgraph.logs.schema.filters import Condition, ViewFilter
from itemgraph.logs.schema.layouts import Layout
from itemgraph.logs.schema.requests import Requests
from itemgraph.logs.schema.several_views import nanoseconds_later, row_for_each_view, views_along_paths
from itemgraph.logs.time.clock import Clock
from itemgraph.logs.time.date_text import NO_TIME

_MILLISECONDS = Clock(numeric=True, unit="ms")


@dataclass(frozen=True)
class Plan:
    """How one table is read. Its columns are given by their positions.

    Attributes:
        time: no column (input order), one, or a date and either a time of day or milliseconds.
        spare_time: the column that counts where the time is empty.
        defaults, conditions: the layout's conditions and the user's, each with its column.
        overridden: the columns on which a condition of the user's replaces a default.
        requests: what is known of a table of web requests.
        visit: the column that tells a user's visits apart.
        views: tells views from other events, where the layout does not.
        segment: the column that is kept, to divide the log by.
        batch_order: the columns that order the events of one time.
    """

    table: InputTable
    layout: Layout
    user: int
    item: int
    time: tuple[int, ...]
    category: int | None
    defaults: tuple[tuple[int, Condition], ...]
    conditions: tuple[tuple[int, Condition], ...]
    requests: Requests | None = None
    overridden: frozenset[int] = frozenset()
    visit: int | None = None
    clock: Clock | None = None
    spare_time: int | None = None
    views: ViewFilter | None = None
    segment: int | None = None
    batch_order: tuple[int, ...] = ()

    @property
    def columns(self) -> list[int]:
        """All that must be read."""
        columns = {self.user, self.item, *self.time, self.category, self.spare_time, self.segment, self.visit}
        columns.update(self.batch_order)
        columns.update(column for column, _ in self.defaults + self.conditions)
        columns.update([self.requests.path_kind] if self.requests else ())
        columns.update(self.views.columns if self.views else ())
        return sorted(column for column in columns if column is not None)

    @property
    def is_from_a_server(self) -> bool:
        return self.requests is not None and self.requests.is_from_a_server

    @property
    def finds_robots_by_their_requests(self) -> bool:
        """Whether requests for robots.txt are kept as events, until it is known who made them."""
        requests = self.requests
        return requests is not None and requests.robot in dict(self.defaults) and self.item in requests.urls

    def describe(self) -> dict[str, str]:
        """The name of each role's column."""
        names = [name.strip() for name in self.table.names]
        described = {
            "user": "each row" if self.layout.paths else names[self.user],
            "item": names[self.item],
            "time": "+".join(names[column] for column in self.time) or "input order",
        }
        if self.category is not None:
            described["category"] = names[self.category]
        return described

    def private_conditions(self) -> set[Condition]:
        """The user's conditions whose values no report or message may hold."""
        private = set()
        for column, condition in self.conditions:
            is_about_people = column == self.user or is_personal_column(self.table.names[column])
            has_a_role = column in (self.item, self.category, *self.time)
            if is_about_people or any(is_personal_value(value, not has_a_role) for value in condition.values):
                private.add(condition)
        return private

    def read(self, block: Block, skip_bad: bool) -> tuple[Columns, int]:
        """A block's columns with a row for each event, and the number of bad rows."""
        columns, bad = self.table.read(block, self.columns, skip_bad)
        if self.spare_time is not None:
            columns[self.time[0]] = _filled(columns[self.time[0]], columns[self.spare_time])
        if self.layout.paths:
            columns = views_along_paths(block, columns, self.user, self.item)
        if is_list(columns[self.item].type):
            columns, uneven = row_for_each_view(self.table, block, columns, self.item, self.time, skip_bad)
            bad += uneven
        for column in self.time:
            if is_list(columns[column].type):  # Several times for one item are no time.
                columns[column] = as_text(columns[column])
        return columns, bad

    def time_column(self, columns: Columns) -> pa.Array:
        """The times as they are written, with a date and a time of day joined."""
        if len(self.time) == 1 or self._adds_milliseconds:
            times = columns[self.time[0]]
            return times.flatten() if is_list(times.type) else times
        day = trimmed(columns[self.time[0]])
        hour = trimmed(columns[self.time[1]])
        joined = pc.binary_join_element_wise(day, hour, " ")
        return pc.if_else(pc.or_(pc.equal(day, ""), pc.equal(hour, "")), "", joined)

    def ticks(self, columns: Columns, clock: Clock) -> np.ndarray:
        ticks = clock.ticks(self.time_column(columns))
        if self.batch_order:
            *batches, index = (columns[column] for column in self.batch_order)
            later = nanoseconds_later(columns[self.user], ticks, batches, index)
            return np.where(ticks == NO_TIME, NO_TIME, ticks + later)
        if not self._adds_milliseconds:
            return ticks
        later = _MILLISECONDS.ticks(columns[self.time[1]])
        return np.where((ticks == NO_TIME) | (later == NO_TIME), NO_TIME, ticks + later)

    @property
    def _adds_milliseconds(self) -> bool:
        return len(self.time) == 2 and key(self.table.names[self.time[1]]) == "timeframe"


def _filled(times: pa.Array, spare: pa.Array) -> pa.Array:
    empty = is_null_marker(times)
    if not empty.any():
        return times
    if times.type != spare.type:
        return pc.if_else(empty, as_text(spare), as_text(times))
    return pc.if_else(empty, spare, times)
