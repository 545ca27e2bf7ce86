import os
import subprocess
import sys

import numba

import itemgraph.common.jit  # noqa: F401
from itemgraph.common.kernel_cache import KernelCache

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
    monkeypatch.setattr("itemgraph.common.kernel_cache.rtsys", None)
    for hits in (0, 1):
        compiled = numba.njit(double)
        compiled._cache = KernelCache(double)
        assert compiled(2) == 4
        assert compiled.stats.cache_hits.total() == hits


def test_another_programs_function_without_a_module_compiles():
    made = {}
    exec("def double(x): return 2 * x", made)
    made["double"].__module__ = None
    assert numba.njit(made["double"])(2) == 4
