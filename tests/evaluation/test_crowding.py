"""Crowding and effective items, against their definition in pandas."""

import numpy as np
import pandas as pd
import pytest
from clicks import HOUR, clicks_of, news, shop
from graphs import values

import itemgraph as ig
from itemgraph.evaluation.crowding import Concentration


def by_definition(log, engine, k, period):
    """The chances that two clicks go to one item, and that two places hold one, over all windows."""
    split = log["time"][int(0.8 * len(log))]
    clicks = clicks_of(log).query("time >= @split")
    rows = []
    for window, served in clicks.groupby((clicks["time"] - split) // period):
        lists = ig.recommend(log[log["time"] < split + window * period], engine, k, ties="popular")
        places = served[["source"]].reset_index(names="click").merge(lists)
        n = len(served)
        c, e, m = (
            served["target"].value_counts(),
            places["target"].value_counts(),
            places["click"].value_counts(),
        )
        rows.append(
            (n, (c * (c - 1)).sum() / (n * (n - 1)), (e * (e - 1)).sum() / (m.sum() ** 2 - (m**2).sum()))
        )
    n, readers, lists = np.transpose(rows)
    return np.average(readers, weights=n), np.average(lists, weights=n)


@pytest.mark.parametrize(("log", "refit", "period"), [(shop(), "never", 10**9), (news(), "30h", 30 * HOUR)])
def test_crowding_equals_its_definition(log, refit, period):
    result = ig.audit(log, engine=["markov", "cosine"], k=[2, 5], refit=refit, ties="popular")
    for engine, k in ("markov", 5), ("cosine", 2):
        readers, lists = by_definition(log, engine, k, period)
        found = values(result.metrics, engine, k)
        assert (found["crowding"], found["effective_items"]) == pytest.approx((lists / readers, 1 / lists))
        assert values(result.metrics, "readers", k)["effective_items"] == pytest.approx(1 / readers)


@pytest.mark.parametrize("windows", [1, 8])
def test_the_intervals_hold_the_truth_95_times_in_100(windows):
    """Each user keeps to one of two topics, so that a user's clicks are not independent."""
    rng = np.random.default_rng(0)
    items, users, length = 60, 400, 5
    topics = rng.dirichlet(np.full(items, 0.5), 2)
    lists = np.array([rng.choice(items, 4, replace=False, p=topics[0]) for _ in range(items)])
    clicked = topics.mean(axis=0)
    shown = np.bincount(lists.ravel(), np.repeat(clicked, 4)) / 4
    truth = np.square(shown).sum() / np.square(clicked).sum()

    held = []
    for _ in range(300):
        of_lists, of_readers = Concentration(users), Concentration(users)
        user = np.repeat(np.arange(users), length)
        limits = topics.cumsum(axis=1)[rng.integers(2, size=users)][user]
        source, target = (rng.random((2, len(user), 1)) > limits).sum(axis=2)
        window = rng.integers(windows, size=len(user))
        for one in range(windows):
            of_lists.add(lists, source[window == one], user[window == one])
            of_readers.add_clicks(target[window == one], user[window == one])
        low, high = (of_lists.estimate() / of_readers.estimate()).ratio_interval()
        held.append(low <= truth <= high)
    assert 0.92 <= np.mean(held) <= 0.985


def test_readers_spread_does_not_move_with_the_users_kept_or_with_rare_items():
    def spread(log, **options):
        return values(ig.audit(log, engine="markov", k=1, refit="never", **options).metrics, "readers", 1)[
            "effective_items"
        ]

    log = shop(users=20_000)
    rare = log["item"].mask(np.random.default_rng(0).random(len(log)) < 0.02, 1000 + log.index.to_series())
    assert spread(log, sample=0.1) == pytest.approx(spread(log), rel=0.1)
    assert spread(log.assign(item=rare)) == pytest.approx(spread(log), rel=0.1)


def test_neither_short_lists_nor_quiet_pages_hide_crowding():
    log = shop(users=3000)
    split = log["time"][int(0.8 * len(log))]
    past = log[log["time"] < split]
    crowded = ig.recommend(past, "most_popular", 5)
    quiet = pd.DataFrame({"source": np.repeat(range(1000, 4000), 5), "target": range(5000, 20_000)})
    once = pd.DataFrame({"user": np.repeat(range(10**4, 10**4 + 1500), 2), "item": range(1000, 4000)})
    log = pd.concat([once.assign(time=log["time"].min() - 3000 + once.index, category=0), log])
    lists = {
        "crowded": crowded,
        "padded": pd.concat([crowded[["source", "target"]], quiet]),
        "short": crowded.query("rank <= 2"),
    }
    found = ig.audit(log, engine="markov", k=5, lists=lists, lists_until=split).metrics
    crowding = {name: values(found, name, 5)["crowding"] for name in lists}
    assert 3 < crowding["crowded"] == crowding["padded"] < crowding["short"]
    assert values(found, "padded", 5)["popularity_influence"] < 0.1
