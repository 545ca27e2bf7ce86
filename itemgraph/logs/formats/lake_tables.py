"""Refuse the files of a Delta, Iceberg or Hudi table, among which lie those that it has replaced."""

from collections import Counter
from collections.abc import Iterable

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


def refuse_lake_table(folder: Location) -> None:
    if _names_in(folder / "_delta_log"):
        kind = "a Delta"
        in_python = "deltalake.DeltaTable(path).to_pyarrow_table()"
    elif any(".metadata.json" in name for name in _names_in(folder / "metadata")):
        kind = "an Iceberg"
        in_python = "pyiceberg's table.scan().to_arrow()"
    elif _names_in(folder / ".hoodie"):
        kind = "a Hudi"
        in_python = "its rows as an Arrow table"
    else:
        return
    raise ItemgraphError(
        f"{path_without_people(folder)} is {kind} table. Its folder keeps files that were replaced or deleted, so rows would "
        f"count twice. Export the table as Parquet or, in Python, give {in_python}."
    )


def _names_in(folder: Location) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except (OSError, MissingObject):
        return []
