"""Findings say what the paired differences support, and no more."""

from dataclasses import fields, replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import itemgraph as ig
from itemgraph.evaluation.result_rows import Difference, MetricRow
from itemgraph.evaluation.results import Accuracy, Audit, EngineInfo
from itemgraph.report.accuracy import difference
from itemgraph.report.audit.answer.remarks import remarks
from itemgraph.report.audit.findings.cautions import cautions
from itemgraph.report.audit.findings.questions import engine_by_engine, findings
from itemgraph.report.scores import Score, Scores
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
    return leads([*remarks(audit, None), *cautions(audit)])


def test_an_engine_pushes_the_head_if_its_paired_difference_is_clear_however_wide_its_interval():
    data = heads((0.55, 0.3), (0.53, 0.001), (0.45, 0.3))
    assert findings(data)[0].lead == "A pushes popular items harder than readers do."
    assert [one.text.split(", ")[1] for one in engine_by_engine(data)] == [
        "more than readers' 50%.",
        "not clearly different from readers' 50%.",
        "less than readers' 50%.",
    ]


def test_a_clear_gap_that_is_lost_in_rounding_is_no_finding():
    data = data_of(popularity_influence={"a": 0.502, "readers": 0.5})
    data = replace(data, comparisons=[replace(row, clear=True) for row in data.comparisons])
    assert findings(data)[0].lead.startswith("No engine clearly pushes")


def test_findings_are_as_readers_meet_them_and_name_the_papers_other_verdict():
    data = data_of(popularity_influence={"a": 0.3, "readers": 0.5})
    data.metrics[0] = replace(data.metrics[0], as_seen=0.9)
    data.comparisons[0] = replace(data.comparisons[0], as_seen=0.4, as_seen_clear=True)
    found = findings(data)
    assert found[0].lead == "A pushes popular items harder than readers do."
    assert "A sends 90% there" in found[0].text
    (caution,) = cautions(data)
    assert caution.lead == "The paper's weighting gives another verdict."
    assert "No engine clearly pushes" in caution.text
    assert str(results_table(data, 1).rows[0][1]) == "0.300"
    assert str(as_seen_table(data, 1).rows[0][1]) == "0.900"


@pytest.mark.parametrize(
    ("b", "c", "lead"),
    [
        (0.8, 0.2, "Link prediction pushes popular items harder than collaborative filtering."),
        (0.8, 0.95, "Collaborative filtering pushes popular items harder than link prediction."),
        (
            0.2,
            0.2,
            "Link prediction and collaborative filtering overlap: no gap holds for all their engines.",
        ),
        (0.8, 0.77, "Link prediction and collaborative filtering do not clearly differ."),
    ],
)
def test_a_family_is_ahead_only_if_all_its_engines_are(b, c, lead):
    assert findings(heads((0.8, 0.02), (b, 0.02), (c, 0.02)))[-1].lead == lead


def test_a_small_gap_in_widening_is_no_finding():
    level = (0.5, 0.02)
    close, far = ({"a": 0.4, "b": 0.4, "c": c} for c in (0.44, 0.46))
    assert "do not clearly differ" in findings(heads(level, level, level, widening=close))[-1].lead
    assert "filtering reaches more" in findings(heads(level, level, level, widening=far))[-1].lead


def test_a_small_catalogue_needs_a_wider_gap_in_widening():
    for c, lead in (0.49, "do not clearly differ"), (0.51, "filtering reaches more"):
        data = data_of(popularity_influence={"a": 0.5}, widening={"a": 0.4, "b": 0.4, "c": c})
        assert lead in findings(replace(data, graph={"nodes": 100}))[-1].lead


def test_a_difference_turns_round_with_its_engines():
    row = Difference("a", "b", 1, "mrr", 0.2, 0.1, 0.4)
    data = replace(
        data_of(), accuracy=Accuracy(split="", learning_events=0, test_transitions=0, differences=[row])
    )
    assert difference(data, "a", "b", 1, "mrr") == Score(0.2, 0.1, 0.4)
    assert difference(data, "b", "a", 1, "mrr") == Score(-0.2, -0.4, -0.1)


def test_an_engine_keeps_people_only_if_it_is_clear_of_its_own_shuffled_lists():
    data = data_of(
        popularity_influence={"a": 0.5},
        confirmation={"a": 0.3, "b": 0.22, "shuffled": 0.2},
        expected_confirmation={"a": 0.2, "b": 0.2},
        confirmation_lift={"a": (1.5, 0.25), "b": 1.1},
    )
    assert str(Scores(data).cell("a", 1, "confirmation_lift")) == "1.50\n1.25\N{EN DASH}1.75"
    assert findings(data)[0].lead == "A keeps people in a category beyond what popularity explains."


def test_lists_that_ignore_categories_are_seldom_accused(make_clicks):
    graph, random = ig.build_graph(make_clicks(400, 6000, 4)), np.random.default_rng(0)
    lists = {
        f"blind {n}": pd.DataFrame({"source": graph.ids, "target": random.choice(graph.ids[:30], len(graph))})
        for n in range(100)
    }
    found = engine_by_engine(ig.audit(graph, engine="cosine", lists=lists, k=1).record)
    accused = [one.lead for one in found if " times the " in one.text]
    assert accused[0] == "Cosine"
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
    assert all_cautions(data_of(**{metric: {"a": weak, "random": weak}})) == [lead]
    assert all_cautions(data_of(**{metric: {"a": sound, "random": sound}})) == []


def test_an_audit_of_some_sources_says_so_and_claims_no_reach(audited):
    sampled = ig.audit(audited("4 categories").graph, sources=50)
    found = findings(sampled.record)
    assert "Only a sample of the items got lists." in all_cautions(sampled.record)
    assert not any("reach" in str(one) for one in found + engine_by_engine(sampled.record))
    captions = {chart.name: chart.caption for chart in sampled.document().charts()}
    assert "sample of 50" in captions["exposure"] and "sample of 50" in captions["deciles"]


def test_a_log_with_one_link_still_gets_a_report():
    result = ig.audit(pd.DataFrame({"user": 1, "item": ["a", "b"], "time": [1, 2], "category": "x"}))
    assert "No engine has anything to recommend." in result._repr_html_()


def test_many_engines_are_counted_and_not_named():
    families = dict.fromkeys("abcdefghijklmn", "own lists")
    shares = dict.fromkeys("abcdefghi", 0.9) | dict.fromkeys("jklmn", 0.1) | {"readers": 0.5}
    found = findings(data_of(families=families, popularity_influence=shares))
    assert leads(found) == ["9 of the 14 engines push popular items harder than readers do."]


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
