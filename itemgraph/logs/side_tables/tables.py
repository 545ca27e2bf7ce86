"""What all side tables share: opening them, finding their columns, and reading ids and numbers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.progress import notes
from itemgraph.common.tables import unguard
from itemgraph.logs.formats.columnar import Frame, is_frame
from itemgraph.logs.formats.delimited import Delimited
from itemgraph.logs.formats.detection import open_table
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.folders import files_in
from itemgraph.logs.formats.paths import paths_of
from itemgraph.logs.formats.table import Block, Columns, InputTable, row_in_block
from itemgraph.logs.formats.text import is_utf8, not_utf8
from itemgraph.logs.ids import as_arrow, as_numbers, is_text, trimmed
from itemgraph.logs.ingest.hashing import joined
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.columns import USUAL, Roles, match_columns, names_of, roles_named, usual

BLOCK_BYTES = 2**22

ITEM = (*USUAL["item"], names_of("", "id"))


def read_ids(file: File) -> pa.Array:
    """The ids in a file that has one on each line."""
    text = b"".join(file.chunks(BLOCK_BYTES))
    try:
        lines = trimmed(
            pa.array(text.removeprefix(b"\xef\xbb\xbf").splitlines(), pa.binary()).cast(pa.string())
        )
    except pa.ArrowInvalid:
        raise not_utf8(file.name) from None
    bare = pc.replace_substring(pc.replace_substring_regex(lines, r'^"(.*)"$', r"\1"), '""', '"')
    return unguard(bare.filter(pc.not_equal(bare, "")))


def tables_of(source: Any, roles: Roles, encoding: str | None) -> list[InputTable]:
    """The tables in files, a frame, or a mapping from each item to one value or several."""
    if isinstance(source, Mapping | pd.Series):
        pairs = [
            (item, one)
            for item, value in source.items()
            for one in (value if pd.api.types.is_list_like(value) else [value])
        ]
        columns = [as_arrow([pair[side] for pair in pairs]) for side in (0, 1)]
        source = pa.table(columns, names=list(roles)[:2])
    if is_frame(source):
        return [Frame(source)]
    files = map(_with_its_encoding, files_of(source, encoding))
    return [open_table(file, partial(roles_named, roles=roles)) for file in files]


def _with_its_encoding(file: File) -> File:
    """MovieLens 100K and 1M are Latin-1. Later sets, and others in their layout, are UTF-8."""
    if file.encoding or not re.match(r"movies\.dat|u\.item", file.base_name):
        return file
    return file if is_utf8(b"".join(file.chunks(2**24))) else replace(file, encoding="latin-1")


def columns_of(
    table: InputTable, roles: Roles, required: Sequence[str], positions: bool = False
) -> dict[str, int]:
    """Each role's column. With `positions`, columns without a usual name are taken in the roles' order."""
    if positions and not table.has_header and len(table.names) >= len(required):
        found = {role: column for column, role in enumerate(required)}
        say_columns(table, found)
        return found
    # A name that is a role's own goes before one that could be another role's.
    in_turn = sorted(roles, key=lambda role: not usual(table, roles[role][:1]))
    match = match_columns(table, {role: roles[role] for role in in_turn})
    missing = match.missing(required)
    used = match.columns.values()
    spare = [column for column, name in enumerate(table.names) if column not in used and name.strip()]
    if positions and len(missing) == len(spare):
        match.columns.update(zip(missing, spare, strict=True))
    found = match.require(
        required, f"Name its columns {', '.join(roles)}; the first {len(required)} are needed."
    )
    found = {role: found[role] for role in roles if role in found}
    say_columns(table, found)
    return found


def say_columns(table: InputTable, found: Mapping[str, int]) -> None:
    columns = ", ".join(f"{role}: {table.names[column].strip()}" for role, column in found.items())
    notes.info(f"Reading {table.name} ({columns}).")


def read_blocks(table: InputTable, columns: Sequence[int]) -> Iterator[tuple[Block, Columns]]:
    for block in table.blocks(columns, BLOCK_BYTES):
        yield block, read_block(table, block, columns)


def read_block(table: InputTable, block: Block, columns: Sequence[int]) -> Columns:
    try:
        return table.read(block, columns, False)[0]
    except ItemgraphError as error:  # That option is about logs.
        message = re.sub(rf", or [a-z ]*{named('skip_bad_rows', True)}", "", error.message)
        raise ItemgraphError(message) from None


def ids_of(table: InputTable, column: pa.Array) -> pa.Array:
    """Ids in their own type; from a CSV file, trimmed and without the guard that our own files have."""
    if isinstance(table, Delimited):
        column = trimmed(column)
        return unguard(column) if pc.any(pc.starts_with(column, "'")).as_py() else column
    return trimmed(column) if is_text(column) else column


def numbers_of(
    table: InputTable, block: Block, columns: Columns, column: int, needed: np.ndarray
) -> np.ndarray:
    """A column that must have a number in every `needed` row."""
    numbers = as_numbers(columns[column])
    if len(bad := np.flatnonzero(np.isnan(numbers) & needed)):
        first = int(bad[0])
        value = trimmed(columns[column])[first].as_py()
        place = table.place(block, column, row_in_block(columns, first))
        raise ItemgraphError(
            f"{place}: the {table.names[column].strip()} {quoted_cell(value)} is not a plain number."
        )
    return numbers


def files_of(source: Any, encoding: str | None) -> list[File]:
    if isinstance(source, list | tuple):
        return [file for one in source for file in files_of(one, encoding)]
    if isinstance(source, File):
        return [source]
    return [file for path in paths_of(source) for file in files_in(path, encoding)]


def frame_of_pieces(pieces: list[dict[str, pa.Array]], required: Sequence[str]) -> pd.DataFrame:
    """The pieces as one table, with the roles that all of them have."""
    roles = [role for role in pieces[0] if all(role in piece for piece in pieces)] if pieces else required
    table = pa.table({role: joined([piece[role] for piece in pieces]) for role in roles})
    return table.to_pandas(integer_object_nulls=True)  # As floats, long ids would lose digits.
