"""Tell which of a folder's files are the log, and which give its items' categories."""

import re
from dataclasses import dataclass, field

from itemgraph.common.errors import ItemgraphError
from itemgraph.logs.formats.detection import Empty
from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.folders import is_named_like_prose
from itemgraph.logs.formats.jsonlines import NotRecords
from itemgraph.logs.formats.partitions import add_partition_columns
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.formats.text import head_of
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.columns import USUAL, roles_named, usual
from itemgraph.logs.schema.layouts import LAYOUTS, recognised
from itemgraph.logs.schema.plan import Plan
from itemgraph.logs.schema.planning import log_table, plan_of


@dataclass
class FolderRoles:
    """`other_tables` has why each file that is neither was not taken for a log, with its size."""

    logs: list[Plan] = field(default_factory=list)
    category_files: list[File] = field(default_factory=list)
    other_tables: list[tuple[int, ItemgraphError]] = field(default_factory=list)


def roles_in(files: list[File], options: ReadOptions) -> FolderRoles:
    files = [file for file in files if not _is_prose(file)]
    # Servers write error.log beside access.log, and may put any bytes in it.
    error_logs = [file for file in files if re.search(r"error[._-]?log", file.base_name)]
    if any("access" in file.base_name for file in files):
        files = [file for file in files if file not in error_logs or "access" in file.base_name]
    return _by_file_names(files, options) or _by_columns(files, options)


def open_log_table(file: File, options: ReadOptions) -> InputTable | None:
    """The file's table, with the columns that its path gives it. None if the file is empty."""
    try:
        table = log_table(file, options)
    except Empty:
        return None
    add_partition_columns(table, file)
    return table


def _is_prose(file: File) -> bool:
    """A file with a name like README is a log only if it starts with a log's header."""
    if not is_named_like_prose(file):
        return False
    first_line = head_of(file).partition(b"\n")[0].decode(errors="replace")
    return roles_named(re.split(r"[,;|\t]", first_line), USUAL) < 2


def _by_file_names(files: list[File], options: ReadOptions) -> FolderRoles | None:
    """A well-known download, whose files have well-known names."""

    def matching(pattern: str | None) -> list[File]:
        return [file for file in files if pattern and re.match(pattern, file.base_name)]

    for layout in [LAYOUTS[options.format]] if options.format else LAYOUTS.values():
        for pattern in layout.log_files:
            logs = [table for file in matching(pattern) if (table := open_log_table(file, options))]
            if logs and (options.format or recognised(logs[0].names) == layout):
                return FolderRoles(
                    [plan_of(table, options) for table in logs], matching(layout.category_files)
                )
    return None


def _by_columns(files: list[File], options: ReadOptions) -> FolderRoles:
    """Only a table that is plainly something else is left out, so that a damaged part is not lost unseen."""
    roles = FolderRoles()
    for file in files:
        try:
            table = open_log_table(file, options)
        except NotRecords:
            if file.base_name.endswith(".json"):
                continue
            raise
        if table is None:
            continue
        named_roles = {role for role, tiers in USUAL.items() if usual(table, tiers)}
        try:
            roles.logs.append(plan_of(table, options))
        except ItemgraphError as error:
            if {"item", "category"} <= named_roles and "user" not in named_roles:
                roles.category_files.append(file)
            elif (
                table.layout_name or not _has_names(table) or len(named_roles & {"user", "item", "time"}) >= 2
            ):
                raise
            elif table.shows_names:
                roles.other_tables.append((table.size, error))
    return roles


def _has_names(table: InputTable) -> bool:
    """Whether it has a header, known or not. Text without any digit is no log either."""
    if table.shows_names:
        return True
    return table.file is not None and not re.search(rb"\d", head_of(table.file).partition(b"\n")[0])
