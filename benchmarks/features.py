"""Time each feature, as a command and in Python, on a log and on one ten times its size.

    uv run python benchmarks/features.py [--rows N]

Memory is the command's peak. A process counts its parent's peak as its own, so this one never holds a log.
Python's times leave out the imports, and the loading of a saved graph. Everything runs once, so run it again
if anything had to be compiled.
"""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

from peers import apart, as_process
from shown import write_log_and_impressions

ROWS_PER_ITEM = 20
WARM_UP_ROWS = 5000
ITEM_RANK = 9

FEATURES = {
    "build": ("build log --out built", lambda ig, graph: ig.build_graph("log").save("built")),
    "stats": ("stats graph", lambda ig, graph: ig.stats(graph)),
    "similar": (
        "similar graph --engine cosine --out live.csv",
        lambda ig, graph: ig.recommend(graph, "cosine"),
    ),
    "similar --item": (
        "similar graph --engine cosine --item {item}",
        lambda ig, graph: ig.recommend(graph, "cosine", items=graph.ids[ITEM_RANK]),
    ),
    "export GraphML": ("export graph --out out.graphml", lambda ig, graph: graph.export("out.graphml")),
    "export CSV": ("export graph --out out.csv", lambda ig, graph: graph.export("out.csv")),
    "audit": ("audit log", lambda ig, graph: ig.audit("log")),
    "audit --out": ("audit log --out report", lambda ig, graph: ig.audit("log").save("report")),
    "audit --no-accuracy": ("audit log --no-accuracy", lambda ig, graph: ig.audit("log", accuracy=False)),
    "audit --shown": (
        "audit log --shown impressions.csv --engine cosine --no-accuracy",
        lambda ig, graph: ig.audit("log", shown="impressions.csv", engine="cosine", accuracy=False),
    ),
    "tune": (
        "tune log --max-popularity 0.4 --out tuned",
        lambda ig, graph: ig.tune("log", max_popularity=0.4).save("tuned"),
    ),
    "explain": ("explain log --item {item}", lambda ig, graph: ig.explain("log", graph.ids[ITEM_RANK])),
    "compare --every": ("compare log --every 3d", lambda ig, graph: ig.compare("log", every="3d")),
    "items": ("items graph --out items.csv", lambda ig, graph: ig.items(graph)),
    "explore": ("explore graph --out map.html", lambda ig, graph: ig.explore(graph).save("map.html")),
}


def write_inputs(folder, rows):
    """A log, as many impressions, and the log's graph. Returns the item to ask about."""
    import itemgraph as ig

    log = write_log_and_impressions(folder, rows, rows, rows // ROWS_PER_ITEM)
    graph = ig.build_graph(log)
    graph.save(folder / "graph")
    return graph.ids[ITEM_RANK]


def time_in_python(folders):
    """For each folder, each feature's seconds."""
    import itemgraph as ig

    seconds = {folder: {} for folder in folders}
    for folder in folders:
        with contextlib.chdir(folder):
            for name, (_, call) in FEATURES.items():
                graph = ig.ItemGraph.load("graph")  # Afresh, since a graph keeps its weights and communities.
                began = time.perf_counter()
                call(ig, graph)
                seconds[folder][name] = time.perf_counter() - began
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=200_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        folders = {size: Path(scratch, str(size)) for size in (rows, 10 * rows)}
        items = {folder: apart(write_inputs, folder, size) for size, folder in folders.items()}
        warm_up = Path(scratch, "warm-up")
        apart(write_inputs, warm_up, WARM_UP_ROWS)
        in_python = apart(time_in_python, [warm_up, *folders.values()])

        print("| |" + "".join(f" {size:,} rows: command | Python | Peak |" for size in folders))
        print("|---|" + "--:|" * 6)
        for name, (words, _) in FEATURES.items():
            line = f"| `{name}` |"
            for folder, item in items.items():
                with contextlib.chdir(folder):
                    seconds, peak = as_process(*words.format(item=item).split())
                line += f" {seconds:.1f} s | {in_python[folder][name]:.2f} s | {peak / 1e6:,.0f} MB |"
            print(line, flush=True)


if __name__ == "__main__":
    main()
