"""The graph is the same however the log is written, cut, spilled or shared out."""

import csv
import errno
import gc
import gzip
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_helpers import build, content, frame, moves, moves_by_pandas

from itemgraph import ItemgraphError, read_log
from itemgraph.common.workers import local_workers
from itemgraph.graph.building import graph_of_log, graph_of_moves

ITEMS = [
    "A",
    "a",
    "007",
    "7",
    "x,y",
    'say "hi"',
    "two\nlines",
    "\u00e9t\u00e9",
    "\U0001f600",
    "a;b\tc",
    "None",
    "",
]
EVENTS = st.lists(
    st.tuples(st.sampled_from(["u", "1", "01", "v w", ""]), st.sampled_from(ITEMS), st.integers(0, 9))
)


def random_log(rows, users, items, times, seed=0):
    rng = np.random.default_rng(seed)
    user, item = rng.zipf(1.3, rows) % users, rng.zipf(1.2, rows) % items
    return pd.DataFrame({"user": user, "item": item, "time": rng.integers(0, times, rows)})


def written(events, form, path):
    if form == "parquet":
        events.to_parquet(path, row_group_size=3)
    elif form == "json":
        events.to_json(path, orient="records", lines=True)
    else:
        separator, ending, quoting, pack = form
        text = events.to_csv(index=False, sep=separator, lineterminator=ending, quoting=quoting)
        path.write_bytes(pack(text.encode()))
    return path


TEXT_FORMS = st.tuples(
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([bytes, gzip.compress]),
)


@settings(max_examples=80)
@given(
    EVENTS,
    TEXT_FORMS | st.sampled_from(["parquet", "json"]),
    st.integers(1, 99),
    st.permutations(range(3)),
    st.integers(1, 9),
)
def test_any_log_in_any_form_cut_anywhere(tmp_path_factory, rows, form, block, order, gap):
    events = pd.DataFrame([("w", "A", 0), *rows, ("w", "a", 1)], columns=["user", "item", "time"])
    folder, half = tmp_path_factory.mktemp("log"), len(events) // 2
    written(events[:half], form, folder / "1")
    written(events.iloc[half:, order], form, folder / "2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("itemgraph.logs.ingest.single_pass.BLOCK_BYTES", block)
        graph = build(folder, session_gap=f"{gap}s", time_unit="s", equal_times="order")
    kept = events[(events["user"] != "") & (events["item"] != "")]
    assert moves(graph) == moves_by_pandas(kept, gap)
    assert (graph.log["rows"], graph.log["events"], graph.log["users"]) == (
        len(events),
        len(kept),
        kept["user"].nunique(),
    )
    views = kept["item"].value_counts()
    assert graph.ids.tolist() == sorted(graph.ids, key=lambda item: (-views[item], item))
    assert graph.views.tolist() == views[graph.ids].tolist()


@pytest.mark.parametrize("times", [1, 50, 10**12])
def test_spilled_and_in_memory_agree_with_pandas(tmp_path, times):
    events = random_log(60_000, 3000, 2000, times)
    expected = moves_by_pandas(events)
    for resources in ({"threads": 1}, {"threads": 3, "memory": "600kB"}):
        graph = build(events, temp_dir=tmp_path, equal_times="order", max_events=10**6, **resources)
        assert moves(graph) == expected
        assert graph.moves.indices.dtype == graph.moves.data.dtype == np.int32
        assert (graph.moves != graph.moves.tocoo().tocsr()).nnz == 0
        assert np.array_equal(graph.moves.indices, graph.moves.tocoo().tocsr().indices)
    assert not list(tmp_path.iterdir())


def test_one_robot_with_a_category_for_each_item():
    size = 300_000
    events = pd.DataFrame(
        {"user": 1, "item": range(size), "category": range(size), "time": range(size, 0, -1)}
    )
    graph = build(events, category="category")
    pairs = graph.moves.tocoo()
    assert (graph.ids[pairs.row] - graph.ids[pairs.col] == 1).sum() == size - 1
    assert graph.item_categories["item"].equals(graph.item_categories["category"].rename("item"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(monkeypatch, pack):
    events = random_log(60_000, 3000, 2000, 50).astype({"item": str})
    monkeypatch.setattr("itemgraph.logs.formats.files.REPLAY_BYTES", 2**22)
    padded = events.assign(filler="x" * 100).to_csv(index=False).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(padded))))
    assert moves(build("-", equal_times="order", max_events=10**6)) == moves_by_pandas(events)


def test_the_spill_is_private_and_goes_with_the_log(tmp_path):
    def spilled():
        log = read_log(random_log(6000, 900, 100, 50), memory="100kB", temp_dir=tmp_path)
        (folder,) = tmp_path.iterdir()
        assert folder.stat().st_mode & 0o077 == 0
        return log

    with spilled() as log:
        assert content(graph_of_log(log, local_workers())) == content(graph_of_log(log, local_workers()))
    assert not list(tmp_path.iterdir())
    log = spilled()
    files = [len(list(tmp_path.glob("*/*/*"))) for _ in log.map(id, local_workers(), last_use=True)]
    assert files[0] > files[len(files) // 2] > files[-1] == 0
    spilled()
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("writes", [0, 20, 50])
@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), ItemgraphError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_full_disk_or_an_interrupt_leaves_nothing(tmp_path, monkeypatch, writes, failure, raised):
    allowed, real_open = iter(range(writes)), Path.open

    def failing(path, mode="r", **how):
        if mode == "wb" and next(allowed, None) is None:
            raise failure
        return real_open(path, mode, **how)

    monkeypatch.setattr(Path, "open", failing)
    with pytest.raises(raised, match="No space left.*temp_dir=" if raised is ItemgraphError else None):
        build(random_log(6000, 3000, 100, 50), memory="50kB", temp_dir=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_graph_that_cannot_fit_is_refused_before_the_system_steps_in(monkeypatch):
    monkeypatch.setattr("itemgraph.common.machine.free_memory", lambda: 0)
    events = random_log(1800, 90, 3000, 10**9)
    assert build(events, memory="1MB").moves.nnz > 1250
    with pytest.raises(ItemgraphError, match="min_views="):
        build(events, memory="10kB")


def test_coded_arrays_give_the_graph_of_their_log():
    ids = np.array([10, 9, 8, 7])
    graph = graph_of_moves(ids, np.array([2, 2, 3, 1]), np.array([0, 1, 1, 2, 2]), np.array([1, 1, 2, 0, 2]))
    graph.log["users"] = 3  # Coded moves do not say who made them.
    assert content(graph) == content(build(frame("10 9 9 8 10; 8 8; 7")))
    assert graph.ids.tolist() == [8, 10, 9]
    assert graph_of_moves(ids, np.ones(4), np.array([1]), np.array([1])).moves.shape == (0, 0)
