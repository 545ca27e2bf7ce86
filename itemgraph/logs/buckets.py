"""Records dealt into buckets, held in memory or spilled to disk, and read back a few buckets at a time.

Events are bucketed by user and transitions by source, so each bucket can be finished alone. Within a
bucket, records keep the order in which they were added.
"""

import os
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.jit import inline, kernel
from itemgraph.common.progress import Advance
from itemgraph.common.workers import R, Workers

BUCKETS = 1024
FILE_BUCKETS = 64
MOST_RUN_BYTES = 2**29
LEAST_PART_RECORDS = 2**14
MOST_PART_RECORDS = 2**19
MOST_REMOTE_PART_RECORDS = 2**22
BYTES_AT_WORK = 100

Folder = str | os.PathLike[str]


class Scratch:
    """A private folder that is made when its path is first asked for, and goes when this object does."""

    def __init__(self, parent: Folder | None) -> None:
        self._parent = Path(parent or tempfile.gettempdir()).expanduser().absolute()
        self._made: tuple[str, weakref.finalize] | None = None
        if parent and not (self._parent.is_dir() and os.access(self._parent, os.W_OK)):
            raise ItemgraphError(f"--temp-dir {parent} is not a folder that can be written.")

    def __fspath__(self) -> str:
        if self._made is None:
            with _spilling(self._parent):
                path = tempfile.mkdtemp(prefix="itemgraph-spill-", dir=self._parent)
            self._made = path, weakref.finalize(self, _remove, path, os.getpid())
        return self._made[0]

    def close(self) -> None:
        if self._made:
            self._made[1]()


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):  # Under another name, no worker that is still running can add to it.
            path = str(Path(path).rename(path + "-done"))
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def _spilling(folder: Folder) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ItemgraphError(
            f"The temporary files in {os.fspath(folder)} cannot be found. "
            "On a cluster, give a --temp-dir that every worker sees at the same path."
        ) from None
    except OSError as error:
        raise ItemgraphError(
            f"Could not use temporary files in {os.fspath(folder)}: {error.strerror or error}. "
            "Give a --temp-dir with more room, or more --memory."
        ) from None


@dataclass(frozen=True)
class Run:
    """Records in bucket order: an array, or files that share a stem. `bounds` part the buckets."""

    records: np.ndarray | Path
    bounds: np.ndarray

    def file(self, bucket: int) -> Path:
        return Path(f"{self.records}-{bucket // FILE_BUCKETS}")

    def delete(self, buckets: range = range(BUCKETS)) -> None:
        if isinstance(self.records, Path):
            for bucket in buckets[::FILE_BUCKETS]:
                self.file(bucket).unlink(missing_ok=True)


@dataclass(frozen=True)
class Part:
    """Some buckets of every run: for each run an array, or a file and the record to start at."""

    buckets: range
    dtype: np.dtype
    pieces: list[np.ndarray | tuple[str, int]]
    sizes: np.ndarray

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """The records, bucket by bucket, and the bounds of the buckets."""
        bounds = np.concatenate([[0], np.cumsum(self.sizes.sum(axis=0))])
        records, width = np.empty(bounds[-1], self.dtype), self.dtype.itemsize // 4
        words, cursors = records.view(np.uint32), bounds[:-1] * width
        for piece, sizes in zip(self.pieces, self.sizes * width, strict=True):
            _deal(_read(*piece, sizes.sum()) if isinstance(piece, tuple) else piece, sizes, words, cursors)
        return records, bounds


def _read(path: str, start: int, count: int) -> np.ndarray:
    words = np.empty(count, np.uint32)
    with _spilling(Path(path).parent), Path(path).open("rb") as file:
        file.seek(4 * start)
        if file.readinto(words.data) != words.nbytes:
            raise OSError("a file is shorter than it was written")
    return words


class Store:
    """Runs, which stay in memory until they outgrow `limit` bytes. From then on all of them go to disk."""

    def __init__(self, dtype: np.dtype, limit: float, folder: Folder) -> None:
        self.dtype, self.limit, self.folder = dtype, limit, folder
        self.spilled: list[Run] = []
        self.held: list[Run] = []
        self._held_bytes = 0

    def add(self, run: Run) -> None:
        if isinstance(run.records, Path):
            self.spill()
            self.spilled.append(run)
            return
        self.held.append(run)
        self._held_bytes += run.records.nbytes + run.bounds.nbytes
        if self._held_bytes > (min(self.limit, MOST_RUN_BYTES) if self.spilled else self.limit):
            self.spill()

    def spill(self) -> None:
        if self.held:
            self.spilled.append(saved(self.held, self.dtype, self.folder))
            self.held, self._held_bytes = [], 0

    def __len__(self) -> int:
        return sum(int(run.bounds[-1]) for run in (*self.spilled, *self.held))

    def able(self, workers: Workers) -> Workers:
        """The workers that can reach the records: a cluster cannot if they are in this process's memory."""
        return workers if self.spilled else workers.local()

    def map(
        self,
        function: Callable[..., R],
        workers: Workers,
        advance: Advance,
        *shared: Any,
        last_use: bool = False,
    ) -> Iterator[R]:
        """Yield `function(part, *shared)` for each part. With `last_use`, files go once they are read."""
        if self.spilled:
            self.spill()
        runs, workers = self.spilled or self.held, self.able(workers)
        step = self._buckets_in_a_part(workers)
        results = workers.map(function, parts_of(runs, self.dtype, step), *shared)
        for stop, result in zip(range(step, BUCKETS + 1, step), results, strict=True):
            advance(sum(int(run.bounds[stop] - run.bounds[stop - step]) for run in runs))
            if last_use and stop % FILE_BUCKETS == 0:
                for run in self.spilled:
                    run.delete(range(stop - FILE_BUCKETS, stop))
            yield result

    def _buckets_in_a_part(self, workers: Workers) -> int:
        """A power of two that suits the cache and the memory, and leaves work for every thread."""
        if workers.remote:
            most = min(MOST_REMOTE_PART_RECORDS, len(self) // (4 * workers.threads))
        else:
            most = min(MOST_PART_RECORDS, workers.memory // (4 * BYTES_AT_WORK * workers.threads))
        fitting = BUCKETS * max(most, LEAST_PART_RECORDS) // max(len(self), 1)
        return min(1 << max(fitting.bit_length() - 1, 0), FILE_BUCKETS if self.spilled else BUCKETS)


def parts_of(runs: list[Run], dtype: np.dtype, step: int) -> Iterator[Part]:
    bounds = np.array([run.bounds for run in runs], np.int64).reshape(-1, BUCKETS + 1)
    width = dtype.itemsize // 4
    words = [run.records.view(np.uint32) if isinstance(run.records, np.ndarray) else None for run in runs]
    for first in range(0, BUCKETS, step):
        starts, stops, file_starts = (
            width * bounds[:, [first, first + step, first - first % FILE_BUCKETS]]
        ).T.tolist()
        pieces = [
            (str(run.file(first)), start - file_start) if held is None else held[start:stop]
            for run, held, start, stop, file_start in zip(
                runs, words, starts, stops, file_starts, strict=True
            )
        ]
        yield Part(range(first, first + step), dtype, pieces, np.diff(bounds[:, first : first + step + 1]))


def saved(
    runs: list[Run], dtype: np.dtype, folder: Folder, change: Callable[[np.ndarray], None] | None = None
) -> Run:
    """The runs as one on disk. Its name is new, so a task that runs twice spoils nothing."""
    merged = Run(Path(folder) / uuid.uuid4().hex, np.sum([run.bounds for run in runs], axis=0))
    for part in parts_of(runs, dtype, FILE_BUCKETS):
        records = part.load()[0]
        if change:
            change(records)
        with _spilling(folder), merged.file(part.buckets.start).open("wb") as file:
            file.write(records.view(np.uint8).data)
    return merged


@inline
def starts_of(bounds: np.ndarray) -> np.ndarray:
    """Turn counts, each one place to the right of its bucket, into bounds, and return cursors."""
    cursors = np.empty(BUCKETS, np.uint64)
    for bucket in range(BUCKETS):
        cursors[bucket] = bounds[bucket]
        bounds[bucket + 1] += bounds[bucket]
    return cursors


@kernel
def _deal(piece: np.ndarray, sizes: np.ndarray, words: np.ndarray, cursors: np.ndarray) -> None:
    start = 0
    for bucket in range(len(sizes)):
        source, target = piece[start : start + sizes[bucket]], words[cursors[bucket] :]
        for i in range(len(source)):
            target[i] = source[i]
        start += sizes[bucket]
        cursors[bucket] += sizes[bucket]
