"""What a result saves, and that users' text stays text in all of it."""

import csv
import json
import os
import shlex
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import matplotlib
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib import font_manager
from matplotlib.figure import Figure

import itemgraph as ig
from itemgraph.api.result import Result
from itemgraph.report.document import Bullets, Chart, Code, Document, Panel, Paragraph, Section, Table
from itemgraph.report.drawing import style
from itemgraph.report.text import visible
from itemgraph.report.writers import markdown

FILES = {"report.html", "report.md", "report.json", "metrics.csv"}


class Small(Result):
    """A result with one figure, which names its `text`."""

    def __init__(self, text="a"):
        row = {"engine": "cosine", "k": 1, "metric": "widening", "value": 1}
        super().__init__({"version": ig.__version__, "settings": {}, "metrics": [row], "text": text})

    def document(self):
        name = style.label(self.data["text"])
        chart = Chart("bars", "Bars", "", [Panel(name, lambda axes: axes.barh([name], [1]))], height=1)
        return Document("Title", "", [Section("Section", [chart])])


def names_in(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}


def markdown_texts(source):
    """The text of each paragraph, heading and cell, with a mark where it is more than plain or bold."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    return [
        "".join(
            part.content if part.type.startswith(("text", "strong")) else "<markup>"
            for part in token.children
        )
        for token in tokens
        if token.type == "inline"
    ]


def test_odd_text_stays_text_in_markdown_svg_csv_and_json(saved, odd):
    folder = saved("odd text")
    assert names_in(folder) == FILES | {
        f"report-{name}.svg" for name in {*ig.figures.__all__} - {"freshness"}
    }
    texts = markdown_texts((folder / "report.md").read_text("utf-8"))
    assert {*odd, f"Data: {' '.join(odd)}", "After “On <script>x</script>”"} <= set(texts)
    assert [text for text in texts if "<markup>" in text] == ["<markup>"] * (len(ig.figures.__all__) - 1)

    drawn = ElementTree.parse(folder / "report-flows.svg").iterfind(".//{*}text")
    assert set(odd) <= {text.text.split(" · ")[0] for text in drawn}
    with (folder / "metrics.csv").open(encoding="utf-8") as file:
        assert {row["engine"] for row in csv.DictReader(file)} >= {"'=1+1", "_$x_1$<b>"}
    categories = json.loads((folder / "report.json").read_bytes())["details"]["categories"]["largest"]
    assert {one["category"] for one in categories} == set(odd)


@given(st.text("\\`*_[]()<>|$&~#!:;.-+=1a中 \n", min_size=1).filter(str.strip))
@example("1. a")
@example("---")
@example("&amp;")
@example("a\\")
def test_any_text_comes_back_from_markdown(text):
    blocks = [Paragraph(text), Bullets([Paragraph(text, text)]), Table(text, [text], [[text]]), Code(text)]
    source = markdown.page(Document(text, text, [Section(text, blocks)]), "end", None, {})
    shown = visible(text).strip()
    assert markdown_texts(source) == [*[shown] * 4, f"{shown} {shown}", *[shown] * 3, "end"]


def test_control_characters_are_spelled_out(tmp_path):
    Small("a\x00\x1b\u202eb").save(tmp_path, figures="svg")
    assert r"a\x00\x1b\u202eb" in "".join(
        ElementTree.parse(tmp_path / "report-bars.svg").getroot().itertext()
    )


def test_without_a_font_for_them_letters_stay_in_svg_and_are_spelled_out_in_png(monkeypatch, tmp_path):
    fonts = [font for font in font_manager.fontManager.ttflist if font.name == style.FONT]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", fonts)
    with warnings.catch_warnings(action="error"):
        Small("中é").save(tmp_path, figures=["svg", "png"])
    assert "中é" in (tmp_path / "report-bars.svg").read_text("utf-8")
    figure = Small("中é").figure("bars")
    assert figure.axes[0].get_yticklabels()[0].get_text() == figure.get_suptitle() == "\\u4e2dé"


def test_png_uses_an_installed_font_that_has_the_letters(tmp_path):
    letter = "\N{CIRCLED LATIN CAPITAL LETTER A}"  # In the STIX fonts that come with matplotlib, not in ours.
    figure = Small(letter).figure("bars")
    with warnings.catch_warnings(action="error"):
        figure.savefig(tmp_path / "figure.png")
    (tick,) = figure.axes[0].get_yticklabels()
    assert (tick.get_text(), len(tick.get_fontfamily())) == (letter, 2)


def test_the_stated_command_repeats_the_report_byte_for_byte(run, make_clicks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_clicks(100, 900).assign(user=lambda log: "visitor-" + log["user"].astype(str)).to_csv("a log.csv")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        run("audit", "a log.csv", "--engine", "adamic_adar", "--seed", 5, "--credit", "A & B", "--out", "one")
    words = shlex.split(json.loads((tmp_path / "one/report.json").read_bytes())["command"])
    command = [sys.executable, "-m", *words, "--threads", "1", "--out", "two"]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert names_in(tmp_path / "two") == FILES
    for name in FILES:
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()
        assert b"visitor-" not in (tmp_path / "one" / name).read_bytes()


def test_figures_of_an_earlier_run_go_and_other_files_stay(tmp_path):
    Small().save(tmp_path, figures=["svg", "png"])
    assert (tmp_path / "report-bars.png").read_bytes().startswith(b"\x89PNG")
    assert "![Bars](report-bars.svg)" in (tmp_path / "report.md").read_text()
    (tmp_path / "report-mine.png").write_text("mine")
    Small().save(tmp_path)
    assert names_in(tmp_path) == FILES | {"report-mine.png"}
    assert "![" not in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize("name", ["report.md", "report-bars.png"])
def test_a_folder_with_someone_elses_file_is_refused_before_and_after_the_work(tmp_path, name):
    (tmp_path / name).write_text("mine")
    for attempt in (Small.check, Small().save):
        with pytest.raises(ig.ItemgraphError, match="was not written by itemgraph"):
            attempt(tmp_path, figures=["png"])
    assert (names_in(tmp_path), (tmp_path / name).read_text()) == ({name}, "mine")


def test_an_unknown_figure_format_is_refused(tmp_path):
    with pytest.raises(ig.ItemgraphError, match="svg, png"):
        Small().save(tmp_path, figures="pdf")


def test_each_figure_is_a_public_function(audited):
    result = audited("4 categories")
    figures = {chart.name: getattr(ig.figures, chart.name)(result) for chart in result.document().charts()}
    figures["freshness"] = ig.figures.freshness(audited("news"))
    assert sorted(figures) == ig.figures.__all__
    assert all(isinstance(figure, Figure) for figure in figures.values())
    assert figures["popularity"]._repr_png_().startswith(b"\x89PNG")
    bars = [bar.get_height() for bar in figures["deciles"].axes[2].patches]
    assert bars == result.data["details"]["engines"]["cosine"]["deciles"]
    with pytest.raises(ig.ItemgraphError, match="need categories"):
        ig.figures.flows(audited("no categories"))


def test_the_map_names_islands_and_items_and_says_how_much_it_shows(audited):
    figure = ig.figures.communities(audited("128 categories"))
    assert figure.get_suptitle().startswith("The 300 most viewed of ")
    (axes,) = ig.figures.communities(audited("five rows")).axes
    assert {text.get_text() for text in axes.texts} == {"a, b", "a", "b", "c"}


def test_no_curve_is_told_from_another_by_colour_alone(audited):
    graph = audited("no categories").graph
    lists = ig.recommend(graph, "cosine")
    figure = ig.figures.exposure(ig.audit(graph, lists=dict.fromkeys("abcdef", lists)))
    dashes = [[line.get_linestyle() for line in axes.lines] for axes in figure.axes]
    assert sum(map(len, dashes)) == 11
    assert all(len(set(panel)) == len(panel) for panel in dashes)
