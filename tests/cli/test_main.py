import re

import pytest

import itemgraph as ig
from itemgraph.cli import main


@pytest.mark.parametrize("name", main.COMMANDS)
def test_help_leads_with_a_few_options_and_lists_each_once(run, name):
    summary, _, shown = run(name, "--help").stdout.partition("Most needed:")
    assert not re.search(r"(?m)^\w.*:$", summary)
    first = shown.split("\n\n")[0]
    assert 2 <= first.count("\n  --") <= 10
    declared = [one.opts[0] for one in main.cli.get_command(None, name).params if one.name != "source"]
    assert sorted(re.findall(r"(?m)^  (--[\w-]+)", shown)) == sorted(set(declared) - {"name"})


def test_no_summary_of_a_command_is_cut_short(run):
    assert "..." not in run("--help").stdout.split("Commands:")[1]


def test_a_crash_has_a_status_of_its_own(run, monkeypatch):
    monkeypatch.setattr("itemgraph.api.graphs.stats", lambda source, **options: 1 / 0)
    result = run("stats", "log.csv")
    assert result.exit_code == 70
    assert "ZeroDivisionError" in result.stderr


def test_a_glob_in_an_options_value_stays_as_typed_on_windows(tmp_path, monkeypatch):
    (tmp_path / "a.csv").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["itemgraph", "stats", "log.csv", "--exclude", "*"])
    monkeypatch.setattr("click.core.os", type("os", (), {"name": "nt", "environ": {}}))
    monkeypatch.setattr(main, "stop_on_signals", lambda: None)
    given = []
    monkeypatch.setattr(main.cli, "make_context", lambda name, words, **_: given.extend(words) or exit())
    with pytest.raises(SystemExit):
        main.main()
    assert given[-1] == "*"


def test_an_error_names_a_flag_here_and_a_keyword_in_python(run):
    assert "--min-views must be at least 1" in run("stats", "data/demo", "--min-views", 0).stderr
    with pytest.raises(ig.ItemgraphError, match="min_views= must be at least 1") as raised:
        ig.stats("data/demo", min_views=0)
    assert raised.value.options == ["min_views"]
