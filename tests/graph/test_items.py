import io
from collections import Counter

import networkx as nx
import pandas as pd
import pytest
from graphs import graph_of, graphs, random_graph
from hypothesis import given

import itemgraph as ig
from itemgraph.graph.community_profiles import large_communities, profile_communities


@given(graphs(60))
def test_the_columns_agree_with_networkx(graph):
    found = ig.items(graph).set_index("item")
    net = graph.to_networkx()
    ranks = nx.pagerank(graph.to_networkx(directed=True), alpha=0.85, tol=1e-13, max_iter=1000)
    assert found["pagerank"].to_dict() == pytest.approx(ranks, abs=1e-9)
    assert found["degree"].to_dict() == dict(net.degree)
    assert found["weighted_degree"].to_dict() == dict(net.degree(weight="weight"))
    community = found["community"].to_dict()
    for item, participation in found["participation"].items():
        weights = Counter()
        for other, edge in net[item].items():
            weights[community[other]] += edge["weight"]
        assert participation == pytest.approx(
            1 - sum((one / weights.total()) ** 2 for one in weights.values())
        )


def test_exposure_counts_the_lists_that_recommend_gives():
    graph = random_graph(0, 40, 120, 1.0, 5)
    found = ig.items(graph, engine=["cosine", "markov"], k=3).set_index("item")
    for engine in ("cosine", "markov"):
        lists = ig.recommend(graph, engine, k=3)
        met = lists["source"].map(found["views"]) / lists.groupby("source")["target"].transform("size")
        seen = met.groupby(lists["target"]).sum().reindex(found.index, fill_value=0) / met.sum()
        assert found[f"exposure_{engine}"].tolist() == [(lists["target"] == one).sum() for one in found.index]
        assert found[f"seen_{engine}"].tolist() == pytest.approx(seen.tolist())


def test_the_command_prints_the_table_and_exports_hold_it(run, tmp_path):
    graph = random_graph(0, 20, 60, 1.0, 5, categories=2)
    graph.save(tmp_path / "graph")
    expected = ig.items(graph, engine="cosine", seed=3)
    printed = run("items", tmp_path / "graph", "--engine", "cosine", "--seed", "3").stdout
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed), keep_default_na=False), expected)
    for name, read in {"a.graphml": nx.read_graphml, "a.gexf": nx.read_gexf}.items():
        run("export", tmp_path / "graph", "--engine", "cosine", "--seed", "3", "--out", tmp_path / name)
        net = read(tmp_path / name)
        for column in ("pagerank", "community", "participation", "degree", "exposure_cosine"):
            assert list(dict(net.nodes(data=column)).values()) == expected[column].tolist()
    refused = run("export", tmp_path / "graph", "--engine", "cosine", "--out", tmp_path / "a.csv")
    assert refused.exit_code == 2 and "--engine is about the items' columns" in refused.stderr


def test_a_community_is_named_by_a_telling_category_or_else_its_top_items():
    rings = [(f"{group}{at}", f"{group}{(at + 1) % 3}", 5) for group in "abc" for at in range(3)]
    edges = pd.DataFrame([*rings, ("a0", "b0", 1)], columns=["source", "target", "weight"])
    views = {"a0": 50, "a1": 30, "a2": 20, "b0": 40, "b1": 10, "b2": 10, "c0": 20, "c1": 10, "c2": 10}
    graph = ig.build_graph(
        edges, views=views, categories={"a0": "art", "a1": "art", "b1": "art", "c0": "cats"}
    )
    titles = pd.DataFrame({"item": ["b0"], "title": ["Bees"]})
    first, second, third = profile_communities(graph, graph.communities(), 5, titles)
    assert [first.name, second.name, third.name] == ["art: a0", "Bees, b1", "cats: c0"]
    assert (first.items, first.views_share, first.categories) == (3, 0.5, {"art": 0.8})


def test_a_category_of_all_items_names_no_community_and_a_tiny_community_is_not_shown():
    edges = pd.DataFrame({"source": list("ace"), "target": list("bdf"), "weight": [120, 80, 1]})
    graph = ig.build_graph(edges, categories=dict.fromkeys("abcdef", "news"))
    assert [one.name for one in large_communities(graph, 0, None)] == ["a, b", "c, d"]


def test_communities_whose_shortened_names_are_equal_are_told_apart():
    start = 40 * "x"
    names = [one.name for one in large_communities(graph_of(f"{start}1 y; {start}2 z"), 0, None)]
    assert names == [f"{start[:31]}…", f"{start[:31]}… (1)"]
