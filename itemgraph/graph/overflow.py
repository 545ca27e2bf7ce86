"""Keep the matrices of a graph that passes the memory budget in temporary files.

The files are mapped, so all other code sees plain arrays. The system holds as much of them in memory as it
has room for, and reads the rest when it is needed.
"""

import tempfile
from pathlib import Path
from typing import IO

import numpy as np
from scipy import sparse

from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph.base import BaseGraph
from itemgraph.graph.mirror import Mirror
from itemgraph.logs.store.buckets import spilling

BYTES_PER_PAIR = 24  # Once in `moves`, and twice in `weights`.
LEAST_BYTES = 2**28  # A smaller graph weighs less than the program itself.
BLOCKS = 24  # Of `weights`. Each takes a pass over all of `moves`.


def keep_within_memory(graph: BaseGraph, workers: Workers) -> None:
    """Move `moves` and `weights` to files, if they would pass the budget. Their values stay the same."""
    moves = graph.moves
    if BYTES_PER_PAIR * moves.nnz <= max(workers.memory, LEAST_BYTES) or "weights" in vars(graph):
        return
    if 2 * moves.nnz >= 2**31:  # scipy would copy the files into wider arrays.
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
    """Each block is filled in memory, since writing all over a file is slow."""
    mirror = Mirror(moves)
    blocks = mirror.blocks(BLOCKS)
    with (
        tempfile.TemporaryFile(dir=folder) as columns,
        tempfile.TemporaryFile(dir=folder) as weights,
        stage("Writing the graph to disk", len(blocks)) as advance,
    ):
        for rows in blocks:
            room = mirror.room(rows)
            column = np.empty(room.stop - room.start, np.int32)
            weight = np.empty(len(column), mirror.weight_type)
            size = mirror.fill(rows, column, weight)
            columns.write(column[:size].data)
            weights.write(weight[:size].data)
            advance(1)
        return mirror.matrix(_mapped(columns, column.dtype), _mapped(weights, weight.dtype))


def _mapped(file: IO[bytes], dtype: np.dtype) -> np.ndarray:
    """The file has no name, so its space is freed with the array, however the process ends."""
    file.flush()
    return np.asarray(np.memmap(file, dtype, mode="r+"))
