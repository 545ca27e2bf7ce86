"""Hub-heavy logs in the Outbrain layout, in several shapes and forms."""

from pathlib import Path

import numpy as np
import polars as pl

CATEGORIES = 90
SHAPES = ("zipf", "leaves")
FORMS = ("csv", "gzip", "urls", "iso", "frame")


def events(rows, items, skew, shape, seed):
    """Short visits to pages of Zipf popularity, shuffled. With "leaves", most go from any page to a hub."""
    rng = np.random.default_rng(seed)
    popularity = np.cumsum((np.arange(items) + 3.0) ** -skew)
    item = np.searchsorted(popularity, rng.random(rows) * popularity[-1])
    starts = rng.random(rows) < 0.3
    if shape == "leaves":
        starts, leaf = np.arange(rows) % 2 == 0, rng.integers(items, size=rows)
        item = np.where(starts, leaf, np.where(rng.random(rows) < 0.1, item, np.roll(leaf, 1) % 8))
    user = np.cumsum(starts)
    time = rng.integers(10**9, size=user[-1] + 1)[user] + np.arange(rows) * 3
    names = np.frombuffer(rng.bytes(7 * (user[-1] + 1)).hex().encode(), "S14")
    table = {
        "uuid": pl.Series(names).cast(pl.String).gather(user),
        "document_id": rng.permutation(items)[item],
        "timestamp": time,
        "platform": user % 3 + 1,
        "geo_location": pl.Series(["US>CA>807", "GB>H9", "CA>ON"]).gather(user % 3),
        "traffic_source": rng.integers(1, 4, rows),
    }
    return pl.DataFrame(table)[rng.permutation(rows)]


def write_log(folder: Path, rows, items, skew=1.0, shape="zipf", seed=0, form="csv"):
    table, ids = events(rows, items, skew, shape, seed), pl.DataFrame({"document_id": np.arange(items)})
    categories = ids.with_columns(category_id=pl.col("document_id") % CATEGORIES, confidence_level=0.92)
    if form == "urls":
        url = pl.format(
            "https://www.example.org/news/world/2024/a-long-headline-about-{}.html", "document_id"
        )
        table, categories = (one.with_columns(document_id=url) for one in (table, categories))
    if form == "iso":
        moment = pl.from_epoch(pl.col("timestamp") + 1_700_000_000_000, "ms")
        table = table.with_columns(timestamp=moment.dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"))
    folder.mkdir(parents=True, exist_ok=True)
    categories.write_csv(folder / "documents_categories.csv")
    if form == "gzip":
        table.write_csv(folder / "page_views.csv.gz", compression="gzip")
    else:
        table.write_csv(folder / "page_views.csv")
    return folder
