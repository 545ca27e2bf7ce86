"""Tell from a sample of times how they are written: as dates, or as numbers of some unit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.logs.ids import as_numbers, is_null_marker, matches, trimmed
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.time import date_text
from itemgraph.logs.time.clock import DATE_IN_DIGITS, EPOCH_UNITS, RECENT, UNITS, Clock, is_typed_time

SPREADSHEET_DAY_0 = -25569 * 86400 * 10**9
# Outbrain's milliseconds look like epoch seconds in its second week, but they end below this.
OWN_ORIGIN_BELOW = 1.4e9
# Counts that only happen to pass through the recent dates also have values this near to them.
NEAR_FACTOR = 3
NEAR_SHARE = 0.01
# Among smaller numbers, -1 may be a position like any other.
FAR_FROM_ZERO = 1000


def clock_of(
    sample: pa.Array,
    unit: str | None,
    pattern: str | None,
    day_first: Callable[[], bool | None],
    expected: Clock | None = None,
) -> Clock:
    """The clock for a column that starts with `sample`. A layout may say what is `expected` of numbers."""
    if is_typed_time(sample.type):
        if unit or pattern:
            raise ItemgraphError(
                f"The times are dates already: leave out {named('time_unit')} and {named('time_format')}."
            )
        return _clock_of_dates(sample, None)
    if pattern:
        return Clock(pattern=pattern)
    text = trimmed(sample).filter(~is_null_marker(sample))
    numbers = as_numbers(text)
    numbers = numbers[~np.isnan(numbers)]
    if 2 * len(numbers) >= len(text) and (len(text) or unit or expected):
        clock = _clock_of_numbers(numbers, unit, expected)
        if not clock.recent and len(numbers) and numbers.min() >= 0 and np.median(numbers) > FAR_FROM_ZERO:
            clock = replace(clock, unknown=int(clock.ticks(pa.array([-1]))[0]))
        if not (clock.unit or clock.decimals):
            clock = replace(clock, date_digits=_date_digits(text))
        return clock
    if unit:
        raise ItemgraphError(
            f"{named('time_unit')} is for numbers, and the times are like {quoted_cell(text[0])}."
        )
    return _clock_of_dates(text, day_first() if date_text.day_month_pairs(text).size else None)


def _clock_of_dates(sample: pa.Array, day_first: bool | None) -> Clock:
    clock = Clock(day_first=day_first)
    recent = np.count_nonzero(RECENT.holds(clock.ticks(sample)))
    return replace(clock, recent=bool(recent and 2 * recent >= len(sample)))


def _clock_of_numbers(numbers: np.ndarray, unit: str | None, expected: Clock | None) -> Clock:
    evident = _evident_units(numbers)
    if unit in evident:
        return Clock(numeric=True, unit=unit, recent=True)
    if unit:
        if expected and expected.unit == unit:
            return expected
        return Clock(numeric=True, unit=unit, origin=SPREADSHEET_DAY_0 if unit == "d" else 0)
    if expected and (not evident or (expected.origin and np.median(numbers) < OWN_ORIGIN_BELOW)):
        return expected
    if evident:
        return Clock(numeric=True, unit=evident[0], recent=True)
    if np.all(numbers % 1 == 0):
        return Clock(numeric=True)
    # As many decimals as 64 bits leave room for.
    return Clock(numeric=True, decimals=int(np.clip(16 - np.log10(np.abs(numbers).max()), 1, 9)))


def _date_digits(text: pa.Array) -> int:
    """The length of numbers that are all dates run together, and else 0."""
    lengths = pc.binary_length(text).unique().to_pylist()
    are_dates = len(lengths) == 1 and lengths[0] >= 8 and matches(text, f"^{DATE_IN_DIGITS}$").all()
    return lengths[0] if are_dates else 0


def _evident_units(numbers: np.ndarray) -> list[str]:
    """The units in which the numbers are recent dates, commonest first, if at least half of them are."""
    dates: dict[str, int] = {}
    near = 0
    for unit in EPOCH_UNITS:
        ticks = np.clip(numbers, 0, 1e20) * 10 ** UNITS[unit][1]
        if count := int(RECENT.holds(ticks).sum()):
            dates[unit] = count
            is_near = (ticks >= RECENT.start / NEAR_FACTOR) & (ticks < RECENT.stop * NEAR_FACTOR)
            near += int(is_near.sum()) - count
    if 2 * sum(dates.values()) < len(numbers) or near > NEAR_SHARE * len(numbers):
        return []
    return sorted(dates, key=lambda unit: -dates[unit])
