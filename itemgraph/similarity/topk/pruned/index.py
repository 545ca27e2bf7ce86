"""What the pruned search knows in advance: tiles of targets, bounds on them, and the hubs as dense rows."""

from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import bare_kernel
from itemgraph.graph.rows import Rows
from itemgraph.similarity.topk.product import Product, has_whole_dots

CHUNK = 128  # Sums are tested against the floor this many at a time. It is also the first tile's width.
WIDEST_TILE = 16384
MOST_HUBS = 256
SHORTEST_HUB = 32
LOOK_UP = 255  # In a dense cell whose value is no smaller, or is a fraction.

# Each field but the first is about this tile and all later ones. An empty tile follows the last.
TILE = np.dtype(
    [
        ("start", np.int64),  # Its first target.
        ("entry_share", np.float64),  # Their share of the right matrix's entries.
        ("largest_scale", np.float64),
        ("largest_sum", np.float64),  # Of a column, scaled.
        ("largest_norm", np.float64),  # Of a column. It is infinite unless all dots are whole numbers.
    ]
)
# One row of the right matrix.
ROW = np.dtype(
    [
        ("peak", np.float64),  # No scaled entry is larger.
        ("hub", np.int64),  # Or -1.
    ]
)


class HubIndex(NamedTuple):
    tiles: np.ndarray
    rows: np.ndarray
    dense: np.ndarray  # A byte for each hub and target.
    excess: Rows  # By how much a hub's entries exceed what their bytes say.
    rough_scale: np.ndarray  # The targets' scales as float32, padded to whole chunks.


def index_of(product: Product) -> HubIndex:
    scale = product.formula.target_scale
    targets = len(scale)
    lengths = np.diff(product.right.start)
    longest = np.argsort(-lengths, kind="stable")[:MOST_HUBS]
    # A dense row is no larger than 32 times the sparse one.
    hub_rows = longest[lengths[longest] >= max(SHORTEST_HUB, targets // 256)]
    rows = np.zeros(len(lengths), ROW)
    rows["hub"] = -1
    rows["hub"][hub_rows] = np.arange(len(hub_rows))

    padded = -(-targets // CHUNK) * CHUNK
    dense = aligned_zeros(len(hub_rows) * padded, np.uint8).reshape(-1, padded)
    rough_scale = aligned_zeros(padded, np.float32)
    rough_scale[:targets] = scale
    columns = np.zeros((targets, 3))
    _read_entries(product, rows, dense, columns)
    return HubIndex(_tiles(product, *columns.T), rows, dense, _excess(product, hub_rows), rough_scale)


def _excess(product: Product, hub_rows: np.ndarray) -> Rows:
    right = product.right
    positions = [np.zeros(0, np.int64)]
    for row in hub_rows:
        values = right.value[right.start[row] : right.start[row + 1]]
        positions.append(right.start[row] + np.flatnonzero(values > LOOK_UP))
    start = np.cumsum([len(one) for one in positions])
    large = np.concatenate(positions)
    return Rows(start, right.column[large], right.value[large] - LOOK_UP)


def _tiles(product: Product, entries: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Tiles start narrow, so that the floor rises early, and grow fourfold."""
    scale = product.formula.target_scale
    starts = [0]
    while starts[-1] < len(scale):
        width = min(WIDEST_TILE, max(CHUNK, 3 * starts[-1]))
        starts.append(min(len(scale), starts[-1] + width))

    def from_each_tile_on(combine: np.ufunc, by_target: np.ndarray) -> np.ndarray:
        by_tile = combine.reduceat(by_target, starts[:-1])
        return np.append(combine.accumulate(by_tile[::-1])[::-1], 0.0)

    tiles = np.zeros(len(starts), TILE)
    tiles["start"] = starts
    tiles["entry_share"] = from_each_tile_on(np.add, entries) / max(len(product.right.column), 1)
    tiles["largest_scale"] = from_each_tile_on(np.maximum, scale)
    tiles["largest_sum"] = from_each_tile_on(np.maximum, sums * scale)
    tiles["largest_norm"] = (
        np.sqrt(from_each_tile_on(np.maximum, squares)) if has_whole_dots(product) else np.inf
    )
    return tiles


def aligned_zeros(length: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector instruction straddles two."""
    size = length * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype)


@bare_kernel
def _read_entries(product: Product, rows: np.ndarray, dense: np.ndarray, columns: np.ndarray) -> None:
    """Fill in the peaks and the hubs, and each column's number of entries, sum, and sum of squares."""
    right = product.right
    for row in range(len(rows)):
        hub = rows[row].hub
        for position in range(right.start[row], right.start[row + 1]):
            column = right.column[position]
            value = 1.0 if product.binary else float(right.value[position])
            columns[column, 0] += 1
            columns[column, 1] += product.middle[row] * value
            columns[column, 2] += value * value
            rows[row].peak = max(rows[row].peak, value * product.formula.target_scale[column])
            if hub < 0:
                continue
            dense[hub, column] = min(value, LOOK_UP) if value == int(value) else LOOK_UP
