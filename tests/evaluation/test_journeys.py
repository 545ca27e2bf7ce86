import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graphs import graph_of, graphs
from hypothesis import given, settings
from hypothesis import strategies as st

import itemgraph as ig


def journey(result, engine, metric):
    return [
        row["value"] for row in result.data["journeys"] if (row["engine"], row["metric"]) == (engine, metric)
    ]


@settings(max_examples=12)
@given(graphs(40, categories=st.integers(1, 4)))
def test_journeys_equal_dense_matrix_powers(graph):
    result = ig.audit(graph, engine="cosine", k=[1, 2])
    lists = ig.recommend(graph, "cosine", k=2)
    listed = np.zeros((len(graph), len(graph)))
    listed[graph.ids.get_indexer(lists["source"]), graph.ids.get_indexer(lists["target"])] = 1
    member = graph.categories.member.toarray()
    stays_within = (member @ member.T > 0) | np.eye(len(graph), dtype=bool)
    start = graph.views / graph.views.sum()
    for engine, counts in {"cosine": listed, "readers": graph.moves.toarray().astype(float)}.items():
        step = counts + np.diag(counts.sum(axis=1) == 0)
        step /= step.sum(axis=1, keepdims=True)
        there = np.array([start @ np.linalg.matrix_power(step, n) for n in range(1, 11)])
        confined = [(start @ np.linalg.matrix_power(step * stays_within, n)).sum() for n in range(1, 11)]
        assert journey(result, engine, "popularity_influence") == pytest.approx(there @ graph.head)
        assert journey(result, engine, "effective_items") == pytest.approx(1 / (there**2).sum(axis=1))
        assert journey(result, engine, "confirmation") == pytest.approx(confined)

        net = nx.DiGraph(counts)
        found = result.data["list_graphs"][engine]
        assert found["largest_component"] == max(map(len, nx.strongly_connected_components(net))) / len(net)
        loops = [list(one) for one in nx.attracting_components(net) if 1 < len(one) < len(net) / 2]
        caught = sorted((there[-1, loop].sum() for loop in loops), reverse=True)
        assert [loop["share_at_end"] for loop in found["loops"]] == pytest.approx(caught[:3])


def test_a_loop_and_a_target_outside_the_graph_keep_their_readers():
    graph = graph_of("a b c d e f g h")
    lists = pd.DataFrame({"source": list("abcdefgh"), "target": [*"baaaaa", "new", "g"]})
    result = ig.audit(graph, engine="cosine", lists={"ours": lists}, titles={"a": "Apples"})
    found = result.data["list_graphs"]["ours"]
    assert found["loops"] == [
        {"items": 2, "share_at_start": 2 / 8, "share_at_end": 6 / 8, "top_items": ["b", "Apples"]}
    ]
    assert found["dead_end_share"] == 2 / 8
    assert "end on an item that leads nowhere" in str(result.document())
    assert journey(result, "ours", "confirmation") == 10 * [None]


def test_a_sample_of_sources_has_no_journeys():
    assert "journeys" not in ig.audit(graph_of("a b c d e"), sources=2).data


@pytest.mark.usefixtures("without_figures")
def test_the_finding_names_the_funnel_and_its_trap_and_the_report_its_communities(tmp_path):
    graph = graph_of("a b c d e f g h a", categories="communities")
    around = pd.DataFrame({"source": list("abcdefgh"), "target": list("bcdefgha")})
    lists = {"funnel": around.assign(target=list("baaaaaaa")), "around": around}
    result = ig.audit(graph, engine="markov", lists=lists, k=1)
    first_screen = str(result.document().sections[0])
    assert "funnel funnels readers." in first_screen
    assert "end among 2 items" in first_screen
    text = result.save(tmp_path).with_suffix(".md").read_text("utf-8")
    assert "funnel leads 100% of them into a loop of 2 items" in text
    assert "The loops that keep most readers" in text and "keep to them by construction" in text
    assert all(profile["name"] in text for profile in result.data["communities"])


def test_on_wikispeedia_adamic_adar_funnels_readers(real_data):
    result = ig.audit(real_data / "wikispeedia", engine="adamic_adar", k=10, accuracy=False)
    assert journey(result, "adamic_adar", "effective_items")[-1] == pytest.approx(23, abs=1)
    assert journey(result, "readers", "effective_items")[-1] == pytest.approx(257, abs=1)
