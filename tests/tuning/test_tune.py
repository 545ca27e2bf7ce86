import json
import re

import numpy as np
import pandas as pd
import pytest
from clicks import HOUR, clicks_of, news, shop
from graphs import PAPER, values

import itemgraph as ig
from itemgraph.tuning import testing

LOG = shop(users=700)


@pytest.fixture(scope="module")
def tuned():
    return ig.tune(LOG, max_popularity=0.3, k=5, max_age="never", threads=2)


def popularity(log, lists, k):
    """By page, and as readers meet it."""
    (row,) = ig.evaluate(log, lists, k=k).query("metric == 'popularity_influence'").itertuples()
    return row.value, row.as_seen


def test_the_lists_keep_the_limit_under_both_weightings_and_can_be_made_again(tuned):
    assert tuned.met and tuned.data["limits_hold_on_test"]
    assert 0.29 < max(popularity(LOG, tuned.lists, 5)) <= 0.3
    assert tuned.lists.groupby("source").size().to_dict() == dict.fromkeys(LOG["item"], 5)
    assert set(tuned.metrics["engine"]) >= {"chosen", *PAPER}
    pd.testing.assert_frame_equal(ig.recommend(LOG, **tuned.chosen), tuned.lists)


def test_steps_in_turn_give_the_same_as_side_by_side(tuned):
    in_turn = ig.tune(LOG, max_popularity=0.3, k=5, max_age="never", threads=1)
    for one, other in zip(in_turn.tables(), tuned.tables(), strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_the_test_span_meets_lists_made_from_the_past_alone(tuned):
    moment = LOG["time"][int(0.8 * len(LOG))]
    clicks = clicks_of(LOG).query("time >= @moment")
    lists = ig.recommend(LOG[LOG["time"] < moment], **tuned.chosen, items=clicks["source"])
    assert values(tuned.metrics, "chosen", 5)["hit_rate"] == pytest.approx(
        len(clicks.merge(lists)) / len(clicks)
    )


def test_no_test_event_can_change_the_choice(tuned):
    other = LOG.copy()
    later = LOG.index >= 0.8 * len(LOG)
    other.loc[later, "item"] = np.random.default_rng(0).permutation(LOG["item"][later])
    other["category"] = other["item"] // 30
    result = ig.tune(other, max_popularity=0.3, k=5, max_age="never")
    pd.testing.assert_frame_equal(result.trials, tuned.trials)
    assert values(result.metrics, "chosen", 5)["hit_rate"] < values(tuned.metrics, "chosen", 5)["hit_rate"]


def test_the_frontier_trades_hits_for_bias(tuned):
    frontier = tuned.trials.iloc[tuned.data["validation"]["frontiers"]["popularity_influence"]]
    frontier = frontier.sort_values("popularity_influence_as_seen")
    assert len(frontier) > 8 and frontier["popularity_influence_as_seen"].iloc[0] == 0
    assert frontier["hit_rate"].iloc[::3].is_monotonic_increasing
    assert "The cost of each limit on popularity influence" in tuned._repr_html_()


def test_a_weight_picks_the_one_weighting_that_is_limited():
    by_page, as_seen = popularity(
        LOG, ig.tune(LOG, engine="blend", max_popularity=0.3, weight="items").lists, 10
    )
    assert 0.29 < by_page <= 0.3 < as_seen
    result = ig.tune(LOG, engine="blend", max_popularity=0.3, weight="traffic")
    assert 0.29 < values(result.metrics, "chosen", 10)["popularity_influence"] <= 0.3


@pytest.mark.parametrize(
    ("bias", "option", "column", "sign"),
    [
        (None, "max_popularity", "popularity_influence_as_seen", 1),
        ("confirmation", "max_confirmation", "confirmation_as_seen", 1),
        ("widening", "min_widening", "widening", -1),
    ],
)
def test_a_loss_is_spent_on_the_bias_that_is_named(bias, option, column, sign):
    result = ig.tune(LOG, engine="markov", k=2, max_loss=0.1, bias=bias, max_age="never")
    free = result.trials.iloc[0]
    chosen = result.trials.iloc[result.data["validation"]["chosen"]]
    assert result.chosen.keys() & {"max_popularity", "max_confirmation", "min_widening"} == {option}
    assert result.met and chosen["hit_rate"] >= 0.9 * free["hit_rate"]
    assert sign * chosen[column] < sign * free[column] - 0.03


def test_the_engine_with_most_hits_within_the_limit_is_chosen():
    def backwards(graph):
        return graph.moves.T

    def forwards(graph):
        return graph.moves

    result = ig.tune(LOG, engine=[backwards, forwards, "most_popular"], max_popularity=0.3, k=3)
    assert result.chosen["engine"].name == result.data["chosen"]["engine"] == "forwards"
    pd.testing.assert_frame_equal(ig.recommend(LOG, **result.chosen), result.lists)


def test_an_engine_that_is_second_without_the_limit_can_win_within_it():
    def within_the_head(graph):
        return graph.moves.multiply(graph.head > 0)

    def within_the_tail(graph):
        return graph.moves.multiply(graph.head == 0)

    result = ig.tune(LOG, engine=[within_the_head, within_the_tail], max_popularity=0, k=3, max_age="never")
    assert (
        result.trials.query("max_popularity.isna()").groupby("engine")["hit_rate"].first().idxmax()
        == "within_the_head"
    )
    assert result.data["chosen"]["engine"] == "within_the_tail"


def test_where_items_turn_over_lists_are_refitted_and_stale_items_dropped():
    log = news(users=500, days=40)
    result = ig.tune(log, engine="blend", max_popularity=1, refit="2d", k=1)
    assert result.data["accuracy"]["refits"] > 3 and result.chosen["max_age"] == "2d"
    last_view = log.groupby("item")["time"].max()
    assert (log["time"].max() - last_view[result.lists["target"]]).max() <= 48 * HOUR
    frozen = ig.tune(log, engine="blend", max_popularity=1, refit="never", k=1, max_age="never")
    assert values(frozen.metrics, "chosen", 1)["hit_rate"] < values(result.metrics, "chosen", 1)["hit_rate"]


@pytest.mark.usefixtures("without_figures")
def test_rules_that_contradict_the_aim_are_named_and_the_exit_status_is_1(run, tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "stock.txt").write_text("0\n1\n2\n3\n")
    words = "tune", tmp_path / "log.csv", "--engine", "markov", "--out", tmp_path / "out", "--k", 2
    failed = run(*words, "--max-popularity", 0.4, "--available", tmp_path / "stock.txt", "--json")
    assert failed.exit_code == 1 and not json.loads(failed.stdout)["met"]
    assert re.search("can be kept without .?--available", (tmp_path / "out" / "report.md").read_text())
    assert pd.read_csv(tmp_path / "out" / "lists.csv").groupby("source").size().eq(2).all()


@pytest.mark.usefixtures("without_figures")
def test_live_lists_stand_beside_the_new_ones_in_every_format(tmp_path):
    live = ig.recommend(LOG, "cosine", 3)
    titles = {item: f"<b>{item}</b>" for item in range(100)}
    formats = ["parquet", "json", "jsonl"]
    result = ig.tune(
        LOG,
        engine="markov",
        k=3,
        max_popularity=0.5,
        lists={"live": live},
        lists_until=LOG["time"][2800],
        titles=titles,
        list_format=formats,
    )
    kept = result.lists.merge(live, on=["source", "target"])
    assert result.data["live"]["live"]["changed"] == len(result.lists) - len(kept)
    assert result.data["live"]["live"]["popularity_influence_as_seen"] == popularity(LOG, live, 3)[1]
    clicks = clicks_of(LOG).query("time >= @LOG.time[2800]")
    assert values(result.metrics, "live", 3)["hit_rate"] == pytest.approx(
        len(clicks.merge(live)) / len(clicks)
    )

    result.save(tmp_path)
    table = pd.read_parquet(tmp_path / "lists.parquet")
    pd.testing.assert_frame_equal(table[list(result.lists)], result.lists)
    assert table["target_title"].fillna("").tolist() == table["target"].map(titles).fillna("").tolist()
    expected = table.astype({"source": str, "target": str}).groupby("source")["target"].agg(list).to_dict()
    expected[None] = result.default["target"].astype(str).tolist()
    whole = json.loads((tmp_path / "lists.json").read_text())
    lines = map(json.loads, (tmp_path / "lists.jsonl").read_text().splitlines())
    for lists in (
        whole["lists"] | {None: whole["default"]},
        {line["source"]: line["list"] for line in lines},
    ):
        assert {
            source: [entry["target"] for entry in entries] for source, entries in lists.items()
        } == expected
    assert "<" not in (tmp_path / "lists.json").read_text()


def test_tuning_beats_the_papers_engines_on_wikispeedia(real_data):
    result = ig.tune(real_data / "wikispeedia", max_popularity=0.4)
    chosen = values(result.metrics, "chosen", 10)
    assert chosen["hit_rate"] >= 1.5 * max(values(result.metrics, engine, 10)["hit_rate"] for engine in PAPER)
    assert result.data["refitted"]["popularity_influence_as_seen"] <= 0.4


def test_the_chosen_keywords_leave_k_and_the_seed_to_the_caller_too():
    given = {"k": 2, "seed": 3, "ties": "popular", "new_links_only": True}
    result = ig.tune(LOG, engine="markov", max_popularity=1, max_age="never", **given)
    pd.testing.assert_frame_equal(ig.recommend(LOG, **given, **result.chosen), result.lists)
    pd.testing.assert_frame_equal(ig.recommend(LOG, **result.chosen), result.lists)
    assert ig.recommend(LOG, k=4, **result.chosen)["rank"].max() == 4
    picks = ig.explain(LOG, 0, **result.chosen).picks
    assert [int(pick.target.id) for pick in picks] == result.lists.query("source == 0")["target"].tolist()


def test_a_limit_that_nobody_asked_for_gives_way_to_the_whole_log():
    late = pd.DataFrame({"user": 999, "item": [0, 500], "time": LOG["time"].max() + np.array([1, 2])})
    log = pd.concat([LOG, late.assign(category=0)])
    result = ig.tune(log, engine="markov", k=2, bias="widening", max_loss=1, block=[500])
    assert result.trials["min_widening"][result.data["validation"]["chosen"]] == 1
    assert result.met and 0.99 < result.chosen["min_widening"] <= result.data["refitted"]["widening"] < 1
    assert "The limit for these lists: widening at least 0.99" in str(result.document())


def test_an_engine_that_beats_the_chosen_one_is_pointed_out():
    result = ig.tune(news(users=500), engine="most_popular", max_age="never", refit="1d")
    assert "--engine all lets tune choose" in str(result.document())


def test_three_readers_cannot_show_that_one_list_beats_another():
    result = ig.tune(
        LOG.assign(user=LOG["user"] % 3), engine="markov", k=2, max_popularity=1, max_age="never"
    )
    assert not any(row.clear for row in result.record.accuracy.differences)
    assert "points more" not in str(result.document().sections[0])


def test_the_summary_weighs_each_place_by_its_sources_views(tuned):
    views = tuned.lists["source"].map(LOG["item"].value_counts())
    shown = views.groupby(tuned.lists["target"]).sum()
    assert tuned.data["refitted"]["concentration"] == pytest.approx(shown.nlargest(5).sum() / shown.sum())
    only_trends = tuned.lists["origin"].isin(["category", "trending"])
    assert tuned.data["refitted"]["filled_as_seen"] == pytest.approx(np.average(only_trends, weights=views))


def test_on_a_large_graph_a_sample_gives_the_bias_of_the_papers_engines(monkeypatch):
    log = shop(items=1500, users=700)
    options = {"engine": "markov", "k": 5, "max_popularity": 1, "max_age": "never", "refit": "never"}
    exact = ig.tune(log, **options).metrics.set_index(["engine", "metric"])
    monkeypatch.setattr(testing, "LARGE_GRAPH", 0)
    monkeypatch.setattr(testing, "OTHER_SOURCES", 200)
    result = ig.tune(log, **options)
    sampled = result.metrics.set_index(["engine", "metric"])
    assert sampled.loc["cosine", "hit_rate"]["value"] == exact.loc["cosine", "hit_rate"]["value"]
    for engine in PAPER:
        row = engine, "popularity_influence"
        for column in ("value", "as_seen"):
            assert sampled.at[row, column] == pytest.approx(exact.at[row, column], abs=0.02)
    assert ("cosine", "widening") not in sampled.index and ("chosen", "widening") in sampled.index
    assert "Cosine" in str(result.document())
