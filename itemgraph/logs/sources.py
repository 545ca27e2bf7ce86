"""From what the user gave to the tables of one log. In a folder, that means telling the log from the rest."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.options import flag, plain
from itemgraph.logs.columnar import Frame, is_frame
from itemgraph.logs.files import File, files_at, is_hidden
from itemgraph.logs.layouts import LAYOUTS, USUAL, recognised, usual
from itemgraph.logs.opening import Empty, paths_of
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.plan import Plan, log_table, plan_of, with_clocks
from itemgraph.logs.table import Table

_PACKED = r"(\.(zip|gz|bz2|xz|zst|zstd))*$"
_DATA = r"(\.(csv|tsv|tab|psv|txt|dat|data|log|jsonl?|ndjson|parquet|pq|inter|item|\d+)|^[^.]*)" + _PACKED
_PROSE = r"readme|licen[cs]e|notice|citation|.*description"
_TIMED = ("time", "time_format", "time_unit", "session_gap", "since", "until")


@dataclass
class Sources:
    """`category_files` were found in a folder; `notes` say what was chosen or left out."""

    given: list[Any]
    plans: list[Plan] = field(default_factory=list)
    category_files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_sources(source: Any, options: ReadOptions) -> Sources:
    _refuse_clashes(options)
    given = list(source) if isinstance(source, list | tuple) else [source]
    sources, seen = Sources(plain(given)), set()
    for one in given:
        if is_frame(one):
            sources.plans.append(plan_of(Frame(one), options))
            continue
        for path in paths_of(one):
            if path.resolve() in seen:
                sources.notes.append(f"{path} is given twice, and read once.")
                continue
            seen.add(path.resolve())
            files = files_in(path, options.encoding)
            if path.is_dir() or len(files) != 1:
                _add_folder(path, files, options, sources)
                continue
            try:
                sources.plans.append(plan_of(log_table(files[0], options), options))
            except Empty as empty:
                sources.notes.append(str(empty))
    if not sources.plans:
        raise ItemgraphError(" ".join([*sources.notes, "There is no log to read."]))
    sources.plans = with_clocks(sources.plans, options)
    if not sources.plans[0].time:
        for name in set(_TIMED) & set(options.changed()):
            raise ItemgraphError(f"{flag(name)} needs times, and this log is read in input order.")
    return sources


def files_in(path: Path, encoding: str | None) -> list[File]:
    """A file, or all that may be data in a folder, by name."""
    if not path.is_dir():
        return files_at(path, encoding)
    paths = sorted(
        Path(folder, name)
        for folder, _, names in os.walk(path)
        for name in names
        if not is_hidden(Path(folder, name).relative_to(path)) and re.search(_DATA, name.lower())
    )
    # An archive beside what was unpacked from it holds the same rows.
    present = set(paths)
    paths = [
        one
        for one in paths
        if not (re.fullmatch(_PACKED, one.suffix) and one.suffix and one.with_suffix("") in present)
    ]
    return [file for one in paths if one.is_file() for file in files_at(one, encoding)]


def _refuse_clashes(options: ReadOptions) -> None:
    for first, second in (("category", "categories"), ("time_format", "time_unit")):
        if {first, second} <= set(options.changed()):
            raise ItemgraphError(f"Give {flag(first)} or {flag(second)}, not both.")


def _add_folder(folder: Path, files: list[File], options: ReadOptions, sources: Sources) -> None:
    files = [
        file for file in files if re.search(_DATA, file.base_name) and not re.match(_PROSE, file.base_name)
    ]
    logs, categories = _by_layout(files, options) or _by_columns(files, options)
    if not logs:
        raise ItemgraphError(f"{folder} holds no file that is recognised as a log. Give the file itself.")
    sources.plans += [plan_of(table, options) for table in logs]
    if options.categories is not None or options.category is not None:
        categories = []
    sources.category_files += categories
    used = {*categories, *(table.file for table in logs)}
    if others := [file.base_name for file in files if file not in used]:
        sources.notes.append(f"Left out of {folder}: {listed(others)}.")


def _by_layout(files: list[File], options: ReadOptions) -> tuple[list[Table], list[File]] | None:
    """A well-known download, whose files have well-known names."""
    for layout in [LAYOUTS[options.format]] if options.format else LAYOUTS.values():
        for pattern in layout.log_files:
            try:
                logs = [log_table(file, options) for file in files if re.match(pattern, file.base_name)]
            except Empty:
                continue
            if logs and (options.format or recognised(logs[0].names) == layout):
                wanted = layout.category_files
                return logs, [file for file in files if wanted and re.match(wanted, file.base_name)]
    return None


def _by_columns(files: list[File], options: ReadOptions) -> tuple[list[Table], list[File]]:
    """Only a table that is plainly something else is left out, so that a damaged part is not lost unseen."""
    logs, categories = [], []
    for file in files:
        try:
            table = log_table(file, options)
        except Empty:
            continue
        except ItemgraphError:
            if file.base_name.endswith(".json"):
                continue
            raise
        try:
            plan_of(table, options)
        except ItemgraphError:
            user, item, time, category = (bool(usual(table, tiers)) for tiers in USUAL.values())
            if item and category and not user:
                categories.append(file)
                continue
            if table.has_header and user + item + time < 2:
                continue
        logs.append(table)
    return logs, categories


def listed(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
