"""Tell views from other events in a table whose layout does not say which are which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.logs.formats.table import Columns, InputTable
from itemgraph.logs.ids import as_text, distinct, matches
from itemgraph.logs.schema.columns import key, names_of, usual

EVENT_COLUMNS = names_of(
    "",
    "event eventtype eventname eventaction eventkind action actiontype actionname type hittype activity "
    "activitytype behavior behaviour behaviortype behaviourtype interaction interactiontype",
)
# The same names as JSON may write them: in any case, and with any marks between their words.
EVENT_KEYS = tuple(f"(?i:{'[_ -]?'.join(name)})" for name in sorted(EVENT_COLUMNS))
_THING = "(page|screen|item|product|content|article|document|post|video|detail|detailpage)"
# What a view is called, without case or punctuation. A log is read by the first kind that it has anywhere.
VIEW_KINDS = {
    "views": f"pv|{_THING}?view(s|ed)?|view(ed)?{_THING}",
    "clicks and the like": f"{_THING}?(click|visit|read)(s|ed)?|pageload|detail",
}
EVERY_ROW = len(VIEW_KINDS)
# A column called `type` may as well hold kinds of item, as in pv, wind, hydro or detail, listing, home.
# It is taken for events only if some value has one of these words.
_EVENT_WORDS = (
    "view|click|load|event|impression|scroll|search|share|like|fav|comment|cart|basket|buy|order|purchase"
    "|transaction|checkout"
)


class BetterKind(ItemgraphError):
    """Later rows hold a better kind of view than the first rows, so the log must be read again."""


@dataclass(frozen=True)
class ViewFilter:
    """Keeps the rows that have the kind of this `rank` in any of these columns, or else `EVERY_ROW`."""

    columns: tuple[int, ...]
    rank: int = EVERY_ROW

    def ranks(self, columns: Columns) -> np.ndarray:
        """Each row's place in `VIEW_KINDS`."""
        return np.min([_ranks(columns[column]) for column in self.columns], axis=0)

    def holds(self, columns: Columns) -> np.ndarray:
        ranks = self.ranks(columns)
        if ranks.min(initial=EVERY_ROW) < self.rank:
            raise BetterKind(
                "Views come only after the first rows, and standard input cannot be read again. "
                f"Say which rows to keep, as in {named('where', 'event=view')}."
            )
        return ranks == self.rank

    def check_meaning(self, table: InputTable, columns: Columns) -> None:
        """Stop where a column called `type` would drop rows, though nothing shows that it holds events."""
        names = [table.names[column].strip() for column in self.columns]
        if self.rank == EVERY_ROW or list(map(key, names)) != ["type"]:
            return
        values = as_text(columns[self.columns[0]])
        views = values.filter(self.ranks(columns) == self.rank)
        if 0 < len(views) < len(values) and not matches(values, f"(?i){_EVENT_WORDS}").any():
            only_views = named("where", f"{names[0]}={views[0].as_py()}")
            every_row = named("where", f"{names[0]}!=")
            raise ItemgraphError(
                f"In {table.name}, the column {names[0]!r} may hold kinds of event or kinds of item. "
                f"Keep its views with {only_views}, or every row with {every_row}."
            )

    def note(self, table: InputTable) -> str:
        names = " or ".join(table.names[column].strip() for column in self.columns)
        if self.rank == EVERY_ROW:
            return f"No value of {names} means a view, so every row is kept. --where chooses among them."
        return f"Only {list(VIEW_KINDS)[self.rank]} are kept, by {names}. A --where on it chooses other rows."


def view_filter(table: InputTable, taken: Sequence[int]) -> ViewFilter | None:
    """For the event columns that are not taken. Its rank comes later, since all tables must agree on it."""
    columns = usual(table, [EVENT_COLUMNS], taken)
    return ViewFilter(tuple(columns)) if columns else None


def _ranks(column: pa.Array) -> np.ndarray:
    rows, values = distinct(as_text(column).fill_null(""))
    keys = pc.replace_substring_regex(pc.utf8_lower(values), r"[^\pL\pN]+", "")
    ranks = np.full(len(values), EVERY_ROW, np.int8)
    for rank, pattern in reversed(list(enumerate(VIEW_KINDS.values()))):
        ranks[matches(keys, f"^(?:{pattern})$")] = rank
    return ranks[rows]
