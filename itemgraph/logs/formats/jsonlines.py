"""JSON lines: one record a line, whose nested keys are joined by dots."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.common.progress import Advance
from itemgraph.logs.formats.files import HEAD_BYTES, CutOff, File, Pipe, unwatched
from itemgraph.logs.formats.nested import TYPED_VALUES, KeyPath, has_fields, leaf_paths, leaves, lists_of
from itemgraph.logs.formats.table import Block, Columns
from itemgraph.logs.formats.text import MAX_LINE_BYTES, Text, bad_row, count_lines
from itemgraph.logs.ids import as_arrow, is_list, matches

LONG_LINE_BYTES = 500
SEARCHED_BYTES = 2**22
# Of the records that have a key at some depth, this many are parsed to see where.
RECORDS_EXAMINED = 1000

_KEY = re.compile(rb'"([^"]*)"\s*:')
_BEFORE_A_RECORD = re.compile(r"\s*[\[,]\s*")


class NotRecords(ItemgraphError):
    """JSON, but neither a record on each line nor an array of records."""


class JsonLines(Text):
    kind = "JSON lines"

    def __init__(self, file: File, head: bytes, start: int) -> None:
        """The columns are the keys that occur in `head`, the first rows."""
        super().__init__(file, [], start)
        self.paths: dict[int, KeyPath] = {}
        self.holds_raw_bytes = b'"GET' in head
        self._head = head
        self._add_keys([])
        if not self.names:
            raise NotRecords(f"{file.name} is neither JSON lines nor a JSON array of records.")
        self._event_keys = ""
        if len(head) > LONG_LINE_BYTES * count_lines(head):
            self.block_scale = 2

    def likeness(self, start: bytes) -> object:
        """The keys of the first record."""
        first_line, is_whole, _ = start[self.start :].partition(b"\n")
        return (
            (start[: self.start], _KEY.findall(first_line))
            if is_whole and first_line.startswith(b"{")
            else None
        )

    def look_for(self, name: str) -> None:
        if isinstance(self.file, Pipe):
            return
        last_key = re.escape(name.rpartition(".")[2])
        blocks = self.cut([], SEARCHED_BYTES, unwatched, None)
        candidates = (record for block in blocks for _, record in _records_with_key(block.data, last_key))
        for record in islice(candidates, RECORDS_EXAMINED):
            if name in map(".".join, leaf_paths(_schema([record]))):
                self._add_keys([record])
                return

    def add_key(self, name: str) -> None:
        """Make a column of a key that the log's layout has, whether or not any row has it."""
        if name not in self.names:
            self._add_keys([{name: ""}])

    def refuse_late_event_keys(self, patterns: Iterable[str]) -> None:
        """Stop at such a key, which would have chosen the rows if the first ones had shown it."""
        # A key that the first rows have within another would make every line a suspect.
        unseen = [pattern for pattern in patterns if not _may_have_key([self._head], pattern).any()]
        self._event_keys = "|".join(unseen)

    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        block = self.checked(block, skip_bad)
        if self._event_keys:
            self._check_for_event_keys(block)
        paths = {column: self.paths[column] for column in columns}
        keys = {path[0] for path in paths.values()}
        try:
            table = self._parse_quickly(block, self._wanted_schema(columns))
            bad_rows = 0
        except pa.ArrowException:  # A bad line, or a key whose values change type.
            table, bad_rows = self._parse_with_care(block, keys, skip_bad)
        return leaves(table, paths), bad_rows + bool(block.cut_off)

    def _add_keys(self, records: list[dict[str, Any]]) -> None:
        self.schema = _schema([*_first_records(self._head), *records])
        known = set(self.paths.values())
        for path in leaf_paths(self.schema):
            if path not in known:
                self.paths[len(self.names)] = path
                self.names.append(".".join(path))

    def _check_for_event_keys(self, block: Block) -> None:
        for number, record in islice(_records_with_key(block.data, self._event_keys), RECORDS_EXAMINED):
            for key, value in record.items():
                if isinstance(value, str | int) and re.fullmatch(self._event_keys, key):
                    raise Question(
                        f"{self.line(block, number)}: the key {key!r} may tell views from other events, but "
                        f"the first rows lack it. {named('where', f'{key}=')} keeps only the rows without "
                        f"it, and {named('where', f'{key}=*')} every row.",
                        [("where", f"{key}=")],
                    )

    def _wanted_schema(self, columns: Sequence[int]) -> pa.Schema:
        """The keys to parse. Of a key-value list, that is only the types of value that are looked up."""
        fields = {}
        for column in columns:
            field = self.schema.field(self.paths[column][0])
            if column in self.paths_inside and is_list(field.type):
                field = field.with_type(pa.list_(_narrowed(field.type.value_type, self.paths_inside[column])))
            fields[field.name] = field
        return pa.schema(fields.values())

    def _parse_quickly(self, block: Block, schema: pa.Schema) -> pa.Table:
        return pyarrow.json.read_json(
            pa.BufferReader(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )

    def _parse_with_care(self, block: Block, keys: Iterable[str], skip_bad: bool) -> tuple[pa.Table, int]:
        records = []
        bad_rows = 0
        for number, record in _records(block.data):
            if record is not None:
                records.append(record)
            elif skip_bad:
                bad_rows += 1
            else:
                raise bad_row(self.line(block, number), "the line is not a JSON record") from None
        return _table(records, keys), bad_rows

    def place(self, block: Block, column: int, row: int) -> str:
        is_event = column in self.paths and self.paths[column][0] == "events"
        for number, record in _records(block.data):
            if record is not None:
                entries = record.get("events") if is_event else [record]
                row -= len(entries or ())
                if row < 0:
                    return self.line(block, number)
        return self.name


class JsonArray(JsonLines):
    """An array of records, which is read as if it had one on each line."""

    kind = "JSON array"
    has_fixed_blocks = True

    def __init__(self, file: File) -> None:
        super().__init__(file, next(self.chunks(file, HEAD_BYTES, unwatched, None), b""), 0)

    def chunks(self, file: File, size: int, advance: Advance, span: range | None) -> Iterator[bytes]:
        decode = json.JSONDecoder().raw_decode
        text = ""
        for piece in codecs.iterdecode(file.chunks(size, advance), "utf-8-sig", "surrogateescape"):
            text += piece
            lines = []
            end = 0
            with suppress(ValueError, RecursionError):  # The last record goes on in the next piece.
                while before := _BEFORE_A_RECORD.match(text, end):
                    end = decode(text, before.end())[1]
                    lines.append(text[before.end() : end].replace("\n", " ").replace("\r", " ") + "\n")
            text = text[end:]
            if lines:
                yield "".join(lines).encode(errors="surrogateescape")
            if len(text) > MAX_LINE_BYTES:
                break
        if text.strip() != "]":
            raise CutOff(f"{file.name} is cut off or damaged.")

    def line(self, block: Block, lines_into: int) -> str:
        return f"{self.name}, record {block.before + lines_into + 1:,}"


def _narrowed(pair: pa.DataType, paths: Iterable[KeyPath]) -> pa.DataType:
    """A type of value that the first rows lack is taken for text."""
    value = pair.field("value").type if has_fields(pair, "key", "value") else pa.null()
    if not any(has_fields(value, name) for name in TYPED_VALUES):
        return pair
    known = {field.name: field.type for field in value if field.type != pa.null()}
    names = {name for path in paths for name in path[1:2] or TYPED_VALUES}
    value = pa.struct({name: known.get(name, pa.string()) for name in sorted(names)})
    return pa.struct({"key": pair.field("key").type, "value": value})


def _records(data: bytes | bytearray) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """Each line that is not blank, with its number and its record if it has one."""
    for number, line in enumerate(bytes(data).splitlines()):
        if line.strip():
            try:
                record = json.loads(line)
                if b"\\u" in line:  # Half a surrogate pair passes for JSON, but is no text.
                    json.dumps(record, ensure_ascii=False).encode()
            except (ValueError, RecursionError):
                record = None
            yield number, record if isinstance(record, dict) else None


def _first_records(head: bytes) -> list[dict[str, Any]]:
    return [record for _, record in _records(head.decode(errors="replace").encode()) if record is not None]


def _records_with_key(data: bytearray, pattern: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The numbered records that have such a key at any depth. One search shows that most blocks have none."""
    if not _may_have_key([data], pattern).any():
        return
    lines = data.splitlines()
    for number in np.flatnonzero(_may_have_key(lines, pattern)).tolist():
        yield from ((number, record) for _, record in _records(lines[number]) if record)


def _may_have_key(texts: Sequence[bytes | bytearray], pattern: str) -> np.ndarray:
    return matches(pa.array(texts, pa.binary()), rf'"(?:{pattern})"\s*:')


def _schema(records: list[dict[str, Any]]) -> pa.Schema:
    keys = dict.fromkeys(key for record in records for key in record)
    return _table(records, keys).schema


def _table(records: list[dict[str, Any]], keys: Iterable[str]) -> pa.Table:
    return pa.table({key: _column([record.get(key) for record in records]) for key in keys})


def _column(values: list[Any]) -> pa.Array:
    """Nested values of mixed types become text one key at a time, so that the nesting stays."""
    kinds = set(map(type, values)) - {type(None)}
    if list in kinds:
        values = [one if isinstance(one, list | None) else [one] for one in values]
        entries = [entry for one in values for entry in one or ()]
        return lists_of(_column(entries), np.array([len(one or ()) for one in values]))
    if dict in kinds:
        records = [one if isinstance(one, dict) else {} for one in values]
        keys = list(dict.fromkeys(key for record in records for key in record))
        if keys:
            return _table(records, keys).to_struct_array().combine_chunks()
    return as_arrow(values)
