"""Read lists that were made elsewhere: a source and a target in each row."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.progress import notes
from itemgraph.logs.checks import check_float_ids
from itemgraph.logs.formats.columnar import Frame
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.nested import list_lengths
from itemgraph.logs.formats.table import ROW_NUMBERS, Columns, InputTable
from itemgraph.logs.formats.text import head_of
from itemgraph.logs.ids import NO_ITEM, as_arrow, is_among, is_list, is_null_marker, trimmed
from itemgraph.logs.schema.columns import USUAL, Roles, key, names_of, usual
from itemgraph.logs.side_tables.tables import (
    BLOCK_BYTES,
    ITEM,
    columns_of,
    files_of,
    frame_of_pieces,
    ids_of,
    numbers_of,
    read_blocks,
    tables_of,
)

LIST_ROLES: Roles = {
    "source": (names_of("source from src seed anchor query sourceitem fromitem seeditem queryitem"), *ITEM),
    "target": (
        names_of(
            "target to dst destination targetitem toitem recommendation recommended recommendeditem "
            "rec recitem similar similaritem related relateditem neighbor neighbour candidate"
        ),
        *ITEM,
    ),
    "rank": (names_of("", "rank ranking position pos"),),
    "score": (names_of("", "score similarity sim"), names_of("", "weight")),
}
# How itemgraph's own JSON starts: as one object of all lists, or as a line for each source.
_OWN_JSON = re.compile(
    rb'\s*\{\s*("default"\s*:\s*\[|"lists"\s*:\s*\{|(?P<lines>"source".*"list": *\[(\{|\])))'
)


def read_lists(source: Any, with_default: bool = False) -> pd.DataFrame:
    """`source`, `target` and, where they are given, `rank` and `score`. A row without both ids is no pair.

    `with_default` adds the list for any other item, as rows whose `source` is null. That list is the default
    in itemgraph's own JSON, or a table that has targets and no sources.

    --encoding does not apply, since it would garble the UTF-8 lists that itemgraph writes.
    """
    pieces = []
    unpaired = 0
    for table in _tables_of_lists(source, with_default):
        _refuse_lists_for_users(table)
        is_default = with_default and not usual(table, LIST_ROLES["source"])
        ends = ("target",) if is_default else ("source", "target")
        found = columns_of(table, _roles_in_lists(table), required=ends)
        if len(found) == len(ends) < len(table.names):
            notes.info(
                f"No column of {table.name} is called rank or score, so its rows are taken as best first."
            )
        for block, columns in read_blocks(table, list(found.values())):
            columns = _unnested(table, columns, found["target"])
            for role in ends:
                check_float_ids(table, found[role], columns[found[role]])
            piece = {role: ids_of(table, columns[found[role]]) for role in ends}
            paired = ~np.any([is_among(trimmed(ids), NO_ITEM) for ids in piece.values()], axis=0)
            unpaired += int(np.count_nonzero(~paired))
            for role in [role for role in found if role not in ends]:
                needed = paired
                if role == "score" and "rank" in found:  # Ranks order a list, so scores may be missing.
                    needed = paired & ~is_null_marker(columns[found[role]])
                piece[role] = pa.array(numbers_of(table, block, columns, found[role], needed))
            piece = {"source": pa.nulls(len(paired))} | piece
            pieces.append({role: cells.filter(paired) for role, cells in piece.items()})
    if unpaired:
        notes.info(f"Rows of the lists that lack a source or a target, and are left out: {unpaired:,}.")
    lists = frame_of_pieces(pieces, ("source", "target"))
    if "rank" in lists and (lists["rank"] % 1 == 0).all():
        lists["rank"] = lists["rank"].astype(np.int64)
    return lists


def _tables_of_lists(source: Any, with_default: bool) -> Iterator[InputTable]:
    if not isinstance(source, str | os.PathLike | list | tuple):
        yield from tables_of(source, LIST_ROLES, None)
        return
    for file in files_of(source, None):
        start = _OWN_JSON.match(head_of(file))
        if not start:
            yield from tables_of(file, LIST_ROLES, None)
            continue
        rows = _rows_of_own_json(file, has_lines=bool(start["lines"]))
        is_default = rows["source"].is_null()
        yield Frame(rows.filter(pc.invert(is_default)), file.name)
        if with_default and pc.any(is_default).as_py():
            yield Frame(rows.filter(is_default).drop_columns("source"), file.name)


def _rows_of_own_json(file: File, has_lines: bool) -> pa.Table:
    """A row for each entry of each list. Its rank is its position, and the default list has no source."""
    text = b"".join(file.chunks(BLOCK_BYTES))
    try:
        if has_lines:
            records = (json.loads(line) for line in text.splitlines() if line.strip())
            lists = [(record["source"], record["list"]) for record in records]
        else:
            whole = json.loads(text)
            lists = [*whole["lists"].items(), (None, whole.get("default", []))]
        columns = {
            "source": [source for source, entries in lists for _ in entries],
            "target": [entry["target"] for _, entries in lists for entry in entries],
            "rank": [rank for _, entries in lists for rank in range(1, len(entries) + 1)],
            "score": [entry.get("score") for _, entries in lists for entry in entries],
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ItemgraphError(
            f"{file.name} starts like itemgraph's own lists, but is cut off or altered."
        ) from None
    return pa.table({name: as_arrow(values) for name, values in columns.items()})


def _refuse_lists_for_users(table: InputTable) -> None:
    """A table with users, and without both a source and a target, holds no list for each item."""
    users = usual(table, USUAL["user"])
    ends = LIST_ROLES["source"][0] | LIST_ROLES["target"][0]
    has_both_ends = usual(table, [ends]) and len(usual(table, [ends.union(*USUAL["item"])])) >= 2
    if users and not has_both_ends:
        raise ItemgraphError(
            f"In {table.name}, {table.names[users[0]].strip()!r} names users, but {named('lists')} takes one "
            f"list for each item. Give lists for each user, or impressions, to audit's {named('shown')}."
        )


def _roles_in_lists(table: InputTable) -> Roles:
    """RecTools calls the item that a list is for `target_item_id`, and each that it recommends `item_id`."""
    keys = list(map(key, table.names))
    if not {"targetitemid", "itemid"} <= set(keys) or usual(table, LIST_ROLES["source"][:1]):
        return LIST_ROLES
    if keys.index("targetitemid") > keys.index("itemid"):
        raise ItemgraphError(
            f"In {table.name}, target_item_id could be what is recommended or, as RecTools has it, the item "
            "that the list is for. Name the columns source and target."
        )
    return {**LIST_ROLES, "source": [frozenset(["targetitemid"])], "target": [frozenset(["itemid"])]}


def _unnested(table: InputTable, columns: Columns, target: int) -> Columns:
    """A row that holds a whole list becomes a row for each target."""
    if not is_list(columns[target].type):
        return columns
    rows = pc.list_parent_indices(columns[target])
    lengths = list_lengths(columns[target])
    lists = [cells for cells in columns.values() if is_list(cells.type)]
    if any((list_lengths(cells) != lengths).any() for cells in lists):
        raise ItemgraphError(f"In {table.name}, the lists in one row are not all equally long.")
    return {ROW_NUMBERS: rows} | {
        column: cells.flatten() if is_list(cells.type) else cells.take(rows)
        for column, cells in columns.items()
    }
