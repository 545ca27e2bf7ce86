"""The answer names a winner only where the test supports one, and says what it rests on."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import itemgraph as ig
from itemgraph.evaluation.result_rows import Difference, MetricRow
from itemgraph.evaluation.results import EngineInfo
from itemgraph.report.audit.answer.wording import answer

FAMILIES = {
    "a": "link prediction",
    "b": "link prediction",
    "c": "collaborative filtering",
    "learned": "sequence",
    "most_popular": "baseline",
}
CLEAR_GAP = 0.04


@pytest.fixture
def with_rates(audited):
    """An audit with these hit rates, beside `trending` at 0.2. A gap over CLEAR_GAP is clear."""
    real = audited("no categories").record

    def make(test=None, markov=0.1, **engines):
        rates = engines | {"trending": 0.2, "markov": markov}
        differences = [
            Difference(one, other, 10, "hit_rate", gap, clear=abs(gap) > CLEAR_GAP)
            for one, other in combinations(rates, 2)
            for gap in [rates[one] - rates[other]]
        ]
        test = {"test_transitions": 5000} | (test or {})
        return replace(
            real,
            engines={name: EngineInfo(FAMILIES[name], "") for name in engines},
            metrics=[MetricRow(name, 10, "hit_rate", rate) for name, rate in rates.items()],
            accuracy=replace(real.accuracy, baseline="trending", differences=differences, **test),
        )

    return make


@pytest.fixture(scope="module")
def ring():
    """Readers take a step or two round a ring of 60 items, which no list of popular items can foresee."""
    random = np.random.default_rng(0)
    steps = random.integers(1, 3, (600, 6))
    items = (random.integers(60, size=(600, 1)) + steps.cumsum(axis=1)) % 60
    return pd.DataFrame({"user": np.arange(3600) // 6, "item": items.ravel(), "time": np.arange(3600)})


def remarks(audit):
    return {remark.lead: remark.text for remark in answer(audit).remarks}


@pytest.mark.parametrize(
    ("rates", "headline"),
    [
        ({"a": 0.5, "b": 0.4, "c": 0.1}, "Link prediction does best of the 3 engines audited: A"),
        ({"a": 0.3, "b": 0.3, "c": 0.5}, "Collaborative filtering does best of the 3 engines audited: C"),
        ({"a": 0.48, "b": 0.5, "c": 0.1}, "Link prediction does best of the 3 engines audited: B or A"),
        ({"a": 0.5, "b": 0.1, "c": 0.48}, "No clear winner among A and C"),
        ({"a": 0.5, "b": 0.49, "c": 0.48}, "No engine tested is clearly the best"),
        ({"a": 0.5, "b": 0.4}, "A does best of the 2 engines audited"),
        ({"a": 0.5, "learned": 0.4}, "Link prediction suits this site best: A"),
        ({"a": 0.4, "c": 0.1, "markov": 0.5}, "A sequence engine suits this site better than A and C"),
        ({"a": 0.5, "b": 0.4, "markov": 0.52}, "A does best of the 2 engines audited"),
        ({"a": 0.1, "b": 0.1, "markov": 0.19}, "No engine tested beats a list of what is popular now"),
        ({"a": 0.1, "learned": 0.1}, "No engine beats a list of what is popular now"),
        ({"a": 0.23, "b": 0.1, "c": 0.1}, "No engine tested clearly beats a list of what is popular now"),
        ({"a": 0.15, "b": 0.05, "c": 0.05}, "No engine tested beats a list of what is popular now"),
        ({"a": 0.5}, "A beats a list of what is popular now"),
        ({"a": 0.22}, "A does not clearly beat a list of what is popular now"),
        ({"a": 0.1, "most_popular": 0.19}, "A loses to a list of what is popular now"),
        ({"most_popular": 0.19}, "Only lists of popular items were tested"),
    ],
)
def test_the_headline_follows_the_clear_differences(with_rates, rates, headline):
    assert answer(with_rates(**rates)).headline == headline


def test_the_answer_names_the_engines_that_lose_to_the_popular_list(with_rates):
    said = answer(with_rates(a=0.5, b=0.19, c=0.1))
    assert "Of the 3 engines audited, A does best." in said.why.text
    assert "50.0% of the time" in said.why.text and "manages 20.0%" in said.why.text
    assert said.measures[0].text.endswith(" C does worse than the popular list.")


def test_the_default_audit_says_so_where_a_sequence_engine_finds_far_more(ring):
    result = ig.audit(ring, k=2)
    said = answer(result.record)
    assert said.headline == "A sequence engine suits this site better than the 4 audited"
    assert "opens next 100% of the time" in said.why.text
    assert list(result.record.engines) == list(result.lists) and "markov" not in result.lists
    assert ig.audit(ring, k=2, engine="blend").record.accuracy.challenger is None


def test_refits_are_explained_and_so_are_stale_lists(with_rates):
    daily = {"unseen_share": 0.94, "unseen_share_at_refits": 0.37, "refits": 133, "refit_every": "1 day"}
    text = remarks(with_rates(daily, a=0.1))["New items keep coming, so lists soon go stale."]
    assert "94%" in text and "every day" in text and "37%" in text
    assert "The lists went stale." in remarks(with_rates({"unseen_share": 0.94, "refits": 1}, a=0.1))
    settled = remarks(with_rates({"unseen_share": 0.01, "refits": 1}, a=0.1))
    assert not any("stale" in lead or "fresh" in lead for lead in settled)


def test_a_tiny_log_gets_no_winner_and_a_caution(audited):
    audit = audited("odd text").record
    assert answer(audit).headline == "There are too few clicks to choose an engine"
    assert "to test on" in remarks(audit)["The log is very small."]


def test_lists_made_elsewhere_do_not_win(ring):
    later = ring[2880:].assign(target=lambda log: log.groupby("user")["item"].shift(-1)).dropna()
    peeked = pd.DataFrame({"source": later["item"], "target": later["target"].astype(int)}).drop_duplicates()
    audit = ig.audit(ring, engine="preferential_attachment", lists={"peeked": peeked}, k=2).record
    assert "peeked" not in answer(audit).headline + answer(audit).why.text
    text = remarks(audit)["Your own lists are left out of this choice."]
    assert text.startswith("peeked finds 100% of the next clicks.") and "that flatters them" in text


@pytest.mark.parametrize(
    ("options", "cause"), [({"accuracy": False}, "--no-accuracy"), ({"sources": 20}, "--sources")]
)
def test_without_a_test_no_engine_is_chosen(ring, options, cause):
    said = answer(ig.audit(ring, engine=["cosine", "markov"], **options).record)
    assert said.headline == "This audit cannot say which engine suits the site"
    assert cause in said.why.text
    assert [measure.lead for measure in said.measures] == ["Popular items pushed.", "Categories kept."]
    assert said.measures[1].text.startswith("Not measured")


def test_the_picture_gives_shares_their_margins_only_if_they_come_from_some_sources(audited):
    whole = audited("no categories")
    for result, margins in (whole, 0), (ig.audit(whole.graph, engine="cosine", sources=20), 2):
        popularity = ig.figures.answer(result).axes[-1]
        assert len(popularity.lines) == margins + 1  # One more marks the readers.


def test_the_answer_is_the_same_under_either_weighting(audited, make_clicks):
    by_traffic = ig.audit(make_clicks(200, 6000, 4), weight="traffic").record
    by_items = audited("4 categories").record
    assert answer(by_traffic).why == answer(by_items).why
    assert answer(by_traffic).measures == answer(by_items).measures


def test_a_sample_of_users_is_pointed_out_also_for_a_graph_built_from_one(ring):
    lead = "The figures describe engines with less data than yours."
    for audit in ig.audit(ring, sample=0.5, engine="cosine"), ig.audit(ig.build_graph(ring, sample=0.5)):
        assert "50% of the users" in remarks(audit.record)[lead]


@pytest.mark.parametrize(("share", "is_said"), [(0.049, False), (0.05, True)])
def test_equal_times_are_pointed_out_from_one_transition_in_twenty(audited, share, is_said):
    audit = audited("no categories").record
    audit = replace(audit, log=audit.log | {"tied_share": share, "equal_times": "shuffle"})
    assert ("The order of many clicks is not known." in remarks(audit)) == is_said


def test_the_terminal_ends_with_the_answer_that_opens_the_report(run, ring, tmp_path):
    ring.to_csv(tmp_path / "log.csv", index=False)
    shown = run("audit", tmp_path / "log.csv", "--engine", "markov", "--engine", "cosine", "--k", 2).stdout
    audit = ig.audit(ring, engine=["markov", "cosine"], k=2)
    headline = audit.document().sections[0].title
    assert headline == "A sequence engine does best of the 2 engines audited: Markov"
    assert headline in shown.splitlines()[-24:]
