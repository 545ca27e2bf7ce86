"""Arrow text from the places where a parser found it in a block."""

import numpy as np
import pyarrow as pa

from itemgraph.common.jit import bare_kernel
from itemgraph.logs.formats.byte_search import STRIDE, copy_stride, find

_LINE_FEED = ord("\n")


def texts_at(data: np.ndarray, bounds: np.ndarray) -> pa.Array:
    """The text between each row's start and stop.

    >>> data = np.frombuffer(bytearray(b"ab cd e"), np.uint8)
    >>> texts_at(data, np.array([[0, 2], [3, 3], [6, 7]])).to_pylist()
    ['ab', '', 'e']
    """
    starts = np.ascontiguousarray(bounds[:, 0], np.int32)
    lengths = np.subtract(bounds[:, 1], starts, dtype=np.int32)
    offsets = np.zeros(len(bounds) + 1, np.int32)
    text = pa.allocate_buffer(int(lengths.sum()) + STRIDE)
    _copy(data, starts, lengths, offsets, np.frombuffer(text, np.uint8))
    return pa.Array.from_buffers(pa.string(), len(bounds), [None, pa.py_buffer(offsets), text])


def line_bounds(data: np.ndarray) -> np.ndarray:
    """The start and stop of each line, without its line feed."""
    bounds = np.empty((len(data) // STRIDE, 2), np.int32)
    lines = _find_lines(data, bounds)
    if lines > len(bounds):
        bounds = np.empty((lines, 2), np.int32)
        _find_lines(data, bounds)
    return bounds[:lines]


@bare_kernel
def _copy(
    data: np.ndarray, starts: np.ndarray, lengths: np.ndarray, offsets: np.ndarray, text: np.ndarray
) -> None:
    """Whole strides are quicker to copy than exact lengths. The next row overwrites what is too much."""
    end = 0
    for row in range(len(starts)):
        source = np.int64(starts[row])
        target = end
        end += lengths[row]
        offsets[row + 1] = end
        while target < end and source + STRIDE <= len(data):
            copy_stride(data, source, text, target)
            source += STRIDE
            target += STRIDE
        for offset in range(end - target):
            text[target + offset] = data[source + offset]


@bare_kernel
def _find_lines(data: np.ndarray, bounds: np.ndarray) -> int:
    """Note as many lines as there is room for, and return how many there are."""
    lines = 0
    start = 0
    while start < len(data):
        stop = find(data, start, len(data), _LINE_FEED)
        if lines < len(bounds):
            bounds[lines, 0] = start
            bounds[lines, 1] = stop
        lines += 1
        start = stop + 1
    return lines
