import io
import json
import os
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from graphs import random_visits, visits

import itemgraph as ig
from itemgraph.cli.main import COMMANDS
from itemgraph.cli.terminal import printable


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = random_visits(0)
    frame.assign(user="person" + frame["user"].astype(str), category=frame["item"] % 4).to_csv(
        "log.csv", index=False
    )


def test_a_saved_graph_stands_in_for_its_log(run):
    assert run("build", "log.csv", "--out", "graph").exit_code == 0
    from_log, from_graph = (
        json.loads(run("audit", source, "--no-accuracy", "--json").stdout) for source in ("log.csv", "graph")
    )
    assert [*from_graph["engines"], "trending"] == [*from_log["engines"]] and len(from_log["engines"]) == 6
    from_log["metrics"] = [row for row in from_log["metrics"] if row["engine"] != "trending"]
    for part in ("log", "graph", "category_graph", "metrics"):
        assert from_log[part] == from_graph[part]
    assert json.loads(run("stats", "graph", "--json").stdout)["graph"] == from_log["graph"]
    assert run("export", "graph", "--out", "edges.csv").exit_code == 0
    assert len(pd.read_csv("edges.csv")) == from_log["graph"]["edges"]


def test_the_printed_command_repeats_the_run(run):
    words = shlex.split("--k 3 --seed 4 --sample 0.8 --engine blend --accuracy --where item!=2 --json")
    first = run("audit", "log.csv", *words).stdout
    assert run(*shlex.split(json.loads(first)["command"])[1:], "--json").stdout == first


def test_tune_prints_the_command_that_makes_its_lists_again(run, without_figures):
    told = run("tune", "log.csv", "--engine", "markov", "--k", 3, "--list-format", "json", "--out", "tuned")
    (command,) = (line for line in told.stderr.splitlines() if line.startswith("itemgraph similar"))
    run(*shlex.split(command)[1:])
    assert Path("lists.json").read_bytes() == Path("tuned/lists.json").read_bytes()


def test_the_item_columns_name_is_not_taken_for_an_unknown_item(run):
    words = "--engine", "markov", "--fill", "--item"
    assert "--item-column" in run("similar", "log.csv", *words, "item").stderr
    assert run("similar", "log.csv", *words, "unseen").stdout.count("unseen") > 1

    pd.read_csv("log.csv").rename(columns={"item": "clicked_item_id"}).to_csv("odd.csv", index=False)
    pasted = run("similar", "odd.csv", *words, "clicked_item_id").stderr.splitlines()[-1]
    assert pasted == "itemgraph similar odd.csv --engine markov --fill --item-column clicked_item_id"


def test_a_condition_on_users_stays_out_of_the_outputs(run, tmp_path):
    run("build", "log.csv", "--where", "User != person17", "--where", "item!=2", "--out", "graph")
    manifest = (tmp_path / "graph" / "manifest.json").read_text()
    assert "person17" not in manifest and json.loads(manifest)["settings"]["where"] == [
        "User!=<hidden>",
        "item!=2",
    ]


def test_no_command_is_claimed_for_a_log_sampled_by_another_seed():
    log = ig.read_log("log.csv", sample=0.5, seed=3)
    assert ig.stats(log, seed=3)["command"] == "itemgraph stats log.csv --sample 0.5 --seed 3"
    assert ig.stats(log)["command"] == "itemgraph stats '<graph>'"


def test_lists_go_out_and_come_back_as_an_engine(run):
    run("similar", "log.csv", "--engine", "cosine", "--out", "live.csv")
    printed = run("similar", "log.csv", "--engine", "cosine", "--item", 7, "--item-column", "item").stdout
    assert pd.read_csv(io.StringIO(printed)).equals(
        pd.read_csv("live.csv").query("source == 7").reset_index(drop=True)
    )
    rows = pd.DataFrame(
        json.loads(run("audit", "log.csv", "--lists", "live.csv", "--no-accuracy", "--json").stdout)[
            "metrics"
        ]
    )
    table = rows[rows["metric"] != "tied_share"].pivot(
        index=["k", "metric"], columns="engine", values="value"
    )
    assert table["live"].equals(table["cosine"])


def test_lists_are_utf8_whatever_the_log_is(run):
    visits("a caf\u00e9 b").to_csv("old.csv", index=False, encoding="cp1252")
    old = "old.csv", "--encoding", "cp1252"
    run("similar", *old, "--engine", "markov", "--out", "live.csv")
    health = json.loads(run("audit", *old, "--lists", "live.csv", "--no-accuracy", "--json").stdout)[
        "engines"
    ]["live"]["health"]
    assert (health["rows"], health["unknown_sources"], health["unknown_targets"]) == (2, 0, 0)
    pd.read_csv("live.csv").to_csv("live.csv", index=False, encoding="cp1252")
    assert "Save it as UTF-8" in run("audit", *old, "--lists", "live.csv").stderr


def test_the_terminal_fits_80_columns_and_no_output_names_a_user(run, tmp_path):
    ig.recommend("log.csv", "markov").to_csv("live.csv", index=False)
    shown = run("audit", "log.csv", "--engine", "all", "--accuracy", "--lists", "live.csv", "--out", "report")
    assert max(map(len, shown.stdout.splitlines())) <= 80
    assert "preferential_attachment" in shown.stdout and shown.stdout.count("Engine ") == 1
    assert "Next-click accuracy" in (tmp_path / "report" / "report.md").read_text()
    for text in [shown.stdout, shown.stderr, *(path.read_text() for path in (tmp_path / "report").iterdir())]:
        assert "person1" not in text


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("cosine.widening@10>=0.4", 0),
        ("cosine.widening@10 < .4", 1),
        ("readers.second_degree_confirmation@1>=0", 1),
    ],
)
def test_requirements_set_the_exit_status(run, rule, status):
    result = run("audit", "log.csv", "--require", rule, "--json")
    assert result.exit_code == status
    assert json.loads(result.stdout)["requirements"][0]["met"] == (status == 0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("audit nothing.csv", "nothing.csv"),
        ("audit graph --session-gap 30m", "--session-gap is about reading a log"),
        ("audit graph --accuracy", "--accuracy needs the log"),
        ("audit graph log.csv", "cannot be joined"),
        ("audit log.csv --k 0", "--k must be at least 1"),
        ("audit log.csv --engine cosin", "Did you mean cosine"),
        ("audit log.csv --memory lots", "such as 500MB"),
        ("audit log.csv --figures svg", "needs --out"),
        ("audit log.csv --out log.csv", "is a file"),
        ("audit log.csv --require cosine.widening@10", "--require takes"),
        ("audit log.csv --require cosine.widening@5>0", "@1, @10"),
        ("audit log.csv --require jaccard.widening@1>0", "--engine"),
        ("audit log.csv --no-accuracy --require cosine.hit_rate@1>0", "drop --no-accuracy"),
        ("inspect graph", "graph is a saved graph"),
        ("tune graph --out out", "needs the log"),
        ("similar graph --engine cosine --item 999", "'999' is not in the graph"),
        ("similar log.csv --engine cosine --out log.csv", "is an input"),
        ("export *.csv --out log.csv", "is an input"),
        ("similar log.csv --engine cosine --item-column page", "--item-column"),
        ("build log.csv --out .", "a folder of its own"),
        ("similar graph --engine cosine --engine pearson", "--engine can be given only once"),
        ("audit graph --credit me", "needs --out"),
        ("export graph --out graph.xyz", ".graphml"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(run, words, message):
    run("build", "log.csv", "--out", "graph")
    result = run(*words.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr.splitlines()[-1]


def test_the_terminal_obeys_nothing_in_the_data(run):
    visits("a b c").to_csv("small.csv", index=False)
    pd.DataFrame({"source": ["a"], "target": ["c"]}).to_csv("[red]\x1b[2J.csv", index=False)
    result = run("audit", "small.csv", "--lists", "[red]\x1b[2J.csv")
    assert "[red]\\x1b[2J" in result.stdout and "\x1b" not in result.stdout + result.stderr


def test_the_terminal_spells_out_what_would_reorder_a_line_or_cannot_be_encoded():
    assert printable("a\u202eb\udce9\nc") == "a\\u202eb\\udce9\nc"


def test_uuids_are_written_as_text(run):
    ids = pa.array([uuid.UUID(int=number).bytes for number in (1, 2, 3)], pa.uuid())
    pq.write_table(pa.table({"user": [1, 1, 1], "item": ids, "time": [1, 2, 3]}), "log.parquet")
    assert str(uuid.UUID(int=3)) in run("similar", "log.parquet", "--engine", "cosine").stdout


def test_a_closed_pipe_is_no_failed_rule():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "itemgraph", "inspect", "log.csv"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert done.returncode == 141 and b"Error" not in done.stderr


def test_a_page_is_known_by_its_path_and_not_by_its_title(tmp_path):
    (tmp_path / "ga.csv").write_text(
        "User ID,Page path and screen class,Page title,Time\nu,/a,Shop,1\nu,/b,Shop,2\n"
    )
    assert ig.build_graph("ga.csv").ids.tolist() == ["/a", "/b"]


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_help_loads_nothing_heavy():
    helps = [["--help"], *([name, "--help"] for name in COMMANDS)]
    code = f"from itemgraph.cli.main import cli\nfor words in {helps}: cli(words, standalone_mode=False)"
    assert not {"numpy", "pandas", "numba", "pyarrow"} & modules_after(code)


def test_an_audit_without_a_scheduler_or_a_report_loads_nothing_for_those():
    loaded = modules_after("import itemgraph.cli.audit_summary; itemgraph.audit('log.csv')")
    assert "numba" in loaded and not {"dask", "distributed", "matplotlib", "jinja2"} & loaded


def test_similar_takes_titles(run, tmp_path):
    (tmp_path / "titles.csv").write_text("item,Description\n1,One\n2,Two\n")
    lists = pd.read_csv(
        io.StringIO(run("similar", "log.csv", "--engine", "cosine", "--titles", "titles.csv").stdout)
    )
    assert (
        lists["target_title"].fillna("").tolist()
        == lists["target"].map({1: "One", 2: "Two"}).fillna("").tolist()
    )
    assert set(lists["source_title"].dropna()) == {"One", "Two"}
