"""List a folder: the files that may hold a table, and the names of all the others."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.output import read_ledger
from itemgraph.logs.formats.copies import copies_among
from itemgraph.logs.formats.files import PACKED, File, files_at, is_hidden
from itemgraph.logs.formats.lake_tables import refuse_lake_table, refuse_uncommitted_files
from itemgraph.logs.formats.paths import Location

TABLE_SUFFIX = r"\.(csv|tsv|tab|psv|txt|dat|data|log|jsonl?|ndjson|parquet|pq|inter|item|seq)"

_DATA_ENDINGS = (
    TABLE_SUFFIX,
    r"^[^.]*",  # None at all.
    r"\.[\d-]+|[._-]log([-_][\d_-]+)?",  # Rotated logs: access.log.1, example.org-access_log-20240131.
    r"\.\d{4}-\d\d-\d\d-\d\d\.\w+",  # CloudFront's: E1ABC.2024-01-31-16.a1b2c3d4.gz.
)
_DATA_NAME = re.compile(rf"({'|'.join(_DATA_ENDINGS)})({PACKED})?$")
_PROSE_NAME = re.compile(r"(readme|licen[cs]e|notice|citation|[^.]*description)[^.]*(\.txt)?$")


@dataclass
class FolderContents:
    """What a folder or a zip archive holds.

    Attributes:
        files: those that may hold a table, by name.
        results: those among them that itemgraph wrote.
        others: the names of all else, but for what systems hide.
    """

    files: list[File] = field(default_factory=list)
    results: set[File] = field(default_factory=set)
    others: list[str] = field(default_factory=list)


def list_folder(folder: Location, encoding: str | None) -> FolderContents:
    """The folder and those within it, or a zip archive. Results in the folders within it are not data."""
    listing = FolderContents()
    if not folder.is_dir():
        _add_files(listing, files_at(folder, encoding))
        return listing
    for parent, paths in _walk(folder, listing.others):
        written = read_ledger(parent) if isinstance(parent, Path) else {}
        for path in paths:
            if _is_clutter(path):
                continue
            is_result = path.name in written
            if is_hidden(path.name) or not _may_be_data(path.name) or (is_result and parent != folder):
                listing.others.append(str(path))
                continue
            files = files_at(path, encoding)
            _add_files(listing, files)
            listing.results.update(files if is_result else [])
    copies = set(copies_among(listing.files))
    listing.others += [file.typed for file in copies]
    listing.files = sorted((file for file in listing.files if file not in copies), key=_path_parts)
    return listing


def files_in(path: Location, encoding: str | None) -> list[File]:
    """A file, or all that may be data in a folder."""
    if not path.is_dir():
        return files_at(path, encoding)
    return [file for file in list_folder(path, encoding).files if not is_named_like_prose(file)]


def is_named_like_prose(file: File) -> bool:
    return bool(_PROSE_NAME.match(file.base_name))


def _add_files(listing: FolderContents, files: list[File]) -> None:
    for file in files:
        if _may_be_data(file.base_name):
            listing.files.append(file)
        else:
            listing.others.append(file.typed)


def _path_parts(file: File) -> list[str]:
    return re.split(r"[/\\]", file.typed)


def _walk(top: Location, left_out: list[str]) -> Iterator[tuple[Location, list[Location]]]:
    """Each folder once, with its files. Links come last, so that a folder is met by its own name first."""
    waiting = deque([top])
    seen = set(top.resolve().parents)
    while waiting:
        folder = waiting.popleft()
        if folder.resolve() in seen:
            left_out.append(f"{folder}/")
            continue
        seen.add(folder.resolve())
        entries = _entries(folder)
        if any(path.name in ("_delta_log", "metadata", ".hoodie") for path in entries):
            refuse_lake_table(folder)
        refuse_uncommitted_files(folder, entries)
        files = []
        for path in entries:
            if path.is_file():
                files.append(path)
            elif _is_clutter(path):
                continue
            elif not path.exists():
                raise ItemgraphError(
                    f"{path_without_people(path)} is a link to nothing. Mend it or remove it."
                )
            elif not path.is_dir() or is_hidden(path.name):
                left_out.append(str(path))
            elif path.is_symlink():
                waiting.append(path)
            else:
                waiting.appendleft(path)
        yield folder, files


def _entries(folder: Location) -> list[Location]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise ItemgraphError(f"Cannot read {path_without_people(folder)}: {error.strerror}.") from None


def _may_be_data(name: str) -> bool:
    return bool(_DATA_NAME.search(name.lower()))


def _is_clutter(path: Location) -> bool:
    """Whether it is hidden, and plainly holds no rows."""
    return bool(
        re.match(r"\.|~\$|__MACOSX$|_(SUCCESS|(common_)?metadata|(started|committed)_\w+)$", path.name)
    )
