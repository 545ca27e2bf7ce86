"""Tell what kind of table a file holds, and open it as that."""

import codecs
import re

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.logs.formats import access_logs
from itemgraph.logs.formats.columnar import Parquet
from itemgraph.logs.formats.delimited import Delimited
from itemgraph.logs.formats.files import HEAD_BYTES, PARQUET, WORKBOOK, ZIP, File, Pipe
from itemgraph.logs.formats.header import HEADER_WITHIN, Recogniser, find_header
from itemgraph.logs.formats.jsonlines import JsonArray, JsonLines
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.formats.text import Sequences, count_lines, head_of, not_utf8
from itemgraph.logs.formats.w3c import W3cLog, is_w3c

MAX_COLUMNS = 10_000

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_7Z = b"7z\xbc\xaf"
_RAR = b"Rar!\x1a"
_JSON_START = re.compile(rb'(?P<comments>(?:[ \t]*(?:(?:#|//|```).*)?\r?\n)*+)\s*\{\s*"')
_JSON_ARRAY = re.compile(rb'(\xef\xbb\xbf)?\s*\[\s*\{\s*"')


class Empty(ItemgraphError):
    """A file with nothing in it."""


def open_table(
    file: File,
    recognise: Recogniser,
    separator: str | None = None,
    layout_name: str | None = None,
    log_format: str | None = None,
) -> InputTable:
    """The last three are what the user has said of the file."""
    start = next(file.unpacked(HEAD_BYTES), b"")
    _refuse_unreadable(file, start)
    table: InputTable
    if start.startswith(PARQUET):
        table = Parquet(file)
    elif _JSON_ARRAY.match(next(file.chunks(HEAD_BYTES), b"") if file.encoding else start):
        table = JsonArray(file)
    else:
        table = _open_text(file, recognise, separator, layout_name, log_format)
    if separator and not isinstance(table, Delimited | Sequences):
        raise ItemgraphError(f"{named('separator')} does not apply to {file.name}, which is {table.kind}.")
    return table


def _refuse_unreadable(file: File, start: bytes) -> None:
    if start.startswith(_OLD_WORKBOOK):
        raise ItemgraphError(WORKBOOK.format(file.name))
    if start.startswith((PARQUET, ZIP)) and isinstance(file, Pipe):
        raise ItemgraphError("Parquet and zip cannot be read from a pipe. Give the file's path.")
    is_tar = start[257:263] in (b"ustar\0", b"ustar ")
    if is_tar or start.startswith((_7Z, _RAR, ZIP)):
        raise ItemgraphError(f"{file.name} is an archive that cannot be read as it is. Unpack it first.")


def _open_text(
    file: File, recognise: Recogniser, separator: str | None, layout_name: str | None, log_format: str | None
) -> InputTable:
    head = head_of(file)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    head = head[start:]
    if head.strip() in (b"", b"[]"):  # A JSON array may have no records.
        raise Empty(f"{file.name} is empty.")
    if log_format:
        return access_logs.in_given_format(file, head, start, log_format)
    if is_w3c(head) and not separator:
        return W3cLog(file, head, start)
    has_requests = layout_name == "apache" or (not separator and access_logs.has_requests(head))
    if has_requests and (log := access_logs.in_known_format(file, head, start)):
        return log
    if layout_name == "sequences":
        return Sequences(file, head, start, separator)
    if match := _JSON_START.match(head):
        return JsonLines(file, head[match.end("comments") :], start + match.end("comments"))
    _refuse_unless_text(file, head)
    lines = head.splitlines(keepends=True)[: 10 * HEADER_WITHIN]
    header = find_header([line.decode() for line in lines], separator, recognise)
    if has_requests and not (header.is_present or header.looks_like_names):
        raise access_logs.unknown_format(file)
    if len(header.names) > MAX_COLUMNS:
        raise ItemgraphError(
            f"{file.name} has {len(header.names):,} columns, and the limit is {MAX_COLUMNS:,}."
        )
    return Delimited(file, start + sum(map(len, lines[: header.first_line])), header)


def _refuse_unless_text(file: File, head: bytes) -> None:
    try:
        text = head.decode()
    except UnicodeDecodeError as error:
        raise not_utf8(f"{file.name}, line {count_lines(head[: error.start]) + 1}") from None
    if "\0" in text[:4]:
        raise not_utf8(f"{file.name}, line 1")
