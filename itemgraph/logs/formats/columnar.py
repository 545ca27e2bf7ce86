"""Tables whose columns have types: Parquet files, and pandas, Polars and Arrow tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.progress import Advance
from itemgraph.logs.formats.files import File, fetched_ahead
from itemgraph.logs.formats.nested import leaf_paths, leaves
from itemgraph.logs.formats.table import Block, Columns, InputTable, Origin, in_batches
from itemgraph.logs.ids import as_arrow, as_text

ROW_BYTES = 32
# A block of long rows may outgrow its size by this factor, before it gets fewer of them.
LONG_ROWS = 16
# Rows take about this many times the room that they have in a small Parquet file.
PACKING = 4


def is_frame(source: Any) -> bool:
    return hasattr(source, "__arrow_c_stream__") or _is_polars(source)


class Frame(InputTable):
    kind = "table in memory"

    def __init__(self, frame: Any, name: str = "the table") -> None:
        if isinstance(frame, pd.DataFrame):
            frame = _with_named_index_as_columns(frame)
        elif _is_polars(frame):
            frame = frame.collect() if hasattr(frame, "collect") else frame
        else:
            try:
                frame = pa.table(frame)
            except (pa.ArrowException, TypeError):
                raise ItemgraphError(f"A {type(frame).__name__} is not a table with named columns.") from None
        names = frame.column_names if isinstance(frame, pa.Table) else list(map(str, frame.columns))
        super().__init__(name, names, len(frame) * ROW_BYTES)
        self.frame = frame

    def cut(self, columns: Sequence[int], size: int, advance: Advance, span: range | None) -> Iterator[Block]:
        step = max(size // ROW_BYTES, 1)
        whole = {column: self._column(column) for column in columns}
        for start in range(0, len(self.frame), step):
            advance(min(step, len(self.frame) - start) * ROW_BYTES)
            yield Block({column: values[start : start + step] for column, values in whole.items()}, start)

    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        return {column: as_arrow(block.data[column]) for column in columns}, 0

    def _column(self, column: int) -> Any:
        if isinstance(self.frame, pa.Table):
            return self.frame.column(column)
        if isinstance(self.frame, pd.DataFrame):
            values = self.frame.iloc[:, column]
            # A categorical's labels would be converted anew for every block.
            return pa.array(values) if _has_plain_labels(values) else values.array
        series = self.frame.to_series(column)
        # Arrow has no integers of 128 bits.
        return series.cast(str) if str(series.dtype) in ("Int128", "UInt128") else series


def _is_polars(source: Any) -> bool:
    return hasattr(source, "collect_schema")


def _with_named_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def _has_plain_labels(values: pd.Series) -> bool:
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return False
    labels = values.cat.categories
    return labels.dtype != object or labels.inferred_type == "string"


class Parquet(InputTable):
    kind = "Parquet"
    file: File

    def __init__(self, file: File) -> None:
        with _opened(file) as parquet:
            self.paths = leaf_paths(parquet.schema_arrow)
            leaves = [parquet.schema.column(leaf) for leaf in range(len(parquet.schema))]
            self._leaf_names = [leaf.path for leaf in leaves]
        super().__init__(file.name, [".".join(path) for path in self.paths], file.size, file)
        # A footer starts with the schema, in which each name follows its length.
        start = file.start()
        self._schema_bytes = 0
        with suppress(ValueError):
            end = 0
            for name in (leaf.name.encode() for leaf in leaves):
                end = start.index(bytes([len(name)]) + name, end) + 1 + len(name)
            self._schema_bytes = end

    def likeness(self, start: bytes) -> object:
        return start[: self._schema_bytes] or None

    def cut(self, columns: Sequence[int], size: int, advance: Advance, span: range | None) -> Iterator[Block]:
        """A block is a batch of one file's rows, or some small files, which are read when it is parsed."""
        for files in in_batches(fetched_ahead(self.files), size / PACKING):
            if len(files) > 1:
                advance(sum(file.size for file in files))
                yield Block(None, origins=[Origin(0, file, 0) for file in files])
            else:
                yield from self._cut_file(files[0], self._wanted(columns), size, advance, span)

    def parse(self, block: Block, columns: Sequence[int], skip_bad: bool) -> tuple[Columns, int]:
        paths = {column: self.paths[column] for column in columns}
        if block.data is not None:
            return leaves(block.data, paths), 0
        wanted = self._wanted(columns)
        tables = [_whole(origin.file, wanted) for origin in block.origins]
        with suppress(pa.ArrowException):
            return leaves(pa.concat_tables(tables, promote_options="permissive"), paths), 0
        # A column has text in some, and numbers in others.
        pieces = [leaves(table, paths) for table in tables]
        return {
            column: pa.concat_arrays([as_text(piece[column]) for piece in pieces]) for column in columns
        }, 0

    def place(self, block: Block, column: int, row: int) -> str:
        for _, file, _ in block.origins:
            rows = len(_whole(file, [])) if block.data is None else row + 1
            if row < rows:
                break
            row -= rows
        return f"{file.name}, row {block.before + row + 1:,}"

    def spans(self, size: int) -> Sequence[range | None]:
        with _opened(self.file) as parquet:
            groups = parquet.num_row_groups
            step = max(groups * size // (ROW_BYTES * max(parquet.metadata.num_rows, 1)), 1)
        return [range(first, min(first + step, groups)) for first in range(0, groups, step)]

    def _cut_file(
        self, file: File, wanted: list[str], size: int, advance: Advance, span: range | None
    ) -> Iterator[Block]:
        # The same few keys fill every row's list.
        keys = [name for name in wanted if name.endswith(".list.element.key")]
        with _opened(file, as_dictionaries=keys) as parquet:
            metadata = parquet.metadata
            groups = range(metadata.num_row_groups) if span is None else span
            before = sum(metadata.row_group(group).num_rows for group in range(groups.start))
            for group in groups:
                row_bytes = _bytes_per_row(metadata.row_group(group), wanted)
                step = max(int(size / max(ROW_BYTES, row_bytes / LONG_ROWS)), 1)
                for batch in parquet.iter_batches(step, [group], wanted, use_threads=False):
                    advance(file.size * len(batch) / metadata.num_rows)
                    yield Block(batch, before, origins=[Origin(0, file, 0)])
                    before += len(batch)

    def _wanted(self, columns: Sequence[int]) -> list[str]:
        return sorted({name for column in columns for name in self._stored_names(column)})

    def _stored_names(self, column: int) -> list[str]:
        """The least that must be read for a column. Of a key-value list, that may be one type of value."""
        path = self.paths[column]
        name = path[0] if path[0] == "events" else ".".join(path)
        leaves = [leaf for leaf in self._leaf_names if leaf.startswith(f"{name}.")]
        endings = {".key", *(".".join([".value", *inner[1:]]) for inner in self.paths_inside.get(column, ()))}
        needed = [leaf for leaf in leaves if leaf.endswith(tuple(endings))]
        return needed if len(needed) == len(endings) > 1 else [name]


def _whole(file: File, names: list[str]) -> pa.Table:
    """A small file is quicker to read from memory."""
    with _opened(file, in_memory=True) as parquet:
        return parquet.read(names, use_threads=False)


def _bytes_per_row(group: Any, names: Sequence[str]) -> float:
    starts = tuple(f"{name}." for name in names)
    chunks = map(group.column, range(group.num_columns))
    wanted = [chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(starts)]
    return sum(chunk.total_uncompressed_size for chunk in wanted) / max(group.num_rows, 1)


@contextmanager
def _opened(file: File, as_dictionaries: Sequence[str] = (), in_memory: bool = False) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    with file.open() as raw:
        try:
            # In nanoseconds, an INT96 time past 2262 would wrap around to some other year.
            yield ParquetFile(
                pa.BufferReader(raw.read()) if in_memory else raw,
                buffer_size=0 if in_memory else 2**20,
                pre_buffer=False,
                read_dictionary=as_dictionaries or None,
                coerce_int96_timestamp_unit="us",
            )
        except pa.ArrowNotImplementedError as error:
            raise ItemgraphError(
                f"{file.name} has a column of a type that cannot be read ({error}). Save that column as text."
            ) from None
        except (pa.ArrowException, OSError) as error:
            raise ItemgraphError(
                f"{file.name} is a cut-off, damaged or packed Parquet file: {error}"
            ) from None
