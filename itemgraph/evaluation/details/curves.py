"""How views and recommendations fall off with an item's rank, at a few ranks."""

import numpy as np

from itemgraph.evaluation.details.results import (
    Exposure,
    PopularityCurve,
    rounded,
)
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.itemgraph import ItemGraph

CURVE_POINTS = 80


def popularity_curve(graph: ItemGraph) -> PopularityCurve:
    ranks = _curve_ranks(len(graph))
    total = graph.views.sum()
    return PopularityCurve(
        rank=ranks.tolist(),
        views=graph.views[ranks - 1].tolist(),
        cumulative_share=rounded(np.cumsum(graph.views)[ranks - 1] / total),
        head_share=round(float((graph.head * graph.views).sum() / total), 6),
    )


def exposure_curve(offers: Offers, nodes: int) -> Exposure:
    counts = np.zeros(nodes, np.int64)
    for _, block in offers.blocks():
        counts += np.bincount(block.indices, minlength=nodes)[:nodes]
    counts = np.sort(counts[counts > 0])[::-1]
    ranks = _curve_ranks(len(counts))
    return Exposure(ranks.tolist(), counts[ranks - 1].tolist())


def _curve_ranks(count: int) -> np.ndarray:
    """Ranks from 1 to `count`, spaced to draw well on a linear or a logarithmic axis."""
    if count <= CURVE_POINTS:
        return np.arange(1, count + 1)
    spaced = [space(1, count, CURVE_POINTS // 2) for space in (np.linspace, np.geomspace)]
    return np.unique(np.round(spaced).astype(int))
