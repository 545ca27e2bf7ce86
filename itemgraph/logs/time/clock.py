"""Times as exact 64-bit ticks, and telling from a sample of them how they are written."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.logs.ids import (
    as_numbers,
    as_text,
    cast_or_none,
    decimal_steps,
    is_null_marker,
    matches,
    trimmed,
)
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.time import date_text
from itemgraph.logs.time.date_text import NO_TIME

LATEST = 2**63 - 1
# A unit is factor x 10^decimals nanoseconds.
UNITS = {"d": (864, 11), "s": (1, 9), "ms": (1, 6), "us": (1, 3), "ns": (1, 0)}
EPOCH_UNITS = ("s", "ms", "us", "ns")

SPREADSHEET_DAY_0 = -25569 * 86400 * 10**9
# Outbrain's milliseconds look like epoch seconds in its second week, but they end below this.
OWN_ORIGIN_BELOW = 1.4e9
# Counts that only happen to pass through the recent dates also have values this near to them.
NEAR_FACTOR = 3
NEAR_SHARE = 0.01
# Among smaller numbers, -1 may be a position like any other.
FAR_FROM_ZERO = 1000


@dataclass(frozen=True)
class Period:
    """The ticks from `start` up to, but not including, `stop`."""

    start: int
    stop: int

    @classmethod
    def between(cls, start: str, stop: str) -> "Period":
        return cls(pd.Timestamp(start).value, pd.Timestamp(stop).value)

    def holds(self, ticks: np.ndarray) -> np.ndarray:
        return (ticks >= self.start) & (ticks < self.stop)


# From 1989 to 2033. Beyond lie numbers like 2024013112, which are dates run together.
RECENT = Period(6 * 10**17, 2 * 10**18)
# In a log of recent times, any other number is a mark for "unknown", or has lost or gained digits.
_LIKELY_NUMBERS = Period.between("1980", "2100")
# A written date may be old, but these are what programs make of zero, -1, an overflow or a wrong unit.
_LIKELY_DATES = (Period.between("1902", "1969-12-31"), Period.between("1970-02", "2100"))
DATE_IN_DIGITS = r"(19|20)\d\d(-?\d\d|\d{4}(T?\d{4}(\d\d)?Z?)?)?"


@dataclass(frozen=True)
class Clock:
    """How a column's times become ticks.

    Attributes:
        unit: what the numbers count. Without one, they count in steps of 10^-decimals.
        origin: the tick at the number 0.
        pattern: the user's pattern for dates.
        recent: the log is of recent dates, so that far-off times are faults.
        unknown: the tick of -1, where that is far below the log's numbers and so stands for no time.
        date_digits: how long the numbers are, if they are dates run together such as 20240131.
        period: when the log is known to have been taken.
    """

    numeric: bool = False
    unit: str | None = None
    decimals: int = 0
    origin: int = 0
    pattern: str | None = None
    day_first: bool | None = None
    recent: bool = False
    unknown: int | None = None
    date_digits: int = 0
    period: Period | None = None

    @property
    def in_nanoseconds(self) -> bool:
        return not self.numeric or self.unit is not None

    def __str__(self) -> str:
        if self.numeric:
            return (
                f"{self.unit} since {Clock().show(self.origin)}" if self.unit else "numbers of no known unit"
            )
        order = {None: "dates", True: "dates, day first", False: "dates, month first"}[self.day_first]
        return f"dates like {self.pattern}" if self.pattern else order

    def ticks(self, column: pa.Array) -> np.ndarray:
        """The column's ticks, with `NO_TIME` for what is missing or cannot be read."""
        if is_typed_time(column.type):
            return date_text.of_typed(column)
        if self.numeric:
            ticks = self._of_numbers(column)
            return self._with_other_units(column, ticks) if self.recent else ticks
        if self.pattern:
            return date_text.by_pattern(as_text(column), self.pattern)
        return date_text.of_text(as_text(column), self.day_first)

    def are_absurd(self, ticks: np.ndarray) -> np.ndarray:
        """Which ticks cannot be meant, beside the log's other times."""
        if self.unknown is not None:
            return ticks == self.unknown
        if not self.recent or _all_likely(ticks):
            return np.zeros(len(ticks), np.bool_)
        periods = (_LIKELY_NUMBERS,) if self.numeric else _LIKELY_DATES
        return ~np.any([period.holds(ticks) for period in periods], axis=0)

    def moment(self, value: Any, option: str) -> int:
        """The tick of a date, or of a time written like the log's own.

        >>> Clock(numeric=True, unit="s", recent=True).moment(2025, "since") // 10**9
        1735689600
        """
        text = value.isoformat() if isinstance(value, datetime.date) else str(value).strip()
        column = as_text([text])
        tick = date_text.of_text(column, self.day_first)[0]
        if tick != NO_TIME and not self.in_nanoseconds:
            raise needs_unit(f"{option} with a date")
        if self.date_digits and _date_in_digits(text) != NO_TIME:
            return int(re.sub(r"\D", "", text).ljust(self.date_digits, "0")[: self.date_digits])
        if tick == NO_TIME and self.pattern:
            tick = self.ticks(column)[0]
        # Where times count from a start of the log's own, 2025 is such a count.
        if tick == NO_TIME and (self.recent or self.origin or not self.numeric):
            tick = _date_in_digits(text)
        if tick == NO_TIME:
            ticks = self.ticks(column)
            tick = NO_TIME if ticks[0] and self.are_absurd(ticks)[0] else ticks[0]
        if tick == NO_TIME:
            raise ItemgraphError(
                f"{option} takes a time such as 2024-01-31 or 2024-01-31T09:30Z, not {value!r}."
            )
        return int(tick)

    def show(self, tick: int) -> str:
        if self.in_nanoseconds:
            return pd.Timestamp(int(tick)).isoformat() + "Z"
        return f"{Decimal(int(tick)).scaleb(-self.decimals).normalize():f}"

    def _with_other_units(self, column: pa.Array, ticks: np.ndarray) -> np.ndarray:
        """A number that is a recent date only in another unit, as seconds among milliseconds, is read so."""
        rows = np.flatnonzero(self.are_absurd(ticks))
        for unit in EPOCH_UNITS if len(rows) else ():
            other = replace(self, unit=unit)._of_numbers(column.take(rows))
            fits = RECENT.holds(other)
            ticks[rows[fits]] = other[fits]
        return ticks

    def _of_numbers(self, column: pa.Array) -> np.ndarray:
        steps, step_ticks, readable = self._steps(column)
        ticks = steps * step_ticks
        ticks += self.origin
        if self.unit == "d":  # A spreadsheet keeps milliseconds, as fractions of a day that are slightly off.
            ticks = (ticks + 500_000) // 10**6 * 10**6
        limit = (LATEST - abs(self.origin)) // step_ticks
        if not readable.all() or steps.max(initial=0) > limit or steps.min(initial=0) < -limit:
            ticks[~readable | (steps > limit) | (steps < -limit)] = NO_TIME
        return ticks

    def _steps(self, column: pa.Array) -> tuple[np.ndarray, int, np.ndarray]:
        """The numbers as whole steps, the ticks in one step, and which numbers could be read."""
        factor, decimals = UNITS[self.unit] if self.unit else (1, self.decimals)
        whole_only = not (self.unit or decimals)
        if pa.types.is_floating(column.type):
            values = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
            readable = np.abs(values) < (LATEST - abs(self.origin)) // (factor * 10**decimals) - 1024
            fraction, units = np.modf(np.where(readable, values, 0))
            steps = units.astype(np.int64) * 10**decimals + np.rint(fraction * 10**decimals).astype(np.int64)
            return steps, factor, readable & (fraction == 0) if whole_only else readable
        integers = cast_or_none(column, pa.int64())
        if integers is not None and not integers.null_count:
            return integers.to_numpy(), factor * 10**decimals, np.ones(len(column), np.bool_)
        steps, readable = decimal_steps(as_text(column), decimals, whole_only)
        return steps, factor, readable


def require_dates(clock: Clock | None, what: str) -> None:
    """Refuse a duration, which `what` names, for a log whose times have no known unit."""
    if clock is None:
        raise ItemgraphError(
            f"{what} needs times, and this log is read in input order. Leave it out, or give {named('time')}."
        )
    if not clock.in_nanoseconds:
        raise needs_unit(what)


def needs_unit(what: str) -> ItemgraphError:
    return ItemgraphError(
        f"{what} needs to know what the times count. Give {named('time_unit')} ({', '.join(UNITS)}) or, "
        f"if the numbers spell dates, {named('time_format')}."
    )


def is_typed_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind)


def _all_likely(ticks: np.ndarray) -> bool:
    return not len(ticks) or (ticks.min() >= _LIKELY_NUMBERS.start and ticks.max() < _LIKELY_NUMBERS.stop)


def _date_in_digits(text: str) -> int:
    """The start of a year, month, day or minute, as in 2025, 2025-03, 20250301 or 202503011630."""
    if not re.fullmatch(DATE_IN_DIGITS, text):
        return NO_TIME
    digits = re.sub(r"\D", "", text)
    pattern = "%Y%m%d%H%M%S"[: len(digits) - 2]
    return date_text.by_pattern(as_text([digits]), pattern)[0]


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
