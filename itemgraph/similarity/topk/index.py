"""The inverted index: the rows of the right matrix, with upper bounds, and the longest as dense bytes.

A source reads it through its terms. It adds a term to the dots of all targets, or looks a few up in it.
"""

from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import bare_kernel, inline, prefetch
from itemgraph.graph.rows import Rows, entry, seek
from itemgraph.similarity.topk.product import Product, has_whole_dots

CHUNK = 128  # Targets are bounded and scanned this many at a time.
FULL_BYTE = 255

# Measured. They steer the speed alone, never the result.
MOST_HUBS = 1024
DENSE_BYTES_PER_ENTRY = 16  # The dense rows take no more, for each entry of the whole matrix.
AHEAD = 8  # A term is fetched from memory this many turns before its own.

# About all targets from the start of one chunk on. An empty chunk follows the last.
BOUNDS = np.dtype(
    [
        ("entry_share", np.float64),  # Their share of the entries.
        ("largest_sum", np.float64),  # Of a column, scaled.
        ("largest_norm", np.float64),  # Of a column. It is infinite unless all dots are whole numbers.
    ]
)
# About one row.
ROW = np.dtype(
    [
        ("peak", np.float64),  # Its largest scaled entry.
        ("hub", np.int64),  # The number of its dense row, or -1.
    ]
)
# One term of one source. Terms are in the order of their rows, which is roughly by falling length.
TERM = np.dtype(
    [
        ("row", np.uint32),
        ("hub", np.int32),
        ("weight", np.float64),
        ("bound", np.float64),  # The most that this term and those before it add to a scaled dot.
        ("length", np.int64),
        ("added_from", np.int64),  # The first entry that has been added and not yet collected,
        ("cursor", np.int64),  # the first that has not been added,
        ("end", np.int64),  # and the end of the row.
    ]
)


class Index(NamedTuple):
    bounds: np.ndarray
    rows: np.ndarray
    dense: np.ndarray  # A byte for each hub and target.
    excess: Rows  # By how much a hub's entries exceed a full byte.


def padded(targets: int) -> int:
    """The number of targets, rounded up to whole chunks."""
    return -(-targets // CHUNK) * CHUNK


def aligned_zeros(length: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector instruction straddles two."""
    size = length * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype)


def index_of(product: Product, memory: int) -> Index:
    """The longest rows become hubs, as many as fit in `memory` bytes."""
    right = product.right
    scale = product.formula.target_scale
    width = padded(len(scale))
    lengths = np.diff(right.start)
    fits_bytes = product.binary or right.value.dtype == np.int32
    dense_bytes = min(memory, DENSE_BYTES_PER_ENTRY * len(right.column)) if fits_bytes else 0
    hub_count = min(MOST_HUBS, len(lengths), dense_bytes // width)
    hubs = np.sort(np.argpartition(-lengths, hub_count - 1)[:hub_count])

    rows = np.zeros(len(lengths), ROW)
    rows["hub"] = -1
    rows["hub"][hubs] = np.arange(hub_count)
    dense = aligned_zeros(hub_count * width, np.uint8).reshape(hub_count, width)
    room = lengths[hubs].sum()  # Only the few cells that are written take memory.
    excess = Rows(np.zeros(hub_count + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.int32))
    index = Index(np.zeros(width // CHUNK + 1, BOUNDS), rows, dense, excess)
    columns = np.zeros((len(scale), 3))
    _read_entries(product, index, columns)
    used = slice(excess.start[-1])
    index = index._replace(excess=Rows(excess.start, excess.column[used].copy(), excess.value[used].copy()))

    entries, sums, squares = columns.T
    index.bounds["entry_share"] = _from_each_chunk_on(np.add, entries) / max(len(right.column), 1)
    index.bounds["largest_sum"] = _from_each_chunk_on(np.maximum, sums * scale)
    norms = np.sqrt(_from_each_chunk_on(np.maximum, squares))
    index.bounds["largest_norm"] = norms if has_whole_dots(product) else np.inf
    return index


def _from_each_chunk_on(combine: np.ufunc, by_target: np.ndarray) -> np.ndarray:
    by_chunk = combine.reduceat(by_target, np.arange(0, len(by_target), CHUNK))
    return np.append(combine.accumulate(by_chunk[::-1])[::-1], 0.0)


@bare_kernel
def _read_entries(product: Product, index: Index, columns: np.ndarray) -> None:
    """Fill in the peaks and the hubs, and each column's number of entries, sum, and sum of squares."""
    right = product.right
    excess = index.excess
    excess_count = 0
    for row in range(len(index.rows)):
        hub = index.rows[row].hub
        middle = product.middle[row]
        peak = 0.0
        for position in range(np.uint64(right.start[row]), np.uint64(right.start[row + 1])):
            column = right.column[position]
            value = 1.0 if product.binary else float(right.value[position])
            columns[column, 0] += 1
            columns[column, 1] += middle * value
            columns[column, 2] += value * value
            peak = max(peak, value * product.formula.target_scale[column])
            if hub >= 0:
                index.dense[hub, column] = min(value, FULL_BYTE)
            if hub >= 0 and value > FULL_BYTE:
                excess.column[excess_count] = column
                excess.value[excess_count] = value - FULL_BYTE
                excess_count += 1
        index.rows[row].peak = peak
        if hub >= 0:
            excess.start[hub + 1] = excess_count


@inline
def set_up_terms(product: Product, source: int, terms: np.ndarray) -> int:
    """Fill in a source's terms, but for what the index knows of them. Gives the number of its products."""
    first = product.left.start[source]
    products = 0
    for at in range(len(terms)):
        position = np.uint64(first + at)
        row = product.left.column[position]
        term = terms[at]
        term.row = row
        term.weight = product.middle[row] * (1 if product.binary else product.left.value[position])
        term.cursor = product.right.start[row]
        term.end = product.right.start[row + 1]
        term.length = term.end - term.cursor
        products += term.length
    for at in range(max(len(terms) - AHEAD, 0), len(terms)):
        _fetch(product.right, product.binary, terms[at])
    return products


@inline
def bound_terms(product: Product, index: Index, source: int, terms: np.ndarray) -> tuple[float, float]:
    """Fill in the rest. Gives the norm of the source's row in the left matrix, and its largest entry."""
    first = product.left.start[source]
    bound = 0.0
    squares = 0.0
    largest = 0.0
    for at in range(len(terms)):
        term = terms[at]
        term.hub = index.rows[term.row].hub
        bound += term.weight * index.rows[term.row].peak
        term.bound = bound
        value = 1.0 if product.binary else float(product.left.value[np.uint64(first + at)])
        squares += value * value
        largest = max(largest, value)
    return np.sqrt(squares), largest


@inline
def _fetch(right: Rows, binary: bool, term: np.record) -> None:
    """Rows lie far apart, and waiting for the start of each would take longer than adding it up."""
    for line in range(2):
        position = term.cursor + 12 * line  # A little under a cache line, so that a short read takes one.
        prefetch(right.column, position)
        if not binary:
            prefetch(right.value, position)


@inline
def add_whole_terms(product: Product, terms: np.ndarray, dots: np.ndarray) -> None:
    """Add the terms to the dots of all targets.

    Terms are always summed last to first, so that a dot does not depend on how many were skipped.
    """
    right = product.right
    for at in range(len(terms) - 1, -1, -1):
        _fetch(right, product.binary, terms[np.uint64(max(at - AHEAD, 0))])
        term = terms[np.uint64(at)]
        weight = term.weight
        for position in range(np.uint64(term.cursor), np.uint64(term.end)):
            dots[right.column[position]] += weight if product.binary else weight * right.value[position]
        term.added_from = term.cursor
        term.cursor = term.end


@inline
def add_terms(product: Product, terms: np.ndarray, dots: np.ndarray, start: int, end: int) -> None:
    """Add the terms to the dots of the targets from `start` to `end`."""
    for at in range(len(terms) - 1, -1, -1):
        _fetch(product.right, product.binary, terms[np.uint64(max(at - AHEAD, 0))])
        _add_sparse(product.right, product.binary, terms[np.uint64(at)], dots, start, end)


@inline
def _add_sparse(right: Rows, binary: bool, term: np.record, dots: np.ndarray, start: int, end: int) -> None:
    column = right.column
    if term.cursor < term.end and column[term.cursor] < start:  # It was skipped or added densely before.
        term.cursor = seek(column, term.cursor, term.end, start)
    term.added_from = term.cursor
    weight = dots.dtype.type(term.weight)
    position = np.uint64(term.cursor)
    row_end = np.uint64(term.end)
    for step in (np.uint64(4), np.uint64(1)):  # One test serves four entries, but for the last few.
        while position + step <= row_end and column[position + step - np.uint64(1)] < end:
            for _ in range(step):
                dots[column[position]] += weight if binary else weight * right.value[position]
                position += np.uint64(1)
    term.cursor = position


@inline
def add_terms_densely(
    product: Product,
    index: Index,
    terms: np.ndarray,
    dots: np.ndarray,
    start: int,
    end: int,
    hub_length: float,
    hubs: np.ndarray,
) -> None:
    """As `add_terms`, but with the dense rows of the hubs that are longer than `hub_length`.

    `hubs` is room for the numbers of those terms.
    """
    excess = index.excess
    count = 0
    for at in range(len(terms) - 1, -1, -1):
        _fetch(product.right, product.binary, terms[np.uint64(max(at - AHEAD, 0))])
        term = terms[np.uint64(at)]
        if term.hub < 0 or term.length <= hub_length:
            _add_sparse(product.right, product.binary, term, dots, start, end)
            continue
        hubs[count] = at
        count += 1
        row_end = excess.start[term.hub + 1]
        position = seek(excess.column, excess.start[term.hub], row_end, start)
        while position < row_end and excess.column[position] < end:
            dots[excess.column[position]] += term.weight * excess.value[position]
            position += 1

    # Four hubs a pass, so that the dots are loaded and stored less often.
    cells = dots[start:end]
    for first in range(0, count, 4):
        a, a_weight = _dense_row(index, terms, hubs[:count], first, dots, start)
        b, b_weight = _dense_row(index, terms, hubs[:count], first + 1, dots, start)
        c, c_weight = _dense_row(index, terms, hubs[:count], first + 2, dots, start)
        d, d_weight = _dense_row(index, terms, hubs[:count], first + 3, dots, start)
        for at in range(len(cells)):
            cells[at] += a_weight * a[at] + b_weight * b[at] + c_weight * c[at] + d_weight * d[at]


@inline
def _dense_row(
    index: Index, terms: np.ndarray, hubs: np.ndarray, number: int, dots: np.ndarray, start: int
) -> tuple[np.ndarray, float]:
    """A hub's bytes from `start` on, and its weight in the type of the dots. Past the last hub that is 0."""
    term = terms[hubs[min(number, len(hubs) - 1)]]
    weight = term.weight if number < len(hubs) else 0.0
    return index.dense[term.hub][start:], dots.dtype.type(weight)


@inline
def look_up(product: Product, dense: np.ndarray, row: int, hub: int, target: np.uint32) -> float:
    """A target's entry in one row."""
    byte = dense[np.uint32(hub), target] if hub >= 0 else FULL_BYTE
    if byte < FULL_BYTE:
        return float(byte)
    value = entry(product.right, row, np.int64(target))
    return 1.0 if product.binary and value else value
