"""Staggered fits tell what replays would, at any hour."""

import numpy as np
import pandas as pd
import pytest
from clicks import HOUR, START
from graphs import values

import itemgraph as ig
from itemgraph.evaluation.schedule import Schedule
from itemgraph.logs.time import durations

DAY = 24 * HOUR
MIDNIGHT = START // DAY * DAY


def daily_paper(days=20, users=30_000, seed=0, at_one_hour=False):
    """Twelve stories a day, each read for some hours. With `at_one_hour`, all come out at 06:00."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.integers(0, days * DAY, users)) + DAY
    if at_one_hour:
        item = (time - 6 * HOUR) // DAY * 12 + rng.integers(12, size=(3, users))
    else:
        item = time // (2 * HOUR) - np.minimum(rng.geometric(0.25, (3, users)), 12)
    times = MIDNIGHT + time + 30 * np.arange(3)[:, np.newaxis]
    return pd.DataFrame({"user": np.tile(range(users), 3), "item": item.ravel(), "time": times.ravel()})


def rate(log, **options):
    return values(ig.audit(log, engine="trending", k=5, **options).metrics, "trending", 5)["hit_rate"]


def test_the_curve_is_that_of_exact_replays():
    with ig.read_log(daily_paper()) as log:
        result = ig.audit(log, engine="trending", k=5)
        curve = {row.every: row for row in result.record.accuracy.freshness}
        assert list(curve) == [900, 3600, 21600, 86400]
        for every in (3600, 21600):
            assert curve[every].hit_rate == pytest.approx(rate(log, refit=f"{every}s"), abs=0.03)
    assert curve[86400].hit_rate == values(result.metrics, "trending", 5)["hit_rate"]
    assert curve[3600].clear and curve[3600].gain_low > 0.2 and not result.record.accuracy.daily_hours
    assert "Rebuild hourly and find" in str(result.document().sections[0])


def test_the_default_does_not_hang_on_the_hour_of_the_split_and_names_the_best_hour():
    log = daily_paper(days=40, users=10_000, at_one_hour=True)
    cut = [log[log["time"] < log["time"].max() - hours * HOUR] for hours in (0, 10, 20)]
    assert np.ptp([rate(one, refit="1d") for one in cut]) > 0.15
    assert np.ptp([rate(one) for one in cut]) < 0.02
    result = ig.audit(log, engine="trending", k=5)
    (hours,) = result.record.accuracy.daily_hours
    assert hours.best in (7, 9) and hours.worst in (3, 5) and hours.low > 0
    assert "A daily job does best at about 0" in str(result.document().sections[0])


def test_a_thin_tail_of_stray_dates_adds_no_refit():
    log = daily_paper(users=10_000)
    strays = log.tail(24).assign(user=np.arange(24) // 2 - 20, item=np.arange(24) % 2)
    strays["time"] = log["time"].max() + 3 * DAY * np.arange(2, 26)
    for refit in (None, "12h"):
        clean, tailed = (
            ig.audit(one, engine="trending", refit=refit).record.accuracy
            for one in (log, pd.concat([log, strays]))
        )
        assert abs(tailed.refits - clean.refits) <= 1 and tailed.refit_every == clean.refit_every


@pytest.mark.parametrize("days", [2, 24, 48, 96, 500])
def test_staggered_fits_fall_at_all_hours_whatever_the_span(days):
    split = 19_000 * durations.DAY
    schedule = Schedule.staggered(split, split + days * durations.DAY, [durations.DAY], fits=48)
    by_quarter = np.bincount(schedule.starts % durations.DAY // (6 * durations.HOUR), minlength=4)
    assert 45 <= len(schedule) <= 49 and by_quarter.min() >= 7
