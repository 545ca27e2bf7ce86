"""Differences, trends and shifts of estimates, their intervals, and which of them are clear."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from itemgraph.evaluation.intervals import ALPHA

LEAST_PERIODS_OF_A_TREND = 4
# By how many variances of a period a change within a period must fit better than one at its start.
WITHIN_A_PERIOD = 2
# The same for a shift against a steady change. Engines have many more figures that may do so by chance.
READERS_SHIFT = 3
ENGINES_SHIFT = 12


@dataclass(frozen=True)
class Estimate:
    """Arrays with a row for each figure and a column for each weighting. A value may be NaN.

    Attributes:
        freedom: the degrees of freedom of the variance.
        tries: each value is the best of so many, which its interval and its test allow for.
    """

    value: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray
    tries: int = 1

    @property
    def margin(self) -> np.ndarray:
        """Half the width of the 95% interval, by Student's t."""
        return stdtrit(self.freedom, 1 - ALPHA / 2 / self.tries) * np.sqrt(self.variance)

    @property
    def p_value(self) -> np.ndarray:
        return 2 * self.tries * stdtr(self.freedom, -np.abs(self.value) / np.sqrt(self.variance))


def weighted_sum(estimates: Sequence[Estimate], weights: np.ndarray) -> Estimate:
    """Of independent estimates, with Welch and Satterthwaite's degrees of freedom.

    `weights` has a row for each estimate, of one weight or of one for each figure.
    """
    weight = weights.reshape(len(estimates), -1, 1)
    value = weight * [estimate.value for estimate in estimates]
    variance = weight**2 * [estimate.variance for estimate in estimates]
    freedom = np.array([estimate.freedom for estimate in estimates])
    total = variance.sum(axis=0)
    return Estimate(value.sum(axis=0), total, total**2 / (variance**2 / freedom).sum(axis=0))


def difference(group: Estimate, versus: Estimate) -> Estimate:
    return weighted_sum([group, versus], np.array([1, -1]))


def moderated(periods: Sequence[Estimate]) -> list[Estimate]:
    """Periods of one size have like errors, so each takes half of its variance from the nearest two."""
    estimates = []
    for place, period in enumerate(periods):
        first = min(max(place - 1, 0), len(periods) - 3)
        nearest = [near for near in periods[first : first + 3] if near is not period]
        borrowed = [np.where(np.isnan(near.value), period.variance, near.variance) for near in nearest]
        variance = (period.variance + np.mean(borrowed, axis=0)) / 2
        # Not twice the freedom: the two periods of a step have lent to each other.
        estimates.append(Estimate(period.value, variance, 1.5 * period.freedom))
    return estimates


def trend(periods: Sequence[Estimate], times: Sequence[int]) -> Estimate:
    """How far the least-squares line rises from the first period to the last."""
    time = np.array(times) - np.mean(times)
    weights = (time[-1] - time[0]) * time / (time @ time)
    values = np.array([period.value for period in periods])
    return _with_scatter(periods, weights, _misfit_of_curve(values, times, degree=1), len(periods) - 2)


def shift(
    periods: Sequence[Estimate], times: Sequence[int], is_of_readers: np.ndarray
) -> tuple[Estimate, np.ndarray, np.ndarray]:
    """The mean of the periods after a change less that of those before, at the place that fits best.

    Returns that, each figure's period of the change, and whether the change looks like a shift at all: it
    does not if a steady change fits nearly as well, or if only the last period differs.
    """
    values = np.array([period.value for period in periods])
    count = len(periods)
    freedom = count - 3
    inner = range(1, count - 1)
    misfit = np.array([_misfit_of_change_within(values, place) for place in inner])
    noise = np.maximum(np.mean([period.variance for period in periods], axis=0), misfit.min(axis=0) / freedom)

    # A change between two periods fits both of them, and belongs to the later.
    at_start = np.array([_spread(values[:place]) + _spread(values[place:]) for place in range(1, count)])
    costs = np.minimum(at_start[:-1], misfit + WITHIN_A_PERIOD * noise)
    best = np.nansum(costs / noise, axis=2).argmin(axis=0)  # Both weightings of a share get one date.
    chosen = best, np.arange(len(best))
    # A steady change may bend, as a share does near 1.
    misfit_of_steady = _misfit_of_curve(values, times, degree=min(2, freedom))
    lead = np.where(is_of_readers, READERS_SHIFT, ENGINES_SHIFT)[:, None] * noise
    is_sudden = misfit[chosen] + lead < misfit_of_steady
    lasts = costs[chosen] < at_start[-1]

    place = best + 1
    order = np.arange(count)[:, None]
    weights = (order > place) / (count - 1 - place) - (order < place) / place
    estimate = _with_scatter(periods, weights, misfit[chosen], freedom)
    return replace(estimate, tries=len(inner)), place, is_sudden & lasts


def _with_scatter(
    periods: Sequence[Estimate], weights: np.ndarray, misfit: np.ndarray, freedom: int
) -> Estimate:
    """A weighted sum of periods. Any scatter that their users do not explain adds to its variance."""
    total = weighted_sum(periods, weights)
    variance = misfit / freedom * np.reshape((weights**2).sum(axis=0), (-1, 1))
    excess = np.maximum(variance - total.variance, 0)
    scatter = Estimate(np.zeros_like(excess), excess, np.full_like(excess, freedom))
    return weighted_sum([total, scatter], np.ones(2))


def _spread(values: np.ndarray) -> np.ndarray:
    """The sum of the squares about the mean. A misfit is such a sum about a fitted shape."""
    return len(values) * values.var(axis=0)


def _misfit_of_curve(values: np.ndarray, times: Sequence[int], degree: int) -> np.ndarray:
    basis, _ = np.linalg.qr(np.vander(np.array(times, float), degree + 1))
    fitted = np.tensordot(basis @ basis.T, values, 1)
    return ((values - fitted) ** 2).sum(axis=0)


def _misfit_of_change_within(values: np.ndarray, place: int) -> np.ndarray:
    """One level before this period and another after it. The period itself may lie anywhere between."""
    before = values[:place]
    after = values[place + 1 :]
    low, high = np.sort([before.mean(axis=0), after.mean(axis=0)], axis=0)
    overshoot = values[place] - np.clip(values[place], low, high)
    return _spread(before) + _spread(after) + overshoot**2


def holm_corrected(p_values: np.ndarray) -> np.ndarray:
    """Rejecting where these are at most 5% gives a chance of 5% that any is rejected wrongly. NaN is no test.

    >>> holm_corrected(np.array([0.02, 0.015, np.nan, 0.2])).tolist()
    [0.045, 0.045, nan, 0.2]
    """
    order = np.argsort(p_values, axis=None)  # NaN comes last.
    tests_left = np.count_nonzero(~np.isnan(p_values)) - np.arange(p_values.size)
    corrected = np.empty(p_values.shape)
    corrected.flat[order] = np.maximum.accumulate(p_values.flat[order] * tests_left)
    return np.minimum(corrected, 1)
