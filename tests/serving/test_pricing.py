import numpy as np
import pytest
from scipy import optimize, sparse

from itemgraph.serving.limits import Limits, weightings
from itemgraph.serving.pricing import Problem, best_choice
from itemgraph.serving.pricing_kernels import COUNTED, PairArrays

LIMITS = [
    Limits(max_popularity=0.3),
    Limits(max_popularity=0.2, weight="traffic"),
    Limits(max_confirmation=0.25),
    Limits(min_widening=0.95),
    Limits(max_popularity=0.3, max_confirmation=0.3),
    Limits(max_popularity=0.3, max_confirmation=0.3, min_widening=0.95),
]


def random_case(seed, n=40, offered=14, k=3):
    """Chances favour popular targets and the source's own category, so that every limit costs clicks."""
    rng = np.random.default_rng(seed)
    views = np.sort(np.ceil(300 / np.arange(1, n + 1) ** 0.8 * rng.uniform(0.7, 1.3, n)))[::-1]
    category = rng.integers(0, 4, n)  # The last stands for none.
    source = np.repeat(np.arange(n), offered)
    steps = [np.append(1, 2 + rng.choice(n - 2, offered - 1, replace=False)) for _ in range(n)]
    target = (source + np.concatenate(steps)) % n
    categorised = (category[source] < 3) & (category[target] < 3)
    same = categorised & (category[source] == category[target])
    odds = (views[target] * (1 + 3 * same) * rng.lognormal(0, 0.8, len(source))).reshape(n, -1)
    gain = views[source] * (odds / odds.sum(axis=1, keepdims=True)).ravel()
    counts = np.column_stack([target < n / 5, same, categorised]).astype(np.float32)
    assert counts.shape[1] == COUNTED  # The kernels check no bounds.
    pinned = np.arange(len(source)) == rng.integers(len(source))
    reserved = np.roll(np.arange(n) * offered, 1)
    menu = PairArrays(
        np.arange(n + 1) * offered, target.astype(np.int32), gain, counts, pinned, reserved, k, n
    )
    return menu, {"items": np.ones(n), "traffic": views}


def optimum(menu, weights, limits):
    """By an integer program, with a variable for each pair and one for whether each item is listed."""
    n, pairs = menu.nodes, len(menu.target)
    source = np.repeat(np.arange(n), np.diff(menu.start))
    head, same, categorised = menu.counts.T.astype(float)
    rows = [(np.hstack([np.eye(n)[source].T, np.zeros((n, n))]), menu.k, menu.k)]
    rows.append((np.hstack([np.eye(n)[menu.target].T, -np.eye(n)]), 0, np.inf))
    rows.append((np.append(np.zeros(pairs), np.ones(n)), n * (limits.min_widening or 0), np.inf))
    for weight in weightings(limits.weight):
        for limit, part, whole in (
            (limits.max_popularity, head, 1),
            (limits.max_confirmation, same, categorised),
        ):
            if limit is not None:
                rows.append(
                    (np.pad(weights[weight][source] * (part - limit * whole), (0, n)), -np.inf, -1e-3)
                )
    result = optimize.milp(
        -np.pad(menu.gain, (0, n)),
        integrality=np.arange(pairs + n) < pairs,
        bounds=optimize.Bounds(np.pad(menu.pinned, (0, n)), 1),
        constraints=[
            optimize.LinearConstraint(sparse.csr_array(np.atleast_2d(a)), *ends) for a, *ends in rows
        ],
        options={"mip_rel_gap": 1e-3},
    )
    return -result.mip_dual_bound


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("limits", LIMITS)
def test_priced_lists_are_full_and_within_a_hundredth_of_the_optimum(limits, seed):
    menu, weights = random_case(seed, n=20, offered=12)
    problem = Problem(menu, weights, limits)
    choice = best_choice(problem)
    chosen = choice.state > 0
    assert (chosen.reshape(menu.nodes, -1).sum(axis=1) == menu.k).all()
    assert chosen[menu.pinned].all()
    assert not limits.shortfall(problem.bias(choice))
    assert 0.99 <= menu.gain[chosen].sum() / optimum(menu, weights, limits) <= 1 + 1e-9


def test_every_item_can_be_listed_even_in_lists_of_one():
    menu, weights = random_case(0, k=1)
    menu.pinned[:] = False
    chosen = best_choice(Problem(menu, weights, Limits(min_widening=1))).state > 0
    assert sorted(menu.target[chosen]) == list(range(menu.nodes))


def test_limits_that_cannot_be_met_leave_the_lists_full():
    menu, weights = random_case(0)
    limits = Limits(max_popularity=0, min_widening=1)
    problem = Problem(menu, weights, limits)
    choice = best_choice(problem)
    assert np.count_nonzero(choice.state) == menu.nodes * menu.k
    assert 0 < limits.shortfall(problem.bias(choice)) < 0.15
