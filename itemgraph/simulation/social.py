"""The social network, and the recommender that follows it."""

from functools import cached_property

import numpy as np
from scipy import sparse

from itemgraph.common.jit import kernel
from itemgraph.simulation.algebra import product
from itemgraph.simulation.options import Model
from itemgraph.simulation.recommenders import Clicks, Recommender, over_blocks
from itemgraph.simulation.world import affinity

TRUST_PRIOR = 0.3
TRUST_ROUNDS = 10


def network(tastes: np.ndarray, friends: int | None) -> sparse.csr_array:
    """Who follows whom, by the covariance of tastes.

    Each user follows so many `friends`; or, without that number, pairs are cut at the highest threshold
    that leaves everyone a friend.
    """
    users = len(tastes)
    centred = tastes - tastes.mean(axis=1, keepdims=True)
    if friends is None:
        covariance = product(centred, np.ascontiguousarray(centred.T))
        np.fill_diagonal(covariance, -np.inf)
        return sparse.csr_array(covariance >= covariance.max(axis=1).min(), dtype=float)
    lengths = np.sqrt((centred**2).sum(axis=1))
    order = np.argsort(-lengths, kind="stable")
    followed = np.empty((users, friends), np.int32)
    followed[order] = order[_nearest(centred[order], lengths[order], friends)]
    starts = np.arange(0, followed.size + 1, friends, dtype=sparse.get_index_dtype(maxval=followed.size))
    return sparse.csr_array((np.ones(followed.size), followed.ravel(), starts), shape=(users, users))


@kernel
def _nearest(vectors: np.ndarray, lengths: np.ndarray, count: int) -> np.ndarray:
    """Each row's other rows of highest dot product. Rows come longest first, so the search can end early."""
    nearest = np.zeros((len(vectors), count), np.int32)
    best = np.empty(count)
    for row in range(len(vectors)):
        best[:] = -np.inf
        for other in range(len(vectors)):
            if lengths[row] * lengths[other] < best[count - 1]:
                break
            value = affinity(vectors, row, vectors, other)
            place = count - 1
            if other == row or value <= best[place]:
                continue
            while place and best[place - 1] < value:
                best[place] = best[place - 1]
                nearest[row, place] = nearest[row, place - 1]
                place -= 1
            best[place] = value
            nearest[row, place] = other
    return nearest


class Social(Recommender):
    """Scores an item by the friends who clicked it, each weighed by a trust learned from shared clicks."""

    options = ("propensity_weighting", "network", "friends", "trust")

    @classmethod
    def memory_needed(cls, model: Model) -> int:
        size = model.world
        return size.users * (36 * size.steps + 16 * size.topics + 28 * (model.friends or size.users))

    @cached_property
    def trust(self) -> sparse.csr_array:
        return network(self.world.tastes, self.model.friends)

    def fit(self, clicks: Clicks) -> None:
        self.clicks = clicks.matrix
        if self.model.recommenders.trust == "learned":
            self.trust.data = np.concatenate(
                list(over_blocks(self.workers, self._learn, *clicks.items.shape))
            )

    def _learn(self, users: slice) -> np.ndarray:
        starts = self.trust.indptr[users.start : users.stop + 1]
        clicks = self.clicks
        return _learn_trust(
            users.start,
            starts,
            self.trust.indices,
            clicks.indptr,
            clicks.indices,
            clicks.data,
            clicks.shape[1],
        )

    def scores(self, users: slice) -> np.ndarray:
        starts = self.trust.indptr[users.start : users.stop + 1]
        trust = self.trust
        clicks = self.clicks
        return _votes(
            starts, trust.indices, trust.data, clicks.indptr, clicks.indices, clicks.data, clicks.shape[1]
        )

    def preferences(self) -> np.ndarray:
        return self.trust.toarray()


@kernel
def _learn_trust(
    first_user: int,
    friend_starts: np.ndarray,
    friends: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    catalogue: int,
) -> np.ndarray:
    """Poisson factorisation's update: each click is credited to the friends who share it, by their trust."""
    trust = np.ones(friend_starts[-1] - friend_starts[0])
    own_click = np.full(catalogue, -1, np.int64)
    for row in range(len(friend_starts) - 1):
        first = starts[first_user + row]
        last = starts[first_user + row + 1]
        circle = friends[friend_starts[row] : friend_starts[row + 1]]
        own_trust = trust[friend_starts[row] - friend_starts[0] :]
        for entry in range(first, last):
            own_click[items[entry]] = entry - first

        # Who shares which click, both ways round so that both sums run along rows. Index -1 is a spare.
        clicks_of = np.zeros((len(circle), last - first + 1))
        friends_of = np.zeros((last - first + 1, len(circle)))
        for place, friend in enumerate(circle):
            for item in items[starts[friend] : starts[friend + 1]]:
                clicks_of[place, own_click[item]] = friends_of[own_click[item], place] = 1

        rates = np.empty(last - first)
        credits = np.empty(len(circle))
        for _ in range(TRUST_ROUNDS):
            rates[:] = 1e-12
            credits[:] = 0
            for place in range(len(circle)):
                share = own_trust[place]
                for own in range(len(rates)):
                    rates[own] += share * clicks_of[place, own]
            for own in range(len(rates)):
                share = weights[first + own] / rates[own]
                for place in range(len(circle)):
                    credits[place] += share * friends_of[own, place]
            for place, friend in enumerate(circle):
                activity = starts[friend + 1] - starts[friend]
                own_trust[place] = (TRUST_PRIOR + own_trust[place] * credits[place]) / (
                    TRUST_PRIOR + activity
                )

        for entry in range(first, last):
            own_click[items[entry]] = -1
    return trust


@kernel
def _votes(
    friend_starts: np.ndarray,
    friends: np.ndarray,
    trust: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    catalogue: int,
) -> np.ndarray:
    votes = np.zeros((len(friend_starts) - 1, catalogue))
    for row in range(len(votes)):
        for link in range(friend_starts[row], friend_starts[row + 1]):
            for entry in range(starts[friends[link]], starts[friends[link] + 1]):
                votes[row, items[entry]] += trust[link] * weights[entry]
    return votes
