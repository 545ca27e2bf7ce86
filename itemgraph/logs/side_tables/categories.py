"""Items' categories: reading them from cells and tables, and which of them each item keeps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.machine import release_memory
from itemgraph.common.progress import notes
from itemgraph.logs.checks import check_float_ids, unshared_categories
from itemgraph.logs.formats.table import Columns, InputTable
from itemgraph.logs.ids import (
    NO_ITEM,
    as_numbers,
    as_text,
    distinct,
    is_among,
    is_null_marker,
    locate,
    matches,
    plain_spelling,
    trimmed,
)
from itemgraph.logs.ingest.hashing import Vocabulary, joined
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.columns import USUAL, Roles, columns_named, key, names_of, usual
from itemgraph.logs.side_tables.tables import (
    ITEM,
    columns_of,
    ids_of,
    numbers_of,
    read_blocks,
    say_columns,
    tables_of,
)

MAX_CATEGORIES = 10_000_000
# An edge adds to every pair of its ends' categories, so the work grows with the square of this.
MAX_CATEGORIES_OF_AN_ITEM = 100
TIE = 1e-9
NO_GENRES = "(no genres listed)"

_QUOTED_NAME = re.compile(r"""(['"])(.*?)\1(?:, |$)""")

_CATEGORY = (*USUAL["category"], names_of("class label tag subject type group"))
_CONFIDENCE = (names_of("", "confidence confidencelevel probability"), names_of("", "weight score relevance"))

# u.item has an id, a title, two dates, a link and a flag for "unknown", and then a flag for each of these.
GENRE_FLAGS = dict(
    enumerate(
        (
            *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama"),
            *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller"),
            *("War", "Western"),
        ),
        start=6,
    )
)


@dataclass(frozen=True)
class CategoryRows:
    """Rows that each give an item a category, with some confidence. Items and categories are text."""

    items: pa.Array
    categories: pa.Array
    confidence: np.ndarray


def rows_of_cells(
    items: pa.Array, cells: pa.Array, confidence: np.ndarray, column: str, pattern: str = ""
) -> CategoryRows:
    """From cells that may be null markers or lists. With a `pattern`, only what fits it counts."""
    if not pa.types.is_nested(cells.type):
        if column.strip().endswith("_seq"):
            cells = _recbole_lists(trimmed(cells))
        elif key(column) == "genres":
            cells = pc.split_pattern(trimmed(cells), "|")
    if pa.types.is_nested(cells.type):
        rows = pc.list_parent_indices(cells).to_numpy()
        items = items.take(rows)
        confidence = confidence[rows]
        cells = cells.flatten()
    rows, labels = distinct(trimmed(cells))
    is_category = ~(is_null_marker(labels) | is_among(labels, [NO_GENRES]))
    if pattern:
        is_category &= matches(plain_spelling(labels), f"^(?:{pattern})$")
    known = is_category[rows] & ~is_among(items, NO_ITEM)
    return CategoryRows(items.filter(known), labels.take(rows[known]), confidence[known])


def kept_categories(given: CategoryRows, ids: pd.Index) -> pd.DataFrame:
    """Each item's categories that tie for the largest sum of confidence. Items are spelled as in `ids`."""
    category, labels = _merged(given.categories)
    if len(labels) > MAX_CATEGORIES:
        raise ItemgraphError(f"There are {len(labels):,} categories, and the limit is {MAX_CATEGORIES:,}.")

    # The log's items come first and in its order, so the table does not depend on the order of the rows.
    log_items = as_text(ids)
    item = locate(log_items, given.items)
    is_other = item < 0
    other, others = _merged(given.items.filter(is_other))
    item[is_other] = len(log_items) + other
    items = pa.concat_arrays([log_items, others])
    label_order = pc.sort_indices(labels).to_numpy()
    category = np.argsort(label_order)[category]
    labels = labels.take(label_order)
    release_memory()  # Arrow's tables of text are done with, and numpy's sort follows.

    pairs, pair = np.unique(item * len(labels) + category, return_inverse=True)
    item, category = np.divmod(pairs, max(len(labels), 1))
    total = np.bincount(pair, given.confidence)
    best = np.full(len(items), -np.inf)
    np.maximum.at(best, item, total)
    kept = total + TIE * np.abs(total) >= best[item]
    sizes = np.bincount(item[kept], minlength=1)
    if sizes.max() > MAX_CATEGORIES_OF_AN_ITEM:
        raise ItemgraphError(
            f"The item {quoted_cell(items[sizes.argmax()])} has {sizes.max():,} categories, and the limit is "
            f"{MAX_CATEGORIES_OF_AN_ITEM}. Check that the right column is taken for the category."
        )
    return pa.table({"item": items.take(item[kept]), "category": labels.take(category[kept])}).to_pandas()


def _recbole_lists(cells: pa.Array) -> pa.Array:
    """RecBole parts a sequence by spaces, but its Amazon files quote names, and its Yelp file has commas.

    >>> _recbole_lists(pa.array(["'Skin Care', 'Bath & Body'", "(no genres listed)"])).to_pylist()
    [['Skin Care', 'Bath & Body'], ['(no genres listed)']]
    """
    rows, spellings = distinct(cells)
    separator = ", " if matches(spellings, r"^[^'\"].*, ").any() else " "
    lists = []
    for cell in spellings.to_pylist():
        if cell.startswith(("'", '"')) and (names := _QUOTED_NAME.findall(cell)):
            lists.append([name for _, name in names])
        else:
            lists.append([cell] if cell == NO_GENRES else cell.split(separator))
    return pa.array(lists, pa.list_(pa.string())).take(rows)


def _merged(text: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Like `distinct`, but the spellings of one id are one, and the first in text order stands for them."""
    rows, spellings = distinct(text)
    plain = plain_spelling(spellings)
    if plain.equals(spellings):
        return rows, spellings
    table = pa.table({"plain": plain, "text": spellings})
    groups = table.group_by("plain", use_threads=False).aggregate([("text", "min")])
    return locate(groups["plain"], plain)[rows], as_text(groups["text_min"])


def read_categories(source: Any, encoding: str | None, item_column: str) -> CategoryRows:
    """From category files, a frame or a mapping. The item's column may be named as it is in the log."""
    roles: Roles = {
        "item": (frozenset([key(item_column)]), *ITEM),
        "category": _CATEGORY,
        "confidence": _CONFIDENCE,
    }
    seen = Vocabulary(2**30)
    pieces: list[CategoryRows] = []
    changes: list[CategoryRows] = []
    for table in tables_of(source, roles, encoding):
        if columns_named(table, "property") and columns_named(table, "value"):
            changes += _changes_of_category(table, roles)
        elif flags_genres(table):
            pieces += _rows_of_flags(table)
        else:
            pieces += _rows_of_table(table, roles, seen)
    if changes:
        pieces.append(_latest(_concatenated(changes)))
    if not any(len(given.items) for given in pieces):
        raise ItemgraphError("The table of categories gives no item a category.")
    given = _concatenated(pieces)
    if fault := unshared_categories(given.items, given.categories):
        raise ItemgraphError(
            f"In the table of categories, {fault}. Name the right column category, or give a table of just "
            "items and their categories."
        )
    return given


def _rows_of_table(table: InputTable, roles: Roles, seen: Vocabulary) -> Iterator[CategoryRows]:
    """A table's rows, but for those that are identical to one `seen` before."""
    if not table.has_header and len(table.names) == 3:
        is_films = lists_genres(table)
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
            has_both = ~(is_among(items, NO_ITEM) | is_null_marker(cells))
            confidence = numbers_of(table, block, columns, found["confidence"], has_both)
        text = pc.binary_join_element_wise(*(trimmed(columns[column]) for column in compared), "\x1f")
        rows = np.flatnonzero(seen.first_rows(text))
        yield rows_of_cells(items.take(rows), cells.take(rows), confidence[rows], name)


def _rows_of_flags(table: InputTable) -> Iterator[CategoryRows]:
    notes.info(f"Reading {table.name} (item: 1, category: the genres flagged in the last 18 columns).")
    for _, columns in read_blocks(table, [0, *GENRE_FLAGS]):
        rows, genres = flagged_genres(columns)
        yield CategoryRows(trimmed(columns[0]).take(rows), genres, np.ones(len(rows)))


def _changes_of_category(table: InputTable, roles: Roles) -> Iterator[CategoryRows]:
    """RetailRocket has a row for each property of each item over time. Its time stands for confidence."""
    roles = {"item": roles["item"], "category": (names_of("", "value"),), "time": USUAL["time"]}
    found = columns_of(table, roles, required=("item", "category"))
    property_column = columns_named(table, "property")[0]
    for _, columns in read_blocks(table, [*found.values(), property_column]):
        is_category = is_among(trimmed(columns[property_column]), ["categoryid"])
        columns = {column: cells.filter(is_category) for column, cells in columns.items()}
        items = trimmed(ids_of(table, columns[found["item"]]))
        times = as_numbers(columns[found["time"]]) if "time" in found else np.zeros(len(items))
        yield rows_of_cells(items, columns[found["category"]], np.nan_to_num(times), "value")


def _latest(changes: CategoryRows) -> CategoryRows:
    """Each item's rows of the latest time."""
    times = pd.Series(changes.confidence)
    latest = times.groupby(distinct(changes.items)[0]).transform("max")
    rows = np.flatnonzero(times == latest)
    return CategoryRows(changes.items.take(rows), changes.categories.take(rows), np.ones(len(rows)))


def _concatenated(pieces: list[CategoryRows]) -> CategoryRows:
    return CategoryRows(
        joined([given.items for given in pieces]),
        joined([given.categories for given in pieces]),
        np.concatenate([given.confidence for given in pieces]),
    )


def lists_genres(table: InputTable) -> bool:
    """Whether its rows are `id::title::genres`."""
    return _has_shape(table, "::", 3)


def flags_genres(table: InputTable) -> bool:
    """Whether it is `u.item`."""
    return _has_shape(table, "|", max(GENRE_FLAGS) + 1)


def flagged_genres(columns: Columns) -> tuple[np.ndarray, pa.Array]:
    """The row and the genre of each flag that is set."""
    flags = np.column_stack([is_among(trimmed(columns[column]), ["1"]) for column in GENRE_FLAGS])
    rows, genres = np.nonzero(flags)
    return rows, pa.array(GENRE_FLAGS.values()).take(genres)


def _has_shape(table: InputTable, separator: str, width: int) -> bool:
    return not table.has_header and getattr(table, "separator", "") == separator and len(table.names) == width
