"""CSV and its kin, parsed by Arrow one block at a time."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from itemgraph.common.errors import ItemgraphError
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.header import Header, Row, one_byte, parsed_rows
from itemgraph.logs.formats.quotes import TEXT_QUOTE, repair_quotes
from itemgraph.logs.formats.table import Block, Columns
from itemgraph.logs.formats.text import TAIL_BYTES, Text, bad_row, count_lines
from itemgraph.logs.ids import as_arrow, is_text

# Times with fewer characters may well differ in length, so it takes many rows to show that they do not.
LONG_TIME = 8
MANY_ROWS = 100

_DATE = re.compile(rb'(?<![^,;\t|" ])\d{1,4}[-/. ]\w{1,3}[-/. ]\d{2,4}(?![.\d])')
_EPOCH_TIME = re.compile(rb"\d{9}")
_ZEROED = bytes.maketrans(b"123456789", b"000000000")


class SplitInQuotes(Exception):
    """A span ends inside a quoted field, so its file must be read from start to end."""


class Delimited(Text):
    def __init__(self, file: File, start: int, header: Header) -> None:
        super().__init__(file, list(header.names), start)
        self.kind = f"text separated by {header.separator!r}"
        self.separator = header.separator
        self.has_header = header.is_present
        self.has_quoting = True
        self._header = header
        self._width = len(header.names)
        self._delimiter = one_byte(header.separator)

    @property
    def first_row(self) -> list[str]:
        return list(self._header.first_row or self.names)

    @property
    def shows_names(self) -> bool:
        return self.has_header or self._header.looks_like_names

    def likeness(self, start: bytes) -> object:
        """The header, and how times are written. Without a known header, the first row's shape."""
        line_end = start.find(b"\n", self.start)
        first_row = start[self.start : line_end]
        if line_end < 0:
            return None
        shape: object = bool(_DATE.search(first_row)), bool(_EPOCH_TIME.search(first_row))
        if not (self.has_header and self._header.first_line):
            may_be_a_header = self._header.looks_like_names or not re.search(rb"\d", first_row)
            shape = first_row if may_be_a_header else (shape, first_row.count(self.separator.encode()))
        return start[: self.start], shape

    def rows_end(self, data: bytearray) -> int:
        self._put_stand_ins(data)
        return self._repair_quotes(data, is_last=False) if b'"' in data else super().rows_end(data)

    def last_block(self, rest: Block, tail: bytes) -> Block:
        data = rest.data
        if self.separator == " " and data.endswith(b" "):
            data += b"\n"
        self._put_stand_ins(data)
        ends_file = rest.span is None or rest.span.stop >= self.size
        if b'"' in data and self._repair_quotes(data, ends_file) < len(data):
            raise SplitInQuotes
        last_line = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if last_line < len(data) and self._width - 1 in self.time_columns:
            lines = (tail + data)[-TAIL_BYTES:].splitlines()
            *earlier, last = (line.rpartition(self._delimiter.encode())[2] for line in lines)
            if is_cut_short(last, earlier):
                return replace(rest, data=data[:last_line], cut_off="the file ends in the middle of a time.")
        return rest

    def _put_stand_ins(self, data: bytearray) -> None:
        if self._delimiter != self.separator:
            data[:] = data.replace(self.separator.encode(), self._delimiter.encode())
        if self.separator == " " and (b" \n" in data or b" \r" in data):
            whole_row = rb"^((?:[^ \n]* ){%d}[^ \r\n]*) +(?=\r?\n)" % (self._width - 1)
            data[:] = re.sub(whole_row, rb"\1", data, flags=re.MULTILINE)  # Spaces after it are no fields.
        if not self.has_quoting:
            data[:] = data.replace(b'"', TEXT_QUOTE.encode())

    def _repair_quotes(self, data: bytearray, is_last: bool) -> int:
        return repair_quotes(np.frombuffer(data, np.uint8), ord(self._delimiter), self._width, is_last)

    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        block = self.checked(block, skip_bad)
        parsed = self._parse_quickly(block, columns)
        table, uneven_rows = parsed or self._parse_with_care(block, columns, skip_bad)
        values = {column: as_arrow(table[str(column)]) for column in columns}
        stand_ins = {TEXT_QUOTE: '"'}
        if self._delimiter != self.separator:
            stand_ins[self._delimiter] = self.separator
        for stand_in, text in stand_ins.items():
            if stand_in.encode() in block.data:
                values = {column: _replaced(cells, stand_in, text) for column, cells in values.items()}
        return values, uneven_rows + bool(block.cut_off)

    def place(self, block: Block, column: int, row: int) -> str:
        header = [name.strip() for name in self._header.names] if self.has_header else None
        for one in self._rows(block):
            is_filler = one.is_blank or [cell.strip(" \t\ufeff") for cell in one.cells] == header
            if one.is_too_long or not is_filler:
                row -= 1
            if row < 0:
                return self.line(block, one.lines.start)
        return self.name

    def _parse_quickly(self, block: Block, columns: Sequence[int]) -> tuple[pa.Table, int] | None:
        """Rows that all have their integer hold no filler. At the first other row, this is given up."""
        integers = self.integers
        if integers in columns:
            with suppress(ItemgraphError):
                return self._parse(block, columns, False, integers)
            self.integers = None
        return None

    def _parse_with_care(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[pa.Table, int]:
        table, uneven_rows = self._parse(block, columns, skip_bad)
        if self._may_hold_filler(table, columns):
            every_column = range(self._width)
            table, _ = self._parse(block, every_column, skip_bad)
            table = table.filter(pc.invert(self._is_filler(table, every_column)))
        return table, uneven_rows

    def _parse(
        self, block: Block, columns: Iterable[int], skip_bad: bool, integers: int | None = None
    ) -> tuple[pa.Table, int]:
        """The columns, and the number of rows with too few or too many fields."""
        types = {str(column): pa.int64() if column == integers else pa.string() for column in columns}
        quoted = b'"' in block.data
        uneven_rows = []

        def on_wrong_width(row: Any) -> str:
            if not row.text.replace(self._delimiter, "").replace('"', "").replace(TEXT_QUOTE, "").strip():
                return "skip"
            uneven_rows.append(row)
            return "skip" if skip_bad else "error"

        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block.data or b"\n"),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(block.data) + 1,
                    column_names=list(map(str, range(self._width))),
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._delimiter,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    invalid_row_handler=on_wrong_width,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=types, include_columns=list(types), null_values=[]
                ),
            )
        except pa.ArrowInvalid:  # Arrow's own message quotes the row.
            if not uneven_rows:
                raise ItemgraphError(f"{self.line(block, 0)} or later: a row cannot be parsed.") from None
            raise self._wrong_width_error(block, uneven_rows[0]) from None
        return table, len(uneven_rows)

    def _wrong_width_error(self, block: Block, uneven_row: Any) -> ItemgraphError:
        uneven_rows = (row for row in self._rows(block) if not row.is_blank and len(row.cells) != self._width)
        line_of_text = count_lines(block.data[: max(block.data.find(uneven_row.text.encode()), 0)])
        place = self.line(block, next((row.lines.start for row in uneven_rows), line_of_text))
        fields = "1 field" if uneven_row.actual_columns == 1 else f"{uneven_row.actual_columns} fields"
        quotes = uneven_row.text.count('"') + uneven_row.text.count(TEXT_QUOTE)
        hint = ", and a quote that is not closed" if quotes % 2 else ""
        return bad_row(place, f"the row has {fields}, not {self._width}{hint}")

    def _may_hold_filler(self, table: pa.Table, columns: Sequence[int]) -> bool:
        """Looks closely only where a column has a cell that is nearly empty or is its own name."""
        column = max(columns, key=lambda column: table[str(column)].nbytes)
        cells = table[str(column)]
        if not len(cells):
            return False
        shortest = pc.min(pc.binary_length(cells)).as_py()
        if shortest > 2 and pc.index(cells, self.names[column]).as_py() < 0:
            return False
        return pc.any(self._is_filler(table, columns)).as_py()

    def _is_filler(self, table: pa.Table, columns: Sequence[int]) -> pa.ChunkedArray:
        """Rows of bare separators, and the header again, as files joined end to end have it."""
        cells = {column: pc.utf8_trim(table[str(column)], " \t\ufeff") for column in columns}
        blank = reduce(pc.and_, (pc.equal(values, "") for values in cells.values()))
        if not self.has_header:
            return blank
        named = (pc.equal(values, self.names[column].strip()) for column, values in cells.items())
        return pc.or_(blank, reduce(pc.and_, named))

    def _rows(self, block: Block) -> Iterator[Row]:
        return parsed_rows(io.StringIO(block.data.decode(), newline=""), self._delimiter)


def _replaced(cells: pa.Array, old: str, new: str) -> pa.Array:
    return pc.replace_substring(cells, old, new) if is_text(cells) else cells


def is_cut_short(last: bytes, earlier: list[bytes]) -> bool:
    """Whether the last time is just the start of one like the earlier ones.

    >>> is_cut_short(b"17105", [b"1710500000"]), is_cut_short(b"2024-03-15", [b"2024-03-15 10:53"])
    (True, True)
    >>> is_cut_short(b"5", [b"10", b"20"]), is_cut_short(b"10:53:20", [b"10:53:19.250"])
    (False, False)
    """
    shape = last.strip().translate(_ZEROED)
    shapes = [time.strip().translate(_ZEROED) for time in earlier if re.search(rb"\d", time)]
    if not (shape and shapes):
        return False
    lengths = set(map(len, shapes))
    is_regular = min(lengths) >= LONG_TIME or (len(shapes) >= MANY_ROWS and len(lengths) == 1)
    if not is_regular or len(shape) >= min(lengths):
        return False
    missing = {whole[len(shape) :] for whole in shapes if whole.startswith(shape)}
    return any(not _is_negligible(end, shape) for end in missing)


def _is_negligible(missing: bytes, shape: bytes) -> bool:
    """Whether no more is missing than part of a second, or the mark of UTC."""
    fraction = rb"0*" if re.search(rb"(:00|^0+)\.0*$", shape) else rb"(\.0+)?"
    return bool(re.fullmatch(fraction + rb"(Z| UTC)?", missing))
