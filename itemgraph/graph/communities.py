"""Communities of high modularity, by the Leiden algorithm.

Traag, Waltman and van Eck (2019), "From Louvain to Leiden", with a greedy refinement. igraph's version holds
the GIL, needs a copy of the graph, and can be seeded only by replacing the caller's random generator.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from itemgraph.common.errors import in_units
from itemgraph.common.jit import bare_kernel, outline
from itemgraph.graph.rows import Rows, edge_blocks, rows_of

# The most that the search holds beside the graph.
BYTES_PER_EDGE = 80

# The first pass finds nearly all the modularity, so a large graph gets fewer: about this many edges in all.
EDGES_IN_ALL_PASSES = 2_000_000
MOST_PASSES = 5


class _Partition(NamedTuple):
    """Nodes in groups, while they move. Strengths are shares of the graph's whole strength."""

    group: np.ndarray
    group_strength: np.ndarray
    node_strength: np.ndarray
    total_strength: float
    # Room for one node's weight to each group, and for the groups that it touches.
    weight_to: np.ndarray
    touched: np.ndarray


def find_communities(weights: sparse.csr_array, seed: int = 0) -> np.ndarray:
    """Each node's community, numbered from 0. Every community is connected.

    >>> path = sparse.diags_array([[5, 1, 5]], offsets=[1], dtype=int).tocsr()
    >>> find_communities(path + path.T).tolist()
    [0, 0, 1, 1]
    """
    weights = sparse.csr_array((weights.data.astype(float), weights.indices, weights.indptr), weights.shape)
    generator = np.random.default_rng(seed)
    community = np.arange(weights.shape[0])
    passes = np.clip(2 * EDGES_IN_ALL_PASSES // weights.nnz, 1, MOST_PASSES)
    for _ in range(passes):
        community = _leiden_pass(weights, community, generator)
    return community


def why_no_communities(weights: sparse.csr_array, memory: int) -> str:
    """Why this graph's communities cannot be found, or nothing if they can."""
    needed = BYTES_PER_EDGE * weights.nnz // 2
    if needed > memory:
        return f"finding communities needs about {in_units(needed)}, which is more than --memory"
    return "" if weights.nnz else "there are no edges"


def modularity(weights: sparse.csr_array, community: np.ndarray) -> float:
    """The share of the weight that lies within communities, less the share that chance would put there."""
    within = 0.0
    strength = np.zeros(community.max() + 1)
    for source, target, weight in edge_blocks(weights, directed=True):
        own = community[source]
        within += weight[own == community[target]].sum(dtype=float)
        strength += np.bincount(own, weight, len(strength))
    if len(strength) == 1:  # Rounding could leave it a hair below 0.
        return 0.0
    total = strength.sum()
    return float(within / total - np.square(strength / total).sum())


def _leiden_pass(
    weights: sparse.csr_array, community: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Improve the communities, cut each into connected parts, merge each part into one node, and repeat."""
    merged_into = np.arange(len(community))
    while True:
        size = len(community)
        rows = rows_of(weights)
        strength = weights @ np.ones(size)
        order = generator.permutation(size)

        moved = _partition(community, strength)
        _move_nodes(rows, order.copy(), np.ones(size, np.bool_), np.zeros(size, np.int32), moved)
        refined = _partition(np.arange(size), strength)
        _refine(rows, order, np.ones(size, np.bool_), moved.group, refined)

        _, first_member, part = np.unique(refined.group, return_index=True, return_inverse=True)
        if len(first_member) == size:
            return merged_into
        merged_into = part[merged_into]
        community = np.unique(moved.group[first_member], return_inverse=True)[1]
        weights = _merged(weights, part)


def _partition(group: np.ndarray, strength: np.ndarray) -> _Partition:
    size = len(group)
    total = float(strength.sum())
    return _Partition(
        group=group.astype(np.int32),
        group_strength=np.bincount(group, strength / total, size),
        node_strength=strength / total,
        total_strength=total,
        weight_to=np.zeros(size),
        touched=np.empty(size + 1, np.uint32),
    )


def _merged(weights: sparse.csr_array, part: np.ndarray) -> sparse.csr_array:
    """The graph with each part as one node. The weight within a part becomes its loop."""
    part = part.astype(np.int32)
    nodes = np.arange(len(part), dtype=np.int32)
    members = sparse.csr_array((np.ones(len(part)), (part, nodes)))
    to_parts = sparse.csr_array((weights.data, part[weights.indices], weights.indptr), members.shape[::-1])
    return members @ to_parts


@bare_kernel
def _move_nodes(
    rows: Rows, queue: np.ndarray, is_queued: np.ndarray, anywhere: np.ndarray, partition: _Partition
) -> None:
    """Move each node to its best group, and queue again the neighbours that a move may concern."""
    size = len(queue)
    front = 0
    back = size
    while front < back:
        node = queue[front % size]
        front += 1
        is_queued[node] = False
        if not _move(rows, node, anywhere, partition):
            continue
        for neighbour in rows.column[rows.start[node] : rows.start[node + 1]]:
            if not is_queued[neighbour] and partition.group[neighbour] != partition.group[node]:
                is_queued[neighbour] = True
                queue[back % size] = neighbour
                back += 1


@bare_kernel
def _refine(
    rows: Rows, order: np.ndarray, is_alone: np.ndarray, community: np.ndarray, partition: _Partition
) -> None:
    """Let each node that is still alone join the best group within its community."""
    for node in order:
        if is_alone[node] and _move(rows, node, community, partition):
            is_alone[partition.group[node]] = False


@outline
def _move(rows: Rows, node: int, region: np.ndarray, partition: _Partition) -> bool:
    """Put a node in the group that adds most modularity, among those in its region. True if it moved."""
    weight_to = partition.weight_to
    touched = 0
    for position in range(rows.start[node], rows.start[node + 1]):
        neighbour = rows.column[np.uint64(position)]
        if neighbour != node and region[neighbour] == region[node]:
            group = np.uint32(partition.group[neighbour])
            partition.touched[np.uint64(touched)] = group
            touched += weight_to[group] == 0
            weight_to[group] += rows.value[np.uint64(position)]

    own = np.uint32(partition.group[node])
    share = partition.node_strength[node]
    strength = share * partition.total_strength
    partition.group_strength[own] -= share
    best = own
    # The margin keeps rounding from moving a node to and fro for ever.
    best_gain = weight_to[own] - strength * partition.group_strength[own] + 1e-12 * strength
    for group in partition.touched[:touched]:
        gain = weight_to[group] - strength * partition.group_strength[group]
        if gain > best_gain:
            best = group
            best_gain = gain
        weight_to[group] = 0
    partition.group_strength[best] += share
    partition.group[node] = best
    return best != own
