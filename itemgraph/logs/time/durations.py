"""Spans of time: durations from text such as `30m` and back to words, and the windows of a backtest."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.common.errors import ItemgraphError

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
ROUND_UNITS = {"day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
LONGEST = pd.Timedelta.max.value
# pandas' name for each unit, and what else people call it.
_UNITS = {
    "ms": "ms",
    "s": "s sec second",
    "min": "m min minute",
    "h": "h hr hour",
    "D": "d day",
    "W": "w week",
}
_UNIT_OF = {word: unit for unit, words in _UNITS.items() for word in words.split()}
_TERM = r"(\d+\.?\d*) *([a-z]+) *"

LEARNING_SHARE = 0.8


def duration(value: Any, option: str) -> int:
    """Nanoseconds. `option` is named in the error, which a bare number gets too.

    >>> duration("1h 30min", "gap") == duration("1.5 hours", "gap") == 5400 * 10**9
    True
    """
    if isinstance(value, datetime.timedelta | np.timedelta64) and pd.Timedelta(value).value >= 0:
        return pd.Timedelta(value).value
    text = str(value).strip().lower()
    terms = re.findall(_TERM, text) if re.fullmatch(f"(?:{_TERM})+", text) else []
    terms = [(count, _UNIT_OF.get(word) or _UNIT_OF.get(word.removesuffix("s"))) for count, word in terms]
    if not terms or not all(unit for _, unit in terms):
        raise ItemgraphError(
            f"{option} takes a duration with a unit, such as 90s, 30m, 2h or 1d, not {value!r}."
        )
    try:
        return min(sum(pd.Timedelta(count + unit).value for count, unit in terms), LONGEST)
    except (pd.errors.OutOfBoundsTimedelta, OverflowError):
        return LONGEST


def duration_in_words(nanoseconds: float) -> str:
    """The duration in the largest unit that it fills.

    >>> duration_in_words(DAY), duration_in_words(DAY / 4), duration_in_words(100 * SECOND)
    ('1 day', '6 hours', '1.7 minutes')
    """
    unit = next((name for name, length in ROUND_UNITS.items() if nanoseconds >= length), "second")
    count = f"{nanoseconds / ROUND_UNITS[unit]:,.1f}".removesuffix(".0")
    return f"{count} {unit}{'' if count == '1' else 's'}"


def tenth(span: int) -> int:
    """The shortest period of which ten hold both ends of a span."""
    return span // 10 + 1


def usual_period(span: int, in_nanoseconds: bool) -> int:
    """A day, or a tenth of the span if that is shorter or the ticks have no unit."""
    return min(DAY, tenth(span)) if in_nanoseconds else tenth(span)


def window_starts(ticks: np.ndarray, first: int, period: int) -> np.ndarray:
    """The start of each window that holds a tick.

    >>> window_starts(np.array([10, 11, 19, 20, 35]), first=10, period=5).tolist()
    [10, 15, 20, 35]
    """
    return first + np.unique((ticks - first) // period) * period


def evenly_spread(values: np.ndarray, most: int) -> np.ndarray:
    """No more than `most` of the values, at even steps.

    >>> evenly_spread(window_starts(np.arange(100), first=0, period=10), most=4).tolist()
    [0, 30, 60, 90]
    """
    if len(values) <= most:
        return values
    return values[np.linspace(0, len(values) - 1, most).round().astype(int)]
