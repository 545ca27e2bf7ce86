"""Time itemgraph beside its peers: same input, same threads, results checked equal, each in its own process.

    uv run --group peers python benchmarks/peers.py [--log DIR] [--stage NAME]... [--repeats N]

Without --log it makes a hub-heavy log of its own; see --help for its shapes.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import contenders
import numpy as np
import synthetic

STAGES = ("graph", "lists", "paths", "audit")
SAMPLE_PRODUCTS = 4e9  # About ten seconds of a peer's work.
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def apart(function, *arguments):
    """Call in a new process, so that each contender has its own peak memory and a cold start."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(work, repeats):
    """The median seconds, and the last result. Quick work runs once more first, to load what it needs."""
    seconds, result = [], None
    while len(seconds) < repeats + (min(seconds, default=0) < 10):
        result, began = None, time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return median(seconds[-repeats:]), result


def peak():
    status = Path("/proc/self/status")  # Unlike getrusage, this does not count the parent's peak.
    if status.exists():
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT


def report(work, results):
    """`results` has (seconds, peak bytes, what to compare, remark) by contender, itemgraph first."""
    ours, _, expected, _ = results["itemgraph"]
    for name, (seconds, memory, found, remark) in results.items():
        if found is not None and expected is not None:
            np.testing.assert_allclose(found, expected, rtol=2e-3, err_msg=f"{name} disagrees on {work}")
        ratio = "" if name == "itemgraph" else f"{seconds / ours:.1f}x"
        print(f"{work:18}{name:17}{seconds:9.2f} s{ratio:>9}{memory / 1e9:7.2f} GB  {remark}", flush=True)


def log_file(folder):
    return str(next(folder.glob("page_views*.csv*")))


def time_edges(name, settings):
    import pandas as pd

    log = log_file(settings.log)
    log = pd.read_csv(log, dtype={"uuid": str}) if settings.form == "frame" else log
    work, plain = getattr(contenders, f"edges_{name}")(log, settings.threads)
    seconds, result = timed(work, settings.repeats)
    memory, edges = peak(), plain(result)
    source, target = (pd.util.hash_array(edges[end].astype(str).to_numpy()) for end in ("source", "target"))
    checksum = ((source * target) * edges["weight"].to_numpy(np.uint64)).sum()
    return seconds, memory, np.array([checksum]).view(np.uint8), f"{len(source):,} edges"


def graph_stage(settings):
    report(
        "log to graph",
        {name: apart(time_edges, name, settings) for name in ("itemgraph", "duckdb", "polars")},
    )


def saved_graph(settings):
    import itemgraph as ig

    return ig.build_graph(settings.graph)


def sampled(contender, graph, step, repeats):
    """Time every step-th row, and scale up all but the set-up, which one light row alone measures."""
    n = graph.weights.shape[0]
    work, plain = contender(np.arange(step // 2, n, step))
    seconds, result = timed(work, repeats)
    setup = timed(contender(np.array([n - 1]))[0], 1)[0] if step > 1 else 0
    return setup + (seconds - setup) * step, plain(result)


def time_lists(name, engine, step, settings):
    graph = saved_graph(settings)

    def contender(rows):
        return getattr(contenders, f"lists_{name}")(graph, engine, settings.k, rows, settings.threads)

    if name != "itemgraph":
        seconds, scores = sampled(contender, graph, step, settings.repeats)
        return seconds, peak(), scores, f"from one row in {step}" * (step > 1)
    work, plain = contender(np.arange(step // 2, len(graph), step))
    seconds, result = timed(work, settings.repeats)
    return seconds, peak(), None if engine == "pearson" else plain(result), ""


def lists_stage(settings):
    step = settings.step
    # implicit cannot be asked for only some rows; the graph libraries would take hours on a large graph.
    names = ["itemgraph", "similaripy", "sparse_dot_topn", *["implicit"] * (step == 1)]
    for engine in ("common_neighbors", "adamic_adar", "cosine"):
        by_pairs = ["networkit", "networkx"] * (engine != "cosine" and settings.products < 2e7)
        results = {name: apart(time_lists, name, engine, step, settings) for name in names + by_pairs}
        report(engine, results)
    report(
        "pearson (v cosine)",
        results | {"itemgraph": apart(time_lists, "itemgraph", "pearson", step, settings)},
    )


def time_paths(name, settings):
    graph = saved_graph(settings)
    sources = np.sort(np.random.default_rng(0).permutation(len(graph))[:256])
    work, plain = getattr(contenders, f"paths_{name}")(graph, sources, settings.threads)
    seconds, result = timed(work, settings.repeats)
    return seconds, peak(), plain(result), f"{len(sources)} sources"


def paths_stage(settings):
    report("path length", {name: apart(time_paths, name, settings) for name in ("itemgraph", "igraph")})


def as_process(*words, **environment):
    """The seconds and the peak bytes of one run of the command."""
    began, command = time.perf_counter(), [sys.executable, "-m", "itemgraph", *map(str, words)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen(command, env=os.environ | environment, **quiet).pid, 0)
    if status:
        sys.exit(f"itemgraph {' '.join(command[3:])} failed")
    return time.perf_counter() - began, usage.ru_maxrss * RSS_UNIT


def time_audit(settings):
    words = "audit", settings.log, "--threads", settings.threads, "--json"
    seconds, (_, memory) = timed(lambda: as_process(*words), settings.repeats)
    return seconds, memory, None, "as a process"


def time_glued(settings):
    began = time.perf_counter()
    graph = SimpleNamespace(weights=contenders.glued_graph(log_file(settings.log), settings.threads))
    seconds = time.perf_counter() - began
    for engine in ("common_neighbors", "adamic_adar", "cosine"):
        seconds += sampled(
            lambda rows, engine=engine: contenders.lists_similaripy(
                graph, engine, 10, rows, settings.threads
            ),
            graph,
            settings.step,
            1,
        )[0]
    return seconds, peak(), None, "DuckDB, similaripy and igraph; no Pearson, no metrics"


def audit_stage(settings):
    report("whole audit", {"itemgraph": apart(time_audit, settings), "glued": apart(time_glued, settings)})


def survey(settings):
    import itemgraph as ig

    graph = ig.build_graph(settings.log)
    graph.save(settings.graph)
    print(
        f"{graph.log['rows']:,} rows; {graph}; top degree {graph.degrees.max():,}; {settings.threads} threads"
    )
    return float(np.square(graph.degrees).sum())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--log", type=Path, help="a folder in the Outbrain layout")
    parser.add_argument("--stage", action="append", choices=STAGES, help="default: all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--k", type=int, default=10)
    parser.add_argument("--step", type=int, help="peers rank every step-th row; default: by the graph's size")
    own = parser.add_argument_group("the log that it makes")
    own.add_argument("--rows", type=int, default=2_000_000)
    own.add_argument("--items", type=int, default=100_000)
    own.add_argument("--skew", type=float, default=1.0)
    own.add_argument("--seed", type=int, default=0)
    own.add_argument("--shape", choices=synthetic.SHAPES, default="zipf")
    own.add_argument("--form", choices=synthetic.FORMS, default="csv")
    settings = parser.parse_args()
    os.environ["POLARS_MAX_THREADS"] = str(settings.threads)

    with tempfile.TemporaryDirectory() as scratch:
        settings.graph = Path(scratch, "graph")
        shape = [getattr(settings, name) for name in ("rows", "items", "skew", "shape", "seed", "form")]
        settings.log = settings.log or apart(synthetic.write_log, Path(scratch, "log"), *shape)
        settings.products = apart(survey, settings)
        settings.step = settings.step or 1 + int(settings.products / SAMPLE_PRODUCTS)
        for stage in settings.stage or STAGES:
            globals()[f"{stage}_stage"](settings)


if __name__ == "__main__":
    main()
