"""What a search is asked, and what it answers."""

from typing import NamedTuple

import numpy as np

from itemgraph.graph.rows import Rows
from itemgraph.similarity.topk.product import Product
from itemgraph.similarity.topk.tie_order import TieOrder


class Query(NamedTuple):
    """What all the sources of one search share."""

    product: Product
    ties: TieOrder
    blocked: Rows  # No source gets a target that is in its row.

    @property
    def target_count(self) -> int:
        return len(self.product.formula.target_scale)


class Found(NamedTuple):
    """A row for each source, best first. The target -1 and the score 0 follow a short list."""

    targets: np.ndarray
    scores: np.ndarray

    def rows(self, rows: slice | np.ndarray) -> "Found":
        return Found(self.targets[rows], self.scores[rows])


def nothing_found(sources: int, k: int) -> Found:
    return Found(np.full((sources, k), -1, np.int32), np.zeros((sources, k), np.float32))
