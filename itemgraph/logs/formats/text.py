"""Text files, cut into blocks of whole lines that know their numbers; and those with one visit a line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.jit import bare_kernel
from itemgraph.common.progress import Advance
from itemgraph.logs.formats.files import HEAD_BYTES, CutOff, File, fetched_ahead
from itemgraph.logs.formats.header import SEPARATOR_NAMES
from itemgraph.logs.formats.nested import filtered_lists
from itemgraph.logs.formats.table import Block, Columns, InputTable, Origin
from itemgraph.logs.ids import as_text, matches

MAX_LINE_BYTES = 16_000_000
TAIL_BYTES = 2**15
CACHED_BYTES = 2**18  # A piece of this size is still in the processor's cache when it is copied.

_RAW_BYTE = re.compile("[\udc80-\udcff]")

# SPMF ends a set of items with -1 and a line with -2, and may put a time like <3> before a set.
_MARK = r"^(-1|-2|<\d+>|)$"
_SPMF_LINE = re.compile(rb"\s-[12]\s*$|^@(CONVERTED_FROM_|ITEM=)", re.MULTILINE)
_SPMF_COMMENT_OR_BLANK = r"^([#%@]|$)"
# In any other file, #tea and @shop are items.
_COMMENT_OR_BLANK = r"^([#%]+(\s|$)|$)"
_COMMA_LIST = re.compile(rb"[^\s,]+(, ?[^\s,]+)+,*\s*")


class BadRow(ItemgraphError):
    """A row that cannot be read, in a file that goes on after it."""


class Text(InputTable):
    """`start` is the byte at which the rows begin."""

    file: File
    # Whether a server may have logged the bytes that it was sent. They are then escaped as in a URL.
    holds_raw_bytes = False

    def __init__(self, file: File, names: list[str], start: int) -> None:
        super().__init__(file.name, names, file.size, file)
        self.start = start

    def cut(self, columns: Sequence[int], size: int, advance: Advance, span: range | None) -> Iterator[Block]:
        """The rows of small files are joined, until they fill a block."""
        waiting: list[Block] = []
        waiting_bytes = 0
        for file in fetched_ahead(self.files):
            for block in self._cut_file(file, size, advance, span):
                waiting.append(block)
                waiting_bytes += len(block.data)
                # A server's last line is judged by whether it is finished.
                ends_oddly = block.cut_off or (self.holds_raw_bytes and not block.data.endswith(b"\n"))
                if ends_oddly or self.has_fixed_blocks or 4 * waiting_bytes > 3 * size:
                    yield _joined(waiting)
                    waiting = []
                    waiting_bytes = 0
        if waiting:
            yield _joined(waiting)

    def _cut_file(self, file: File, size: int, advance: Advance, span: range | None) -> Iterator[Block]:
        origins = [Origin(0, file, 0)]
        pending = bytearray()
        tail = b""
        lines = 0
        enough = size
        heading = 0 if span and span.start else self.start
        try:
            for chunk in self.chunks(file, min(size, CACHED_BYTES), advance, span):
                pending += chunk
                if heading and len(pending) >= heading:
                    lines += count_lines(pending[:heading])
                    del pending[:heading]
                    heading = 0
                if heading or len(pending) < enough:
                    continue
                if end := self.rows_end(pending):
                    rows = pending
                    pending = rows[end:]
                    del rows[end:]
                    tail = bytes(rows[-TAIL_BYTES:])
                    before = lines
                    lines += count_lines(rows)
                    yield Block(rows, before, span, "", origins)
                elif len(pending) > MAX_LINE_BYTES:
                    raise too_long(self.line(Block(pending, lines, span, "", origins), 0))
                enough = size if end else min(2 * len(pending), MAX_LINE_BYTES)
        except CutOff:
            end = self.rows_end(pending)
            yield Block(pending[:end], lines, span, "the file is cut off or damaged here.", origins)
            return
        if pending:
            yield self.last_block(Block(pending, lines, span, "", origins), tail)

    def chunks(self, file: File, size: int, advance: Advance, span: range | None) -> Iterator[bytes]:
        return file.chunks(size, advance, span)

    def rows_end(self, data: bytearray) -> int:
        """Where the last whole row ends, if more may follow."""
        return data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1

    def last_block(self, rest: Block, tail: bytes) -> Block:
        """The block for what is left at the end of a file or span. `tail` is the end of the block before."""
        return rest

    def spans(self, size: int) -> Sequence[range | None]:
        if self.size <= self.start + size or self.has_fixed_blocks or not self.file.is_plain:
            return [None]
        cuts = {0, self.size}
        with self.file.open() as raw:
            for offset in range(self.start + size, self.size - TAIL_BYTES, size):
                raw.seek(offset)
                if raw.readline(HEAD_BYTES).endswith(b"\n"):
                    cuts.add(raw.tell())
        return [range(start, stop) for start, stop in pairwise(sorted(cuts))]

    def line(self, block: Block, lines_into: int) -> str:
        """The file and line, for a message."""
        line = block.before + lines_into
        first, file, skipped = next(origin for origin in block.origins[::-1] if origin.first <= line)
        earlier = file.chunks(2**24, span=range(block.span.start)) if block.span else []
        return f"{file.name}, line {sum(map(count_lines, earlier)) + skipped + line - first + 1:,}"

    def unfinished_line(self, block: Block) -> Block | None:
        end = Text.rows_end(self, block.data)
        if not block.data[end:].strip():
            return None
        return replace(block, data=block.data[end:], before=block.before + count_lines(block.data[:end]))

    def checked(self, block: Block, skip_bad: bool) -> Block:
        """The block, unless the input breaks off after it or it is no UTF-8."""
        if block.cut_off and not skip_bad:
            place = self.line(block, count_lines(block.data))
            raise ItemgraphError(
                f"{place}: {block.cut_off} Fetch it again, "
                f"or read what there is with {named('skip_bad_rows', True)}."
            )
        if is_utf8(block.data):
            return block
        text = block.data.decode(errors="surrogateescape")
        if self.holds_raw_bytes:
            escaped = _RAW_BYTE.sub(lambda byte: f"%{ord(byte[0]) % 256:X}", text)
            return replace(block, data=bytearray(escaped.encode()))
        raise not_utf8(self.line(block, _RAW_BYTE.split(text, maxsplit=1)[0].count("\n")))


def _joined(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    origins = []
    lines = 0
    for block in blocks:
        if block is not blocks[-1] and not block.data.endswith(b"\n"):
            block.data.extend(b"\n")
        origins.append(Origin(lines, block.origins[0].file, block.before))
        lines += count_lines(block.data)
    data = bytearray().join(block.data for block in blocks)
    return Block(data, 0, blocks[0].span, blocks[-1].cut_off, origins)


def is_utf8(data: bytes | bytearray) -> bool:
    """Arrow is quicker than Python, and lets other threads run."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    try:
        pa.StringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def head_of(file: File) -> bytes:
    """The first whole lines."""
    head = bytearray()
    with suppress(CutOff):
        for chunk in file.chunks(HEAD_BYTES):
            head += chunk
            if len(head) >= HEAD_BYTES and (b"\n" in chunk or b"\r" in chunk):
                return bytes(head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1])
            if len(head) > MAX_LINE_BYTES:
                raise too_long(f"{file.name}, line {count_lines(head) + 1:,}")
    return bytes(head)


def count_lines(data: Any) -> int:
    """The line feeds in some bytes or, if there are none, the carriage returns."""
    text = np.frombuffer(memoryview(data).toreadonly(), np.uint8)
    return _count(text, ord("\n")) or _count(text, ord("\r"))


@bare_kernel
def _count(text: np.ndarray, byte: int) -> int:
    """A stretch is so short that its count fits a byte, which lets the processor compare many at once."""
    total = 0
    for start in range(0, len(text), 128):
        count = np.uint8(0)
        for other in text[start : start + 128]:
            count = np.uint8(count + (other == np.uint8(byte)))
        total += int(count)
    return total


def bad_row(place: str, fault: str) -> BadRow:
    """The fault never quotes the row, which names its user."""
    return BadRow(f"{place}: {fault}. Mend it, or use {named('skip_bad_rows', True)}.")


def too_long(place: str) -> ItemgraphError:
    return ItemgraphError(
        f"{place}: the row is longer than the limit of {MAX_LINE_BYTES // 10**6} MB. Is a quote left open?"
    )


def not_utf8(place: str) -> ItemgraphError:
    return ItemgraphError(
        f"{place}: the text is not UTF-8. Save it as UTF-8 or, for a log and its categories, name the "
        f"encoding, as in {named('encoding', 'cp1252')} or {named('encoding', 'utf-16')}."
    )


class Sequences(Text):
    kind = "one visit a line"
    layout_name = "sequences"
    has_fixed_blocks = True  # A visit is known by its line, which only a reader of the whole file knows.

    def __init__(self, file: File, head: bytes, start: int, separator: str | None) -> None:
        super().__init__(file, ["each line", "its words"], start)
        lines = [line for line in head.splitlines()[:100] if re.search(rb"\S[\s,]+\S", line)]
        if not separator and 2 * sum(bool(_COMMA_LIST.fullmatch(line)) for line in lines) > len(lines):
            separator = ","
        self.separator = SEPARATOR_NAMES.get(separator or "", separator)
        self._no_visit = _SPMF_COMMENT_OR_BLANK if _SPMF_LINE.search(head) else _COMMENT_OR_BLANK

    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        block = self.checked(block, skip_bad)
        lines = pc.utf8_trim_whitespace(pa.array(bytes(block.data).splitlines(), pa.string()))
        numbers = np.flatnonzero(~matches(lines, self._no_visit))
        lines = lines.take(numbers)
        words = pc.split_pattern(lines, self.separator) if self.separator else pc.utf8_split_whitespace(lines)
        visits = pc.binary_join_element_wise(self.file.typed, as_text(numbers + block.before), ":")
        items = filtered_lists(words, ~matches(words.flatten(), _MARK))
        return {column: (visits, items)[column] for column in columns}, bool(block.cut_off)
