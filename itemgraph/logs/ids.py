"""Columns of cells as ids, text or numbers: their spellings, the marks for a missing one, and joins."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.tables import NUMBER

NULL_MARKERS = ("", "\\n", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "(not set)", "-")
# What trackers and databases write for a visitor whom they do not know.
NO_USER = (
    *NULL_MARKERS,
    *("undefined", "anonymous", "anon", "guest", "unknown", "nil", "(none)", "(null)", "[object object]"),
    *("-1", "00000000-0000-0000-0000-000000000000", 32 * "0"),
)
# Fewer, because a page may really be called None or NaN.
NO_ITEM = ("", "\\N", "NULL", "null", "(not set)")

_CACHED_BYTES = 2**17  # A copy of this size stays in the processor's cache while it is searched.
_TYPESET = {"\u00a0": " ", "\u2019": "'", " \u2013 ": " - "}
_WHOLE_WITH_POINT = r"^(-?\d+)\.0+$"

# Each way to group digits, with the mark between the groups.
_GROUPINGS = (
    (r"^-?\d{1,3}((,\d{3}){2,}(\.\d+)?|,\d{3}\.\d+)$", ","),
    (r"^-?\d{1,3}((\.\d{3}){2,}(,\d+)?|\.\d{3},\d+)$", r"\."),
    (r"^-?\d{1,3}([ '\x{a0}\x{202f}]\d{3})+([.,]\d+)?$", r"[ '\x{a0}\x{202f}]"),
)
# The numbers that a decimal of 76 digits holds, once digits far past the point are dropped.
_DECIMAL = r"^[+-]?\d{0,20}(\.\d*)?([eE][+-]?0*1?\d)?$"


def as_arrow(values: Any) -> pa.Array:
    """One plain Arrow array from any column or sequence. Values of mixed types become text."""
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    elif not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            values = pa.array([None if pd.isna(one) is True else str(one) for one in values], pa.string())
    if pa.types.is_dictionary(values.type):
        if pa.types.is_string_view(values.type.value_type):
            values = values.cast(pa.dictionary(values.type.index_type, pa.large_string()))
        values = values.cast(values.type.value_type)
    if pa.types.is_string_view(values.type):
        values = values.cast(pa.large_string())
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def as_index(ids: pa.Array) -> pd.Index:
    """Ids for pandas, to which only some versions of pyarrow hand UUIDs as UUIDs."""
    return pd.Index(ids.to_pylist() if ids.type == pa.uuid() else ids.to_pandas().rename(None))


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
        others = pc.if_else(pc.or_(whole, pc.is_nan(ids)), None, ids)
        return pc.if_else(whole, integers.cast(pa.string()), others.cast(pa.string()))
    with suppress(pa.ArrowException):
        text = ids.cast(pa.string())
        if "binary" not in str(ids.type) or not pc.utf8_is_printable(text).false_count:
            return text
    return pa.array(map(_spelled, ids.to_pylist()), pa.string())


def _spelled(value: object) -> str | None:
    """UUIDs, records and the like. Bytes that are no text are in hex, lest some be taken for padding."""
    if not isinstance(value, bytes):
        return None if value is None else str(value)
    text = value.rstrip(b"\0").decode(errors="surrogateescape")
    return text if text.isprintable() else value.hex()


def is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string())


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def trimmed(ids: Any) -> pa.Array:
    """As text without padding; empty where there is none."""
    return pc.utf8_trim_whitespace(pc.ascii_rtrim(as_text(ids).fill_null(""), "\0"))


def plain_spelling(ids: Any) -> pa.Array:
    """One spelling for each id, whatever befell it: padding, a float's `.0`, loose accents."""
    text = trimmed(ids)
    if pc.any(pc.ends_with(pc.ascii_rtrim(text, "0"), ".")).as_py():
        text = pc.replace_substring_regex(text, _WHOLE_WITH_POINT, r"\1")
    return pc.utf8_normalize(text, "NFD") if pc.string_is_ascii(text).false_count else text


def _without_typesetting(ids: pa.Array) -> pa.Array:
    """The plain spelling, also without an editor's typesetting. Only joins go so far."""
    text = plain_spelling(ids)
    for typeset, typed in _TYPESET.items() if pc.string_is_ascii(text).false_count else ():
        text = pc.replace_substring(text, typeset, typed)
    return text


def distinct(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each value's position among the distinct values, and those. There must be no nulls."""
    coded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary


def distinct_text(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """`distinct` for any column, as text that is empty for a null."""
    is_coded = pa.types.is_dictionary(values.type)  # Only computed columns are, and they have no nulls.
    return distinct(values if is_coded else as_text(values).fill_null(""))


def dictionary_coded(cells: pa.Array) -> pa.Array:
    """Text of which each value can be looked at once. A list, as Caddy gives for a header, is joined."""
    if is_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), ", ").fill_null("-")
    return pa.DictionaryArray.from_arrays(*distinct_text(cells), safe=False)


def for_each_value(function: Callable[[pa.Array], pa.Array], cells: pa.Array) -> pa.Array:
    coded = dictionary_coded(cells)
    return pa.DictionaryArray.from_arrays(coded.indices, function(coded.dictionary), safe=False)


def is_among(text: pa.Array, values: Any) -> np.ndarray:
    return pc.is_in(text, pa.array(values, pa.string())).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def mostly(values: pa.Array, pattern: str) -> bool:
    """Whether most of the first cells that are not empty match."""
    text = trimmed(values[:100])
    found = matches(text.filter(pc.not_equal(text, "")), pattern)
    return 2 * int(found.sum()) > len(found)


def fit_wildcards(text: pa.Array, patterns: Iterable[str]) -> np.ndarray:
    """Which texts fit one of the patterns, in which `*` stands for any text.

    >>> fit_wildcards(pa.array(["C12", "AC", "a.b"]), ["C*", "*.b"]).tolist()
    [True, False, True]
    """
    fit = np.zeros(len(text), np.bool_)
    for pattern in patterns:
        like = re.sub(r"[%_\\]", r"\\\g<0>", pattern).replace("*", "%")
        fit |= pc.match_like(text, like).to_numpy(zero_copy_only=False)
    return fit


def is_null_marker(values: Any, markers: tuple[str, ...] = NULL_MARKERS) -> np.ndarray:
    return is_among(pc.ascii_lower(trimmed(values)), markers)


def text_buffers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of all the strings, and the offsets in them at which each starts and the last one ends."""
    _, offset_buffer, data_buffer = text.buffers()
    width = np.int64 if pa.types.is_large_string(text.type) else np.int32
    offsets = np.frombuffer(offset_buffer or bytes(8), width)[text.offset : text.offset + len(text) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return data, offsets - offsets[0] if offsets[0] else offsets


def words_of_bytes(data: np.ndarray) -> np.ndarray:
    """A view in which `words[i]` is the eight bytes from `i` on, as one number."""
    return np.ndarray(max(len(data) - 7, 0), "<u8", data, strides=(1,))


def hold_byte(text: pa.Array, mark: bytes) -> np.ndarray:
    """Which strings hold this byte, by one search through all of them."""
    data, offsets = text_buffers(text)
    holds = np.zeros(len(text), np.bool_)
    holds[np.searchsorted(offsets, np.flatnonzero(data == ord(mark)), side="right") - 1] = True
    return holds & text.is_valid().to_numpy(zero_copy_only=False)


def holds_any_byte(text: pa.Array, marks: bytes) -> bool:
    """Whether one of these bytes stands anywhere. This is far quicker than a search of each string."""
    data = text_buffers(text)[0]
    for start in range(0, len(data), _CACHED_BYTES):
        copy = data[start : start + _CACHED_BYTES].tobytes()
        if any(mark in copy for mark in marks):
            return True
    return False


def locate(known_ids: Any, wanted_ids: Any) -> np.ndarray:
    """The position of each wanted id among the known ones, or -1. An exact match comes first.

    >>> locate([17850, 7], ["17850.0", "7", "007"]).tolist()
    [0, 1, -1]
    """
    known = as_arrow(known_ids)
    wanted = as_arrow(wanted_ids)
    if not (known.type == wanted.type and pa.types.is_integer(known.type)):
        known = as_text(known)
        wanted = as_text(wanted)
    found = _positions(known, wanted)
    missing = np.flatnonzero(found < 0)
    if len(missing) and pa.types.is_string(known.type):
        found[missing] = _positions(_without_typesetting(known), _without_typesetting(wanted.take(missing)))
    return found


def _positions(known: pa.Array, wanted: pa.Array) -> np.ndarray:
    found = pc.index_in(wanted, value_set=known, skip_nulls=True)
    return found.fill_null(-1).to_numpy().astype(np.int64)


def cast_or_none(column: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        column[:16].cast(kind)  # Arrow is slow to fail on a whole column.
        return column.cast(kind)
    except pa.ArrowException:
        return None


def as_numbers(column: pa.Array) -> np.ndarray:
    """Floats from numbers or from text, NaN where there is none."""
    numbers = cast_or_none(column, pa.float64())
    if numbers is None:
        numbers = _plain_numbers(as_text(column)).cast(pa.float64())
    values = numbers.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def decimal_steps(text: pa.Array, decimals: int, whole_only: bool) -> tuple[np.ndarray, np.ndarray]:
    """Numbers times 10^decimals, without passing through floats, and which of them could be read."""
    text = _plain_numbers(text)
    if pc.any(pc.greater(pc.binary_length(text), 18)).as_py():
        text = pc.replace_substring_regex(text, r"(\.\d{17})\d+", r"\1")
    text = pc.if_else(pc.match_substring_regex(text, _DECIMAL), text, None)
    exact = text.fill_null("0").cast(pa.decimal256(76, 36))
    cut = exact.cast(pa.decimal256(76, decimals), safe=False)
    # A decimal is four 64-bit words. It fits in the first if the others only repeat its sign.
    words = np.frombuffer(cut.buffers()[1], np.int64, 4 * len(cut)).reshape(-1, 4)
    fits = (words[:, 1:] == words[:, :1] >> 63).all(axis=1)
    fits &= text.is_valid().to_numpy(zero_copy_only=False)
    if whole_only:
        fits &= pc.equal(cut.cast(exact.type), exact).to_numpy(zero_copy_only=False)
    return words[:, 0], fits


def _plain_numbers(text: pa.Array) -> pa.Array:
    """Numbers without grouping or a decimal comma, and null for other text. 1,234 could be either."""
    text = pc.utf8_trim_whitespace(text)
    if pc.all(pc.match_substring_regex(text, NUMBER)).as_py():
        return text
    for form, mark in _GROUPINGS:
        ungrouped = pc.replace_substring_regex(text, mark, "")
        text = pc.if_else(pc.match_substring_regex(text, form), ungrouped, text)
    unclear = pc.match_substring_regex(text, r"^-?[1-9]\d{0,2},\d{3}$")
    text = pc.if_else(unclear, text, pc.replace_substring(text, ",", "."))
    return pc.if_else(pc.match_substring_regex(text, NUMBER), text, None)
