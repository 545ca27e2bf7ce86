"""A user's function as an engine."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.options import name_of
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.similarity.engines.declaration import OWN, Engine, first_line
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.scorer import Scorer


def own_engine(function: Callable[[ItemGraph], Any]) -> Engine:
    """The function returns a table of `source`, `target` and `score`, or a matrix in the order of the ids."""
    name = name_of(function)

    def build(evidence: Evidence) -> Scorer:
        graph = evidence.graph
        parts = {field.name: getattr(graph, field.name) for field in fields(graph)}
        # The function may edit what it is given.
        parts["views"] = graph.views.copy()
        parts["moves"] = graph.moves.copy()
        copy = ItemGraph(**parts)
        return Scorer.of_matrix(_score_matrix(name, function(copy), graph))

    return Engine(name, OWN, first_line(function) or "A function given in Python.", build)


def _score_matrix(name: str, scores: Any, graph: ItemGraph) -> sparse.csr_array:
    shape = (len(graph), len(graph))
    if isinstance(scores, pd.DataFrame) and {"source", "target", "score"} <= set(scores):
        sources = graph.positions(scores["source"])
        targets = graph.positions(scores["target"])
        scores = sparse.csr_array((scores["score"].to_numpy(float), (sources, targets)), shape)
        if scores.nnz < len(sources):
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
