"""Keep a log's trails, in memory or on disk, for any number of walks over them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from itemgraph.common.progress import Advance
from itemgraph.common.workers import R, Workers
from itemgraph.logs.store.buckets import records_at_once
from itemgraph.logs.store.spill_folder import read_arrays, write_arrays
from itemgraph.logs.store.trails import Trails

# Below this many events, handing a piece to a thread costs more than working on it.
SMALL_PIECE = 2**17


@dataclass(frozen=True)
class SpilledTrails:
    """Trails in a file."""

    path: Path
    events: int
    users: int
    labels: tuple[str, ...]

    def __len__(self) -> int:
        return self.events


Piece = Trails | SpilledTrails


def stored(trails: Trails, folder: str | None) -> Piece:
    """The trails as they are or, given a folder, in a new file there."""
    if folder is None:
        return trails
    labels = trails.labels()
    path = write_arrays(folder, [trails.item, trails.time, trails.user_start, trails.user, *labels.values()])
    return SpilledTrails(path, len(trails), len(trails.user), tuple(labels))


def fetched(piece: Piece) -> Trails:
    if isinstance(piece, Trails):
        return piece
    item = np.empty(piece.events, np.int32)
    time = np.empty(piece.events, np.int64)
    user_start = np.empty(piece.events, np.bool_)
    user = np.empty(piece.users, np.uint64)
    labels = {name: np.empty(piece.events, np.int32) for name in piece.labels}
    read_arrays(piece.path, [item, time, user_start, user, *labels.values()])
    return Trails(item, time, user_start, user_start, user, **labels)


def discard(piece: Piece) -> None:
    if isinstance(piece, SpilledTrails):
        piece.path.unlink(missing_ok=True)


class TrailStore:
    """Pieces of trails, all in memory or all spilled. Each user lies whole in one piece."""

    def __init__(self, pieces: list[Piece], workers: Workers) -> None:
        in_memory = [piece for piece in pieces if isinstance(piece, Trails)]
        self.is_spilled = not in_memory
        self._pieces = pieces
        if in_memory:
            most = min(SMALL_PIECE, records_at_once(workers.local()))
            self._pieces = list(_small_ones_joined(in_memory, most))

    def __len__(self) -> int:
        return sum(map(len, self._pieces))

    def workers_in_reach(self, workers: Workers) -> Workers:
        """The workers that can reach the trails: a cluster cannot if they are in this process's memory."""
        return workers if self.is_spilled else workers.local()

    def map(
        self,
        function: Callable[..., R],
        workers: Workers,
        advance: Advance,
        *shared: Any,
        last_use: bool = False,
    ) -> Iterator[R]:
        """Yield `function(trails, *shared)` for each piece. With `last_use`, each is then freed."""
        pieces = self._pieces
        results = self.workers_in_reach(workers).map(_visit, pieces, function, shared)
        for number, result in enumerate(results):
            advance(len(pieces[number]))
            if last_use:
                discard(pieces[number])
                pieces[number] = _NO_TRAILS
            yield result

    def clear(self) -> None:
        self._pieces = []


_NO_TRAILS = Trails(*(np.empty(0, kind) for kind in (np.int32, np.int64, np.bool_, np.bool_, np.uint64)))


def _visit(piece: Piece, function: Callable[..., R], shared: tuple[Any, ...]) -> R:
    return function(fetched(piece), *shared)


def _small_ones_joined(pieces: list[Trails], most_events: int) -> Iterator[Trails]:
    waiting: list[Trails] = []
    events = 0
    for piece in pieces:
        if waiting and events + len(piece) > most_events:
            yield Trails.joined(waiting)
            waiting = []
            events = 0
        waiting.append(piece)
        events += len(piece)
    yield Trails.joined(waiting)
