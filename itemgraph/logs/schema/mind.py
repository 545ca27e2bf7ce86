"""MIND's rows, each a user's whole history and one impression, as lists of clicks and their times.

The history has no times, and stands in each of its user's rows. Its clicks get the same made-up times in
every row, so that all but one copy are skipped as duplicates, in whichever block or file they lie.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.arrays import places_in_runs
from itemgraph.logs.formats.list_columns import filtered_lists, list_lengths, lists_of
from itemgraph.logs.formats.table import Derived, InputTable
from itemgraph.logs.ids import trimmed
from itemgraph.logs.schema.columns import columns_named
from itemgraph.logs.time import date_text

# The first day of the weeks that the histories cover.
HISTORY_START = np.datetime64("2019-10-12", "ns").astype(np.int64)


def add_mind_columns(table: InputTable) -> None:
    time, history, impressions = (columns_named(table, name) for name in ("time", "history", "impressions"))
    if time and history and impressions:
        earlier = table.add_step(Derived(history, _words))
        clicked = table.add_step(Derived(impressions, _clicked))
        table.add_column("history and clicks", Derived([earlier, clicked], _joined))
        table.add_column("click times", Derived([earlier, clicked, *time], _times))


def _words(cells: pa.Array) -> pa.Array:
    words = pc.ascii_split_whitespace(trimmed(cells))
    return filtered_lists(words, pc.not_equal(words.flatten(), "").to_numpy(zero_copy_only=False))


def _clicked(impressions: pa.Array) -> pa.Array:
    """A clicked article is written N123-1. The test set has no such labels."""
    shown = pc.ascii_split_whitespace(trimmed(impressions))
    clicked = filtered_lists(shown, pc.ends_with(shown.flatten(), "-1").to_numpy(zero_copy_only=False))
    return lists_of(pc.utf8_slice_codeunits(clicked.flatten(), 0, -2), list_lengths(clicked))


def _joined(first: pa.Array, second: pa.Array) -> pa.Array:
    """Each row's first list followed by its second."""
    entries = pa.concat_arrays([first.flatten(), second.flatten()])
    rows = np.concatenate([pc.list_parent_indices(first), pc.list_parent_indices(second)])
    return lists_of(entries.take(np.argsort(rows, kind="stable")), list_lengths(first) + list_lengths(second))


def _times(earlier: pa.Array, clicked: pa.Array, times: pa.Array) -> pa.Array:
    """A history's clicks are a nanosecond apart. Those of an impression were shuffled, and share a time."""
    history = HISTORY_START + places_in_runs(list_lengths(earlier))
    impression = np.repeat(date_text.of_text(trimmed(times), day_first=False), list_lengths(clicked))
    return _joined(_lists_of_times(history, earlier), _lists_of_times(impression, clicked))


def _lists_of_times(ticks: np.ndarray, clicks: pa.Array) -> pa.Array:
    times = pa.array(ticks, pa.timestamp("ns"), mask=ticks == date_text.NO_TIME)
    return lists_of(times, list_lengths(clicks))
