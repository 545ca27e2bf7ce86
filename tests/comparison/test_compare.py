"""`compare` finds what differs, and is not misled by size."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import itemgraph as ig
from itemgraph import ItemgraphError
from itemgraph.common.workers import local_workers
from itemgraph.comparison.periods import before_and_after, period_length, series_of
from itemgraph.report.comparison.findings import Lookup, findings

QUICK = {"engine": "adamic_adar", "k": 5, "threads": 1}
DAY = 86400
START = 1_704_067_200  # 2024-01-01
ITEMS = 150


def visits(users, stay=0.2, day=0, days=1, seed=0):
    """Visits of six views to popular and rare items. With chance `stay`, a step keeps to its category."""
    rng = np.random.default_rng(seed)
    item = (ITEMS * rng.random((users, 6)) ** 2).astype(int)
    for step in range(1, 6):
        same_category = item[:, step] // 5 * 5 + item[:, step - 1] % 5
        item[:, step] = np.where(rng.random(users) < stay, same_category, item[:, step])
    first = START + (day + np.arange(users) * days / users) * DAY
    return pd.DataFrame(
        {
            "user": np.repeat([f"person-{seed}-{user}" for user in range(users)], 6),
            "item": item.ravel(),
            "time": (first[:, None].astype(int) + np.arange(6)).ravel(),
            "category": item.ravel() % 5,
        }
    )


@pytest.fixture
def few_splits(monkeypatch):
    """Enough for large differences, in half the time."""
    monkeypatch.setattr("itemgraph.comparison.measuring.SPLITS", 5)


def of_readers(table, metric="confirmation"):
    return table[(table["engine"] == "readers") & (table["metric"] == metric)]


def leads(result):
    return [finding.lead for finding in findings(Lookup(result.record))]


def anything_clear(result):
    table = result.differences
    return bool((table["clear"] | table["as_seen_clear"].eq(True)).any())


def test_random_splits_of_unequal_size_seldom_differ_though_their_audits_do():
    log = ig.read_log(visits(1500))
    splits = [log.halves(seed, share=1 / 11) for seed in range(5)]
    results = [
        ig.compare(small, against=large, seed=seed, **QUICK) for seed, (small, large) in enumerate(splits)
    ]
    assert sum(map(anything_clear, results)) <= 1
    sizes = results[0].groups["compared_at"]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)

    audits = [
        ig.audit(half, accuracy=False, **QUICK).metrics.set_index(["engine", "metric"]) for half in splits[0]
    ]
    small, large = (audit.loc["adamic_adar", "popularity_influence"] for audit in audits)
    assert small["high"] < large["low"]


def test_intervals_cover_the_spread_between_fresh_logs():
    def confirmation(seed):
        graph = ig.build_graph(visits(200, seed=seed))
        moves = graph.moves.tocoo()
        same = graph.ids[moves.row] % 5 == graph.ids[moves.col] % 5
        steps = pd.DataFrame({"all": moves.data, "same": moves.data * same}).groupby(moves.row).sum()
        return (steps["same"] / steps["all"]).mean()

    spread = 2**0.5 * np.std([confirmation(seed) for seed in range(25)], ddof=1)
    row = of_readers(ig.compare(visits(200), against=visits(200, seed=1), **QUICK).differences).iloc[0]
    assert (row["group"], row["versus"]) == ("second", "first")
    # A 95% interval spans four errors, and that of a half is up to √2 times that of the whole.
    assert 1 < (row["high"] - row["low"]) / (4 * spread) < 2


@pytest.fixture(scope="module")
def changed():
    """Eight days, in the last three of which readers keep to their category."""
    return pd.concat([visits(1000, days=5), visits(600, stay=0.7, day=5, days=3, seed=1)])


@pytest.mark.usefixtures("few_splits")
def test_at_compares_spans_of_equal_length(changed):
    result = ig.compare(changed, at="2024-01-06", **QUICK)
    row = of_readers(result.differences).iloc[0]
    assert (row["group"], row["versus"], row["clear"]) == ("after", "before", True)
    assert row["low"] < 0.8 * (0.7 - 0.2) < row["high"]
    assert of_readers(result.differences, "categories_per_reader")["high"].item() < 0
    before, after = result.groups.to_dict("records")
    lengths = [pd.Timestamp(group["until"]) - pd.Timestamp(group["since"]) for group in (before, after)]
    assert lengths[0] == lengths[1]
    report = str(result.document())
    assert "Readers' confirmation rose after 2024-01-06." in report
    assert "does not show its cause" in report


def test_a_change_in_mid_period_is_a_dated_shift_that_leads_and_breaks_a_rule(tmp_path, without_figures):
    log = pd.concat([visits(1125, stay=0.31, days=4.5), visits(875, stay=0.5, day=4.5, days=3.5, seed=1)])
    result = ig.compare(log, every="1d", require="readers.confirmation<=0.05", **QUICK)
    shift = of_readers(result.shifts).iloc[0]
    assert (shift["group"], shift["as_seen_clear"]) == ("2024-01-05", True)
    assert shift["low"] < 0.8 * (0.5 - 0.31) < shift["high"]
    levels = of_readers(result.metrics)["value"].to_numpy()
    assert shift["value"] == pytest.approx(levels[5:].mean() - levels[:4].mean())
    assert not of_readers(result.differences).iloc[-1]["clear"]
    assert leads(result)[0] == "Readers' confirmation rose in the period from 2024-01-05, and stayed so."
    assert sum("Readers' confirmation" in lead for lead in leads(result)) == 1
    (check,) = result.record.requirements
    assert not check.met and "shift in the period from 2024-01-05" in check.reason
    assert len(pd.read_csv(result.save(tmp_path).parent / "shifts.csv")) == len(result.data["shifts"])


def test_shifts_come_in_date_order_and_a_drift_is_a_trend(few_splits):
    def day(number):
        log = visits(500, stay=0.1 if number < 2 else 0.6, day=number, seed=number)
        return log.assign(item=log["item"] % 15) if number >= 4 else log

    shifts = [
        lead
        for lead in leads(ig.compare(pd.concat(map(day, range(6))), every="1d", **QUICK))
        if "stayed" in lead
    ]
    assert shifts == sorted(shifts, key=lambda lead: lead.partition(" from ")[2])
    assert shifts[0].startswith("Readers' confirmation rose in the period from 2024-01-03")
    assert shifts[-1].endswith("in the period from 2024-01-05, and stayed so.")

    drift = pd.concat(visits(300, stay=0.08 * number, day=number, seed=number) for number in range(6))
    result = ig.compare(drift, every="1d", require="readers.confirmation<=0.1", **QUICK)
    assert "Readers' confirmation rose over the series." in leads(result)
    assert "stayed" not in str(leads(result))
    assert not result.record.requirements[0].met


@pytest.mark.usefixtures("few_splits")
@pytest.mark.parametrize(("weight", "met"), [(None, False), ("items", False), ("traffic", True)])
def test_a_rule_and_the_findings_judge_a_share_under_the_same_weightings(weight, met):
    def log(stay, seed):
        """One page has most of the traffic, and what follows it changes the other way."""
        rare = visits(250, stay, seed=seed)
        busy = visits(2500, seed=seed + 2)[lambda log: log.index % 6 < 2]
        stays = np.repeat(np.arange(2500) < 1250 * (1 - stay), 2)
        item = np.where(busy.index % 6 == 0, 999, np.where(stays, 994, 998))
        return pd.concat([rare, busy.assign(item=item, category=item % 5)])

    rule = "readers.confirmation<=0.3"
    result = ig.compare(log(0.1, 0), against=log(0.8, 1), weight=weight, require=rule, **QUICK)
    assert result.record.requirements[0].met == met
    said = [one.text for one in findings(Lookup(result.record)) if "Readers' confirmation" in one.lead]
    assert ["with every item weighing the same" in text for text in said] == ([] if met else [True])


@pytest.mark.usefixtures("few_splits")
def test_a_rule_is_broken_only_by_a_clear_difference(changed):
    rules = ["readers.confirmation<=0.1", "readers.confirmation>=0", "readers.confirmation<0.9"]
    result = ig.compare(changed, every="1d", since="2024-01-05", until="2024-01-07", require=rules, **QUICK)
    assert [check.met for check in result.record.requirements] == [False, True, True]
    step = of_readers(result.differences).iloc[0]
    assert result.record.requirements[0].value == step["as_seen"] != step["value"]
    rules = ["readers.confirmation<=0", "readers.confirmation>=0"]
    result = ig.compare(changed, every="1d", until="2024-01-03", require=rules, **QUICK)
    assert all(check.met for check in result.record.requirements)


def test_a_spike_is_told_as_steps_and_breaks_no_rule_once_it_has_passed(few_splits):
    log = pd.concat(visits(200, stay=0.8 if day == 2 else 0.2, day=day, seed=day) for day in range(5))
    result = ig.compare(log, every="1d", require="readers.confirmation<=0", **QUICK)
    assert leads(result)[0] == "No shift or trend is clear."
    assert "Readers' confirmation rose in the period from 2024-01-03." in leads(result)
    assert result.record.requirements[0].met


def test_periods_of_a_regular_log_hold_equally_many_of_its_days():
    user, day = np.indices((1000, 40)).reshape(2, -1)
    log = ig.read_log(pd.DataFrame({"user": user, "item": day, "time": START + day * DAY}))
    design = series_of(log, period_length("10d"), 10**6, local_workers())
    assert [period.size.events for period in design.groups] == [10_000] * 4
    design = before_and_after(log, "2024-01-05T01:00", 10**6, local_workers())
    assert [span.size.events for span in design.groups] == [5000] * 2
    with pytest.raises(ItemgraphError, match="steps of 86,400 seconds"):
        series_of(log, period_length("36h"), 10**6, local_workers())


@pytest.mark.usefixtures("few_splits")
def test_dates_without_a_time_fill_their_last_day():
    log = visits(400, days=4)
    log["time"] = log["time"] // DAY * DAY
    result = ig.compare(log, every="2d", equal_times="order", **QUICK)
    assert result.groups[["group", "events"]].to_numpy().tolist() == [
        ["2024-01-01", 1200],
        ["2024-01-03", 1200],
    ]


def by_country():
    sizes = {"de": 600, "<b>fr": 300, "it": 300, "mt": 30, "li": 8}
    stay = {"<b>fr": 0.8}
    parts = [
        visits(users, stay.get(country, 0.2), seed=seed).assign(country=country)
        for seed, (country, users) in enumerate(sizes.items())
    ]
    return pd.concat(parts)


@pytest.mark.usefixtures("few_splits", "without_figures")
def test_segments_through_the_command(run, tmp_path):
    by_country().to_csv(tmp_path / "log.csv", index=False)
    words = ["compare", tmp_path / "log.csv", "--by", "country", "--engine", "cosine", "--k", 5]
    done = run(*words, "--out", tmp_path / "out", "--require", "readers.confirmation<=0.1")
    assert done.exit_code == 1
    said = " ".join(done.stdout.split())
    assert (
        "Readers' confirmation is higher for country = <b>fr than for the rest. The next item is more often"
        in said
    )
    assert "other values: too small to judge" in said
    assert "gathers 2 of the 5 values of country" in said and "They include mt." in said
    assert done.stdout.count("\N{BOX DRAWINGS LIGHT HORIZONTAL}\n") == 1

    files = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert not any("person-" in text for text in files.values())
    assert "<b>fr" not in files["report.html"]
    data = json.loads(files["report.json"])
    assert len(pd.read_csv(tmp_path / "out" / "differences.csv")) == len(data["differences"])
    assert {row["group"] for row in data["differences"]} == {"de", "<b>fr", "it"}

    again = run(*shlex.split(data["command"])[1:], "--json", "--threads", 1)
    assert json.loads(again.stdout) == data


@pytest.mark.usefixtures("few_splits")
def test_two_segments_mirror_each_other_and_show_what_moved():
    other = visits(100, seed=1).assign(device="tv")
    other.loc[::3, ["item", "category"]] = 999, 9
    log = pd.concat([visits(100).assign(device="phone"), other])
    result = ig.compare(log, by="device", titles={999: "The remote"}, **QUICK)
    phone, tv = (rows["value"].to_numpy() for _, rows in result.differences.groupby("group"))
    assert phone == pytest.approx(-tv)
    (movers,) = result.record.movers
    lost = movers.items[-1]
    assert (lost.name, lost.title, lost.share, lost.versus_share) == ("999", "The remote", 0, 1 / 3)
    assert (movers.categories[-1].name, movers.categories[-1].versus_share) == ("9", 1 / 3)


@pytest.mark.usefixtures("few_splits")
def test_blank_cells_are_left_out_and_a_brief_segment_is_pointed_out():
    sites = {"old": visits(100, days=9), "new": visits(100, day=8, seed=1), "": visits(100, seed=2)}
    log = pd.concat([events.assign(site=site) for site, events in sites.items()])
    record = ig.compare(log, by="site", **QUICK).record
    assert {group.group for group in record.groups} == {"old", "new"}
    assert record.notes[0] == "Left out: 600 events with nothing in site."
    assert "“new” crowd into under half the time" in record.notes[1]


def test_groups_that_are_too_small_meet_no_rule(tmp_path):
    result = ig.compare(visits(20), against=visits(500, seed=1), require="readers.confirmation<=1", **QUICK)
    assert result.differences.empty
    assert not result.record.requirements[0].met
    assert "too small to judge" in result.save(tmp_path).read_text()


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({}, "just one of by="),
        ({"by": "category", "every": "1d"}, "just one of"),
        ({"by": "user"}, "names people"),
        ({"by": "badge"}, "names people"),
        ({"by": "contact"}, "names people"),
        ({"by": "site"}, "same value"),
        ({"every": "7"}, "with a unit"),
        ({"every": "1month"}, "0 whole periods"),
        ({"every": "1m"}, "from 2 to 120"),
        ({"at": "2030-01-01"}, "must lie within the log"),
        ({"at": "2024-01-01", "ordered": True}, "needs times"),
        ({"at": "2024-01-01", "require": "readers.widening<=0"}, "Unknown metric 'widening'"),
        ({"at": "2024-01-01", "require": "cosine.widening<=0"}, "needs one of @1, @10"),
    ],
)
def test_what_cannot_be_compared(options, told):
    log = visits(60).assign(site="a", badge=np.arange(360) // 6, contact=["a@b.example", "c@d.example"] * 180)
    with pytest.raises(ItemgraphError, match=told):
        ig.compare(log, **options)


def test_a_graph_or_a_log_without_the_column_is_refused():
    with pytest.raises(ItemgraphError, match="needs the log itself"):
        ig.compare(ig.build_graph(visits(60)), every="1d")
    with pytest.raises(ItemgraphError, match="by='category'"):
        ig.compare(ig.read_log(visits(60)), by="category")


@pytest.mark.usefixtures("few_splits")
def test_a_cluster_gives_the_same(client, tmp_path):
    by_country().query("country in ('it', 'de')").to_csv(tmp_path / "log.csv", index=False)
    here = ig.compare(tmp_path / "log.csv", by="country", **QUICK)
    there = ig.compare(tmp_path / "log.csv", by="country", scheduler=client, temp_dir=tmp_path, **QUICK)
    assert there.data == here.data


def test_a_value_of_one_user_is_not_named_whatever_its_column_is_called():
    log = visits(20)
    log["badge"] = log["user"].where(log.index < 30, "guest")
    assert "person-" not in json.dumps(ig.compare(log, by="badge", **QUICK).data)


@pytest.mark.usefixtures("few_splits")
@pytest.mark.parametrize(
    ("column", "arms"),
    [
        ("arm", ["recommenderV1", "recommenderV2"]),
        ("user_bucket", ["control", "experiment01"]),
        ("build", ["2.10.1.4", "ranker@9f86d081884c7d65"]),
    ],
)
def test_a_value_that_many_users_share_names_nobody(column, arms):
    log = pd.concat(visits(70, seed=seed).assign(**{column: arm}) for seed, arm in enumerate(arms))
    assert set(ig.compare(log, by=column, **QUICK).differences["group"]) == set(arms)


SAME_BREADTH = "Reading is not clearly narrower or wider"


def test_a_bubble_of_categories_leads_though_readers_spread_over_as_many_items(few_splits):
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(1200), 6)
    in_bubble = user % 2 == 1
    category = np.where(in_bubble, user // 2 % 4, rng.integers(0, 4, len(user)))
    item = 10 * category + rng.integers(0, 10, len(user))
    log = pd.DataFrame({"user": user, "item": item, "category": category, "arm": in_bubble})
    first, second, *_ = leads(ig.compare(log.assign(time=log.index), by="arm", **QUICK))
    assert "number of categories" in first and second.startswith(SAME_BREADTH)


def test_a_growing_archive_does_not_narrow_reading_but_crowding_does(few_splits):
    before = visits(600)
    after = visits(600, seed=1)
    is_stray = np.arange(len(after)) % 50 == 1
    with_tail = after.assign(item=after["item"].mask(is_stray, ITEMS + np.arange(len(after))))
    result = ig.compare(before, against=with_tail, **QUICK)
    assert of_readers(result.differences, "view_gini")["clear"].item()
    assert leads(result)[0].startswith(SAME_BREADTH)
    views = before["item"].value_counts()
    first = result.metrics.query("group == 'first'").iloc[0]
    assert first["items_with_half"] == (views.cumsum() < views.sum() / 2).sum() + 1

    crowded = after.assign(item=after["item"] // 25 * 5 + after["category"])
    assert (
        leads(ig.compare(before, against=crowded, **QUICK))[0]
        == "Reading is narrower for second than for first."
    )


def news(users, day=0, days=4, seed=0):
    """Forty items are on offer at any time, each for half a day."""
    log = visits(users, day=day, days=days, seed=seed).drop(columns="category")
    newest = (log["time"] - START) * 80 // DAY
    return log.assign(item=newest + np.random.default_rng(seed).integers(40, size=len(log)))


@pytest.mark.usefixtures("few_splits")
@pytest.mark.parametrize(
    "other", [{"users": 2000, "day": 2.5, "days": 1.5}, {"users": 300}], ids=["brief", "small"]
)
def test_on_a_news_site_neither_time_covered_nor_size_narrows_reading(other):
    log = pd.concat([news(2000).assign(arm="a"), news(seed=1, **other).assign(arm="b")])
    assert leads(ig.compare(log, by="arm", **QUICK))[0].startswith(SAME_BREADTH)


@pytest.mark.usefixtures("few_splits")
def test_one_user_who_keeps_returning_does_not_narrow_reading():
    robot = pd.DataFrame(
        {"user": "robot", "item": 900 + np.arange(500) % 2, "time": START + np.arange(500) * 170}
    )
    with_robot = pd.concat([visits(400, seed=1), robot.assign(category=0)])
    result = ig.compare(visits(500), against=with_robot, max_events=500, **QUICK)
    first, second = of_readers(result.metrics, "effective_items")["value"]
    assert min(first, second) > 0.6 * max(first, second)
