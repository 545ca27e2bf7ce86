"""The second process of a first run."""

import subprocess
from unittest.mock import Mock

import numba
import pytest
from graphs import graph_of

import itemgraph as ig
from itemgraph.cli import compile_ahead
from itemgraph.common import jit
from itemgraph.similarity.topk import search


def compile_a_function(module):
    def one():
        return 1

    one.__module__ = module
    numba.njit(one)()


@pytest.mark.parametrize(
    ("threads", "compiled", "processes"),
    [(2, 2 * ["itemgraph.cli"], 1), (2, [], 0), (2, [__name__], 0), (1, ["itemgraph.cli"], 0)],
)
def test_one_is_started_only_by_compiling_and_never_outlives_the_audit(
    threads, compiled, processes, monkeypatch
):
    monkeypatch.setattr(subprocess, "Popen", start := Mock())
    monkeypatch.setattr(compile_ahead, "LEAST_FREE_MEMORY", 0)
    hooks = list(jit.compile_hooks)
    with pytest.raises(KeyboardInterrupt), compile_ahead.compiling_ahead(threads):
        for module in compiled:
            compile_a_function(module)
        raise KeyboardInterrupt
    assert start.call_count == start.return_value.kill.call_count == processes
    assert jit.compile_hooks == hooks


def test_the_search_is_compiled_for_the_types_of_a_real_graph(monkeypatch):
    monkeypatch.setattr(search, "search", called := Mock(wraps=search.search))
    compile_ahead._use_the_search()
    ig.recommend(graph_of("A B C"), "cosine")
    ahead, real = (numba.typeof(call.args) for call in called.call_args_list)
    assert ahead == real


def test_its_work_runs_to_the_end(monkeypatch):
    """Nobody would see it fail."""
    monkeypatch.setattr(compile_ahead, "audit", last := Mock(wraps=compile_ahead.audit))
    compile_ahead._use_the_other_kernels()
    assert last.called
