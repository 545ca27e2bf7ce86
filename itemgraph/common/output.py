"""Writes are all or nothing, and replace only what itemgraph wrote or the user named."""

import hashlib
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people

_IN_USE = "in-use.lock"

AnyPath = str | os.PathLike[str]

# Beside its outputs a folder holds their digests: a file is ours only while it matches one.
LEDGER = ".itemgraph-digests"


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


def check_file(path: AnyPath, inputs: Iterable[AnyPath] = ()) -> Path:
    """Refuse an output that cannot be written or is an input. Call this before long work."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise ItemgraphError(f"{path_without_people(path)} is a folder; name a file to write.")
    read = (Path(one).expanduser() for one in inputs)
    if path.exists() and any(one.exists() and path.samefile(one) for one in read):
        raise ItemgraphError(
            f"{path_without_people(path)} is an input, and inputs are never replaced. "
            f"Choose another {named('out')}."
        )
    _check_writable(path.resolve().parent)
    return path


def check_folder(
    folder: AnyPath, names: Iterable[str] = (), inputs: Iterable[AnyPath] = (), owned: Collection[str] = ()
) -> Path:
    """Refuse a folder where writing these names would replace an input or someone else's file.

    A file that matches an `owned` pattern is ours, whatever it holds.
    """
    folder = Path(folder).expanduser()
    inputs = list(inputs)
    _check_writable(folder)
    ledger = read_ledger(folder)
    for name in names:
        path = check_file(folder / name, inputs)
        if os.path.lexists(path) and not _is_ours(path, ledger, owned):
            raise ItemgraphError(
                f"{path_without_people(path)} was not written by itemgraph, or has been edited. "
                f"Move it or choose another {named('out')}."
            )
    return folder


@contextmanager
def new_file(path: AnyPath, inputs: Iterable[AnyPath] = ()) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` once the block has ended well."""
    target = check_file(path, inputs).resolve()
    with _draft_folder(target.parent) as drafts:
        yield drafts / target.name
        _settle(drafts / target.name, target)


@contextmanager
def new_files(
    folder: AnyPath,
    inputs: Iterable[AnyPath] = (),
    *,
    last: str = "",
    replacing: Iterable[str] = (),
    owned: Collection[str] = (),
) -> Iterator[Path]:
    """Yield an empty folder to fill; its files move into `folder` once the block has ended well.

    The file named `last` moves last, so a manifest never names what is not there yet. Then files of
    ours that match a `replacing` pattern, and were not written again, are removed.
    """
    folder = check_folder(folder)
    with _draft_folder(folder) as drafts:
        yield drafts
        written = {path.name: digest(path) for path in drafts.iterdir()}
        with folder_lock():
            check_folder(folder, written, inputs, owned)
            ledger = read_ledger(folder)
            outdated = [
                path
                for pattern in replacing
                for path in folder.glob(pattern)
                if path.name not in written and _is_ours(path, ledger, owned)
            ]
            # Old and new digests both count while files move, in case the process dies meanwhile.
            both = {name: [*ledger.get(name, []), new] for name, new in written.items()}
            _record(ledger | both, drafts, folder)
            for name in sorted(written, key=lambda name: name == last):
                _settle(drafts / name, folder / name)
            for path in outdated:
                path.unlink()
            _record(ledger | {name: [new] for name, new in written.items()}, drafts, folder, prune=True)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


def _check_writable(folder: Path) -> None:
    nearest = nearest_existing(folder)
    if not nearest.is_dir():
        raise ItemgraphError(f"{path_without_people(nearest)} is a file, where a folder is needed.")
    if not os.access(nearest, os.W_OK):
        raise ItemgraphError(f"No permission to write in {path_without_people(nearest)}.")


@contextmanager
def _draft_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder on the same disk as the outputs, since only there is a rename atomic."""
    folder.mkdir(parents=True, exist_ok=True)
    drafts = TemporaryFolder(folder, ".itemgraph-draft-")
    try:
        yield drafts.path
    except OSError as error:
        raise ItemgraphError(
            f"Could not write in {path_without_people(folder)}: {error.strerror or error}."
        ) from error
    finally:
        drafts.close()


def _settle(draft: Path, target: Path) -> None:
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    draft.replace(target)


def read_ledger(folder: Path) -> dict[str, list[str]]:
    """The digests of each file that itemgraph wrote in the folder, by name."""
    try:
        return dict(json.loads((folder / LEDGER).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _is_ours(path: Path, ledger: dict[str, list[str]], owned: Collection[str]) -> bool:
    if any(map(path.match, owned)):
        return True
    return path.name in ledger and path.is_file() and digest(path) in ledger[path.name]


def _record(ledger: dict[str, list[str]], drafts: Path, folder: Path, prune: bool = False) -> None:
    kept = {name: ledger[name] for name in sorted(ledger) if not prune or (folder / name).exists()}
    (drafts / LEDGER).write_text(json.dumps(kept, indent=1))
    _settle(drafts / LEDGER, folder / LEDGER)
