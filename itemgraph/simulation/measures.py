"""What the paper measures of an audience: homogenisation, and accuracy on held-out clicks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from itemgraph.simulation.algebra import product
from itemgraph.simulation.recommenders import Clicks, Recommender

HELD_OUT = 0.2


def jaccards(items: np.ndarray, catalogue: int, steps: Sequence[int]) -> Iterator[np.ndarray]:
    """Users x users: the Jaccard index of the first so many steps' clicks, for each number in `steps`."""
    users = len(items)
    # The spare last row stands for "no click" and stays empty.
    clicked_by = np.zeros((catalogue + 1, users), np.int8)
    shared = np.zeros((users, users), np.int32)
    for step, now in enumerate(items.T, start=1):
        shared += clicked_by[now].T
        clicked_by[now, np.arange(users)] = now >= 0
        shared += clicked_by[now]
        if step in steps:
            sizes = shared.diagonal()
            yield shared / np.maximum(1, sizes[:, None] + sizes - shared)


def mean_over_pairs(values: np.ndarray) -> float:
    return (values.sum() - values.trace()) / (values.size - len(values))


def partners(preferences: np.ndarray | None, random_partners: np.ndarray) -> np.ndarray:
    """For each user, the other whose preferences have the highest cosine, or without any a random one."""
    if preferences is None:
        return random_partners
    lengths = np.sqrt((preferences**2).sum(axis=1))
    directions = preferences / np.where(lengths, lengths, 1)[:, None]
    cosines = product(directions, np.ascontiguousarray(directions.T))
    np.fill_diagonal(cosines, -np.inf)
    return np.where(lengths, cosines.argmax(axis=1), random_partners)


def best_first(recommender: Recommender, seen: np.ndarray, stream: np.random.Generator) -> np.ndarray:
    """Each user's items from best to worst, ties at random, with those in the user's row of `seen` last."""
    users = len(seen)
    scores = recommender.scores(slice(0, users)).astype(np.float32)
    scores = np.broadcast_to(scores, (users, scores.shape[1])).copy()
    rows, columns = np.nonzero((seen >= 0) & (seen < scores.shape[1]))
    scores[rows, seen[rows, columns]] = -np.inf
    # Floats order as their bits do, sign aside; random low bits then break ties in a single sort.
    size = np.abs(scores).view(np.int32).astype(np.int64)
    return np.argsort(np.where(scores > 0, -size, size) * 2**32 + stream.integers(2**32, size=scores.shape))


def hold_out(clicks: Clicks, stream: np.random.Generator) -> tuple[Clicks, np.ndarray]:
    """A random fifth of each user's clicks: the rest, and the hidden ones as a users x items mask."""
    clicked = clicks.items >= 0
    places = np.where(clicked, stream.random(clicked.shape), 1).argsort(axis=1).argsort(axis=1)
    hide = places < np.rint(HELD_OUT * clicked.sum(axis=1, keepdims=True))
    hidden = np.zeros(clicks.shape, bool)
    hidden[np.nonzero(hide)[0], clicks.items[hide]] = True
    return replace(clicks, items=np.where(hide, -1, clicks.items)), hidden


def ndcg(order: np.ndarray, hidden: np.ndarray) -> float:
    """The mean nDCG, with no cut-off, of the users who have hidden items."""
    gains = 1 / np.log2(np.arange(order.shape[1]) + 2)
    found = (np.take_along_axis(hidden, order, axis=1) * gains).sum(axis=1)
    counts = hidden.sum(axis=1)
    return (found / gains.cumsum()[counts - 1])[counts > 0].mean() if counts.any() else np.nan


def slope(x: np.ndarray, y: np.ndarray) -> float:
    """The slope of the least-squares line of y on x."""
    return ((x - x.mean()) * y).mean() / x.var() if x.var() else np.nan


def correlation(x: np.ndarray, y: np.ndarray) -> float:
    return slope(x, y) * x.std() / y.std() if y.var() else np.nan
