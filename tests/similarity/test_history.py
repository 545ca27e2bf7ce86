"""What is carried from one refit to the next equals a rebuild, and knows nothing of what comes later."""

import numpy as np
import pandas as pd
import pytest
from clicks import news, shop

import itemgraph as ig
from itemgraph.api.sources import opened
from itemgraph.similarity import history
from itemgraph.similarity.engines import ENGINES
from itemgraph.similarity.evidence import EarlierEvidence
from itemgraph.similarity.ranking import Ranker

NAMES = ["adamic_adar", "markov", "most_popular", "trending", "blend", "learned"]
CASES = {
    "plain": {},
    "visits": {"session_gap": "100s", "exclude": [40, 41]},
    "some users": {"sample": 0.8, "where": "user!=7"},
    "rare items": {"min_views": 4},
    "robots": {"max_events": 9},
    "spilled": {"memory": "200KB"},
    "input order": {"ordered": True},
}


def made_log(seed):
    """With reloads, users who come back, equal times, and items that change their category."""
    log = news(seed, users=900) if seed % 2 else shop(seed, users=700)
    log = pd.concat([log, log.sample(200, random_state=seed).assign(time=lambda rows: rows["time"] + 1)])
    log = log.assign(user=log["user"] % 500, time=log["time"] // 2 * 2).sort_values("time", kind="stable")
    changes = (log["time"] > log["time"].median()) & (seed % 3 == 0)
    return log.assign(category=(log["item"] + changes * (log["time"] % 4 // 2)) % 4)


def lists_of(evidence, engines):
    made = Ranker(evidence, 4).each(engines)
    return [lists.frame(evidence.graph) for lists in made]


def assert_carried_equals_rebuilt(evidence):
    ticks = [evidence.log.moment(share) for share in (0.6, 0.61, 0.8, 0.95, 0.7)]
    engines = [ENGINES[name].fitted(evidence.before(ticks[0])) for name in NAMES]
    assert engines[-1].parameters["model"]
    for tick in ticks:
        carried, rebuilt = evidence.before(tick), evidence.rebuilt_before(tick)
        pd.testing.assert_frame_equal(carried.graph.edges, rebuilt.graph.edges)
        pd.testing.assert_frame_equal(carried.graph.nodes, rebuilt.graph.nodes)
        assert carried.inventory.ids.equals(rebuilt.inventory.ids)
        np.testing.assert_allclose(carried.activity.recent, rebuilt.activity.recent, rtol=1e-6, atol=1e-12)
        for one, other in zip(lists_of(carried, engines), lists_of(rebuilt, engines), strict=True):
            pd.testing.assert_frame_equal(one, other, rtol=1e-5)


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_carried_counts_give_the_lists_of_a_rebuild(seed, case, monkeypatch):
    monkeypatch.setattr("itemgraph.graph.event_counts.SMALL_PART", 0)
    with opened(made_log(seed), CASES[case], "A test") as evidence:
        assert_carried_equals_rebuilt(evidence)


def test_so_they_do_on_a_cluster(client, tmp_path):
    made_log(1).to_csv(tmp_path / "log.csv", index=False)
    options = {"scheduler": client, "temp_dir": tmp_path, "memory": "2MB"}
    with opened(tmp_path / "log.csv", options, "A test") as evidence:
        assert_carried_equals_rebuilt(evidence)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_no_event_at_or_after_a_refit_changes_its_lists(seed):
    log = made_log(seed).reset_index(drop=True)
    tick = log["time"][int(0.7 * len(log))]
    other = log.copy()
    later = log["time"] >= tick
    other.loc[later, "item"] = np.random.default_rng(0).permutation(log["item"][later]) + 7
    other.loc[later, "category"] = 9
    found = []
    for source in (log, other[~later | (other.index % 2 == 0)]):
        with opened(source, {}, "A test") as evidence:
            past = evidence.before(tick * 10**9)
            found.append(lists_of(past, [ENGINES[name].fitted(past) for name in NAMES]))
    for one, two in zip(*found, strict=True):
        pd.testing.assert_frame_equal(one, two, rtol=1e-5)


def test_a_refit_reads_only_the_events_since_the_last(monkeypatch):
    counted = []
    between = history.History.between

    def counting(self, since, until, count, *parameters):
        return between(
            self, since, until, lambda events: counted.append(len(events.item)) or count(events, *parameters)
        )

    with opened(news(), {}, "A test") as evidence:
        first, second = evidence.log.moment(0.9), evidence.log.moment(0.91)
        engines = [ENGINES[name].fitted(evidence.before(first)) for name in ("learned", "trending")]
        lists_of(evidence.before(first), engines)
        monkeypatch.setattr(history.History, "between", counting)
        monkeypatch.setattr(ig.Log, "map", None)
        later = evidence.before(second)
        lists_of(later, engines)
    assert isinstance(later, EarlierEvidence) and "moves" not in vars(later.graph)
    assert counted and max(counted) == pytest.approx(60, abs=2)
