"""On a first run, the audit compiles the search while a second process compiles nearly all the rest.

numba compiles one kernel at a time in a process, and the search takes about as long as the others together.
The two meet only in numba's cache, so the audit never waits for the other, and loses nothing if that fails.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.api.audit import audit
from itemgraph.api.graphs import build_graph, stats
from itemgraph.api.lists import evaluate
from itemgraph.common import machine
from itemgraph.common.jit import compile_hooks
from itemgraph.similarity.scorer import Scorer
from itemgraph.similarity.topk.driver import query_of
from itemgraph.similarity.topk.heap import tie_order
from itemgraph.similarity.topk.product import product_of
from itemgraph.similarity.topk.search import search_block

LEAST_FREE_MEMORY = 2**30


@contextmanager
def compiling_ahead(threads: int | None) -> Iterator[None]:
    """Share the work out as soon as anything is compiled, and end the second process on leaving."""
    if (threads or machine.cores()) < 2 or machine.free_memory() < LEAST_FREE_MEMORY:
        yield
        return
    started: list[subprocess.Popen[bytes]] = []

    def share_out() -> None:
        compile_hooks.remove(share_out)
        command = [sys.executable, "-P", "-m", __name__]  # -P: import nothing from the current folder.
        silent = subprocess.DEVNULL
        with suppress(OSError):
            started.append(subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent))
        _use_the_search()

    compile_hooks.append(share_out)
    try:
        yield
    finally:
        if share_out in compile_hooks:
            compile_hooks.remove(share_out)
        for process in started:
            process.kill()
            process.wait()


def _use_the_search() -> None:
    """On two items, and with no other kernel."""
    weights = sparse.csr_array(np.ones((2, 2), np.int32))
    query = query_of(product_of(Scorer(weights, weights)), tie_order(2, seed=0), np.ones(2, bool))
    search_block(np.arange(2), query, 1)


def _use_the_other_kernels() -> None:
    """In the order in which an audit needs them, on visits that go round a ring of a few items."""
    events = np.arange(48)
    columns = {"user": events // 4, "item": (events - events // 4) % 12}
    log = pd.DataFrame(columns).astype("str").assign(time=events, category=columns["item"] // 4)
    graph = build_graph(log, category="category")
    evaluate(graph, graph.edges[["source", "target"]])
    stats(graph)
    audit(log, category="category")  # For any that are left, now that the search is ready.


if __name__ == "__main__":
    _use_the_other_kernels()
