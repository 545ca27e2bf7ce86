"""Items go by the names that people write, and data keeps their ids."""

from urllib.parse import quote

import pandas as pd
import pytest
from graphs import graph_of
from hypothesis import given
from hypothesis import strategies as st

import itemgraph as ig
from itemgraph.graph.map import map_of
from itemgraph.graph.titles import labels_of, readable, titles_of, typed_ids

ESCAPED = "Z%C3%BCrich C%2B%2B Z%C3%BCrich Bern C%2B%2B"


@given(st.text(st.characters(codec="utf-8")))
def test_any_escaped_text_reads_as_it_was_written(text):
    assert readable(quote(text)) == text


@pytest.mark.parametrize("item", ["100%", "50% off", "70%30", "5%41", "80%Beef", "a+b_c", "10%20%", "caf%E9"])
def test_an_id_that_only_looks_escaped_stays(item):
    assert readable(item) == item


def test_a_title_comes_first_and_is_not_unescaped():
    titles = pd.DataFrame({"item": ["a%2Bb"], "title": ["Why %20 is a space"]})
    items = ["a%2Bb", "C%2B%2B", "plain"]
    assert labels_of(pd.Index(items), titles) == ["Why %20 is a space", "C++", "plain"]
    assert titles_of(items, titles) == {"a%2Bb": "Why %20 is a space", "C%2B%2B": "C++"}


def test_an_escaped_slash_does_not_end_a_path():
    found = map_of(graph_of("/wiki/AC%2FDC /wiki/Z%C3%BCrich"), 10)
    assert [one.name for one in [*found.places, *found.islands]] == ["AC/DC", "Zürich", "AC/DC, Zürich"]


def test_a_report_shows_names_and_its_data_keeps_ids(tmp_path, without_figures):
    graph = graph_of(ESCAPED)
    result = ig.audit(graph, engine="markov", categories="communities")
    report = result.save(tmp_path).read_text("utf-8")
    assert "After “Zürich”" in report
    assert "%C3" not in report
    assert "%2B" not in report
    assert {one["item"] for one in result.data["details"]["examples"]} <= set(ESCAPED.split())
    assert (
        set(ig.items(graph)["item"]) == set(ig.recommend(graph, "markov")["source"]) == set(ESCAPED.split())
    )


def test_explain_gives_names():
    assert "Zürich" in str(ig.explain(graph_of(ESCAPED), "C%2B%2B", "Z%C3%BCrich", "markov"))


def test_an_item_may_be_typed_as_it_is_shown_but_an_id_comes_first():
    graph = graph_of(f"{ESCAPED} C++")
    typed = ["Zürich", "Z%C3%BCrich", "C++", "Basel"]
    assert typed_ids(typed, graph).to_pylist() == ["Z%C3%BCrich", "Z%C3%BCrich", "C++", "Basel"]


def test_categories_made_from_ids_are_readable_and_communities_stay_apart():
    by_path = graph_of("/caf%C3%A9/1 /café/2 /tea/3", categories="path")
    assert by_path.categories.names.tolist() == ["/café", "/tea"]
    alike = graph_of("C%2B%2B x C%2B%2B; C++ y C++; %C3%89 z %C3%89", categories="communities")
    assert alike.categories.names.tolist() == ["around C%2B%2B", "around C++", "around É"]
