"""Whether lists that were made elsewhere have seen the clicks that are to test them.

A user joins a source to a pick by viewing both or, in a second test, by moving straight between them. Take
from each list its first pick that nobody had joined before the split. Of the m users who have since joined
the source to any pick, count those who joined that one. Without hindsight, each does so by some chance.
However good the lists are, many counts of 1 then come with many of 0 or of 2: the binomial law gives
P(1)² = P(0) P(2) 2m / (m - 1), and summed over unlike pairs the left side can only be the smaller one.
Lists that were made from the later clicks hold a pair because one user joined it, and so have too many 1s.
"""

import numpy as np
import pandas as pd

from itemgraph.logs.ids import locate
from itemgraph.logs.store.trails import Trails
from itemgraph.logs.time.clock import LATEST
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists

STANDARD_ERRORS = 2.5  # Each of the three counts gets this much benefit of the doubt.
PLACES = 10
MOST_VIEWS = 200_000  # Of all the sources whose lists are examined.
MOST_VIEWS_OF_A_SOURCE = 1000  # The picks of a busier one have nearly all been viewed along with it.


def has_hindsight(lists: Lists, evidence: Evidence, split: int) -> bool:
    """`lists` are for the nodes of the whole log, which is split at this tick."""
    graph = evidence.graph
    log = evidence.required_log
    targets = np.full((len(graph), min(PLACES, lists.targets.shape[1])), -1)
    rows = _examined_rows(lists, graph.views)
    targets[lists.sources[rows]] = lists.targets[rows, :PLACES]

    pieces = log.map(_views_of_sources, evidence.workers, locate(graph.ids, log.ids), targets)
    user, source, viewed_at, moved_at = map(np.concatenate, zip(*pieces, strict=True))
    is_listed = targets[source] >= 0
    for joined_at in (viewed_at, moved_at):
        was_joined = pd.DataFrame(joined_at < split).groupby(source).transform("any").to_numpy(bool)
        is_new = is_listed & ~was_joined
        joined_since = is_listed & (joined_at >= split) & (joined_at < LATEST)
        trials = np.flatnonzero(is_new.any(axis=1) & joined_since.any(axis=1))
        first_new = is_new[trials].argmax(axis=1)
        if _has_too_many_ones(user[trials], source[trials], joined_since[trials, first_new]):
            return True
    return False


def _has_too_many_ones(user: np.ndarray, source: np.ndarray, has_joined: np.ndarray) -> bool:
    """Each entry is a trial: whether a user joined a source to its first new pick."""
    users = np.bincount(source)
    counts = np.where(users >= 2, np.bincount(source, has_joined), -1)
    zeros = int(np.count_nonzero(counts == 0))
    twos = np.sum(users[counts == 2] / (users[counts == 2] - 1))
    # One robot can make many 1s, so their error goes by users.
    _, ones_by_user = np.unique(user[has_joined & (counts[source] == 1)], return_counts=True)
    fewest_ones = ones_by_user.sum() - STANDARD_ERRORS * np.linalg.norm(ones_by_user)
    return bool(fewest_ones > np.sqrt(2 * _at_most(zeros) * _at_most(twos)))


def _at_most(count: float) -> float:
    """The upper end of a Poisson count's interval. Its square root has a standard error of a half."""
    return float(np.sqrt(count) + STANDARD_ERRORS / 2) ** 2


def _examined_rows(lists: Lists, views: np.ndarray) -> np.ndarray:
    """An even spread of the lists, few enough that the work does not grow with the log."""
    own_views = views[lists.sources]
    rows = np.flatnonzero((lists.targets[:, 0] >= 0) & (own_views <= MOST_VIEWS_OF_A_SOURCE))
    return rows[:: own_views[rows].sum() // MOST_VIEWS + 1]


def _views_of_sources(trails: Trails, node_of: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
    """A row for each user and source that they viewed.

    It has the user, the source and two ticks for each of its picks: when they had viewed both items, and when
    they first moved between them. LATEST stands for never.
    """
    user = np.cumsum(trails.user_start) - 1
    node = node_of[trails.item]
    key = user << 32 | node
    on_nodes = np.flatnonzero(node >= 0)
    keys, firsts = np.unique(key[on_nodes], return_index=True)
    first_views = on_nodes[firsts]
    of_sources = first_views[targets[node[first_views], 0] >= 0]
    picks = targets[node[of_sources]]

    pick_keys = user[of_sources, None] << 32 | picks
    found = np.searchsorted(keys, pick_keys).clip(max=len(keys) - 1)
    later_view = np.maximum(first_views[found], of_sources[:, None])
    viewed_at = np.where(keys[found] == pick_keys, trails.time[later_view], LATEST)

    moved_at = np.full(picks.shape, LATEST)
    arrivals = np.flatnonzero(trails.arrivals())
    row_of_event = pd.Index(key[of_sources]).get_indexer(key)
    for at_source, at_target in ((arrivals - 1, arrivals), (arrivals, arrivals - 1)):
        moves = np.flatnonzero(row_of_event[at_source] >= 0)
        rows = row_of_event[at_source[moves]]
        move, place = np.nonzero(picks[rows] == node[at_target[moves], None])
        np.minimum.at(moved_at, (rows[move], place), trails.time[arrivals[moves[move]]])
    return trails.user[user[of_sources]], node[of_sources], viewed_at, moved_at
