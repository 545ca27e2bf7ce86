"""The parts of the one pass, each beside plain Python."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import itemgraph as ig
from itemgraph.graph.base import MANY_IDS, checked_ids
from itemgraph.logs.ingest.hashing import Vocabulary, hashes_of

BITS = 2**64 - 1


def mixed(value):
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        value = (value ^ value >> shift) * factor & BITS
    return value


def plain_hashes(text):
    data = text.encode()
    if not data:
        return [0, 0]
    first = len(data) * 0x9E3779B97F4A7C15 & BITS
    second = ~len(data) * 0xD1B54A32D192ED03 & BITS
    for start in range(0, len(data), 8):
        word = int.from_bytes(data[start : start + 8].rjust(8, b"\0"), "little")
        first = mixed(first ^ word)
        second = mixed(second + word & BITS)
    return [first, second]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_a_hash_depends_on_the_id_alone(kind):
    """Samples of users and the order of equal times rest on these values."""
    ids = ["é123456789abcdefgh"[:length] for length in (3, 0, 18, 7, 8, 15, 1, 2, 1)]
    column = pa.array(ids, kind)
    for start in range(len(ids)):
        for stop in range(start, len(ids) + 1):
            assert hashes_of(column[start:stop]).tolist() == list(map(plain_hashes, ids[start:stop]))


def test_a_vocabulary_keeps_its_numbers_and_counts_as_it_grows():
    ids = np.random.default_rng(0).integers(300, size=1000)
    vocabulary = Vocabulary(1000)
    codes = np.concatenate([vocabulary.code(pa.array(block), None) for block in np.split(ids, 100)])
    items, _, counts = vocabulary.entries()
    assert codes.tolist() == pd.factorize(ids)[0].tolist()
    assert items.take(codes).to_pylist() == ids.tolist()
    assert counts.tolist() == np.bincount(codes).tolist()


def test_spellings_of_a_page_are_one_item_across_slices(monkeypatch):
    monkeypatch.setattr("itemgraph.logs.ingest.item_numbering.SLICE_IDS", 2)
    pages = ["/a", "b", "c", "d", "/a/#top", "/a", "/e#x"]
    log = ig.read_log(pd.DataFrame({"user": 1, "item": pages}), ordered=True, threads=2)
    assert log.ids.tolist() == ["/a", "/e", "b", "c", "d"]
    assert log.views.tolist() == [3, 1, 1, 1, 1]


def test_a_repeated_id_is_found_among_many():
    ids = pd.Index(np.arange(MANY_IDS).astype(str), dtype="string")
    assert checked_ids(ids) is ids
    with pytest.raises(ig.ItemgraphError, match="Two nodes have the id '7'"):
        checked_ids(ids.append(ids[7:8]))
