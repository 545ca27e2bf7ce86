"""The forms in which an engine gives its scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Outsiders:
    """Targets that are no nodes, such as an item only ever viewed alone. They follow the nodes."""

    ids: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    views: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))


NO_OUTSIDERS = Outsiders()


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores as a sparse product, finished by a formula. The product is never formed.

    dot(i, j) = the sum over z of left[i, z] middle[z] right[z, j]
    score(i, j) = (gain dot(i, j) - offset[i] offset[j]) source_scale[i] target_scale[j] discount[j]

    Attributes:
        left: a row for each node. Both matrices have sorted indices and positive entries.
        right: a column for each node, and then one for each outsider.
        sizes: makes the score an overlap instead: dot / (sizes[i] + sizes[j] - dot) discount[j].
        binary: read every entry of both matrices as 1, without a copy.
        symmetric: promises that `right` is the transpose of `left`, which saves a copy.
        ceiling: promises that no score is higher, so that a list of such scores is final.
        default: each target's score for a source that is no node, if the engine has a list for one.
    """

    left: sparse.csr_array
    right: sparse.csr_array
    middle: np.ndarray | float = 1.0
    source_scale: np.ndarray | float = 1.0
    target_scale: np.ndarray | float = 1.0
    discount: np.ndarray | float = 1.0
    offset: np.ndarray | float = 0.0
    gain: float = 1.0
    sizes: np.ndarray | None = None
    binary: bool = False
    symmetric: bool = False
    ceiling: float = np.inf
    outsiders: Outsiders = NO_OUTSIDERS
    default: np.ndarray | None = None

    @classmethod
    def of_matrix(cls, scores: sparse.csr_array, source_scale: np.ndarray | float = 1.0) -> Scorer:
        """score(i, j) = scores[i, j] source_scale[i]"""
        rows = scores.shape[0]
        identity = _ones(np.arange(rows + 1), np.arange(rows), rows)
        return cls(identity, scores, source_scale=source_scale)

    @classmethod
    def of_items(
        cls, scores: np.ndarray, source_scale: np.ndarray | None = None, outsiders: Outsiders = NO_OUTSIDERS
    ) -> Scorer:
        """score(i, j) = scores[j] source_scale[i]. With no scale, a source that is no node has a list too."""
        nodes = len(scores) - len(outsiders.ids)
        scored = np.flatnonzero(scores > 0)
        return cls(
            _ones(np.arange(nodes + 1), np.zeros(nodes, int), 1),
            _ones(np.array([0, len(scored)]), scored, len(scores)),
            source_scale=1.0 if source_scale is None else source_scale,
            target_scale=scores,
            outsiders=outsiders,
            default=scores if source_scale is None else None,
        )


@dataclass(frozen=True, eq=False)
class Request:
    """What the lists will be like. The search enforces it, so it only tells which candidates are of use.

    Attributes:
        allowed: the mask of the nodes that may be listed, or None for all.
        blocked: a row for each node, and a column for each node and perhaps for the log's other items.
            No source gets a target that is in its row.
    """

    k: int = 10
    allowed: np.ndarray | None = None
    blocked: sparse.csr_array | None = None


@dataclass(frozen=True, eq=False)
class Candidates:
    """Scores that any code works out, for a few targets of each source and only when they are asked for.

    Attributes:
        score: takes sources (sorted node numbers) and what their lists must satisfy. It returns a
            row of positive scores for each source, with a column for each node and then each outsider.
        default: as in `Scorer`.
    """

    score: Callable[[np.ndarray, Request], sparse.csr_array]
    outsiders: Outsiders = NO_OUTSIDERS
    default: np.ndarray | None = None

    def scorer(self, nodes: int, sources: np.ndarray | None, request: Request) -> Scorer:
        """The scores of these sources; the other nodes have none. None stands for all nodes."""
        sources = np.arange(nodes) if sources is None else np.unique(sources)
        scores = self.score(sources, request)
        scores.sort_indices()
        starts = np.searchsorted(sources, np.arange(nodes + 1))
        row_of_source = _ones(starts, np.arange(len(sources)), len(sources))
        return Scorer(row_of_source, scores, outsiders=self.outsiders, default=self.default)


def _ones(starts: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """A matrix with ones in these columns. scipy's other ways to make one take longer than a small search."""
    parts = (np.ones(len(columns), np.int32), columns.astype(np.int32), starts.astype(np.int32))
    return sparse.csr_array(parts, (len(starts) - 1, width))
