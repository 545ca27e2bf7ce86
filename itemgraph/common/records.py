"""Typed results, as the plain dicts and lists that JSON holds."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import pandas as pd


def as_json(record: Any) -> Any:
    """A dataclass as a dict, all the way down. A field whose default is None is left out while it is None.

    >>> from dataclasses import make_dataclass
    >>> Share = make_dataclass("Share", ["value", ("low", float, None)])
    >>> as_json([Share(0.5, 0.4), Share(None)])
    [{'value': 0.5, 'low': 0.4}, {'value': None}]
    """
    if record is None or isinstance(record, str | int | float):
        return record
    if is_dataclass(record):
        values = ((field, getattr(record, field.name)) for field in fields(record))
        return {
            field.name: as_json(value)
            for field, value in values
            if value is not None or field.default is not None
        }
    if isinstance(record, Mapping):
        return {key: as_json(value) for key, value in record.items()}
    if isinstance(record, list | tuple):
        return [as_json(value) for value in record]
    return record


def frame_of(kind: type, rows: Sequence[Any]) -> pd.DataFrame:
    """A row for each record of this kind."""
    return pd.DataFrame([vars(row) for row in rows], columns=[field.name for field in fields(kind)])
