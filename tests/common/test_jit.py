import os
import subprocess
import sys

PROGRAM = """
import logging, numpy
from itemgraph.graph import traversal
logging.basicConfig(level="INFO")
for kind in ("int64", "int32"):
    traversal.component_sizes(numpy.array([0, 1, 2], kind), numpy.array([1, 0], "uint32"))
"""


def test_only_a_run_that_compiles_says_so_and_once(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [
        subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, check=True)
        for _ in range(2)
    ]
    assert [run.stderr.count(b"Compiling") for run in runs] == [1, 0]
