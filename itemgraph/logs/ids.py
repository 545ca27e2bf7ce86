"""Ids as text, and the one place where ids from two sources are joined."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_WHOLE_WITH_POINT = r"^(-?\d+)\.0+$"


def as_arrow(values: Any) -> pa.Array:
    """One plain Arrow array from any column or sequence. Values of mixed types become text."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            values = pa.array([None if pd.isna(one) is True else str(one) for one in values], pa.string())
    if pa.types.is_dictionary(values.type):
        if pa.types.is_string_view(values.type.value_type):
            values = values.cast(pa.dictionary(values.type.index_type, pa.large_string()))
        values = values.cast(values.type.value_type)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def as_text(ids: Any) -> pa.Array:
    """Ids of any type as Arrow strings. A whole float is written as the integer that it stands for.

    >>> as_text([17850.0, 1e15, 2.5]).to_pylist()
    ['17850', '1000000000000000', '2.5']
    """
    ids = as_arrow(ids)
    if pa.types.is_floating(ids.type):
        ids = ids.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(ids), ids), pc.less(pc.abs(ids), 2.0**63))
        integers = pc.if_else(whole, ids, 0.0).cast(pa.int64(), safe=False)
        return pc.if_else(whole, integers.cast(pa.string()), ids.cast(pa.string()))
    try:
        return ids.cast(pa.string())
    except pa.ArrowException:  # UUIDs, raw bytes and the like.
        return pa.array([None if one is None else str(one) for one in ids.to_pylist()], pa.string())


def plain_spelling(text: pa.Array) -> pa.Array:
    """Undo what exports do to an id: padding, and the `.0` of a column that once held floats."""
    text = pc.utf8_trim_whitespace(text)
    if pc.any(pc.match_substring(text, ".0")).as_py():
        return pc.replace_substring_regex(text, _WHOLE_WITH_POINT, r"\1")
    return text


def locate(known_ids: Any, wanted_ids: Any) -> np.ndarray:
    """The position of each wanted id among the known ones, or -1. An exact match comes first.

    >>> locate([17850, 7], ["17850.0", "7", "007"]).tolist()
    [0, 1, -1]
    """
    known, wanted = as_arrow(known_ids), as_arrow(wanted_ids)
    if not (known.type == wanted.type and pa.types.is_integer(known.type)):
        known, wanted = as_text(known), as_text(wanted)
    found = _positions(known, wanted)
    missing = np.flatnonzero(found < 0)
    if len(missing) and pa.types.is_string(known.type):
        found[missing] = _positions(_loose(known), _loose(wanted.take(missing)))
    return found


def _loose(text: pa.Array) -> pa.Array:
    """Accents too have two spellings, which look the same."""
    text = plain_spelling(text)
    return text if pc.all(pc.string_is_ascii(text)).as_py() else pc.utf8_normalize(text, "NFD")


def _positions(known: pa.Array, wanted: pa.Array) -> np.ndarray:
    found = pc.index_in(wanted, value_set=known, skip_nulls=True)
    return found.fill_null(-1).to_numpy().astype(np.int64)
