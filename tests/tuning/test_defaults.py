"""What `tune` settles by itself: the aim, the age limit, and how far its own limits give way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from clicks import HOUR, clicks_of, news, shop

import itemgraph as ig
from itemgraph.api.recommend import opened_recommender
from itemgraph.evaluation.backtest import Backtest
from itemgraph.serving.candidates import sample_with
from itemgraph.serving.limits import POPULARITY, Limits
from itemgraph.similarity.engines import ENGINES
from itemgraph.tuning.options import AimOptions
from itemgraph.tuning.search import Aim
from itemgraph.tuning.shipping import _lengthened, shipped

SHOP = shop(users=700)
NEWS = news(users=500, days=40)


@pytest.mark.parametrize(
    ("options", "loss", "bias"),
    [
        ({}, 0.05, "crowding"),
        ({"max_popularity": 0.5}, None, "crowding"),
        ({"max_loss": 0.2}, 0.2, POPULARITY),
        ({"bias": "popularity"}, 0.1, POPULARITY),
        ({"bias": "crowding", "max_popularity": 0.5}, 0.05, "crowding"),
    ],
)
def test_the_aim_follows_from_the_options_alone(options, loss, bias):
    aim = Aim.of(AimOptions(**options))
    assert (aim.loss, aim.bias) == (loss, bias)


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
    hit_rates = result.trials.query("max_popularity == 1 and crowding_price == 0").set_index("max_age")[
        "hit_rate"
    ]
    assert result.chosen["max_age"] == "7d"
    assert hit_rates["7d"] > 0.99 * hit_rates.iloc[0] > hit_rates["2d"]


def test_an_age_limit_that_nobody_asked_for_leaves_room_for_the_aim():
    # For the last days, readers view only the ten most viewed items, which share a category.
    late = SHOP.query("item < 10").tail(50)
    log = pd.concat([SHOP, late.assign(user=late["user"] + 1000, time=late["time"] + 5 * 24 * HOUR)])
    with opened_recommender(log, "markov", 1, {"fill": True, "max_age": "2d"}) as recommender:
        constraints = recommender.constraints
        assert _lengthened(constraints, "2d", Aim(Limits(), None, POPULARITY)) == "2d"
        assert _lengthened(constraints, "2d", Aim(Limits(), 0.1, POPULARITY)) == "7d"
        aim = Aim(Limits(max_confirmation=0.1), None, POPULARITY)
        setting = replace(recommender.setting, limits=aim.limits)
        eased, _ = shipped(constraints, setting, None, aim, age_was_chosen=True)
        assert eased.setting.max_age is None and not eased.full.missed
        assert shipped(constraints, setting, None, aim, age_was_chosen=False)[0].setting == setting


def test_a_sample_of_the_sources_holds_those_asked_for_and_stands_for_all():
    with opened_recommender(SHOP, "markov", 1, {"fill": True}) as recommender:
        positions, stands_for = sample_with(recommender.constraints, np.array([3, 110]), 30, ())
    assert len(positions) == 32 and stands_for[np.isin(positions, [3, 110])].tolist() == [1, 1]
    assert stands_for.sum() == pytest.approx(120, rel=0.1)


def test_a_trend_fades_more_slowly_for_lists_that_must_last():
    with opened_recommender(NEWS, "markov", 1, {"fill": True}) as recommender:
        tests = [Backtest.of(recommender.constraints.evidence, refit) for refit in ("1h", "never")]
        hourly, frozen = (test.fitted(ENGINES["trending"]).parameters["half_life"] for test in tests)
    assert frozen > hourly


def test_blocks_hold_in_the_test_too():
    result = ig.tune(
        SHOP, block=list(range(4, 120)), engine="markov", k=2, max_popularity=0.5, max_age="never"
    )
    assert not result.data["limits_hold_on_test"]
    tested = clicks_of(SHOP).query("time >= @SHOP.time[2800]")
    assert result.metrics.query("metric == 'hit_rate'")["value"].max() <= (tested["target"] < 4).mean()


def test_a_limit_that_the_search_found_never_costs_the_user_theirs():
    # All that is in stock outside the head is of one category, so no popularity means much confirmation.
    views = SHOP["item"].value_counts()
    in_stock = [*views.index[:20], *np.setdiff1d(range(90, 120), views.index[:30])]
    result = ig.tune(
        SHOP, engine="markov", k=2, max_confirmation=0.05, max_loss=1, max_age="never", available=in_stock
    )
    assert result.met and 0 < result.chosen["max_popularity"] < 0.3
    assert result.data["refitted"]["confirmation"] <= 0.05
