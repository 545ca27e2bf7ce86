"""What every kind of input looks like to the rest: named columns, read block by block."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, Protocol, Self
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


def row_in_block(columns: Columns, position: int) -> int:
    """The row that the values at this position came from."""
    return columns[ROW_NUMBERS][position].as_py() if ROW_NUMBERS in columns else position


class Origin(NamedTuple):
    """From the line `first` on, as `Block.before` counts, a block has a file's lines after the `skipped`."""

    first: int
    file: File
    skipped: int


@dataclass(frozen=True)
class Block:
    """Whole rows, not yet parsed.

    Attributes:
        before: how many lines or rows lie ahead of them in their span.
        cut_off: if the input breaks off after them, a sentence that says how.
        origins: the files that they come from.
    """

    data: Any
    before: int = 0
    span: range | None = None
    cut_off: str = ""
    origins: Sequence[Origin] = ()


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

    A kind of table says how it is `cut` into blocks, and how to `parse` one. It is recognised in one `file`,
    and then takes in the `files` after it that start alike, so that each of those costs next to nothing.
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
        self.files = [file] if file else []
        # What `likeness` gives for its first file, or None if it takes no others.
        self.own_likeness: object = None
        self.partition_columns: list[int] = []
        # What is looked up inside each column, so that a reader may leave out the rest of it.
        self.paths_inside: dict[int, set[KeyPath]] = {}
        self._computed: dict[int, ComputedColumn] = {}
        self._converters: dict[int, Callable[[pa.Array], pa.Array]] = {}

    def take(self, file: File, start: bytes) -> bool:
        """Add a file to the table, if its `start` shows that it is of the same kind."""
        if self.own_likeness is None or self.likeness(start) != self.own_likeness:
            return False
        if partitions_of(file).keys() != partitions_of(self.files[0]).keys():
            return False
        self.files.append(file)
        self.size += file.size
        return True

    def likeness(self, start: bytes) -> object:
        """What files of one table have in common at their start."""
        return None

    def with_files(self, files: list[File]) -> Self:
        """The table of only some of its files."""
        part = copy.copy(self)
        part.files = files
        part.file = files[0]
        part.name = files[0].name
        part.size = sum(file.size for file in files)
        values = partitions_of(files[0])
        constants = {column: _Constant(values[self.names[column]]) for column in self.partition_columns}
        part._computed = self._computed | constants
        return part

    def by_partition(self, columns: Sequence[int]) -> list[Self]:
        """The table in pieces, in each of which the partition folders among these columns have one value."""
        names = [self.names[column] for column in self.partition_columns if self._needs(columns, column)]
        if not names:
            return [self]
        runs = groupby(self.files, lambda file: [partitions_of(file)[name] for name in names])
        return [self.with_files(list(files)) for _, files in runs]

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
        """Stretches of about `size` bytes of a lone file that can be read independently. None is all."""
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

    def _needs(self, columns: Sequence[int], wanted: int) -> bool:
        inputs = [
            one for column in columns if column in self._computed for one in self._computed[column].inputs
        ]
        return wanted in columns or (bool(inputs) and self._needs(inputs, wanted))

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


def partitions_of(file: File) -> dict[str, str | None]:
    """The values that folders such as `country=de/` give. An inner folder goes before an outer."""
    folders = _FOLDER.findall(file.typed) if "=" in file.typed else []
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in folders}


def add_partition_columns(table: InputTable, file: File) -> None:
    """A column in the file goes before a folder of the same name."""
    stored = {name.strip().lower() for name in table.names}
    for name, value in partitions_of(file).items():
        if name.lower() not in stored:
            table.partition_columns.append(table.add_column(name, _Constant(value)))


def in_batches(files: Iterable[File], size: float) -> Iterator[list[File]]:
    """Successive files of at most `size` bytes together. A larger one stands alone."""
    batch: list[File] = []
    total = 0
    for file in files:
        if batch and total + file.size > size:
            yield batch
            batch = []
            total = 0
        batch.append(file)
        total += file.size
    yield batch
