"""Ids, times and packings that are rare: each is read, or refused with its cause."""

import datetime
import struct
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from log_helpers import build, frame, steps

from itemgraph import ItemgraphError, read_log
from itemgraph.logs.ingest import hashing

WIDE = [2**100 + step for step in range(3)]
IDS = {
    "decimal": pa.array(map(Decimal, WIDE), pa.decimal128(38, 0)),
    "bytes that end like padding": pa.array([last.to_bytes(16) for last in (9, 10, 32)], pa.binary(16)),
    "bytes that are no text": pa.array([b"a", b"\xff", b"\xfe"]),
    "records": pa.array([{"shop": 1, "id": step} for step in range(3)]),
    "maps": pa.array([[("id", step)] for step in range(3)], pa.map_(pa.string(), pa.int64())),
    "lists of lists": pa.array([[[1, step]] for step in range(3)]),
}


def sizes(graph):
    return graph.log["users"], graph.log["items"], graph.log["transitions"]


@pytest.mark.parametrize("ids", IDS.values(), ids=list(IDS))
def test_ids_of_any_type_stay_apart(ids):
    users = ids.take([0, 0, 0, 1, 2])
    items = ids.take([0, 1, 2, 0, 0])
    graph = build(pa.table({"user": users, "item": items, "category": items, "time": range(5)}))
    assert sizes(graph) == (3, 3, 2)
    assert graph.ids.is_unique
    assert graph.item_categories["category"].nunique() == 3


@pytest.mark.parametrize("kind", ["bool", "str"])
def test_booleans_are_matched_as_python_writes_them(kind):
    log = frame("A B; C D").assign(is_bot=pd.Series([True, True, False, False]).astype(kind))
    assert steps(build(log, where="is_bot!=True")) == "C>D"
    assert read_log(log, by="is_bot").segment(True).ids.tolist() == ["A", "B"]


def test_integers_of_128_bits(write):
    columns = {"user": WIDE[:1] * 3 + WIDE[1:], "item": WIDE + WIDE[:2], "time": range(5)}
    in_pandas = pd.DataFrame(columns)
    in_polars = pl.DataFrame(columns, schema_overrides={"user": pl.Int128, "item": pl.Int128})
    lines = "".join(
        '{{"user":{},"item":{},"time":{}}}\n'.format(*row) for row in zip(*columns.values(), strict=True)
    )
    for source in (in_pandas, in_pandas.astype({"item": "category"}), in_polars, write(lines)):
        graph = build(source)
        assert sizes(graph) == (3, 3, 2)
        assert steps(graph) == f"{WIDE[0]}>{WIDE[1]} {WIDE[1]}>{WIDE[2]}"


def test_more_ids_than_a_column_holds_are_refused(monkeypatch):
    monkeypatch.setattr(hashing, "MAX_ID_TEXT", 5000)
    log = pd.DataFrame({"user": 1, "item": [f"{row:100}x" for row in range(100)], "time": range(100)})
    with pytest.raises(ItemgraphError, match=r"ids of the items .* more than the limit"):
        build(log)


def test_an_int96_time_past_2262_does_not_wrap_around(tmp_path):
    times = pa.array([datetime.datetime(year, 1, 1) for year in (2020, 2021, 2600)])
    path = tmp_path / "spark.parquet"
    table = pa.table({"user": ["u"] * 3, "item": ["A", "B", "C"], "time": times})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.raises(ItemgraphError, match="row 3: '2600-01-01"):
        build(path)
    assert steps(build(path, skip_bad_rows=True)) == "A>B"


def test_a_json_array_without_records_is_an_empty_file(write):
    graph = build([write("[]\n", "1.json"), write(frame("A B").to_json(orient="records"), "2.json")])
    assert steps(graph) == "A>B" and graph.log["notes"][0].endswith("1.json is empty.")


def test_pzstd_and_lz4(write):
    parts = [b"user,item,time\nu,A,1\n", b"u,B,2\n"]
    frames = [pa.compress(part, "zstd", asbytes=True) for part in parts]
    pzstd = b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)
    assert steps(build(write(pzstd, "log.csv.zst"))) == "A>B"
    assert steps(build(write(pa.compress(b"".join(parts), "lz4", asbytes=True), "log.csv.lz4"))) == "A>B"
