import json
from pathlib import Path

import itemgraph as ig

KEPT_LOG = Path(__file__).parents[2] / "data" / "demo"


def test_the_demo_needs_nothing_and_can_be_run_again(run, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    done = run("demo")
    folder = tmp_path / "itemgraph-demo"
    assert done.exit_code == 0 and "adamic_adar" in done.stdout and "report.html" in done.stderr
    assert "map.html" in done.stderr and "simulated by" in (folder / "map.html").read_text("utf-8")
    first = json.loads((folder / "report.json").read_text())
    request.getfixturevalue("without_figures")
    assert ig.demo().data["metrics"] == first["metrics"]
    for name in ["page_views.csv", "documents_categories.csv"]:
        assert (folder / "log" / name).read_text() == (KEPT_LOG / name).read_text()
