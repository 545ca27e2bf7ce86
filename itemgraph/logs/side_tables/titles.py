"""Read the titles that reports show in place of items' ids."""

from typing import Any

import pandas as pd

from itemgraph.logs.checks import check_float_ids
from itemgraph.logs.ids import NO_ITEM, is_among, trimmed
from itemgraph.logs.schema.columns import Roles, names_of
from itemgraph.logs.side_tables.tables import ITEM, columns_of, frame_of, ids_of, read_blocks, tables_of

_TITLES: Roles = {
    "item": ITEM,
    "title": (
        names_of("", "title pagetitle movietitle headline"),
        names_of("", "name itemname productname label"),
        names_of("", "description itemdescription productdescription"),
    ),
}


def read_titles(source: Any) -> pd.DataFrame | None:
    """`item` and `title`, or None if there is no source. An item's first title counts."""
    if source is None:
        return None
    pieces = []
    for table in tables_of(source, _TITLES, None):
        found = columns_of(table, _TITLES, required=("item", "title"), positions=True)
        for _, columns in read_blocks(table, list(found.values())):
            check_float_ids(table, found["item"], columns[found["item"]])
            item = ids_of(table, columns[found["item"]])
            title = trimmed(ids_of(table, columns[found["title"]]))
            titled = ~(is_among(trimmed(item), NO_ITEM) | is_among(title, NO_ITEM))
            pieces.append({"item": item.filter(titled), "title": title.filter(titled)})
    return frame_of(pieces, ("item", "title")).drop_duplicates("item", ignore_index=True)
