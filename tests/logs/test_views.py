"""A view of a log is the log that reading only its rows would give."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from log_helpers import build, categories, content

from itemgraph import ItemgraphError, audit, build_graph, read_log
from itemgraph.common.workers import local_workers

START = 1_700_000_000


def visits(rows=3000, users=300):
    rng = np.random.default_rng(0)
    sizes = {"user": users, "item": 80, "category": 3}
    events = pd.DataFrame({name: rng.integers(0, size, rows) for name, size in sizes.items()})
    return events.assign(time=START + rng.permutation(rows))


def tick(second):
    return (START + second) * 10**9


def users_of(log):
    return set(np.concatenate(list(log.map(lambda trails: trails.user, local_workers()))).tolist())


@pytest.mark.parametrize("filters", [{}, {"max_events": 9, "min_views": 12, "session_gap": "5m"}])
def test_a_span_is_the_log_of_its_rows(filters):
    events = visits()
    log = read_log(events, **filters)
    expected = build(events, since=START + 500, until=START + 2000, **filters)
    for view in (
        log.between(tick(500), tick(2000)),
        log.before(tick(2000)).since(tick(500)).before(tick(2900)).since(tick(3)),
        log.since(pd.Timestamp(tick(500))).before(log.clock.show(tick(2000))),
    ):
        graph = build_graph(view)
        assert content(graph) == content(expected)
        assert categories(graph) == categories(expected)
        assert graph.log["skipped"] == expected.log["skipped"]


def test_a_span_knows_its_first_and_last_event():
    assert read_log(visits()).between(tick(7), tick(90)).span() == (tick(7), tick(89))


def test_a_moment_is_exact_over_many_pieces(monkeypatch):
    monkeypatch.setattr("itemgraph.logs.store.selection.SKETCH_STEP", 16)
    log = read_log(visits(), memory="1MB", threads=8)
    for share in (0, 0.1, 0.5, 0.77):
        assert log.moment(share) == tick(round(share * 3000))


def test_an_empty_view_has_no_graph():
    view = read_log(visits()).before(tick(0))
    assert (view.events, len(view.ids)) == (0, 0)
    with pytest.raises(ItemgraphError, match="no events"):
        build_graph(view)


def test_halves_divide_whole_users_and_each_draw_is_independent():
    log = read_log(visits(20_000, 4000), sample=0.5)
    everyone = users_of(log)
    one, other = log.halves()
    assert one.events + other.events == log.events
    assert users_of(one) == everyone - users_of(other)
    assert users_of(log.sample(0.2)) < users_of(one)
    error = 4 * 0.5 / len(everyone) ** 0.5
    assert len(users_of(one)) / len(everyone) == pytest.approx(0.5, abs=error)
    for quarter in (users_of(one.halves()[0]), users_of(one) & users_of(log.halves(seed=1)[0])):
        assert len(quarter) / len(everyone) == pytest.approx(0.25, abs=error)


def test_views_of_a_spilled_log(tmp_path, monkeypatch):
    def view(log):
        return content(build_graph(log.sample(0.5, seed=3).since(tick(100))))

    expected = view(read_log(visits()))
    monkeypatch.setattr("itemgraph.logs.ingest.single_pass.EVENTS_SHARE", 0)
    with read_log(visits(), temp_dir=tmp_path) as log:
        assert list(tmp_path.glob("*/*"))
        assert view(log) == expected


def test_the_recorded_command_repeats_the_audit_of_a_span(tmp_path, run):
    visits().to_csv(tmp_path / "log.csv", index=False)
    log = read_log(tmp_path / "log.csv", until=START + 2500)
    found = audit(log.between(tick(100) + 1, tick(9000)), engine="cosine").data
    again = json.loads(run(*shlex.split(found["command"])[1:], "--json").stdout)
    assert again["log"] == found["log"]
    assert again["metrics"] == found["metrics"]
    assert found["log"]["events"] == 2399


def test_a_view_that_no_command_makes_is_recorded_as_a_placeholder(tmp_path):
    visits().to_csv(tmp_path / "log.csv", index=False)
    by_rows = read_log(tmp_path / "log.csv", ordered=True)
    for view in (read_log(tmp_path / "log.csv").sample(0.5), by_rows.before(by_rows.moment(0.5))):
        found = audit(view, engine="cosine").data
        assert found["command"].startswith("itemgraph audit '<graph>'")
        assert found["settings"]["built_from"]["view"]


def by_site():
    events = visits()
    return events.assign(
        site=np.array(["de", " de", "fr", None, "a,b"])[(events["user"] + events["item"] // 70) % 5]
    )


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_segment_is_the_log_of_its_rows(on_cluster, request, tmp_path):
    events = by_site()
    events.to_csv(tmp_path / "log.csv", index=False)
    resources = {"scheduler": request.getfixturevalue("client"), "temp_dir": tmp_path} if on_cluster else {}
    with read_log(tmp_path / "log.csv", by="Site", max_events=12, **resources) as log:
        for view, where in ((log.segment("de"), "site=de"), (log.rest("a,b", "de"), "site=,fr")):
            expected = build(tmp_path / "log.csv", where=where, max_events=12)
            for graph in (build_graph(view, **resources), build_graph(view.gathered(local_workers()))):
                assert (content(graph), graph.log) == (content(expected), expected.log)
                assert graph.settings["where"] == [where]
        assert log.segment("a,b").settings["view"] == ["some values of site"]


def test_a_segment_with_a_star_is_not_recorded_as_a_wildcard():
    events = visits().assign(hotel=lambda rows: np.where(rows["user"] % 2, "4*", "4* plus"))
    settings = read_log(events, by="hotel").segment("4*").settings
    assert "where" not in settings
    assert settings["view"] == ["some values of hotel"]


def test_segments_are_counted():
    events = by_site()
    site = events["site"].fillna("").str.strip()
    expected = events.groupby(site)["user"].agg(["size", "nunique"]).sort_values("size", ascending=False)
    assert (
        read_log(events, by="site").segments().to_numpy().tolist()
        == expected.reset_index().to_numpy().tolist()
    )


def test_segments_that_cannot_be():
    for make, told in (
        (lambda: read_log(by_site(), by="user"), "names people"),
        (lambda: read_log(by_site(), by="country"), "no 'country' column"),
        (lambda: read_log(by_site()).segment("de"), "Read it with by="),
        (lambda: read_log(by_site(), by="site").segment("it"), "No event has 'it'"),
    ):
        with pytest.raises(ItemgraphError, match=told):
            make()


def test_an_epoch_time_or_a_year_is_no_tick():
    log = read_log(visits(rows=30))
    assert log.before(START + 10).events == log.before(tick(10)).events == 10
    assert (log.before(2023).events, log.before(2024).events) == (0, 30)
