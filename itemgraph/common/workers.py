"""Run one function over many blocks: on this machine's threads, or on a Dask cluster."""

from __future__ import annotations

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from itemgraph.common import machine
from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.options import RunOptions

if TYPE_CHECKING:
    from itemgraph.common.cluster import Cluster

R = TypeVar("R")

LEAST_MEMORY = 10**6  # With less, a log spills in so many pieces that the run crawls.


@dataclass(frozen=True)
class Workers:
    """Threads of this process. `memory` is the budget in bytes."""

    threads: int
    memory: int
    temp_dir: str | os.PathLike[str] | None = None

    remote = False

    def map(self, function: Callable[..., R], blocks: Iterable[Any], *shared: Any) -> Iterator[R]:
        """Yield `function(block, *shared)` for each block, in order, drawing only a few blocks ahead.

        For a cluster's sake, `function` lives at module level and is safe to run twice on one block.
        """
        if isinstance(blocks, list) and len(blocks) == 1:  # A thread can take longer to start than the work.
            yield function(blocks[0], *shared)
            return
        pool = ThreadPoolExecutor(self.threads)
        try:
            futures = (pool.submit(function, block, *shared) for block in blocks)
            yield from map(Future.result, _started_ahead(futures, 2 * self.threads))
        finally:
            pool.shutdown(cancel_futures=True)
            self.tidy()

    def tidy(self) -> None:
        """Give freed memory back, if the process has grown to the budget. Taking it again costs time."""
        machine.release_memory(beyond=self.memory)

    def beside(self, function: Callable[..., R], *arguments: Any) -> Callable[[], R]:
        """Start one long call on a thread of its own, and give the function that waits for its result.

        With one thread, the call is made only then.
        """
        if self.local().threads == 1:
            return partial(function, *arguments)
        outcome: Future[R] = Future()

        def run() -> None:
            try:
                outcome.set_result(function(*arguments))
            except BaseException as error:
                outcome.set_exception(error)

        # A pool's thread would keep an interrupted run waiting until the call has ended.
        threading.Thread(target=run, daemon=True).start()
        return outcome.result

    def local(self) -> Workers:
        """Workers in this process, for work that is not worth sending away."""
        return self

    @property
    def task_memory(self) -> int:
        """The budget of one call of a mapped function, where it runs."""
        return self.memory // self.threads


@dataclass(frozen=True, kw_only=True)
class ClusterWorkers(Workers):
    """The threads of a Dask cluster. `memory` is still the budget of this process."""

    cluster: Cluster
    here: Workers
    memory_a_thread: int

    remote = True

    def map(self, function: Callable[..., R], blocks: Iterable[Any], *shared: Any) -> Iterator[R]:
        futures = self.cluster.submit(function, blocks, shared)
        yield from map(self.cluster.result, _started_ahead(futures, 4 * self.threads))

    def local(self) -> Workers:
        return self.here

    @property
    def task_memory(self) -> int:
        return self.memory_a_thread


def _started_ahead(futures: Iterator[Any], ahead: int) -> Iterator[Any]:
    """Each future in turn, once `ahead` later ones have been started too."""
    running: deque[Any] = deque()
    for future in futures:
        running.append(future)
        if len(running) > ahead:
            yield running.popleft()
    while running:
        yield running.popleft()


def local_workers(options: RunOptions | None = None) -> Workers:
    options = options or RunOptions()
    threads = options.threads or machine.cores()
    return Workers(threads, _budget(options.memory, machine.free_memory()), options.temp_dir)


@contextmanager
def start_workers(options: RunOptions) -> Iterator[Workers]:
    here = local_workers(options)
    if options.scheduler is None:
        yield here
        return
    from itemgraph.common.cluster import connect

    with connect(options.scheduler) as cluster:
        sizes = cluster.worker_sizes()
        threads = sum(worker.threads for worker in sizes)
        # Any worker may get any task, so a task must fit the smallest.
        memory_a_thread = min(
            min(_budget(options.memory, worker.free_memory), worker.free_memory // 2) // worker.threads
            for worker in sizes
        )
        yield ClusterWorkers(
            threads, here.memory, here.temp_dir, cluster=cluster, here=here, memory_a_thread=memory_a_thread
        )


def _budget(memory: str | int | None, free: int) -> int:
    if memory is None:
        return max(free // 2, LEAST_MEMORY)
    budget = parse_size(memory)
    if budget < LEAST_MEMORY:
        raise ItemgraphError(
            f"{named('memory')} must be at least {in_units(LEAST_MEMORY)}, not {in_units(budget)}."
        )
    return budget


def parse_size(text: str | int) -> int:
    """Bytes from a size as people write it.

    >>> parse_size("8GB"), parse_size("1.5 g"), parse_size("2MiB")
    (8000000000, 1500000000, 2097152)
    """
    if isinstance(text, int) and text > 0:
        return text
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt])(i?)b?", str(text).strip().lower())
    if not match or not float(match[1]):
        raise ItemgraphError(
            f"{named('memory')} takes a size with a unit, such as 500MB or 8GB, not {text!r}."
        )
    return int(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2]) + 1))
