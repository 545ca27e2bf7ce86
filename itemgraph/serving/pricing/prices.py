"""The search for the prices at which the limits only just hold."""

import math

import numpy as np
import scipy

from itemgraph.serving.pricing import kernels
from itemgraph.serving.pricing.problem import Choice, Problem

HIGHEST_PRICE = 1e7  # In multiples of all the expected clicks, for a whole share.
TOLERANCE = 3e-4  # Of the expected clicks.
GOOD_ENOUGH = 0.005  # Of the most that any lists could gain.
MOST_CUTS = 80
MOST_RAISES = 24


def choice_by_prices(problem: Problem) -> tuple[Choice, float]:
    """A choice, and a gain that no choice within the limits exceeds."""
    free = problem.choice_at(np.zeros(len(problem.usage)))
    if not free.violation:
        choice = _with_slack_spent(problem, free) if problem.nodes_wanted else free
        return choice, free.gain
    choice, most_gain = _by_cutting_planes(problem, free)
    if choice.violation or most_gain - choice.gain > GOOD_ENOUGH / 2 * most_gain:
        choice = _with_slack_spent(problem, choice)
    return choice, most_gain


def _by_cutting_planes(problem: Problem, free: Choice) -> tuple[Choice, float]:
    """Each choice bounds the Lagrangian by a plane. The next prices are the lowest point above all."""
    unit = free.gain or 1.0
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
    if least_bound < 0 and nearest.violation:  # No mix of choices is within the limits.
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
    for _ in range(problem.menu.k):
        state = choice.state.copy()
        exposure = choice.exposure.copy()
        arguments = problem.menu, choice.prices, problem.usage, problem.slack(choice)
        kernels.spend(*arguments, rows, state, exposure, worth, True)  # Only looks.
        rows = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
        kernels.spend(*arguments, rows, state, exposure, worth, False)
        before = choice.gain
        choice = problem.tallied(state, choice.prices)
        if choice.gain - before <= TOLERANCE * before:
            break
    return choice
