"""Find the separator and the header of a CSV file or its kin, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

SEPARATORS = ("\t", "::", ";", ",", "|", " ")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
HEADER_WITHIN = 100
# Parsers take one byte as a separator, so this one stands in for a longer separator.
LONG_SEPARATOR = "\x1f"

# No column is called by an epoch time, a date with a time of day, or an email.
_DATA_CELL = re.compile(r"\d{9,}(\.\d+)?|\d+[-/.]\w+[-/.]\d+[T :]\d\d?:\d\d.*|[^@\s]+@[^@\s]+\.\w+")

# Files without a header that their first line gives away, and their columns.
_KNOWN_FILES = {
    # MIND's behaviors.tsv and news.tsv.
    r"\d+\tU\d+\t\d+/\d+/\d{4} [^\t]+\t[^\t]*\t[^\t]*": "impression,user,time,history,impressions",
    r"N\d+(\t[^\t]*){7}": "item,category,subcategory,title,abstract,link,title entities,abstract entities",
}

# How many of the wanted columns a row names.
Recogniser = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Row:
    """`lines` are the numbers of the lines that it takes up. A row that is too long has no cells."""

    lines: range
    cells: list[str]
    is_too_long: bool = False

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))

    @property
    def is_comment(self) -> bool:
        return bool(re.match(r"#$|# |##|sep=|%(?![\dA-Fa-f]{2})", self.cells[0]))


@dataclass(frozen=True)
class Header:
    """How a file starts.

    Attributes:
        first_line: the number of the line where the rows begin.
        names: the header's cells or, without a header, the columns' numbers.
        first_row: without a header, the first row's cells.
        looks_like_names: whether those are words above numbers, as a header of unknown names would be.
    """

    separator: str
    first_line: int
    names: list[str]
    is_present: bool = True
    first_row: Sequence[str] = ()
    looks_like_names: bool = False


def find_header(lines: list[str], separator: str | None, recognise: Recogniser) -> Header:
    """The header is the row that names most of the wanted columns, if that is two or more."""
    for first_line, names in _KNOWN_FILES.items():
        if re.fullmatch(first_line, lines[0]):
            return Header("\t", 0, names.split(","))
    text = "".join(lines)
    separators = [one for one in SEPARATORS if one in text or one == SEPARATORS[0]]
    if separator:
        separators = [SEPARATOR_NAMES.get(separator, separator)]
    tables = {one: _first_rows(lines, one) for one in separators}
    return _by_names(tables, recognise) or _by_shape(tables, lines, recognise)


def one_byte(separator: str) -> str:
    return separator if len(separator.encode()) == 1 else LONG_SEPARATOR


def parsed_rows(lines: Iterable[str], separator: str, quoted: bool = True) -> Iterator[Row]:
    """Slow: for headers and messages."""
    delimiter = one_byte(separator)
    reader = csv.reader(
        (line.replace(separator, delimiter) for line in lines),
        delimiter=delimiter,
        skipinitialspace=separator != " ",
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    while True:
        first_line = reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:  # A field too long for this parser is still fine for Arrow.
            yield Row(range(first_line, reader.line_num), [], is_too_long=True)
        else:
            yield Row(range(first_line, reader.line_num), cells)


def _first_rows(lines: list[str], separator: str) -> list[Row]:
    """The first rows that are not blank. Quotes are ignored where they would swallow rows."""

    def filled(quoted: bool) -> list[Row]:
        rows = parsed_rows(lines, separator, quoted)
        return list(islice((row for row in rows if not row.is_blank), HEADER_WITHIN))

    rows = filled(quoted=True)
    if any(len(row.lines) > 1 for row in rows):
        single_lines = filled(quoted=False)
        width, count = _usual_width(single_lines)
        if width > 1 and count > 0.75 * len(single_lines):
            return single_lines
    return rows


def _by_names(tables: dict[str, list[Row]], recognise: Recogniser) -> Header | None:
    header = None
    best = (1, True)
    for separator, rows in tables.items():
        for number, row in enumerate(rows):
            is_prose = separator == " " and (row.is_comment or re.search("[,;\t]", "".join(row.cells)))
            if is_prose or len(row.cells) < 2:
                continue
            merit = (recognise(row.cells), not row.is_comment)
            if merit > best and not _holds_data(row):
                header = _header_above(rows[number + 1 :], row, separator)
                best = merit
    return header


def _by_shape(tables: dict[str, list[Row]], lines: list[str], recognise: Recogniser) -> Header:
    """The separator is the one that cuts most rows to one width, and only the first can be a header."""

    def uncommented(separator: str) -> list[Row]:
        rows = tables[separator]
        return [row for row in rows if not row.is_comment] or rows or [Row(range(1), [""])]

    def merit(separator: str) -> tuple[bool, bool, int]:
        width, count = _usual_width(uncommented(separator))
        return width > 1, separator != " ", count

    separator = max(tables, key=merit)
    first, *below = rows = uncommented(separator)
    width, _ = _usual_width(rows)
    while separator == " " and width > 1 and not any("".join(row.cells[width - 1 :]) for row in rows):
        width -= 1
    has_numbers = any(cell.strip().isdecimal() for cell in first.cells)
    if recognise(first.cells) and not (has_numbers or _holds_data(first)):
        return _header_above(below, first, separator)
    for line in lines[: first.lines.start]:
        if line.startswith("# FORMAT:") and len(names := line.split()[2:]) == width:
            return Header(separator, first.lines.start, names)
    numbers = [str(column + 1) for column in range(width)]
    is_header = _is_wordy(first) and not any(map(_is_wordy, below[:1] or [first]))
    return Header(separator, first.lines.start, numbers, False, first.cells, is_header)


def _holds_data(row: Row) -> bool:
    return any(_DATA_CELL.fullmatch(cell.strip()) for cell in row.cells if len(cell) < 200)


def _is_wordy(row: Row) -> bool:
    """Whether no cell is a number, a date or an email."""
    return not any(re.match(r"\s*-?\d", cell) for cell in row.cells) and not _holds_data(row)


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    return Counter(len(row.cells) for row in rows).most_common(1)[0]


def _header_above(rows: list[Row], header: Row, separator: str) -> Header:
    """The header, or the rows alone, may end in a spare separator."""
    names = header.cells
    if rows:
        width, _ = _usual_width(rows)
        shared = min(len(names), width)
        regular = [row for row in (header, *rows) if len(row.cells) in (width, len(names))]
        if not any(cell.strip() for row in regular for cell in row.cells[shared:]):
            names = (names + [""] * width)[:width]
    return Header(separator, header.lines.stop, names)
