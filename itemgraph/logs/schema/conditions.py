"""Conditions on any column of a row."""

import operator
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.tables import NUMBER
from itemgraph.logs.ids import as_arrow, distinct_text, fit_wildcards, is_among, plain_spelling
from itemgraph.logs.numbers import as_numbers

WHERE_NOT_MET = "where_not_met"

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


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
