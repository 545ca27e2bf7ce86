"""A metric is one declaration."""

import doctest
import json

import pytest
from graphs import random_graph

import itemgraph as ig
from itemgraph.evaluation.metrics import declaration
from itemgraph.evaluation.metrics.registry import METRICS


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_each_metric_has_a_meaning_a_formula_and_an_example(metric):
    meaning, formula, *_ = metric.compute.__doc__.split("\n\n")
    assert meaning.endswith(".") and ">>>" not in formula
    assert doctest.DocTestParser().get_examples(metric.compute.__doc__)


def test_a_new_share_appears_everywhere(monkeypatch, run, tmp_path):
    monkeypatch.setattr(declaration, "DECLARED", [])

    @declaration.share("Front page", "Front", better="lower")
    def front_page_share(pairs):
        """The share that goes to the most viewed item."""
        return pairs.share(pairs.target == 0)

    monkeypatch.setitem(METRICS, "front_page_share", declaration.DECLARED[0])
    graph = random_graph(1, 20, 100, 1.0, 5)
    graph.save(tmp_path / "graph")
    words = "audit", tmp_path / "graph", "--engine", "most_popular", "--k", 1
    assert run(*words, "--require", "most_popular.front_page_share<0.5").exit_code == 1
    rows = [row for row in json.loads(run(*words, "--json").stdout)["metrics"] if "front" in row["metric"]]
    assert [row["engine"] for row in rows] == ["most_popular", "readers"]
    assert rows[0]["value"] == pytest.approx(1 - 1 / len(graph))
    assert rows[0]["as_seen"] == pytest.approx(1 - graph.views[0] / graph.views.sum())

    result = ig.audit(graph, engine="most_popular", k=1)
    assert result.per_item.groupby("engine")["front_page_share"].count()["random"] == 0
    assert result.per_item.query("engine == 'most_popular'")["front_page_share"].sum() == len(graph) - 1
    report = repr(result.document())
    assert "'Front page'" in report and "The share that goes to the most viewed item." in report
