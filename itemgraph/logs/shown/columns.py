"""Which column of a table of shown items is what, also where it is joined from another file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.machine import release_memory
from itemgraph.common.progress import stage
from itemgraph.logs.formats.columnar import Frame, Parquet
from itemgraph.logs.formats.nested import list_lengths, lists_of
from itemgraph.logs.formats.table import Derived, InputTable
from itemgraph.logs.ids import as_numbers, cast_or_none, is_list, trimmed
from itemgraph.logs.ingest.hashing import joined
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.columns import (
    FEW_ROWS_BYTES,
    USUAL,
    Roles,
    column_called,
    header_in_words,
    key,
    match_columns,
    names_of,
    usual,
)
from itemgraph.logs.schema.several_views import find_lists
from itemgraph.logs.side_tables.lists import LIST_ROLES
from itemgraph.logs.side_tables.tables import read_blocks

JOINED_SHARE = 0.5

_SHOWN_ITEM = LIST_ROLES["target"][0] | names_of(
    "shown shownitem", "items itemids itemidlist itemlist recommendations recs"
)
_PAGE = LIST_ROLES["source"][0] | names_of(
    "page context contextitem sourcepage currentitem", "pageurl pagepath pagelocation pageurlpath"
)

# In this order: `page` is the page where another column names the item, and else the item.
SHOWN_ROLES: Roles = {
    "user": USUAL["user"],
    "item": (_SHOWN_ITEM, USUAL["item"][0] - _PAGE, *USUAL["item"]),
    "page": (_PAGE,),
    "list": (names_of("impression display request list slate showing", "recommendationid"),),
    "time": (USUAL["time"][0] | names_of("", "shownat servedat impressiontime"), *USUAL["time"][1:]),
    "rank": (LIST_ROLES["rank"][0] | names_of("", "ranks place slot"),),
    "score": (LIST_ROLES["score"][0] | names_of("", "scores prediction"),),
    "clicked": (names_of("", "clicked click isclick isclicked wasclicked"), names_of("", "label")),
}
# Evaluations stack several models' lists in one table.
_MODEL = (names_of("", "model modelname algorithm algo recommender runid"),)
# What may differ between the items of one list.
OF_EACH_ITEM = ("rank", "score", "clicked")

_REMEDY = "Name its columns user or page, item, and perhaps list, time, rank, score and clicked."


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
            release_memory()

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


@dataclass(frozen=True)
class ShownTable:
    """A table, and the position of each role's column.

    Attributes:
        has_lists: each row holds a whole list.
        has_places: the order in which a list's items were shown is known.
        joins: the other files from which some columns come.
        day_first: how its dates are written, where the layout says.
    """

    table: InputTable
    columns: Mapping[str, int]
    has_lists: bool
    has_places: bool
    joins: tuple[Join, ...] = ()
    day_first: bool | None = None

    def describe(self) -> dict[str, str]:
        """The name of each role's column."""
        return {role: self.table.names[column].strip() for role, column in self.columns.items()}


def shown_roles(log_options: ReadOptions) -> Roles:
    """The usual names, and those given for the log. Its item may here be the page, so that comes last."""
    roles = dict(SHOWN_ROLES)
    for role in ("user", "time", "item"):
        if name := getattr(log_options, role):
            given = frozenset([key(name)])
            roles[role] = (*roles[role], given) if role == "item" else (given, *roles[role])
    return roles


def shown_table(table: InputTable, roles: Roles) -> ShownTable:
    """Find the columns by their names."""
    columns = _columns_by_role(table, roles)
    columns |= _fields_of_records(table, columns["item"])
    if "rank" in columns:
        columns.pop("score", None)
    if table.names[columns["item"]].strip().endswith(":token_seq"):
        for role in columns.keys() & {"item", *OF_EACH_ITEM}:
            table.convert(columns[role], words_in)
    of_each_item = [columns[role] for role in OF_EACH_ITEM if role in columns]
    has_lists = find_lists(table, columns["item"], of_each_item)
    # A model's lists are written best first, but a tracker's rows come in any order.
    is_in_order = has_lists or columns.keys() == {"user", "item"}
    if not columns.keys() & {"page", "list", "time"} and (models := usual(table, _MODEL)):
        columns["model"] = models[0]
    return ShownTable(table, columns, has_lists, is_in_order or "rank" in columns or "score" in columns)


def words_in(cells: pa.Array) -> pa.Array:
    return pc.ascii_split_whitespace(trimmed(cells))


def _columns_by_role(table: InputTable, roles: Roles) -> dict[str, int]:
    roles = dict(roles)
    keys = set(map(key, table.names))
    if keys & _SHOWN_ITEM and not keys & _PAGE:  # As in `item, recommendation`.
        roles["page"] = USUAL["item"]
    if "targetitemid" in keys and "itemid" in keys and not keys & _PAGE:
        raise ItemgraphError(
            f"In {table.name}, target_item_id could be what was shown or, as RecTools has it, the item that "
            f"the list is for. {_REMEDY}"
        )
    if keys & USUAL["item"][0] - _PAGE:  # Beside an item, this is the id of its list.
        roles["item"] = (_SHOWN_ITEM - {"recommendationid"}, *roles["item"][1:])
    found = match_columns(table, roles).require(["item"], _REMEDY)
    if not found.keys() & {"user", "page"}:
        raise ItemgraphError(
            f"{table.name} says neither to whom its items were shown nor on which page. "
            f"{header_in_words(table)}. {_REMEDY}"
        )
    return found


def _fields_of_records(table: InputTable, column: int) -> dict[str, int]:
    """LensKit saves each list as records of `item_id`, `score` and `rank`. Add a column for each field."""
    block = next(table.blocks([column], FEW_ROWS_BYTES), None) if isinstance(table, Parquet | Frame) else None
    if block is None:
        return {}
    kind = table.parse(block, [column], False)[0][column].type
    if not (is_list(kind) and pa.types.is_struct(kind.value_type)):
        return {}
    found = {}
    for role in ("item", *OF_EACH_ITEM):
        for field in kind.value_type:
            if role not in found and any(key(field.name) in names for names in SHOWN_ROLES[role]):
                name = f"{table.names[column]}.{field.name}"
                found[role] = table.add_column(name, Derived([column], partial(_field, field.name)))
    if "item" not in found:
        raise ItemgraphError(f"In {table.name}, the records in {table.names[column]!r} have no item_id.")
    return found


def _field(name: str, lists: pa.Array) -> pa.Array:
    return lists_of(pc.struct_field(lists.flatten(), [name]), list_lengths(lists))
