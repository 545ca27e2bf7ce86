"""A softmax over each source's candidates and "none of these", fitted by Newton's method."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

RIDGE = 3.0  # In clicks, on features scaled to a spread of 1.
MOST_STEPS = 50
HIGHEST_LOGIT = 500  # Its odds still fit a float64.
TOLERANCE = 1e-5  # Of the loss of one click.

_BLAS_SETTING = threading.Lock()  # It holds for the whole process, so one fit at a time changes it.


@dataclass(frozen=True, eq=False)
class Examples:
    """Candidates, and the clicks that followed.

    Attributes:
        features: pairs x features, one source's pairs after another's.
        lengths: how many pairs each source has.
        clicks: how often each pair was clicked.
        totals: each source's clicks, with those on none of its candidates.
    """

    features: np.ndarray
    lengths: np.ndarray
    clicks: np.ndarray
    totals: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        columns = zip(*((one.features, one.lengths, one.clicks, one.totals) for one in parts), strict=True)
        return cls(*map(np.concatenate, columns))


def chances(logits: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's chance, and the log of each source's sum of odds. "None of these" has a logit of 0.

    >>> chances(np.log([1, 2, 1]), np.array([2, 1]))[0].tolist()
    [0.25, 0.5, 0.5]
    """
    odds = np.exp(np.minimum(logits, HIGHEST_LOGIT, dtype=np.float64))
    sums = 1 + np.bincount(np.repeat(np.arange(len(lengths)), lengths), odds, len(lengths))
    return odds / np.repeat(sums, lengths), np.log(sums)


def fit(examples: Examples) -> np.ndarray:
    """The weights under which the clicks are likeliest, with a slight pull towards 0."""
    # BLAS's threads wait for each other, which on a busy machine makes these products ten times slower.
    with _BLAS_SETTING, threadpool_limits(1, "blas"):
        return _by_newtons_method(examples)


def _by_newtons_method(examples: Examples) -> np.ndarray:
    features = examples.features
    ridge = RIDGE * _variances(features) + 1e-3
    pairs = np.arange(len(features))
    starts = np.append(0, np.cumsum(examples.lengths))
    totals_by_pair = np.repeat(examples.totals, examples.lengths)

    def loss_of(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # Capped for the clicks as for the odds, or a wild step would seem to lower the loss without end.
        logits = np.minimum(features @ weights.astype(features.dtype), HIGHEST_LOGIT)
        chance, log_sums = chances(logits, examples.lengths)
        loss = (examples.totals * log_sums).sum() - (examples.clicks * logits).sum()
        return float(loss + ridge @ weights**2 / 2), chance

    weights = np.zeros(features.shape[1])
    loss, chance = loss_of(weights)
    for _ in range(MOST_STEPS):
        expected = chance * totals_by_pair
        gradient = (expected - examples.clicks).astype(features.dtype) @ features + ridge * weights
        means = sparse.csr_array((chance.astype(features.dtype), pairs, starts)) @ features
        hessian = _gram(features, expected) - _gram(means, examples.totals) + np.diag(ridge)
        step = np.linalg.solve(hessian, gradient)
        if abs(gradient @ step) < TOLERANCE * examples.totals.sum():
            break
        for size in 0.5 ** np.arange(20):
            new_loss, new_chance = loss_of(weights - size * step)
            if new_loss < loss:
                break
        else:
            break
        weights = weights - size * step
        loss = new_loss
        chance = new_chance
    return weights


def _variances(rows: np.ndarray) -> np.ndarray:
    """Of each column, in float64 but without a copy of all rows."""
    means = rows.mean(axis=0, dtype=np.float64)
    squares = np.einsum("rc,rc->c", rows, rows, dtype=np.float64)
    return np.maximum(squares / len(rows) - means**2, 0)


def _gram(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum of each row's outer product, in float64 but without a copy of all rows."""
    total = np.zeros((rows.shape[1], rows.shape[1]))
    for first in range(0, len(rows), 2048):
        block = rows[first : first + 2048] * np.sqrt(weights[first : first + 2048, np.newaxis])
        total += block.T @ block
    return total
