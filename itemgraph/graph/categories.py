"""Which categories each node has, the graph between them, and how close that puts two items."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.jit import inline
from itemgraph.graph.event_counts import PairCounts
from itemgraph.graph.rows import Rows, blocks_of, entry, rows_of
from itemgraph.logs.ids import locate

# How close two items' categories are.
UNKNOWN = -1
APART = 0
ADJACENT = 1
STRONGLY_ADJACENT = 2
SAME = 3

STRONG_EXCESS = 2 * (1 + 1e-9)
# The most that is held for each edge, while it is built, rated and searched for communities.
BYTES_PER_EDGE = 250
BLOCK_ENTRIES = 2**20

TOO_LARGE = "the graph between the categories needs more than --memory"


@dataclass(frozen=True, eq=False)
class Categories:
    """`member` is items x `names`, with a 1 where the item has the category."""

    names: pd.Index
    member: sparse.csr_array

    @classmethod
    def of(cls, ids: pd.Index, table: pd.DataFrame | None) -> Categories:
        """The categories that a table of `item` and `category` gives these nodes; there may be none."""
        return cls(*_membership(ids, table, pd.Index([], dtype="str")))

    def with_outsiders(self, ids: pd.Index, table: pd.DataFrame | None) -> Categories:
        """These, followed by items that are no nodes. Their new categories come last."""
        names, added = _membership(ids, table, self.names)
        member = self.member.copy()
        member.resize(member.shape[0], len(names))
        return Categories(names, sparse.vstack([member, added], format="csr"))

    @cached_property
    def known(self) -> np.ndarray:
        """Which items have a category."""
        return np.diff(self.member.indptr) > 0

    @cached_property
    def split(self) -> sparse.csr_array:
        """`member`, with each item divided evenly among its categories."""
        return sparse.diags_array(1 / np.maximum(np.diff(self.member.indptr), 1)) @ self.member

    @cached_property
    def groups(self) -> tuple[np.ndarray, sparse.csr_array]:
        """Each item's place among the distinct sets of categories, and those sets."""
        salt = np.random.default_rng(0).integers(2**64, size=len(self.names), dtype=np.uint64)
        hashes = self.member.astype(np.uint64) @ salt
        _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
        return group, self.member[first]

    def by_item(self) -> list[list[str]]:
        names = self.names.take(self.member.indices).tolist()
        return [names[start:end] for start, end in pairwise(self.member.indptr.tolist())]


def _membership(
    ids: pd.Index, table: pd.DataFrame | None, names: pd.Index
) -> tuple[pd.Index, sparse.csr_array]:
    """The names, with any new ones after them, and which of them each id has."""
    if table is None or not len(ids):
        return names, sparse.csr_array((len(ids), len(names)), dtype=np.int32)
    item = locate(ids, table["item"])
    codes, used = pd.factorize(table["category"][item >= 0], sort=True)
    names = names.append(used[~used.isin(names)])
    cells = item[item >= 0], names.get_indexer(used)[codes]
    member = sparse.csr_array((np.ones(len(codes), bool), cells), (len(ids), len(names)))
    return names, member.astype(np.int32)


@inline
def share_a_category(member: Rows, one: int, other: int) -> bool:
    shared = False
    for mine in range(member.start[one], member.start[one + 1]):
        shared |= entry(member, other, np.int64(member.column[mine])) > 0
    return shared


def joined(categories: Iterable[str]) -> str:
    r"""The names with bars between them.

    >>> print(joined(["news", "either|or"]))
    news|either\|or
    """
    return "|".join(name.replace("\\", "\\\\").replace("|", "\\|") for name in categories)


def parted(text: str) -> list[str]:
    """Undo `joined`.

    >>> parted(joined(["news", "either|or"])), parted("")
    (['news', 'either|or'], [])
    """
    names = re.findall(r"(?:\\[\\|]|[^|])+", text)
    return [re.sub(r"\\([\\|])", r"\1", name) for name in names]


@dataclass(frozen=True, eq=False)
class CategoryGraph:
    """`traffic` is the weight between each two categories. Its diagonal is twice that within each."""

    traffic: sparse.csr_array

    @cached_property
    def weights(self) -> sparse.csr_array:
        within = sparse.diags_array(self.traffic.diagonal())
        return sparse.csr_array(self.traffic - within).sorted_indices()

    @cached_property
    def levels(self) -> sparse.csr_array:
        """ADJACENT, STRONGLY_ADJACENT or SAME, for each two categories that are not APART."""
        edges = self.weights.tocoo()
        strength = self.traffic.sum(axis=1)
        is_strong = edges.data * strength.sum() > STRONG_EXCESS * strength[edges.row] * strength[edges.col]
        level = np.where(is_strong, np.int32(STRONGLY_ADJACENT), np.int32(ADJACENT))
        return (sparse.csr_array((level, edges.coords), edges.shape) + _same(len(strength))).sorted_indices()


def build_category_graph(
    categories: Categories, moves: sparse.csr_array, memory: int
) -> CategoryGraph | None:
    """Split each transition evenly over the pairs of its ends' categories. None if that passes `memory`.

    One edge between two items of 100 categories makes 10,000 edges here, so a small graph can pass it.
    """
    count = len(categories.names)
    most_entries = 2 * (memory // BYTES_PER_EDGE) + count  # Two for each edge, and the diagonal.
    sizes = np.diff(categories.member.indptr).astype(np.int64)
    out_degrees = np.diff(moves.indptr)
    most_reached = np.minimum(out_degrees * sizes.max(initial=0), count)
    blocks = list(blocks_of(out_degrees + (1 + sizes) * most_reached, BLOCK_ENTRIES))
    if count**2 > most_entries and _has_more_than(most_entries, categories, moves, blocks):
        return None

    one_way = sparse.csr_array((count, count))
    pieces: list[sparse.csr_array] = []
    for rows in blocks:
        pieces.append(sparse.csr_array(categories.split[rows].T @ (moves[rows] @ categories.split)))
        if sum(piece.nnz for piece in pieces) > one_way.nnz // 2:
            one_way += PairCounts.sum_of(pieces).matrix()
            pieces.clear()
        if one_way.nnz > most_entries:
            return None
    if pieces:
        one_way += PairCounts.sum_of(pieces).matrix()
    graph = CategoryGraph(sparse.csr_array(one_way + one_way.T).sorted_indices())
    return graph if fits(graph, memory) else None


def _has_more_than(
    entries: int, categories: Categories, moves: sparse.csr_array, blocks: list[slice]
) -> bool:
    """A quick lower bound: a category leads to at least as many others as any one of its items does."""
    least_reached = np.zeros(len(categories.names), np.int64)
    for rows in blocks:
        reached = np.diff((moves[rows] @ categories.split).indptr)
        item, category = categories.member[rows].nonzero()
        np.maximum.at(least_reached, category, reached[item])
        if least_reached.sum() > entries:
            return True
    return False


def fits(graph: CategoryGraph, memory: int) -> bool:
    return graph.weights.nnz // 2 <= memory // BYTES_PER_EDGE


def level_rows(graph: CategoryGraph | None, categories: Categories) -> Rows:
    """`levels` as kernels take them, with a row for each category. Without a graph, none is adjacent."""
    count = len(categories.names)
    rows = rows_of(graph.levels if graph else _same(count))
    # Categories that only outsiders have come last.
    return rows._replace(start=np.pad(rows.start, (0, count + 1 - len(rows.start)), mode="edge"))


def _same(count: int) -> sparse.csr_array:
    return SAME * sparse.eye_array(count, dtype=np.int32, format="csr")


@inline
def closeness(member: Rows, levels: Rows, one: int, other: int) -> int:
    """The closest that a category of one item is to a category of the other."""
    if member.start[one] == member.start[one + 1] or member.start[other] == member.start[other + 1]:
        return UNKNOWN
    if share_a_category(member, one, other):
        return SAME
    level = APART
    for mine in member.column[member.start[one] : member.start[one + 1]]:
        has_neighbours = levels.start[mine + 1] - levels.start[mine] > 1
        if has_neighbours and level < STRONGLY_ADJACENT:
            for theirs in member.column[member.start[other] : member.start[other + 1]]:
                level = max(level, int(entry(levels, np.int64(mine), np.int64(theirs))))
    return level
