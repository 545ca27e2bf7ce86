"""Put a user's events that share a time in order, and find the duplicates among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from itemgraph.common.arrays import places_in_runs
from itemgraph.common.jit import mix
from itemgraph.logs.store.time_order import Ordered
from itemgraph.logs.store.trails import Trails

IN_ORDER_SHARE = 0.99

EqualTimesOrder = Literal["order", "reverse", "shuffle"]


@dataclass(frozen=True)
class Entries:
    """What sorting needs to know of each entry, which is an item as rows wrote it.

    Attributes:
        usable: whether its events are kept.
        item: a number that the entries of one item share.
        item_hash: a hash of that item, the same in any log.
        is_robots_txt: whether whoever has it is a robot, if any is.
    """

    usable: np.ndarray
    item: np.ndarray
    item_hash: np.ndarray
    is_robots_txt: np.ndarray | None

    @cached_property
    def share_items(self) -> bool:
        """Whether any item has several entries."""
        return bool((np.bincount(self.item) > 1).any())


@dataclass(frozen=True)
class Settled:
    """Trails without duplicates, the entries of those, and whether any differed from the event that stays."""

    trails: Trails
    duplicates: np.ndarray
    duplicates_differ: bool


def order_of_rows(forward_steps: int, backward_steps: int) -> EqualTimesOrder:
    """Equal times run as the other rows do. If those run neither way, row order says nothing.

    >>> order_of_rows(99, 1), order_of_rows(0, 3), order_of_rows(98, 2)
    ('order', 'reverse', 'shuffle')
    """
    steps = forward_steps + backward_steps
    if forward_steps >= IN_ORDER_SHARE * steps:
        return "order"
    return "reverse" if backward_steps >= IN_ORDER_SHARE * steps else "shuffle"


def steps_without_duplicates(ordered: Ordered, entries: Entries) -> tuple[int, int]:
    """The rows' steps forward and backward in time, but for those that a batch sent again has added."""
    forward = ordered.forward_steps
    backward = ordered.backward_steps
    if not (forward and backward):
        return forward, backward
    trails = ordered.trails
    tied, group = _tied_events(trails)
    duplicates = tied[_first_of_its_kind(group, entries.item[trails.item[tied]]) != np.arange(len(tied))]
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


def settled(trails: Trails, entries: Entries, order: EqualTimesOrder, seed: int) -> Settled:
    """Order the equal times of trails that have them in row order. Of duplicates, the first then stays."""
    places, group = _tied_events(trails)
    if order == "shuffle":
        events = places[_shuffled(trails, places, group, entries, seed)]
    elif order == "reverse":
        events = places[np.lexsort((-places, group))]
    else:
        events = places

    entry = trails.item[events]
    first = _first_of_its_kind(group, entries.item[entry])
    is_duplicate = first != np.arange(len(events))
    kept = np.ones(len(trails), np.bool_)
    kept[places[is_duplicate]] = False
    if order != "order":
        labels = {name: _moved(values, events, places) for name, values in trails.labels().items()}
        trails = replace(trails, item=_moved(trails.item, events, places), **labels)
    return Settled(trails.only(kept), entry[is_duplicate], bool((entry != entry[first]).any()))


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


def _shuffled(trails: Trails, tied: np.ndarray, group: np.ndarray, entries: Entries, seed: int) -> np.ndarray:
    """An order within each group that depends on the events and the seed alone, and never on their rows."""
    owner = np.searchsorted(np.flatnonzero(trails.user_start), tied, side="right") - 1
    entry = trails.item[tied]
    # Each user and time has an order of its own, or the same item would always come first.
    salt = mix(mix(trails.user[owner] + np.uint64(seed)) ^ trails.time[tied].view(np.uint64))
    labels = [values[tied] for values in trails.labels().values()]
    return np.lexsort([*labels, mix(salt ^ entries.item_hash[entry]), group])


def _moved(values: np.ndarray, sources: np.ndarray, places: np.ndarray) -> np.ndarray:
    moved = values.copy()
    moved[places] = values[sources]
    return moved


def _steps(time: np.ndarray, owner: np.ndarray) -> tuple[int, int]:
    same_user = owner[1:] == owner[:-1]
    forward = np.count_nonzero(same_user & (time[1:] > time[:-1]))
    backward = np.count_nonzero(same_user & (time[1:] < time[:-1]))
    return int(forward), int(backward)
