"""From what a user typed to the paths that it names: on disk, or in S3 or Google Cloud Storage."""

import errno
import glob
import importlib
import io
import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.logs.privacy import quotable

# For each scheme, the package that reads it and the extra that brings that.
STORES = {"s3": ("s3fs", "s3"), "s3a": ("s3fs", "s3"), "gs": ("gcsfs", "gcs"), "gcs": ("gcsfs", "gcs")}
FIRST_REQUEST_BYTES = 2**19
REQUEST_BYTES = 2**23
KEPT_BYTES = 2**26

# A login before the bucket, or a signature after the key.
_CREDENTIALS = re.compile(r"^[^/]*[:@]|\?.*(signature|credential|token|key|secret)\w*=", re.IGNORECASE)


class MissingObject(ItemgraphError):
    """Nothing is there, or nothing that the user may see."""


class _Starts:
    """The first bytes of the latest objects, which are fetched ahead and looked at several times."""

    def __init__(self) -> None:
        self.by_key: dict[str, bytes] = {}
        self._size = 0
        self._lock = threading.Lock()

    def keep(self, key: str, start: bytes) -> None:
        with self._lock:
            self._size += len(start) - len(self.by_key.get(key, b""))
            self.by_key[key] = start
            while self._size > KEPT_BYTES:
                self._size -= len(self.by_key.pop(next(iter(self.by_key))))

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Starts, ()  # A worker fetches what it needs itself.


@dataclass(frozen=True, order=True)
class RemotePath:
    """An object or a folder of them, with as much of `pathlib.Path` as reading a log takes.

    Attributes:
        key: the bucket and the path within it.
        size: an object's size. Anything else has none.
        below: the objects in a folder and in those within it, once they are listed.
    """

    scheme: str
    key: str
    size: int | None = field(default=None, compare=False)
    below: tuple[Self, ...] = field(default=(), compare=False, repr=False)
    starts: _Starts = field(default_factory=_Starts, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.key}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=f"{self.key}/{name}", size=None, below=())

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key.rpartition("/")[0] or self.key, size=None, below=())

    @property
    def parents(self) -> list[Self]:
        return [self.parent, *self.parent.parents] if "/" in self.key else []

    def resolve(self) -> Self:
        return self

    def is_symlink(self) -> bool:
        return False

    def is_file(self) -> bool:
        return self.size is not None

    def is_dir(self) -> bool:
        """A folder is no more than the start of some keys, so whatever is no object counts as one."""
        return self.size is None

    def exists(self) -> bool:
        return True

    def iterdir(self) -> list[Self]:
        """One listing serves all folders within. A folder's name may be empty, or an object's too."""
        below = self.below
        if not below:
            with _store(self) as store:
                below = tuple(map(self.of_entry, store.find(f"{self.key}/", detail=True).values()))
        objects = []
        folders = defaultdict(list)
        for path in below:
            name, slash, _ = path.key[len(self.key) + 1 :].partition("/")
            if slash:
                folders[name].append(path)
            elif name and path.is_file():
                objects.append(path)
        return objects + [replace(self / name, below=tuple(paths)) for name, paths in folders.items()]

    def open(self, mode: str = "rb") -> io.BufferedReader:
        return io.BufferedReader(_Download(self))

    def of_entry(self, entry: dict[str, Any]) -> Self:
        """The path that an entry of a listing stands for."""
        is_object = entry["type"] == "file" and not entry["name"].endswith("/")
        return replace(self, key=entry["name"].rstrip("/"), size=entry["size"] if is_object else None)


Location = Path | RemotePath


def is_remote(source: object) -> bool:
    return isinstance(source, str) and "://" in source and source.partition("://")[0].lower() in STORES


def remote_paths(url: str) -> list[RemotePath]:
    """What a URL or a glob names. Each exists."""
    scheme, _, key = url.partition("://")
    if _CREDENTIALS.search(key):
        raise ItemgraphError(
            f"Credentials in a {scheme}:// address would reach reports. Leave them out: "
            "those in the environment or in the store's own configuration files are used."
        )
    path = RemotePath(scheme.lower(), key.rstrip("/"))
    with _store(path) as store:
        entries = store.glob(path.key, detail=True).values() if glob.has_magic(key) else []
        paths = sorted(map(path.of_entry, entries or [store.info(path.key)]))
    # Some tools mark a folder by an empty object of its name.
    return [path] if not entries and paths[0].size == 0 and path.iterdir() else paths


@contextmanager
def _store(path: RemotePath) -> Iterator[Any]:
    """The path's file system, whose errors become messages. Theirs may quote a key, so none is passed on."""
    import fsspec

    name = path_without_people(path)
    package, extra = STORES[path.scheme]
    try:
        importlib.import_module(package)
    except ImportError:
        raise ItemgraphError(
            f"Reading {path.scheme}:// needs the package {package}: pip install 'itemgraph[{extra}]'."
        ) from None
    try:
        yield fsspec.filesystem(path.scheme, use_listings_cache=False)
    except FileNotFoundError:
        raise MissingObject(f"There is no object or folder {name}.") from None
    except PermissionError:
        raise MissingObject(f"Cannot read {name}: access is denied. Check your credentials.") from None
    except Exception as error:  # Each store's client has errors of its own.
        kind = type(error).__name__
        advice = "Check your credentials" if "Credential" in kind else "Check the connection, and try again"
        raise ItemgraphError(f"Cannot read {name} ({kind}). {advice}.") from None


class _Download(io.RawIOBase):
    """An object's bytes, fetched a stretch at a time. The stretches are long once it is read straight on."""

    def __init__(self, path: RemotePath) -> None:
        self._path = path
        self._size = path.size or 0
        self._position = 0
        self._stretch = path.starts.by_key.get(path.key, b"")
        self._stretch_start = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if origin + offset < 0:
            raise OSError(errno.EINVAL, "a position before the start")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not 0 <= self._position - self._stretch_start < len(self._stretch):
            self._fetch(len(buffer))
        offset = self._position - self._stretch_start
        piece = memoryview(self._stretch)[offset : offset + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def _fetch(self, wanted: int) -> None:
        start = self._position
        goes_on = start > 0 and start == self._stretch_start + len(self._stretch)
        stop = min(start + max(wanted, REQUEST_BYTES if goes_on else FIRST_REQUEST_BYTES), self._size)
        with _store(self._path) as store:
            stretch = store.cat_file(self._path.key, start=start, end=stop)
        if len(stretch) != stop - start:
            raise ItemgraphError(
                f"{path_without_people(self._path)} changed or broke off while it was read. Try again."
            )
        self._stretch = stretch
        self._stretch_start = start
        if start == 0:
            self._path.starts.keep(self._path.key, stretch)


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
