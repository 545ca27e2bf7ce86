"""A list in the item's cell is several views, with a list of times or one time for all."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from itemgraph.logs.formats.cells import LIST_IN_TEXT, lists_in_text
from itemgraph.logs.formats.list_columns import list_lengths
from itemgraph.logs.formats.table import ROW_NUMBERS, Block, Columns, InputTable
from itemgraph.logs.formats.text import bad_row
from itemgraph.logs.ids import holds_any_byte, is_list, is_text, mostly
from itemgraph.logs.schema.columns import first_rows


def find_lists(table: InputTable, item: int, time: Sequence[int]) -> bool:
    """Whether the items are lists. Those written as text are read as lists from here on, and their times."""
    rows = first_rows(table, [item, *time])
    if not rows or not (is_list(rows[item].type) or _are_lists_in_text(rows[item])):
        return False
    for column, cells in rows.items():
        if _are_lists_in_text(cells):
            table.convert(column, lists_in_text)
    return True


def _are_lists_in_text(cells: pa.Array) -> bool:
    return is_text(cells) and holds_any_byte(cells, b"[") and mostly(cells, LIST_IN_TEXT)


def row_for_each_view(
    table: InputTable, block: Block, columns: Columns, item: int, time: Sequence[int], skip_bad: bool
) -> tuple[Columns, int]:
    """The columns with their lists spread over rows, and the number of bad rows."""
    lengths = list_lengths(columns[item])
    listed = [item, *(column for column in time if is_list(columns[column].type))]
    is_bad = np.any([list_lengths(columns[column]) != lengths for column in listed], axis=0)
    if is_bad.any() and not skip_bad:
        place = table.place(block, item, int(is_bad.argmax()))
        raise bad_row(place, "the list of items and the list of times differ in length")
    # An empty list leaves a row without an item, to be counted as such.
    rows = np.repeat(np.arange(len(lengths)), np.maximum(lengths, 1) * ~is_bad)
    place_in_list = np.arange(len(rows)) - np.searchsorted(rows, rows)
    views = {ROW_NUMBERS: pa.array(rows)}
    for column, cells in columns.items():
        if column in listed:
            own_lengths = list_lengths(cells)
            entries = (np.cumsum(own_lengths) - own_lengths)[rows] + place_in_list
            views[column] = cells.flatten().take(pa.array(entries, mask=lengths[rows] == 0))
        else:
            views[column] = cells.take(rows)
    return views, int(is_bad.sum())
