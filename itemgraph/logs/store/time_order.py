"""The first pass of `sorting.py`: group some buckets' events by user, and sort each user's by time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.jit import bare_kernel, inline
from itemgraph.logs.store.buckets import Part, pooled
from itemgraph.logs.store.trails import LABELS, Trails

# Up to here, counting each event's predecessors is quicker than sorting.
SHORT_TRAIL = 256
FREE_SLOT = 0xFFFFFFFF

_U = np.uint64


@dataclass(frozen=True)
class Ordered:
    """Trails in which equal times keep the order of their rows.

    Attributes:
        row: for each event, a number that rises with the order of its user's rows.
        forward_steps: how often a user's next row has a later time.
        backward_steps: how often it has an earlier one.
    """

    trails: Trails
    row: np.ndarray
    forward_steps: int
    backward_steps: int


class _Scratch(NamedTuple):
    """Room for the work on one bucket, and on one short trail."""

    slots: np.ndarray
    owner_of: np.ndarray
    cursors: np.ndarray
    old_row: np.ndarray
    old_time: np.ndarray


def are_by_robots(events: np.ndarray, is_robots_txt: np.ndarray) -> np.ndarray:
    """Which events are by a user who fetched robots.txt. They must be whole users' events."""
    users = pa.array(np.ascontiguousarray(events["user"]))
    robots = users.filter(is_robots_txt[events["entry"]])
    return pc.is_in(users, robots).to_numpy(zero_copy_only=False)


def ordered(part: Part, usable: np.ndarray, is_robots_txt: np.ndarray | None) -> Ordered:
    """The trails of a part's events, without robots and the events whose entry is not `usable`."""
    events, bounds = part.load()
    if not usable.all() or is_robots_txt is not None:
        kept = usable[events["entry"]]
        if is_robots_txt is not None:
            kept &= ~are_by_robots(events, is_robots_txt)
        rows = np.flatnonzero(kept)
        events = events[rows]
        bounds = np.searchsorted(rows, bounds)

    row = pooled(len(events), np.uint32)
    entry = pooled(len(events), np.int32)
    time = pooled(len(events), np.int64)
    user_start = np.zeros(len(events), np.bool_)
    user = np.empty(len(events), np.uint64)
    largest_bucket = int(np.diff(bounds).max())
    scratch = _Scratch(
        slots=np.empty(4 * largest_bucket + 1, np.uint32),
        owner_of=np.empty(largest_bucket, np.uint32),
        cursors=np.empty(largest_bucket + 1, np.uint32),
        old_row=np.empty(SHORT_TRAIL, np.uint32),
        old_time=np.empty(SHORT_TRAIL, np.int64),
    )
    long_trails = np.empty((len(events) // SHORT_TRAIL, 2), np.int64)
    users, long, forward, backward = _order(
        events, bounds, scratch, row, entry, time, user_start, user, long_trails
    )
    for first, stop in long_trails[:long].tolist():
        order = first + np.argsort(time[first:stop], kind="stable")
        row[first:stop] = row[order]
        entry[first:stop] = entry[order]
        time[first:stop] = time[order]

    labels = {name: events[name].take(row) for name in LABELS if name in (events.dtype.names or ())}
    trails = Trails(entry, time, user_start, user_start, user[:users].copy(), **labels)
    return Ordered(trails, row, forward, backward)


@bare_kernel
def _order(
    events: np.ndarray,
    bounds: np.ndarray,
    scratch: _Scratch,
    row: np.ndarray,
    entry: np.ndarray,
    time: np.ndarray,
    user_start: np.ndarray,
    user: np.ndarray,
    long_trails: np.ndarray,
) -> tuple[np.int64, np.int64, np.int64, np.int64]:
    """Group each bucket by user and sort the short trails.

    Returns the numbers of users, of long trails that are left to sort, and of steps forward and backward.
    """
    slots, owner_of, cursors, old_row, old_time = scratch
    users = long = forward = backward = np.int64(0)
    for bucket in range(len(bounds) - 1):
        offset = bounds[bucket]
        own = events[offset : bounds[bucket + 1]]
        owners = _number_users(own, slots, owner_of, cursors, user[users:])
        users += owners

        # Each user's count of events becomes the place of their next event.
        first = offset
        for owner in range(owners):
            user_start[_U(first)] = True
            length = cursors[owner]
            cursors[owner] = first
            first += length
        for i in range(len(own)):
            place = cursors[owner_of[i]]
            row[place] = offset + i
            time[place] = own[i]["time"]
            cursors[owner_of[i]] = place + 1

        first = offset
        for owner in range(owners):
            stop = np.int64(cursors[owner])
            falls = np.int64(0)
            for i in range(first + 1, stop):
                forward += time[_U(i)] > time[_U(i - 1)]
                falls += time[_U(i)] < time[_U(i - 1)]
            backward += falls
            if falls and stop - first > SHORT_TRAIL:
                long_trails[long, 0] = first
                long_trails[long, 1] = stop
                long += 1
            elif falls:
                _sort_short(row, time, _U(first), _U(stop - first), old_row, old_time)
            first = stop
        for i in range(offset, first):
            entry[_U(i)] = events[row[_U(i)]]["entry"]
    return users, long, forward, backward


@inline
def _number_users(
    events: np.ndarray, slots: np.ndarray, owner_of: np.ndarray, counts: np.ndarray, user: np.ndarray
) -> np.int64:
    """Number the users as they appear, by a hash table in `slots`, and count their events."""
    size = 1
    while size < 2 * len(events):
        size *= 2
    for slot in range(size):
        slots[slot] = FREE_SLOT
    mask = _U(size - 1)
    met = _U(0)
    for i in range(len(events)):
        hashed = events[i]["user"]
        # Entered as the next user beforehand, a new one is found like any other, without a branch.
        user[met] = hashed
        counts[met] = 0
        at = hashed & mask
        while True:
            owner = np.uint32(slots[at] if slots[at] < met else met)
            if user[owner] == hashed:
                break
            at = (at + _U(1)) & mask
        slots[at] = owner
        owner_of[i] = owner
        counts[owner] += 1
        met += _U(owner == met)
    return np.int64(met)


@inline
def _sort_short(
    row: np.ndarray,
    time: np.ndarray,
    first: np.uint64,
    size: np.uint64,
    old_row: np.ndarray,
    old_time: np.ndarray,
) -> None:
    """A stable sort with no branch on the times, so that the processor compares many at once."""
    for i in range(size):
        old_row[i] = row[first + i]
        old_time[i] = time[first + i]
    for i in range(size):
        place = first
        own_time = old_time[i]
        for j in range(size):
            place += _U(old_time[j] - (j < i) < own_time)
        row[place] = old_row[i]
        time[place] = own_time
