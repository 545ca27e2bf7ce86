"""From what the user gave (a file, a frame, or Outbrain's or MIND's folder) to tables of shown items."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.logs.formats.columnar import Frame, is_frame
from itemgraph.logs.formats.detection import open_table
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.nested import list_lengths, lists_of
from itemgraph.logs.formats.table import Derived, InputTable, add_partition_columns
from itemgraph.logs.ids import matches
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.columns import Roles, first_rows, roles_named
from itemgraph.logs.schema.layouts import SHOWN
from itemgraph.logs.schema.planning import layout_of, log_table
from itemgraph.logs.shown.columns import (
    SHOWN_ROLES,
    Join,
    ShownTable,
    downloaded_column,
    shown_roles,
    shown_table,
    words_in,
)
from itemgraph.logs.side_tables.tables import files_of

_MIND_LABEL = r"-[01]$"


def shown_tables(source: Any, log_options: ReadOptions) -> list[ShownTable]:
    """The tables of one recommender, which all have the same roles. Little more than headers is read."""
    roles = shown_roles(log_options)
    if is_frame(source):
        return [shown_table(Frame(source), roles)]
    files = files_of(source, None)
    if clicks := _called(files, "clicks_train."):
        return [_outbrain(clicks[0], files if len(files) > 1 else _beside(source))]
    if behaviors := _called(files, "behaviors.tsv"):
        tables = [_mind(file) for file in behaviors]
    else:
        tables = [shown_table(_opened(file, roles), roles) for file in _called(files, SHOWN) or files]
    if not tables:
        raise ItemgraphError(f"{path_without_people(source)} holds no table of what was shown.")
    for other in tables[1:]:
        if (other.columns.keys(), other.has_places) != (tables[0].columns.keys(), tables[0].has_places):
            raise ItemgraphError(
                f"{tables[0].table.name} and {other.table.name} have different columns. "
                "Give only the files that hold one recommender's lists."
            )
    return tables


def _called(files: Sequence[File], start: str) -> list[File]:
    return [file for file in files if file.base_name.startswith(start)]


def _beside(source: Any) -> list[File]:
    """The files in the same folder."""
    is_file = isinstance(source, str | os.PathLike) and Path(source).expanduser().is_file()
    return files_of(Path(source).expanduser().parent, None) if is_file else []


def _opened(file: File, roles: Roles = SHOWN_ROLES) -> InputTable:
    table = open_table(file, partial(roles_named, roles=roles))
    add_partition_columns(table, file)
    return table


def _outbrain(clicks: File, folder: Sequence[File]) -> ShownTable:
    """A display is one showing. Its rows are sorted by ad, so their places are not known."""
    events = _called(folder, "events.")
    promoted = _called(folder, "promoted_content.")
    if not (events and promoted):
        raise ItemgraphError(f"{clicks.name} needs events.csv and promoted_content.csv in its folder.")
    table = _opened(clicks)
    of_a_display = {"user": "uuid", "page": "document_id", "time": "timestamp"}
    displays = Join(table, _opened(events[0]), "display_id", of_a_display)
    ads = Join(table, _opened(promoted[0]), "ad_id", {"item": "document_id"})
    own = {"list": downloaded_column(table, "display_id"), "clicked": downloaded_column(table, "clicked")}
    columns = displays.columns | ads.columns | own
    return ShownTable(table, columns, has_lists=False, has_places=False, joins=(displays, ads))


def _mind(file: File) -> ShownTable:
    """A row is one showing, such as `N7-0 N12-1`. Its articles were shuffled, and may have no labels."""
    options = ReadOptions(format="mind")
    table = log_table(file, options)
    layout_of(table, options)
    impressions = downloaded_column(table, "impressions")
    columns = {role: downloaded_column(table, role) for role in ("user", "time")}
    columns["item"] = table.add_column("impressions", Derived([impressions], _articles))
    rows = first_rows(table, [impressions])
    if rows and matches(rows[impressions], _MIND_LABEL).any():
        columns["clicked"] = table.add_column("their labels", Derived([impressions], _labels))
    return ShownTable(table, columns, has_lists=True, has_places=False, day_first=False)


def _articles(impressions: pa.Array) -> pa.Array:
    words = words_in(impressions)
    return lists_of(pc.replace_substring_regex(words.flatten(), _MIND_LABEL, ""), list_lengths(words))


def _labels(impressions: pa.Array) -> pa.Array:
    words = words_in(impressions)
    return lists_of(pc.ends_with(words.flatten(), "-1"), list_lengths(words))
