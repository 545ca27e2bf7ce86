"""Values with their 95% intervals, and whether a difference is more than chance."""

from dataclasses import dataclass

import numpy as np
import scipy

ALPHA = 0.05  # The chance of calling a difference clear where there is none.
Z = 1.959963984540054  # The normal quantile of a 95% interval.
ROUNDING = 1e-9  # A difference below this is the floats' doing.


@dataclass(frozen=True)
class Value:
    """A figure, with its interval unless it is exact; or None, with the reason."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


def undefined(reason: str) -> Value:
    return Value(None, reason=reason)


def effective_size(weights: np.ndarray) -> float:
    """How many equal weights these are worth (Kish, 1965).

    >>> effective_size(np.array([3, 1, 1, 1]))
    3.0
    """
    return float(weights.sum() ** 2 / np.square(weights, dtype=float).sum())


def wilson(parts: np.ndarray, wholes: np.ndarray) -> Value:
    """The parts' share of the wholes, with Wilson's interval at the wholes' effective size."""
    share = float(np.clip(parts.sum() / wholes.sum(), 0, 1))
    spread = Z**2 / effective_size(wholes)
    centre = (share + spread / 2) / (1 + spread)
    reach = np.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Value(share, float(np.clip(centre - reach, 0, share)), float(np.clip(centre + reach, share, 1)))


def residuals(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """How far each unit, such as a source or a user, pulls the parts' share of the wholes."""
    total = wholes.sum()
    return (parts - wholes * parts.sum() / total) / total


def margin(pulls: np.ndarray, size: float, comparisons: int = 1) -> float:
    """Half the width of Student's interval, from the `residuals` of units that are worth `size` equal ones.

    With several `comparisons`, it is widened so that all hold at once (Bonferroni).
    """
    if size < 2:
        return np.inf
    standard_error = np.sqrt(np.square(pulls).sum() * size / (size - 1))
    return float(scipy.special.stdtrit(size - 1, 1 - ALPHA / 2 / comparisons) * standard_error)


def is_clear(difference: float, pulls: np.ndarray, size: float, comparisons: int) -> bool:
    """Whether a difference is more than chance, as one of several comparisons."""
    # A few units that all agree show no spread, though a run of heads would give as much.
    could_be_luck = 0.5 ** (size - 1) > ALPHA
    return not could_be_luck and abs(difference) > margin(pulls, size, comparisons) + ROUNDING
