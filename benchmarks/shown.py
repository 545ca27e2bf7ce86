"""Write a log and personalised impressions of any number, to time `audit --shown` and watch its memory.

    python benchmarks/shown.py DIR --impressions 100000000
    /usr/bin/time -v itemgraph audit DIR/log --shown DIR/impressions.csv --memory 4GB --engine cosine

Half of each list is drawn by popularity and half evenly, so that most pairs of a page and an item are new:
the hard case for memory.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from synthetic import write_log

PLACES = 10
LISTS_AT_ONCE = 100_000


def impressions_after(views, all_views, items, rng):
    """One list just after each of these views."""
    rows = views[np.repeat(np.arange(len(views)), PLACES)]
    popular = all_views["document_id"].to_numpy()[rng.integers(len(all_views), size=len(rows))]
    rank = np.tile(np.arange(1, PLACES + 1), len(views))
    return rows.select("uuid", pl.col("timestamp") + 1).with_columns(
        document_id=np.where(rng.random(len(rows)) < 0.5, popular, rng.integers(items, size=len(rows))),
        rank=rank,
        clicked=(rng.random(len(rows)) < 0.1 / rank).astype(np.int8),
    )


def write_log_and_impressions(folder, rows, impressions, items):
    """Returns the log's folder."""
    log = write_log(folder / "log", rows, items)
    views = pl.read_csv(log / "page_views.csv", schema_overrides={"uuid": pl.String})
    rng = np.random.default_rng(0)
    with (folder / "impressions.csv").open("wb") as file:
        for number, some in enumerate(views.head(impressions // PLACES).iter_slices(LISTS_AT_ONCE)):
            impressions_after(some, views, items, rng).write_csv(file, include_header=number == 0)
    return log


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--impressions", type=int, default=10_000_000)
    parser.add_argument("--items", type=int, default=100_000)
    asked = parser.parse_args()
    write_log_and_impressions(asked.folder, asked.impressions // PLACES, asked.impressions, asked.items)


if __name__ == "__main__":
    main()
