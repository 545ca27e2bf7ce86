"""What every kind of input looks like to the rest: named columns, read block by block."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import unquote

import pyarrow as pa

from itemgraph.common.progress import Advance
from itemgraph.logs.formats.files import File, unwatched
from itemgraph.logs.formats.nested import Inside, KeyPath
from itemgraph.logs.ids import as_text, is_list

Columns = dict[int, pa.Array]
# Where rows were spread or left out, this key holds the number that each had in its block.
ROW_NUMBERS = -1

_FOLDER = re.compile(r"(?<![^/\\ ])(?P<name>[^/\\= ]+)=(?P<value>[^/\\]*)(?=[/\\])")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Block:
    """Whole rows, not yet parsed.

    Attributes:
        before: how many lines or rows lie ahead of them in their span.
        cut_off: if the input breaks off after them, a sentence that says how.
    """

    data: Any
    before: int = 0
    span: range | None = None
    cut_off: str = ""


class ComputedColumn(Protocol):
    """A column that the file does not store, but that follows from its `inputs`. It must pickle."""

    @property
    def inputs(self) -> Sequence[int]: ...

    def values(self, inputs: Sequence[pa.Array], rows: int) -> pa.Array: ...


@dataclass(frozen=True)
class Derived:
    """The column that a function makes of other columns."""

    inputs: Sequence[int]
    function: Callable[..., pa.Array]

    def values(self, inputs: Sequence[pa.Array], rows: int) -> pa.Array:
        return self.function(*inputs)


class InputTable(ABC):
    """Columns are known by position, since names may repeat. `size` is in the units of progress.

    A kind of table says how it is `cut` into blocks, and how to `parse` one.
    """

    kind: str
    has_header = True
    # How many times the usual bytes a block should have, where long rows would make its overhead tell.
    block_scale = 1
    # Whether a row's meaning depends on others in its block, which must then be cut alike on every machine.
    has_fixed_blocks = False
    # The layout that this kind of table always has, if any.
    layout_name: str | None = None
    # Whether the server that wrote it takes paths in any case.
    ignores_case = False
    # A column that `read` may give as integers, where that is quicker than text.
    integers: int | None = None
    # The columns that hold the time, once they are known.
    time_columns: Sequence[int] = ()

    def __init__(self, name: str, names: list[str], size: int, file: File | None = None) -> None:
        self.name = name
        self.names = names
        self.size = size
        self.file = file
        self.partition_columns: list[int] = []
        # What is looked up inside each column, so that a reader may leave out the rest of it.
        self.paths_inside: dict[int, set[KeyPath]] = {}
        self._computed: dict[int, ComputedColumn] = {}
        self._converters: dict[int, Callable[[pa.Array], pa.Array]] = {}

    def add_column(self, name: str, column: ComputedColumn) -> int:
        """Add a column after the others, unless it is there already, and return its position."""
        for position, known in self._computed.items():
            if known == column and position >= 0 and self.names[position] == name:
                return position
        position = len(self.names)
        self.names = [*self.names, name]
        self._computed[position] = column
        return position

    def add_step(self, column: ComputedColumn) -> int:
        """Add a column without a name, which only others are computed from, and return its key."""
        for key, known in self._computed.items():
            if known == column:
                return key
        key = min([ROW_NUMBERS, *self._computed]) - 1
        self._computed[key] = column
        return key

    def add_column_inside(self, name: str, column: int, path: KeyPath) -> int:
        """Add the column of what another's cells hold at the end of a path."""
        self.paths_inside.setdefault(column, set()).add(path)
        return self.add_column(name, Inside(column, path))

    def convert(self, column: int, converter: Callable[[pa.Array], pa.Array]) -> None:
        """Have `read` give this column as the converter makes it."""
        self._converters[column] = converter

    def blocks(
        self, columns: Sequence[int], size: int, advance: Advance = unwatched, span: range | None = None
    ) -> Iterator[Block]:
        """Cut the table, or a span of it, into blocks of about `size` bytes. This is quick and serial."""
        return self.cut(self._stored(columns) or [0], size, advance, span)

    def read(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        """A block's columns, and the number of bad rows left out. Any thread may call this."""
        known, bad_rows = self.parse(block, self._stored(columns) or [0], skip_bad)
        values = {column: _plain(self._values(column, known)) for column in columns}
        for column in self._converters.keys() & values.keys():
            values[column] = self._converters[column](values[column])
        return values, bad_rows

    @abstractmethod
    def cut(self, columns: Sequence[int], size: int, advance: Advance, span: range | None) -> Iterator[Block]:
        """`blocks`, for stored columns."""

    @abstractmethod
    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        """`read`, for stored columns."""

    def unfinished_line(self, block: Block) -> Block | None:
        """A block's last line, if the file ends without a line break after it."""
        return None

    def look_for(self, name: str) -> None:
        """Make a column of this name if rows have it, though the first ones do not."""
        return

    @property
    def first_row(self) -> list[str]:
        """The header, or what may be one though none of its names is known. See `shows_names`."""
        return self.names

    @property
    def shows_names(self) -> bool:
        """Whether it has a header, or a first row that looks like one. Any other may name a person."""
        return self.has_header

    def spans(self, size: int) -> Sequence[range | None]:
        """Stretches of about `size` bytes that can be read independently. None is the whole table."""
        return [None]

    def place(self, block: Block, column: int, row: int) -> str:
        """Where a value stands, for a message."""
        return f"{self.name}, row {block.before + row + 1:,}"

    def _stored(self, columns: Sequence[int]) -> list[int]:
        """The stored columns that it takes to give these."""
        stored = set()
        for column in columns:
            if column in self._computed:
                stored.update(self._stored(self._computed[column].inputs))
            else:
                stored.add(column)
        return sorted(stored)

    def _values(self, column: int, known: Columns) -> pa.Array:
        if column not in known:
            computed = self._computed[column]
            inputs = [self._values(one, known) for one in computed.inputs]
            rows = len(next(iter(known.values())))
            known[column] = computed.values(inputs, rows)
        return known[column]


def _plain(values: pa.Array) -> pa.Array:
    """Single values, or lists of them. Whatever is nested more deeply becomes text."""
    entries = values.type.value_type if is_list(values.type) else values.type
    return as_text(values) if pa.types.is_nested(entries) else values


@dataclass(frozen=True)
class _Constant:
    value: str | None
    inputs = ()

    def values(self, inputs: Sequence[pa.Array], rows: int) -> pa.Array:
        return pa.repeat(pa.scalar(self.value, pa.string()), rows)


def add_partition_columns(table: InputTable, file: File) -> None:
    """A column in the file goes before a folder of the same name, and an inner folder before an outer."""
    stored = {name.strip().lower() for name in table.names}
    for name, value in dict(_FOLDER.findall(file.typed)).items():
        if unquote(name).lower() not in stored:
            constant = _Constant(None if value == _NO_VALUE else unquote(value))
            table.partition_columns.append(table.add_column(unquote(name), constant))
