"""What the docs promise: their examples run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from clicks import shop

from itemgraph.common.options import Options
from itemgraph.report.drawing import style

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("*/README.md"))]

COMMAND = r"(?m)^(?:uv run )?itemgraph (.*)"
DEMO_ITEMS = 50
SMALL_WORLDS = {"users": 20, "steps": 4, "worlds": 2}


def blocks(page, languages):
    return re.findall(rf"(?ms)^```({languages})\n(.*?)^```", page.read_text("utf-8"))


def examples_by_page():
    """Python code and commands, in order. A command that an earlier page has given is left to that page."""
    examples = {}
    earlier = []
    for page in MANUAL:
        for language, code in blocks(page, "sh|python"):
            commands = [shlex.split(line, comments=True) for line in re.findall(COMMAND, code)]
            new = [code] if language == "python" else [words for words in commands if words not in earlier]
            examples.setdefault(page, []).extend(new)
            earlier += commands
    return examples


EXAMPLES = examples_by_page()


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """The logs that examples name. That of the demo is cut to its first items and its most viewed ones."""
    folder = tmp_path_factory.mktemp("logs")
    demo = shutil.copytree(ROOT / "data/demo", folder / "data/demo")
    views = pd.read_csv(demo / "page_views.csv", dtype={"uuid": str})
    most_viewed = views["document_id"].value_counts().index[:DEMO_ITEMS]
    kept = views["document_id"].isin([*range(DEMO_ITEMS), *most_viewed])
    views[kept].to_csv(demo / "page_views.csv", index=False)

    log = shop(items=40, users=400)
    log["category"] = log["item"] % 3
    log["country"] = log["user"] % 2
    days = pd.to_timedelta(log["time"] - log["time"].min(), "s")
    log.assign(time=pd.Timestamp("2024-05-01") + 2 * days).to_csv(folder / "log.csv", index=False)
    log[log["country"] == 0].to_csv(folder / "old.csv", index=False)
    log[log["country"] == 1].to_csv(folder / "new.csv", index=False)
    (folder / "logs").mkdir()
    log.assign(time=pd.Timestamp("2024-05-01") + days / 2).to_csv(folder / "logs/may.csv", index=False)

    paths = ["/", "/sport/a?from=home", "/search?q=b", "/news/b", "/sport/c"]
    request = '192.0.2.1 - - [01/May/2024:10:0{}:00 +0000] "GET {} HTTP/1.1" 200 9 "-" "Mozilla/5.0"\n'
    (folder / "access.log").write_text("".join(request.format(*visit) for visit in enumerate(paths)))
    return folder


@pytest.fixture(scope="module", autouse=True)
def less_work():
    """Worlds are small, groups are split only a few times, and each kind of chart is drawn once."""
    among = Options.among.__func__
    inline = style.inline
    drawn = {}

    def among_small(group, keywords):
        return among(group, {**keywords, **SMALL_WORLDS})

    def inline_once(chart):
        kind = chart.name, len(chart.panels)
        if kind not in drawn:
            drawn[kind] = inline(chart)
        return drawn[kind]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Options, "among", classmethod(among_small))
        patch.setattr(style, "inline", inline_once)
        patch.setattr("itemgraph.comparison.measuring.SPLITS", 3)
        yield


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, logs, run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(logs, tmp_path / "work"))
    assert EXAMPLES[page]
    for example in EXAMPLES[page]:
        if isinstance(example, list):
            result = run(*example)
            assert result.exit_code == 0, (example, result.stderr)
        elif file_name := re.match(r"# (\w+\.py)\n", example):
            Path(file_name[1]).write_text(example)
        else:
            exec(example, {})


def test_the_output_that_is_shown_with_a_command_is_its_own(run):
    sessions = [code for page in MANUAL for _, code in blocks(page, "console")]
    assert sessions
    for session in sessions:
        piped, command, shown = re.fullmatch(
            r"(?s)\$ printf '(.*?)' \| itemgraph (.*?)\n(.*)", session
        ).groups()
        assert run(*shlex.split(command), stdin=piped.replace(r"\n", "\n")).stdout.split() == shown.split()


def test_only_commands_for_a_cluster_stand_where_they_are_not_run():
    for page in MANUAL:
        for _, code in blocks(page, "text"):
            assert all("--scheduler" in line for line in re.findall(COMMAND, code)), page.name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
