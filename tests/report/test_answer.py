"""The answer names a winner only where the test supports one, and says what it rests on."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from clicks import news, shop

import itemgraph as ig
from itemgraph.evaluation.result_rows import Difference, MetricRow
from itemgraph.evaluation.results import EngineInfo
from itemgraph.report.audit.answer import answer
from itemgraph.report.scores import Scores, engine_name

FAMILIES = {
    "a": "link prediction",
    "b": "link prediction",
    "c": "collaborative filtering",
    "trending": "baseline",
    "mine": "own lists",
}
CLEAR_GAP = 0.04


@pytest.fixture
def with_rates(audited):
    """An audit with these hit rates. A gap over CLEAR_GAP is clear, unless one engine is `unsure`."""
    real = audited("no categories").record

    def make(test=None, unsure=None, **rates):
        differences = [
            Difference(one, other, 10, "hit_rate", gap, gap - 0.01, gap + 0.01, is_clear)
            for one, other in combinations(rates, 2)
            for gap in [rates[one] - rates[other]]
            for is_clear in [abs(gap) > CLEAR_GAP and unsure not in (one, other)]
        ]
        return replace(
            real,
            engines={name: EngineInfo(FAMILIES[name], "") for name in rates},
            metrics=[MetricRow(name, 10, "hit_rate", rate) for name, rate in rates.items()],
            accuracy=replace(
                real.accuracy, differences=differences, **{"test_transitions": 5000} | (test or {})
            ),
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
        (
            {"a": 0.5, "b": 0.4, "c": 0.1},
            "Listing pages with the same neighbours (A) finds the most next clicks",
        ),
        (
            {"a": 0.48, "b": 0.5, "c": 0.1},
            "Listing pages with the same neighbours (B or A) finds the most next clicks",
        ),
        ({"a": 0.1, "trending": 0.2}, "Listing what is popular (Trending) finds the most next clicks"),
        ({"a": 0.1, "mine": 0.2}, "Your own way (mine) finds the most next clicks"),
        (
            {"a": 0.1, "c": 0.5, "trending": 0.48},
            "No clear winner between listing pages with similar traffic (C) and listing what is popular "
            "(Trending)",
        ),
        ({"a": 0.5, "b": 0.49, "c": 0.48}, "No lists are clearly the best"),
        ({"a": 0.0, "b": 0.0}, "No list finds any next clicks"),
        ({"c": 0.5}, "Listing pages with similar traffic (C) finds 50% of next clicks"),
    ],
)
def test_the_headline_follows_the_clear_differences(with_rates, rates, headline):
    assert answer(with_rates(**rates)).headline == headline


def test_an_engine_that_another_clearly_beats_is_no_leader_though_the_highest_does_not(with_rates):
    said = answer(with_rates(a=0.5, b=0.45, trending=0.2, unsure="a"))
    assert said.headline == "Listing pages with the same neighbours (A or B) finds the most next clicks"


def test_a_lead_comes_with_its_interval_and_a_doubtful_one_says_so(with_rates):
    said = answer(with_rates(a=0.5, b=0.49, c=0.1))
    assert said.why[0].text.startswith("An engine is a rule") and "50.0% of the time" in said.why[0].text
    assert said.points[0].text == (
        "A finds not clearly more or less than B (0.0 to 2.0 points). A finds 40.0 points more than C "
        "(39.0 to 41.0)."
    )


def test_a_lead_that_only_the_number_of_comparisons_puts_in_doubt_shows_no_interval_above_zero(with_rates):
    said = answer(with_rates(a=0.5, b=0.45, c=0.1, unsure="b")).points[0].text
    assert said.startswith("A finds not clearly more than B: among so many comparisons, 5.0 points could be")


@pytest.mark.parametrize("seed", range(24))
def test_a_headline_never_disagrees_with_the_json_under_it(seed):
    rng = np.random.default_rng(seed)
    log = [shop, news][seed % 2](seed, users=int(rng.choice([30, 150, 600])))
    log["item"] = np.where(rng.random(len(log)) < rng.random(), rng.zipf(1.5, len(log)) % 50, log["item"])
    result = ig.audit(log, k=3, refit="never" if seed % 4 < 2 else "2d")
    headline = answer(result.record).headline
    rates = {row["engine"]: row["value"] for row in result.data["metrics"] if row["metric"] == "hit_rate"}
    gaps = [row for row in result.data["accuracy"]["differences"] if row["metric"] == "hit_rate"]
    beaten = {row["versus"] if row["value"] > 0 else row["engine"] for row in gaps if row["clear"]}
    named = {engine for engine in rates if engine_name(engine, None) in headline}
    assert len(rates) == 6 and named == (rates.keys() - beaten if beaten else set())
    families = {result.data["engines"][engine]["family"] for engine in named}
    assert ("finds the most" in headline) == (len(families) == 1)
    assert not named or max(rates, key=rates.get) in named


def test_on_tweetings_the_headline_names_an_engine_that_beats_what_is_popular(real_data):
    audit = ig.audit(
        real_data / "tweetings", format="movielens", engine=["cosine", "markov", "trending"]
    ).record
    scores = Scores(audit)
    assert all(scores.name(engine) in answer(audit).headline for engine in scores.leaders())
    assert "cosine" not in scores.leaders()


def test_the_default_audit_chooses_among_all_six(ring):
    result = ig.audit(ring, k=2)
    said = answer(result.record)
    assert said.headline == "Listing where readers went next (Markov) finds the most next clicks"
    assert "opened next 100% of the time" in said.why[0].text
    assert re.match(
        r"Readers spread over \d+ items. The lists of Markov would show them \d+,",
        said.points[1].text,
    )


def test_lists_that_were_made_once_are_called_stale_only_where_items_turn_over(with_rates):
    assert "94%" in remarks(with_rates({"unseen_share": 0.94, "refits": 1}, a=0.1))["The lists went stale."]
    assert "The lists went stale." not in remarks(with_rates({"unseen_share": 0.01, "refits": 1}, a=0.1))


def test_a_tiny_log_gets_no_winner_and_a_caution(audited):
    audit = audited("five rows").record
    assert "finds the most" not in answer(audit).headline
    assert "The log is very small." in remarks(audit)


def test_shuffled_baskets_have_no_next_click(audited):
    audit = audited("no categories").record
    said = answer(replace(audit, log=audit.log | {"baskets": True}))
    assert "another item of the basket" in said.why[0].text and "next" not in said.headline + said.why[0].text


def test_categories_are_set_against_readers_in_the_direction_of_the_figures(audited):
    audit = audited("4 categories").record
    scores = Scores(audit, by_views=True)
    best = scores.leaders()[0]
    often = {1: "more often", 0: "about as often", -1: "less often"}[
        scores.against(best, "readers", 10, "confirmation").value
    ]
    assert f"The picks of {scores.name(best)} do so {often} (" in answer(audit).points[2].text


@pytest.mark.parametrize(
    ("options", "cause"), [({"accuracy": False}, "--no-accuracy"), ({"sources": 20}, "--sources")]
)
def test_without_a_test_no_engine_is_chosen(ring, options, cause):
    said = answer(ig.audit(ring, engine=["cosine", "markov"], **options).record)
    assert said.headline == "This audit cannot say which lists suit the site"
    assert cause in said.why[0].text
    assert [measure.lead for measure in said.points] == ["Popular items pushed.", "Categories kept."]
    assert said.points[1].text.startswith("Not measured")


def test_the_picture_gives_shares_their_margins_only_if_they_come_from_some_sources(audited):
    whole = audited("no categories")
    for result, margins in (
        (ig.audit(whole.graph), 0),
        (ig.audit(whole.graph, engine="cosine", sources=20), 2),
    ):
        popularity = ig.figures.answer(result).axes[-1]
        assert len(popularity.lines) == margins + 1  # One more marks the readers.


def test_the_answer_is_the_same_under_either_weighting(audited, make_clicks):
    by_traffic = ig.audit(make_clicks(200, 6000, 4), weight="traffic").record
    by_items = audited("4 categories").record
    assert answer(by_traffic).why == answer(by_items).why
    assert answer(by_traffic).points == answer(by_items).points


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
    assert headline == "Listing where readers went next (Markov) finds the most next clicks"
    assert headline in shown.splitlines()[-24:]


@pytest.mark.parametrize("robots", [0.0, 0.3])
@pytest.mark.parametrize("job", [ig.audit, ig.tune])
def test_a_large_loss_of_rows_is_said_beside_the_answer(job, robots):
    log = shop(users=400).assign(item=lambda rows: "/page/" + rows["item"].astype(str))
    log["user_agent"] = np.where(log["user"] < 400 * robots, "Googlebot/2.1", "Mozilla/5.0 Firefox/130.0")
    said = job(log, engine="markov")._repr_html_()
    share = log["user_agent"].str.contains("bot").mean()
    assert (f"{share:.0%} of what looked like views" in said) == bool(robots)
    assert ("Left out." in said) == bool(robots)
