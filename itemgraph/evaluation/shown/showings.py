"""From the records of some users to showings: each shown item's place, its source, and its weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from itemgraph.common.arrays import first_of_equals
from itemgraph.graph.categories import Categories
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import as_text, locate, plain_spelling
from itemgraph.logs.log import Log
from itemgraph.logs.shown.reading import NO_PAGE, Impressions
from itemgraph.logs.time.clock import LATEST

# What a showing weighs. Every length up to 22 divides it, and whole numbers add up alike in any order.
WHOLE = 16 * 232_792_560
LAST_PLACE = 2**31 - 1


@dataclass(frozen=True)
class Numbering:
    """The nodes keep their numbers, and the other items follow in text order.

    Attributes:
        head: how far each item belongs to the graph's head.
        of_shown, of_pages, of_viewed: the number of each entry in the records. A page that is no node has -1.
    """

    nodes: int
    ids: pd.Index
    categories: Categories
    head: np.ndarray
    of_shown: np.ndarray
    of_pages: np.ndarray
    of_viewed: np.ndarray

    @classmethod
    def of(cls, graph: ItemGraph, log: Log | None, impressions: Impressions) -> Self:
        shown = as_text(graph.respelled(impressions.items))
        viewed = as_text([] if log is None else log.ids)
        items = pa.concat_arrays([shown, viewed])
        numbers = locate(graph.ids, items)
        is_outside = numbers < 0
        spellings = plain_spelling(items.filter(is_outside)).to_pandas()
        codes, outsiders = pd.factorize(spellings, sort=True)
        numbers[is_outside] = len(graph) + codes
        return cls(
            nodes=len(graph),
            ids=graph.ids.append(outsiders) if len(outsiders) else graph.ids,
            categories=graph.categories.with_outsiders(outsiders, graph.item_categories),
            head=np.pad(graph.head, (0, len(outsiders))),
            of_shown=numbers[: len(shown)],
            of_pages=locate(graph.ids, graph.respelled(impressions.pages)),
            of_viewed=numbers[len(shown) :],
        )


class Histories:
    """Views, user by user and in time order. Users are numbered from 0, and a view is known by its position.

    Attributes:
        user, item, time: of each view.
        starts: each user's first view.
    """

    def __init__(self, hashes: np.ndarray, item: np.ndarray, time: np.ndarray) -> None:
        is_first = first_of_equals(hashes)
        self.starts = np.flatnonzero(is_first)
        self.user = np.cumsum(is_first) - 1
        self.item = item
        self.time = time
        self._hashes = pd.Index(hashes[is_first])

    def __len__(self) -> int:
        return len(self.starts)

    def users_of(self, hashes: np.ndarray) -> np.ndarray:
        """Each hash's user, or -1."""
        return self._hashes.get_indexer(hashes)

    def ends(self, users: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The position after each user's last view at that time or earlier."""
        ticks, keys = self._time_keys
        return np.searchsorted(keys, users << 32 | np.searchsorted(ticks, times, side="right"))

    def first_views(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The position of each user's first view of that item, or one beyond all views."""
        pairs, firsts = self._pairs
        return firsts[pairs.get_indexer(users << 32 | items)]

    @cached_property
    def _time_keys(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct times, and for each view one rising number that holds its user and its time."""
        ticks, ranks = np.unique(self.time, return_inverse=True)
        return ticks, self.user << 32 | ranks

    @cached_property
    def _pairs(self) -> tuple[pd.Index, np.ndarray]:
        pairs, firsts = np.unique(self.user << 32 | self.item, return_index=True)
        return pd.Index(pairs), np.append(firsts, len(self.item))


@dataclass(frozen=True)
class Showings:
    """Each array has an entry for each item shown.

    Attributes:
        showing: the number of its list. Lists that nothing tells apart share one.
        place: from 1. Where places are not known, it only tells a list's items apart.
        opens_place: false where the place has come up before, in lists that share a `showing`.
        user: its user in `histories`, or -1.
        source: the node on which it was shown, or -1.
        history_end: the position in `histories` after the views that came before it.
    """

    histories: Histories
    showing: np.ndarray
    place: np.ndarray
    opens_place: np.ndarray
    user: np.ndarray
    source: np.ndarray
    target: np.ndarray
    clicked: np.ndarray
    history_end: np.ndarray
    unknown_users: int

    @classmethod
    def of(cls, records: np.ndarray, numbering: Numbering, first_rank: float | None) -> Self:
        views = records.compress(records["is_view"])
        rows = records.compress(~records["is_view"])
        histories = Histories(views["user"], numbering.of_viewed[views["item"]], views["time"])
        showing = pd.factorize(rows["showing"])[0]
        target = numbering.of_shown[rows["item"]]
        if first_rank is None:
            # One list may hold an item twice. Among lists that run together, a repeat is the next list.
            entry = np.where(rows["is_one_list"], np.arange(len(rows)), target)
            place = _places_in_order(showing, entry, rows["order"])
        else:
            place = np.minimum(rows["order"] - first_rank + 1, LAST_PLACE).astype(np.int64)
        user = np.where(rows["has_user"], histories.users_of(rows["user"]), -1)

        known = np.flatnonzero(user >= 0)
        history_end = np.zeros(len(rows), np.int64)
        history_end[known] = _history_ends(
            histories, showing[known], user[known], rows["time"][known], target[known]
        )
        source = np.full(len(rows), -1)
        has_history = known[history_end[known] > histories.starts[user[known]]]
        source[has_history] = histories.item[history_end[has_history] - 1]
        source[source >= numbering.nodes] = -1
        has_page = rows["page"] != NO_PAGE
        source[has_page] = numbering.of_pages[rows["page"][has_page]]
        return cls(
            histories=histories,
            showing=showing,
            place=place,
            opens_place=rows["is_one_list"] | ~pd.Index(showing << 32 | place).duplicated(),
            user=user,
            source=source,
            target=target,
            clicked=rows["clicked"].copy(),
            history_end=history_end,
            unknown_users=len(pd.unique(rows["user"][rows["has_user"] & (user < 0)])),
        )

    def lengths(self, k: int) -> np.ndarray:
        """For each item, how many of the first k places its list fills."""
        filled = self.opens_place & (self.place <= k)
        return np.bincount(self.showing[filled], minlength=len(self.showing))[self.showing]

    def weights(self, k: int) -> np.ndarray:
        """Each showing's `WHOLE`, split over its first k places. A place that repeats was shown again."""
        return (self.place <= k) * (WHOLE // np.maximum(self.lengths(k), 1))


def _places_in_order(showing: np.ndarray, entry: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Places by rising `order`, and then by row. An entry that repeats in a showing keeps its place."""
    appearance = pd.factorize(showing << 32 | entry)[0]
    rows = np.lexsort([appearance, order, showing])
    counted = np.cumsum(first_of_equals(appearance[rows]))
    at_list_start = np.maximum.accumulate(counted * first_of_equals(showing[rows]))
    place = np.empty(len(rows), np.int64)
    place[rows] = counted - at_list_start + 1
    return place


def _history_ends(
    histories: Histories, showing: np.ndarray, user: np.ndarray, time: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Where the views end that came before each item's showing, which starts with its earliest row.

    A view at the same time is the page that held the list, unless the list holds its item: that is a click.
    """
    showing, distinct = pd.factorize(showing)
    users = np.empty(len(distinct), np.int64)
    users[showing] = user
    times = np.full(len(distinct), LATEST)
    np.minimum.at(times, showing, time)
    ends = histories.ends(users, times)
    while True:  # Several of a list's items may have been clicked at that time.
        last = (ends - 1)[showing]
        is_own = (last >= 0) & (histories.user[last] == user)
        is_click = is_own & (histories.time[last] == times[showing]) & (histories.item[last] == target)
        if not is_click.any():
            return ends[showing]
        ends[pd.unique(showing[is_click])] -= 1
