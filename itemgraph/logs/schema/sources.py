"""From what the user gave (files, folders, globs and frames) to the tables of one log, each with its plan."""

import re
from dataclasses import dataclass, field, replace
from itertools import compress, groupby
from typing import Any

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.words import first_few
from itemgraph.logs.formats.columnar import Frame, is_frame
from itemgraph.logs.formats.detection import Empty
from itemgraph.logs.formats.files import ZIP, File, file_at, members_of, with_starts, without_packing
from itemgraph.logs.formats.folders import (
    TABLE_SUFFIXES,
    is_named_like_prose,
    list_folder,
    refuse_lake_tables,
)
from itemgraph.logs.formats.jsonlines import NotRecords
from itemgraph.logs.formats.paths import Location, as_list, paths_of
from itemgraph.logs.formats.table import InputTable, add_partition_columns
from itemgraph.logs.formats.text import head_of
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.columns import USUAL, roles_named, usual
from itemgraph.logs.schema.layouts import LAYOUTS, SIMULATOR_FILES, recognised
from itemgraph.logs.schema.plan import Plan
from itemgraph.logs.schema.planning import (
    log_table,
    notes_on,
    plan_of,
    with_clocks,
    with_segments,
    with_views,
)

_NEED_TIMES = ("time", "time_format", "time_unit", "session_gap", "since", "until")
_CLASHES = (("log_format", "separator"), ("category", "categories"), ("time_format", "time_unit"))


@dataclass
class Sources:
    """`category_files` were found in a folder; `notes` say what was chosen or left out."""

    plans: list[Plan] = field(default_factory=list)
    category_files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _seen: set[tuple[str, str | None]] = field(default_factory=set)

    def unseen(self, files: list[File]) -> list[File]:
        """The files that have not come up before, under any name."""
        new = []
        repeated = []
        for file in files:
            place = (str(file.path), file.member)
            if place in self._seen:
                repeated.append(file.name)
            else:
                new.append(file)
            self._seen.add(place)
        if repeated:
            self.notes.append(f"Given twice, and read once: {first_few(repeated)}.")
        return new


Input = Location | File | Frame


def inputs_of(source: Any, options: ReadOptions) -> list[Input]:
    """What a source names, in a form that can be read again, even if it is a pipe or a stream."""
    inputs: list[Input] = []
    for one in as_list(source):
        if is_frame(one):
            inputs.append(Frame(one))
            continue
        for path in paths_of(one):
            inputs.append(path if path.is_dir() else file_at(path, options.encoding))
    return inputs


def find_sources(inputs: list[Input], options: ReadOptions, by: str | None = None) -> Sources:
    """`by` names a column to keep."""
    _refuse_clashes(options)
    sources = Sources()
    for are_files, group in groupby(inputs, lambda one: isinstance(one, File)):
        if are_files:
            sources.plans += _plans_of_files(list(group), options, sources)
            continue
        for one in group:
            if isinstance(one, Frame):
                sources.plans.append(_plan_of_frame(one.frame, options))
            elif not isinstance(one, File):
                sources.plans += _plans_in_folder(one, options, sources)
    plans = sources.plans
    if not plans:
        raise ItemgraphError(" ".join([*sources.notes, "There is no log to read."]))
    _refuse_two_layouts(plans)
    refuse_lake_tables(file.path for plan in plans for file in plan.table.files)
    if by is not None:
        plans = [with_segments(plan, by) for plan in plans]
    if sources.category_files or options.derived_categories:
        plans = [replace(plan, category=None) for plan in plans]
    if any(plan.visit is None for plan in plans):
        plans = [replace(plan, visit=None) for plan in plans]
    for plan in plans:
        plan.table.time_columns = plan.time
    sources.notes += dict.fromkeys(note for plan in plans for note in notes_on(plan, options))
    plans = [replace(plan, table=part) for plan in plans for part in plan.table.by_partition(plan.columns)]
    if plans[0].layout.is_servers and all(plan.table.files for plan in plans):
        for plan in plans:
            plan.table.files.sort(key=lambda file: _oldest_first(file.typed))
        plans.sort(key=lambda plan: _oldest_first(plan.table.files[0].typed))
    sources.plans = with_views(with_clocks(plans, options))
    if not sources.plans[0].time:
        _refuse_time_options(options)
    return sources


def _refuse_two_layouts(plans: list[Plan]) -> None:
    """Logs of two systems number their users and their items each in its own way."""
    first = plans[0]
    for plan in plans:
        if plan.layout.name != first.layout.name:
            raise ItemgraphError(
                f"{first.table.name} has the layout {first.layout.name} and {plan.table.name} the layout "
                f"{plan.layout.name}, so one id may stand for two users or two items. Read each alone."
            )


def _refuse_clashes(options: ReadOptions) -> None:
    for first, second in _CLASHES:
        if {first, second} <= set(options.changed()):
            raise ItemgraphError(f"Give {named(first)} or {named(second)}, not both.")


def _refuse_time_options(options: ReadOptions) -> None:
    for name in _NEED_TIMES:
        if name in options.changed():
            raise ItemgraphError(f"{named(name)} needs times, and this log is read in input order.")


def _plan_of_frame(frame: Any, options: ReadOptions) -> Plan:
    if options.separator:
        raise ItemgraphError(f"{named('separator')} does not apply to a table in memory.")
    return plan_of(Frame(frame), options)


def _plans_of_files(files: list[Any], options: ReadOptions, sources: Sources) -> list[Plan]:
    """Files that the user named. A zip archive of several files counts as a folder."""
    plans = []
    for found in _tables_in(sources.unseen(files), options, is_named=True):
        if isinstance(found, InputTable):
            plans.append(plan_of(found, options))
        elif found.member:
            plans += _plans_in_folder(found.path, options, sources)
        else:
            sources.notes.append(f"{found.name} is empty.")
    return plans


def _tables_in(files: list[File], options: ReadOptions, is_named: bool = False) -> list[InputTable | File]:
    """A table for each run of files that start alike. A file that is no table stands for itself."""
    found: list[InputTable | File] = []
    latest = None
    for file, start in with_starts(files):
        if latest and latest.take(file, start):
            continue
        members = members_of(file) if start.startswith(ZIP) else [file]
        if is_named and len(members) > 1:
            found.append(members[0])
            latest = None
            continue
        for member in members:
            try:
                latest = log_table(member, options)
            except (Empty, NotRecords) as error:
                if isinstance(error, NotRecords) and (is_named or not member.base_name.endswith(".json")):
                    raise
                found.append(file)
                continue
            add_partition_columns(latest, member)
            latest.own_likeness = latest.likeness(start) if member is file else None
            found.append(latest)
    return found


def _plans_in_folder(folder: Location, options: ReadOptions, sources: Sources) -> list[Plan]:
    """The log in a folder or a zip archive. The rest is noted in `sources`."""
    listing = list_folder(folder, options.encoding)
    files = sources.unseen(listing.files)
    roles = roles_in([file for file in files if file.typed not in listing.results], options)
    if listing.results and not roles.logs:  # The log may be one that the simulator wrote.
        roles = roles_in(files, options)
    if not (roles.logs or sources.plans):
        if roles.other_tables:  # The largest is likeliest to be the log.
            raise max(roles.other_tables, key=lambda other: other[0])[1]
        raise ItemgraphError(
            f"{path_without_people(folder)} holds no file that is recognised as a log. Give the file itself, "
            f"or a {named('format')}."
        )
    used = [file.typed for plan in roles.logs for file in plan.table.files]
    _refuse_two_formats(used)
    if options.categories is None and options.category is None:
        sources.category_files += roles.category_files
        used += [file.typed for file in roles.category_files]
    unused = {file.typed for file in files if file.base_name not in SIMULATOR_FILES}.difference(used)
    if left_out := sorted(
        name.removeprefix(str(folder)).lstrip("/\\") for name in [*listing.others, *unused]
    ):
        names = first_few(list(map(path_without_people, left_out)))
        sources.notes.append(f"Left out of {path_without_people(folder)}: {names}.")
    return roles.logs


def _refuse_two_formats(names: list[str]) -> None:
    """clicks.csv and clicks.parquet are likely one log, saved twice."""
    by_stem: dict[str, str] = {}
    for name in names:
        unpacked = without_packing(name)
        twin = by_stem.setdefault(
            unpacked.rpartition(".")[0] if unpacked.endswith(TABLE_SUFFIXES) else unpacked, name
        )
        if without_packing(twin) != unpacked:
            both = " and ".join(map(path_without_people, (twin, name)))
            raise ItemgraphError(f"{both} may hold the same rows. Give the files to read.")


def _oldest_first(name: str) -> tuple[str, int, bool, str]:
    """The order of rotated logs, which decides that of requests in the second when one gave way to the next.

    >>> sorted(["a.log", "a.log.1", "a.log.10.gz", "a.log.2.gz"], key=_oldest_first)
    ['a.log.10.gz', 'a.log.2.gz', 'a.log.1', 'a.log']
    """
    name = without_packing(name)
    if rotated := re.fullmatch(r"(.*log)(?:\.(\d{1,3})|[._-]([\d_-]{8,}))", name):
        return rotated[1], -int(rotated[2] or 0), False, rotated[3] or ""
    return name, 0, True, ""


@dataclass
class FolderRoles:
    """`other_tables` has why each file that is neither was not taken for a log, with its size."""

    logs: list[Plan] = field(default_factory=list)
    category_files: list[File] = field(default_factory=list)
    other_tables: list[tuple[int, ItemgraphError]] = field(default_factory=list)


def roles_in(files: list[File], options: ReadOptions) -> FolderRoles:
    files = [file for file in files if not _is_prose(file)]
    # Servers write error.log beside access.log, and may put any bytes in it.
    if any("access" in file.base_name for file in files):
        files = [
            file
            for file in files
            if "access" in file.base_name or not re.search(r"error[._-]?log", file.base_name)
        ]
    return _by_file_names(files, options) or _by_columns(files, options)


def _is_prose(file: File) -> bool:
    """A file with a name like README is a log only if it starts with a log's header."""
    if not is_named_like_prose(file):
        return False
    first_line = head_of(file).partition(b"\n")[0].decode(errors="replace")
    return roles_named(re.split(r"[,;|\t]", first_line), USUAL) < 2


def _by_file_names(files: list[File], options: ReadOptions) -> FolderRoles | None:
    """A well-known download, whose files have well-known names."""

    def matching(pattern: str | None) -> list[File]:
        return list(compress(files, map(re.compile(pattern).match, names))) if pattern else []

    names = [file.base_name for file in files]
    for layout in [LAYOUTS[options.format]] if options.format else LAYOUTS.values():
        for pattern in layout.log_files:
            logs = [
                table for table in _tables_in(matching(pattern), options) if isinstance(table, InputTable)
            ]
            if logs and (options.format or recognised(logs[0].names) == layout):
                return FolderRoles(
                    [plan_of(table, options) for table in logs], matching(layout.category_files)
                )
    return None


def _by_columns(files: list[File], options: ReadOptions) -> FolderRoles:
    """Only a table that is plainly something else is left out, so that a damaged part is not lost unseen."""
    roles = FolderRoles()
    for table in _tables_in(files, options):
        if isinstance(table, File):
            continue
        named_roles = {role for role, tiers in USUAL.items() if usual(table, tiers)}
        try:
            roles.logs.append(plan_of(table, options))
        except ItemgraphError as error:
            if {"item", "category"} <= named_roles and "user" not in named_roles:
                roles.category_files += table.files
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
