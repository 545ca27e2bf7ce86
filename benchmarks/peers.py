"""Time itemgraph beside its peers: same input, same threads, results checked equal, each in its own process.

    uv run --group peers python benchmarks/peers.py [--real DIR] [--log DIR] [--stage NAME]...

The real logs come first. The other stages take a large log: --log, or else one that it makes (see --help).
With --columns, --log may be any file, or folder of like files, for the stages graph and lists.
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

STAGES = ("real", "files", "first", "graph", "lists", "paths", "audit")
ON_REAL_LOGS = ("real", "files", "first")
ENGINES = ("common_neighbors", "adamic_adar", "cosine")
MATRIX_PEERS = ("similaripy", "sparse_dot_topn", "implicit")
PAIR_PEERS = ("networkit", "networkx")  # They take minutes on even a small graph, and have no cosine.
GLOBO = {"user": "user_id", "item": "click_article_id", "time": "click_timestamp"}
SMALL_FILES = 10_000
# Each one's path in the folder of real logs, and how it is read.
REAL_LOGS = {
    "Wikispeedia": ("wikispeedia", {}),
    "eshop": ("eshop/e-shop clothing 2008.csv.zip", {}),
    "Deskdrop": (
        "deskdrop/users_interactions.csv.gz",
        {"user": "personId", "item": "contentId", "time": "timestamp", "where": "eventType=VIEW"},
    ),
    "Globo": ("globo/clicks.parquet", GLOBO),
    "groceries": (
        "groceries/transactions.parquet",
        {
            "user": "household_id",
            "item": "product_id",
            "time": "transaction_timestamp",
            "equal_times": "shuffle",
        },
    ),
}
SHORTEST_TIMING = 0.2  # Seconds. Quicker work is repeated until it has taken this long.
SAMPLE_PRODUCTS = 4e9  # About ten seconds of a peer's work.
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def apart(function, *arguments):
    """Call in a new process, so that each contender has its own peak memory and a cold start."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(work, repeats):
    """The median seconds, and the last result. The first run of quick work loads code, and does not count."""
    seconds = []
    loaded = False
    while len(seconds) < repeats or sum(seconds) < SHORTEST_TIMING:
        result = None  # Frees the last one.
        began = time.perf_counter()
        result = work()
        taken = time.perf_counter() - began
        if loaded or taken > 10:
            seconds.append(taken)
        loaded = True
    return median(seconds), result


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
        print(f"{work:22}{name:17}{seconds:9.4g} s{ratio:>9}{memory / 1e9:7.2f} GB  {remark}", flush=True)


def log_file(folder):
    return str(next(folder.glob("page_views*.csv*")))


def time_edges(name, log, columns, settings):
    import pandas as pd

    log = pd.read_csv(log, dtype={"uuid": str}) if settings.form == "frame" else log
    work, plain = getattr(contenders, f"edges_{name}")(log, settings.threads, columns)
    seconds, result = timed(work, settings.repeats)
    memory, edges = peak(), plain(result)
    if name == "itemgraph" and (result[0].log["skipped"] or "equal_times" in result[0].log):
        return seconds, memory, None, "not compared: the peers skip no rows, and leave equal times to chance"
    source, target = (pd.util.hash_array(edges[end].astype(str).to_numpy()) for end in ("source", "target"))
    checksum = ((source * target) * edges["weight"].to_numpy(np.uint64)).sum()
    return seconds, memory, np.array([checksum]).view(np.uint8), f"{len(source):,} edges"


def report_edges(work, log, columns, settings):
    names = ("itemgraph", "duckdb", "polars")
    report(work, {name: apart(time_edges, name, str(log), columns, settings) for name in names})


def graph_stage(settings):
    log = settings.log if settings.columns else log_file(settings.log)
    report_edges("log to graph", log, settings.columns or contenders.OUTBRAIN, settings)


def write_globo(real, folder):
    """Globo as one file, as a file for each hour, and as many small ones."""
    import pandas as pd

    clicks = pd.read_parquet(real / REAL_LOGS["Globo"][0]).sort_values(GLOBO["time"], kind="stable")
    # A few clicks share a time, and the peers would leave their order to chance.
    clicks[GLOBO["time"]] += clicks.groupby([GLOBO["user"], GLOBO["time"]]).cumcount()
    hour = clicks[GLOBO["time"]].to_numpy() // 3_600_000
    part = np.arange(len(clicks)) * SMALL_FILES // len(clicks)
    forms = {
        "one CSV": (0 * hour, ".csv"),
        "hourly CSV": (hour, ".csv"),
        "small CSV": (part, ".csv"),
        "small gzip": (part, ".csv.gz"),
        "small Parquet": (part, ".parquet"),
    }
    for name, (file_of, suffix) in forms.items():
        (folder / name).mkdir()
        for number, rows in clicks.groupby(file_of):
            write = rows.to_parquet if suffix == ".parquet" else rows.to_csv
            write(folder / name / f"{number:06}{suffix}", index=False)
    return list(forms)


def files_stage(settings):
    with tempfile.TemporaryDirectory() as scratch:
        for name in apart(write_globo, settings.real, Path(scratch)):
            report_edges(f"Globo, {name}", Path(scratch, name), GLOBO, settings)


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


def time_lists(name, engine, graph, settings):
    step = settings.step

    def contender(rows):
        return getattr(contenders, f"lists_{name}")(graph, engine, settings.k, rows, settings.threads)

    if name != "itemgraph":
        seconds, scores = sampled(contender, graph, step, settings.repeats)
        return seconds, peak(), scores, f"from one row in {step}" * (step > 1)
    work, plain = contender(np.arange(step // 2, len(graph), step))
    seconds, result = timed(work, settings.repeats)
    return seconds, peak(), None if engine == "pearson" else plain(result), ""


def time_engines(name, settings):
    graph = saved_graph(settings)
    engines = ENGINES[:2] if name in PAIR_PEERS else ENGINES
    if name == "itemgraph":
        engines = (*ENGINES, "pearson")
    return {engine: time_lists(name, engine, graph, settings) for engine in engines}


def lists_stage(settings):
    peers = settings.peer or MATRIX_PEERS
    # implicit cannot be asked for only some rows.
    names = ["itemgraph", *(name for name in peers if name != "implicit" or settings.step == 1)]
    times = {name: apart(time_engines, name, settings) for name in names}
    for engine in ENGINES:
        report(engine, {name: found[engine] for name, found in times.items() if engine in found})
    cosines = {name: found["cosine"] for name, found in times.items() if "cosine" in found}
    report("pearson (v cosine)", cosines | {"itemgraph": times["itemgraph"]["pearson"]})


def real_stage(settings):
    for name in settings.real_log or REAL_LOGS:
        path, reading = REAL_LOGS[name]
        print(name, end=": ", flush=True)
        products = apart(save_graph, settings.real / path, reading, settings)
        step = settings.step or 1 + int(products / SAMPLE_PRODUCTS)
        lists_stage(argparse.Namespace(**vars(settings) | {"step": step}))


def first_stage(settings):
    """The default audit of Wikispeedia with nothing compiled, and again."""
    words = "audit", settings.real / "wikispeedia", "--threads", settings.threads
    with tempfile.TemporaryDirectory() as cache:
        first, _ = as_process(*words, NUMBA_CACHE_DIR=cache)
        later, _ = timed(lambda: as_process(*words, NUMBA_CACHE_DIR=cache), settings.repeats)
    print(
        f"first audit of Wikispeedia {first:.1f} s, later ones {later:.2f} s: {first / later:.1f}x",
        flush=True,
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
    words = "audit", settings.log, "--no-accuracy", "--threads", settings.threads, "--json"
    seconds, (_, memory) = timed(lambda: as_process(*words), settings.repeats)
    return seconds, memory, None, "the command, with --no-accuracy"


def time_glued(settings):
    began = time.perf_counter()
    graph = SimpleNamespace(weights=contenders.glued_graph(log_file(settings.log), settings.threads))
    seconds = time.perf_counter() - began
    for engine in ENGINES:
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
    report(
        "the paper's audit", {"itemgraph": apart(time_audit, settings), "glued": apart(time_glued, settings)}
    )


def save_graph(log, reading, settings):
    """Describe the log's graph and save it for the contenders. Gives the products of its square."""
    import itemgraph as ig

    graph = ig.build_graph(log, **reading)
    graph.save(settings.graph)
    print(
        f"{graph.log['rows']:,} rows; {graph}; top degree {graph.degrees.max():,}; {settings.threads} threads"
    )
    return float(np.square(graph.degrees).sum())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--real",
        type=Path,
        default=os.environ.get("ITEMGRAPH_REAL_DATA"),
        help="a folder with wikispeedia/, eshop/, deskdrop/, globo/ and groceries/; "
        "default: $ITEMGRAPH_REAL_DATA",
    )
    parser.add_argument(
        "--peer",
        action="append",
        choices=MATRIX_PEERS + PAIR_PEERS,
        help="for lists; default: the first three",
    )
    parser.add_argument("--log", type=Path, help="a folder in the Outbrain layout")
    parser.add_argument(
        "--columns",
        type=lambda names: dict(zip(GLOBO, names.split(","), strict=True)),
        help="USER,ITEM,TIME of a --log in another layout",
    )
    parser.add_argument(
        "--real-log", action="append", choices=REAL_LOGS, help="for the stage real; default: all"
    )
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
    stages = settings.stage or [stage for stage in STAGES if settings.real or stage not in ON_REAL_LOGS]
    on_real_logs = [stage for stage in stages if stage in ON_REAL_LOGS]
    others = [stage for stage in stages if stage not in ON_REAL_LOGS]
    if on_real_logs and not settings.real:
        parser.error(f"the stage {on_real_logs[0]} needs --real")

    with tempfile.TemporaryDirectory() as scratch:
        settings.graph = Path(scratch, "graph")
        for stage in on_real_logs:
            globals()[f"{stage}_stage"](settings)
        if not others:
            return
        shape = [getattr(settings, name) for name in ("rows", "items", "skew", "shape", "seed", "form")]
        settings.log = settings.log or apart(synthetic.write_log, Path(scratch, "log"), *shape)
        products = apart(save_graph, settings.log, settings.columns or {}, settings)
        settings.step = settings.step or 1 + int(products / SAMPLE_PRODUCTS)
        for stage in others:
            globals()[f"{stage}_stage"](settings)


if __name__ == "__main__":
    main()
