"""What an engine's author may rely on: parameters, fitting, each form of scores, and masks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from graphs import as_nodes, dense_scores, graph_of, random_graph, random_visits, rankings
from scipy import sparse

import itemgraph as ig
from itemgraph.similarity.engines import BASELINE, ENGINES, Engine, declaration
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.options import ListOptions
from itemgraph.similarity.ranking import Ranker
from itemgraph.similarity.scorer import Candidates, Outsiders, Scorer

POPULAR = ListOptions(ties="popular")


def engine_from(build, **declared):
    return Engine("made", BASELINE, "", build, **declared)


def test_a_parameter_can_be_changed():
    log = random_visits(1)
    plain = ig.score_pairs(log, "rp3beta", ig.recommend(log, "rp3beta"))
    flat = ig.score_pairs(log, ENGINES["rp3beta"].using(beta=0), plain)
    users = log.groupby("item")["user"].nunique()[plain["target"]].to_numpy()
    np.testing.assert_allclose(flat["score"] / np.sqrt(users), plain["score"], rtol=1e-6)
    with pytest.raises(ig.ItemgraphError, match="Did you mean beta"):
        ENGINES["rp3beta"].using(betta=0)


def test_a_fitted_engine_keeps_its_parameters():
    engine = engine_from(
        lambda evidence, size: Scorer.of_items(np.full(len(evidence.graph), size)),
        parameters={"size": 1},
        fit=lambda evidence, lifetime: {"size": len(evidence.graph)},
    )
    later = graph_of("A B C D")
    assert set(ig.recommend(later, engine)["score"]) == {4}
    assert set(ig.recommend(later, engine.fitted(Evidence(graph_of("A B"))))["score"]) == {2}


def test_candidates_are_scored_only_for_the_sources_asked():
    graph = random_graph(0, 40, 150, 1.0, 5)
    asked = []

    def score(sources, request):
        asked.append(sources.tolist())
        return graph.moves[sources] / 2

    found = ig.recommend(graph, engine_from(lambda evidence: Candidates(score)), items=graph.ids[[7, 2]])
    assert asked == [[2, 7]]
    pd.testing.assert_frame_equal(found, ig.recommend(graph, lambda g: g.moves / 2, items=graph.ids[[7, 2]]))


def test_items_that_are_no_nodes_can_be_listed_for_sources_that_are_none():
    graph = graph_of("A B")
    outsiders = Outsiders(pd.Index(["X", "Y", "Z"]), np.array([9, 1, 1]))
    engine = engine_from(lambda evidence: Scorer.of_items(np.array([1.0, 3, 4, 2, 0]), outsiders=outsiders))

    def listed(ranker):
        (lists,) = ranker.each([engine])
        by_source = lists.frame(graph).groupby("source")["target"].sum().tolist()
        return [*by_source, "".join("ABXYZ"[target] for target in lists.default.targets[0] if target >= 0)]

    ranker = Ranker(Evidence(graph), 5)
    assert listed(ranker) == ["XBY", "XYA", "XBYA"]
    assert listed(replace(ranker, allowed=lambda ids: ~ids.isin(["B", "Y"]))) == ["X", "XA", "XA"]
    assert listed(replace(ranker, options=ListOptions(popularity_discount=1))) == ["BYX", "YAX", "BYAX"]


@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_lists_are_the_exact_top_of_what_is_allowed(each_search, share):
    graph = random_graph(0, 800, 4000, 1.3, 5)
    allowed = np.random.default_rng(0).random(len(graph)) < share
    blocked = sparse.random_array((len(graph), len(graph)), density=0.1, rng=0, format="csr")
    ranker = Ranker(Evidence(graph), 10, POPULAR, allowed=lambda ids: allowed, blocked=blocked)
    names = ["adamic_adar", "cosine", "pearson", "most_popular"]
    for name, lists in zip(names, ranker.each([ENGINES[name] for name in names]), strict=True):
        expected = rankings(dense_scores(graph, name) * allowed * (blocked.toarray() == 0))
        assert as_nodes(graph, lists.frame(graph)) == [row[:10] for row in expected]


def test_a_matrix_times_itself_need_not_be_symmetric():
    graph = random_graph(0, 30, 100, 1.0, 5)
    two_steps = engine_from(lambda evidence: Scorer(evidence.graph.moves, evidence.graph.moves))
    lists = ig.recommend(graph, lambda graph: graph.moves @ graph.moves)
    assert ig.score_pairs(graph, two_steps, lists)["score"].tolist() == lists["score"].tolist()


def test_an_engine_must_be_in_the_registry_that_help_reads():
    def unlisted(evidence):
        pass

    def cosine(evidence):
        pass

    for build, needs_log in ((unlisted, False), (cosine, True)):
        with pytest.raises(LookupError, match="ENGINE_NEEDS_LOG"):
            declaration.engine(BASELINE, needs_log=needs_log)(build)
