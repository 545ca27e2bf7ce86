"""The statistics of a comparison, against scipy and plain loops."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from itemgraph import build_graph, read_log
from itemgraph.common.workers import local_workers
from itemgraph.comparison.groups import Group, Size, thinned
from itemgraph.comparison.inference import clear_ones, difference, holm, margin, trend
from itemgraph.comparison.measuring import SPLITS, Estimate, Measurer, Quantity, Readings, reader_metrics
from itemgraph.comparison.running import check_rules, parse_rule
from itemgraph.similarity.options import ListOptions


def estimate(value, variance, freedom=10):
    return Estimate(*(np.array([float(one)]) for one in (value, variance, freedom)))


def test_a_difference_has_welchs_interval():
    rng = np.random.default_rng(0)
    samples = rng.normal(1, 1, 11), rng.normal(0, 3, 8)
    found = difference(*(estimate(one.mean(), stats.sem(one) ** 2, len(one) - 1) for one in samples))
    expected = stats.ttest_ind(*samples, equal_var=False).confidence_interval()
    assert [*(found.value - margin(found)), *(found.value + margin(found))] == pytest.approx(list(expected))


def test_a_trend_is_as_uncertain_as_its_periods_or_their_scatter():
    places = [0, 1, 2, 5, 6]
    values = [0.1, 0.4, 0.2, 0.5, 0.9]
    line = stats.linregress(places, values)
    scattered = trend([estimate(value, 1e-9) for value in values], places)
    assert [*scattered.value, *scattered.variance**0.5] == pytest.approx([6 * line.slope, 6 * line.stderr])
    noisy = trend([estimate(value, 4) for value in values], places)
    assert noisy.variance == pytest.approx(36 * 4 / (5 * np.var(places)))


def test_a_rule_allows_for_the_number_of_differences_that_it_meets():
    measurer = Measurer([], [1], "items", ListOptions(), 0, 2, None)
    ones = np.ones(len(measurer.quantities))
    rise = Estimate(2.1 * ones, ones, 1000 * ones)  # Beyond 1.96 standard errors, and within 2.24.
    rules = [parse_rule("readers.confirmation<=0", [], [1])]
    assert [check_rules(rules, [rise] * count, measurer)[0].met for count in (1, 2)] == [False, True]


def test_holm_stops_at_the_first_test_that_fails():
    assert holm(np.array([0.001, 0.02, 0.021, 0.022])).tolist() == [True, False, False, False]
    assert holm(np.array([0.001, 0.016, 0.024, 0.049])).all()


def test_readers_metrics_match_loops():
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"user": np.arange(240) // 4, "item": rng.zipf(1.5, 240) % 12, "time": range(240)})
    log = read_log(events.assign(category=events["item"] % 5))
    found = reader_metrics(log, build_graph(log), 4, local_workers())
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
    assert Readings(items).homogenisation() == pytest.approx(0.1, abs=0.003)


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


def test_a_lone_difference_is_clear_just_where_its_interval_leaves_out_0():
    edge = stats.t.ppf(0.975, 10)
    assert [clear_ones([estimate(edge * times, 1)]).item() for times in (0.99, 1.01, -1.01)] == [0, 1, 1]


def test_a_groups_variance_is_that_of_one_half_of_its_users():
    item = np.random.default_rng(0).zipf(1.5, 400) % 30
    log = read_log(pd.DataFrame({"user": np.arange(400) // 4, "item": item, "time": range(400)}))

    def gini(views):
        return np.abs(views[:, None] - views).sum() / (2 * len(views) * views.sum())

    halves = [[gini(half.views) for half in log.halves(split)] for split in range(1, SPLITS + 1)]
    measurer = Measurer([], [1], "items", ListOptions(), 0, 2, None)
    found = measurer.estimate(log, local_workers(), lambda _: None)
    place = measurer.quantities.index(Quantity("readers", None, "view_gini"))
    assert found.variance[place] == pytest.approx(np.var(halves, axis=1, ddof=1).mean())
