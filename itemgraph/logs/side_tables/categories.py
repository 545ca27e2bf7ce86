"""Items' categories: the claims in cells of a log or a table, and which of those each item keeps."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError
from itemgraph.logs.ids import (
    NO_ITEM,
    as_text,
    distinct,
    is_among,
    is_null_marker,
    locate,
    matches,
    plain_spelling,
    trimmed,
)
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.columns import key

MAX_CATEGORIES = 10_000_000
# An edge adds to every pair of its ends' categories, so the work grows with the square of this.
MAX_CATEGORIES_OF_AN_ITEM = 100
TIE = 1e-9
NO_GENRES = "(no genres listed)"

_QUOTED = re.compile(r"""(['"])(.*?)\1(?:, |$)""")


@dataclass(frozen=True)
class Claims:
    """Rows that each give an item a category, with some confidence. Items and categories are text."""

    items: pa.Array
    categories: pa.Array
    confidence: np.ndarray


def claims_of(
    items: pa.Array, cells: pa.Array, confidence: np.ndarray, column: str, pattern: str = ""
) -> Claims:
    """The claims in cells that may be null markers or lists. With a `pattern`, only what fits it counts."""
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
    return Claims(items.filter(known), labels.take(rows[known]), confidence[known])


def kept_categories(claims: Claims, ids: pd.Index) -> pd.DataFrame:
    """Each item's categories that tie for the largest sum of confidence. Items are spelled as in `ids`."""
    category, labels = _merged(claims.categories)
    if len(labels) > MAX_CATEGORIES:
        raise ItemgraphError(f"There are {len(labels):,} categories, and the limit is {MAX_CATEGORIES:,}.")

    # The log's items come first and in its order, so the table does not depend on the order of the rows.
    log_items = as_text(ids)
    item = locate(log_items, claims.items)
    is_other = item < 0
    other, others = _merged(claims.items.filter(is_other))
    item[is_other] = len(log_items) + other
    items = pa.concat_arrays([log_items, others])
    label_order = pc.sort_indices(labels).to_numpy()
    category = np.argsort(label_order)[category]
    labels = labels.take(label_order)

    pairs, pair = np.unique(item * len(labels) + category, return_inverse=True)
    item, category = np.divmod(pairs, max(len(labels), 1))
    total = np.bincount(pair, claims.confidence)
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
        if cell.startswith(("'", '"')) and (names := _QUOTED.findall(cell)):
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
