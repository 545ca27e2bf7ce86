"""Lists made elsewhere are tested only on clicks after their date, on all of those, and as served."""

import json

import numpy as np
import pandas as pd
import pytest
from clicks import HOUR, clicks_of, news, shop
from graphs import values

import itemgraph as ig

DAY = 24 * HOUR
pytestmark = pytest.mark.usefixtures("without_figures")


def hit_rate_in_pandas(clicks, lists, default=None):
    hit = (
        clicks.merge(lists[["source", "target"]], how="left", indicator=True)["_merge"].eq("both").to_numpy()
    )
    if default is not None:
        hit = hit | (~clicks["source"].isin(lists["source"]) & clicks["target"].isin(default["target"]))
    return hit.mean()


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """A folder of daily files, the lists that were tuned on all days but the last, and that day's clicks."""
    folder = tmp_path_factory.mktemp("nights")
    (folder / "logs").mkdir()
    log = news(users=900, days=12)
    *earlier, (last, today) = log.groupby(log["time"] // DAY)
    for day, rows in earlier:
        rows.to_csv(folder / f"logs/{day}.csv", index=False)
    tuned = ig.tune(folder / "logs", engine="markov", k=3, list_format=["json", "jsonl", "parquet", "tsv"])
    tuned.save(folder / "tuned")
    today.to_csv(folder / f"logs/{last}.csv", index=False)
    return folder, tuned, clicks_of(log).query("time >= @today.time.min()")


def test_the_nightly_gate_gives_the_hit_rate_of_the_new_day(nights, run):
    folder, _, clicks = nights
    lists, default = (pd.read_csv(folder / "tuned" / name) for name in ("lists.csv", "default.csv"))
    truth = hit_rate_in_pandas(clicks, lists, default)
    assert truth > hit_rate_in_pandas(clicks, lists) > 0
    for bound, status in (truth - 1e-9, 0), (truth + 0.001, 1):
        rule = f"tuned.hit_rate@3>={bound}"
        gate = run(
            "audit", folder / "logs", "--lists", folder / "tuned", "--k", 3, "--require", rule, "--json"
        )
        found = json.loads(gate.stdout)
        assert gate.exit_code == status and found["requirements"][0]["value"] == pytest.approx(truth)
    assert (found["accuracy"]["test_transitions"], found["accuracy"]["refits"]) == (len(clicks), 1)


def test_every_written_format_and_the_result_itself_give_the_same(nights):
    folder, tuned, _ = nights
    files = {suffix: folder / f"tuned/lists.{suffix}" for suffix in ("json", "jsonl")}
    files |= {
        suffix: [folder / f"tuned/{name}.{suffix}" for name in ("lists", "default")]
        for suffix in ("parquet", "tsv")
    }
    lists = files | {"folder": folder / "tuned", "result": tuned}
    result = ig.audit(
        folder / "logs", engine="markov", k=3, lists=lists, lists_until=tuned.data["lists_until"]
    )
    assert len({values(result.metrics, name, 3)["mrr"] for name in lists}) == 1


def test_the_new_day_alone_tests_the_lists_and_no_engine(nights):
    folder, _, _ = nights
    today = max((folder / "logs").iterdir())
    result = ig.audit(today, lists=folder / "tuned", k=3)
    lists, default = (pd.read_csv(folder / "tuned" / name) for name in ("lists.csv", "default.csv"))
    truth = hit_rate_in_pandas(clicks_of(pd.read_csv(today)), lists, default)
    assert values(result.metrics, "tuned", 3)["hit_rate"] == pytest.approx(truth)
    assert np.isnan(values(result.metrics, "markov", 3)["hit_rate"])
    assert "tuned" in result.document().sections[0].title


def test_an_earlier_date_cannot_be_claimed_for_a_folder(nights):
    folder, tuned, _ = nights
    result = ig.audit(folder / "logs", engine="markov", lists=folder / "tuned", lists_until="2001-01-01")
    assert result.record.accuracy.lists_until == tuned.data["lists_until"]


@pytest.mark.parametrize(
    ("until", "why"), [(None, "--lists-until"), ("2030-01-01", "no click after their date")]
)
def test_lists_that_may_have_seen_the_clicks_get_no_hit_rate_and_meet_no_rule(until, why):
    log = news(users=500)
    lists = ig.recommend(log, "cosine")
    result = ig.audit(log, engine="markov", lists=lists, lists_until=until, require="lists.hit_rate@10>=0")
    (check,) = result.record.requirements
    assert not check.met and why in check.reason and why in str(result.document().sections[0])
    assert values(result.metrics, "markov", 10)["hit_rate"] > 0


def test_engines_start_at_the_date_too_and_are_refitted_only_on_request():
    log = news()
    date = log["time"][len(log) // 2]
    lists = ig.recommend(log[log["time"] < date], "markov", 3)
    options = {"engine": "markov", "k": 3, "lists": lists, "lists_until": date}
    frozen, refitted = ig.audit(log, **options), ig.audit(log, refit="1d", **options)
    truth = hit_rate_in_pandas(clicks_of(log).query("time >= @date"), lists)
    assert [values(frozen.metrics, name, 3)["hit_rate"] for name in ("lists", "markov")] == pytest.approx(
        [truth] * 2
    )
    assert values(refitted.metrics, "lists", 3)["hit_rate"] == pytest.approx(truth)
    assert values(refitted.metrics, "markov", 3)["hit_rate"] > 2 * truth


@pytest.mark.parametrize("seed", range(6))
def test_lists_compared_with_themselves_never_differ_under_any_rules(seed):
    rng = np.random.default_rng(seed)
    log = shop(seed, items=60, users=500)
    date = log["time"][int(0.8 * len(log))]
    every_rule = {
        "available": rng.choice(60, 40, replace=False).tolist(),
        "block": [(None, 1), (None, 5), *zip(range(0, 30), range(2, 32), strict=True)],
        "max_popularity": 0.5,
        "max_crowding": 1.2,
        "new_links_only": True,
    }
    rules = {name: rule for name, rule in every_rule.items() if rng.random() < 0.6 or seed == 0}
    options = {
        "engine": "markov",
        "k": 3,
        "max_age": "never",
        "refit": "never",
        "max_confirmation": 1,
        **rules,
    }
    live = ig.tune(log[log["time"] < date], **options)
    result = ig.tune(log, lists={"live": live}, lists_until=date, **options)
    gaps = [
        row for row in result.record.accuracy.differences if {row.engine, row.versus} == {"chosen", "live"}
    ]
    assert len(gaps) >= 7 and all(row.value == row.low == row.high == 0 and not row.clear for row in gaps)


def test_stock_binds_the_engines_and_the_live_lists_alike():
    log = shop(users=700)
    date = log["time"][int(0.8 * len(log))]
    past = log[log["time"] < date]
    in_stock = list(range(0, 120, 2))
    live = {"live": ig.recommend(past, "markov", 200)}
    result = ig.tune(
        log, engine="markov", k=2, available=in_stock, max_popularity=1, lists=live, lists_until=date
    )
    later = clicks_of(log).query("time >= @date")
    truth = hit_rate_in_pandas(
        later[later["target"] % 2 == 0], ig.recommend(past, "markov", 2, available=in_stock)
    )
    assert [values(result.metrics, name, 2)["hit_rate"] for name in ("live", "markov")] == pytest.approx(
        [truth] * 2
    )
    assert result.data["clicks_to_unavailable"] == pytest.approx((later["target"] % 2).mean())


def test_a_rule_on_a_share_holds_under_both_weightings_unless_one_is_named():
    log = shop(users=700)
    row = (
        ig.audit(log, engine="markov", accuracy=False)
        .metrics.query("k == 10 and metric == 'popularity_influence'")
        .iloc[0]
    )
    assert row["value"] + 0.05 < row["as_seen"]
    rules = [f"markov.popularity_influence@10{sign}{row['value'] + 0.02}" for sign in ("<=", ">=")]
    for weight, met in (None, [False, False]), ("items", [True, False]), ("traffic", [False, True]):
        result = ig.audit(log, engine="markov", accuracy=False, require=rules, weight=weight)
        assert [check.met for check in result.record.requirements] == met


@pytest.mark.parametrize("job", [ig.audit, ig.tune, ig.items, ig.explore, ig.compare])
def test_two_engines_of_one_name_are_refused(job):
    options = {"every": "7d"} if job is ig.compare else {}
    with pytest.raises(ig.ItemgraphError, match="Two engines would be called lambda"):
        job(shop(users=50), engine=[lambda graph: graph.moves, lambda graph: graph.moves.T], **options)


@pytest.mark.parametrize("name", ["readers", "random", "shuffled"])
def test_an_engine_may_not_take_the_name_of_what_it_is_compared_with(name):
    with pytest.raises(ig.ItemgraphError, match=f"Two engines would be called {name}"):
        ig.audit(shop(users=50), engine={name: "cosine"})


@pytest.mark.parametrize("job", [ig.audit, ig.tune])
def test_an_empty_dict_of_engines_is_refused(job):
    with pytest.raises(ig.ItemgraphError, match="names no engine"):
        job(shop(users=50), engine={})


def test_a_date_of_zero_insists_on_the_test_like_any_other():
    lists = pd.DataFrame({"source": [0], "target": [1]})
    with pytest.raises(ig.ItemgraphError, match="lists_until=0 needs the log"):
        ig.audit(ig.build_graph(shop(users=50)), lists=lists, lists_until=0)


def test_on_deskdrop_cosine_lists_are_held_to_what_they_really_find(real_data):
    with ig.read_log(
        real_data / "deskdrop/users_interactions.csv.gz", user="personId", item="contentId"
    ) as log:
        gate = {"engine": "cosine", "require": "lists.hit_rate@10>=0.15"}
        assert (
            not ig.audit(log, lists=ig.recommend(log, "cosine"), refit="never", **gate)
            .record.requirements[0]
            .met
        )
        daily = ig.audit(log, engine="cosine", refit="1d").metrics
    assert values(daily, "cosine", 10)["hit_rate"] == pytest.approx(0.098, abs=0.002)
