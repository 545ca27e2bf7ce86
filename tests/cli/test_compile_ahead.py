"""The second process of a first run."""

import subprocess
from unittest.mock import Mock

import numba
import pytest

from itemgraph.cli import compile_ahead


@pytest.mark.parametrize(("threads", "compiles", "processes"), [(2, 2, 1), (2, 0, 0), (1, 1, 0)])
def test_one_is_started_only_by_compiling_and_never_outlives_the_audit(
    threads, compiles, processes, monkeypatch
):
    monkeypatch.setattr(subprocess, "Popen", start := Mock())
    monkeypatch.setattr(compile_ahead, "LEAST_FREE_MEMORY", 0)
    with pytest.raises(KeyboardInterrupt), compile_ahead.compiling_ahead(threads):
        for _ in range(compiles):
            numba.njit(lambda: 1)()
        raise KeyboardInterrupt
    assert start.call_count == start.return_value.kill.call_count == processes


def test_its_work_reaches_the_kernels_of_the_statistics_and_the_metrics(monkeypatch):
    monkeypatch.setattr("itemgraph.graph.triangles._count", triangles := Mock())
    monkeypatch.setattr("itemgraph.graph.event_counts._find_entries", links := Mock())
    compile_ahead._use_the_last_kernels()
    assert triangles.called and links.called
