"""The temporary folder for what does not fit in memory."""

import os
import socket
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.temporary import TemporaryFolder

Folder = str | os.PathLike[str]


class SpillFolder:
    """A private folder that is made when its path is first asked for, and goes when this object does."""

    def __init__(self, parent: Folder | None) -> None:
        self._parent = Path(parent or tempfile.gettempdir()).expanduser().absolute()
        self._made: TemporaryFolder | None = None
        if parent and not (self._parent.is_dir() and os.access(self._parent, os.W_OK)):
            option = named("temp_dir", path_without_people(parent))
            raise ItemgraphError(f"{option} is not a folder that can be written.")

    def __fspath__(self) -> str:
        if self._made is None:
            with spilling(self._parent):
                self._made = TemporaryFolder(self._parent, f"itemgraph-spill-{socket.gethostname()}-")
        return os.fspath(self._made.path)

    def close(self) -> None:
        if self._made:
            self._made.close()


def write_arrays(folder: Folder, arrays: Sequence[np.ndarray]) -> Path:
    """Write the arrays' bytes to a file. Its name is new, so a task that runs twice spoils nothing."""
    path = Path(folder) / uuid.uuid4().hex
    with spilling(folder), path.open("wb") as file:
        for array in arrays:
            file.write(array.view(np.uint8).data)
    return path


def read_arrays(path: Path, arrays: Sequence[np.ndarray], offset: int = 0) -> None:
    """Fill the arrays from a file, starting at the byte `offset`."""
    with spilling(path.parent), path.open("rb") as file:
        file.seek(offset)
        for array in arrays:
            if file.readinto(array.view(np.uint8).data) != array.nbytes:
                raise OSError("a file is shorter than it was written")


@contextmanager
def spilling(folder: Folder) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ItemgraphError(
            f"The temporary files in {path_without_people(os.fspath(folder))} cannot be found. "
            f"On a cluster, give a {named('temp_dir')} that every worker sees at the same path."
        ) from None
    except OSError as error:
        raise ItemgraphError(
            f"Could not use temporary files in {path_without_people(os.fspath(folder))}: "
            f"{error.strerror or error}. Give a {named('temp_dir')} with more room, "
            f"or more {named('memory')}."
        ) from None
