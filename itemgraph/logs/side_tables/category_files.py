"""Read a table of categories into claims."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.progress import notes
from itemgraph.logs.checks import check_float_ids, unshared_categories
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.ids import NO_ITEM, distinct, is_among, is_null_marker, trimmed
from itemgraph.logs.ingest.vocabulary import Vocabulary, joined
from itemgraph.logs.numbers import as_numbers
from itemgraph.logs.schema.columns import USUAL, Roles, columns_named, key, names_of, usual
from itemgraph.logs.side_tables import movielens
from itemgraph.logs.side_tables.categories import Claims, claims_of
from itemgraph.logs.side_tables.tables import (
    ITEM,
    columns_of,
    ids_of,
    numbers_of,
    read_blocks,
    say_columns,
    tables_of,
)

_CATEGORY = (*USUAL["category"], names_of("class label tag subject type group"))
_CONFIDENCE = (names_of("", "confidence confidencelevel probability"), names_of("", "weight score relevance"))


def read_claims(source: Any, encoding: str | None, item_column: str) -> Claims:
    """From category files, a frame or a mapping. The item's column may be named as it is in the log."""
    roles: Roles = {
        "item": (frozenset([key(item_column)]), *ITEM),
        "category": _CATEGORY,
        "confidence": _CONFIDENCE,
    }
    seen = Vocabulary(2**30)
    pieces: list[Claims] = []
    changes: list[Claims] = []
    for table in tables_of(source, roles, encoding):
        if columns_named(table, "property") and columns_named(table, "value"):
            changes += _changes_of_category(table, roles)
        elif movielens.flags_genres(table):
            pieces += _flagged_claims(table)
        else:
            pieces += _claims_in(table, roles, seen)
    if changes:
        pieces.append(_latest(_joined(changes)))
    if not any(len(claims.items) for claims in pieces):
        raise ItemgraphError("The table of categories gives no item a category.")
    claims = _joined(pieces)
    if fault := unshared_categories(claims.items, claims.categories):
        raise ItemgraphError(
            f"In the table of categories, {fault}. Name the right column category, or give a table of just "
            "items and their categories."
        )
    return claims


def _claims_in(table: InputTable, roles: Roles, seen: Vocabulary) -> Iterator[Claims]:
    """A table's claims, but for rows that are identical to one `seen` before."""
    if not table.has_header and len(table.names) == 3:
        is_films = movielens.lists_genres(table)
        found = {"item": 0, "category": 2} if is_films else {"item": 0, "category": 1, "confidence": 2}
        name = "genres" if is_films else "category"
        say_columns(table, found)
    else:
        found = columns_of(table, roles, required=("item", "category"), positions=True)
        name = table.names[found["category"]]
    compared = sorted({*found.values(), *usual(table, USUAL["time"])})
    for block, columns in read_blocks(table, compared):
        check_float_ids(table, found["item"], columns[found["item"]])
        items = trimmed(ids_of(table, columns[found["item"]]))
        cells = ids_of(table, columns[found["category"]])
        confidence = np.ones(len(items))
        if "confidence" in found:
            claiming = ~(is_among(items, NO_ITEM) | is_null_marker(cells))
            confidence = numbers_of(table, block, columns, found["confidence"], claiming)
        text = pc.binary_join_element_wise(*(trimmed(columns[column]) for column in compared), "\x1f")
        rows = np.flatnonzero(seen.first_rows(text))
        yield claims_of(items.take(rows), cells.take(rows), confidence[rows], name)


def _flagged_claims(table: InputTable) -> Iterator[Claims]:
    notes.info(f"Reading {table.name} (item: 1, category: the genres flagged in the last 18 columns).")
    for _, columns in read_blocks(table, [0, *movielens.GENRE_FLAGS]):
        rows, genres = movielens.flagged_genres(columns)
        yield Claims(trimmed(columns[0]).take(rows), genres, np.ones(len(rows)))


def _changes_of_category(table: InputTable, roles: Roles) -> Iterator[Claims]:
    """RetailRocket has a row for each property of each item over time. A claim's confidence is its time."""
    roles = {"item": roles["item"], "category": (names_of("", "value"),), "time": USUAL["time"]}
    found = columns_of(table, roles, required=("item", "category"))
    property_column = columns_named(table, "property")[0]
    for _, columns in read_blocks(table, [*found.values(), property_column]):
        is_category = is_among(trimmed(columns[property_column]), ["categoryid"])
        columns = {column: cells.filter(is_category) for column, cells in columns.items()}
        items = trimmed(ids_of(table, columns[found["item"]]))
        times = as_numbers(columns[found["time"]]) if "time" in found else np.zeros(len(items))
        yield claims_of(items, columns[found["category"]], np.nan_to_num(times), "value")


def _latest(changes: Claims) -> Claims:
    """Each item's claims of the latest time."""
    times = pd.Series(changes.confidence)
    latest = times.groupby(distinct(changes.items)[0]).transform("max")
    rows = np.flatnonzero(times == latest)
    return Claims(changes.items.take(rows), changes.categories.take(rows), np.ones(len(rows)))


def _joined(pieces: list[Claims]) -> Claims:
    return Claims(
        joined([claims.items for claims in pieces]),
        joined([claims.categories for claims in pieces]),
        np.concatenate([claims.confidence for claims in pieces]),
    )
