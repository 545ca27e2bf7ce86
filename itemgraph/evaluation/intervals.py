"""Values with their 95% intervals, and whether a difference is more than chance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

ALPHA = 0.05  # The chance of calling a difference clear where there is none.
Z = 1.959963984540054  # The normal quantile of a 95% interval.
LARGEST_EXPONENT = 50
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


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, how far each unit pulls it, and how many equal units they are worth.

    Figures of the same units are compared unit by unit, so their difference has a paired interval.
    """

    value: float
    pulls: np.ndarray
    size: float

    @classmethod
    def of(cls, parts: np.ndarray, wholes: np.ndarray) -> Estimate:
        """The parts' share of the wholes. It is rounded, so that the order of the sums does not show."""
        return cls(
            round(float(parts.sum() / wholes.sum()), 12), residuals(parts, wholes), effective_size(wholes)
        )

    def also_by(self, other: Estimate) -> Estimate:
        """With the doubt that other units add, such as days beside users. A single unit tells of none."""
        pulls = np.concatenate([self.pulls, other.pulls])
        return Estimate(self.value, pulls, self.size if other.size < 2 else min(self.size, other.size))

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.pulls - other.pulls, min(self.size, other.size))

    def __truediv__(self, other: Estimate) -> Estimate:
        ratio = self.value / other.value
        return Estimate(ratio, (self.pulls - ratio * other.pulls) / other.value, min(self.size, other.size))

    def inverse(self) -> Estimate:
        return Estimate(1 / self.value, -self.pulls / self.value**2, self.size)

    def interval(
        self, lowest: float = -np.inf, highest: float = np.inf, comparisons: int = 1
    ) -> tuple[float | None, float | None]:
        """Student's, within the possible values. There is none from a single unit."""
        reach = margin(self.pulls, self.size, comparisons)
        if reach == np.inf:
            return None, None
        return round(max(self.value - reach, lowest), 12), round(min(self.value + reach, highest), 12)

    def ratio_interval(self) -> tuple[float | None, float | None]:
        """For a positive figure, whose doubt is a factor rather than a distance."""
        reach = margin(self.pulls, self.size) / self.value
        if reach == np.inf:
            return None, None
        factor = float(np.exp(min(reach, LARGEST_EXPONENT)))
        return round(self.value / factor, 9), round(self.value * factor, 9)

    @property
    def standard_error(self) -> float:
        return float(np.sqrt(np.square(self.pulls).sum()))

    def is_clear(self, comparisons: int) -> bool:
        """Whether this difference is more than chance, as one of several comparisons."""
        # A few units that all agree show no spread, though a run of heads would give as much.
        could_be_luck = 0.5 ** (self.size - 1) > ALPHA
        return not could_be_luck and abs(self.value) > margin(self.pulls, self.size, comparisons) + ROUNDING

    @property
    def p(self) -> float:
        """The chance of a difference this far from 0 where there is none, by Student's test.

        It is never below that of all units agreeing by luck.
        """
        if self.size < 2 or abs(self.value) <= ROUNDING:
            return 1.0
        spread = max(self.standard_error, ROUNDING) * np.sqrt(self.size / (self.size - 1))
        by_student = 2 * scipy.special.stdtr(self.size - 1, -abs(self.value) / spread)
        return float(f"{max(by_student, 0.5 ** (self.size - 1)):.6g}")
