"""Dates, in the spellings that exports use, as nanoseconds since 1970. One without a zone is UTC."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.logs.ids import cast_or_none, distinct, trimmed

NO_TIME = -(2**63)

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_DATE = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?(?P<middle>\d\d?|[a-z]{3,9})[-/., ]+(?P<last>\d{1,4})"
    r"(?:(?:[T:_]|,? +|, ?| at )(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9})\d*)?)?[ \x{a0}\x{202f}]?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)? ?(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?)?$"
)
_CLEAR_PATTERNS = ["%Y/%m/%d %H:%M:%S", "%d %b %Y %H:%M:%S"]
# By whether the day comes first.
_COMMON_PATTERNS = {
    None: _CLEAR_PATTERNS,
    True: [*_CLEAR_PATTERNS, "%d/%m/%Y %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%d-%m-%Y %H:%M:%S"],
    False: [*_CLEAR_PATTERNS, "%m/%d/%Y %H:%M:%S", "%m-%d-%Y %H:%M:%S"],
}
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def of_typed(column: pa.Array) -> np.ndarray:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    scale = _NANOSECONDS[column.type.unit]
    counts = column.view(pa.int64()).fill_null(NO_TIME).to_numpy()
    limit = (2**63 - 1) // scale
    return np.where((counts >= -limit) & (counts <= limit), counts * scale, NO_TIME)


def by_pattern(text: pa.Array, pattern: str) -> np.ndarray:
    rows, spellings = distinct(trimmed(text))
    values = spellings.to_pandas()
    try:
        # pandas would read these two words from the wall clock.
        times = pd.to_datetime(
            values.mask(values.isin(["now", "today"])), format=pattern, errors="coerce", utc=True
        )
    except (ValueError, re.error) as error:
        raise ItemgraphError(f"{named('time_format')} {pattern!r} cannot be used: {error}") from None
    return of_typed(pa.array(times))[rows]


def of_text(text: pa.Array, day_first: bool | None) -> np.ndarray:
    """Arrow reads ISO 8601 and the common patterns. Only what is left is taken apart here."""
    if len(text) and str(text[0]).endswith(" UTC"):
        text = pc.replace_substring(text, " UTC", "Z")
    if not pc.min(pc.binary_length(text)).as_py():
        text = pc.if_else(pc.equal(text, ""), None, text)
    for zone in ("UTC", None):
        if (times := cast_or_none(text, pa.timestamp("ns", zone))) is not None:
            return of_typed(times)
    rows, spellings = distinct(trimmed(text))
    ticks = _by_common_pattern(spellings, day_first)
    left = ticks == NO_TIME
    if left.any():
        ticks[left] = _assemble(_Parts(spellings.filter(left)), day_first)
    return ticks[rows]


def day_month_pairs(text: pa.Array) -> np.ndarray:
    """The first two numbers of the dates in which either could be the month by its place."""
    parts = _Parts(trimmed(text.unique()))
    return np.column_stack([parts.number("first"), parts.number("middle")])[parts.order_is_open()]


def _by_common_pattern(text: pa.Array, day_first: bool | None) -> np.ndarray:
    """The ticks of the dates that follow the same common pattern as the first."""
    for pattern in _COMMON_PATTERNS[day_first]:
        if pc.strptime(text[:1], pattern, "s", error_is_null=True).null_count:
            continue
        times = pc.strptime(text, pattern, "s", error_is_null=True)
        # Arrow makes 1 May of 31 April, so dates at the start of a month are left to the strict reading.
        doubtful = pc.day(times).fill_null(0).to_numpy() <= 3
        return np.where(doubtful, NO_TIME, of_typed(times))
    return np.full(len(text), NO_TIME)


class _Parts:
    """The groups of `_DATE` in each text, all empty where it does not match."""

    def __init__(self, text: pa.Array) -> None:
        groups = pc.extract_regex(text, _DATE)
        self.text = {
            field.name: part.fill_null("") for field, part in zip(groups.type, groups.flatten(), strict=True)
        }

    def each(self, name: str, function: Callable[[str], int]) -> np.ndarray:
        rows, parts = distinct(self.text[name])
        return np.array(list(map(function, parts.to_pylist())), np.int64)[rows]

    def number(self, name: str) -> np.ndarray:
        return self.each(name, lambda part: int(part) if part.isdigit() else 0)

    def month(self, name: str) -> np.ndarray:
        return self.each(name, lambda part: _MONTH_NUMBERS.get(part.lower(), 0))

    def length(self, name: str) -> np.ndarray:
        return pc.binary_length(self.text[name]).to_numpy()

    def order_is_open(self) -> np.ndarray:
        """Which dates start with two numbers, of which either may be the day."""
        # 24-01-31 may as well start with the year, so only --time-format reads it.
        has_year = (self.length("last") == 4) | (self.each("mark", lambda mark: mark in ("/", ".")) == 1)
        return (
            (self.length("first") <= 2) & (self.number("first") > 0) & (self.number("middle") > 0) & has_year
        )


def _assemble(parts: _Parts, day_first: bool | None) -> np.ndarray:
    """The tick of each date whose parts make a real one."""
    first = parts.number("first")
    middle = parts.number("middle")
    last = parts.number("last")
    year_first = first > 999
    is_open = parts.order_is_open()
    month_first = (parts.month("first") > 0) | (is_open & (not day_first))
    year = np.where(year_first, first, last + (parts.length("last") == 2) * np.where(last < 69, 2000, 1900))
    month = np.where(month_first, first + parts.month("first"), middle + parts.month("middle"))
    day = np.select([year_first, month_first], [last, middle], first)
    known = np.where(is_open, (day_first is not None) | (first == middle), year_first | (first * middle == 0))

    hour = parts.number("hour")
    minute = parts.number("minute")
    second = parts.number("second")
    half = parts.each("half", lambda half: ("", "am", "pm").index(half.lower()))
    known &= (hour < np.where(half, 13, 24)) & (minute < 60) & (second <= 60)
    hour = np.where(half, hour % 12 + 12 * (half == 2), hour)
    zone = parts.each("sign", lambda sign: -1 if sign == "-" else 1)
    zone *= 60 * parts.number("zone_hour") + parts.number("zone_minute")

    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    known &= (
        (year > 1677) & (year < 2262) & (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    )
    seconds = ((days.astype(np.int64) * 24 + hour) * 60 + minute - zone) * 60 + second
    fraction = pc.utf8_rpad(parts.text["fraction"], 9, "0").cast(pa.int64()).to_numpy()
    return np.where(known, seconds * 10**9 + fraction, NO_TIME)
