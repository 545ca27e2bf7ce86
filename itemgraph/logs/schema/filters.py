"""Which rows are kept: conditions on any column, and views among other kinds of event."""

import operator
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.common.tables import NUMBER
from itemgraph.logs.formats.table import Columns, InputTable
from itemgraph.logs.ids import (
    as_arrow,
    as_numbers,
    as_text,
    distinct_text,
    fit_wildcards,
    is_among,
    matches,
    plain_spelling,
)
from itemgraph.logs.schema.columns import key, names_of, usual

WHERE_NOT_MET = "where_not_met"

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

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
    "views": f"pv|{_THING}?view(s|ed)?|view(ed)?{_THING}|amplitudepageviewed|mpwebpageview",
    "clicks and the like": f"{_THING}?(click|visit|read)(s|ed)?|pageload|detail",
}
EVERY_ROW = len(VIEW_KINDS)
# A column called `type` may as well hold kinds of item, as in pv, wind, hydro or detail, listing, home.
# It is taken for events only if some value has one of these words.
_EVENT_WORDS = (
    "view|click|load|event|impression|scroll|search|share|like|fav|comment|cart|basket|buy|order|purchase"
    "|transaction|checkout"
)


@dataclass(frozen=True)
class Condition:
    """`reason` is what a row that fails it is counted under."""

    column: str
    relation: str
    values: tuple[str, ...]
    reason: str = WHERE_NOT_MET
    any_case: bool = False

    def holds(self, column: pa.Array) -> np.ndarray:
        if self.relation in _COMPARISONS:
            return _COMPARISONS[self.relation](as_numbers(as_arrow(column)), float(self.values[0]))
        if pa.types.is_boolean(column.type) and not column.null_count:
            rows = column.to_numpy(zero_copy_only=False).view(np.uint8)
            values = pa.array(["false", "true"])
        else:
            rows, values = distinct_text(column)
        values = plain_spelling(values)
        wanted = plain_spelling(self.values)
        if pa.types.is_boolean(column.type):  # Arrow writes true, and Python True.
            wanted = pc.ascii_lower(wanted)
        listed = is_among(pc.ascii_lower(values) if self.any_case else values, wanted)
        listed |= fit_wildcards(values, [one for one in wanted.to_pylist() if "*" in one])
        return (listed == (self.relation == "=")).take(rows)

    def shown(self, hide_value: bool) -> str:
        # Where the user wrote several values, the first is the whole text.
        values = self.values[0] if "," in self.values[0] else ",".join(self.values).rstrip(",")
        return f"{self.column}{self.relation}{'<hidden>' if hide_value else values}"


def condition_of(text: object) -> Condition:
    """Read a `--where`. Values are alternatives, and the whole is one too, in case it holds a comma.

    >>> condition_of("platform != 1,2").values
    ('1,2', '1', '2')
    """
    match = (
        re.fullmatch(r"([^=!<>]+)(==?|!=|<=?|>=?)(.*)", text, re.DOTALL) if isinstance(text, str) else None
    )
    if not match:
        raise ItemgraphError(f"{named('where')} takes text like platform=1,2 or event!=cart or price>=5.")
    column = match[1].strip()
    relation = match[2].replace("==", "=")
    value = match[3].strip()
    values = [value, *value.split(",")] if "," in value else [value]
    values = [re.sub(r"""^(['"])(.*)\1$""", r"\2", one.strip()) for one in values]
    if relation in _COMPARISONS and not re.match(NUMBER, value):
        raise ItemgraphError(
            f"{named('where')} on {column!r} needs a number after {relation}. "
            f"For times use {named('since')} and {named('until')}."
        )
    return Condition(column, relation, tuple(values))


class BetterKind(Question):
    """Later rows hold a better kind of view than the first rows, so the log must be read again."""


@dataclass(frozen=True)
class ViewFilter:
    """Keeps the rows that have the kind of this `rank` in any of these columns, or else `EVERY_ROW`."""

    columns: tuple[int, ...]
    rank: int = EVERY_ROW

    def ranks(self, columns: Columns) -> np.ndarray:
        """Each row's place in `VIEW_KINDS`."""
        return np.min([_ranks(columns[column]) for column in self.columns], axis=0)

    def holds(self, table: InputTable, columns: Columns, words: Counter[tuple[int, str]]) -> np.ndarray:
        """Which rows are kept. `words` counts the rows of each rank and spelling of a view."""
        rows, values = distinct_text(columns[self.columns[0]])
        value_ranks = _ranks(values)
        ranks = np.min([value_ranks[rows], *(_ranks(columns[column]) for column in self.columns[1:])], axis=0)
        best = int(ranks.min(initial=EVERY_ROW))
        if best < self.rank:
            view = values[rows[ranks.argmin()]].as_py()
            only_views = f"{table.names[self.columns[0]].strip()}={view}"
            raise BetterKind(
                "Views come only after the first rows, and standard input cannot be read again.",
                [("where", only_views)],
            )
        counts = np.bincount(rows, minlength=len(values))
        for value in np.flatnonzero(value_ranks < EVERY_ROW):
            words[int(value_ranks[value]), values[value].as_py()] += int(counts[value])
        return ranks == self.rank

    def question_on_counts(self, table: InputTable, words: Counter[tuple[int, str]]) -> Question | None:
        """Ask where views are fewer than clicks, which may then be what the site calls a page view."""
        views, clicks = (sum(words[word] for word in words if word[0] == rank) for rank in range(EVERY_ROW))
        if 0 < views < clicks:
            name = table.names[self.columns[0]].strip()
            only_views = f"{name}={','.join(value for rank, value in sorted(words) if rank == 0)}"
            both = f"{name}={','.join(value for _, value in sorted(words))}"
            return Question(
                f"By {name}, {views:,} rows are views and {clicks:,} are clicks or the like. Which of them "
                f"show a page? {named('where', only_views)} keeps the views, and "
                f"{named('where', both)} both.",
                [("where", both)],
            )
        return None

    def check_meaning(self, table: InputTable, columns: Columns) -> None:
        """Stop where a column called `type` would drop rows, though nothing shows that it holds events."""
        names = [table.names[column].strip() for column in self.columns]
        if self.rank == EVERY_ROW or list(map(key, names)) != ["type"]:
            return
        values = as_text(columns[self.columns[0]])
        views = values.filter(self.ranks(columns) == self.rank)
        if 0 < len(views) < len(values) and not matches(values, f"(?i){_EVENT_WORDS}").any():
            only_views = named("where", f"{names[0]}={views[0].as_py()}")
            every_row = f"{names[0]}=*"
            raise Question(
                f"In {table.name}, the column {names[0]!r} may hold kinds of event or kinds of item. "
                f"Keep its views with {only_views}, or every row with {named('where', every_row)}.",
                [("where", every_row)],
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
    rows, values = distinct_text(column)
    keys = pc.replace_substring_regex(pc.utf8_lower(values), r"[^\pL\pN]+", "")
    ranks = np.full(len(values), EVERY_ROW, np.int8)
    for rank, pattern in reversed(list(enumerate(VIEW_KINDS.values()))):
        ranks[matches(keys, f"^(?:{pattern})$")] = rank
    return ranks[rows]
