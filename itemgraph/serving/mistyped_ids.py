"""Ids in a rule that are not in the log only because of how they were typed or saved.

Such an id would block nothing, or pass for a new item and be recommended.
"""

import re

import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.logs.ids import as_text, locate
from itemgraph.logs.privacy import quotable

_SEPARATORS = r"[\s,;]+"
_ROUNDED = r"-?\d([.,]\d+)?[Ee]\+\d\d"
_SPREADSHEET_DIGITS = 15


def strangers_among(ids: pd.Series, of_log: pd.Index, option: str) -> pd.Index:
    """The distinct ids that are not in the log. One that plainly stands for an id that is, is an error."""
    given = pd.Index(ids[ids != ""].unique())
    strangers = given[locate(of_log, given) < 0] if len(given) else given
    if len(strangers):
        known = pd.Index(as_text(of_log).to_pandas())
        _refuse_rounded(strangers, option)
        _refuse_respelled(strangers, known, given, option)
        _refuse_joined(strangers, known, option)
    return strangers


def _refuse_rounded(strangers: pd.Index, option: str) -> None:
    for rounded in strangers[strangers.str.fullmatch(_ROUNDED)]:
        raise ItemgraphError(
            f"{named(option)} has {quotable(rounded)!r}: a spreadsheet has rounded that id. "
            "Enter the ids again, in a column formatted as text."
        )


def _refuse_respelled(strangers: pd.Index, known: pd.Index, given: pd.Index, option: str) -> None:
    """Ids that differ from the log's in case, in leading zeros, or in the digits that a spreadsheet drops."""
    loose = _loosely(known)
    if not loose.is_unique:  # Here such differences tell items apart.
        return
    is_long = known.str.fullmatch(r"-?\d{18,}")
    loose = loose.append(known[is_long].map(_as_a_spreadsheet_keeps_it).astype("str"))
    meant = known.append(known[is_long])
    is_twin = loose.isin(_loosely(strangers)) & ~meant.isin(given)
    if is_twin.any():
        stranger = strangers[_loosely(strangers) == loose[is_twin][0]][0]
        raise ItemgraphError(
            f"{named(option)} has {quotable(stranger)!r}, which is not in the log, though "
            f"{meant[is_twin][0]!r} is. Write ids as the log does; in a spreadsheet, as text."
        )


def _refuse_joined(strangers: pd.Index, known: pd.Index, option: str) -> None:
    if known.str.contains(_SEPARATORS).any():
        return
    joined = strangers[strangers.str.contains(_SEPARATORS) & ~strangers.str.startswith("#")]
    words = joined.to_series().str.split(_SEPARATORS, regex=True).explode() if len(joined) else pd.Series()
    for line, word in words[words.isin(known)].items():
        raise ItemgraphError(
            f"{named(option)} has {quotable(line)!r}, which is no id, though {word!r} is. "
            "Give one id on each line, and nothing else."
        )


def _loosely(ids: pd.Index) -> pd.Index:
    return ids.str.lower().str.lstrip("0")


def _as_a_spreadsheet_keeps_it(number: str) -> str:
    """
    >>> _as_a_spreadsheet_keeps_it("-3499919498720038879")
    '-3499919498720030000'
    """
    kept = _SPREADSHEET_DIGITS + number.startswith("-")
    return number[:kept] + re.sub(r"\d", "0", number[kept:])
