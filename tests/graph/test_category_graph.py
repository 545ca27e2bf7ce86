import tracemalloc

import numpy as np
import pandas as pd
import pytest
from graphs import random_graph, values

import itemgraph as ig
from itemgraph.graph import categories


def with_tags(graph, each, among):
    generator = np.random.default_rng(0)
    tags = [generator.choice(among, each, replace=False) for _ in graph.ids]
    table = pd.DataFrame({"item": graph.ids.repeat(each), "category": np.concatenate(tags).astype(str)})
    return ig.ItemGraph(graph.ids, graph.views, graph.moves, table)


def test_small_blocks_give_the_dense_product(monkeypatch):
    monkeypatch.setattr(categories, "BLOCK_ENTRIES", 50)
    graph = with_tags(random_graph(0, 40, 100, 1.0, 9), 3, 30)
    split = graph.categories.member.toarray() / 3
    expected = split.T @ graph.weights.toarray() @ split
    assert graph.category_graph(10**9).traffic.toarray() == pytest.approx(expected)


def test_what_needs_a_category_graph_beyond_the_memory_gives_way_and_the_rest_is_exact(tmp_path):
    ig.audit(with_tags(random_graph(0, 9, 20, 0.0, 1), 2, 5), engine="cosine")  # Compiling takes memory too.
    graph = with_tags(random_graph(0, 200, 2000, 0.0, 1), 100, 50_000)
    tracemalloc.start()
    result = ig.audit(graph, engine="cosine", k=3, memory="200MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6

    tags = dict(zip(graph.ids, map(set, graph.nodes["categories"]), strict=True))
    lists = ig.recommend(graph, "cosine", k=3)
    shared = [
        bool(tags[one] & tags[other]) for one, other in zip(lists["source"], lists["target"], strict=True)
    ]
    assert values(result.metrics, "cosine", 3)["confirmation"] == pytest.approx(np.mean(shared))
    second = result.metrics[result.metrics["metric"] == "strong_second_degree_confirmation"]
    assert second["value"].isna().all() and second["reason"].str.contains("--memory").sum() == 3
    assert result.per_item["second_degree_confirmation"].isna().all()
    between = result.data["category_graph"]
    assert (between["nodes"], between["edges"]) == (len(set().union(*tags.values())), None)
