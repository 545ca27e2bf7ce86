"""Users with tastes, items with topics, and the utility of each to the other (Chaney et al., section 3).

The noise in a utility is a function of a key, so any draw can be made again without being stored.
"""

import math
import zlib
from functools import cached_property

import numpy as np
from scipy.special import softmax

from itemgraph.common.jit import inline, kernel, mix
from itemgraph.simulation.options import WorldOptions

KNOWN_SHARE = 0.98

DEVIATION = 1e-5

# Noise is cut off at 100 standard deviations. That bounds utility, so a list can be left early, exactly.
NOISE_BOUND = 100 * DEVIATION


class World:
    """One draw of the model. It holds nothing of size users x items: utility is worked out on demand.

    Attributes:
        tastes: users x topics, the paper's rho.
        topics: items x topics, the paper's alpha. Items are numbered in order of appearance.
    """

    def __init__(self, size: WorldOptions, seed: int = 0, number: int = 0) -> None:
        self.size = size
        self.seed = seed
        self.number = number
        priors = self.stream("priors")
        taste_prior = 10 * priors.dirichlet(np.ones(size.topics))
        topic_prior = 0.1 * priors.dirichlet(np.full(size.topics, 100.0))
        self.tastes = _dirichlet(self.stream("tastes"), taste_prior, size.users)
        self.topics = _dirichlet(self.stream("topics"), topic_prior, size.items)
        self.utility_key = self.key("utility")

    def stream(self, purpose: str) -> np.random.Generator:
        """Random numbers for one purpose, so that no use of chance disturbs another."""
        path = (self.number, zlib.crc32(purpose.encode()))
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=path))

    def key(self, purpose: str) -> np.uint64:
        return self.stream(purpose).integers(2**64, dtype=np.uint64)

    @cached_property
    def categories(self) -> np.ndarray:
        return self.topics.argmax(axis=1)

    @cached_property
    def tags(self) -> np.ndarray:
        """Topics cut at the highest threshold that leaves every item a tag."""
        return (self.topics >= self.topics.max(axis=1).min()).astype(float)

    def utility(self, items: np.ndarray, users: slice = slice(0, None)) -> np.ndarray:
        """The true utility of each row's items to that row's user; one row serves all. Item -1 is worth 0."""
        items = np.ascontiguousarray(items, np.int32)
        return _utilities(self.tastes[users], self.topics, items, users.start, self.utility_key)


def _dirichlet(stream: np.random.Generator, prior: np.ndarray, count: int) -> np.ndarray:
    """Drawn in log space, since gamma draws with shapes near 0.005 underflow."""
    draws = np.empty((count, len(prior)))
    for block in np.array_split(draws, 1 + draws.size // 2**20):
        logs = (
            np.log(stream.gamma(prior + 1, size=block.shape)) - stream.exponential(size=block.shape) / prior
        )
        block[:] = softmax(logs, axis=1)
    return draws


@inline
def affinity(tastes: np.ndarray, row: int, topics: np.ndarray, item: int) -> float:
    total = 0.0
    for topic in range(topics.shape[1]):
        total += tastes[row, topic] * topics[item, topic]
    return total


@inline
def true_utility(mean: float, user_key: np.uint64, item: int) -> float:
    return noisy(mean, branch(user_key, 2 * item))


@inline
def known_utility(mean: float, user_key: np.uint64, item: int) -> float:
    return true_utility(mean, user_key, item) * noisy(KNOWN_SHARE, branch(user_key, 2 * item + 1))


@kernel
def _utilities(
    tastes: np.ndarray, topics: np.ndarray, items: np.ndarray, first_user: int, key: np.uint64
) -> np.ndarray:
    values = np.zeros((len(tastes), items.shape[1]))
    for row in range(len(tastes)):
        user_key = branch(key, first_user + row)
        for column in range(items.shape[1]):
            item = np.int64(items[min(row, len(items) - 1), column])
            if item >= 0:
                values[row, column] = true_utility(affinity(tastes, row, topics, item), user_key, item)
    return values


@inline
def branch(key: np.uint64, index: int) -> np.uint64:
    """The key of a stream's index-th part."""
    return mix(key + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15))


@inline
def uniform(key: np.uint64, index: int) -> float:
    """A stream's index-th number, strictly between 0 and 1."""
    return (np.int64(branch(key, index) >> np.uint64(12)) + 0.5) / 2.0**52


@inline
def _gamma(shape: float, key: np.uint64) -> float:
    """Marsaglia and Tsang's method, on normal draws from the polar method."""
    boost = 1.0
    if shape < 1:
        boost = uniform(key, 0) ** (1 / shape)
        shape += 1
    mode = shape - 1 / 3
    index = 0
    while True:
        index += 3
        x = 2 * uniform(key, index) - 1
        y = 2 * uniform(key, index + 1) - 1
        radius = x * x + y * y
        if radius >= 1:
            continue
        normal = x * math.sqrt(-2 * math.log(radius) / radius)
        cube = (1 + normal / math.sqrt(9 * mode)) ** 3
        chance = uniform(key, index + 2)
        if cube > 0 and (
            chance < 1 - 0.0331 * normal**4
            or math.log(chance) < normal**2 / 2 + mode * (1 - cube + math.log(cube))
        ):
            return boost * mode * cube


@kernel
def noisy(mean: float, key: np.uint64) -> float:
    """A beta draw with this mean and a standard deviation of 1e-5; the mean, if there is none."""
    size = mean * (1 - mean) / DEVIATION**2 - 1
    if size <= 0:
        return mean
    part = _gamma(mean * size, branch(key, 0))
    whole = part + _gamma((1 - mean) * size, branch(key, 1))
    return min(max(part / whole, mean - NOISE_BOUND), mean + NOISE_BOUND) if whole > 0 else mean
