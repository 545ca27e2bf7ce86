"""The W3C extended log format of IIS and CloudFront: rows under a `#Fields:` line, which may come again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.progress import Advance
from itemgraph.logs.formats.delimited import Delimited
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.header import Header
from itemgraph.logs.formats.table import Block, Columns
from itemgraph.logs.formats.text import Text, count_lines
from itemgraph.logs.ids import holds_any_byte

# Columns even where the first rows lack them, since a later `#Fields:` may bring them.
USUAL_FIELDS = ("date", "time", "cs-method", "cs-uri-query", "sc-status", "cs(User-Agent)", "X-Forwarded-For")

_FIELDS = re.compile(rb"^#Fields:(.*)", re.MULTILINE)
_STARTS_WITH_FIELDS = re.compile(rb"(#.*\n|\r?\n)*?#Fields:.*\bcs-uri")
_DATE = re.compile(rb"#Date: *(\S+)")


def is_w3c(head: bytes) -> bool:
    return bool(_STARTS_WITH_FIELDS.match(head))


@dataclass(frozen=True)
class _Section(Block):
    """Rows under one `#Fields:`. `date` is the last `#Date:`, for rows that have only a time of day."""

    fields: tuple[str, ...] = ()
    date: str = ""


class W3cLog(Text):
    kind = "W3C extended log"
    layout_name = "w3c"
    block_scale = 2
    holds_raw_bytes = True

    def __init__(self, file: File, head: bytes, start: int) -> None:
        listed = [name for line in _FIELDS.findall(head) for name in line.decode(errors="replace").split()]
        names: dict[str, str] = {}
        for name in (*listed, *USUAL_FIELDS):
            names.setdefault(_key(name), name)
        super().__init__(file, list(names.values()), start)
        self.ignores_case = b"#Software: Microsoft" in head

    def likeness(self, start: bytes) -> object:
        fields = _FIELDS.search(start) if is_w3c(start) else None
        return fields and fields[1]

    def cut(self, columns: Sequence[int], size: int, advance: Advance, span: range | None) -> Iterator[Block]:
        """A directive that changes nothing becomes a blank line, so that the rows around it stay together."""
        section = _Section(b"", fields=tuple(self.names))
        for block in super().cut(columns, size, advance, span):
            section = replace(section, data=bytearray(), before=block.before, origins=block.origins)
            for directive, rows in _pieces(block.data):
                changed = _after(directive, section)
                if changed.fields != section.fields or (
                    changed.date != section.date and "date" not in section.fields
                ):
                    if section.data.strip():
                        yield section
                    changed = replace(
                        changed, data=bytearray(), before=section.before + count_lines(section.data)
                    )
                section = changed
                section.data.extend(b"\n" + rows if directive else rows)
            if section.data.strip() or block.cut_off:
                yield replace(section, cut_off=block.cut_off)

    def spans(self, size: int) -> Sequence[range | None]:
        """Only a reader of the whole file knows which fields a row has."""
        return [None]

    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        assert isinstance(block, _Section)
        table, rows = self._as_delimited(block)
        positions = {column: _position(block, self.names[column]) for column in columns}
        present = sorted({position for position in positions.values() if position is not None} or {0})
        parsed, bad_rows = table.parse(rows, present, skip_bad)
        length = len(parsed[present[0]])
        values = {}
        for column, position in positions.items():
            absent = block.date if self.names[column].lower() == "date" else ""
            values[column] = pa.repeat(absent, length) if position is None else parsed[position]
            if table.separator == "\t" and self.names[column].lower().startswith("cs-uri"):
                values[column] = _escaped_once(values[column])
        return values, bad_rows

    def place(self, block: Block, column: int, row: int) -> str:
        assert isinstance(block, _Section)
        table, rows = self._as_delimited(block)
        return table.place(rows, _position(block, self.names[column]) or 0, row)

    def _as_delimited(self, section: _Section) -> tuple[Delimited, Block]:
        """CloudFront parts its fields by tabs. IIS uses spaces, and may end each row in one."""
        # A copy, since repairing its quotes rewrites it.
        data = bytearray(section.data)
        separator = "\t" if re.match(rb"\s*[^\n\t]+\t", data) else " "
        table = Delimited(self.file, 0, Header(separator, 0, list(section.fields)))
        table.holds_raw_bytes = True
        positions = (_position(section, self.names[column]) for column in self.time_columns)
        table.time_columns = [position for position in positions if position is not None]
        return table, table.last_block(replace(section, data=data), tail=b"")


def _pieces(data: bytearray) -> Iterator[tuple[bytes, bytearray]]:
    """Each line that starts with `#`, and the rows below it. The first rows may have no such line."""
    data = data.rstrip(b"\0")  # IIS fills the file that it is writing with zeros.
    start = 0
    while start < len(data):
        directive = b""
        if data.startswith(b"#", start):
            rows_start = data.find(b"\n", start) + 1 or len(data)
            directive = bytes(data[start:rows_start])
            start = rows_start
        stop = data.find(b"\n#", max(start - 1, 0)) + 1 or len(data)
        yield directive, data[start:stop]
        start = stop


def _after(directive: bytes, section: _Section) -> _Section:
    if fields := _FIELDS.match(directive):
        return replace(section, fields=tuple(fields[1].decode(errors="replace").split()))
    if date := _DATE.match(directive):
        return replace(section, date=date[1].decode(errors="replace"))
    return section


def _position(section: _Section, name: str) -> int | None:
    keys = list(map(_key, section.fields))
    return keys.index(_key(name)) if _key(name) in keys else None


def _key(name: str) -> str:
    """A header's field may be written with `cs(...)` around it, or without."""
    return name.lower().removeprefix("cs(").removesuffix(")")


def _escaped_once(cells: pa.Array) -> pa.Array:
    """CloudFront escapes what the browser sent once more, so that %20 is logged as %2520."""
    if not holds_any_byte(cells, b"%"):
        return cells
    return pc.replace_substring_regex(cells, "%25([0-9A-Fa-f]{2})", r"%\1")
