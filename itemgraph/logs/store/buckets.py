"""Records dealt into buckets, held in memory or spilled to disk, and read back a few buckets at a time.

Events are bucketed by user and transitions by source, so each bucket can be finished alone. Within a
bucket, records keep the order in which they were added. Buckets are stored, and freed, in groups.

A `Run` is a batch of records over all buckets. A `Part` is a few buckets over all runs.
"""

import os
import socket
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.jit import bare_kernel, inline
from itemgraph.common.output import TemporaryFolder
from itemgraph.common.progress import Advance
from itemgraph.common.workers import R, Workers

Folder = str | os.PathLike[str]

BUCKETS = 1024
GROUP = 64  # Buckets.
# Small runs are merged at the first size, and after a spill the next one is due at the second.
LEAST_RUN_BYTES = 2**24
MOST_RUN_BYTES = 2**28
MOST_PART_RECORDS = 2**19
MOST_REMOTE_PART_RECORDS = 2**22  # A cluster's task must be worth sending.
BYTES_AT_WORK = 100  # The most that a record takes while its part is worked on.
WORD_BYTES = 4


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


@dataclass(frozen=True)
class Run:
    """Records in bucket order. A group is a file or an array of 32-bit words; `bounds` divide the buckets."""

    groups: list[Any]
    bounds: np.ndarray

    @classmethod
    def of(cls, records: np.ndarray, bounds: np.ndarray) -> Self:
        groups = [records[start:stop].view(np.uint32) for start, stop in pairwise(bounds[::GROUP])]
        return cls(groups, bounds)

    @classmethod
    def bucketed(cls, records: np.ndarray, buckets: np.ndarray) -> Self:
        """From records in any order, given the bucket of each."""
        buckets = buckets.astype(np.uint16)
        bounds = np.append(0, np.cumsum(np.bincount(buckets, minlength=BUCKETS)))
        return cls.of(records.take(np.argsort(buckets, kind="stable")), bounds)

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def free(self, group: int) -> None:
        if isinstance(self.groups[group], Path):
            self.groups[group].unlink(missing_ok=True)
        self.groups[group] = None


@dataclass(frozen=True)
class Part:
    """Some buckets of one group. For each run: that group, the word to start at, and the buckets' sizes."""

    dtype: np.dtype
    groups: list[Any]
    starts: list[int]
    sizes: np.ndarray

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """The records, bucket by bucket, and the bounds of the buckets."""
        bounds = np.concatenate([[0], np.cumsum(self.sizes.sum(axis=0))])
        records = pooled(bounds[-1], self.dtype)
        words_each = self.dtype.itemsize // WORD_BYTES
        cursors = bounds[:-1] * words_each
        for group, start, sizes in zip(self.groups, self.starts, self.sizes * words_each, strict=True):
            if isinstance(group, Path):
                words = np.empty(sizes.sum(), np.uint32)
                read_arrays(group, [words], start * WORD_BYTES)
            else:
                words = group[start:]
            _copy_to_buckets(words, sizes, records.view(np.uint32), cursors)
        return records, bounds


class Store:
    """Runs, which stay in memory until they outgrow `limit` bytes. From then on all of them go to disk."""

    def __init__(self, dtype: np.dtype, limit: float, folder: Folder) -> None:
        self.dtype = dtype
        self.limit = limit
        self.folder = folder
        self.spilled: list[Run] = []
        self._size = 0
        self._clear_memory()

    def __len__(self) -> int:
        return self._size

    def add(self, run: Run) -> None:
        self._size += len(run)
        if isinstance(run.groups[0], Path):
            self.spill()
            self.spilled.append(run)
            return
        self._fresh.append(run)
        self._fresh_bytes += len(run) * self.dtype.itemsize + run.bounds.nbytes
        limit = min(self.limit, MOST_RUN_BYTES) if self.spilled else self.limit
        if self._merged_bytes + self._fresh_bytes > limit:
            self.spill()
        elif not self.spilled and self._fresh_bytes > max(LEAST_RUN_BYTES, self._merged_bytes // 32):
            self._merge_fresh_runs()

    def spill(self) -> None:
        runs = self._merged + self._fresh
        if runs:
            self.spilled.append(saved(runs, self.dtype, self.folder))
            self._clear_memory()

    def drain(
        self, function: Callable[..., R], workers: Workers, advance: Advance, *shared: Any
    ) -> Iterator[R]:
        """`map`, freeing each group once it is read."""
        return self.map(function, workers, advance, *shared, last_use=True)

    def map(
        self,
        function: Callable[..., R],
        workers: Workers,
        advance: Advance,
        *shared: Any,
        last_use: bool = False,
    ) -> Iterator[R]:
        """Yield `function(part, *shared)` for each part."""
        if self.spilled:
            self.spill()
        else:
            workers = workers.local()  # A cluster cannot reach this process's memory.
        runs = self.spilled or self._merged + self._fresh
        step = self._buckets_in_a_part(workers)
        bounds = _bounds_of(runs)
        results = workers.map(function, _parts(runs, self.dtype, step), *shared)
        for stop, result in zip(range(step, BUCKETS + 1, step), results, strict=True):
            advance(int(bounds[stop] - bounds[stop - step]))
            if last_use and stop % GROUP == 0:
                for run in runs:
                    run.free(stop // GROUP - 1)
            yield result

    def _clear_memory(self) -> None:
        self._merged: list[Run] = []
        self._fresh: list[Run] = []
        self._merged_bytes = 0
        self._fresh_bytes = 0

    def _merge_fresh_runs(self) -> None:
        """Make one run of many small ones, with groups that can be freed one at a time."""
        parts = _parts(self._fresh, self.dtype, GROUP)
        groups = [part.load()[0].view(np.uint32) for part in parts]
        self._merged.append(Run(groups, _bounds_of(self._fresh)))
        self._merged_bytes += self._fresh_bytes
        self._fresh = []
        self._fresh_bytes = 0

    def _buckets_in_a_part(self, workers: Workers) -> int:
        """A power of two that suits the cache and the memory, and leaves work for every thread."""
        if workers.remote:
            fair_share = len(self) // (4 * workers.threads)
            most_records = min(MOST_REMOTE_PART_RECORDS, max(fair_share, MOST_PART_RECORDS))
        else:
            most_records = records_at_once(workers)
        buckets = max(BUCKETS * most_records // max(len(self), 1), 1)
        return min(1 << (buckets.bit_length() - 1), GROUP)


def records_at_once(workers: Workers) -> int:
    """How many records one thread may work on, within the cache and its share of the memory."""
    return min(MOST_PART_RECORDS, workers.memory // (4 * BYTES_AT_WORK * workers.threads))


def saved(
    runs: list[Run], dtype: np.dtype, folder: Folder, change: Callable[[np.ndarray], None] | None = None
) -> Run:
    """The runs as one on disk. `change` may alter the records in place before they are written."""
    paths = []
    for part in _parts(runs, dtype, GROUP):
        records = part.load()[0]
        if change:
            change(records)
        paths.append(write_arrays(folder, [records]))
    return Run(paths, _bounds_of(runs))


def _bounds_of(runs: list[Run]) -> np.ndarray:
    return sum((run.bounds for run in runs), np.zeros(BUCKETS + 1, np.int64))


def _parts(runs: list[Run], dtype: np.dtype, step: int) -> Iterator[Part]:
    bounds = np.array([run.bounds for run in runs], np.int64).reshape(len(runs), BUCKETS + 1)
    words_each = dtype.itemsize // WORD_BYTES
    for first in range(0, BUCKETS, step):
        group = first // GROUP
        starts = (bounds[:, first] - bounds[:, group * GROUP]) * words_each
        sizes = np.diff(bounds[:, first : first + step + 1])
        yield Part(dtype, [run.groups[group] for run in runs], starts.tolist(), sizes)


def pooled(size: int, dtype: Any) -> np.ndarray:
    """An empty array from Arrow's pool, which hands one stage's memory to the next, whatever the thread.

    The C heap keeps what a thread frees for that thread, and fresh pages from the system are slow to get.
    """
    return np.frombuffer(pa.allocate_buffer(int(size) * np.dtype(dtype).itemsize), dtype)


@inline
def start_cursors(bounds: np.ndarray, cursors: np.ndarray) -> None:
    """Turn counts, each one place to the right of its bucket, into bounds, and put each cursor at its own."""
    for bucket in range(BUCKETS):
        cursors[bucket] = bounds[bucket]
        bounds[bucket + 1] += bounds[bucket]


@bare_kernel
def _copy_to_buckets(words: np.ndarray, sizes: np.ndarray, buckets: np.ndarray, cursors: np.ndarray) -> None:
    start = 0
    for bucket in range(len(sizes)):
        source = words[start : start + sizes[bucket]]
        target = buckets[cursors[bucket] :]
        for i in range(len(source)):
            target[i] = source[i]
        start += sizes[bucket]
        cursors[bucket] += sizes[bucket]
