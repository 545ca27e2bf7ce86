"""The engines. Each is one function from the evidence to a `Scorer`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.options import name_of, unknown
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import row_sums
from itemgraph.similarity.evidence import RULE_UNIT, Evidence
from itemgraph.similarity.scorer import Scorer

LINKS, FILTERING, SEQUENCE = "link prediction", "collaborative filtering", "sequence"
BASELINE, OWN = "baseline", "own lists"
PAPER = ("common_neighbors", "adamic_adar", "cosine", "pearson")

RP3_BETA = 0.5


@dataclass(frozen=True)
class Engine:
    name: str
    family: str
    description: str
    build: Callable[[Evidence], Scorer]
    needs_log: bool = False

    def scorer(self, evidence: Evidence) -> Scorer:
        if self.needs_log and evidence.log is None:
            raise ItemgraphError(
                f"The engine {self.name} learns from whole visits: give the log, not a graph."
            )
        return self.build(evidence)


ENGINES: dict[str, Engine] = {}


def _engine(family: str, needs_log: bool = False) -> Callable[[Callable[[Evidence], Scorer]], Engine]:
    """Register an engine. The first line of its docstring describes it in reports."""

    def register(build: Callable[[Evidence], Scorer]) -> Engine:
        ENGINES[build.__name__] = Engine(build.__name__, family, _first_line(build), build, needs_log)
        return ENGINES[build.__name__]

    return register


def _first_line(function: Callable[..., Any]) -> str:
    return (function.__doc__ or "").strip().partition("\n")[0]


@_engine(LINKS)
def common_neighbors(evidence: Evidence) -> Scorer:
    """The number of neighbours that two items share."""
    return _shared_neighbours(evidence.graph)


@_engine(LINKS)
def adamic_adar(evidence: Evidence) -> Scorer:
    """Shared neighbours, each counting 1 / ln(its degree), so that hubs count less.

    Adamic and Adar (2003). A neighbour of degree 1 is shared with nobody, so its weight is never used.
    """
    return _shared_neighbours(evidence.graph, middle=1 / np.log(np.maximum(evidence.graph.degrees, 2)))


@_engine(FILTERING)
def cosine(evidence: Evidence) -> Scorer:
    """The cosine of two items' rows of transition weights."""
    weights = evidence.graph.weights
    scale = row_sums(weights, squared=True) ** -0.5
    return Scorer(weights, weights, source_scale=scale, target_scale=scale, ceiling=1)


@_engine(FILTERING)
def pearson(evidence: Evidence) -> Scorer:
    """Pearson's correlation of two items' rows of transition weights, zeros included.

    (n dot - sum[i] sum[j]) / (spread[i] spread[j]). No spread is 0: a row has an edge, and a 0 for itself.
    """
    weights, n = evidence.graph.weights, len(evidence.graph)
    sums = row_sums(weights)
    scale = (n * row_sums(weights, squared=True) - sums**2) ** -0.5
    return Scorer(weights, weights, source_scale=scale, target_scale=scale, offset=sums, gain=n, ceiling=1)


@_engine(LINKS)
def jaccard(evidence: Evidence) -> Scorer:
    """The neighbours that two items share, over the neighbours that either has."""
    return _shared_neighbours(evidence.graph, sizes=evidence.graph.degrees, ceiling=1)


@_engine(LINKS)
def resource_allocation(evidence: Evidence) -> Scorer:
    """Shared neighbours, each counting 1 / its degree.

    Zhou, Lü and Zhang (2009).
    """
    return _shared_neighbours(evidence.graph, middle=1 / evidence.graph.degrees)


@_engine(LINKS)
def preferential_attachment(evidence: Evidence) -> Scorer:
    """The product of two items' degrees."""
    return _every_pair(evidence.graph.degrees, evidence.graph.degrees)


@_engine(BASELINE)
def most_popular(evidence: Evidence) -> Scorer:
    """The most viewed items, whatever the source."""
    return _every_pair(1.0, evidence.graph.views)


@_engine(SEQUENCE)
def markov(evidence: Evidence) -> Scorer:
    """The share of the source's outgoing transitions that go to the target."""
    moves = evidence.graph.moves
    return _given(moves, 1 / np.maximum(row_sums(moves), 1))


@_engine(SEQUENCE, needs_log=True)
def sequential_rules(evidence: Evidence) -> Scorer:
    """1 / distance, summed over each time that the target follows the source within ten steps.

    Ludewig and Jannach (2018). A reload is no step.
    """
    return _given(evidence.rules, 1 / RULE_UNIT)


@_engine(SEQUENCE, needs_log=True)
def blend(evidence: Evidence) -> Scorer:
    """Transitions, sequential rules, both of them reversed, and two-step walks, mixed for the next click.

    Each is counted in transitions, so walks decide for rare sources and hardly touch frequent ones. The
    weights were chosen on the validation spans of Wikispeedia and eshop, where they sit on a plateau.
    """
    moves, rules = evidence.graph.moves.astype(float), evidence.rules / RULE_UNIT
    direct = moves + 0.1 * moves.T + 0.05 * rules + 0.02 * rules.T
    step = moves + 0.2 * moves.T
    step.data /= np.repeat(row_sums(step), np.diff(step.indptr))
    left = sparse.hstack([2 * step, sparse.eye_array(len(evidence.graph), format="csr")], format="csr")
    return Scorer(left, sparse.vstack([step, direct], format="csr"), source_scale=1 / (row_sums(direct) + 2))


@_engine(FILTERING, needs_log=True)
def user_item_cosine(evidence: Evidence) -> Scorer:
    """The cosine of two items' sets of users."""
    seen, _, users = evidence.audiences
    return Scorer(
        seen.T.tocsr(), seen, source_scale=users**-0.5, target_scale=users**-0.5, binary=True, ceiling=1
    )


@_engine(FILTERING, needs_log=True)
def rp3beta(evidence: Evidence) -> Scorer:
    """A random walk from item to user to item, divided by the root of the target's number of users.

    Paudel, Christoffel, Newell and Bernstein (2016), with alpha 1 and beta 0.5.
    """
    seen, items, users = evidence.audiences
    return Scorer(seen.T.tocsr(), seen, 1 / items, 1 / users, users**-RP3_BETA, binary=True)


def engine_of(engine: str | Callable[[ItemGraph], Any]) -> Engine:
    """One of ours by name, or a user's function from the graph to its scores.

    The function returns a table of `source`, `target` and `score`, or a matrix in the order of `graph.ids`.
    """
    if not callable(engine):
        if not isinstance(engine, str) or engine not in ENGINES:
            raise unknown("engine", engine, list(ENGINES))
        return ENGINES[engine]
    name = name_of(engine)

    def build(evidence: Evidence) -> Scorer:
        graph = evidence.graph
        own = replace(graph, views=graph.views.copy(), moves=graph.moves.copy())  # The function may edit it.
        return _given(_score_matrix(name, engine(own), graph))

    return Engine(name, OWN, _first_line(engine) or "A function given in Python.", build)


def _score_matrix(name: str, scores: Any, graph: ItemGraph) -> sparse.csr_array:
    shape = (len(graph), len(graph))
    if isinstance(scores, pd.DataFrame) and {"source", "target", "score"} <= set(scores):
        cells = graph.positions(scores["source"]), graph.positions(scores["target"])
        scores = sparse.csr_array((scores["score"].to_numpy(float), cells), shape)
        if scores.nnz < len(cells[0]):
            raise ItemgraphError(f"The engine {name} gave more than one score for a pair.")
    if isinstance(scores, pd.DataFrame) or getattr(scores, "shape", None) != shape:
        raise ItemgraphError(
            f"The engine {name} must return a data frame of source, target and score, or a matrix of {shape}."
        )
    matrix = sparse.csr_array(scores, dtype=np.float64, copy=True)
    if not np.isfinite(matrix.data).all():
        raise ItemgraphError(f"The engine {name} gave a score that is NaN or infinite.")
    matrix.sum_duplicates()
    matrix.data[matrix.data < 0] = 0
    matrix.eliminate_zeros()
    if matrix.nnz and not 1e-37 < matrix.data.max() < 1e38:
        raise ItemgraphError(
            f"The scores of the engine {name} lie outside the range of a float32. Scale them."
        )
    return matrix


def _shared_neighbours(graph: ItemGraph, **formula: Any) -> Scorer:
    return Scorer(graph.weights, graph.weights, binary=True, **formula)


def _every_pair(source_scale: np.ndarray | float, target_scale: np.ndarray) -> Scorer:
    ones = sparse.csr_array(np.ones((1, len(target_scale)), np.int32))
    return Scorer(ones.T.tocsr(), ones, source_scale=source_scale, target_scale=target_scale)


def _given(scores: sparse.csr_array, source_scale: np.ndarray | float = 1.0) -> Scorer:
    return Scorer(sparse.eye_array(scores.shape[0], dtype=np.int32, format="csr"), scores, 1.0, source_scale)
