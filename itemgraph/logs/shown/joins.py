"""Columns that a table takes from another file, by a numeric key."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.progress import stage
from itemgraph.logs.formats.table import Derived, InputTable
from itemgraph.logs.ingest.vocabulary import joined
from itemgraph.logs.numbers import as_numbers, cast_or_none
from itemgraph.logs.schema.columns import column_called
from itemgraph.logs.side_tables.tables import read_blocks

JOINED_SHARE = 0.5


class Join:
    """Adds the `other` table's columns to a table. They can be read while that one is `loaded`.

    Attributes:
        columns: the position of each added column, by role.
    """

    def __init__(self, table: InputTable, other: InputTable, key: str, names: Mapping[str, str]) -> None:
        self._other = other
        self._key = downloaded_column(other, key)
        self._wanted = {role: downloaded_column(other, name) for role, name in names.items()}
        self._keys = np.empty(0)
        self._values: dict[str, pa.Array] = {}
        own_key = downloaded_column(table, key)
        self.columns = {
            role: table.add_column(f"{name} by {key}", Derived([own_key], partial(self._looked_up, role)))
            for role, name in names.items()
        }

    @contextmanager
    def loaded(self, memory: int) -> Iterator[None]:
        with stage(f"Reading {self._other.name}"):
            self._load(memory)
        try:
            yield
        finally:
            self._keys = np.empty(0)
            self._values = {}
            pa.default_memory_pool().release_unused()

    def _load(self, memory: int) -> None:
        keys = [np.empty(0)]
        pieces: dict[str, list[pa.Array]] = {role: [] for role in self._wanted}
        size = 0
        for _, columns in read_blocks(self._other, [self._key, *self._wanted.values()]):
            keys.append(as_numbers(columns[self._key]))
            size += keys[-1].nbytes
            for role, column in self._wanted.items():
                # Numbers take less room than their text. A user's id may only look like one.
                numbers = None if role == "user" else cast_or_none(columns[column], pa.int64())
                pieces[role].append(columns[column] if numbers is None else numbers)
                size += pieces[role][-1].nbytes
            if size > JOINED_SHARE * memory:
                raise ItemgraphError(
                    f"{self._other.name} must fit in half of {named('memory')}, which is {in_units(memory)}."
                )
        self._keys = np.concatenate(keys)
        self._values = {role: joined(pieces.pop(role)) for role in self._wanted}
        if not (self._keys[1:] >= self._keys[:-1]).all():
            order = np.argsort(self._keys, kind="stable")
            self._keys = self._keys[order]
            for role, values in self._values.items():
                self._values[role] = values.take(order)

    def _looked_up(self, role: str, keys: pa.Array) -> pa.Array:
        """The value for each key, or null."""
        wanted = as_numbers(keys)
        rows = np.searchsorted(self._keys, wanted)
        is_there = rows < len(self._keys)
        is_there[is_there] = self._keys[rows[is_there]] == wanted[is_there]
        return self._values[role].take(pa.array(rows, mask=~is_there))


def downloaded_column(table: InputTable, name: str) -> int:
    return column_called(table, name, "Give the file as it was downloaded.")
