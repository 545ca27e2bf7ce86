"""From what a user typed to the paths that it names, on disk or in object storage."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.logs.formats.object_storage import RemotePath, is_remote, remote_paths
from itemgraph.logs.privacy import quotable

Location = Path | RemotePath


def as_list(source: Any) -> list[Any]:
    """A source may be one or several."""
    return list(source) if isinstance(source, list | tuple) else [source]


def paths_of(source: Any) -> Sequence[Location]:
    """What a path or a glob names. Each exists."""
    if is_remote(source):
        return remote_paths(source)
    if not isinstance(source, str | os.PathLike):
        raise ItemgraphError(
            f"Cannot read a {type(source).__name__}: give a path, or a pandas, Polars or Arrow table."
        )
    typed = os.fspath(source)
    if "://" in typed:
        raise ItemgraphError(
            f"Cannot read {path_without_people(quotable(typed))}: of addresses, only s3:// and gs:// are "
            "read. Download it first."
        )
    path = Path(source).expanduser()
    if typed and (path == Path("-") or path.exists()):
        return [path]
    if matches := glob.glob(str(path) if path.name else "", recursive=True):  # noqa: PTH207
        return [Path(match) for match in sorted(matches)]
    raise ItemgraphError(f"There is no file or folder {path_without_people(typed)!r}.")
