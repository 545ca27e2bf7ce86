import gc
import math
import multiprocessing
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from itemgraph.cli.main import cli

# The suite already runs a process a core. More threads, and searching the imports for garbage, only slow it.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A cluster costs time while it idles, and its workers would each compile what is not yet cached."""
    items.sort(key=lambda item: "client" in item.fixturenames)


@pytest.fixture(autouse=True)
def tiny_budgets(monkeypatch):
    """Small logs spill only under budgets that are below the floor."""
    monkeypatch.setattr("itemgraph.common.workers.LEAST_MEMORY", 1000)


@pytest.fixture
def without_figures(monkeypatch):
    """For a test that writes a report and does not look at its figures, which take seconds to draw."""
    monkeypatch.setattr("itemgraph.report.drawing.style.inline", lambda chart: ["" for _ in chart.panels])


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ITEMGRAPH_REAL_DATA")
    if not folder:
        pytest.skip("ITEMGRAPH_REAL_DATA is not set")
    return Path(folder)


@pytest.fixture
def run(monkeypatch):
    """Run the command line in this process alone; the result has stdout, stderr and exit_code."""
    monkeypatch.setattr("itemgraph.cli.compile_ahead.LEAST_FREE_MEMORY", math.inf)

    def run(*words, stdin=None):
        return CliRunner().invoke(cli, [str(word) for word in words], input=stdin, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def client():
    """A Dask cluster of two worker processes, which listen on loopback only."""
    import dask
    from distributed import Client, LocalCluster
    from distributed.utils import get_mp_context

    # Several tests kill a worker. The next is forked from a process that has done the imports.
    if "forkserver" in multiprocessing.get_all_start_methods():
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
        get_mp_context().set_forkserver_preload(["distributed", "itemgraph.api.audit"])
    dask.config.set({"distributed.worker.profile.enabled": False})

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
