"""A row for each node, with what the graph alone says of it: degrees, PageRank and community."""

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.progress import notes, stage
from itemgraph.graph.base import BaseGraph
from itemgraph.graph.categories import joined
from itemgraph.graph.communities import why_no_communities
from itemgraph.graph.rows import BLOCK_EDGES, blocks_of, row_sums

DAMPING = 0.85
# The sum of all the ranks' changes in a round. Their errors add up to less than six times this.
TOLERANCE = 1e-11


def node_table(graph: BaseGraph, seed: int, memory: int) -> pd.DataFrame:
    """The columns that `items` describes. Those on communities are missing if they do not fit in memory."""
    table = pd.DataFrame({"item": graph.ids, "views": graph.views})
    table["categories"] = pd.array(list(map(joined, graph.categories.by_item())), "str")
    table["degree"] = graph.degrees
    table["weighted_degree"] = row_sums(graph.weights).astype(np.int64)
    with stage("PageRank"):
        table["pagerank"] = pagerank(graph.moves)
    if reason := why_no_communities(graph.weights, memory):
        notes.info(f"There are no columns for community and participation: {reason}.")
        return table
    with stage("Finding communities"):
        community = graph.communities(seed)
        table["community"] = community
        table["participation"] = participation(graph.weights, community)
    return table


def pagerank(moves: sparse.csr_array) -> np.ndarray:
    """Where a reader is who follows the counts, but jumps to any node 15% of the time and from dead ends.

    Page, Brin, Motwani and Winograd (1999).

    >>> pagerank(sparse.csr_array([[0, 3], [0, 0]])).round(3).tolist()
    [0.351, 0.649]
    """
    nodes = moves.shape[0]
    leaving = row_sums(moves)
    per_count = np.divide(DAMPING, leaving, out=np.zeros(nodes), where=leaving > 0)
    arrivals = sparse.csr_array((moves.data.astype(float), moves.indices, moves.indptr), moves.shape).T
    rank = np.full(nodes, 1 / nodes)
    while True:
        followed = arrivals @ (rank * per_count)
        updated = followed + (1 - followed.sum()) / nodes
        if np.abs(updated - rank).sum() < TOLERANCE:
            return updated
        rank = updated


def participation(weights: sparse.csr_array, community: np.ndarray) -> np.ndarray:
    """The chance that two of a node's transitions, drawn at random, lead to different communities.

    1 - the sum over communities of the squared share of the node's weight. Guimerà and Amaral (2005).

    >>> star = sparse.csr_array([[0, 1, 1], [1, 0, 0], [1, 0, 0]])
    >>> participation(star, np.array([0, 0, 1])).tolist()
    [0.5, 0.0, 0.0]
    """
    nodes = len(community)
    member = sparse.csr_array((np.ones(nodes), community, np.arange(nodes + 1)))
    result = np.empty(nodes)
    for rows in blocks_of(np.diff(weights.indptr), BLOCK_EDGES):
        to_communities = weights[rows] @ member
        result[rows] = 1 - to_communities.power(2).sum(axis=1) / np.square(to_communities.sum(axis=1))
    return result
