"""The social network, and the recommender that follows it."""

import numpy as np
from scipy import sparse

from itemgraph.common.jit import kernel
from itemgraph.common.workers import Workers
from itemgraph.graph.rows import Rows, rows_of
from itemgraph.simulation.algebra import product
from itemgraph.simulation.options import Model
from itemgraph.simulation.recommenders import Clicks, Recommender, over_blocks
from itemgraph.simulation.world import World, affinity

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

    def __init__(self, world: World, model: Model, workers: Workers) -> None:
        super().__init__(world, model, workers)
        self.trust = network(world.tastes, model.friends)
        self.friends = rows_of(self.trust)  # The two share their values.

    @classmethod
    def memory_needed(cls, model: Model) -> int:
        size = model.world
        return size.users * (36 * size.steps + 16 * size.topics + 28 * (model.friends or size.users))

    def fit(self, clicks: Clicks) -> None:
        self.clicks = rows_of(clicks.matrix)
        self.catalogue = clicks.shape[1]
        if self.model.recommenders.trust == "learned":
            list(over_blocks(self.workers, self._learn, *clicks.items.shape))

    def _learn(self, users: slice) -> None:
        _learn_trust(users.start, users.stop, self.friends, self.clicks, self.catalogue)

    def scores(self, users: slice) -> np.ndarray:
        return _votes(users.start, users.stop, self.friends, self.clicks, self.catalogue)

    def preferences(self) -> np.ndarray:
        return self.trust.toarray()


@kernel
def _learn_trust(first_user: int, last_user: int, friends: Rows, clicks: Rows, catalogue: int) -> None:
    """Poisson factorisation's update: each click is credited to the friends who share it, by their trust."""
    starts, items, weights = clicks
    own_click = np.full(catalogue, -1, np.int64)
    for user in range(first_user, last_user):
        first = starts[user]
        last = starts[user + 1]
        followed = friends.column[friends.start[user] : friends.start[user + 1]]
        own_trust = friends.value[friends.start[user] : friends.start[user + 1]]
        own_trust[:] = 1
        for entry in range(first, last):
            own_click[items[entry]] = entry - first

        # Who shares which click, both ways round so that both sums run along rows. Index -1 is a spare.
        clicks_of = np.zeros((len(followed), last - first + 1))
        friends_of = np.zeros((last - first + 1, len(followed)))
        for place, friend in enumerate(followed):
            for item in items[starts[friend] : starts[friend + 1]]:
                clicks_of[place, own_click[item]] = friends_of[own_click[item], place] = 1

        rates = np.empty(last - first)
        credits = np.empty(len(followed))
        for _ in range(TRUST_ROUNDS):
            rates[:] = 1e-12
            credits[:] = 0
            for place in range(len(followed)):
                share = own_trust[place]
                for own in range(len(rates)):
                    rates[own] += share * clicks_of[place, own]
            for own in range(len(rates)):
                share = weights[first + own] / rates[own]
                for place in range(len(followed)):
                    credits[place] += share * friends_of[own, place]
            for place, friend in enumerate(followed):
                activity = starts[friend + 1] - starts[friend]
                own_trust[place] = (TRUST_PRIOR + own_trust[place] * credits[place]) / (
                    TRUST_PRIOR + activity
                )

        for entry in range(first, last):
            own_click[items[entry]] = -1


@kernel
def _votes(first_user: int, last_user: int, friends: Rows, clicks: Rows, catalogue: int) -> np.ndarray:
    """`friends @ clicks` for these users, straight into the dense rows that scipy would first make sparse."""
    votes = np.zeros((last_user - first_user, catalogue))
    for user in range(first_user, last_user):
        for link in range(friends.start[user], friends.start[user + 1]):
            friend = friends.column[link]
            for entry in range(clicks.start[friend], clicks.start[friend + 1]):
                votes[user - first_user, clicks.column[entry]] += friends.value[link] * clicks.value[entry]
    return votes
