"""What two items have in common: the neighbours or users that they share, and the clicks between them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from itemgraph.common.jit import bare_kernel
from itemgraph.graph.rows import Rows, blocks_of, rows_of, seek
from itemgraph.similarity.engines import Engine
from itemgraph.similarity.engines.declaration import Basis
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.scorer import Scorer

BLOCK_ENTRIES = 2**22


@dataclass(frozen=True, eq=False)
class Overlap:
    """For some pairs of a source and a target. Each array has a row for each pair.

    Attributes:
        forward: the transitions from the source to the target.
        backward: the transitions from the target to the source. In an undirected graph, both are the
            weight between the two.
        shared: how many neighbours the two share; on the basis of users, how many users.
        carriers: the shared neighbours that add the most, and -1 after the last. Among equals the more viewed
            comes first. They are never users. Where the basis is not neighbours, they add nothing to the
            score, and are those with the largest product of their weights to the two items.
        shares: each carrier's part of the sum over all shared neighbours.
    """

    basis: Basis
    forward: np.ndarray
    backward: np.ndarray
    shared: np.ndarray
    carriers: np.ndarray
    shares: np.ndarray


def overlap_of(
    engine: Engine | None, evidence: Evidence, sources: np.ndarray, targets: np.ndarray, most: int = 3
) -> Overlap:
    """For these pairs of node numbers, with up to `most` carriers each.

    The engine is None for lists made elsewhere. A target beyond the last node has no evidence.
    """
    graph = evidence.graph
    basis = engine.basis if engine else Basis.OTHER
    if engine and basis in (Basis.NEIGHBOURS, Basis.USERS):
        scorer = engine.scorer(evidence, sources)
    else:
        scorer = Scorer(graph.weights, graph.weights, symmetric=True)
    most = 0 if basis is Basis.USERS else most

    pairs = len(sources)
    overlap = Overlap(
        basis,
        forward=np.zeros(pairs, graph.moves.dtype),
        backward=np.zeros(pairs, graph.moves.dtype),
        shared=np.zeros(pairs, np.int64),
        carriers=np.full((pairs, most), -1, np.int64),
        shares=np.zeros((pairs, most)),
    )
    known = np.flatnonzero(targets < len(graph))
    if not len(known):
        return overlap

    # Both kinds of scorer have the same row for an item as a source and as a target.
    rows = rows_of(scorer.left)
    middle = np.full(scorer.left.shape[1], scorer.middle, np.float64)

    def explain(block: slice) -> None:
        chosen = known[block]
        source = sources[chosen].astype(np.int64)
        target = targets[chosen].astype(np.int64)
        shared = overlap.shared[chosen]
        carriers = overlap.carriers[chosen]
        shares = overlap.shares[chosen]
        _heaviest_terms(rows, middle, scorer.binary, source, target, shared, carriers, shares)
        overlap.shared[chosen] = shared
        overlap.carriers[chosen] = carriers
        overlap.shares[chosen] = shares

    lengths = np.diff(rows.start)
    costs = np.minimum(lengths[sources[known]], lengths[targets[known]])
    list(evidence.workers.local().map(explain, blocks_of(costs, BLOCK_ENTRIES)))
    overlap.forward[known] = _entries(graph.moves, sources[known], targets[known])
    overlap.backward[known] = _entries(graph.moves, targets[known], sources[known])
    return overlap


def _entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.asarray(matrix[rows, columns]).ravel()


@bare_kernel
def _heaviest_terms(
    rows: Rows,
    middle: np.ndarray,
    binary: bool,
    sources: np.ndarray,
    targets: np.ndarray,
    shared: np.ndarray,
    carriers: np.ndarray,
    shares: np.ndarray,
) -> None:
    """For each pair of rows, count the columns that both have, and keep those that add most to their dot."""
    most = carriers.shape[1]
    for pair in range(len(sources)):
        short = sources[pair]
        long = targets[pair]
        if rows.start[short + 1] - rows.start[short] > rows.start[long + 1] - rows.start[long]:
            short = targets[pair]
            long = sources[pair]
        theirs = rows.start[long]
        end = rows.start[long + 1]
        dot = 0.0
        for mine in range(rows.start[short], rows.start[short + 1]):
            column = np.int64(rows.column[mine])
            # The next match is usually near, so leap ahead before searching.
            leap = 1
            while theirs + leap < end and rows.column[theirs + leap] < column:
                leap *= 2
            theirs = seek(rows.column, theirs + leap // 2, min(theirs + leap, end), column)
            if theirs == end:
                break
            if rows.column[theirs] != column:
                continue
            term = middle[column] if binary else middle[column] * rows.value[mine] * rows.value[theirs]
            dot += term
            shared[pair] += 1
            place = most
            while place > 0 and term > shares[pair, place - 1]:
                place -= 1
                if place + 1 < most:
                    carriers[pair, place + 1] = carriers[pair, place]
                    shares[pair, place + 1] = shares[pair, place]
            if place < most:
                carriers[pair, place] = column
                shares[pair, place] = term
        for place in range(min(most, shared[pair])):
            shares[pair, place] /= dot
