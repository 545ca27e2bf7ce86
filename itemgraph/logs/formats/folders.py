"""List a folder: the files that may hold a table, without copies, and never a data lake's stale files."""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.output import read_ledger
from itemgraph.logs.formats.files import PACKED, CutOff, File, files_at, is_hidden
from itemgraph.logs.formats.paths import Location, MissingObject

TABLE_SUFFIX = r"\.(csv|tsv|tab|psv|txt|dat|data|log|jsonl?|ndjson|parquet|pq|inter|item|seq)"

_DATA_ENDINGS = (
    TABLE_SUFFIX,
    r"^[^.]*",  # None at all.
    r"\.[\d-]+|[._-]log([-_][\d_-]+)?",  # Rotated logs: access.log.1, example.org-access_log-20240131.
    r"\.\d{4}-\d\d-\d\d-\d\d\.\w+",  # CloudFront's: E1ABC.2024-01-31-16.a1b2c3d4.gz.
)
_DATA_NAME = re.compile(rf"({'|'.join(_DATA_ENDINGS)})({PACKED})?$")
_PROSE_NAME = re.compile(r"(readme|licen[cs]e|notice|citation|[^.]*description)[^.]*(\.txt)?$")

CHUNK_BYTES = 2**20
# Files that agree this far, and are equally long, are taken for the same.
COMPARED_BYTES = 2**26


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


def copies_among(files: list[File]) -> list[File]:
    """The files of which another with the same name, packed or not, holds all the rows."""
    namesakes = defaultdict(list)
    for file in files:
        namesakes[_unpacked_name(file)].append(file)
    copies = []
    for group in namesakes.values():
        kept, *others = sorted(group, key=_is_packed)
        for other in others:
            contained = _contained(other, kept)
            if contained:
                copies.append(contained)
            if contained is kept:
                kept = other
    return copies


def _is_packed(file: File) -> bool:
    return bool(file.member or re.search(f"{PACKED}$", file.base_name))


def _unpacked_name(file: File) -> str:
    name = re.sub(f"{PACKED}$", "", file.path.name)
    if file.member and "." not in name:
        name = file.member
    return str(file.path.parent / name)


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
    parquet_files = Counter(path.absolute().parent for path in paths if path.name.endswith(".parquet"))
    files_under: Counter[Location] = Counter()
    for folder, count in parquet_files.items():
        files_under.update(dict.fromkeys([folder, *folder.parents], count))
    for folder, count in files_under.items():
        if count > 1:
            refuse_lake_table(folder)
    for folder, count in parquet_files.items():
        if count > 1:
            refuse_uncommitted_files(folder, _paths_in(folder))


def refuse_lake_table(folder: Location) -> None:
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


def refuse_uncommitted_files(folder: Location, paths: Sequence[Location]) -> None:
    """Databricks notes the start of each write beside its files, and then which it added and removed."""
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
