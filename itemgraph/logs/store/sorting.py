"""Turn the bucketed events of a log into its trails, once.

The first pass sorts each user's events by time, and sees which way the rows run. Only then is it known
what equal times mean, so a second pass orders them and drops duplicates, in the pieces that have any.
"""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from itemgraph.common.arrays import places_in_runs
from itemgraph.common.jit import mix
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.logs.store.buckets import Part, Store
from itemgraph.logs.store.time_order import Ordered, ordered
from itemgraph.logs.store.trails import Piece, Trails, TrailStore, discard, fetched, stored

IN_ORDER_SHARE = 0.99

EqualTimesOrder = Literal["order", "reverse", "shuffle"]


@dataclass(frozen=True)
class TransitionCounts:
    """The transitions of some users.

    Attributes:
        tied: the transitions between two events of the same time.
        users_with: for each number of transitions from 1 up, how many users make that many.
        busiest: the transitions and the events of the user with the most transitions.
    """

    tied: int = 0
    users_with: Counter[int] = field(default_factory=Counter)
    busiest: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, trails: Trails, gap: int | None, max_events: int | None) -> Self:
        trails = trails.without_users_beyond(max_events)
        if not len(trails):
            return cls()
        trails = trails.cut_at(gap)
        transitions = trails.transitions_by_user()
        users = np.bincount(transitions)
        numbers = 1 + np.flatnonzero(users[1:])
        busiest = int(transitions.argmax())
        return cls(
            tied=int(np.count_nonzero(trails.arrivals() & trails.ties())),
            users_with=Counter(dict(zip(numbers.tolist(), users[numbers].tolist(), strict=True))),
            busiest=(int(transitions[busiest]), int(trails.lengths()[busiest])),
        )

    def __add__(self, other: Self) -> Self:
        busiest = max(self.busiest, other.busiest)
        return type(self)(self.tied + other.tied, self.users_with + other.users_with, busiest)

    @property
    def transitions(self) -> int:
        return sum(number * users for number, users in self.users_with.items())

    def quantile(self, share: float) -> int:
        """The number of transitions that this share of the users stay within, of those who make any."""
        numbers = list(self.users_with)
        users = list(self.users_with.values())
        return int(np.quantile(numbers, share, weights=users, method="inverted_cdf"))


@dataclass(frozen=True)
class SortRules:
    """All that sorting needs beside the events. An entry is an item as rows wrote it.

    Attributes:
        usable: whether each entry's events are kept.
        item: a number that the entries of one item share.
        item_hash: a hash of that item, the same in any log.
        is_robots_txt: whether whoever has the entry is a robot, if anyone is.
        segment_of: the segment of each cell of the kept column, if there is one.
        equal_times: what the user or the layout says, if either does.
        gap, max_events: the log's own, by which transitions are counted.
    """

    usable: np.ndarray
    item: np.ndarray
    item_hash: np.ndarray
    is_robots_txt: np.ndarray | None
    segment_of: np.ndarray | None
    equal_times: str | None
    seed: int
    gap: int | None
    max_events: int | None

    def counts(self, trails: Trails) -> TransitionCounts:
        if self._entries_share_items:
            trails = replace(trails, item=self.item.take(trails.item))
        return TransitionCounts.of(trails, self.gap, self.max_events)

    @cached_property
    def _entries_share_items(self) -> bool:
        return bool((np.bincount(self.item) > 1).any())


@dataclass(frozen=True)
class SortedEvents:
    """A log's trails, and what sorting them showed.

    Attributes:
        tie_order: how equal times were ordered.
        duplicates: for each entry, the events that were dropped as duplicates.
        duplicates_differ: whether any of those had another entry than the event that stayed.
    """

    trails: TrailStore
    counts: TransitionCounts
    tie_order: EqualTimesOrder
    duplicates: np.ndarray
    duplicates_differ: bool

    @property
    def were_shuffled(self) -> bool:
        """Whether the seed has had a say."""
        return self.tie_order == "shuffle" and self.counts.tied > 0


@dataclass(frozen=True)
class _SortedPart:
    """A piece has its counts once it has no equal times left to order."""

    piece: Piece
    counts: TransitionCounts | None
    forward_steps: int = 0
    backward_steps: int = 0


def sort_events(events: Store, rules: SortRules, workers: Workers) -> SortedEvents:
    """The trails take the events' place, in memory or on disk."""
    folder = os.fspath(events.folder) if events.spilled else None
    workers = workers if events.spilled else workers.local()
    pieces: list[Piece] = []
    with_ties = []
    counts = TransitionCounts()
    forward_steps = 0
    backward_steps = 0
    with stage("Ordering events", len(events), "events") as advance:
        for part in events.drain(_sort_part, workers, advance, rules, folder):
            forward_steps += part.forward_steps
            backward_steps += part.backward_steps
            if part.counts is None:
                with_ties.append(len(pieces))
            else:
                counts += part.counts
            pieces.append(part.piece)

    if rules.equal_times is None:
        order = _order_of_rows(forward_steps, backward_steps)
    else:
        order = "shuffle" if rules.equal_times == "shuffle" else "order"
    duplicates = np.zeros(len(rules.item), np.int64)
    duplicates_differ = False
    with stage("Ordering equal times", sum(len(pieces[number]) for number in with_ties), "events") as advance:
        results = workers.map(
            _deduplicate_piece, (pieces[number] for number in with_ties), rules, order, folder
        )
        for number, (piece, piece_counts, dropped, differ) in zip(with_ties, results, strict=True):
            advance(len(pieces[number]))
            discard(pieces[number])
            pieces[number] = piece
            counts += piece_counts
            np.add.at(duplicates, dropped, 1)
            duplicates_differ |= differ
    return SortedEvents(TrailStore(pieces, workers), counts, order, duplicates, duplicates_differ)


def _sort_part(part: Part, rules: SortRules, folder: str | None) -> _SortedPart:
    found = ordered(part, rules.usable, rules.is_robots_txt)
    trails = found.trails
    if rules.segment_of is not None:
        trails = replace(trails, segment=rules.segment_of[trails.segment])
    piece = stored(trails, folder)
    if rules.equal_times == "order" or not trails.ties().any():
        return _SortedPart(piece, rules.counts(trails), found.forward_steps, found.backward_steps)
    if rules.equal_times == "shuffle":
        return _SortedPart(piece, None)
    return _SortedPart(piece, None, *_steps_without_duplicates(found, rules))


def _order_of_rows(forward_steps: int, backward_steps: int) -> EqualTimesOrder:
    """Equal times run as the other rows do. If those run neither way, row order says nothing.

    >>> _order_of_rows(99, 1), _order_of_rows(0, 3), _order_of_rows(98, 2)
    ('order', 'reverse', 'shuffle')
    """
    steps = forward_steps + backward_steps
    if forward_steps >= IN_ORDER_SHARE * steps:
        return "order"
    return "reverse" if backward_steps >= IN_ORDER_SHARE * steps else "shuffle"


def _steps_without_duplicates(ordered: Ordered, rules: SortRules) -> tuple[int, int]:
    """The rows' steps forward and backward in time, but for those that a batch sent again has added."""
    forward = ordered.forward_steps
    backward = ordered.backward_steps
    if not (forward and backward):
        return forward, backward
    trails = ordered.trails
    tied, group = _tied_events(trails)
    duplicates = tied[_first_of_its_kind(group, rules.item[trails.item[tied]]) != np.arange(len(tied))]
    if not len(duplicates):
        return forward, backward

    first_events = np.flatnonzero(trails.user_start)
    owners = np.unique(np.searchsorted(first_events, duplicates, side="right") - 1)
    lengths = np.diff(first_events, append=len(trails))[owners]
    owner = np.repeat(owners, lengths)
    events = first_events[owner] + places_in_runs(lengths)
    events = events[np.argsort(owner << 32 | ordered.row[events])]
    stays = ~np.isin(events, duplicates)
    with_them = _steps(trails.time[events], owner)
    without_them = _steps(trails.time[events[stays]], owner[stays])
    return forward - with_them[0] + without_them[0], backward - with_them[1] + without_them[1]


def _deduplicate_piece(
    piece: Piece, rules: SortRules, order: EqualTimesOrder, folder: str | None
) -> tuple[Piece, TransitionCounts, np.ndarray, bool]:
    """Order a piece's equal times. Of duplicates, the first then stays.

    Also gives the entries of the others, and whether any differed from the one that stays.
    """
    trails = fetched(piece)
    places, group = _tied_events(trails)
    if order == "shuffle":
        events = places[_shuffled(trails, places, group, rules)]
    elif order == "reverse":
        events = places[np.lexsort((-places, group))]
    else:
        events = places

    entry = trails.item[events]
    first = _first_of_its_kind(group, rules.item[entry])
    is_duplicate = first != np.arange(len(events))
    kept = np.ones(len(trails), np.bool_)
    kept[places[is_duplicate]] = False
    if order != "order":
        labels = {name: _moved(values, events, places) for name, values in trails.labels().items()}
        trails = replace(trails, item=_moved(trails.item, events, places), **labels)
    trails = trails.only(kept)
    return (
        stored(trails, folder),
        rules.counts(trails),
        entry[is_duplicate],
        bool((entry != entry[first]).any()),
    )


def _tied_events(trails: Trails) -> tuple[np.ndarray, np.ndarray]:
    """The events that share a time with another of their user, and a rising number for each such group."""
    follows = trails.ties()
    tied = follows.copy()
    tied[:-1] |= follows[1:]
    events = np.flatnonzero(tied)
    return events, np.cumsum(~follows[events])


def _first_of_its_kind(group: np.ndarray, item: np.ndarray) -> np.ndarray:
    """For each event, the position of the first with the same group and item."""
    _, first, kind = np.unique(group << 32 | item, return_index=True, return_inverse=True)
    return first[kind]


def _shuffled(trails: Trails, tied: np.ndarray, group: np.ndarray, rules: SortRules) -> np.ndarray:
    """An order within each group that depends on the events and the seed alone, and never on their rows."""
    owner = np.searchsorted(np.flatnonzero(trails.user_start), tied, side="right") - 1
    entry = trails.item[tied]
    # Each user and time has an order of its own, or the same item would always come first.
    salt = mix(mix(trails.user[owner] + np.uint64(rules.seed)) ^ trails.time[tied].view(np.uint64))
    labels = [values[tied] for values in trails.labels().values()]
    return np.lexsort([*labels, mix(salt ^ rules.item_hash[entry]), group])


def _moved(values: np.ndarray, sources: np.ndarray, places: np.ndarray) -> np.ndarray:
    moved = values.copy()
    moved[places] = values[sources]
    return moved


def _steps(time: np.ndarray, owner: np.ndarray) -> tuple[int, int]:
    same_user = owner[1:] == owner[:-1]
    forward = np.count_nonzero(same_user & (time[1:] > time[:-1]))
    backward = np.count_nonzero(same_user & (time[1:] < time[:-1]))
    return int(forward), int(backward)
