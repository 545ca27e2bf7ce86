import os
import socket
from pathlib import Path

import pandas as pd
import pytest
from graphs import random_graph, random_visits

import itemgraph as ig
from itemgraph.common import cluster
from itemgraph.similarity.topk import driver


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(driver, "BLOCK_COSTS", (2 * 10**5, 2 * 10**5))
    monkeypatch.setattr(cluster, "LARGE_BYTES", 1000)


@pytest.fixture
def graph():
    return random_graph(0, 1000, 8000, 1.0, 5, categories=3)


@pytest.mark.parametrize("options", [{}, {"max_same_category": 1}])
def test_an_audit_is_that_of_one_machine(client, graph, options):
    afar, here = ig.audit(graph, scheduler=client.scheduler.address, **options), ig.audit(graph, **options)
    assert afar.data == here.data
    for engine, lists in here.lists.items():
        pd.testing.assert_frame_equal(afar.lists[engine], lists, check_exact=True)


def test_engines_that_walk_the_log_do_so_on_the_workers(client, tmp_path):
    random_visits(0).to_csv(log := tmp_path / "log.csv", index=False)
    options = {"engine": ["sequential_rules", "rp3beta"], "accuracy": True, "temp_dir": tmp_path}
    assert ig.audit(log, scheduler=client, **options).data == ig.audit(log, **options).data


def test_the_graph_is_sent_once(client, graph, monkeypatch):
    sent, hold = [], cluster.Cluster._hold
    monkeypatch.setattr(cluster.Cluster, "_hold", lambda self, value: sent.append(value) or hold(self, value))
    ig.audit(graph, scheduler=client)
    assert (
        sum(getattr(value, "shape", None) == graph.weights.data.shape for value in sent) == 2
    )  # Columns, weights.


def test_a_killed_worker_changes_nothing(client, graph, tmp_path, monkeypatch):
    expected, died = ig.recommend(graph, "cosine"), str(tmp_path / "died")

    def die_once(block, *shared):
        from itemgraph.similarity.topk.search import search_block

        if 500 in block and not Path(died).exists():
            Path(died).touch()
            os._exit(1)
        return search_block(block, *shared)

    monkeypatch.setattr(driver, "search_block", die_once)
    pd.testing.assert_frame_equal(ig.recommend(graph, "cosine", scheduler=client), expected)
    assert Path(died).exists()


def test_an_unreachable_scheduler_is_a_clear_error(graph, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held by this test, with nothing listening.
        with pytest.raises(ig.ItemgraphError, match="No Dask scheduler"):
            ig.recommend(graph, "cosine", scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
