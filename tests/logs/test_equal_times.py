"""Events that share a time, duplicates, and the one user who outweighs the rest."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from log_helpers import build, categories, content, frame, moves, moves_by_pandas, steps

from itemgraph import ItemgraphError, audit, build_graph, read_log

COLUMNS = ["user", "item", "time"]
SOME_TIES = frame("A B C D E F").assign(time=[1, 1, 2, 3, 3, 4])
BASKETS = frame("A B C; B C D").assign(time=[1, 1, 1, 2, 2, 3])


def coarse_log(users=300, views=12):
    """Rows in click order, with a clock on which a third of the steps take no time."""
    rng = np.random.default_rng(0)
    time = (rng.random((users, views)) > 1 / 3).cumsum(axis=1)
    user = np.repeat(np.arange(users), views)
    return pd.DataFrame({"user": user, "item": rng.integers(0, 30, users * views), "time": time.ravel()})


@pytest.mark.parametrize(("step", "order"), [(1, "order"), (-1, "reverse")])
def test_equal_times_run_as_the_other_rows_do(step, order):
    graph = build(SOME_TIES[::step])
    assert steps(graph) == "A>B B>C C>D D>E E>F"
    assert (graph.log["tied_share"], graph.log["equal_times"]) == (2 / 5, order)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("spilled", [False, True])
def test_overlapping_exports_give_the_graph_of_one(step, spilled, monkeypatch):
    if spilled:
        monkeypatch.setattr("itemgraph.logs.ingest.single_pass.EVENTS_SHARE", 0)
    events = coarse_log()
    exports = pd.concat([events[events["time"] <= 5], events[events["time"] >= 2]])
    once = events.drop_duplicates()
    graph = build(exports[::step])
    assert moves(graph) == moves_by_pandas(once)
    assert graph.views.tolist() == once["item"].value_counts()[graph.ids].tolist()
    assert graph.log["skipped"] == {"duplicate": len(exports) - len(once)}


def test_a_duplicate_is_the_same_item_in_any_spelling_and_keeps_its_category():
    rows = [("u", "7", 1, "x"), ("u", "7.0", 1, "y"), ("u", "8", 2, "x")]
    graph = build(pd.DataFrame(rows, columns=[*COLUMNS, "category"]))
    assert graph.log["skipped"] == {"duplicate": 1}
    assert categories(graph) == {"7": ["x", "y"], "8": ["x"]}


def test_row_order_keeps_duplicates():
    events = frame("A B A A").assign(time=1)
    graph = build(events, equal_times="order")
    assert (steps(graph), graph.log["repeats"], graph.log["skipped"]) == ("A>B B>A", 1, {})


@pytest.mark.parametrize("step", [1, -1])
def test_mostly_equal_times_may_be_baskets(step):
    with pytest.raises(ItemgraphError, match=r"75% of the transitions.*equal_times='order'"):
        build(BASKETS[::step])
    assert build(BASKETS[::step], equal_times="shuffle").log["transitions"] == 4


def test_half_of_the_transitions_may_tie():
    assert steps(build(frame("A B C").assign(time=[1, 1, 2]))) == "A>B B>C"


def test_a_shuffle_favours_no_item_and_follows_the_seed():
    users = 4000
    events = pd.DataFrame({"user": np.repeat(np.arange(users), 2), "item": ["A", "B"] * users, "time": 1})
    found = [moves(build(events, seed, equal_times="shuffle"))["A", "B"] for seed in (0, 1)]
    assert found[0] != found[1]
    assert found == pytest.approx([users / 2] * 2, abs=4 * users**0.5 / 2)


def test_one_user_has_a_new_shuffle_at_each_time():
    pairs = pd.DataFrame({"user": 1, "item": ["A", "B"] * 400, "time": np.repeat(np.arange(400), 2) * 60})
    found = moves(build(pairs, equal_times="shuffle", time_unit="s", session_gap="1s", max_events=800))
    assert found["A", "B"] == pytest.approx(200, abs=40)


def test_only_true_transitions_count_against_the_tied_ones():
    across_gaps = frame("A B C D").assign(time=[0, 0, 100, 200])
    with pytest.raises(ItemgraphError, match="100% of the transitions"):
        build(across_gaps, time_unit="s", session_gap="1s")
    respelled = frame("A 7 7.0 7").assign(time=[0, 0, 1, 2])
    with pytest.raises(ItemgraphError, match="100% of the transitions"):
        build(respelled)


def runs_neither_way(events):
    change = events.drop_duplicates(COLUMNS).groupby("user")["time"].diff()
    return (change > 0).any() and (change < 0).any()


ROWS = st.tuples(*(st.sampled_from(values) for values in ("uvw", "ABCD", range(4), "xy", "pq")))


@settings(max_examples=20, deadline=None)
@given(st.lists(ROWS, min_size=12, max_size=40), st.integers(0, 99))
def test_shuffling_rows_that_are_in_no_time_order_changes_nothing(rows, seed):
    rows = [*rows, *(("z", item, time, "x", "p") for item, time in zip("ABC", (1, 0, 2), strict=True))]
    events = pd.DataFrame(rows, columns=[*COLUMNS, "category", "site"])
    shuffled = events.sample(frac=1, random_state=seed)
    assume(runs_neither_way(shuffled))
    one, other = (read_log(table, by="site") for table in (events, shuffled))
    for first, second in ((one, other), (one.segment("p"), other.segment("p"))):
        first, second = build_graph(first), build_graph(second)
        assert (content(first), categories(first)) == (content(second), categories(second))
        assert first.log == second.log


def test_the_seed_of_a_shuffle_is_recorded():
    log = read_log(coarse_log().sample(frac=1, random_state=0), seed=5)
    assert log.settings["seed"] == 5
    assert log.before(4).settings["equal_times"] == "shuffle"


@pytest.mark.parametrize(("events", "is_given"), [(SOME_TIES, True), (frame("A B C"), False)])
def test_the_report_gives_a_tied_share_that_matters(events, is_given):
    report = str(audit(events, engine="cosine").document())
    assert ("40% of the transitions are between events with the same time" in report) == is_given


def with_a_giant(size, users=200):
    steps = np.arange(size)
    giant = pd.DataFrame({"user": "secret", "item": steps % 2, "time": 1_700_000_000 + steps})
    return pd.concat([giant, frame(";".join(["0 1 2"] * users))]).astype({"item": str})


def test_one_giant_user_stops_the_run_until_max_events_is_given():
    with pytest.raises(ItemgraphError, match=r"One user makes 33% .* 201 events.*max_events=50") as caught:
        build(with_a_giant(201))
    assert "secret" not in str(caught.value)
    assert build(with_a_giant(201), max_events=100).log["transitions"] == 400
    assert build(with_a_giant(201), max_events=10**6).log["transitions"] == 600


def test_a_scraper_among_regular_readers_is_a_giant_too():
    regulars = frame(";".join(["0 1 2 " * 4] * 750))
    events = pd.concat([with_a_giant(441, users=1), regulars.assign(user="r" + regulars["user"].astype(str))])
    with pytest.raises(ItemgraphError, match=r"One user makes 5% .* at most 11\..*max_events=220"):
        build(events)
    assert build(events[1:]).log["users"] == 752


def test_a_busy_user_is_no_giant_with_few_transitions_or_a_small_share():
    assert build(with_a_giant(100)).log["transitions"] == 499
    assert build(with_a_giant(101, users=1000)).log["transitions"] == 2100


def test_inspect_does_not_stop_where_the_whole_log_would_not(run, tmp_path):
    path = tmp_path / "log.csv"
    with_a_giant(1000, users=12_000).to_csv(path, index=False)
    assert build(path).log["users"] == 12_001
    result = run("inspect", path, "--json")
    assert result.exit_code == 0
    assert "like these rows: One user makes" in str(json.loads(result.stdout)["notes"])


def test_inspect_stops_too_and_counts_duplicates(run):
    for events, option in ((BASKETS, "--equal-times"), (with_a_giant(201), "--max-events")):
        refused = run("inspect", "-", stdin=events.to_csv(index=False))
        assert (refused.exit_code, option in refused.stderr) == (2, True)
    twice = pd.concat([SOME_TIES, SOME_TIES]).to_csv(index=False)
    assert json.loads(run("inspect", "-", "--json", stdin=twice).stdout)["skipped"] == {"duplicate": 6}
