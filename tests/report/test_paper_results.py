"""Findings say what the paired differences support, and no more."""

from dataclasses import fields, replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import itemgraph as ig
from itemgraph.evaluation.result_rows import Difference, MetricRow
from itemgraph.evaluation.results import Accuracy, Audit, EngineInfo
from itemgraph.report.audit.paper_results import findings
from itemgraph.report.audit.remarks import remarks
from itemgraph.report.scores import Score, Scores, Verdict
from itemgraph.report.tables import as_seen_table, results_table, statistics_table

FAMILIES = {"a": "link prediction", "b": "link prediction", "c": "collaborative filtering"}
CLEAR_GAP = 0.04


def data_of(settings=None, families=FAMILIES, **metrics):
    """An audit's data at k = 1. A pair is a value and its margin. A gap over CLEAR_GAP is clear."""
    rows = []
    for metric, values in metrics.items():
        for engine, value in values.items():
            value, margin = value if isinstance(value, tuple) else (value, None)
            interval = {} if margin is None else {"low": value - margin, "high": value + margin}
            rows.append(MetricRow(engine, 1, metric, value, **interval))
    comparisons = [
        Difference(one.engine, other.engine, 1, one.metric, gap, clear=abs(gap) > CLEAR_GAP)
        for one, other in combinations(rows, 2)
        if one.metric == other.metric and other.value is not None and (gap := one.value - other.value)
    ]
    known = {
        "settings": settings or {},
        "log": {},
        "graph": {"nodes": 1000},
        "category_graph": {"nodes": 10},
        "engines": {name: EngineInfo(family, "") for name, family in families.items()},
        "metrics": rows,
        "comparisons": comparisons,
    }
    return Audit(**dict.fromkeys(field.name for field in fields(Audit)) | known)


def heads(a, b, c, readers=0.5, **others):
    return data_of(popularity_influence={"a": a, "b": b, "c": c, "readers": readers}, **others)


def leads(paragraphs):
    return [paragraph.lead for paragraph in paragraphs]


def all_cautions(audit):
    return leads([*remarks(audit, Scores(audit, by_views=True)), *findings(audit)])


def test_an_engine_differs_if_its_paired_difference_is_clear_however_wide_its_interval():
    scores = Scores(heads((0.55, 0.3), (0.53, 0.001), (0.45, 0.3)))
    verdicts = [scores.against(engine, "readers", 1, "popularity_influence") for engine in "abc"]
    assert verdicts == [Verdict.MORE, Verdict.UNCLEAR, Verdict.LESS]


def test_a_clear_gap_that_is_lost_in_rounding_is_no_finding():
    data = data_of(popularity_influence={"a": 0.502, "readers": 0.5})
    data = replace(data, comparisons=[replace(row, clear=True) for row in data.comparisons])
    assert Scores(data).against("a", "readers", 1, "popularity_influence") == Verdict.UNCLEAR


def test_a_family_is_ahead_only_under_both_weightings():
    data = data_of(popularity_influence={"a": 0.3, "c": 0.5})
    assert findings(data)[0].lead == "Collaborative filtering pushes popular items harder."
    data.metrics[0] = replace(data.metrics[0], as_seen=0.9)
    data.comparisons[0] = replace(data.comparisons[0], as_seen=0.4, as_seen_clear=True)
    assert findings(data)[0].lead.startswith("No gap holds")
    assert str(results_table(data, 1).rows[0][1]) == "0.300"
    assert str(as_seen_table(data, 1).rows[0][1]) == "0.900"


@pytest.mark.parametrize(
    ("b", "c", "lead"),
    [
        (0.8, 0.2, "Link prediction pushes popular items harder."),
        (0.8, 0.95, "Collaborative filtering pushes popular items harder."),
        (
            0.2,
            0.2,
            "No gap holds for all engines of link prediction and collaborative filtering.",
        ),
        (0.8, 0.77, "No gap holds for all engines of link prediction and collaborative filtering."),
    ],
)
def test_a_family_is_ahead_only_if_all_its_engines_are(b, c, lead):
    assert findings(heads((0.8, 0.02), (b, 0.02), (c, 0.02)))[0].lead == lead


def test_a_small_gap_in_widening_is_no_finding():
    level = (0.5, 0.02)
    close, far = ({"a": 0.4, "b": 0.4, "c": c} for c in (0.44, 0.46))
    assert "No gap holds" in findings(heads(level, level, level, widening=close))[0].lead
    assert "filtering reaches more" in findings(heads(level, level, level, widening=far))[0].lead


def test_a_small_catalogue_needs_a_wider_gap_in_widening():
    for c, lead in (0.49, "No gap holds"), (0.51, "filtering reaches more"):
        data = data_of(popularity_influence={"a": 0.5}, widening={"a": 0.4, "b": 0.4, "c": c})
        assert lead in findings(replace(data, graph={"nodes": 100}))[0].lead


def test_a_difference_turns_round_with_its_engines():
    row = Difference("a", "b", 1, "mrr", 0.2, 0.1, 0.4)
    data = replace(
        data_of(),
        accuracy=Accuracy(split="", until="", learning_events=0, test_transitions=0, differences=[row]),
    )
    assert Scores(data).gap("a", "b", 1, "mrr") == Score(0.2, 0.1, 0.4)
    assert Scores(data).gap("b", "a", 1, "mrr") == Score(-0.2, -0.4, -0.1)


def test_an_engine_follows_categories_only_if_it_is_clear_of_its_own_shuffled_lists():
    data = data_of(
        popularity_influence={"a": 0.5},
        confirmation={"a": 0.3, "b": 0.22, "shuffled": 0.2},
        expected_confirmation={"a": 0.2, "b": 0.2},
        confirmation_lift={"a": (1.5, 0.25), "b": 1.1},
    )
    assert str(Scores(data).cell("a", 1, "confirmation_lift")) == "1.50\n1.25\N{EN DASH}1.75"
    assert findings(data)[0].lead == "A follows the page's category."


def test_lists_that_ignore_categories_are_seldom_accused(make_clicks):
    graph, random = ig.build_graph(make_clicks(400, 6000, 4)), np.random.default_rng(0)
    lists = {
        f"blind {n}": pd.DataFrame({"source": graph.ids, "target": random.choice(graph.ids[:30], len(graph))})
        for n in range(100)
    }
    scores = Scores(ig.audit(graph, engine="cosine", lists=lists, k=1).record, by_views=True)
    accused = [
        one for one in scores.engines if scores.against(one, "shuffled", 1, "confirmation") == Verdict.MORE
    ]
    assert accused[0] == "cosine"
    assert len(accused[1:]) <= 6  # 2.5 are to be expected at most.


@pytest.mark.parametrize(
    ("metric", "weak", "sound", "lead"),
    [
        ("tied_share", 0.5, 0.1, "Ties decide many lists."),
        ("categorised_share", 0.6, 0.99, "Categories are missing."),
        ("rare_share", 0.3, 0.1, "Many picks rest on rarely seen items."),
        ("source_coverage", 0.6, 0.99, "Some items get no recommendation."),
        ("second_degree_confirmation", 0.97, 0.6, "Second-degree confirmation is saturated."),
    ],
)
def test_a_weak_number_is_pointed_out(metric, weak, sound, lead):
    assert all_cautions(
        data_of(popularity_influence={"a": 0.5}, **{metric: {"a": weak, "random": weak}})
    ) == [lead]
    assert (
        all_cautions(data_of(popularity_influence={"a": 0.5}, **{metric: {"a": sound, "random": sound}}))
        == []
    )


def test_an_audit_of_some_sources_says_so_and_claims_no_reach(audited):
    sampled = ig.audit(audited("4 categories").graph, sources=50)
    found = findings(sampled.record)
    assert "Only a sample of the items got lists." in all_cautions(sampled.record)
    assert not any("reach" in str(one) for one in found)
    captions = {chart.name: chart.caption for chart in sampled.document().charts()}
    assert "sample of 50" in captions["exposure"] and "sample of 50" in captions["deciles"]


def test_a_log_with_one_link_still_gets_a_report():
    result = ig.audit(
        pd.DataFrame({"user": 1, "item": ["a", "b"], "time": [1, 2], "category": "x"}), engine="cosine"
    )
    assert "No engine has anything to recommend." in result._repr_html_()


def test_many_engines_are_counted_and_not_named():
    families = dict.fromkeys("abcdefghijklmn", "own lists")
    shares = dict.fromkeys("abcdefghi", 0.9) | dict.fromkeys("jklmn", 0.1) | {"readers": 0.5}
    scores = Scores(data_of(families=families, popularity_influence=shares))
    assert scores.who(list("abcdefghi"), "push") == "9 of the 14 engines push"


def test_undefined_and_estimated_figures_are_marked_in_tables():
    data = data_of(confirmation={"a": (0.3, 0.0123), "b": None})
    data.metrics[1] = replace(data.metrics[1], reason="no lists")
    table = results_table(data, 1, compact=True)
    assert table.rows == [["a", "0.300"], ["b", "n/a"], ["c", ""]]
    assert (
        table.note
        == "The shares' 95% intervals lie within ±0.013. No value of “Confirmation” for b: no lists."
    )

    graph = data.graph | {
        "modularity": None,
        "average_path_length": 3.456,
        "reasons": {"modularity": "too large"},
    }
    graph["estimates"] = {"average_path_length": {"standard_error": 0.0123, "sample": 256}}
    table = statistics_table(graph, data.category_graph)
    assert ["Average path length", "3.46 ± 0.012", ""] in table.rows
    assert ["Modularity", "n/a", ""] in table.rows
    assert "too large" in table.note
    assert "from 256 nodes" in table.note


def test_the_terminals_margin_is_the_hit_rates_and_not_the_no_list_columns():
    data = data_of(hit_rate={"a": (0.01, 0.0015)}, no_list_share={"a": (0.5, 0.2)})
    note = results_table(data, 1, ["hit_rate", "no_list_share"], compact=True).note
    assert note == "The hit rates' 95% intervals lie within ±0.002."
