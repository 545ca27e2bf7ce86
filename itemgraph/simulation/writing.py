"""A simulated log on disk, in the layout of Outbrain's."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from itemgraph.common.progress import stage
from itemgraph.logs.schema.layouts import GROUND_TRUTH, SHOWN
from itemgraph.simulation.loop import Audience
from itemgraph.simulation.recommenders import over_blocks

PAGE_VIEWS = "page_views.csv"
CATEGORIES = "documents_categories.csv"
STEP_MILLISECONDS = 60_000
UUID_DIGITS = 14

_VIEWS_HEADER = b"uuid,document_id,timestamp,platform,geo_location,traffic_source\n"
_CATEGORIES_HEADER = b"document_id,category_id,confidence_level\n"


def ground_truth(audience: Audience, users: slice) -> pa.Table:
    """These users' clicks, with what a real log would not tell."""
    items = audience.items[users]
    clicked = items >= 0
    rows, steps = np.nonzero(clicked)
    return pa.table(
        {
            "uuid": _uuids(users).take(rows),
            "document_id": items[clicked],
            "step": steps.astype(np.int32),
            "position": audience.positions[users][clicked],
            "recommended": items[clicked] < steps * audience.model.world.new_items,
            "utility": audience.world.utility(items, users)[clicked],
        }
    )


def write_log(audience: Audience, folder: Path) -> dict[str, float]:
    """Write the three files, and return the sums of `clicks`, `recommended` and `utility`."""
    categories = audience.world.categories
    rows = _csv(np.arange(len(categories)), categories, np.ones_like(categories))
    (folder / CATEGORIES).write_bytes(_CATEGORIES_HEADER + rows.to_pybytes())

    def prepare(users: slice) -> tuple[int, pa.Table, pa.Buffer]:
        truth = ground_truth(audience, users)
        return users.stop - users.start, truth, _page_views(truth)

    sums = dict.fromkeys(["clicks", "recommended", "utility"], 0.0)
    users, steps = audience.items.shape
    schema = ground_truth(audience, slice(0, 0)).schema
    repetitive = ["uuid", "document_id", "step", "position"]
    with (
        (folder / PAGE_VIEWS).open("wb") as log,
        pyarrow.parquet.ParquetWriter(folder / GROUND_TRUTH, schema, use_dictionary=repetitive) as parquet,
        stage("Writing", users, "users") as advance,
    ):
        log.write(_VIEWS_HEADER)
        for done, truth, text in over_blocks(audience.workers, prepare, users, 4 * steps):
            log.write(text)
            parquet.write_table(truth)
            sums["clicks"] += len(truth)
            sums["recommended"] += int(truth["recommended"].to_numpy().sum())
            sums["utility"] += float(truth["utility"].to_numpy().sum())
            advance(done)
    return sums


def impressions(audience: Audience, users: slice) -> pa.Table:
    """These users' recommendations, each shown half a step before its step's click."""
    shown = audience.shown[users]
    rows, steps, places = np.nonzero(shown >= 0)
    items = shown[rows, steps, places]
    return pa.table(
        {
            "uuid": _uuids(users).take(rows),
            "timestamp": steps * STEP_MILLISECONDS - STEP_MILLISECONDS // 2,
            "document_id": items,
            "rank": places.astype(np.int32) + 1,
            "clicked": items == audience.items[users][rows, steps],
        }
    )


def write_shown(audience: Audience, folder: Path) -> None:
    users, steps, places = audience.shown.shape
    schema = impressions(audience, slice(0, 0)).schema
    tables = over_blocks(audience.workers, partial(impressions, audience), users, 4 * steps * places)
    with pyarrow.parquet.ParquetWriter(folder / SHOWN, schema) as parquet, stage("Writing what was shown"):
        for table in tables:
            parquet.write_table(table)


def _uuids(users: slice) -> pa.Array:
    return pa.array([f"{user:0{UUID_DIGITS}x}" for user in range(users.start, users.stop)], pa.string())


def _page_views(truth: pa.Table) -> pa.Buffer:
    """The model knows nothing of platforms, places or sources of traffic, so those cells are empty."""
    times = truth["step"].to_numpy().astype(np.int64) * STEP_MILLISECONDS
    blank = pa.nulls(len(truth), pa.string())
    return _csv(truth["uuid"], truth["document_id"], times, blank, blank, blank)


def _csv(*columns: pa.Array | np.ndarray) -> pa.Buffer:
    table = pa.table({str(place): one for place, one in enumerate(columns)})
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
    return text.getvalue()
