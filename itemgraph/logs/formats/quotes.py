"""Tell the quotes that enclose a field from those that are part of its text.

Arrow takes any quote at the start of a field to open it, so one in a title or a search term would swallow
the rows that follow. `repair_quotes` finds the reading of each row that gives it the header's number of
fields, and rewrites the row in place so that Arrow reads it that way.
"""

import numpy as np

from itemgraph.common.jit import bare_kernel, inline, outline

# Stands in for a quote that is text, until Arrow has parsed the row.
TEXT_QUOTE = "\x1e"
# How many of the lines inside a quote are examined, to tell whether they are rows.
LINES_EXAMINED = 10

_TEXT_QUOTE = ord(TEXT_QUOTE)
_QUOTE, _BACKSLASH, _SPACE, _LINE_FEED, _RETURN, _ZERO, _NINE = b'"\\ \n\r09'
_NEVER = -1
_NOT_YET = -2

# What a reading allows.
_ENCLOSING = 1  # A field may be in quotes, and a quote within it is doubled.
_ESCAPES = 2  # A quote within it has a backslash instead, as Spark writes it.
_LINE_BREAKS = 4  # It may go on over several lines.
_TEXT_AFTER = 8  # Text may follow its closing quote.
_STRAYS = 16  # A quote that does not close is text.
_ANY_WIDTH = 32  # The row may have the wrong number of fields, which makes it a bad row.
# In order of preference.
_READINGS = (
    _ENCLOSING,
    _ENCLOSING | _LINE_BREAKS,
    _ENCLOSING | _ESCAPES,
    _ENCLOSING | _LINE_BREAKS | _ESCAPES,
    _ENCLOSING | _STRAYS,
    _ENCLOSING | _TEXT_AFTER,
    _STRAYS,
    _ENCLOSING | _STRAYS | _ANY_WIDTH,
)


@bare_kernel
def repair_quotes(data: np.ndarray, separator: int, width: int, is_last: bool) -> int:
    """Rewrite the rows of `width` fields, and return where the last whole one ends."""
    start = 0
    while start < len(data):
        end = _NEVER
        for reading in _READINGS:
            end, fields, is_clean = _read_row(data, start, separator, reading, is_last, False)
            may_span_lines = reading & _LINE_BREAKS and end != _NEVER
            if may_span_lines and _lines_are_rows(data, start, end, separator, width):
                continue
            if end == _NOT_YET:
                return start
            if end != _NEVER and (fields == width or reading & _ANY_WIDTH):
                if not is_clean:
                    _read_row(data, start, separator, reading, is_last, True)
                break
        start = end
    return start


@outline
def _read_row(
    data: np.ndarray, start: int, separator: int, reading: int, is_last: bool, rewrite: bool
) -> tuple[int, int, bool]:
    """Where the row ends, how many fields it has, and whether Arrow reads it so as it stands."""
    at = start
    fields = 1
    is_clean = not reading & _ESCAPES
    while True:
        opening = _past_spaces(data, at, separator)
        if opening < len(data) and data[opening] == _QUOTE:
            closing = _closing_quote(data, opening, separator, reading, is_last, rewrite)
            if closing >= 0:
                is_clean &= opening == at
                if rewrite:  # Arrow takes a quote after a space for text.
                    data[opening] = _SPACE
                    data[at] = _QUOTE
                at = closing
            elif closing == _NOT_YET or not reading & _STRAYS:
                return closing, fields, False
            else:
                is_clean = False
                if rewrite:
                    data[opening] = _TEXT_QUOTE
        while at < len(data) and not _ends_field(data[at], separator):
            at += 1
        if at == len(data) or data[at] != separator:
            break
        fields += 1
        at += 1
    end = _past_line_end(data, at)
    is_whole = is_last or end < len(data) or data[end - 1] == _LINE_FEED
    return end if is_whole else _NOT_YET, fields, is_clean


@inline
def _closing_quote(
    data: np.ndarray, opening: int, separator: int, reading: int, is_last: bool, rewrite: bool
) -> int:
    if not reading & _ENCLOSING:
        return _NEVER
    at = opening + 1
    while at < len(data):
        byte = data[at]
        if byte == _QUOTE:
            if at + 1 == len(data) or data[at + 1] != _QUOTE:
                after = _past_spaces(data, at + 1, separator)
                ends_field = after == len(data) or _ends_field(data[after], separator)
                return at if ends_field or reading & _TEXT_AFTER else _NEVER
            at += 1
        elif byte == _BACKSLASH and reading & _ESCAPES and at + 1 < len(data):
            if rewrite and data[at + 1] == _QUOTE:
                data[at] = _QUOTE
            at += 1
        elif byte in (_LINE_FEED, _RETURN) and not reading & _LINE_BREAKS:
            return _NEVER
        at += 1
    return _NEVER if is_last else _NOT_YET


@outline
def _lines_are_rows(data: np.ndarray, start: int, end: int, separator: int, width: int) -> bool:
    """Whether most lines up to `end` look like rows when their quotes are ignored.

    Prose may have the right number of commas by chance. So a line must also have a digit in a field where
    the first has one, as times and most ids do.
    """
    lines = 0
    rows = 0
    first_digits = 0
    stop = len(data) if end == _NOT_YET else end
    while start < stop and lines < LINES_EXAMINED:
        line_end, fields, digits = _line_shape(data, start, separator)
        if lines == 0:
            first_digits = digits
        if data[start] not in (_LINE_FEED, _RETURN):
            lines += 1
            rows += fields == width and (first_digits == 0 or digits & first_digits != 0)
        start = line_end
    if end == _NOT_YET and start == stop:
        return False
    return 2 * rows > lines


@inline
def _line_shape(data: np.ndarray, start: int, separator: int) -> tuple[int, int, int]:
    """Where the line ends, its number of fields, and a bit for each field with a digit."""
    at = start
    fields = 1
    digits = 0
    quoted = 0
    while at < len(data) and data[at] not in (_LINE_FEED, _RETURN):
        bit = 1 << (fields % 62)
        if data[at] == separator:
            fields += 1
        elif data[at] == _QUOTE:
            quoted ^= bit
        elif _ZERO <= data[at] <= _NINE:
            digits |= bit
        at += 1
    return _past_line_end(data, at), fields, digits & ~quoted


@inline
def _ends_field(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _LINE_FEED) | (byte == _RETURN)


@inline
def _past_spaces(data: np.ndarray, at: int, separator: int) -> int:
    while at < len(data) and data[at] == _SPACE and separator != _SPACE:
        at += 1
    return at


@inline
def _past_line_end(data: np.ndarray, at: int) -> int:
    if at + 1 < len(data) and data[at] == _RETURN and data[at + 1] == _LINE_FEED:
        return at + 2
    return min(at + 1, len(data))
