"""The tables of a catalogue's rules: what is available or in stock, what is blocked, and what is pinned."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.progress import notes
from itemgraph.common.words import listed
from itemgraph.logs.formats.columnar import is_frame
from itemgraph.logs.formats.delimited import Delimited
from itemgraph.logs.formats.detection import Empty
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.ids import NO_ITEM, as_arrow, as_numbers, is_among, trimmed
from itemgraph.logs.privacy import quotable
from itemgraph.logs.schema.columns import USUAL, Roles, key, names_of, usual
from itemgraph.logs.side_tables.lists import LIST_ROLES
from itemgraph.logs.side_tables.tables import (
    ITEM,
    columns_of,
    files_of,
    ids_of,
    read_blocks,
    read_ids,
    tables_of,
)

_AVAILABLE: Roles = {"item": ITEM, "category": (*USUAL["category"], names_of("", "producttype"))}
_PAIRS: Roles = {role: LIST_ROLES[role] for role in ("source", "target")}
_PINS: Roles = {**_PAIRS, "place": (names_of("", "place slot"), *LIST_ROLES["rank"])}

_IN_STOCK = names_of(
    "",
    "stock instock isinstock stockstatus stocklevel stockcount stockquantity stockqty quantity qty "
    "inventory inventoryquantity variantinventoryqty onhand quantityonhand unitsinstock "
    "available isavailable availability availablequantity active isactive published ispublished",
)
_SOLD_OUT = names_of("", "outofstock soldout unavailable discontinued")

_YES = names_of("", "true t yes y instock available preorder backorder onbackorder limitedavailability")
_NO = names_of("", "false f no n outofstock soldout unavailable notavailable discontinued")


def read_available(source: Any) -> pd.DataFrame:
    """`item`, and its `category` or "". An item has a row for each of its categories.

    Rows that the table itself marks as out of stock are left out.
    """
    frames = []
    for table in _tables(source, _AVAILABLE):
        if isinstance(table, pa.Array):
            frames.append(_frame(item=table))
            continue
        if not table.has_header:
            raise ItemgraphError(f"{table.name} has several columns. Name them, such as item and category.")
        frames.append(_rows_in_stock(table))
    rows = _joined(frames, _AVAILABLE)
    return rows[rows["item"] != ""]


def read_blocked(source: Any) -> pd.DataFrame:
    """`source` and `target`. An empty source stands for every source."""
    frames = []
    for table in _tables(source, _PAIRS):
        if isinstance(table, pa.Array):
            frames.append(_frame(target=table))
        elif _holds_pairs(table):
            frames.append(_read(table, _PAIRS, list(_PAIRS)))
        else:
            frames.append(_read(table, {"target": _PAIRS["target"]}, ["target"]))
    pairs = _joined(frames, _PAIRS)
    lone = pairs["source"][(pairs["target"] == "") & (pairs["source"] != "")]
    if len(lone):
        raise ItemgraphError(
            f"The blocked source {quotable(lone.iloc[0])!r} has no target. To block an item everywhere, "
            "give it as the target and leave the source empty."
        )
    return pairs[pairs["target"] != ""]


def read_pins(source: Any) -> pd.DataFrame:
    """`source`, `target` and `place`, from 1. Without places, a source's pins come first, in their order."""
    frames = []
    for table in _tables(source, _PINS):
        if isinstance(table, pa.Array):
            if len(table):
                raise ItemgraphError("A pin is a row of source, target and place, and these have one column.")
            continue
        has_unnamed_places = not table.has_header and len(table.names) >= 3
        pins = _read(table, _PINS, list(_PINS if has_unnamed_places else _PAIRS))
        if "place" not in pins:
            pins["place"] = (pins.groupby("source").cumcount() + 1).astype(str)
        frames.append(pins)
    pins = _joined(frames, _PINS)
    pins = pins[(pins != "").any(axis=1)]
    places = pd.to_numeric(pins["place"], errors="coerce")
    faulty = (pins == "").any(axis=1) | ~(places >= 1) | (places % 1 != 0)
    if faulty.any():
        cells = [quotable(cell) for cell in pins[faulty].iloc[0]]
        raise ItemgraphError(f"A pin needs a source, a target and a place counted from 1, not {cells}.")
    return pins.assign(place=places.clip(upper=2**31).astype(np.int64)).drop_duplicates(ignore_index=True)


def paths_named(source: Any) -> list[Path]:
    """The files of a rule. In a list, only paths name files, since text there is an id."""
    if isinstance(source, list | tuple):
        return [Path(one) for one in source if isinstance(one, os.PathLike)]
    return [Path(source).expanduser()] if isinstance(source, str | os.PathLike) else []


def _tables(source: Any, roles: Roles) -> Iterator[InputTable | pa.Array]:
    """Each table; or, where it is one id a line or a collection of ids, those ids."""
    if isinstance(source, pd.Series | pd.Index) or not (is_frame(source) or paths_named(source)):
        if isinstance(source, dict):
            yield from tables_of(source, roles, None)
            return
        if not isinstance(source, Collection):
            raise ItemgraphError(f"A rule takes a file, a table or a list, not {source!r}.")
        rows = list(source)
        widths = [len(row) for row in rows if isinstance(row, tuple | list)]
        if not widths:
            yield as_arrow(rows)
            return
        if len(widths) < len(rows) or max(widths) > len(roles):
            raise ItemgraphError(f"A rule's list holds only ids, or only rows of {listed(list(roles))}.")
        source = pd.DataFrame([dict(zip(roles, row, strict=False)) for row in rows], dtype=object)
    if is_frame(source):
        yield from tables_of(source, roles, None)
        return
    for file in files_of(source, None):
        try:
            (table,) = tables_of(file, roles, None)
        except Empty:
            continue
        if not isinstance(table, Delimited) or (len(table.names) > 1 and table.separator != " "):
            yield table
            continue
        ids = read_ids(file)
        is_name = len(ids) and any(key(ids[0].as_py()) in names for names in (*ITEM, *_PAIRS["target"]))
        yield ids[1:] if is_name else ids


def _rows_in_stock(table: InputTable) -> pd.DataFrame:
    stock = {f"stock {column}": column for column in stock_columns(table)}
    found = columns_of(table, _AVAILABLE, ["item"], positions=not stock)
    if not stock:
        _note_unused_columns(table, found)
    rows = _read_columns(table, found | stock)
    rows = rows[rows["item"] != ""]
    for role, column in stock.items():
        kept = in_stock(table, column, rows[role])
        name = table.names[column].strip()
        notes.info(f"By their {name}, {np.count_nonzero(~kept):,} rows of {table.name} are not available.")
        rows = rows[kept]
    return rows


def _holds_pairs(table: InputTable) -> bool:
    if not table.has_header and len(table.names) > 2:
        raise ItemgraphError(
            f"{table.name} has {len(table.names)} columns and no header. "
            "Give one id on each line, or name the columns source and target."
        )
    if not table.has_header or usual(table, _PAIRS["source"][:1]):
        return True
    return bool(usual(table, _PAIRS["target"][:1]) and usual(table, ITEM))


def _read(table: InputTable, roles: Roles, required: list[str]) -> pd.DataFrame:
    found = columns_of(table, roles, required, positions=True)
    _note_unused_columns(table, found)
    return _read_columns(table, found)


def _note_unused_columns(table: InputTable, found: dict[str, int]) -> None:
    if unused := [name for column, name in enumerate(table.names) if column not in found.values()]:
        notes.info(f"Every row of {table.name} counts, whatever it has under {', '.join(unused)}.")


def _read_columns(table: InputTable, found: dict[str, int]) -> pd.DataFrame:
    frames = [
        _frame(**{role: ids_of(table, columns[column]) for role, column in found.items()})
        for _, columns in read_blocks(table, list(found.values()))
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=list(found), dtype="str")


def _frame(**columns: pa.Array) -> pd.DataFrame:
    texts = {role: trimmed(ids) for role, ids in columns.items()}
    return pd.DataFrame(
        {role: text.to_pandas().mask(is_among(text, NO_ITEM), "") for role, text in texts.items()}
    )


def _joined(frames: list[pd.DataFrame], roles: Roles) -> pd.DataFrame:
    joined = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    return joined.reindex(columns=list(roles)).astype(object).fillna("").astype("str")


def stock_columns(table: InputTable) -> list[int]:
    return usual(table, (_IN_STOCK | _SOLD_OUT,))


def in_stock(table: InputTable, column: int, cells: pd.Series) -> np.ndarray:
    """The mask of the rows that this column allows. Its cells are counts, or words for yes and no."""
    name = table.names[column].strip()
    codes, values = pd.factorize(cells)
    numbers = as_numbers(as_arrow(values))
    words = values.map(key)
    is_yes = words.isin(_YES) | (numbers > 0)
    is_clear = words.isin(_YES | _NO) | ~np.isnan(numbers)
    if not is_clear.all():
        raise ItemgraphError(
            f"In {table.name}, {quotable(values[~is_clear][0])!r} under {name} does not say whether an item "
            "is available. Give counts, or yes and no; or leave out that column, and list only what is."
        )
    return (~is_yes if key(name) in _SOLD_OUT else is_yes)[codes]
