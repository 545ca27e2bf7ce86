"""The lists with the most expected clicks within limits on bias, found by putting a price on each limit.

A limit on a share is linear in the pairs that are chosen. So, at a price for each limit, every source just
takes its k best pairs by gain less price: this is the problem's Lagrangian. Cutting planes find the prices at
which the limits only just hold, and swaps then spend what is left of them. Prices never shorten a list.

Crowding is a sum of squares, so its price is taken off the gains first: see `charge_for_crowding`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from scipy import sparse

from itemgraph.serving import pricing_kernels as kernels
from itemgraph.serving.limits import CONFIRMATION, POPULARITY, ROUNDING, Bias, Limits, weightings
from itemgraph.serving.pricing_kernels import CATEGORISED, COUNTED, HEAD, SAME, PairArrays

HIGHEST_PRICE = 1e7  # In multiples of all the expected clicks, for a whole share.
TOLERANCE = 3e-4  # Of the expected clicks.
GOOD_ENOUGH = 0.005  # Of the most that any lists could gain.
MOST_CUTS = 80
MOST_RAISES = 24


@dataclass(frozen=True, eq=False)
class Choice:
    """Some of a problem's pairs.

    Attributes:
        state: what became of each pair.
        prices: sources x COUNTED, in the units of the gains.
        tallies: each source's counts, and last its gain.
        exposure: how many lists hold each item.
        excess: how far each limit on a share is passed. At most 0 is within it.
    """

    state: np.ndarray
    prices: np.ndarray
    tallies: np.ndarray
    exposure: np.ndarray
    excess: np.ndarray

    @property
    def gain(self) -> float:
        return float(self.tallies[:, COUNTED].sum())

    @property
    def violation(self) -> float:
        return float(np.maximum(self.excess, 0).sum())

    def rank(self) -> tuple[float, float]:
        """The better of two choices has the lower rank."""
        return self.violation, -self.gain


@dataclass(frozen=True, eq=False)
class Problem:
    """Some sources' pairs, and the limits within which to choose from them.

    Attributes:
        weights: what each source weighs, under "items" and under "traffic".
        margin: how far inside a limit to stay, so that no rounding puts a share past it.
    """

    pairs: PairArrays
    weights: dict[str, np.ndarray]
    limits: Limits
    margin: float = ROUNDING

    def bias(self, choice: Choice) -> Bias:
        def share(weight: str, part: np.ndarray, whole: np.ndarray) -> float | None:
            by_place = self._by_place(weight)
            total = (by_place * whole).sum()
            return float((by_place * part).sum() / total) if total else None

        tallies = choice.tallies
        return Bias(
            share("items", tallies[:, HEAD], self._lengths),
            share("traffic", tallies[:, HEAD], self._lengths),
            share("items", tallies[:, SAME], tallies[:, CATEGORISED]),
            share("traffic", tallies[:, SAME], tallies[:, CATEGORISED]),
            self.nodes_listed(choice.exposure) / self.pairs.nodes,
        )

    def choice_at(self, limit_prices: np.ndarray) -> Choice:
        """Each source's best pairs at a price for each limit on a share, widened as far as is asked."""
        prices = np.zeros((len(self._lengths), COUNTED))
        for price, usage in zip(limit_prices, self.usage, strict=True):
            prices += price * usage
        state = np.empty(len(self.pairs.target), np.int8)
        kernels.choose(self.pairs, prices, state)
        choice = self.tallied(state, prices)
        if self.nodes_listed(choice.exposure) >= self.nodes_wanted:
            return choice
        kernels.widen(self.pairs, prices, self._offers, self.nodes_wanted, state, choice.exposure)
        return self.tallied(state, prices)

    def tallied(self, state: np.ndarray, prices: np.ndarray) -> Choice:
        tallies = np.zeros((len(self._lengths), COUNTED + 1))
        exposure = np.zeros(len(self.pairs.reserved), np.int64)
        kernels.tally(self.pairs, state, tallies, exposure)
        excess = np.einsum("lsc,sc->l", self.usage, tallies[:, :COUNTED]) - self._budgets
        return Choice(state, prices, tallies, exposure, excess)

    def slack(self, choice: Choice) -> np.ndarray:
        """What is left of each limit on a share, and how many nodes may cease to be listed."""
        left = np.append(
            -choice.excess - ROUNDING / 100, self.nodes_listed(choice.exposure) - self.nodes_wanted
        )
        return np.maximum(left, 0)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.minimum(np.diff(self.pairs.start), self.pairs.k)

    def _by_place(self, weight: str) -> np.ndarray:
        """What one place in each source's list weighs. All places together weigh 1."""
        weights = self.weights[weight] * (self._lengths > 0)
        return weights / (weights.sum() or 1) / np.maximum(self._lengths, 1)

    @cached_property
    def _shares(self) -> list[tuple[str, str, float]]:
        """The limits on shares, each as its metric, its weighting and the most to allow."""
        return [
            (metric, weight, max(limit - self.margin, 0))
            for metric, limit in self.limits.by_metric.items()
            if metric in (POPULARITY, CONFIRMATION) and limit < 1
            for weight in weightings(self.limits.weight)
        ]

    @cached_property
    def usage(self) -> np.ndarray:
        """Limits x sources x COUNTED: how much of each limit's budget one count uses."""
        usage = np.zeros((len(self._shares), len(self._lengths), COUNTED))
        for by_source, (metric, weight, most) in zip(usage, self._shares, strict=True):
            if metric == POPULARITY:
                by_source[:, HEAD] = self._by_place(weight)
            else:  # same / categorised <= most
                by_source[:, SAME] = self._by_place(weight)
                by_source[:, CATEGORISED] = -most * self._by_place(weight)
        return usage

    @cached_property
    def _budgets(self) -> np.ndarray:
        return np.array([most if metric == POPULARITY else 0.0 for metric, _, most in self._shares])

    @cached_property
    def nodes_wanted(self) -> int:
        """How many nodes must be listed somewhere."""
        return math.ceil((self.limits.min_widening or 0) * self.pairs.nodes - 1e-9)

    def nodes_listed(self, exposure: np.ndarray) -> int:
        return int(np.count_nonzero(exposure[: self.pairs.nodes]))

    @cached_property
    def _offers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs by target, as `kernels.widen` takes them."""
        pairs = self.pairs
        positions = np.arange(len(pairs.target))
        by_target = sparse.csr_array(
            (positions, pairs.target, pairs.start), (len(self._lengths), len(pairs.reserved))
        )
        by_target = by_target.tocsc()
        row_of = np.repeat(np.arange(len(self._lengths)), np.diff(pairs.start))
        return by_target.indptr.astype(np.int64), by_target.data, row_of


def best_choice(problem: Problem) -> Choice:
    """The most gain within the limits; or, where they cannot be met, the nearest to them."""
    free = problem.choice_at(np.zeros(len(problem.usage)))
    if not free.violation:
        return _with_slack_spent(problem, free) if problem.nodes_wanted else free
    choice, most_gain = _by_cutting_planes(problem, free)
    if choice.violation or most_gain - choice.gain > GOOD_ENOUGH / 2 * abs(most_gain):
        return _with_slack_spent(problem, choice)
    return choice


def _by_cutting_planes(problem: Problem, free: Choice) -> tuple[Choice, float]:
    """A choice, and a gain that no choice within the limits exceeds.

    Each choice bounds the Lagrangian by a plane. The next prices are the lowest point above all.
    """
    unit = float(np.abs(problem.pairs.gain[free.state != kernels.LEFT_OUT]).sum()) or 1.0
    least_gain = float(np.minimum(problem.pairs.gain, 0).sum())
    planes = [(free.gain / unit, free.excess)]
    nearest = free
    prices = np.zeros(len(free.excess))
    least_bound = math.inf
    for _ in range(MOST_CUTS):
        trial_prices, floor = _lowest_point(planes)
        choice = problem.choice_at(unit * trial_prices)
        nearest = min(nearest, choice, key=Choice.rank)
        planes.append((choice.gain / unit, choice.excess))
        bound = choice.gain / unit - (trial_prices * choice.excess).sum()
        if bound < least_bound:
            least_bound = bound
            prices = trial_prices
        if least_bound - floor < TOLERANCE * max(abs(floor), 0.01):
            break
    if least_bound * unit < least_gain and nearest.violation:  # No mix of choices is within the limits.
        return nearest, least_bound * unit
    if not nearest.violation and nearest.gain / unit > least_bound - 2 * TOLERANCE:
        return nearest, least_bound * unit

    # At the best prices a source or two may fall either way, so those of the passed limits rise a little.
    for step in 0.003 * 1.6 ** np.arange(MOST_RAISES):
        choice = problem.choice_at(unit * prices)
        if not choice.violation:
            break
        prices = prices + (choice.excess > 0) * step * np.maximum(prices, 0.01 * prices.max() + 1e-9)
    return min(nearest, choice, key=Choice.rank), least_bound * unit


def _lowest_point(planes: list[tuple[float, np.ndarray]]) -> tuple[np.ndarray, float]:
    """The prices at which the highest of `gain - prices . excess` is least, and that height."""
    gains = np.array([gain for gain, _ in planes])
    excesses = np.array([excess for _, excess in planes])
    limits = excesses.shape[1]
    # No variable is whole, so this is `linprog`, with less overhead.
    result = scipy.optimize.milp(
        [0] * limits + [1],
        constraints=scipy.optimize.LinearConstraint(
            np.column_stack([excesses, np.ones(len(planes))]), lb=gains
        ),
        bounds=scipy.optimize.Bounds([0] * limits + [-np.inf], [HIGHEST_PRICE] * limits + [np.inf]),
        options={"presolve": False},
    )
    return np.maximum(result.x[:-1], 0), result.fun


def _with_slack_spent(problem: Problem, choice: Choice) -> Choice:
    """After single swaps that gain and keep the limits, those that gain most for their price first."""
    worth = np.zeros(len(choice.prices))
    rows = np.arange(len(worth))
    for _ in range(problem.pairs.k):
        state = choice.state.copy()
        exposure = choice.exposure.copy()
        arguments = problem.pairs, choice.prices, problem.usage, problem.slack(choice)
        kernels.spend(*arguments, rows, state, exposure, worth, True)  # Only looks.
        rows = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
        kernels.spend(*arguments, rows, state, exposure, worth, False)
        before = choice.gain
        choice = problem.tallied(state, choice.prices)
        if choice.gain - before <= TOLERANCE * abs(before):
            break
    return choice
