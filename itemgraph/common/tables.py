"""Results on their way out: records as JSON, and tables, exact in Parquet and safe in a spreadsheet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from itemgraph.common.errors import ItemgraphError

SUFFIXES = (".csv", ".tsv", ".parquet")

# Text that already starts with apostrophes gains one too, so that taking one off is always right.
_FORMULA = r"^'*\s*[=+\-@\t\r]"
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def guard(text: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run.

    >>> guard(pa.array(["=1+1", "-5", "'=x", "a"])).to_pylist()
    ["'=1+1", '-5', "''=x", 'a']
    """
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unguard(text: pa.Array) -> pa.Array:
    """Undo `guard`."""
    bare = pc.utf8_slice_codeunits(text, 1)
    return pc.if_else(pc.equal(guard(bare), text), bare, text)


def check_suffix(path: Path, suffixes: tuple[str, ...] = SUFFIXES) -> str:
    if path.suffix.lower() not in suffixes:
        raise ItemgraphError(f"Cannot tell a format from {path.name!r}: end it in {', '.join(suffixes)}.")
    return path.suffix.lower()


def write_table(table: pd.DataFrame | pa.Table, path: Path) -> None:
    """Write in the format that the suffix names."""
    write_tables([table], path)


def write_tables(tables: Iterable[pd.DataFrame | pa.Table], path: Path, **parquet_options: Any) -> None:
    """Write one or more tables of the same columns as one, holding only one at a time."""
    suffix = check_suffix(path)
    parts = map(_arrow, tables)
    with path.open("wb") as file:
        if suffix != ".parquet":
            for number, part in enumerate(parts):
                write_csv(part, file, "\t" if suffix == ".tsv" else ",", header=number == 0)
            return
        first = next(parts)
        with pyarrow.parquet.ParquetWriter(
            file, first.schema, compression="zstd", **parquet_options
        ) as writer:
            for part in chain([first], parts):
                writer.write_table(part)


def write_csv(
    table: pd.DataFrame | pa.Table, file: BinaryIO, separator: str = ",", header: bool = True
) -> None:
    table = _arrow(table)
    guarded = pa.table([_guarded(column) for column in table.columns], names=table.column_names)
    options = pyarrow.csv.WriteOptions(include_header=header, delimiter=separator, quoting_header="none")
    pyarrow.csv.write_csv(guarded, file, options)


def _arrow(table: pd.DataFrame | pa.Table) -> pa.Table:
    return table if isinstance(table, pa.Table) else pa.Table.from_pandas(table, preserve_index=False)


def _guarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if isinstance(column.type, pa.BaseExtensionType) or "binary" in str(column.type):  # Such as UUIDs.
        column = pa.chunked_array([list(map(str, column.to_pylist()))], pa.string())
    return (
        guard(column) if pa.types.is_string(column.type) or pa.types.is_large_string(column.type) else column
    )


def as_json(record: Any) -> Any:
    """A dataclass as a dict, all the way down. A field whose default is None is left out while it is None.

    >>> from dataclasses import make_dataclass
    >>> Share = make_dataclass("Share", ["value", ("low", float, None)])
    >>> as_json([Share(0.5, 0.4), Share(None)])
    [{'value': 0.5, 'low': 0.4}, {'value': None}]
    """
    if record is None or isinstance(record, str | int | float):
        return record
    if is_dataclass(record):
        values = ((field, getattr(record, field.name)) for field in fields(record))
        return {
            field.name: as_json(value)
            for field, value in values
            if value is not None or field.default is not None
        }
    if isinstance(record, Mapping):
        return {key: as_json(value) for key, value in record.items()}
    if isinstance(record, list | tuple):
        return [as_json(value) for value in record]
    return record


def frame_of(kind: type, rows: Sequence[Any]) -> pd.DataFrame:
    """A row for each record of this kind."""
    return pd.DataFrame([vars(row) for row in rows], columns=[field.name for field in fields(kind)])
