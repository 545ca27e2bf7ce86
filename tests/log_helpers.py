"""Small logs to write, and an independent way to their graphs."""

from collections import Counter

import pandas as pd

from itemgraph.common.options import RunOptions
from itemgraph.common.workers import start_workers
from itemgraph.graph.building import graph_of_log
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.reading import open_log


def build(source, seed=0, **options):
    with start_workers(RunOptions.among(options)) as workers:
        log = open_log(source, ReadOptions.among(options), workers, seed)
        graph = graph_of_log(log, workers, last_use=True)
    assert graph.log["rows"] == graph.log["events"] + sum(graph.log["skipped"].values())
    return graph


def moves(graph):
    pairs = graph.moves.tocoo()
    ids = graph.ids.tolist()
    return {(ids[i], ids[j]): int(count) for i, j, count in zip(*pairs.coords, pairs.data, strict=True)}


def steps(graph):
    """The transitions as "A>B B>C", each as often as it was made."""
    return " ".join(sorted(f"{a}>{b}" for (a, b), count in moves(graph).items() for _ in range(count)))


def categories(graph):
    return {item: sorted(rows["category"]) for item, rows in graph.item_categories.groupby("item")}


def content(graph):
    counts = {key: graph.log[key] for key in ("events", "users", "items", "transitions", "repeats")}
    return [str(one) for one in graph.ids], graph.views.tolist(), steps(graph), counts


def frame(trails):
    """A log from "A B C; B A": each user's visits, a minute apart."""
    rows = [
        (f"u{user}", item, 1_700_000_000 + 60 * step)
        for user, trail in enumerate(trails.split(";"))
        for step, item in enumerate(trail.split())
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


def moves_by_pandas(events, gap=None):
    events = events.sort_values("time", kind="stable")
    before = events.groupby("user")[["item", "time"]].shift()
    moved = before["item"].notna() & (before["item"] != events["item"])
    if gap is not None:
        moved &= events["time"] - before["time"] <= gap
    return dict(Counter(zip(before["item"][moved], events["item"][moved], strict=True)))
