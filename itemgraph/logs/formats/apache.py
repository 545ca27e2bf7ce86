"""The access logs of Apache and nginx, in the common or the combined format.

[host] address ident login [time] "method path protocol" status bytes ["referrer" "agent" ["forwarded"]]
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.jit import bare_kernel, inline, outline
from itemgraph.logs.formats.byte_search import closing_quote, find
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.slices import line_bounds, texts_at
from itemgraph.logs.formats.table import Block, Columns
from itemgraph.logs.formats.text import Text, bad_row
from itemgraph.logs.ids import holds_any_byte

NAMES = ("host", "address", "login", "time", "method", "path", "status", "referrer", "agent", "forwarded_for")
_HOST, _ADDRESS, _LOGIN, _TIME, _METHOD, _PATH, _STATUS, _REFERRER, _AGENT, _FORWARDED = range(len(NAMES))
LINES_EXAMINED = 20

_LINE = re.compile(rb'[\w.:%\[\]-]+,? [^"\t]* \[\d[^\]]{18,32}\] ".*" \d{3} [\d-]')
_WITH_HOST = re.compile(rb"[^\s,]+ [\da-fA-F]*[.:][\da-fA-F.:]+ \S+ \S+ \[")
_SPACE, _QUOTE, _COMMA, _OPENING, _CLOSING, _ZERO, _NINE = b' ",[]09'
# What a line turns out to be, unless it is a request with this many quoted fields after its status.
_BLANK = -1
_BAD = -2


def is_apache(head: bytes) -> bool:
    return any(map(_LINE.match, head.splitlines()[:LINES_EXAMINED]))


class ApacheLog(Text):
    kind = "web server log"
    layout_name = "apache"
    block_scale = 4

    def __init__(self, file: File, head: bytes, start: int) -> None:
        super().__init__(file, list(NAMES), start)
        first_line = next(filter(_LINE.match, head.splitlines()), b"")
        self._has_host = bool(_WITH_HOST.match(first_line))
        self._is_combined = first_line.rstrip().endswith(b'"')

    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        self.check_whole(block, skip_bad)
        self.check_utf8(block)
        data = np.frombuffer(block.data, np.uint8)
        fields, outcomes = self._fields(data)
        bad_lines = np.flatnonzero(outcomes == _BAD)
        if len(bad_lines) and not skip_bad:
            place = self.line(block, int(bad_lines[0]))
            raise bad_row(place, "the line is cut off, or is not in the common or combined log format")
        requests = slice(None) if outcomes.min(initial=0) >= 0 else outcomes >= 0
        values = {column: texts_at(data, fields[column].T[requests]) for column in columns}
        if _PATH in values:
            values[_PATH] = _percent_encoded(values[_PATH])
        if _TIME in values:
            values[_TIME] = _times(values[_TIME])
        return values, len(bad_lines) + bool(block.cut_off)

    def place(self, block: Block, column: int, row: int, value: str) -> str:
        _, outcomes = self._fields(np.frombuffer(block.data, np.uint8))
        return self.line(block, int(np.flatnonzero(outcomes >= 0)[row]))

    def _fields(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each field's starts and stops, and what each line turned out to be."""
        lines = line_bounds(data)
        fields = np.zeros((len(NAMES), 2, len(lines)), np.int32)
        outcomes = np.empty(len(lines), np.int8)
        _split_lines(data, lines, self._has_host, fields, outcomes)
        # Cut off before its agent, a combined line would pass for a common one.
        if self._is_combined and len(lines) and lines[-1, 1] == len(data) and outcomes[-1] in (0, 1):
            outcomes[-1] = _BAD
        return fields, outcomes


def _times(stamps: pa.Array) -> pa.Array:
    """As dates if all are written in the usual way. Else as text, which is read or refused like any other."""
    runs = pc.run_end_encode(stamps)
    times = pc.strptime(runs.values, "%d/%b/%Y:%H:%M:%S %z", "s", error_is_null=True)
    if times.null_count:
        return stamps
    return pc.run_end_decode(pa.RunEndEncodedArray.from_arrays(runs.run_ends, times))


def _percent_encoded(paths: pa.Array) -> pa.Array:
    """Servers escape odd bytes with a backslash. As a browser would send them, they name the same page."""
    if not holds_any_byte(paths, b"\\"):
        return paths
    for escaped, encoded in (("\\\\", "%5C"), ('\\"', "%22"), ("\\x", "%")):
        paths = pc.replace_substring(paths, escaped, encoded)
    return paths


@bare_kernel
def _split_lines(
    data: np.ndarray, lines: np.ndarray, has_host: bool, fields: np.ndarray, outcomes: np.ndarray
) -> None:
    for line in range(len(lines)):
        start = np.int64(lines[line, 0])
        stop = np.int64(lines[line, 1])
        while stop > start and data[stop - 1] <= _SPACE:
            stop -= 1
        own_fields = fields[:, :, line]
        outcomes[line] = _split_line(data, start, stop, has_host, own_fields) if stop > start else _BLANK


@outline
def _split_line(data: np.ndarray, at: int, stop: int, has_host: bool, fields: np.ndarray) -> int:
    if has_host:
        end = find(data, at, stop, _SPACE)
        _mark(fields, _HOST, at, end)
        at = end + 1
    end = find(data, at, stop, _SPACE)
    if end >= stop:
        return _BAD
    # A list of proxies starts with the client.
    _mark(fields, _ADDRESS, at, end - (end > at and data[end - 1] == _COMMA))

    login = find(data, end + 1, stop, _SPACE) + 1
    opening = find(data, login, stop, _OPENING)
    closing = find(data, opening, stop, _CLOSING)
    if closing + 2 >= stop or data[closing + 2] != _QUOTE:
        return _BAD
    _mark(fields, _LOGIN, login, max(opening - 1, login))
    _mark(fields, _TIME, opening + 1, closing)

    request = closing + 3
    end = closing_quote(data, request, stop)
    if end + 6 >= stop or data[end + 1] != _SPACE or data[end + 5] != _SPACE:
        return _BAD
    for digit in range(end + 2, end + 5):
        if not _ZERO <= data[digit] <= _NINE:
            return _BAD
    _split_request(data, request, end, fields)
    _mark(fields, _STATUS, end + 2, end + 5)

    quoted = 0
    at = find(data, end + 6, stop, _SPACE) + 1
    while quoted < 3 and at < stop and data[at] == _QUOTE:
        end = closing_quote(data, at + 1, stop)
        if end >= stop or (end + 1 < stop and data[end + 1] != _SPACE):
            return _BAD
        _mark(fields, _REFERRER + quoted, at + 1, end)
        quoted += 1
        at = end + 2
    return quoted


@inline
def _split_request(data: np.ndarray, start: int, stop: int, fields: np.ndarray) -> None:
    """A request that is not HTTP has whatever comes first for its method, and perhaps no path."""
    space = find(data, start, stop, _SPACE)
    _mark(fields, _METHOD, start, space)
    last_space = stop - 1
    while last_space > space and data[last_space] != _SPACE:
        last_space -= 1
    if space < stop:
        _mark(fields, _PATH, space + 1, last_space if last_space > space else stop)


@inline
def _mark(fields: np.ndarray, field: int, start: int, stop: int) -> None:
    fields[field, 0] = start
    fields[field, 1] = stop
