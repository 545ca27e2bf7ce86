"""`collate` counts as scipy does, counts shared data once, and reads every released report."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from clicks import shop
from comparison.made_audits import FAMILIES, made_audit, night
from scipy import stats

import itemgraph as ig
from itemgraph.report.writers import latex

RELEASED = sorted((Path(__file__).parent / "audits").glob("*.json"))


def leads(result):
    return [finding.lead for finding in result.report.findings()]


def runs_counted(result, metric):
    row = result.pairs.query("metric == @metric").iloc[0]
    return row["higher"] + row["lower"] + row["tied"]


def test_counts_and_p_values_are_scipys():
    audits = {f"site {seed}": made_audit(seed) for seed in range(14)}
    result = ig.collate(audits)
    rows = pd.concat(pd.DataFrame(audit["metrics"]).assign(run=name) for name, audit in audits.items())
    wide = rows.pivot(index=["metric", "k", "run"], columns="engine", values="value")
    assert result.wide.sort_index()[wide.columns].equals(wide)
    wide = wide.join(wide.T.groupby(FAMILIES).mean().T)
    assert (len(result.pairs), len(result.families)) == (6 * 8, 8)
    for table in (result.pairs, result.families):
        for row in table.itertuples():
            gaps = (wide[row.engine] - wide[row.versus])[row.metric, row.k].round(9)
            assert (row.higher, row.lower, row.tied) == (
                (gaps > 0).sum(),
                (gaps < 0).sum(),
                (gaps == 0).sum(),
            )
            assert row.p == pytest.approx(stats.binomtest(row.higher, row.higher + row.lower).pvalue)
        assert table["corrected_p"].min() == pytest.approx(len(table) * table["p"].min())
        assert set(table.query("clear")["metric"]) == {"popularity_influence"}
    (lead,) = leads(result)
    assert lead.startswith("Popularity influence at k = 1 is higher for link") and "14 of 14 runs" in lead
    assert not result.record.notes and not result.record.is_series


@pytest.mark.parametrize(("runs", "is_settled"), [(1, False), (8, False), (9, True)])
def test_it_says_when_the_runs_are_too_few(runs, is_settled):
    result = ig.collate([made_audit(seed) for seed in range(runs)])
    assert result.families["clear"].any() == is_settled
    assert (leads(result)[0] == "Too few runs: nothing can be settled.") != is_settled


def test_copies_of_one_audit_count_once_even_without_files():
    audit = made_audit(0)
    audit["log"]["files"] = []
    result = ig.collate([audit] * 12)
    assert runs_counted(result, "widening") == runs_counted(result, "hit_rate") == 1
    assert "That leaves 1 of 12" in result.record.notes[0]


def test_logs_of_one_size_count_apart_and_a_table_that_has_grown_counts_once():
    audits = [night(number) for number in range(3)]
    for audit in audits:
        audit["log"]["files"] = []
    assert runs_counted(ig.collate(audits), "widening") == 1
    for number, audit in enumerate(audits):
        audit["log"]["events"] = 1000
        audit["graph"] = {"average_clustering": number / 10}
    assert runs_counted(ig.collate(audits), "widening") == 3


def test_nights_share_their_graph_but_not_their_tested_clicks():
    result = ig.collate({f"night {number}": night(number) for number in reversed(range(12))})
    assert [run.run for run in result.record.runs][:2] == ["night 0", "night 1"]
    assert (runs_counted(result, "widening"), runs_counted(result, "hit_rate")) == (1, 12)
    assert leads(result) == ["Hit rate of tuned is falling."]
    assert set(result.trends["metric"]) == {"hit_rate"}
    trend = result.trends.query("engine == 'cosine' and k == 10").iloc[0]
    assert trend["p"] == pytest.approx(
        stats.kendalltau(range(12), result.wide.query("metric == 'hit_rate' and k == 10")["cosine"]).pvalue
    )


def test_lists_named_by_their_date_are_followed_over_the_nights():
    def named(name_of):
        texts = [json.dumps(night(number)).replace('"tuned"', f'"{name_of(number)}"') for number in range(12)]
        return ig.collate(dict(enumerate(map(json.loads, texts))))

    assert leads(named(lambda number: f"may-{number}")) == ["Hit rate of lists is falling."]
    assert {"old", "new"} <= set(named(lambda number: "old" if number < 6 else "new").wide)


def test_a_papers_tables_give_the_families_figures_and_their_weighting():
    result = ig.collate({"news": ig.audit(shop(), accuracy=False), "shop": RELEASED[-1]})
    table = result.report.tables()[1]
    figures = result.wide.loc["popularity_influence", 1, "news"]
    links = figures[["common_neighbors", "adamic_adar"]].mean()
    filtering = figures[["cosine", "pearson"]].mean()
    assert table.rows[0][:2] == ["news", f"{links:.3f} / {filtering:.3f}"]
    assert "each page weighs the same" in table.note


def test_nights_whose_tests_may_overlap_settle_nothing():
    nights = [night(number) for number in range(12)]
    for audit in nights:
        del audit["accuracy"]["until"], audit["log"]["first"], audit["log"]["last"]
        audit["version"] = "0.2.0"
    result = ig.collate(nights)
    assert "may have learnt from the clicks" in result.record.notes[-1]
    assert result.record.is_series and runs_counted(result, "hit_rate") == 1
    assert leads(result) == ["Too few runs: nothing can be settled."]


def test_a_file_that_holds_a_new_day_each_night_counts_each_time():
    nights = [night(number) for number in range(3)]
    for audit in nights:
        audit["log"] |= {"files": ["today.csv"], "first": audit["accuracy"]["split"]}
    result = ig.collate(nights)
    assert result.record.is_series and runs_counted(result, "widening") == 3


def test_sites_with_numbered_logs_of_the_same_days_are_no_series():
    sites = [night(number) for number in range(3)]
    for number, audit in enumerate(sites):
        audit["log"] |= {"files": [f"site{number}.csv"], "first": f"2024-01-01T00:00:0{number}Z"}
    result = ig.collate(sites)
    assert not result.record.is_series and runs_counted(result, "widening") == 3


def test_runs_are_matched_where_they_can_be_and_the_rest_is_said():
    two = {engine: FAMILIES[engine] for engine in ("adamic_adar", "cosine")}
    audits = {"a": made_audit(0), "b": made_audit(1, two, k=[10]), "c": made_audit(2, weight="traffic")}
    audits["c"]["accuracy"]["refit_every"] = "1 day"
    result = ig.collate(audits)
    assert result.record.weight == "traffic"
    seen = result.metrics.query("metric == 'confirmation' and k == 10 and engine == 'cosine'")["as_seen"]
    assert result.wide["cosine"]["confirmation", 10].tolist() == seen.tolist()
    counts = result.pairs.set_index(["engine", "versus", "k", "metric"])[["higher", "lower", "tied"]].sum(
        axis=1
    )
    assert [counts["adamic_adar", "cosine", k, "widening"] for k in (1, 10)] == [2, 3]
    assert counts["cosine", "pearson", 10, "widening"] == 2
    notes = " ".join(result.record.notes)
    assert all(words in notes for words in ("in their engines", "2 of 3 runs have k = 1", "(never, 1 day)"))


def test_released_reports_and_a_new_result_are_read():
    log = pd.DataFrame({"user": [n // 5 for n in range(300)], "item": [n * n % 23 for n in range(300)]})
    new = ig.audit(log, ordered=True, engine="cosine", weight="traffic", accuracy=False)
    result = ig.collate([*RELEASED, new])
    assert [run.run for run in result.record.runs] == ["0.1.0", "0.2.0", "run"]
    for file in RELEASED:
        rows = [row for row in json.loads(file.read_text())["metrics"] if row["value"] is not None]
        assert result.metrics.query("run == @file.stem")["value"].tolist() == [row["value"] for row in rows]
    assert runs_counted(result, "widening") == 1  # Both are of one log.
    assert "Shares are by items. These runs have none so weighted: run." in result.record.notes


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (lambda text: text[:500], "is not JSON, or is damaged"),
        (lambda text: "user,item\n1,2\n", "is not JSON"),
        (lambda text: "[1]", "is not the report of an audit"),
        (lambda text: text.replace("itemgraph audit", "itemgraph tune"), "is not the report of an audit"),
        (lambda text: text.replace('"format":1', '"format":2'), "upgrade"),
        (lambda text: text.replace('"metrics"', '"metrix"'), "is damaged"),
        (lambda text: re.sub(r'"value":[\d.]+', '"value":NaN', text), "is damaged"),
        (lambda text: re.sub(r'"value":[\d.]+', '"value":"high"', text), "is damaged"),
        (None, "There is no file"),
    ],
)
def test_what_is_no_audit_gets_a_clear_error(run, tmp_path, spoil, told):
    if spoil:
        (tmp_path / "report.json").write_text(spoil(RELEASED[1].read_text()))
    done = run("collate", RELEASED[0], tmp_path)
    assert done.exit_code == 2
    assert told in done.stderr and str(tmp_path / "report.json") in done.stderr


def test_the_command_names_runs_apart_and_keeps_users_text_as_text(run, tmp_path, without_figures):
    odd = '=1+1,"a"_$&\\input{x}'
    folders = [tmp_path / site / "audit" for site in ("[a]", "b%")]
    for seed, folder in enumerate(folders):
        folder.mkdir(parents=True)
        (folder / "report.json").write_text(json.dumps(made_audit(seed, FAMILIES | {odd: "own lists"})))
    done = run("collate", folders[0], folders[1] / "report.json", "--out", tmp_path / "out")
    assert done.exit_code == 0 and "nothing can be settled" in done.stdout
    wide = pd.read_csv(tmp_path / "out" / "wide.csv")
    assert list(wide.columns) == ["metric", "k", "run", *FAMILIES, f"'{odd}"]
    assert set(wide["run"]) == {"[a]/audit", "b%/audit"} and wide["cosine"].dtype == float
    tables = (tmp_path / "out" / "tables.tex").read_text()
    assert r"=1+1,\textquotedbl{}a\textquotedbl{}\_\$\&\textbackslash{}input\{x\}" in tables
    assert "\n{[}a]/audit & " in tables and "\nBlot et al., k = 1 & 0.890 & 0.830" in tables
    assert run("collate", *folders, "--out", folders[0]).exit_code == 2


def test_latex_declares_the_letters_that_pdflatex_may_lack():
    table = ig.collate({"中": made_audit(0)}).report.tables()[-1]
    assert r"\orcode{中}{4E2D}" in latex.page([table])
