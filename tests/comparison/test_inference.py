"""The statistics of a comparison, against scipy and plain loops."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from itemgraph import build_graph, read_log
from itemgraph.common.workers import local_workers
from itemgraph.comparison.groups import Group, Size, thinned
from itemgraph.comparison.inference import Estimate, difference, holm_corrected, moderated, shift, trend
from itemgraph.comparison.measuring import Figure, Measurer, effective_items, homogenisation
from itemgraph.comparison.results import Change
from itemgraph.comparison.running import breaks, parse_rule
from itemgraph.similarity.options import ListOptions


def estimate(value, variance, freedom=10):
    return Estimate(*(np.array([[float(one)]]) for one in (value, variance, freedom)))


def test_a_difference_has_welchs_interval():
    rng = np.random.default_rng(0)
    samples = rng.normal(1, 1, 11), rng.normal(0, 3, 8)
    found = difference(*(estimate(one.mean(), stats.sem(one) ** 2, len(one) - 1) for one in samples))
    expected = stats.ttest_ind(*samples, equal_var=False).confidence_interval()
    assert [(found.value - found.margin).item(), (found.value + found.margin).item()] == pytest.approx(
        list(expected)
    )
    assert found.p_value.item() == pytest.approx(stats.ttest_ind(*samples, equal_var=False).pvalue)


def test_a_trend_is_as_uncertain_as_its_periods_or_their_scatter():
    places = [0, 1, 2, 5, 6]
    values = [0.1, 0.4, 0.2, 0.5, 0.9]
    line = stats.linregress(places, values)
    scattered = trend([estimate(value, 1e-9) for value in values], places)
    assert [scattered.value.item(), scattered.variance.item() ** 0.5] == pytest.approx(
        [6 * line.slope, 6 * line.stderr]
    )
    noisy = trend([estimate(value, 4) for value in values], places)
    assert noisy.variance.item() == pytest.approx(36 * 4 / (5 * np.var(places)))


def shifts_of(levels, error=0.02, series=400, is_of_readers=True):
    """For many series about these levels: whether a shift is found, and where. Errors are those of halves."""
    values = np.array(levels)[:, None, None] + np.random.default_rng(0).normal(
        0, error / 2**0.5, (len(levels), series, 1)
    )
    periods = [Estimate(one, np.full_like(one, error**2), np.full_like(one, 10)) for one in values]
    found, place, looks_like_one = shift(periods, range(len(levels)), np.full(series, is_of_readers))
    return (looks_like_one & (found.p_value < 0.05)).ravel(), place


@pytest.mark.parametrize("share_changed", [1, 0.75, 0.5])
def test_a_shift_is_dated_to_its_period(share_changed):
    is_found, place = shifts_of([0.45] * 4 + [0.45 + 0.15 * share_changed] + [0.6] * 3)
    assert np.mean(is_found & (place == 4)) > 0.9


@pytest.mark.parametrize(
    "levels",
    [
        [0.45] * 8,
        np.linspace(0.45, 0.6, 8),
        np.linspace(0, 0.7, 8) ** 2,
        [0.45] * 7 + [0.7],
        [0.45] * 4 + [0.7] + [0.45] * 3,
    ],
    ids=["flat", "drift", "curve", "only the last", "spike"],
)
def test_what_is_no_shift(levels):
    assert shifts_of(levels)[0].mean() <= 0.05


def test_the_many_figures_of_engines_together_seldom_take_a_drift_for_a_shift():
    is_found, _ = shifts_of(np.linspace(0.45, 0.55, 8), series=4800, is_of_readers=False)
    assert is_found.reshape(100, 48).any(axis=1).mean() <= 0.05


@pytest.mark.parametrize(
    ("rule", "clear", "is_broken"),
    [("<=0", True, True), ("<=0", False, False), ("<=0.02", True, False), (">=0.1", False, True)],
)
def test_a_rule_is_broken_by_what_is_clear_or_by_the_lack_of_a_change_that_it_demands(rule, clear, is_broken):
    change = Change(0.03, 0.01, 0.05, clear)
    assert breaks(change, parse_rule(f"readers.confirmation{rule}", [], [1])) == is_broken


def test_a_shifts_interval_allows_for_the_search_and_the_scatter():
    values = [0.1, 0.3, 0.2, 0.6, 0.9, 1.1, 0.8]
    found, place, _ = shift([estimate(value, 1e-12) for value in values], range(7), np.array([True]))
    expected = stats.ttest_ind(values[4:], values[:3]).confidence_interval(1 - 0.05 / 5)
    assert place.item() == 3
    assert (found.value - found.margin).item() == pytest.approx(expected.low)


def test_a_period_takes_half_of_its_variance_from_the_nearest_two():
    periods = moderated([estimate(1, 2, 5), estimate(1, 4), estimate(1, 8), estimate(np.nan, 100)])
    assert [one.variance.item() for one in periods[:3]] == [4, 4.5, 7]
    assert periods[0].freedom.item() == 7.5


@pytest.mark.parametrize("window", [None, 7])
def test_effective_items_match_a_count_of_pairs(window):
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"user": rng.integers(12, size=200), "item": rng.integers(9, size=200)})
    events["time"] = 1_704_067_200 + np.arange(200)
    before = events.groupby("user")["item"].shift()
    clicks = events[before.notna() & (before != events["item"])]
    clicks = clicks.assign(window=(clicks["time"] - clicks["time"].min()) // (window or 200))
    pairs = clicks.merge(clicks, on="window").query("user_x != user_y")
    found = effective_items(read_log(events), window and window * 10**9, local_workers())
    assert found == pytest.approx(1 / (pairs["item_x"] == pairs["item_y"]).mean())


def test_holm_stops_at_the_first_test_that_fails():
    corrected = holm_corrected(np.array([[0.022, 0.001], [0.02, 0.021]]))
    assert corrected == pytest.approx(np.array([[0.06, 0.004], [0.06, 0.06]]))


def test_readers_metrics_match_loops():
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"user": np.arange(240) // 4, "item": rng.zipf(1.5, 240) % 12, "time": range(240)})
    log = read_log(events.assign(category=events["item"] % 5))
    measurer = Measurer([], [1], ListOptions(), 0, 4, None, None)
    values = measurer.measure(log, local_workers())[:, 0]
    found = {figure.metric: value for figure, value in zip(measurer.figures[1:4], values[1:], strict=False)}
    seen = events.groupby("user")["item"].agg(set).tolist()
    views = events["item"].value_counts().to_numpy()
    assert found == pytest.approx(
        {
            "categories_per_reader": np.mean([len({item % 5 for item in items}) for items in seen]),
            "homogenisation": np.mean([len(a & b) / len(a | b) for a, b in combinations(seen, 2)]),
            "view_gini": np.abs(views[:, None] - views).sum() / (2 * len(views) * views.sum()),
        }
    )


def test_homogenisation_of_many_readers_is_that_of_all_pairs():
    # One item each out of ten: two readers share theirs one time in ten.
    items = np.random.default_rng(0).integers(0, 10, (5000, 1))
    assert homogenisation(items) == pytest.approx(0.1, abs=0.003)


@pytest.mark.parametrize("options", [{}, {"min_views": 4}])
@pytest.mark.parametrize("wanted", [500, 6000])
def test_thinning_reaches_its_size_by_whole_users(options, wanted):
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(1500), np.minimum(rng.zipf(1.7, 1500) + 1, 120))
    events = pd.DataFrame({"user": user, "item": rng.zipf(1.3, len(user)) % 400, "time": range(len(user))})
    log = read_log(events, **options)
    workers = local_workers()
    view, reached = thinned(Group("all", lambda: log, Size.of(log, workers)), wanted, 0, workers)
    assert build_graph(view).log["transitions"] == reached == pytest.approx(wanted, rel=0.01)


def test_a_groups_variance_is_that_of_one_half_of_its_users():
    item = np.random.default_rng(0).zipf(1.5, 400) % 30
    log = read_log(pd.DataFrame({"user": np.arange(400) // 4, "item": item, "time": range(400)}))

    def gini(views):
        return np.abs(views[:, None] - views).sum() / (2 * len(views) * views.sum())

    halves = [[gini(half.views) for half in log.halves(split)] for split in (1, 2, 3)]
    measurer = Measurer([], [1], ListOptions(), 0, 2, None, None)
    found = measurer.estimate(log, 3, local_workers(), lambda _: None)
    place = measurer.figures.index(Figure("readers", None, "view_gini"))
    assert found.variance[place, 0] == pytest.approx(np.var(halves, axis=1, ddof=1).mean())
