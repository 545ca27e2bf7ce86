"""The access logs of Apache, nginx and AWS's load balancers: a request on each line, in a `LogFormat`."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.jit import bare_kernel, inline
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.log_format import KNOWN_FORMATS, LogFormat, parse_log_format
from itemgraph.logs.formats.table import Block, Columns
from itemgraph.logs.formats.text import Text, bad_row, count_lines
from itemgraph.logs.ids import matches, words_of_bytes

LINES_EXAMINED = 100
MOST_FURTHER_FIELDS = 20
FURTHER_FIELD = "field "

_REQUEST = re.compile(rb'"(GET|POST|HEAD) (/|http)|(GET|POST|HEAD) \S+ HTTP/|\[\d\d/\w{3}/\d{4}:[^\]]*\] "')
_BROWSER = "Mozilla/"
_SPACE, _QUOTE, _COMMA, _BACKSLASH, _MINUS, _ZERO, _NINE, _LINE_FEED = b' ",\\-09\n'
# What a line turns out to be.
_GOOD, _BLANK, _BAD = range(3)
_U = np.uint64
_EACH_BYTE = _U(0x0101010101010101)


class _Bytes(NamedTuple):
    """`words[i]` is the eight bytes of `data` from `i` on."""

    data: np.ndarray
    words: np.ndarray


class _Template(NamedTuple):
    """A format for the kernel. The opening is `endings[:ends[0]]`, and the fields' endings follow."""

    endings: np.ndarray
    ends: np.ndarray
    inner_endings: np.ndarray
    is_number: np.ndarray


class AccessLog(Text):
    """Fields that follow those of the format are columns too, called by their number."""

    kind = "web server log"
    layout_name = "apache"
    block_scale = 6
    holds_raw_bytes = True

    def __init__(self, file: File, head: bytes, start: int, log_format: LogFormat) -> None:
        fields = log_format.fields
        further = [f"{FURTHER_FIELD}{len(fields) + 1 + number}" for number in range(MOST_FURTHER_FIELDS)]
        super().__init__(file, [*(field.name for field in fields), *further], start)
        self.log_format = log_format
        endings = [text.encode() for text in (log_format.opening, *(field.ending for field in fields))]
        self._template = _Template(
            np.array(list(b"".join(endings)), np.uint8),
            np.cumsum(list(map(len, endings))),
            np.array([field.inner_endings for field in fields]),
            np.array([field.is_number for field in fields]),
        )
        lines = [line for line in head.splitlines() if line.strip()][:LINES_EXAMINED]
        self._line_count = len(lines)
        self._first_rows = self.parse(Block(bytearray(b"\n".join(lines))), range(len(self.names)), True)[0]
        while len(self.names) > len(fields) and not matches(self._first_cells(self.names[-1]), ".").any():
            self.names.pop()

    def likeness(self, start: bytes) -> object:
        """How many words come before the request on the first line, and how many quotes it has."""
        line = start.partition(b"\n")[0].replace(b'\\"', b"").replace(b", ", b",")
        return (line.partition(b'"')[0].count(b" "), line.count(b'"')) if has_requests(line) else None

    def fits_most_lines(self) -> bool:
        return 2 * len(self._first_rows[0]) >= self._line_count

    def fields_are_in_place(self) -> bool:
        """Whether no prefix has run into the login, and browsers are named in no field but the agent."""
        others = [name for name in self.names if name != "agent"]
        agents = matches(self._first_cells("agent"), _BROWSER).sum() if "agent" in self.names else 0
        strays = max(matches(self._first_cells(name), _BROWSER).sum() for name in others)
        has_prefix = "login" in self.names and matches(self._first_cells("login"), " ").mean() > 0.5
        return strays <= agents and not has_prefix

    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        if b"\n" not in block.data:
            block.data[:] = block.data.replace(b"\r", b"\n")
        text = _bytes_of(self.checked(block, skip_bad).data)
        bounds, outcomes = self._split(text, columns)
        bad_lines = np.flatnonzero(outcomes == _BAD)
        if len(bad_lines) and not skip_bad:
            place = self.line(block, int(bad_lines[0]))
            raise bad_row(place, "the line is cut off, or is not in the log's format")
        good = slice(None) if not outcomes.any() else outcomes == _GOOD
        values = {column: _texts_at(text, own[good]) for column, own in zip(columns, bounds, strict=True)}
        for column in columns:
            if self.names[column] == "time":
                values[column] = _times(values[column])
        return values, len(bad_lines) + bool(block.cut_off)

    def place(self, block: Block, column: int, row: int) -> str:
        _, outcomes = self._split(_bytes_of(block.data), [0])
        return self.line(block, int(np.flatnonzero(outcomes == _GOOD)[row]))

    def _first_cells(self, name: str) -> pa.Array:
        return self._first_rows[self.names.index(name)].cast(pa.string())

    def _split(self, text: _Bytes, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """For each column and line, where the value starts and stops; and what each line turned out to be."""
        place_of = np.full(max(len(self.log_format.fields), max(columns) + 1), -1)
        place_of[list(columns)] = np.arange(len(columns))
        most_lines = count_lines(text.data) + 1
        bounds = np.zeros((len(columns), most_lines, 2), np.int32)
        outcomes = np.empty(most_lines, np.int8)
        lines = _split_lines(text, self._template, place_of, bounds, outcomes)
        return bounds[:, :lines], outcomes[:lines]


def has_requests(head: bytes) -> bool:
    """Whether it starts like a server's log of some format."""
    return any(map(_REQUEST.search, head.splitlines()[:LINES_EXAMINED]))


def in_known_format(file: File, head: bytes, start: int) -> AccessLog | None:
    for name in KNOWN_FORMATS:
        log = AccessLog(file, head, start, parse_log_format(name))
        if log.fits_most_lines() and log.fields_are_in_place():
            return log
    return None


def in_given_format(file: File, head: bytes, start: int, written: str) -> AccessLog:
    log = AccessLog(file, head, start, parse_log_format(written))
    if not log.fits_most_lines():
        raise ItemgraphError(
            f"The first lines of {file.name} do not fit {named('log_format')}. Give the format that wrote "
            "this file, with a variable such as $prefix for anything that syslog or Docker has put in front."
        )
    return log


def unknown_format(file: File) -> ItemgraphError:
    return ItemgraphError(
        f"{file.name} is a server's log, but in none of the usual formats. Give {named('log_format')} the "
        "log_format line from nginx's configuration, or the LogFormat line from Apache's. For what syslog or "
        "Docker has put in front, add a variable, as in '$prefix nginx: $remote_addr - ...'."
    )


def _times(stamps: pa.Array) -> pa.Array:
    """As dates if all are written in the usual way. Else as text, which is read or refused like any other."""
    runs = pc.run_end_encode(stamps)
    times = pc.strptime(runs.values, "%d/%b/%Y:%H:%M:%S %z", "s", error_is_null=True)
    if times.null_count:
        return stamps
    return pc.run_end_decode(pa.RunEndEncodedArray.from_arrays(runs.run_ends, times))


def _texts_at(text: _Bytes, bounds: np.ndarray) -> pa.Array:
    """The text between each row's start and stop."""
    offsets = np.zeros(len(bounds) + 1, np.int32)
    np.cumsum(bounds[:, 1] - bounds[:, 0], out=offsets[1:])
    buffer = pa.allocate_buffer(int(offsets[-1]) + 8)
    _copy(text, np.ascontiguousarray(bounds), offsets, _bytes_of(buffer))
    return pa.Array.from_buffers(pa.string(), len(bounds), [None, pa.py_buffer(offsets), buffer])


def _bytes_of(buffer: Any) -> _Bytes:
    data = np.frombuffer(buffer, np.uint8)
    return _Bytes(data, words_of_bytes(data))


@bare_kernel
def _copy(text: _Bytes, bounds: np.ndarray, offsets: np.ndarray, copy: _Bytes) -> None:
    """Whole words are quicker to copy than exact lengths. The next row overwrites what is too much."""
    for row in range(len(bounds)):
        source = np.int64(bounds[row, 0])
        target = np.int64(offsets[row])
        length = np.int64(bounds[row, 1]) - source
        if source + length < len(text.words):
            for done in range(0, length, 8):
                copy.words[_U(target + done)] = text.words[_U(source + done)]
        else:
            for done in range(length):
                copy.data[target + done] = text.data[source + done]


@bare_kernel
def _split_lines(
    text: _Bytes, template: _Template, place_of: np.ndarray, bounds: np.ndarray, outcomes: np.ndarray
) -> int:
    """Fill `outcomes`, and the `bounds` of the fields that have a place there. Gives the number of lines."""
    line = 0
    start = 0
    while start < len(text.data):
        line_feed = _find(text, start, len(text.data), _LINE_FEED)
        stop = line_feed
        while stop > start and text.data[_U(stop - 1)] <= _SPACE:
            stop -= 1
        outcomes[line] = _BLANK
        if stop > start:
            outcomes[line] = _split_line(text, start, stop, template, place_of, bounds[:, line])
        line += 1
        start = line_feed + 1
    return line


@inline
def _split_line(
    text: _Bytes, at: int, stop: int, template: _Template, place_of: np.ndarray, bounds: np.ndarray
) -> int:
    endings, ends, inner_endings, is_number = template
    if not _stands_at(text.data, at, stop, endings[: ends[0]]):
        return _BAD
    at += ends[0]
    for field in range(len(is_number)):
        ending = endings[_U(ends[field]) : _U(ends[field + 1])]
        end = _find_ending(text, at, stop, ending, inner_endings[field])
        if end + len(ending) > stop or (is_number[field] and not _is_number(text.data, at, end)):
            return _BAD
        _mark(bounds, place_of[field], at, end)
        at = end + len(ending)
    if at < stop and text.data[_U(at)] > _SPACE:
        return _BAD
    for field in range(len(is_number), len(place_of)):
        start = min(at + 1, stop)
        at = _end_of_further_field(text.data, start, stop)
        _mark(bounds, place_of[field], start, at)
    return _GOOD


@inline
def _mark(bounds: np.ndarray, place: int, start: int, stop: int) -> None:
    if place >= 0:
        bounds[_U(place), 0] = start
        bounds[_U(place), 1] = stop


@inline
def _find_ending(text: _Bytes, at: int, stop: int, ending: np.ndarray, to_pass: int) -> int:
    """Where a field's ending stands, or else `stop`. An escaped quote is none, nor the space in "a, b"."""
    if not len(ending):
        return stop
    byte = ending[0]
    end = at - 1
    while True:
        end = _find(text, end + 1, stop, byte)
        if end == stop:
            return stop
        before = text.data[_U(max(end - 1, 0))]
        if (before == _COMMA and byte == _SPACE) or (
            before == _BACKSLASH and _is_escaped(text.data, at, end)
        ):
            continue
        if _stands_at(text.data, end, stop, ending):
            if not to_pass:
                return end
            to_pass -= 1
        elif byte == _QUOTE:  # A line that broke off has run into the next.
            return stop


@inline
def _end_of_further_field(data: np.ndarray, at: int, stop: int) -> int:
    """The next space outside quotes."""
    is_quoted = False
    for end in range(at, stop):
        byte = data[_U(end)]
        is_quoted ^= byte == _QUOTE and not _is_escaped(data, at, end)
        if byte <= _SPACE and not is_quoted and data[_U(end - 1)] != _COMMA:
            return end
    return stop


@inline
def _find(text: _Bytes, at: int, stop: int, byte: int) -> int:
    """The first position from `at` on that holds the byte, or else `stop`. It tries eight bytes at a time."""
    while at < stop and at < len(text.words):
        differences = text.words[_U(at)] ^ (_EACH_BYTE * _U(byte))
        zeros = (differences - _EACH_BYTE) & ~differences & (_EACH_BYTE << _U(7))
        if zeros:
            # A one for each byte up to the first zero, added up in the highest byte.
            bytes_so_far = (((zeros ^ (zeros - _U(1))) & _EACH_BYTE) * _EACH_BYTE) >> _U(56)
            return min(at + int(np.int64(bytes_so_far)) - 1, stop)
        at += 8
    while at < stop and text.data[at] != byte:
        at += 1
    return min(at, stop)


@inline
def _stands_at(data: np.ndarray, at: int, stop: int, wanted: np.ndarray) -> bool:
    same = _U(0)
    length = _U(min(len(wanted), stop - at))
    while same < length and data[_U(at) + same] == wanted[same]:
        same += _U(1)
    return same == _U(len(wanted))


@inline
def _is_escaped(data: np.ndarray, start: int, at: int) -> bool:
    backslashes = 0
    while at - backslashes > start and data[_U(at - backslashes - 1)] == _BACKSLASH:
        backslashes += 1
    return backslashes % 2 == 1


@inline
def _is_number(data: np.ndarray, at: int, stop: int) -> bool:
    """A minus stands for none."""
    while at < stop and (_ZERO <= data[_U(at)] <= _NINE or data[_U(at)] == _MINUS):
        at += 1
    return at == stop
