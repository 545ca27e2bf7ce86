"""The limit on crowding, and the default aim."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from clicks import clicks_of, news, shop
from graphs import values

import itemgraph as ig
from itemgraph.api.recommend import opened_recommender
from itemgraph.serving.limits import CrowdingPrice
from itemgraph.serving.recommender import Recommender

SHOP = shop(users=4000)
OPTIONS = {"k": 4, "max_age": "never"}


@pytest.fixture(scope="module")
def tuned():
    return ig.tune(SHOP, max_crowding=0.9, **OPTIONS)


def crowding_on(log, lists):
    clicks = clicks_of(log)
    shown = clicks[["source"]].merge(lists)["target"].value_counts(normalize=True)
    return np.square(shown).sum() / np.square(clicks["target"].value_counts(normalize=True)).sum()


def test_the_limit_holds_on_other_readers_clicks_with_full_lists(tuned):
    free = ig.recommend(SHOP, "learned", 4, fill=True)
    other = shop(1, users=20_000)
    assert 0.8 < crowding_on(other, tuned.lists) < 0.93 < 1.2 < crowding_on(other, free)
    assert tuned.met and tuned.chosen["max_crowding"] == 0.9 and len(tuned.lists) == len(free) == 4 * 120
    pd.testing.assert_frame_equal(ig.recommend(SHOP, **tuned.chosen), tuned.lists)


def test_its_cost_is_taken_on_the_test_span_against_the_same_setting_without_it(tuned):
    limited, free = (values(tuned.metrics, name, 4)["hit_rate"] for name in ("chosen", "unlimited"))
    moment = SHOP["time"][int(0.8 * len(SHOP))]
    clicks = clicks_of(SHOP).query("time >= @moment")
    assert free == pytest.approx(
        len(clicks.merge(ig.recommend(SHOP[SHOP["time"] < moment], "learned", 4, fill=True))) / len(clicks)
    )
    cost = tuned.record.cost
    assert 0 < cost.low < cost.value == pytest.approx(1 - limited / free) and cost.value < cost.high


def test_its_frontier_trades_hits_for_spread(tuned):
    frontier = tuned.trials.iloc[tuned.data["validation"]["frontiers"]["crowding"]].sort_values(
        "crowding_price"
    )
    assert frontier["crowding"].is_monotonic_decreasing and frontier["crowding"].iloc[-1] < 0.6
    assert frontier["hit_rate"].iloc[-1] < frontier["hit_rate"].iloc[0]


def test_explain_gives_the_charge_that_moved_a_target(tuned):
    free = ig.recommend(SHOP, "learned", 4, fill=True)
    dropped = free.merge(tuned.lists, on=["source", "target"], how="left", indicator=True).query(
        "_merge == 'left_only'"
    )
    explained = ig.explain(SHOP, dropped["source"].iloc[0], dropped["target"].iloc[0], **tuned.chosen)
    (pick,) = explained.picks
    assert pick.causes == ["limits"] and pick.price.crowding > 0 and "--max-crowding takes" in repr(explained)


@pytest.mark.parametrize("engine", ["learned", "adamic_adar"])
def test_all_limits_hold_together(engine):
    limits = {"max_crowding": 0.7, "max_popularity": 0.3, "max_confirmation": 0.6, "min_widening": 1}
    lists = ig.recommend(SHOP, engine, 4, pin=[(50, 0, 1)], **limits)
    rows = ig.evaluate(SHOP, lists, k=4).set_index("metric")[["value", "as_seen"]].max(axis=1)
    assert rows["popularity_influence"] <= 0.3 and rows["confirmation"] <= 0.6 and rows["widening"] == 1
    assert crowding_on(shop(1, users=20_000), lists) < 0.73 and len(lists) == 4 * 120


def test_a_limit_out_of_reach_is_missed_openly():
    result = ig.tune(SHOP, engine="markov", max_crowding=0.05, **OPTIONS)
    assert not result.met and len(result.lists) == 4 * 120
    assert result.document().sections[0].title.startswith("The aim cannot be met")


def test_a_share_that_is_missed_over_refits_is_said_to_be_their_mean():
    log = news(users=1000, days=10)
    options = {"engine": "markov", "k": 14, "max_age": "never", "min_widening": 1, "max_popularity": 0}
    refitted, once = (str(ig.tune(log, refit=refit, **options).document()) for refit in ("12h", "never"))
    assert "must hold at each" in refitted and "must hold at each" not in once


def test_the_default_aim_is_to_crowd_as_readers_do_within_a_twentieth_of_the_hits():
    cheap = ig.tune(SHOP, k=2, max_age="never")
    assert cheap.met and cheap.chosen["max_crowding"] == 1 and "max_popularity" not in cheap.chosen
    dear = ig.tune(SHOP, **OPTIONS)  # An item has three neighbours, so its fourth pick is a popular one.
    trial = dear.trials.iloc[dear.data["validation"]["chosen"]]
    assert dear.met and 1 < dear.chosen["max_crowding"] < dear.trials["crowding"][0]
    assert trial["hit_rate"] >= 0.95 * dear.data["validation"]["best_hit_rate"]
    pd.testing.assert_frame_equal(ig.recommend(SHOP, **dear.chosen), dear.lists)


def test_a_few_hits_are_not_spent_and_give_no_cost():
    log = shop(users=120)
    assert ig.tune(log, engine="most_popular", **OPTIONS).chosen.get("max_crowding") is None
    result = ig.tune(log, engine="markov", k=1, max_popularity=0.5, max_age="never")
    assert result.record.cost is None and set(result.record.validation.costs["popularity_influence"]) == {
        None
    }
    assert "too few to tell what keeping to it costs" in str(result.document()) and "0.0%" not in str(
        result.document()
    )


def test_stale_lists_are_named_where_they_are_why_lists_crowd():
    log = news(users=6000, days=30)
    stale, fresh = (
        str(ig.tune(log, engine="trending", k=14, refit=refit).document().sections[0])
        for refit in ("3d", "12h")
    )
    assert "Stale lists are why" in stale and "Stale lists are why" not in fresh


def test_a_test_that_ends_before_the_first_refit_says_how_old_its_lists_got():
    log = news(days=5)
    once, refitted = (ig.tune(log, engine="trending", refit=refit) for refit in ("3d", "6h"))
    assert once.document().sections[0].title.endswith("of next clicks while under 24 hours old")
    assert refitted.document().sections[0].title.endswith("of next clicks")
    assert "at most 24 hours old" in str(ig.audit(log, engine="trending", refit="3d").document())
    assert "old" not in ig.tune(SHOP, engine="markov", **OPTIONS).document().sections[0].title.split()


def test_where_most_clicks_meet_the_default_list_the_other_lists_avoid_its_items():
    def shared_with_default(new_page_share):
        with opened_recommender(SHOP, "learned", 4, {"fill": True}) as free:
            setting = replace(free.setting, crowding=CrowdingPrice(0.5, new_page_share))
            lists = Recommender(free.constraints, setting).full.lists
        return np.isin(lists.targets, lists.default.targets).mean()

    assert shared_with_default(0.9) < shared_with_default(0) / 2
