"""Users' trails, which are their events in time order, and their store in memory or on disk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from itemgraph.common.arrays import first_of_equals
from itemgraph.common.jit import mix
from itemgraph.common.progress import Advance
from itemgraph.common.workers import R, Workers
from itemgraph.logs.store.buckets import read_arrays, records_at_once, write_arrays

# What an event may have beside its item and its time.
LABELS = ("segment", "visit")

# Below this many events, handing a piece to a thread costs more than working on it.
SMALL_PIECE = 2**17


@dataclass(frozen=True)
class Trails:
    """Whole users' events, one user after another, each in order. Never write to the arrays.

    Attributes:
        item: each event's position in `log.ids` (int32). In the store it is still the event's entry.
        time: its tick (int64). Where the log has no clock, ticks rise with input order. An event lies before
            a moment when its tick is less.
        user_start: whether it is its user's first event.
        session_start: whether it is that, or the first of another visit.
        user: for each user in turn, a hash that does not depend on how the log was read (uint64).
        segment: the number of each event's value in the kept column (int32), if the log keeps one.
        visit: a hash of the id of its visit (int32), if the log has such ids.
    """

    item: np.ndarray
    time: np.ndarray
    user_start: np.ndarray
    session_start: np.ndarray
    user: np.ndarray
    segment: np.ndarray | None = None
    visit: np.ndarray | None = None

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        """The users of several pieces, whose sessions are not yet cut."""
        if len(pieces) == 1:
            return pieces[0]
        user_start = np.concatenate([piece.user_start for piece in pieces])
        return cls(
            item=np.concatenate([piece.item for piece in pieces]),
            time=np.concatenate([piece.time for piece in pieces]),
            user_start=user_start,
            session_start=user_start,
            user=np.concatenate([piece.user for piece in pieces]),
            **{
                name: np.concatenate([piece.labels()[name] for piece in pieces])
                for name in pieces[0].labels()
            },
        )

    def __len__(self) -> int:
        return len(self.item)

    def labels(self) -> dict[str, np.ndarray]:
        """Those of the `LABELS` that these events have."""
        return {name: getattr(self, name) for name in LABELS if getattr(self, name) is not None}

    def lengths(self) -> np.ndarray:
        """Each user's number of events."""
        return _run_lengths(self.user_start)

    def transitions_by_user(self) -> np.ndarray:
        """Each user's number of transitions."""
        # A first event ends no transition, so every user has a run among the events that end none.
        return self.lengths() - _run_lengths(self.user_start.compress(~self.arrivals()))

    def of_some_users(self, share: float) -> np.ndarray:
        """Which events belong to a sample of about this share of the users."""
        if share >= 1:
            return np.ones(len(self), bool)
        return np.repeat(mix(self.user) < np.uint64(share * 2**64), self.lengths())

    def arrivals(self) -> np.ndarray:
        """Which events end a transition: they follow another item in the same session."""
        arrived = ~self.session_start
        arrived[1:] &= self.item[1:] != self.item[:-1]
        return arrived

    def ties(self) -> np.ndarray:
        """Which events have the same time as their user's previous one."""
        tied = ~self.user_start
        tied[1:] &= self.time[1:] == self.time[:-1]
        return tied

    def only(self, kept: np.ndarray) -> Self:
        """As if the other events had never been there. Sessions are to be cut afterwards."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        owner = np.cumsum(self.user_start, dtype=np.int32).take(rows)
        user_start = first_of_equals(owner)
        return type(self)(
            item=self.item.take(rows),
            time=self.time.take(rows),
            user_start=user_start,
            session_start=user_start,
            user=self.user.take(owner.compress(user_start) - 1),
            **{name: values.take(rows) for name, values in self.labels().items()},
        )

    def without_users_beyond(self, most_events: int | None) -> Self:
        if most_events is None:
            return self
        lengths = self.lengths()
        return self.only(np.repeat(lengths <= most_events, lengths))

    def renumbered(self, item_of: np.ndarray) -> Self:
        """With `item_of[item]` for each item, and without the events for which that is -1."""
        items = item_of.take(self.item)
        return replace(self, item=items).only(items >= 0)

    def cut_at(self, gap: int | None) -> Self:
        """With a new session after every pause that is longer than `gap` ticks, or with each new `visit`."""
        if self.visit is not None:
            return replace(self, session_start=self.user_start | first_of_equals(self.visit))
        if gap is None:
            return self
        session_start = self.user_start.copy()
        session_start[1:] |= np.diff(self.time).view(np.uint64) > gap
        return replace(self, session_start=session_start)


def _run_lengths(is_first: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(is_first), append=len(is_first))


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
