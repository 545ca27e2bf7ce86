import numpy as np
import pandas as pd
import pytest
from clicks import clicks_of, news, shop
from graphs import random_graph, random_visits
from scipy import optimize, sparse, special

import itemgraph as ig
from itemgraph.common.arrays import sample_by_size
from itemgraph.graph.rows import strongest
from itemgraph.similarity.candidates import CandidateFinder
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.learned import softmax


def test_newtons_method_finds_the_optimum_that_scipy_finds():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 5, 3))
    logits = np.pad(features @ [1.0, -2, 0], ((0, 0), (0, 1)))
    counts = rng.multinomial(30, special.softmax(logits, axis=1))
    flat = features.reshape(-1, 3)

    def loss(weights):
        chances = special.log_softmax(np.pad(features @ weights, ((0, 0), (0, 1))), axis=1)
        return -(counts * chances).sum() + softmax.RIDGE * flat.var(axis=0) @ weights**2 / 2

    found = softmax.fit(softmax.Examples(flat, np.full(60, 5), counts[:, :5].ravel(), counts.sum(axis=1)))
    np.testing.assert_allclose(found, optimize.minimize(loss, np.zeros(3)).x, atol=0.01)


def test_the_fit_recovers_from_a_step_that_overshoots():
    # Few clicks stay on the shortlist, and nearly all of those go to one candidate.
    features = np.ones((20, 60, 2))
    features[:, 1:, 1] = 0
    logits = np.pad(features @ [-9, 8], ((0, 0), (0, 1)))
    counts = np.random.default_rng(0).multinomial(300, special.softmax(logits, axis=1))
    clicks = counts[:, :60].ravel()
    found = softmax.fit(
        softmax.Examples(features.reshape(-1, 2), np.full(20, 60), clicks, counts.sum(axis=1))
    )
    np.testing.assert_allclose(found, [-9, 8], atol=0.2)


def test_scores_are_the_chances_of_later_clicks():
    lists = ig.recommend(shop(0), "learned", 10)
    later = clicks_of(shop(1, users=6000))
    clicks = later.groupby(["source", "target"]).size().rename("clicks").reset_index()
    pairs = lists.merge(clicks, how="left").fillna({"clicks": 0})
    pairs["expected"] = pairs["score"] * pairs["source"].map(later["source"].value_counts())
    by_level = pairs.groupby(pairs["score"] > 0.1)[["clicks", "expected"]].sum()
    np.testing.assert_allclose(by_level["expected"], by_level["clicks"], rtol=0.15)


def test_it_learns_freshness_where_items_turn_over():
    log = news()
    moment = log["time"].quantile(0.9)
    clicks = clicks_of(log).query("@moment <= time < @moment + 43_200")
    past = log[log["time"] < moment]
    hits = {engine: len(clicks.merge(ig.recommend(past, engine, 5))) for engine in ("learned", "blend")}
    assert hits["learned"] > 1.1 * hits["blend"]


def turns_over(log):
    return Evidence(ig.build_graph(log), ig.read_log(log)).activity.turns_over


def test_items_turn_over_where_interest_moves_even_if_none_is_new():
    steady = shop()
    moving = steady.assign(item=(steady["item"] + 20 * (5 * steady.index // len(steady))) % 120)
    assert moving["item"][: len(moving) // 2].nunique() == 120
    assert turns_over(moving) and turns_over(news())
    assert not turns_over(steady)
    assert not turns_over(shop(items=20_000))  # Most items are viewed once, so many are seen late.


def test_lists_do_not_depend_on_rows_threads_memory_or_length(monkeypatch):
    log = shop(users=800)
    lists = ig.recommend(log, "learned", 10, threads=1)
    assert not lists.equals(ig.recommend(log, "blend", 10))
    monkeypatch.setattr("itemgraph.similarity.learned.features.BLOCK_ENTRIES", 5000)
    other = ig.recommend(log.sample(frac=1, random_state=0), "learned", 3, threads=3, memory="100MB")
    pd.testing.assert_frame_equal(other, lists[lists["rank"] <= 3].reset_index(drop=True))


def test_it_does_not_guess_at_what_it_never_saw():
    log = shop(users=800)
    lists = ig.recommend(
        log, "learned", 3, fill=True, available=range(121), pin=[(0, 120, 1)], items=[0, 999]
    )
    assert lists["target"][0] == 120 and lists["score"][0] < 1e-6
    assert lists.query("source == 999")["target"].isin(log["item"].value_counts().index[:4]).all()


def test_a_small_log_falls_back_on_blend():
    log = random_visits(0).head(200)
    pd.testing.assert_frame_equal(ig.recommend(log, "learned"), ig.recommend(log, "blend"))


def test_the_candidates_are_the_best_allowed_targets_of_each_kind():
    graph = random_graph(0, 80, 500, 1.0, 4)
    inventory = Evidence(graph).inventory
    size = len(inventory)
    rng = np.random.default_rng(0)
    scores = rng.random((size, size), np.float32)
    allowed = rng.random(size) < 0.8
    allowed[inventory.unknown] = False
    blocked = rng.random((size, size)) < 0.2
    same = (inventory.member @ inventory.member.T).toarray() > 0
    finder = CandidateFinder(inventory, rng.random(size), 2, allowed, sparse.csr_array(blocked))
    pairs = finder.of(np.arange(size), [sparse.csr_array(scores)], [1.0], depth=5)
    for source, found in enumerate(np.split(pairs.target, pairs.start[1:-1])):
        ranked = [one for one in np.argsort(-scores[source]) if allowed[one] and not blocked[source, one]]
        ranked = pd.Series([one for one in ranked if one != source])
        of_each_kind = ranked.groupby([inventory.head[ranked] > 0, same[source, ranked]]).head(2)
        assert set(found) == {*ranked[:5], *of_each_kind}
    np.testing.assert_array_equal(pairs.values[0], scores[pairs.spread(pairs.sources), pairs.target])


def test_the_strongest_entries_are_those_that_a_sort_finds():
    dense = np.random.default_rng(0).integers(0, 5, (20, 30)).astype(np.float32)
    rank = np.argsort(np.argsort(-dense, axis=1, kind="stable"), axis=1)
    np.testing.assert_array_equal(strongest(sparse.csr_array(dense), 7).toarray(), dense * (rank < 7))


def test_a_sample_by_size_stands_for_the_whole():
    sizes = np.random.default_rng(0).zipf(1.7, 5000)
    drawn, weights = sample_by_size(sizes, 300)
    assert len(drawn) == pytest.approx(300, abs=1)
    assert sizes[drawn] @ weights == pytest.approx(sizes.sum(), rel=0.01)


def test_one_event_long_after_the_rest_does_not_stop_the_fit():
    log = news(users=800, days=5)
    stray = log.tail(1).assign(user=9999, time=log["time"].max() + 10**9)
    log = pd.concat([log, stray]).astype({"time": "datetime64[s]"})
    assert not ig.recommend(log, "learned", 3).equals(ig.recommend(log, "blend", 3))
