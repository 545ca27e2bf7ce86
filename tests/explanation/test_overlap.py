"""The reasons for a pick, against dense matrices and plain sets."""

import numpy as np
import pytest
from graphs import graph_of, graphs, random_visits
from hypothesis import given, settings
from hypothesis import strategies as st

from itemgraph.api.sources import opened
from itemgraph.explanation.overlap import overlap_of
from itemgraph.similarity.engines import engine_of
from itemgraph.similarity.engines.declaration import Basis
from itemgraph.similarity.evidence import Evidence


@settings(max_examples=25)
@given(
    graphs(60), st.sampled_from(["common_neighbors", "adamic_adar", "cosine", "markov"]), st.integers(0, 4)
)
def test_carriers_are_the_heaviest_shared_neighbours(graph, engine, most):
    weights = graph.weights.toarray().astype(float)
    moves = graph.moves.toarray()
    linked = (weights > 0).astype(float)
    sources, targets = np.random.default_rng(0).integers(len(graph), size=(2, 40))
    found = overlap_of(engine_of(engine), Evidence(graph), sources, targets, most)

    assert found.basis is (Basis.OTHER if engine == "markov" else Basis.NEIGHBOURS)
    assert found.forward.tolist() == moves[sources, targets].tolist()
    assert found.backward.tolist() == moves[targets, sources].tolist()
    for pair, (source, target) in enumerate(zip(sources, targets, strict=True)):
        both = linked[source] * linked[target]
        by_engine = {"common_neighbors": both, "adamic_adar": both / np.log(np.maximum(linked.sum(1), 2))}
        terms = by_engine.get(engine, weights[source] * weights[target])
        best = np.argsort(-terms, kind="stable")[: min(most, int(both.sum()))]
        assert found.shared[pair] == both.sum()
        assert found.carriers[pair].tolist() == [*best, *[-1] * (most - len(best))]
        assert found.shares[pair, : len(best)] == pytest.approx(terms[best] / terms.sum())


@pytest.mark.parametrize("engine", ["user_item_cosine", "rp3beta"])
def test_shared_users_are_counted_and_never_listed(engine):
    log = random_visits(0, items=12, events=120, users=30)
    users = log.groupby("item")["user"].agg(set)
    with opened(log, {}, "The test") as evidence:
        ids = evidence.graph.ids
        sources, targets = np.triu_indices(len(ids), 1)
        found = overlap_of(engine_of(engine), evidence, sources, targets)
    assert found.basis is Basis.USERS
    assert found.shared.tolist() == [
        len(users[a] & users[b]) for a, b in zip(ids[sources], ids[targets], strict=True)
    ]
    assert found.carriers.size == 0


def test_baselines_rest_on_popularity_and_an_outsider_has_no_evidence():
    evidence = Evidence(graph_of("a b a c; b c"))
    sources = np.array([0, 0])
    targets = np.array([1, 3])
    assert overlap_of(engine_of("most_popular"), evidence, sources, targets).basis is Basis.POPULARITY
    found = overlap_of(None, evidence, sources, targets)
    assert found.basis is Basis.OTHER
    assert found.forward.tolist() == [1, 0]
    assert found.carriers.tolist() == [[2, -1, -1], [-1, -1, -1]]
