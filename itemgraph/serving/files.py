"""Lists in the formats that sites load."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from itemgraph.common.tables import SUFFIXES, check_suffix, write_table
from itemgraph.logs.ids import as_arrow, as_text, locate

LIST_SUFFIXES = (*SUFFIXES, ".json", ".jsonl")
JSON_BLOCK = 2**16  # Rows that are held as Python objects at a time.


def with_titles(lists: pd.DataFrame, titles: pd.DataFrame | None) -> pd.DataFrame:
    """With `source_title` and `target_title`, which are missing for an item that has none."""
    if titles is None:
        return lists
    added = {}
    for role in lists.columns.intersection(["source", "target"]):
        codes, ids = pd.factorize(lists[role])
        found = locate(titles["item"], ids)[codes] if len(ids) else codes
        added[f"{role}_title"] = titles["title"].array.take(found, allow_fill=True)
    return lists.assign(**added)


def write_lists(lists: pd.DataFrame, path: Path, default: pd.DataFrame | None = None) -> None:
    """Write in the format that the suffix names. JSON goes by source, and holds the default too."""
    suffix = check_suffix(path, LIST_SUFFIXES)
    if suffix in SUFFIXES:
        write_table(lists, path)
        return
    default_entries = [] if default is None else _entries(default)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        if suffix == ".jsonl":
            for line in _by_source(lists):
                file.write(_json(line) + "\n")
            if default is not None:
                file.write(_json({"source": None, "list": default_entries}) + "\n")
            return
        file.write(f'{{"default": {_json(default_entries)},\n"lists": {{')
        for number, line in enumerate(_by_source(lists)):
            file.write(",\n" if number else "\n")
            file.write(f"{_json(str(line['source']))}: {_json(line['list'])}")
        file.write("\n}}\n")


def _by_source(lists: pd.DataFrame) -> Iterator[dict[str, Any]]:
    starts = np.append(np.flatnonzero(lists["rank"] == 1), len(lists))
    step = max(JSON_BLOCK // int(np.diff(starts).max(initial=1)), 1)
    of_source = lists.columns.intersection(["source", "source_title"])
    for first in range(0, len(starts) - 1, step):
        bounds = starts[first : first + step + 1]
        entries = _entries(lists.iloc[bounds[0] : bounds[-1]].drop(columns=of_source))
        heads = _entries(lists.iloc[bounds[:-1]][of_source])
        for head, start, stop in zip(heads, bounds[:-1] - bounds[0], bounds[1:] - bounds[0], strict=True):
            yield head | {"list": entries[start:stop]}


def _entries(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Ids become text, since a browser rounds large numbers. The rank is the position."""
    columns = {}
    for name, values in rows.drop(columns="rank", errors="ignore").items():
        if name == "score":  # By way of text, a float32 keeps its short spelling.
            columns[name] = as_arrow(values).cast(pa.string()).cast(pa.float64())
        else:
            columns[str(name).removeprefix("source_").removeprefix("target_")] = as_text(values)
    return pa.table(columns).to_pylist()


def _json(value: Any) -> str:
    """Safe to paste into a page's script, too."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False).replace("<", "\\u003c")
