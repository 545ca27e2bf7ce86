"""A graph that passes the memory budget, with its matrices in files."""

import numpy as np
import pytest
from scipy import sparse

import itemgraph as ig
from itemgraph.common.workers import Workers
from itemgraph.graph import overflow


@pytest.fixture(autouse=True)
def no_graph_fits(monkeypatch):
    monkeypatch.setattr(overflow, "BYTES_PER_PAIR", 10**15)


def random_graph(largest=9, **options):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, largest, (40, 40)) * (rng.random((40, 40)) < 0.2)
    return ig.build_graph(sparse.csr_array(counts), **options)


def is_mapped(array):
    return isinstance(array, np.memmap) or (isinstance(array, np.ndarray) and is_mapped(array.base))


@pytest.mark.parametrize("largest", [9, 2**31 - 1, 2**40])
def test_the_files_hold_the_same_matrices_and_have_no_names(tmp_path, largest):
    graph = random_graph(largest)
    assert not is_mapped(graph.moves.data)
    moves = graph.moves.toarray().astype(np.int64)
    overflow.keep_within_memory(graph, Workers(1, 10**6, tmp_path))
    assert (graph.moves.toarray() == moves).all()
    assert (graph.weights.toarray() == moves + moves.T).all()
    assert graph.weights.has_canonical_format
    assert graph.weights.dtype == random_graph(largest).weights.dtype
    for matrix in (graph.moves, graph.weights):
        assert is_mapped(matrix.data)
        assert is_mapped(matrix.indices)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("direction", ["directed", "undirected"])
def test_an_audit_finds_the_same(monkeypatch, direction):
    on_disk = ig.audit(random_graph(direction=direction))
    monkeypatch.undo()
    in_memory = ig.audit(random_graph(direction=direction))
    assert is_mapped(on_disk.graph.weights.data)
    assert not is_mapped(in_memory.graph.weights.data)
    assert on_disk.metrics.equals(in_memory.metrics)
    assert on_disk.data["graph"] == in_memory.data["graph"]


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ig.ItemgraphError, match="temp_dir"):
        ig.stats(random_graph(), temp_dir=tmp_path / "file")
