"""Temporary folders, which a later run clears if the one that made them was killed."""

import hashlib
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

_IN_USE = "in-use.lock"


class TemporaryFolder:
    """A new private folder in `parent`, whose `path` is removed by `close` or when this object goes.

    Its maker holds a lock in it, which the system frees however that process ends. So a folder with the
    same `prefix` whose lock is free was left behind, and is removed.
    """

    def __init__(self, parent: Path, prefix: str) -> None:
        with folder_lock():
            for other in parent.glob(f"{prefix}*"):
                _remove_if_abandoned(other)
            root = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            in_use = FileLock(root / _IN_USE, thread_local=False)
            in_use.acquire()
        self.close = weakref.finalize(self, _remove, root, in_use, os.getpid())
        self.path = root / "files"
        self.path.mkdir()


def folder_lock() -> FileLock:
    """Keeps two of a user's runs from changing a folder at once. Hold it only for a moment.

    A lock's file may outlive the run, so one file serves all folders, and lies in none of them.
    """
    user = hashlib.sha256(os.fsencode(Path.home())).hexdigest()[:16]
    return FileLock(Path(tempfile.gettempdir()) / f"itemgraph-{user}.lock")


def _remove_if_abandoned(root: Path) -> None:
    with suppress(OSError):  # It is in use (filelock's Timeout is an OSError), or another user's.
        FileLock(root / _IN_USE, blocking=False).acquire().lock.release()
        shutil.rmtree(root)


def _remove(root: Path, in_use: FileLock, owner: int) -> None:
    if os.getpid() != owner:
        return
    with suppress(OSError):  # Under another name, no worker that is still running can add to it.
        (root / "files").rename(root / "done")
    in_use.release()
    shutil.rmtree(root, ignore_errors=True)
