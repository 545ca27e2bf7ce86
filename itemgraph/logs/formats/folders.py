"""List a folder: the files that may hold a table, without copies, and never a data lake's stale files."""

import json
import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.output import read_ledger
from itemgraph.logs.formats.files import (
    PACKED,
    CutOff,
    File,
    files_at,
    is_hidden,
    members_of,
    unless_utf8,
    without_packing,
)
from itemgraph.logs.formats.paths import Location, MissingObject, RemotePath

TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".log", ".seq"),
    *(".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".inter", ".item"),
)

_DATA_ENDINGS = (
    r"^[^.]*",  # None at all.
    r"\.[\d-]+|[._-]log([-_][\d_-]+)?",  # Rotated logs: access.log.1, example.org-access_log-20240131.
    r"\.\d{4}-\d\d-\d\d-\d\d\.\w+",  # CloudFront's: E1ABC.2024-01-31-16.a1b2c3d4.gz.
)
_DATA_NAME = re.compile(rf"({'|'.join(_DATA_ENDINGS)})$")
_PROSE_NAME = re.compile(r"(readme|licen[cs]e|notice|citation|[^.]*description)[^.]*(\.txt)?$")
# Hidden, and plainly without rows.
_CLUTTER = re.compile(r"\.|~\$|__MACOSX$|_(SUCCESS|(common_)?metadata|(started|committed)_\w+)$")

CHUNK_BYTES = 2**20
# Files that agree this far, and are equally long, are taken for the same.
COMPARED_BYTES = 2**26


@dataclass
class FolderContents:
    """What a folder or a zip archive holds.

    Attributes:
        files: those that may hold a table, by name.
        results: the names of those among them that itemgraph wrote.
        others: the names of all else, but for what systems hide.
    """

    files: list[File] = field(default_factory=list)
    results: set[str] = field(default_factory=set)
    others: list[str] = field(default_factory=list)


def list_folder(folder: Location, encoding: str | None) -> FolderContents:
    """The folder and those within it, or a zip archive. Results in the folders within it are not data."""
    listing = FolderContents()
    files = _data_files(folder, encoding, listing) if folder.is_dir() else files_at(folder, encoding)
    for file in files:
        if not file.member or _may_be_data(file.base_name):
            listing.files.append(file)
        else:
            listing.others.append(file.typed)
    if copies := set(copies_among(listing.files)):
        listing.others += [file.typed for file in copies]
        listing.files = [file for file in listing.files if file not in copies]
    listing.files.sort(key=lambda file: file.typed.replace("\\", "/").split("/"))
    return listing


def files_in(path: Location, encoding: str | None) -> list[File]:
    """A file, or all that may be data in a folder."""
    if not path.is_dir():
        return files_at(path, encoding)
    files = list_folder(path, encoding).files
    return [member for file in files if not is_named_like_prose(file) for member in members_of(file)]


def some_file_in(path: Location, encoding: str | None) -> File | None:
    """One of `files_in`, without a look at the others."""
    files = _data_files(path, encoding, FolderContents()) if path.is_dir() else files_at(path, encoding)
    return next((file for file in files if not is_named_like_prose(file)), None)


def is_named_like_prose(file: File) -> bool:
    return bool(_PROSE_NAME.match(file.base_name))


def _data_files(top: Location, encoding: str | None, listing: FolderContents) -> Iterator[File]:
    """Each folder is met once. Links come last, so that it is met by its own name first."""
    encoding = unless_utf8(encoding)
    waiting = deque([top])
    seen = set(top.resolve().parents)
    while waiting:
        folder = waiting.popleft()
        real_folder = folder.resolve()
        if real_folder in seen:
            listing.others.append(f"{folder}/")
            continue
        seen.add(real_folder)
        written = read_ledger(folder) if isinstance(folder, Path) else {}
        for entry in _entries(folder):
            name = entry.name
            typed = str(entry) if isinstance(entry, RemotePath) else entry.path.removeprefix(f".{os.sep}")
            if _CLUTTER.match(name):
                continue
            if entry.is_dir() and not is_hidden(name):
                inner = entry if isinstance(entry, RemotePath) else folder / name
                waiting.insert(len(waiting) if entry.is_symlink() else 0, inner)
            elif entry.is_symlink() and not (folder / name).exists():
                raise ItemgraphError(
                    f"{path_without_people(typed)} is a link to nothing. Mend it or remove it."
                )
            elif (
                is_hidden(name)
                or not (entry.is_file() and _may_be_data(name))
                or (name in written and folder != top)
            ):
                listing.others.append(typed)
            else:
                file = _file_of(entry, typed, real_folder, encoding)
                files = members_of(file) if name.lower().endswith(".zip") else [file]
                listing.results.update(file.typed for file in files if name in written)
                yield from files


def _entries(folder: Location) -> list[Any]:
    """What a folder holds, unless it is a data lake's table. Directory entries are quicker than paths."""
    try:
        entries: list[Any] = list(os.scandir(folder)) if isinstance(folder, Path) else folder.iterdir()
    except OSError as error:
        raise ItemgraphError(f"Cannot read {path_without_people(folder)}: {error.strerror}.") from None
    if any(entry.name in ("_delta_log", "metadata", ".hoodie") for entry in entries):
        _refuse_lake_table(folder)
    if any(entry.name.startswith(("_started_", "_committed_")) for entry in entries):
        _refuse_uncommitted_files(folder)
    return sorted(entries, key=lambda entry: entry.name)


def _file_of(entry: Any, typed: str, real_folder: Location, encoding: str | None) -> File:
    if isinstance(entry, RemotePath):
        return File(typed, entry, entry.size or 0, None, encoding)
    path = real_folder / entry.name
    return File(typed, path.resolve() if entry.is_symlink() else path, entry.stat().st_size, None, encoding)


def _may_be_data(name: str) -> bool:
    name = without_packing(name.lower())
    return name.endswith(TABLE_SUFFIXES) or bool(_DATA_NAME.search(name))


def copies_among(files: list[File]) -> list[File]:
    """The files of which another with the same name, packed or not, holds all the rows."""
    namesakes = defaultdict(list)
    for file in files:
        namesakes[_unpacked_name(file)].append(file)
    copies = []
    for group in (group for group in namesakes.values() if len(group) > 1):
        kept, *others = sorted(group, key=_is_packed)
        for other in others:
            contained = _contained(other, kept)
            if contained:
                copies.append(contained)
            if contained is kept:
                kept = other
    return copies


def _is_packed(file: File) -> bool:
    return bool(file.member or file.base_name.endswith(PACKED))


def _unpacked_name(file: File) -> str:
    if not file.member:
        return without_packing(file.typed)
    archive = file.typed.removesuffix(f"/{file.member}")
    name = without_packing(file.path.name)
    return archive.removesuffix(file.path.name) + (name if "." in name else file.member)


def _contained(archive: File, other: File) -> File | None:
    """The one of them that the other starts with, if there is one. Of equal files, the archive."""
    same_length = _records_length(archive, other.size)
    archive_chunks = _chunks(archive)
    other_chunks = _chunks(other)
    archive_text = b""
    other_text = b""
    compared = 0
    while not (same_length and compared >= COMPARED_BYTES):
        archive_text = archive_text or next(archive_chunks, b"")
        other_text = other_text or next(other_chunks, b"")
        if not archive_text:
            break
        if not other_text:
            return other
        shared = min(len(archive_text), len(other_text))
        if archive_text[:shared] != other_text[:shared]:
            return None
        archive_text = archive_text[shared:]
        other_text = other_text[shared:]
        compared += shared
    return archive


def _chunks(file: File) -> Iterator[bytes]:
    """A damaged archive ends in bytes that match nothing, so it is read and its damage told."""
    try:
        yield from file.unpacked(CHUNK_BYTES)
    except CutOff:
        yield b"\xff"


def _records_length(archive: File, length: int) -> bool:
    """Whether the archive says that it unpacks to this length. gzip keeps the lowest 32 bits at its end."""
    if archive.member:
        return archive.size == length
    with archive.open() as raw:
        raw.seek(max(archive.size - 4, 0))
        return int.from_bytes(raw.read(), "little") == length % 2**32


def refuse_lake_tables(paths: Iterable[Location]) -> None:
    """One file alone holds no row twice, and may be read."""
    parquet_files = Counter(path.parent for path in paths if path.name.endswith(".parquet"))
    files_under: Counter[Location] = Counter()
    for folder, count in parquet_files.items():
        files_under.update(dict.fromkeys([folder, *folder.parents], count))
    for folder, count in files_under.items():
        if count > 1:
            _refuse_lake_table(folder)
    for folder, count in parquet_files.items():
        if count > 1:
            _refuse_uncommitted_files(folder)


def _refuse_lake_table(folder: Location) -> None:
    if _paths_in(folder / "_delta_log"):
        kind = "a Delta"
        in_python = "deltalake.DeltaTable(path).to_pyarrow_table()"
    elif any(".metadata.json" in path.name for path in _paths_in(folder / "metadata")):
        kind = "an Iceberg"
        in_python = "pyiceberg's table.scan().to_arrow()"
    elif _paths_in(folder / ".hoodie"):
        kind = "a Hudi"
        in_python = "its rows as an Arrow table"
    else:
        return
    raise _lake_table(folder, kind, in_python)


def _refuse_uncommitted_files(folder: Location) -> None:
    """Databricks notes the start of each write beside its files, and then which it added and removed."""
    paths = _paths_in(folder)
    names = {path.name for path in paths}
    is_unfinished = any(
        name.replace("started", "committed") not in names for name in names if name.startswith("_started_")
    )
    removed = []
    for path in paths:
        if path.name.startswith("_committed_"):
            with path.open("rb") as commit, suppress(ValueError, LookupError, TypeError):
                removed += json.load(commit)["removed"]
    if is_unfinished or names.intersection(removed):
        raise _lake_table(folder, "a Databricks", "its rows as an Arrow table")


def _lake_table(folder: Location, kind: str, in_python: str) -> ItemgraphError:
    return ItemgraphError(
        f"{path_without_people(folder)} is {kind} table. Its folder keeps files that were replaced or never "
        f"committed, so rows would count twice. Export the table as Parquet or, in Python, give {in_python}."
    )


def _paths_in(folder: Location) -> list[Location]:
    try:
        return list(folder.iterdir())
    except (OSError, MissingObject):
        return []
