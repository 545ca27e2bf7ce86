"""Partition folders, such as `country=de/`, as columns of the files in them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa

from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.table import InputTable

_FOLDER = re.compile(r"(?<![^/\\ ])(?P<name>[^/\\= ]+)=(?P<value>[^/\\]*)(?=[/\\])")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _Constant:
    value: str | None
    inputs = ()

    def values(self, inputs: Sequence[pa.Array], rows: int) -> pa.Array:
        return pa.repeat(pa.scalar(self.value, pa.string()), rows)


def add_partition_columns(table: InputTable, file: File) -> None:
    """A column in the file goes before a folder of the same name, and an inner folder before an outer."""
    stored = {name.strip().lower() for name in table.names}
    for name, value in dict(_FOLDER.findall(file.typed)).items():
        if unquote(name).lower() not in stored:
            constant = _Constant(None if value == _NO_VALUE else unquote(value))
            table.partition_columns.append(table.add_column(unquote(name), constant))
