"""Work that cannot fit in the budget is refused before it starts, and what does fit gives the same result."""

import re

import numpy as np
import pytest
from clicks import news, shop

import itemgraph as ig
from itemgraph.api import memory
from itemgraph.common import machine

JOBS = {
    "audit": ig.audit,
    "tune": lambda log, **options: ig.tune(log, engine="markov", **options),
    "similar": lambda log, **options: ig.recommend(log, "cosine", **options),
    "fill": lambda log, **options: ig.recommend(log, "learned", max_popularity=0.5, **options),
    "items": lambda log, **options: ig.items(log, engine="cosine", **options),
    "explore": ig.explore,
    "compare": lambda log, **options: ig.compare(log, every="10d", **options),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_refusal_comes_before_any_list_and_names_an_amount_that_will_do(job, monkeypatch):
    log = shop(items=40, users=600)
    monkeypatch.setattr("itemgraph.api.memory.ITEM", 10**7)
    with monkeypatch.context() as patch, pytest.raises(ig.ItemgraphError, match="more memory") as refusal:
        patch.delattr("itemgraph.similarity.ranking.Ranker.lists")
        JOBS[job](log, memory="100MB")
    JOBS[job](log, memory=re.search(r"memory='(.*?)'", str(refusal.value))[1])


def test_tune_needs_room_for_its_trials_beside_the_lists(monkeypatch):
    log = shop(items=40, users=600)
    monkeypatch.setattr("itemgraph.similarity.candidates.BYTES_PER_PAIR", 150_000)
    assert len(ig.recommend(log, "markov", fill=True, memory="100MB"))
    with pytest.raises(ig.ItemgraphError, match="more memory"):
        ig.tune(log, engine="markov", memory="100MB")


def test_a_small_log_is_let_through_by_a_small_budget():
    assert ig.tune(shop(items=40, users=400), memory="1MB").lists["source"].nunique() == 40


@pytest.mark.parametrize("options", [{"fill": True}, {"max_crowding": 1.0}])
@pytest.mark.parametrize("engine", ["learned", "markov"])
def test_full_lists_are_the_same_in_blocks(engine, options, monkeypatch):
    log = news(users=800)
    monkeypatch.setattr("itemgraph.serving.candidates.MOST_BUSY", 30)
    monkeypatch.setattr("itemgraph.serving.candidates.FEWEST_BUSY", 30)
    at_once = ig.recommend(log, engine, refit="never", **options)
    monkeypatch.setattr("itemgraph.serving.full_lists.BLOCK_PLACES", 400)
    assert ig.recommend(log, engine, refit="never", **options).equals(at_once)


def test_results_do_not_depend_on_which_totals_there_is_room_for():
    log = news(users=800)
    roomy, tight = (ig.audit(log, engine="learned", refit="1d", memory=memory) for memory in ("1GB", "1MB"))
    assert roomy.metrics.equals(tight.metrics)


def test_memory_is_released_only_beyond_the_budget_and_after_growth(monkeypatch):
    trims = []
    monkeypatch.setattr(machine, "_TRIM_HEAP", trims.append)
    machine.release_memory()
    machine.release_memory(beyond=1)
    assert len(trims) == 1
    grown = np.ones(2 * machine.WORTH_RELEASING, np.int8)
    machine.release_memory(beyond=10**15)
    assert len(trims) == 1
    machine.release_memory(beyond=len(grown))
    assert len(trims) == 2


def test_the_graph_and_the_communities_get_only_what_the_lists_leave(monkeypatch):
    graph = ig.build_graph(shop())
    assert ig.audit(graph, memory="100MB").data["graph"]["modularity"] > 0

    monkeypatch.setattr("itemgraph.api.memory.for_lists", lambda *_: memory.SPARE + 100 * 10**6 - 1000)
    monkeypatch.setattr("itemgraph.graph.overflow.LEAST_BYTES", 0)
    squeezed = ig.audit(shop(), memory="100MB", accuracy=False)
    assert squeezed.data["graph"]["modularity"] is None
    assert isinstance(squeezed.graph.moves.data.base, np.memmap)
