import os
import subprocess
import sys

import numba

from itemgraph.common import jit, numba_internals

PROGRAM = """
import logging, numpy
from scipy import sparse
from itemgraph.graph.rows import row_sums
logging.basicConfig(level="INFO")
for kind in ("float64", "int32"):
    print(row_sums(sparse.csr_array(numpy.array([[1, 2], [0, 4]], kind))))
"""


def compile_notices(cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    run = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, check=True)
    assert run.stdout.split() == 2 * [b"[3.", b"4.]"]
    return run.stderr.count(b"Compiling")


def test_a_missing_or_damaged_cache_is_compiled_again_with_one_notice(tmp_path):
    assert compile_notices(tmp_path) == 1
    for index in tmp_path.rglob("*.nbi"):
        index.write_bytes(index.read_bytes()[:40])
    assert compile_notices(tmp_path) == 1
    for code in tmp_path.rglob("*.nbc"):  # Still a sound pickle, of other machine code.
        damaged = bytearray(code.read_bytes())
        damaged[damaged.index(b"\x00" * 16) + 8] = 1
        code.write_bytes(damaged)
    assert compile_notices(tmp_path) == 1
    assert compile_notices(tmp_path) == 0


def test_the_cache_still_serves_if_numba_closes_the_short_cut_to_it(tmp_path, monkeypatch):
    def double(x):
        return 2 * x

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("itemgraph.common.numba_internals.rtsys", None)
    for hits in (0, 1):
        compiled = numba_internals.cached(double)
        assert compiled(2) == 4
        assert compiled.stats.cache_hits.total() == hits


WITHOUT_INTERNALS = """
import sys
sys.modules["itemgraph.common.numba_internals"] = None
import numba, numpy, itemgraph as ig
from itemgraph.common import jit
from itemgraph.graph.building import graph_of_moves
from itemgraph.similarity.topk.heap import add_to_shared
items = numpy.arange(4)
path = graph_of_moves(items, 9 - items, items[:-1], items[1:])
heap = numpy.array([1, 3, 5])
numba.njit(lambda heap: add_to_shared(heap, 4))(heap)
print(jit.HAS_INTERNALS, *ig.score_pairs(path, "common_neighbors", [(0, 2), (0, 3)])["score"], *heap)
"""


def test_kernels_run_if_the_file_of_numbas_internals_fails_to_load():
    assert jit.HAS_INTERNALS
    run = subprocess.run([sys.executable, "-c", WITHOUT_INTERNALS], capture_output=True, check=True)
    assert run.stdout.strip() == b"False 1.0 0.0 3 4 5"


def test_another_programs_function_without_a_module_compiles():
    made = {}
    exec("def double(x): return 2 * x", made)
    made["double"].__module__ = None
    assert numba.njit(made["double"])(2) == 4
