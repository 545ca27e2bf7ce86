"""Budgets in containers and on clusters."""

import pytest
from distributed import Client, LocalCluster

import itemgraph as ig
from itemgraph.common import cluster, machine
from itemgraph.common.options import RunOptions
from itemgraph.common.workers import local_workers, start_workers

MB = 10**6
VERSION_2 = {
    "own": "0::/pod/job\n",
    "pod/job/memory.max": "max\n",
    "pod/memory.max": f"{300 * MB}\n",
    "pod/memory.current": f"{250 * MB}\n",
    "pod/memory.stat": f"anon {100 * MB}\nactive_file {50 * MB}\ninactive_file {100 * MB}\n",
}
# Without a namespace of its own, a container is told the host's path, and has its group at the root.
VERSION_1 = {
    "own": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n",
    "memory/memory.limit_in_bytes": f"{300 * MB}\n",
    "memory/memory.usage_in_bytes": f"{120 * MB}\n",
    "memory/memory.stat": f"total_inactive_file {20 * MB}\n",
}
THROTTLED = VERSION_2 | {"pod/memory.max": "max\n", "pod/memory.high": f"{300 * MB}\n"}
HIDDEN_PARENT = VERSION_1 | {
    "memory/memory.limit_in_bytes": f"{2**63 - 4096}\n",
    "memory/memory.stat": f"total_inactive_file {20 * MB}\nhierarchical_memory_limit {300 * MB}\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2, THROTTLED, HIDDEN_PARENT])
def test_the_default_budget_is_half_of_what_a_container_has_free(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    assert local_workers().memory == 100 * MB


def test_the_default_threads_follow_a_quota(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert local_workers().threads == 1


def test_a_budget_too_small_to_work_in_is_refused(monkeypatch):
    monkeypatch.undo()
    with pytest.raises(ig.ItemgraphError, match=r"memory= must be at least 1\.0 MB"):
        ig.build_graph("data/demo", memory="1KB")


@pytest.fixture
def lone_worker():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, protocol="tcp", **settings) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def test_a_worker_has_a_budget_of_its_own(lone_worker, monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 400 * MB)
    with start_workers(RunOptions(scheduler=lone_worker, memory="8GB")) as workers:
        assert (workers.memory, workers.task_memory) == (8000 * MB, 100 * MB)


def test_a_run_stops_when_the_last_worker_has_left(lone_worker, monkeypatch):
    monkeypatch.setattr(cluster, "CHECK_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "RETURN_SECONDS", 0.2)
    with start_workers(RunOptions(scheduler=lone_worker)) as workers:
        assert list(workers.map(abs, [-1, -2])) == [1, 2]
        lone_worker.cluster.scale(0)
        lone_worker.sync(lone_worker.cluster._correct_state)
        with pytest.raises(ig.ItemgraphError, match="last Dask worker has left"):
            list(workers.map(abs, [-1]))


def test_a_worker_with_another_version_is_refused(client, monkeypatch):
    with start_workers(RunOptions(scheduler=client)) as workers:
        monkeypatch.setattr(cluster, "__version__", "0.0.1")
        with pytest.raises(ig.ItemgraphError, match=r"and the client 0\.0\.1"):
            list(workers.map(abs, [-1]))
    with pytest.raises(ig.ItemgraphError, match=r"and the client 0\.0\.1"):
        ig.build_graph("data/demo", scheduler=client)
