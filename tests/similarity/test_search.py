"""Each search gives exactly what sorting every score would."""

import tracemalloc
from collections import Counter
from functools import cache
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from graphs import PAPER, as_nodes, dense_scores, graph_of, graphs, random_graph, random_visits, rankings
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import itemgraph as ig
from itemgraph.common.jit import kernel
from itemgraph.common.workers import Workers
from itemgraph.graph.building import graph_of_moves
from itemgraph.similarity.engines import ENGINES
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.options import ListOptions
from itemgraph.similarity.ranking import Ranker
from itemgraph.similarity.topk import caps, driver, heap, index

ON_A_GRAPH = [*PAPER, "jaccard", "resource_allocation", "preferential_attachment", "most_popular", "markov"]

# Several ranges, dense hubs, cells too large for a byte, sums too large for 16 bits, and crowds of ties.
LARGER = [(1500, 30000, 1.0, 1000), (2000, 2500, 2.0, 1), (1500, 6000, 1.3, 5), (700, 60000, 0.0, 10**7)]


@kernel
def tie_ranks(seed, source, nodes, bits):
    salt = heap.salt_of(seed, source)
    return np.array([heap.rank_of(np.uint32(node), salt, bits) for node in range(nodes)])


def random_rankings(scores, seed, depth=None):
    nodes = len(scores)
    bits = heap.tie_order(nodes, seed).bits
    return rankings(scores, depth, lambda source: tie_ranks(seed, source, nodes, bits))


@cache
def larger_case(engine, shape):
    """A graph and its best ten under each rule for ties, which each search must give."""
    graph = random_graph(0, *shape)
    scores = dense_scores(graph, engine)
    return graph, {"popular": rankings(scores, 10), "random": random_rankings(scores, 7, 10)}


@given(graphs(), st.sampled_from(ON_A_GRAPH), st.integers(1, 30), st.booleans(), st.sampled_from([0, 0.7]))
def test_lists_are_the_exact_top(each_search, graph, engine, k, new_links_only, discount):
    scores = dense_scores(graph, engine) * graph.views ** -float(discount)
    if new_links_only:
        scores[graph.weights.nonzero()] = 0
    lists = ig.recommend(
        graph, engine, k, ties="popular", new_links_only=new_links_only, popularity_discount=discount
    )
    assert as_nodes(graph, lists) == rankings(scores, k)


@pytest.mark.parametrize("shape", LARGER)
@pytest.mark.parametrize("engine", [*PAPER, "jaccard"])
def test_every_path_of_the_search_is_exact(each_search, engine, shape):
    graph, best_ten = larger_case(engine, shape)
    for rule, expected in best_ten.items():
        for k in (1, 10):
            lists = ig.recommend(graph, engine, k, ties=rule, seed=7)
            assert as_nodes(graph, lists) == [row[:k] for row in expected]


@cache
def brim_case(heaviest):
    leaves = 2001
    weight = np.random.default_rng(0).integers(1, np.add(heaviest, 1), (leaves, 2))
    weight[:20] = heaviest
    source, target = np.repeat(np.arange(2 * leaves), weight.ravel()) // 2, np.arange(2 * leaves) % 2
    views = np.r_[np.ones(leaves), 9, 9]
    graph = graph_of_moves(np.arange(leaves + 2), views, source, leaves + target.repeat(weight.ravel()))
    # The hubs are far heavier than the leaves, so only later ranges come near the brim.
    return graph, rankings(dense_scores(graph, "cosine"), 10)


@pytest.mark.parametrize("heaviest", [(5, 254), (5, 255), (5, 256), (181, 181), (182, 182)])
def test_entries_at_the_brim_of_8_bits_and_dots_at_that_of_16_are_exact(each_search, heaviest):
    graph, expected = brim_case(heaviest)
    assert as_nodes(graph, ig.recommend(graph, "cosine", ties="popular")) == expected


@cache
def long_case(engine):
    graph = random_graph(3, 700, 3000, 1.3, 5)
    return graph, random_rankings(dense_scores(graph, engine), 7)


@pytest.mark.parametrize("k", [heap.SORTED_HEAP - 1, heap.SORTED_HEAP, 600])
@pytest.mark.parametrize("engine", ["common_neighbors", "cosine"])
def test_long_lists_are_exact(each_search, engine, k):
    graph, expected = long_case(engine)
    assert min(map(len, expected)) < k < max(map(len, expected))
    assert as_nodes(graph, ig.recommend(graph, engine, k, seed=7)) == [row[:k] for row in expected]


@pytest.mark.parametrize("shape", LARGER)
@pytest.mark.parametrize("options", [{}, {"new_links_only": True, "popularity_discount": 0.5}])
def test_pearson_is_the_same_beside_cosine(each_search, shape, options):
    graph = random_graph(1, *shape)
    engines = ["cosine", "pearson"]
    together = Ranker(Evidence(graph), 10, ListOptions(**options)).each([ENGINES[name] for name in engines])
    for engine, lists in zip(engines, together, strict=True):
        alone = ig.recommend(graph, engine, **options)
        pd.testing.assert_frame_equal(lists.frame(graph), alone, check_exact=True)


@pytest.mark.parametrize("engine", PAPER)
def test_lists_do_not_depend_on_how_the_work_is_cut(each_search, engine, monkeypatch):
    graph = random_graph(2, 1500, 6000, 1.3, 5)
    whole = ig.recommend(graph, engine, threads=1)
    alone = ig.recommend(graph, engine, items=graph.ids[-5])
    pd.testing.assert_frame_equal(alone, whole[whole["source"] == graph.ids[-5]].reset_index(drop=True))
    monkeypatch.setattr(driver, "BLOCK_COSTS", (10**5, 10**5))
    monkeypatch.setattr(driver, "ROUNDS", 3)
    monkeypatch.setattr(index, "MOST_HUBS", 3)
    pd.testing.assert_frame_equal(ig.recommend(graph, engine, threads=5), whole, check_exact=True)
    assert not ig.recommend(graph, engine, seed=1).equals(whole)


def star(leaves):
    return graph_of(";".join(f"hub {leaf}" for leaf in range(leaves)))


@pytest.mark.parametrize(
    ("shape", "engine", "expected"),
    [("zipf", "cosine", True), ("zipf", "common_neighbors", False), ("star", "cosine", False)],
)
def test_each_pair_is_taken_once_only_where_nothing_can_be_skipped(shape, engine, expected, monkeypatch):
    graph = star(3000) if shape == "star" else ig.build_graph(random_visits(0, items=20000, events=150000))
    monkeypatch.setattr(driver, "INDEX_FROM_PRODUCTS", 0)
    monkeypatch.setattr(driver, "_search_in_pairs", in_pairs := Mock(wraps=driver._search_in_pairs))
    ig.recommend(graph, engine)
    assert in_pairs.called == expected


def test_the_leaves_of_a_hub_spread_their_recommendations():
    graph = star(2000)
    for rule, widening in (("random", 1 - 1 / np.e), ("popular", 2 / 2001)):
        targets = ig.recommend(graph, "common_neighbors", 1, ties=rule)["target"]
        assert targets.nunique() / len(graph) == pytest.approx(widening, rel=0.04)


def test_every_order_of_a_few_tied_items_is_as_likely():
    evidence = Evidence(star(5))
    scorer = ENGINES["cosine"].scorer(evidence)
    leaf = np.array([1])
    orders = Counter(
        tuple(Ranker(evidence, 4, seed=seed).lists("cosine", scorer, leaf).targets[0]) for seed in range(600)
    )
    assert len(orders) == 24
    assert stats.chisquare(list(orders.values())).pvalue > 0.001


def test_draws_from_many_tied_items_are_uniform_and_independent():
    graph = star(6000)
    lists = ig.recommend(graph, "adamic_adar", 20)
    assert stats.chisquare(lists["target"].value_counts()).pvalue > 0.001
    nodes = graph.ids.get_indexer(lists["target"]).reshape(-1, 20) % 16
    for one, other in ((nodes[:, 0], nodes[:, 1]), (nodes[1:, 0], nodes[:-1, 0])):
        assert stats.chisquare(np.bincount(16 * one + other)).pvalue > 0.001


@given(
    graphs(150, categories=st.integers(1, 4)),
    st.sampled_from(ON_A_GRAPH),
    st.integers(1, 8),
    st.none() | st.integers(0, 3),
    st.none() | st.integers(1, 9),
)
def test_limits_take_the_best_that_they_allow(graph, engine, k, most_same, cap):
    categories, exposure, expected = [set(one) for one in graph.nodes["categories"]], Counter(), []
    for source, candidates in enumerate(rankings(dense_scores(graph, engine))):
        taken, same = [], 0
        for target in candidates:
            shared = bool(categories[source] & categories[target])
            if len(taken) < k and exposure[target] != cap and not (shared and same == most_same):
                taken.append(target)
                same += shared
        exposure.update(taken)
        expected.append(taken)
    limits = {"ties": "popular", "max_same_category": most_same, "max_exposure": cap}
    assert as_nodes(graph, ig.recommend(graph, engine, k, **limits)) == expected
    assert as_nodes(graph, ig.recommend(graph, engine, k, items=graph.ids[-1], **limits))[-1] == expected[-1]


@pytest.mark.parametrize("engine", [*PAPER, "jaccard", "most_popular", "markov"])
def test_a_cap_stays_exact_as_full_targets_are_taken_out(engine, monkeypatch):
    monkeypatch.setattr(caps, "TURN_COST", 2 * 10**5)
    monkeypatch.setattr(driver, "INDEX_ENTRY_COST", 0)
    graph = random_graph(4, 1500, 6000, 1.3, 5)
    ranked = random_rankings(dense_scores(graph, engine), 7)
    for cap in (1, 12):
        exposure = np.zeros(len(graph), int)
        expected = []
        for candidates in ranked:
            candidates = np.array(candidates, int)
            taken = candidates[exposure[candidates] < cap][:10]
            exposure[taken] += 1
            expected.append(taken.tolist())
        for index_from in (0, 10**18) if engine in PAPER else (10**18,):
            monkeypatch.setattr(driver, "INDEX_FROM_PRODUCTS", index_from)
            assert as_nodes(graph, ig.recommend(graph, engine, max_exposure=cap, seed=7)) == expected


def test_a_category_limit_needs_categories():
    with pytest.raises(ig.ItemgraphError, match="needs categories"):
        ig.recommend(graph_of("A B C"), "cosine", max_same_category=1)


@cache
def crowd_case(engine):
    """Most items hang on one to three hubs, so a source ties with hundreds, at the ceiling too."""
    leaf, hub = np.nonzero(np.random.default_rng(0).random((2000, 4)) < [0.8, 0.6, 0.3, 0.02])
    ends = np.c_[np.r_[leaf + 4, 4:304], np.r_[hub, 304:604]].ravel()
    events = np.arange(len(ends))
    graph = ig.build_graph(pd.DataFrame({"user": events // 2, "item": ends, "time": events}))
    return graph, random_rankings(dense_scores(graph, engine), 7, 2)


@pytest.mark.parametrize("engine", ["common_neighbors", "adamic_adar", "cosine", "jaccard"])
def test_crowds_of_ties_are_exact(each_search, engine):
    graph, expected = crowd_case(engine)
    assert as_nodes(graph, ig.recommend(graph, engine, 2, seed=7)) == expected


def test_a_small_budget_shrinks_the_working_memory_and_changes_no_list(monkeypatch):
    monkeypatch.setattr(driver, "INDEX_FROM_PRODUCTS", 0)
    monkeypatch.setattr(driver, "BLOCK_COSTS", (10**5, 10**5))
    graph = random_graph(2, 3000, 60000, 1.0, 5)
    allowed = np.arange(len(graph)) % 3 > 0
    scorer = ENGINES["cosine"].scorer(Evidence(graph))

    def lists_and_peak(memory):
        ranker = Ranker(Evidence(graph, workers=Workers(16, memory)), 1, allowed=lambda ids: allowed)
        tracemalloc.start()
        targets = ranker.lists("cosine", scorer, np.arange(len(graph))).targets
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return targets.tolist(), peak

    ig.recommend(graph, "cosine", 1)  # Compiles.
    roomy, roomy_peak = lists_and_peak(10**9)
    tight, tight_peak = lists_and_peak(10**6)
    assert tight == roomy
    assert tight_peak < 10**6 < roomy_peak / 2
