"""The backtest and its baseline, against plain loops in pandas."""

import json

import numpy as np
import pandas as pd
import pytest
from clicks import shop
from graphs import PAPER, values, visits
from scipy import stats

import itemgraph as ig
from itemgraph.api.sources import opened
from itemgraph.evaluation import backtest as backtesting
from itemgraph.evaluation.backtest import Backtest
from itemgraph.evaluation.intervals import Estimate
from itemgraph.similarity.engines import ENGINES
from itemgraph.similarity.ranking import Ranker

START = pd.Timestamp("2024-01-01")
HOUR = pd.Timedelta("1h")


def news(seed=0, events=1500, days=20, items_a_day=3, users=120):
    """People read what came out in the last day or two, in visits that run across refits."""
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.choice(days * 86_400, events, replace=False))
    newest = seconds * items_a_day // 86_400
    item = np.maximum(newest + 10 - rng.geometric(0.3, events), 0)
    time = START + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"user": rng.integers(users, size=events), "item": item, "time": time})


def later_clicks(log):
    split = log["time"][int(0.8 * len(log))]
    steps = log.assign(source=log.groupby("user")["item"].shift(), target=log["item"]).dropna()
    steps = steps[steps["source"] != steps["target"]].astype({"source": int})
    return split, steps, steps[steps["time"] >= split]


def best(scores, k):
    """By falling score. `scores` come in the order that breaks ties."""
    return scores[scores > 0].astype("float32").sort_values(ascending=False, kind="stable").index[:k].tolist()


def ranks_by_loop(log, period, k, half_life):
    split, steps, clicks = later_clicks(log)
    rows = []
    for window, served in clicks.groupby((clicks["time"] - split) // period):
        now = split + window * period
        past = log[log["time"] < now]
        moves = steps[steps["time"] < now].groupby(["source", "target"]).size()
        linked = {*moves.index, *moves.index.swaplevel()}
        views = past["item"].value_counts()
        nodes = sorted({source for source, _ in linked}, key=lambda item: (-views[item], str(item)))
        faded = (0.5 ** ((past["time"].max() - past["time"]) / half_life)).groupby(past["item"]).sum()
        for source, target in served[["source", "target"]].to_numpy():
            others = [node for node in nodes if node != source]
            lists = {
                "markov": best(moves.get(source, pd.Series()).reindex(others), k),
                "most_popular": best(views[others], k),
                "trending": best(faded[others], k),
            }
            row = {name: one.index(target) + 1 if target in one else np.inf for name, one in lists.items()}
            is_new = source in nodes and target in nodes and (source, target) not in linked
            rows.append(
                row | {"window": window, "is_new": is_new, "unseen": not {source, target} <= {*views.index}}
            )
    return pd.DataFrame(rows)


@pytest.mark.parametrize(("seed", "refit"), [(0, "1d"), (1, "7h"), (2, "60h")])
def test_a_backtest_equals_a_loop_in_pandas(seed, refit):
    log = news(seed, events=500)
    trending = ENGINES["trending"].using(half_life=(9 * HOUR).value)
    engines = ["markov", "most_popular", trending]
    result = ig.audit(log, engine=engines, refit=refit, k=3, ties="popular")
    ranks = ranks_by_loop(log, pd.Timedelta(refit.replace("d", "D")), 3, 9 * HOUR)
    accuracy = result.record.accuracy
    assert (accuracy.refits, accuracy.test_transitions) == (ranks["window"].nunique(), len(ranks))
    assert accuracy.unseen_share_at_refits == pytest.approx(ranks["unseen"].mean())
    for engine in ("markov", "most_popular", "trending"):
        found = values(result.metrics, engine, 3)
        hits = ranks[engine] <= 3
        assert found["hit_rate"] == pytest.approx(hits.mean())
        assert found["mrr"] == pytest.approx((1 / ranks[engine]).mean())
        assert found["new_link_hit_rate"] == pytest.approx(hits[ranks["is_new"]].mean())
        over_time = [period.hit_rate[engine] for period in accuracy.over_time]
        assert over_time == pytest.approx(hits.groupby(ranks["window"]).mean().tolist(), abs=1e-6)


def test_nothing_after_a_refit_changes_its_lists():
    def lists_at_each_refit(log):
        with opened(log, {"min_views": 3, "max_events": 18}, "A test") as evidence:
            backtest = Backtest.of(evidence, "1d")
            names = ["adamic_adar", "blend", "rp3beta", "most_popular", "trending"]
            engines = [backtest.fitted(ENGINES[name]) for name in names]
            return [
                pd.concat(lists.frame(fit.evidence.graph) for lists in Ranker(fit.evidence, 3).each(engines))
                for fit in backtest.fits()
            ], backtest.schedule.starts

    log = news().assign(category=lambda log: log["item"] % 3)
    lists, starts = lists_at_each_refit(log)
    later = log["time"] >= pd.Timestamp(starts[1])
    # The same items in another order, so that the filters keep as many events and the split stays.
    other = log.copy()
    other.loc[later, "item"] = log["item"][later].to_numpy()[::-1]
    other.loc[later, "category"] = 9
    other_lists, other_starts = lists_at_each_refit(other)
    assert other_starts.tolist() == starts.tolist()
    assert [one.equals(two) for one, two in zip(lists, other_lists, strict=True)][:3] == [True, True, False]


def test_refits_are_the_default_only_where_items_turn_over():
    def accuracy(log, **options):
        return ig.audit(log, engine=["markov", "trending"], k=3, **options).record.accuracy

    steady = accuracy(news(items_a_day=0))
    assert (steady.refits, steady.refit_every, len(steady.over_time)) == (1, None, 10)
    long = accuracy(news(days=60))
    assert (
        (long.refit_every, long.baseline) == ("1 day", "trending") and long.staggered and not steady.staggered
    )
    split, _, clicks = later_clicks(log := news(days=60))
    seen = log["item"][log["time"] < split]
    assert long.unseen_share == pytest.approx(
        1 - (clicks["source"].isin(seen) & clicks["target"].isin(seen)).mean()
    )
    assert accuracy(news().drop(columns="time"), ordered=True).refits == 10
    assert accuracy(news(), refit="never").refits == 1


def test_of_too_many_windows_an_even_spread_is_tested(monkeypatch):
    with opened(news(), {}, "A test") as evidence:
        every = Backtest.of(evidence, "6h").schedule.starts
        monkeypatch.setattr("itemgraph.evaluation.schedule.MOST_WINDOWS", 3)
        fits = list(Backtest.of(evidence, "6h").fits())
    assert [fit.start for fit in fits] == every[[0, round((len(every) - 1) / 2), -1]].tolist()
    for fit in fits:
        assert fit.start <= fit.clicks.time.min() <= fit.clicks.time.max() < fit.start + (6 * HOUR).value


def test_the_half_life_is_short_where_items_turn_over_and_long_where_they_do_not():
    def half_life(log):
        with opened(log, {}, "A test") as evidence:
            return ENGINES["trending"].fitted(evidence).parameters["half_life"] / HOUR.value

    log = news(events=6000, items_a_day=20)
    steady = log.assign(item=np.random.default_rng(0).zipf(1.1, len(log)) % 400)
    assert half_life(log) < 12 < 24 < half_life(steady)


def test_one_event_long_after_the_rest_does_not_erase_the_trend():
    log = news(events=3000)
    straggler = pd.DataFrame({"user": [0], "item": [10], "time": [START + 2000 * HOUR]})
    engine = ENGINES["trending"].using(half_life=HOUR.value)
    before = ig.recommend(log, engine, 3, items=11)["target"].tolist()
    after = ig.recommend(pd.concat([log, straggler]), engine, 4, items=11)["target"].tolist()
    assert after == [10, *before]


def test_without_a_clock_trending_does_not_depend_on_how_the_file_was_cut_into_blocks(tmp_path):
    news(events=6000).assign(time="x" * 40).rename(columns={"time": "pad"}).to_csv(tmp_path / "log.csv")
    one, other = (
        ig.recommend(tmp_path / "log.csv", "trending", ordered=True, memory=memory, threads=threads)
        for memory, threads in (("1GB", 1), ("100MB", 32))
    )
    pd.testing.assert_frame_equal(one, other)


def test_a_large_log_is_tested_on_some_whole_users_and_learnt_from_all(monkeypatch):
    log = news(items_a_day=0)
    whole = ig.audit(log, engine="markov").record.accuracy
    monkeypatch.setattr(backtesting, "MOST_TEST_EVENTS", 150)
    sampled = ig.audit(log, engine="markov").record.accuracy
    assert (sampled.user_share, sampled.learning_events) == (0.5, whole.learning_events)
    assert 0.3 < sampled.test_transitions / whole.test_transitions < 0.7
    assert ig.audit(log, engine="markov", refit="never").record.accuracy.user_share == 1


def test_every_engine_that_is_tested_has_every_metric():
    result = ig.audit(news(items_a_day=0), k=3)
    metrics = result.metrics.groupby("engine")["metric"].agg(frozenset)
    assert list(result.lists) == [*PAPER, "markov", "trending"]
    assert (
        set(metrics.index) == {*result.lists, "readers", "random"} and metrics[[*result.lists]].nunique() == 1
    )
    assert ig.audit(news(items_a_day=0), engine="cosine").record.accuracy.baseline is None


def test_one_list_for_every_page_serves_an_unseen_item_too():
    log = visits("A B; A B; A C; B A; B A; C A; C C C; B A C; Z A")
    found = ig.audit(log, engine=["most_popular", "markov"], refit="never", k=2).metrics
    assert values(found, "most_popular", 2)["no_list_share"] == 0
    assert values(found, "markov", 2)["no_list_share"] == pytest.approx(1 / 3)


def of_the_whole_graph(graph):
    return pd.DataFrame({"source": [0], "target": [65], "score": 1.0})


def with_a_lookup(graph):
    return graph.weights * graph.nodes.set_index("item")["views"][65]


@pytest.mark.parametrize(
    ("source", "options", "why"),
    [
        (lambda: ig.build_graph(news()), {}, "does not hold the clicks"),
        (news, {"sources": 5}, "--sources"),
        (news, {"engine": with_a_lookup}, "raised KeyError"),
        (lambda: visits("A B C D; E; F; G"), {}, "no transition after its split"),
        (lambda: visits("E; F; G; H; I; J; K; L; A B"), {}, "no transition before its split"),
        (lambda: news().replace({"item": {9: 0}}), {"engine": of_the_whole_graph}, "65 is not in the graph"),
    ],
)
def test_where_clicks_cannot_be_tested_the_audit_says_why_unless_told_to(source, options, why):
    result = ig.audit(source(), **options)
    assert "accuracy" not in result.data and why in result.data["untested_because"]
    assert result.data["untested_because"] in repr(result.document()).replace("\\'", "'")
    with pytest.raises((ig.ItemgraphError, KeyError)):
        ig.audit(source(), accuracy=True, **options)


def test_a_test_that_does_not_fit_is_refused_and_can_be_left_out(monkeypatch):
    monkeypatch.setattr("itemgraph.api.memory.TESTED_PAIR", 10**6)
    with pytest.raises(ig.ItemgraphError, match="needs more memory"):
        ig.audit(news(), engine="markov", memory="100MB")
    assert ig.audit(news(), engine="markov", memory="100MB", accuracy=False).record.accuracy is None


def test_the_command_repeats_the_choice_of_test(run, tmp_path):
    news().to_csv(tmp_path / "log.csv", index=False)
    words = "audit", tmp_path / "log.csv", "--engine", "markov", "--json"
    without = json.loads(run(*words, "--no-accuracy").stdout)
    assert "--no-accuracy" in without["command"] and not {"accuracy", "untested_because"} & {*without}
    assert "--refit 2d" in json.loads(run(*words, "--refit", "2d").stdout)["command"]
    assert "--refit 172800s" in ig.audit(news(), engine="markov", refit=48 * HOUR).data["command"]
    for mistake in (["--refit", "0s"], ["--refit", "5"], ["--refit", "1d", "--no-accuracy"]):
        failed = run(*words, *mistake)
        assert failed.exit_code == 2 and "--refit" in failed.stderr
    assert "needs times" in run(*words, "--ordered", "--refit", "1d").stderr


def test_a_planted_lead_is_found_and_equal_engines_are_seldom_called_different():
    """A coin decides which of two engines suits a user, so a user's clicks are not independent."""
    rng = np.random.default_rng(0)
    clicks = rng.poisson(4, 150)

    def gap(chance_of_first):
        hits = clicks * (rng.random(len(clicks)) < chance_of_first)
        return Estimate.of(hits, clicks) - Estimate.of(clicks - hits, clicks)

    equal = [gap(0.5) for _ in range(2000)]
    assert 0.03 < np.mean([one.is_clear(1) for one in equal]) <= 0.06
    assert all(one.is_clear(1) == (one.p < 0.05) for one in equal)
    assert np.mean([gap(0.7).is_clear(1) for _ in range(20)]) >= 0.9


def test_differences_are_a_frame_with_the_p_values_of_a_paired_t_test():
    log = shop(users=400)
    result = ig.audit(log, engine=["markov", "cosine"], k=1)
    shares = result.per_item.pivot(index="source", columns="engine", values="popularity_influence")
    rows = result.differences.query("engine == 'markov' and versus == 'cosine'").set_index("metric")
    assert shares.notna().all(axis=None) and rows.at["hit_rate", "p"] < 0.001
    expected = stats.ttest_rel(shares["markov"], shares["cosine"]).pvalue
    assert rows.at["popularity_influence", "p"] == pytest.approx(expected, rel=1e-4)


def test_a_cluster_gives_the_same_backtest(client, tmp_path):
    news(days=15).to_csv(tmp_path / "log.csv", index=False)
    options = {"engine": ["cosine", "blend"], "refit": "2d", "temp_dir": tmp_path}
    here, there = (ig.audit(tmp_path / "log.csv", scheduler=one, **options).data for one in (None, client))
    assert here["accuracy"]["refits"] == 2
    assert (here["accuracy"], here["metrics"]) == (there["accuracy"], there["metrics"])


def test_deskdrop_is_refitted_daily_and_a_trend_beats_the_graph(real_data):
    log = real_data / "deskdrop" / "users_interactions.csv.gz"
    result = ig.audit(log, user="personId", item="contentId", engine=["adamic_adar", "trending"], refit="1d")
    assert (result.record.accuracy.refit_every, result.record.accuracy.baseline) == ("1 day", "trending")
    assert values(result.metrics, "adamic_adar", 10)["hit_rate"] == pytest.approx(0.08, abs=0.01)
    assert values(result.metrics, "trending", 10)["hit_rate"] == pytest.approx(0.397, abs=0.01)


def test_an_item_that_only_the_past_keeps_stands_for_no_other():
    """User 9 passes `max_events` after the split, and takes item x out of the whole log."""
    trails = ["ab", "ab", "ab", "ac", "ac"]
    rows = [(9, "a"), (9, "x"), *((user, item) for user, trail in enumerate(trails) for item in trail)]
    rows += [(5, "a"), (5, "z"), (9, "a"), (9, "b")]
    log = pd.DataFrame(rows, columns=["user", "item"]).rename_axis("time").reset_index()
    result = ig.audit(log, engine="markov", k=3, max_events=3, refit="never")
    assert result.record.accuracy.test_transitions == 2
    assert values(result.metrics, "markov", 3)["hit_rate"] == 0.5


def test_a_test_on_earlier_evidence_meets_no_click_after_it():
    with opened(shop(), {}, "The test") as evidence:
        cut = evidence.timeline.moment(0.3)
        validation = Backtest.quick(evidence.before(cut), "2d", None, np.inf, 16)
        assert validation.split <= validation.clicks.time.min() <= validation.clicks.time.max() < cut
