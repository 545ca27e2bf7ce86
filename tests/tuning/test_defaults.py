"""What `tune` settles by itself: the aim, the age limit, and how far its own limits give way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from clicks import HOUR, clicks_of, news, shop

import itemgraph as ig
from itemgraph.api.recommend import opened_recommender
from itemgraph.evaluation.backtest import Backtest
from itemgraph.serving.limits import POPULARITY, Limits
from itemgraph.similarity.engines import ENGINES
from itemgraph.tuning.ages import lengthened
from itemgraph.tuning.aims import Aim
from itemgraph.tuning.easing import eased_lists
from itemgraph.tuning.trials import _Window

SHOP = shop(users=700)
NEWS = news(users=500, days=40)


def test_hits_are_spent_unasked_only_where_items_last():
    assert ig.tune(SHOP, engine="markov", k=2, max_age="never").data["aim"]["loss"] == 0.1
    result = ig.tune(NEWS, engine="markov", k=2, max_age="never", refit="never")
    assert result.met and result.chosen.keys() == {"engine", "fill", "max_age", "tuned_with"}
    assert "no hits are spent" in str(result.document())
    assert ig.tune(NEWS, engine="markov", k=2, refit="never", bias="popularity").data["aim"]["loss"] == 0.1


@pytest.mark.parametrize("cause", ["quiet end", "old pin"])
def test_the_logs_end_lengthens_the_written_age_limit_and_changes_no_trial(cause):
    options = {"engine": "markov", "k": 1, "refit": "never"}
    usual = ig.tune(NEWS, **options)
    log = NEWS.copy()
    if cause == "quiet end":
        log.loc[len(log) - 4 :, "time"] += 10 * 24 * HOUR
    else:
        last_source = log["item"].max()  # It is in no earlier span.
        options["pin"] = [(last_source, log["item"][0], 1)]
    result = ig.tune(log, **options)
    pd.testing.assert_frame_equal(result.trials, usual.trials)
    assert usual.chosen["max_age"] in ("2d", "7d") and result.chosen.get("max_age") in ("30d", "90d")
    assert "eased to suit the whole log" in str(result.document())
    pd.testing.assert_frame_equal(ig.recommend(log, **result.chosen), result.lists)


def test_the_age_limit_is_the_shortest_that_costs_under_a_hundredth():
    result = ig.tune(SHOP, engine="markov", k=2, max_popularity=1)
    hit_rates = result.trials.query("max_popularity == 1").set_index("max_age")["hit_rate"]
    assert result.chosen["max_age"] == "7d"
    assert hit_rates["7d"] > 0.99 * hit_rates.iloc[0] > hit_rates["2d"]


def test_an_age_limit_that_nobody_asked_for_leaves_room_for_the_aim():
    # For the last days, readers view only the ten most viewed items, which share a category.
    late = SHOP.query("item < 10").tail(50)
    log = pd.concat([SHOP, late.assign(user=late["user"] + 1000, time=late["time"] + 5 * 24 * HOUR)])
    with opened_recommender(log, "markov", 1, {"fill": True, "max_age": "2d"}) as recommender:
        constraints = recommender.constraints
        assert lengthened(constraints, "2d", Aim(Limits(), None, POPULARITY)) == "2d"
        assert lengthened(constraints, "2d", Aim(Limits(), 0.1, POPULARITY)) == "7d"
        aim = Aim(Limits(max_confirmation=0.1), None, POPULARITY)
        setting = replace(recommender.setting, limits=aim.limits)
        eased, lists = eased_lists(constraints, setting, aim, age_was_chosen=True)
        assert eased.max_age is None and aim.limits.hold_for(lists.bias)
        assert eased_lists(constraints, setting, aim, age_was_chosen=False)[0] == setting


def test_a_sample_of_the_sources_stands_for_all_clicks():
    with opened_recommender(SHOP, "markov", 1, {"fill": True}) as recommender:
        (fit,) = Backtest.of(recommender.constraints.evidence).fits()
        weights = _Window.of(fit, recommender.constraints.as_of(fit.evidence), most_sources=30).click_weights
    assert np.count_nonzero(weights) < 0.6 * len(fit.clicks)
    assert weights.sum() == pytest.approx(len(fit.clicks), rel=0.1)


def test_a_trend_fades_more_slowly_for_lists_that_must_last():
    with opened_recommender(NEWS, "markov", 1, {"fill": True}) as recommender:
        tests = [Backtest.of(recommender.constraints.evidence, refit) for refit in ("1h", "never")]
        hourly, frozen = (test.fitted(ENGINES["trending"]).parameters["half_life"] for test in tests)
    assert frozen > hourly


def test_todays_stock_shapes_the_lists_and_not_their_test():
    options = {"engine": "markov", "k": 2, "max_popularity": 0.5, "max_age": "never"}
    everything = ig.tune(SHOP, **options)
    in_stock = ig.tune(SHOP, available=list(range(0, 120, 2)), **options)
    assert (in_stock.lists["target"] % 2 == 0).all()
    pd.testing.assert_frame_equal(in_stock.metrics, everything.metrics)
    tested = clicks_of(SHOP).query("time >= @SHOP.time[2800]")
    assert in_stock.data["clicks_to_unavailable"] == pytest.approx((tested["target"] % 2).mean())
    blocked = ig.tune(SHOP, block=list(range(4, 120)), **options)
    assert not blocked.data["limits_hold_on_test"]


def test_a_limit_that_the_search_found_never_costs_the_user_theirs():
    # All that is in stock outside the head is of one category, so no popularity means much confirmation.
    views = SHOP["item"].value_counts()
    in_stock = [*views.index[:20], *np.setdiff1d(range(90, 120), views.index[:30])]
    result = ig.tune(
        SHOP, engine="markov", k=2, max_confirmation=0.05, max_loss=1, max_age="never", available=in_stock
    )
    assert result.trials["max_popularity"][result.data["validation"]["chosen"]] == 0
    assert result.met and 0 < result.chosen["max_popularity"] < 0.3
    assert result.data["refitted"]["confirmation"] <= 0.05
