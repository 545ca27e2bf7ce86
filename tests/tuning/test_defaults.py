"""What `tune` settles by itself: the aim, the age limit, and how far its own limits give way."""

import numpy as np
import pandas as pd
import pytest
from clicks import HOUR, clicks_of, news, shop

import itemgraph as ig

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
