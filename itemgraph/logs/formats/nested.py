"""Cells that hold more than one value: lists, records, key-value lists, maps and JSON text."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.logs.ids import as_arrow, as_text, distinct, holds_any_byte, is_list, is_text, matches, trimmed

KeyPath = tuple[str, ...]
# Where Google's key-value lists keep a value, by its type.
TYPED_VALUES = ("string_value", "int_value", "double_value", "float_value")

_NUMBER = r"-?\d[\d.eE+-]*"
_QUOTED = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*")"""
# As JSON, Python and numpy write lists.
LIST_IN_TEXT = (
    rf"^\[\s*(?:(?:{_NUMBER}|{_QUOTED}|null|None)(?:[\s,]+(?:{_NUMBER}|{_QUOTED}|null|None))*\s*)?\]$"
)
_ENTRY_END = "\x1f"


def list_lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)


def lists_of(entries: pa.Array, lengths: np.ndarray) -> pa.Array:
    """The entries, in lists of these lengths."""
    return pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), entries)


def filtered_lists(lists: pa.Array, kept: np.ndarray) -> pa.Array:
    """The lists with only the entries that are kept."""
    rows = pc.list_parent_indices(lists).to_numpy()
    return lists_of(lists.flatten().filter(kept), np.bincount(rows[kept], minlength=len(lists)))


def leaf_paths(fields: Any, above: KeyPath = ()) -> list[KeyPath]:
    """The way to every column, through nested records and a list of `events`."""
    paths: list[KeyPath] = []
    for field in fields:
        path = (*above, field.name)
        kind = field.type
        if path == ("events",) and is_list(kind):
            kind = kind.value_type
        paths += leaf_paths(kind, path) if pa.types.is_struct(kind) else [path]
    return paths


def leaves(records: Any, paths: dict[int, KeyPath]) -> dict[int, pa.Array]:
    """Those columns of Arrow records. With a list of `events`, each entry becomes a row."""
    tops = {path[0]: as_arrow(records[path[0]]) for path in paths.values()}
    if "events" in tops and is_list(tops["events"].type):
        rows = pc.list_parent_indices(tops["events"])
        tops = {name: top.flatten() if name == "events" else top.take(rows) for name, top in tops.items()}
    return {column: descend(tops[path[0]], path[1:]) for column, path in paths.items()}


def descend(values: pa.Array, path: KeyPath) -> pa.Array:
    """What records hold at the end of a path, or nulls if they have no such keys."""
    for name in path:
        if not pa.types.is_struct(values.type) or values.type.get_field_index(name) < 0:
            return pa.nulls(len(values))
        values = pc.struct_field(values, [name])
    return values


@dataclass(frozen=True)
class Inside:
    """The column of what another column's cells hold at the end of a path."""

    column: int
    path: KeyPath

    @property
    def inputs(self) -> Sequence[int]:
        return [self.column]

    def values(self, inputs: Sequence[pa.Array], rows: int) -> pa.Array:
        return _inside(inputs[0], self.path)


def lists_in_text(cells: pa.Array) -> pa.Array:
    """Cells as lists of text. One that is no list is a list of itself.

    >>> lists_in_text(pa.array(["[1, 2]", "['a, b' 'c']", "[]", "d"])).to_pylist()
    [['1', '2'], ['a, b', 'c'], [''], ['d']]
    """
    cells = trimmed(cells)
    entry = r"""(?:'([^']*)'|"((?:[^"\\]|\\.)*)"|([^\s,]+))[\s,]*"""
    inner = pc.utf8_trim_whitespace(pc.utf8_slice_codeunits(cells, 1, -1))
    marked = pc.replace_substring_regex(inner, entry, r"\1\2\3" + _ENTRY_END)
    marked = pc.if_else(matches(cells, LIST_IN_TEXT), pc.utf8_rtrim(marked, _ENTRY_END), cells)
    lists = pc.split_pattern(marked, _ENTRY_END)
    if not holds_any_byte(cells, b"\\"):
        return lists
    entries = [_as_text(_parsed(f'"{entry}"')) or entry for entry in lists.flatten().to_pylist()]
    return lists_of(pa.array(entries, pa.string()), list_lengths(lists))


def _inside(cells: pa.Array, path: KeyPath) -> pa.Array:
    if not path:
        return _untyped(cells)
    if is_text(cells):
        return _in_json(cells, path)
    if pa.types.is_map(cells.type):
        cells = cells.cast(pa.list_(pa.struct({"key": cells.type.key_type, "value": cells.type.item_type})))
    if is_list(cells.type) and has_fields(cells.type.value_type, "key", "value"):
        return _inside(_looked_up(cells, path[0]), path[1:])
    if has_fields(cells.type, path[0]):
        return _inside(pc.struct_field(cells, [path[0]]), path[1:])
    if isinstance(cells, pa.ExtensionArray):  # Parquet's own type for JSON.
        return _inside(cells.storage, path)
    return pa.nulls(len(cells), pa.string())


def _in_json(cells: pa.Array, path: KeyPath) -> pa.Array:
    """Cells have no types in common, so each is parsed by itself."""
    rows, texts = distinct(cells.fill_null(""))
    found = [_as_text(_followed(_parsed(text), path)) for text in texts.to_pylist()]
    return pa.array(found, pa.string()).take(rows)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _followed(value: Any, path: KeyPath) -> Any:
    """What parsed JSON holds at the end of a path. A key may itself have dots, as in {"page.url": ...}."""
    if isinstance(value, list) and path:
        value = {str(pair.get("key")): pair.get("value") for pair in value[::-1] if isinstance(pair, dict)}
    if not isinstance(value, dict):
        return None if path else value
    if not path:
        return next((value[name] for name in TYPED_VALUES if value.get(name) is not None), None)
    dotted = ".".join(path)
    return _followed(value[dotted], ()) if dotted in value else _followed(value.get(path[0]), path[1:])


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON allows half a surrogate pair.
    return None if value is None else json.dumps(value)


def _looked_up(lists: pa.Array, key: str) -> pa.Array:
    """The value of each list's first entry with this key."""
    entries = lists.flatten()
    keys = pc.struct_field(entries, "key")
    if pa.types.is_dictionary(keys.type):
        is_wanted = pc.equal(keys.indices, keys.dictionary.index(key).cast(keys.indices.type))
    else:
        is_wanted = pc.equal(as_text(keys), key)
    wanted = pc.indices_nonzero(is_wanted).to_numpy().astype(np.int64)
    values = pc.struct_field(entries, "value")
    lengths = list_lengths(lists)
    ends = np.cumsum(lengths)
    if len(wanted) == len(lists) and ((ends - lengths <= wanted) & (wanted < ends)).all():  # One in each.
        return values.take(wanted)
    positions = np.full(len(lists), -1)
    positions[np.searchsorted(ends, wanted, side="right")[::-1]] = wanted[::-1]
    return values.take(pa.array(positions, mask=positions < 0))


def _untyped(values: pa.Array) -> pa.Array:
    """In place of a record like {"int_value": 3}, the value in it."""
    names = [name for name in TYPED_VALUES if has_fields(values.type, name)]
    if not names:
        return as_arrow(values)
    typed = [as_arrow(pc.struct_field(values, name)) for name in names]
    filled = [one for one in typed if one.null_count < len(one)] or typed[:1]
    return pc.coalesce(*map(as_text, filled))


def has_fields(kind: pa.DataType, *names: str) -> bool:
    return pa.types.is_struct(kind) and all(kind.get_field_index(name) >= 0 for name in names)
