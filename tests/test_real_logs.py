import json

import pytest
from graphs import PAPER

LOGS = {
    "wikispeedia": ["paths_unfinished.tsv", "--format", "wikispeedia", "--categories", "categories.tsv"],
    "eshop": ["e-shop clothing 2008.csv.zip"],
    "otto": ["train.jsonl"],
}


def by_key(rows):
    return {(row["engine"], row["k"], row["metric"]): row["value"] for row in rows}


@pytest.mark.parametrize("name", LOGS)
def test_an_audit_matches_the_dense_reference(name, real_data, run, monkeypatch):
    monkeypatch.chdir(real_data / name)
    found = json.loads(run("audit", *LOGS[name], "--ties", "popular", "--json").stdout)
    expected = json.loads((real_data / name / "expected.json").read_text())
    assert found["log"].items() >= expected["log"].items()
    assert (found["category_graph"] is None) == (expected["category_graph"] is None)
    for part in ("graph", "category_graph"):
        for key, value in (expected[part] or {}).items():
            if key != "communities":
                assert found[part][key] == pytest.approx(value, abs=0.02 if key == "modularity" else 1e-6), (
                    key
                )
    metrics = by_key(found["metrics"])
    for key, value in by_key(expected["metrics"]).items():
        assert metrics[key] == pytest.approx(value, abs=1e-6), key


def test_wikispeedia_shows_the_papers_pattern(real_data, run):
    metrics = by_key(json.loads(run("audit", real_data / "wikispeedia", "--json").stdout)["metrics"])
    for engine, popularity, widening in zip(
        PAPER, (0.9, 0.9, 0.16, 0.16), (0.2, 0.2, 0.46, 0.46), strict=True
    ):
        assert metrics[engine, 1, "popularity_influence"] == pytest.approx(popularity, abs=0.03)
        assert metrics[engine, 1, "widening"] == pytest.approx(widening, abs=0.03)
