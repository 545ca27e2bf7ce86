"""The groups of `--by`: each value of a column against the rest."""

from functools import partial

import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.words import first_few
from itemgraph.common.workers import Workers
from itemgraph.comparison.groups import Design, Group, Size
from itemgraph.logs.checks import names_people
from itemgraph.logs.log import Log
from itemgraph.logs.privacy import is_personal_column, is_personal_value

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
