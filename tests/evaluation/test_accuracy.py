import numpy as np
import pandas as pd
import pytest
from graphs import values, visits

import itemgraph as ig


def browsing(seed=0, items=80, users=900, length=5):
    """Users mostly step to a nearby item, and otherwise to a popular one."""
    rng = np.random.default_rng(seed)
    item = (items * rng.random((length, users)) ** 3).astype(int)
    for step in range(1, length):
        item[step] = np.where(
            rng.random(users) < 0.6, (item[step - 1] + rng.integers(1, 4, users)) % items, item[step]
        )
    time = rng.permutation(users) * 7 + np.arange(length)[:, None] * 400
    log = pd.DataFrame({"user": np.tile(range(users), length), "item": item.ravel(), "time": time.ravel()})
    return log.assign(category=log["item"] // 20).sort_values("time", ignore_index=True)


def test_accuracy_by_hand():
    # Of 20 events the last four are the test: B-A spans the split, then A-C, and Z-A from an unseen item.
    log = visits("A B; A B; A C; B A; B A; C A; C C C; B A C; Z A")
    found = values(ig.audit(log, engine="markov", accuracy=True, k=2).metrics, "markov", 2)
    expected = {
        "hit_rate": 2 / 3,
        "precision": 1 / 3,
        "mrr": 1 / 2,
        "ndcg": (1 + 1 / np.log2(3)) / 3,
        "no_list_share": 1 / 3,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_hit_rates_and_paired_intervals_match_a_count_in_pandas():
    log = browsing()
    moment = log["time"][int(0.8 * len(log))]
    steps = log.assign(source=log.groupby("user")["item"].shift(), target=log["item"]).dropna()
    steps = steps[(steps["time"] >= moment) & (steps["source"] != steps["target"])].astype({"source": int})
    result, hits = ig.audit(log, engine=["markov", "blend"], accuracy=True, k=3), {}
    for engine in ("markov", "blend"):
        lists = ig.recommend(log[log["time"] < moment], engine, 3)
        hits[engine] = steps.merge(lists, how="left")["rank"].notna().to_numpy(float)
        assert values(result.metrics, engine, 3)["hit_rate"] == pytest.approx(hits[engine].mean())
    gap = next(row for row in result.data["accuracy"]["differences"] if row["metric"] == "hit_rate")
    each = hits["markov"] - hits["blend"]
    error = np.sqrt((pd.Series(each - each.mean()).groupby(steps["user"].to_numpy()).sum() ** 2).sum()) / len(
        each
    )
    assert gap["value"] == pytest.approx(each.mean())
    assert gap["high"] - gap["low"] == pytest.approx(2 * 1.96 * error, rel=0.08)


def test_own_lists_are_tested_as_given():
    log = visits("A B; A B; A B; A B; A new")
    result = ig.audit(log, lists=pd.DataFrame({"source": ["A"], "target": ["new"]}), lists_until=8)
    assert values(result.metrics, "lists", 1)["hit_rate"] == 1


def test_a_log_that_cannot_be_split_says_so():
    with pytest.raises(ig.ItemgraphError, match="ordered="):
        ig.audit(visits("A B C; A C").assign(time=5), equal_times="order", accuracy=True)
