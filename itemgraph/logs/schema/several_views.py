"""Rows that hold several views, and how those are put in order.

A list in the item's cell has a list of times, or one time for all. Wikispeedia has a whole path in a row.
GA4 sends events in batches that share one time. MIND repeats a user's history, which has no times, in each
of their rows: its clicks get the same made-up times in every row, so all but one copy count as duplicates.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.arrays import places_in_runs
from itemgraph.logs.formats.nested import LIST_IN_TEXT, filtered_lists, list_lengths, lists_in_text, lists_of
from itemgraph.logs.formats.table import ROW_NUMBERS, Block, Columns, Derived, InputTable
from itemgraph.logs.formats.text import bad_row
from itemgraph.logs.ids import (
    as_numbers,
    as_text,
    distinct,
    holds_any_byte,
    is_list,
    is_text,
    mostly,
    trimmed,
)
from itemgraph.logs.schema.columns import columns_named, first_rows
from itemgraph.logs.time import date_text

# The first day of the weeks that the histories cover.
HISTORY_START = np.datetime64("2019-10-12", "ns").astype(np.int64)

# GA4's times are microseconds, which leaves 1,000 nanoseconds to order each. A batch holds 25 events at most.
EVENTS_OF_A_BATCH = 50
BATCHES_AT_ONE_TIME = 20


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


def views_along_paths(block: Block, columns: Columns, user: int, item: int) -> Columns:
    """Each path is a user of its own, told from others by its file and line."""
    paths = [_pages(path) for path in trimmed(columns[item]).to_pylist()]
    rows = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
    file = block.origins[0].file.base_name.partition(".")[0] if block.origins else ""
    lines = as_text(rows + block.before)
    views = {column: values.take(rows) for column, values in columns.items()}
    views[user] = pc.binary_join_element_wise(trimmed(views[user]), file, lines, ":")
    views[item] = pa.array([page for path in paths for page in path], pa.string())
    views[ROW_NUMBERS] = pa.array(rows)
    return views


def _pages(path: str) -> list[str]:
    """The pages viewed along a path, in which `<` is the back button.

    >>> _pages("A;B;<;C")
    ['A', 'B', 'A', 'C']
    """
    history: list[str] = []
    pages = []
    for step in path.split(";"):
        if step.strip() != "<":
            history.append(step)
        elif len(history) > 1:
            history.pop()
        pages.append(history[-1] if history else "")
    return pages


def add_mind_columns(table: InputTable) -> None:
    time, history, impressions = (columns_named(table, name) for name in ("time", "history", "impressions"))
    if time and history and impressions:
        earlier = table.add_step(Derived(history, _history))
        clicked = table.add_step(Derived(impressions, _clicked))
        table.add_column("history and clicks", Derived([earlier, clicked], _one_after_another))
        table.add_column("click times", Derived([earlier, clicked, *time], _click_times))


def _history(cells: pa.Array) -> pa.Array:
    words = pc.ascii_split_whitespace(trimmed(cells))
    return filtered_lists(words, pc.not_equal(words.flatten(), "").to_numpy(zero_copy_only=False))


def _clicked(impressions: pa.Array) -> pa.Array:
    """A clicked article is written N123-1. The test set has no such labels."""
    shown = pc.ascii_split_whitespace(trimmed(impressions))
    clicked = filtered_lists(shown, pc.ends_with(shown.flatten(), "-1").to_numpy(zero_copy_only=False))
    return lists_of(pc.utf8_slice_codeunits(clicked.flatten(), 0, -2), list_lengths(clicked))


def _one_after_another(first: pa.Array, second: pa.Array) -> pa.Array:
    """Each row's first list followed by its second."""
    entries = pa.concat_arrays([first.flatten(), second.flatten()])
    rows = np.concatenate([pc.list_parent_indices(first), pc.list_parent_indices(second)])
    return lists_of(entries.take(np.argsort(rows, kind="stable")), list_lengths(first) + list_lengths(second))


def _click_times(earlier: pa.Array, clicked: pa.Array, times: pa.Array) -> pa.Array:
    """A history's clicks are a nanosecond apart. Those of an impression were shuffled, and share a time."""
    history = HISTORY_START + places_in_runs(list_lengths(earlier))
    impression = np.repeat(date_text.of_text(trimmed(times), day_first=False), list_lengths(clicked))
    return _one_after_another(_lists_of_times(history, earlier), _lists_of_times(impression, clicked))


def _lists_of_times(ticks: np.ndarray, clicks: pa.Array) -> pa.Array:
    times = pa.array(ticks, pa.timestamp("ns"), mask=ticks == date_text.NO_TIME)
    return lists_of(times, list_lengths(clicks))


def nanoseconds_later(
    users: pa.Array, ticks: np.ndarray, batch_columns: Sequence[pa.Array], index_column: pa.Array
) -> np.ndarray:
    """What to add to each time, so that a user's events at one time fall in order."""
    index = np.clip(_whole_numbers(index_column), 0, EVENTS_OF_A_BATCH - 1)
    batch = np.zeros(len(ticks), np.int64)
    tied = np.flatnonzero(pd.Series(ticks).duplicated(keep=False))
    if len(tied) and batch_columns:
        user, _ = distinct(trimmed(users.take(tied)))
        keys = [_whole_numbers(column.take(tied)) for column in batch_columns]
        batch[tied] = _ranks_within([user, ticks[tied]], keys)
    return np.minimum(batch, BATCHES_AT_ONE_TIME - 1) * EVENTS_OF_A_BATCH + index


def _whole_numbers(column: pa.Array) -> np.ndarray:
    return np.nan_to_num(as_numbers(column)).astype(np.int64)


def _ranks_within(groups: Sequence[np.ndarray], keys: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, how many different keys in its group are smaller than its own.

    >>> _ranks_within([np.array([1, 1, 2, 1])], [np.array([9, 4, 9, 4])]).tolist()
    [1, 0, 0, 0]
    """
    columns = np.array([*groups, *keys])
    order = np.lexsort(columns[::-1])
    changes = np.diff(columns[:, order], prepend=-1) != 0
    rank = np.cumsum(changes.any(axis=0))
    starts_group = changes[: len(groups)].any(axis=0)
    ranks = np.empty(len(order), np.int64)
    ranks[order] = rank - np.maximum.accumulate(rank * starts_group)
    return ranks
