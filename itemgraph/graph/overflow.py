"""Keep the matrices of a graph that passes the memory budget in temporary files.

The files are mapped, so all other code sees plain arrays. The system holds as much of them in memory as it
has room for, and reads the rest when it is needed.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from scipy import sparse

from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph.base import BaseGraph
from itemgraph.graph.counting import INT32_MAX
from itemgraph.graph.mirror import weight_type_for
from itemgraph.graph.rows import blocks_of, edge_blocks
from itemgraph.logs.store.spill_folder import spilling

BYTES_PER_PAIR = 24  # Once in `moves`, and twice in `weights`.
LEAST_BYTES = 2**28  # A smaller graph weighs less than the program itself.
BLOCKS = 24  # Of `weights`. Each takes a pass over all of `moves`.


def keep_within_memory(graph: BaseGraph, workers: Workers) -> None:
    """Move `moves` and `weights` to files, if they would pass the budget. Their values stay the same."""
    moves = graph.moves
    if BYTES_PER_PAIR * moves.nnz <= max(workers.memory, LEAST_BYTES) or "weights" in vars(graph):
        return
    if 2 * moves.nnz > INT32_MAX:  # scipy would copy the files into wider arrays.
        return
    folder = Path(workers.temp_dir or tempfile.gettempdir()).expanduser()
    with spilling(folder):
        moves.indices = _in_a_file(moves.indices, folder)
        moves.data = _in_a_file(moves.data, folder)
        vars(graph)["weights"] = _weights_in_files(moves, folder) if graph.directed else moves


def _in_a_file(array: np.ndarray, folder: Path) -> np.ndarray:
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(np.ascontiguousarray(array).data)
        return _mapped(file, array.dtype)


def _weights_in_files(moves: sparse.csr_array, folder: Path) -> sparse.csr_array:
    """What `mirrored` gives. That writes all over its result, which is slow on a disk; this goes in order."""
    weight_type = weight_type_for(moves)
    degrees = []
    with tempfile.TemporaryFile(dir=folder) as columns, tempfile.TemporaryFile(dir=folder) as values:
        for block in _blocks_of_weights(moves, weight_type):
            degrees.append(np.diff(block.indptr))
            columns.write(block.indices.astype(np.int32, copy=False).data)
            values.write(block.data.data)
        starts = np.append(0, np.cumsum(np.concatenate(degrees))).astype(np.int32)
        arrays = _mapped(values, weight_type), _mapped(columns, np.dtype(np.int32)), starts
    return sparse.csr_array(arrays, moves.shape)


def _blocks_of_weights(moves: sparse.csr_array, weight_type: np.dtype) -> Iterator[sparse.csr_array]:
    entries = np.diff(moves.indptr).astype(np.int64)
    for _, target, _ in edge_blocks(moves, directed=True):
        np.add.at(entries, target, 1)
    blocks = list(blocks_of(entries, entries.sum() / BLOCKS))
    with stage("Writing the graph to disk", len(blocks)) as advance:
        for rows in blocks:
            incoming = moves[:, rows].T.tocsr().astype(weight_type, copy=False)
            yield incoming + moves[rows].astype(weight_type, copy=False)
            advance(1)


def _mapped(file: IO[bytes], dtype: np.dtype) -> np.ndarray:
    """The file has no name, so its space is freed with the array, however the process ends."""
    file.flush()
    return np.asarray(np.memmap(file, dtype, mode="r+"))
