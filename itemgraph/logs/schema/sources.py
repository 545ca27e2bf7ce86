"""From what the user gave (files, folders, globs and frames) to the tables of one log, each with its plan."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.options import plain_paths
from itemgraph.common.words import first_few
from itemgraph.logs.checks import check_spreadsheet_numbers
from itemgraph.logs.formats.columnar import Frame, is_frame
from itemgraph.logs.formats.files import PACKED, File, files_at
from itemgraph.logs.formats.folders import TABLE_SUFFIX, list_folder
from itemgraph.logs.formats.lake_tables import refuse_lake_tables
from itemgraph.logs.formats.paths import Location, as_list, paths_of
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.folder_roles import open_log_table, roles_in
from itemgraph.logs.schema.layouts import SIMULATOR_FILES
from itemgraph.logs.schema.plan import Plan
from itemgraph.logs.schema.planning import plan_of
from itemgraph.logs.schema.time_detection import with_clocks

_NEED_TIMES = ("time", "time_format", "time_unit", "session_gap", "since", "until")
_CLASHES = (("category", "categories"), ("time_format", "time_unit"))


@dataclass
class Sources:
    """`category_files` were found in a folder; `notes` say what was chosen or left out."""

    given: list[Any]
    plans: list[Plan] = field(default_factory=list)
    category_files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _seen: set[tuple[Location, str | None]] = field(default_factory=set)

    def unseen(self, files: list[File]) -> list[File]:
        """The files that have not come up before, under any name."""
        new = []
        repeated = []
        for file in files:
            place = (file.path.resolve(), file.member)
            if place in self._seen:
                repeated.append(file.name)
            else:
                new.append(file)
            self._seen.add(place)
        if repeated:
            self.notes.append(f"Given twice, and read once: {first_few(repeated)}.")
        return new


def find_sources(source: Any, options: ReadOptions) -> Sources:
    _refuse_clashes(options)
    sources = Sources(plain_paths(as_list(source)))
    for one in as_list(source):
        if is_frame(one):
            sources.plans.append(_plan_of_frame(one, options))
            continue
        for path in paths_of(one):
            sources.plans += [plan_of(table, options) for table in _tables_at(path, options, sources)]
    if not sources.plans:
        raise ItemgraphError(" ".join([*sources.notes, "There is no log to read."]))
    if all(plan.table.layout_name in ("apache", "w3c") for plan in sources.plans):
        sources.plans.sort(key=lambda plan: _oldest_first(plan.table.name))
    refuse_lake_tables(plan.table.file.path for plan in sources.plans if plan.table.file)
    if sources.category_files:
        sources.plans = [replace(plan, category=None) for plan in sources.plans]
    for plan in sources.plans:
        plan.table.time_columns = plan.time
        check_spreadsheet_numbers(plan.table, [plan.user, plan.item, *plan.time])
    sources.notes += dict.fromkeys(note for plan in sources.plans for note in plan.notes)
    sources.plans = with_clocks(sources.plans, options)
    if not sources.plans[0].time:
        _refuse_time_options(options)
    return sources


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


def _tables_at(path: Location, options: ReadOptions, sources: Sources) -> list[InputTable]:
    files = [] if path.is_dir() else files_at(path, options.encoding)
    if len(files) != 1:
        return _tables_in_folder(path, options, sources)
    if not sources.unseen(files):
        return []
    if table := open_log_table(files[0], options):
        return [table]
    sources.notes.append(f"{files[0].name} is empty.")
    return []


def _tables_in_folder(folder: Location, options: ReadOptions, sources: Sources) -> list[InputTable]:
    """The tables of the log in a folder or a zip archive. The rest is noted in `sources`."""
    listing = list_folder(folder, options.encoding)
    files = sources.unseen(listing.files)
    roles = roles_in([file for file in files if file not in listing.results], options)
    if not roles.logs:  # The log may be one that the simulator wrote.
        roles = roles_in(files, options)
    if not (roles.logs or sources.plans):
        raise ItemgraphError(
            f"{path_without_people(folder)} holds no file that is recognised as a log. Give the file itself, "
            f"or a {named('format')}."
        )
    _refuse_two_formats([table.file.typed for table in roles.logs if table.file])
    used = {table.file for table in roles.logs}
    if options.categories is None and options.category is None:
        sources.category_files += roles.category_files
        used.update(roles.category_files)
    unused = [file.typed for file in files if file not in used and file.base_name not in SIMULATOR_FILES]
    if left_out := sorted(name.removeprefix(str(folder)).lstrip("/\\") for name in listing.others + unused):
        names = first_few(list(map(path_without_people, left_out)))
        sources.notes.append(f"Left out of {path_without_people(folder)}: {names}.")
    return roles.logs


def _refuse_two_formats(names: list[str]) -> None:
    """clicks.csv and clicks.parquet are likely one log, saved twice."""
    by_stem: dict[str, str] = {}
    for name in names:
        unpacked = re.sub(f"{PACKED}$", "", name)
        twin = by_stem.setdefault(re.sub(f"{TABLE_SUFFIX}$", "", unpacked), name)
        if re.sub(f"{PACKED}$", "", twin) != unpacked:
            both = " and ".join(map(path_without_people, (twin, name)))
            raise ItemgraphError(f"{both} may hold the same rows. Give the files to read.")


def _oldest_first(name: str) -> tuple[str, int, bool, str]:
    """The order of rotated logs, which decides that of requests in the second when one gave way to the next.

    >>> sorted(["a.log", "a.log.1", "a.log.10.gz", "a.log.2.gz"], key=_oldest_first)
    ['a.log.10.gz', 'a.log.2.gz', 'a.log.1', 'a.log']
    """
    name = re.sub(f"{PACKED}$", "", name)
    if rotated := re.fullmatch(r"(.*log)(?:\.(\d{1,3})|[._-]([\d_-]{8,}))", name):
        return rotated[1], -int(rotated[2] or 0), False, rotated[3] or ""
    return name, 0, True, ""
