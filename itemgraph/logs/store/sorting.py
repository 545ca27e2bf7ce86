"""Turn the bucketed events of a log into its trails, once.

The first pass sorts each user's events by time, and sees which way the rows run. Only then is it known
what equal times mean, so a second pass settles them, in the pieces that have any.
"""

import os
from dataclasses import dataclass, replace

import numpy as np

from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.logs.store.buckets import Part, Store
from itemgraph.logs.store.census import Census
from itemgraph.logs.store.equal_times import (
    Entries,
    EqualTimesOrder,
    order_of_rows,
    settled,
    steps_without_duplicates,
)
from itemgraph.logs.store.time_order import ordered
from itemgraph.logs.store.trail_store import Piece, TrailStore, discard, fetched, stored
from itemgraph.logs.store.trails import Trails


@dataclass(frozen=True)
class SortRules:
    """All that sorting needs beside the events.

    Attributes:
        equal_times: what the user or the layout says, if either does.
        gap, max_events: the log's own, which the census heeds.
        segment_of: the segment of each cell of the kept column, if there is one.
    """

    entries: Entries
    equal_times: str | None
    seed: int
    gap: int | None
    max_events: int | None
    segment_of: np.ndarray | None = None

    def census(self, trails: Trails) -> Census:
        if self.entries.share_items:
            trails = replace(trails, item=self.entries.item.take(trails.item))
        return Census.of(trails, self.gap, self.max_events)


@dataclass(frozen=True)
class SortedEvents:
    """A log's trails, and what sorting them showed.

    Attributes:
        tie_order: how equal times were ordered.
        duplicates: for each entry, the events that were dropped as duplicates.
        duplicates_differ: whether any of those had another entry than the event that stayed.
    """

    trails: TrailStore
    census: Census
    tie_order: EqualTimesOrder
    duplicates: np.ndarray
    duplicates_differ: bool

    @property
    def were_shuffled(self) -> bool:
        """Whether the seed has had a say."""
        return self.tie_order == "shuffle" and self.census.tied > 0


@dataclass(frozen=True)
class _SortedPart:
    """A piece has its census once it has no equal times left to settle."""

    piece: Piece
    census: Census | None
    forward_steps: int = 0
    backward_steps: int = 0


def sort_events(events: Store, rules: SortRules, workers: Workers) -> SortedEvents:
    """The trails take the events' place, in memory or on disk."""
    folder = os.fspath(events.folder) if events.spilled else None
    workers = workers if events.spilled else workers.local()
    pieces: list[Piece] = []
    unsettled = []
    census = Census()
    forward_steps = 0
    backward_steps = 0
    with stage("Ordering events", len(events), "events") as advance:
        for part in events.drain(_sort_part, workers, advance, rules, folder):
            forward_steps += part.forward_steps
            backward_steps += part.backward_steps
            if part.census is None:
                unsettled.append(len(pieces))
            else:
                census += part.census
            pieces.append(part.piece)

    if rules.equal_times is None:
        order = order_of_rows(forward_steps, backward_steps)
    else:
        order = "shuffle" if rules.equal_times == "shuffle" else "order"
    duplicates = np.zeros(len(rules.entries.item), np.int64)
    duplicates_differ = False
    with stage("Ordering equal times", sum(len(pieces[number]) for number in unsettled), "events") as advance:
        results = workers.map(_settle_piece, (pieces[number] for number in unsettled), rules, order, folder)
        for number, (piece, piece_census, dropped, differ) in zip(unsettled, results, strict=True):
            advance(len(pieces[number]))
            discard(pieces[number])
            pieces[number] = piece
            census += piece_census
            np.add.at(duplicates, dropped, 1)
            duplicates_differ |= differ
    return SortedEvents(TrailStore(pieces, workers), census, order, duplicates, duplicates_differ)


def _sort_part(part: Part, rules: SortRules, folder: str | None) -> _SortedPart:
    found = ordered(part, rules.entries.usable, rules.entries.is_robots_txt)
    trails = found.trails
    if rules.segment_of is not None:
        trails = replace(trails, segment=rules.segment_of[trails.segment])
    piece = stored(trails, folder)
    if rules.equal_times == "order" or not trails.ties().any():
        return _SortedPart(piece, rules.census(trails), found.forward_steps, found.backward_steps)
    if rules.equal_times == "shuffle":
        return _SortedPart(piece, None)
    return _SortedPart(piece, None, *steps_without_duplicates(found, rules.entries))


def _settle_piece(
    piece: Piece, rules: SortRules, order: EqualTimesOrder, folder: str | None
) -> tuple[Piece, Census, np.ndarray, bool]:
    found = settled(fetched(piece), rules.entries, order, rules.seed)
    return stored(found.trails, folder), rules.census(found.trails), found.duplicates, found.duplicates_differ
