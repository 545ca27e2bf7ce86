from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from graphs import graph_of, graphs, random_graph
from hypothesis import given
from hypothesis import strategies as st

import itemgraph as ig
from itemgraph.graph import statistics
from itemgraph.graph.rows import rows_of
from itemgraph.graph.statistics import HUBS, Neighbours, triangles


@pytest.mark.parametrize(
    ("log", "key", "value"),
    [
        ("A B; B A; B A", "edges", 1),
        ("A B; B A; B A", "total_weight", 3),
        ("A B C A D", "average_clustering", 7 / 9),
        ("A B C; D E", "average_path_length", 1.25),
        ("A B A B C D C D", "modularity", 5 / 14),
    ],
)
def test_closed_forms(log, key, value):
    assert ig.stats(graph_of(log))["graph"][key] == pytest.approx(value)


@given(graphs(100))
def test_statistics_agree_with_networkx(graph):
    found, net = ig.stats(graph)["graph"], graph.to_networkx()
    local = [value for node, value in nx.clustering(net).items() if net.degree(node) > 1]
    hops = [hop for _, row in nx.all_pairs_shortest_path_length(net) for hop in row.values() if hop]
    sizes = [len(part) for part in nx.connected_components(net)]
    expected = {
        "nodes": len(net),
        "edges": net.size(),
        "total_weight": net.size("weight"),
        "density": nx.density(net),
        "average_degree": np.mean([degree for _, degree in net.degree]),
        "average_weighted_degree": np.mean([degree for _, degree in net.degree(weight="weight")]),
        "average_clustering": np.mean(local) if local else None,
        "average_path_length": np.mean(hops),
        "components": len(sizes),
        "largest_component": max(sizes),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@given(graphs(60, categories=st.integers(1, 6)))
def test_the_category_graph_splits_each_edge_over_its_categories(graph):
    net, between, edges = graph.to_networkx(), nx.Graph(), []
    categories = dict(zip(graph.ids, graph.nodes["categories"], strict=True))
    between.add_nodes_from(graph.item_categories["category"])
    for one, other, weight in net.edges(data="weight"):
        mine, theirs = categories[one], categories[other]
        edges += [(bool({*mine} & {*theirs}), weight)] if mine and theirs else []
        for a, b in ((a, b) for a in mine for b in theirs if a != b):
            before = between.get_edge_data(a, b, {"weight": 0})["weight"]
            between.add_edge(a, b, weight=before + weight / len(mine) / len(theirs))
    found = ig.stats(graph)
    assert [found["category_graph"][key] for key in ("nodes", "edges", "total_weight")] == pytest.approx(
        [len(between), between.size(), between.size("weight")]
    )
    shared, weights = np.array(edges, float).reshape(-1, 2).T
    expected = [shared.mean(), np.average(shared, weights=weights)] if edges else [None, None]
    assert [found["graph"]["confirmation"], found["graph"]["weighted_confirmation"]] == pytest.approx(
        expected
    )


@given(graphs())
def test_weights_are_the_moves_both_ways(graph):
    expected = graph.moves + graph.moves.T
    for part in ("indptr", "indices", "data"):
        assert getattr(graph.weights, part).tolist() == getattr(expected, part).tolist()


def test_what_is_undefined_is_null_with_a_reason():
    found = ig.stats(graph_of("A B", categories={"A": "x", "B": "x"}))
    assert found["graph"]["reasons"] == {"average_clustering": "no node has two neighbours"}
    between = found["category_graph"]
    nulls = {key for key, value in between.items() if value is None}
    assert nulls == {"density", "modularity", "communities", "average_clustering", "average_path_length"}
    assert nulls == set(between["reasons"])


def test_cliques_are_found_as_communities():
    cliques = [f"{group}{a} {group}{b}" for group in "xyz" for a, b in combinations(range(5), 2)]
    found = ig.stats(graph_of(";".join(cliques)))["graph"]
    assert (found["communities"], found["modularity"]) == (3, pytest.approx(2 / 3))


def test_a_large_graph_gets_estimates(monkeypatch):
    graph = random_graph(0, 3000, 20000, 1.0, 5)
    exact = ig.stats(graph)["graph"]
    assert exact == ig.stats(graph, threads=3)["graph"]
    monkeypatch.setattr(statistics, "EXACT_PATH_NODES", 1000)
    monkeypatch.setattr(statistics, "CLUSTERING_SAMPLE", 500)
    found = ig.stats(graph, memory="1MB")["graph"]
    assert found["modularity"] is None and "--memory" in found["reasons"]["modularity"]
    assert not exact["estimates"]
    for key in ("average_clustering", "average_path_length"):
        error = found["estimates"][key]["standard_error"]
        assert 0 < abs(found[key] - exact[key]) < 3 * error < 0.2 * exact[key]


def test_a_graph_that_cannot_fit_is_refused_before_the_work(monkeypatch):
    monkeypatch.setattr("itemgraph.graph.mirror.BYTES_PER_PAIR", 10**15)
    with pytest.raises(ig.ItemgraphError, match="min_views="):
        ig.audit(graph_of("A B C"))


def test_a_standard_error_is_right_on_average_over_all_samples():
    population, means, errors = np.array([0.0, 1, 1, 4, 9]), [], []
    for sample in combinations(population, 3):
        figures = statistics._Statistics()
        figures.mean("mean", np.array(sample), np.ones(3), len(population), "")
        means.append(figures.values["mean"])
        errors.append(figures.estimates["mean"]["standard_error"])
    assert np.mean(np.square(errors)) == pytest.approx(np.var(means))


def test_triangles_are_counted_among_the_hubs_and_beyond_them():
    net = nx.gnm_random_graph(200, 3000, seed=1)
    spread = {node: node * (2 * HUBS // 200) + node % 7 for node in net}
    net = nx.relabel_nodes(net, spread)
    nodes = np.arange(2 * HUBS)
    net.add_nodes_from(nodes.tolist())
    start, column, _ = rows_of(nx.to_scipy_sparse_array(net, nodes).sorted_indices())
    expected = nx.triangles(net)
    assert triangles(nodes, Neighbours.of(start, column)).tolist() == [expected[node] for node in nodes]
