"""The later clicks that lists are tested on, and where each stands in its source's list."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from itemgraph.common.workers import Workers
from itemgraph.evaluation.metrics.next_click import MISS, NO_LIST
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import locate
from itemgraph.logs.log import Log
from itemgraph.logs.store.trails import Trails
from itemgraph.similarity.lists import Lists

USER_GROUPS = 4096  # Users are resampled in random groups, so that the cost does not grow with their number.


@dataclass(frozen=True, eq=False)
class LaterClicks:
    """Transitions in time order: their ends as positions in `ids`, and their users' groups."""

    ids: pd.Index
    source: np.ndarray
    target: np.ndarray
    time: np.ndarray
    group: np.ndarray

    @classmethod
    def since(cls, log: Log, moment: int, user_share: float, workers: Workers) -> Self:
        """The transitions that end at a moment or later, of about this share of the users."""
        pieces = log.map(_clicks_since, workers, moment, user_share)
        source, target, time, group = map(np.concatenate, zip(*pieces, strict=True))
        return cls(log.ids, source, target, time, group).only(np.argsort(time, kind="stable"))

    def __len__(self) -> int:
        return len(self.time)

    def only(self, rows: np.ndarray | slice) -> Self:
        ends = replace(self, source=self.source[rows], target=self.target[rows])
        return replace(ends, time=self.time[rows], group=self.group[rows])

    def places_in(self, ids: pd.Index) -> np.ndarray:
        """For each of the log's items, its position among some of them, or -1."""
        places = np.full(len(self.ids), -1)
        found = locate(self.ids, ids)
        in_log = found >= 0  # An earlier view may hold the items of a user who passes `max_events` later.
        places[found[in_log]] = np.flatnonzero(in_log)
        return places

    def ranks(self, graph: ItemGraph, lists: Lists) -> np.ndarray:
        """Where each click's target stands in its source's list: from 1, or MISS or NO_LIST."""
        return self.ranks_by_node(self.places_in(graph.ids), len(graph), lists)

    def ranks_by_node(self, node_of: np.ndarray, nodes: int, lists: Lists) -> np.ndarray:
        """The same, given `places_in` the graph's ids."""
        number_of = node_of
        if len(lists.outsiders):
            outsider_of = locate(lists.outsiders, self.ids)
            number_of = np.where((node_of < 0) & (outsider_of >= 0), nodes + outsider_of, node_of)
        source = number_of[self.source]
        target = number_of[self.target]

        # The last entry serves -1, which stands for a source that the lists do not know.
        row_of = np.full(nodes + len(lists.outsiders) + 1, -1)
        row_of[lists.sources] = np.arange(len(lists.sources))
        rows = row_of[source]
        ranks = np.full(len(self), NO_LIST, np.int16)
        asked = rows >= 0
        ranks[asked] = _ranks(lists.targets, rows[asked], target[asked])
        if lists.default is not None:
            ranks[~asked] = _ranks(lists.default.targets, np.zeros_like(rows[~asked]), target[~asked])
        return ranks


def _ranks(lists: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    ranks = np.where(lists[rows, 0] >= 0, MISS, NO_LIST)
    is_known = targets >= 0
    for place in range(lists.shape[1]):
        ranks[(lists[rows, place] == targets) & is_known] = place + 1
    return ranks


def _clicks_since(trails: Trails, moment: int, user_share: float) -> tuple[np.ndarray, ...]:
    ends = np.flatnonzero(trails.arrivals() & (trails.time >= moment) & trails.of_some_users(user_share))
    user = trails.user[np.cumsum(trails.user_start)[ends] - 1]
    return trails.item[ends - 1], trails.item[ends], trails.time[ends], (user % USER_GROUPS).astype(np.uint16)
