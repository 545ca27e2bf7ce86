"""Refuse the files of a data lake's table, among which lie those that it has replaced or never committed."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.logs.formats.object_storage import MissingObject
from itemgraph.logs.formats.paths import Location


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
