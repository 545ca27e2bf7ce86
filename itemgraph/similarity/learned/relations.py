"""The ways in which a log relates a source to a target, worked out for a block of sources at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from itemgraph.common.jit import kernel
from itemgraph.logs.store.trails import Trails
from itemgraph.similarity.evidence import Evidence, sum_of_matrices
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.timeline import UNIT, Timeline

RECENT_HALF_LIFE = 1 / 8
LATER_STEPS = (1, 2, 3, 4)
LATER_UNIT = 12  # Divisible by each, so that sums are whole and do not depend on their order.
WALK_BUDGET = 2**22  # Paths in one walk from every node. Small graphs follow more links from each.
FEWEST_LINKS = 8
MOST_LINKS = 48


@dataclass(frozen=True, eq=False)
class Relation:
    """The product of some matrices, and its weight in the rough score that picks a shortlist."""

    factors: tuple[sparse.csr_array, ...]
    weight: float

    def rows(self, sources: np.ndarray) -> sparse.csr_array:
        rows = self.factors[0][sources]
        for factor in self.factors[1:]:
            rows = rows @ factor
        return rows

    def entries(self, sources: np.ndarray) -> np.ndarray:
        """How many each source has in the first matrix."""
        starts = self.factors[0].indptr
        return starts[sources + 1] - starts[sources]


def relations_of(evidence: Evidence, inventory: Inventory) -> dict[str, Relation]:
    log = evidence.required_log
    moves = inventory.square(evidence.graph.moves)
    moves.data = moves.data.astype(np.float32)  # The indices stay the graph's own.
    moves_back = moves.T.tocsr()
    links = int(np.clip(np.sqrt(WALK_BUDGET / inventory.nodes), FEWEST_LINKS, MOST_LINKS))
    step = _steps(moves + 0.2 * moves_back, links)
    member = _steps(inventory.member.astype(np.float32), links)

    numbers = inventory.of_log.astype(np.int32)
    size = len(inventory)
    recent = sum_of_matrices(log.map(_recent_moves, evidence.workers, numbers, size, evidence.timeline))
    recent.data = np.divide(recent.data, UNIT, dtype=np.float32)
    # This is the largest matrix, so it is summed in the narrowest type that is safe.
    largest_sum = len(LATER_STEPS) * LATER_UNIT * int(log.views[0])
    sum_type = np.int32 if largest_sum < 2**31 else np.int64
    later = sum_of_matrices(log.map(_later_views, evidence.workers, numbers, size, sum_type))
    later.data = np.divide(later.data, LATER_UNIT, dtype=np.float32)
    return {
        "moves": Relation((moves,), 1.0),
        "moves_back": Relation((moves_back,), 0.12),
        "recent_moves": Relation((recent,), 1.0),
        "later_views": Relation((later,), 0.05),
        "earlier_views": Relation((later.T.tocsr(),), 0.02),
        "two_steps": Relation((step, step), 3.0),
        "category_moves": Relation((member, _steps(member.T.tocsr() @ moves, 2 * links)), 1.0),
    }


def strongest(matrix: sparse.csr_array, most: int) -> sparse.csr_array:
    """The largest entries of each row. Among equal ones the most viewed items stay."""
    matrix.sort_indices()
    lengths = np.diff(matrix.indptr)
    kept = np.ones(matrix.nnz, bool)
    _drop_weakest(matrix.indptr.astype(np.int64), matrix.data.astype(np.float32, copy=False), most, kept)
    start = np.append(0, np.cumsum(np.minimum(lengths, most))).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], start), matrix.shape)


def _steps(counts: sparse.csr_array, links: int) -> sparse.csr_array:
    """Each row's strongest entries, as shares of the whole row."""
    steps = strongest(counts, links)
    steps.data /= np.repeat(counts.sum(axis=1), np.diff(steps.indptr))
    return steps


def _recent_moves(trails: Trails, numbers: np.ndarray, size: int, timeline: Timeline) -> sparse.csr_array:
    second = np.flatnonzero(trails.arrivals())
    weights = timeline.weights(RECENT_HALF_LIFE)[timeline.later(trails.time[second])]
    item = numbers[trails.item]
    return sparse.csr_array((weights, (item[second - 1], item[second])), (size, size))


def _later_views(trails: Trails, numbers: np.ndarray, size: int, sum_type: type) -> sparse.csr_array:
    """LATER_UNIT / distance, for each time that an item comes within a few steps after another in a visit."""
    steps = trails.session_start | trails.arrivals()
    item = numbers[trails.item[steps]]
    visit = np.cumsum(trails.session_start[steps])
    cells = []
    for distance in LATER_STEPS:
        earlier = np.flatnonzero(visit[:-distance] == visit[distance:])
        weights: np.ndarray = np.full(len(earlier), LATER_UNIT // distance, sum_type)
        cells.append((weights, item[earlier], item[earlier + distance]))
    weight, source, target = map(np.concatenate, zip(*cells, strict=True))
    return sparse.csr_array((weight, (source, target)), (size, size))


@kernel
def _drop_weakest(start: np.ndarray, values: np.ndarray, most: int, kept: np.ndarray) -> None:
    best = np.empty(most, np.int64)
    for row in range(len(start) - 1):
        if start[row + 1] - start[row] <= most:
            continue
        held = 0
        for position in range(start[row], start[row + 1]):
            if held == most:
                if values[position] <= values[best[most - 1]]:
                    kept[position] = False
                    continue
                held -= 1
                kept[best[held]] = False
            place = held
            while place > 0 and values[position] > values[best[place - 1]]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = position
            held += 1
