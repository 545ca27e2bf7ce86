"""Where each node could be listed, if a limit on widening needs it listed somewhere."""

import numpy as np
from scipy import sparse

from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.learned.relations import strongest

LIKELY_HOSTS = 2


def reserved_hosts(inventory: Inventory) -> np.ndarray:
    """A different source for each node, so that all nodes can be listed at once.

    It is the next less viewed node, of the same category where there is one.
    """
    member = inventory.member
    categorised = inventory.categorised
    first_category = np.full(len(inventory), -1)
    first_category[categorised] = member.indices[member.indptr[:-1][categorised]]
    ring = np.argsort(first_category[: inventory.nodes], kind="stable")
    host = np.empty_like(ring)
    host[ring] = np.roll(ring, -1)
    return host


def widening_pairs(inventory: Inventory, k: int) -> sparse.csr_array:
    """Sources x targets. Each node is a target of its reserved host, and of those that most lead to it."""
    graph = inventory.graph
    likely = strongest(graph.weights.multiply(1 / graph.views).tocsr(), LIKELY_HOSTS).T.tocsr()
    likely = strongest(likely, LIKELY_HOSTS * k)  # A hub cannot list all its leaves.
    cells = reserved_hosts(inventory), np.arange(inventory.nodes)
    reserved = sparse.csr_array((np.ones(inventory.nodes), cells), likely.shape)
    return inventory.square(likely + reserved)
