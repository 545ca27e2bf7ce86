"""The nodes' categories, the category graph, and how close two items' categories are."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.jit import inline
from itemgraph.graph.rows import Rows, blocks_of, entry, rows_of
from itemgraph.logs.ids import locate

UNKNOWN, APART, ADJACENT, STRONGLY_ADJACENT, SAME = -1, 0, 1, 2, 3
STRONG_EXCESS = 2 * (1 + 1e-9)


class Kinship(NamedTuple):
    """Categories as kernels take them: each item's, and the closeness of each two."""

    member: Rows
    near: Rows


@dataclass(frozen=True, eq=False)
class Categories:
    """`member` is nodes x `names`, and `flow` the traffic between categories, diagonal included."""

    names: pd.Index
    member: sparse.csr_array
    flow: sparse.csr_array

    @classmethod
    def of(cls, ids: pd.Index, table: pd.DataFrame | None, moves: sparse.csr_array) -> Categories:
        """The categories that a table of `item` and `category` gives these nodes; there may be none."""
        names, member = _membership(ids, table, pd.Index([], dtype="str"))
        share = _split(member)
        flow = sparse.csr_array((len(names), len(names)))
        for rows in blocks_of(np.diff(moves.indptr), 2**23) if len(names) else ():
            flow += share[rows].T @ (moves[rows] @ share)
        return cls(names, member, sparse.csr_array(flow + flow.T).sorted_indices())

    def with_outsiders(self, ids: pd.Index, table: pd.DataFrame | None) -> Categories:
        """These, followed by items that are no nodes and add no traffic."""
        names, added = _membership(ids, table, self.names)
        member, flow = self.member.copy(), self.flow.copy()
        member.resize(member.shape[0], len(names))
        flow.resize(len(names), len(names))
        return replace(self, names=names, member=sparse.vstack([member, added], format="csr"), flow=flow)

    @cached_property
    def known(self) -> np.ndarray:
        return np.diff(self.member.indptr) > 0

    @cached_property
    def split(self) -> sparse.csr_array:
        """`member`, with each item divided evenly among its categories."""
        return _split(self.member)

    @cached_property
    def graph(self) -> sparse.csr_array:
        """The category graph's weights."""
        return sparse.csr_array(self.flow - sparse.diags_array(self.flow.diagonal())).sorted_indices()

    @cached_property
    def kinship(self) -> Kinship:
        pairs, traffic = self.graph.tocoo(), self.flow.sum(axis=1)
        strong = pairs.data * traffic.sum() > STRONG_EXCESS * traffic[pairs.row] * traffic[pairs.col]
        level = np.where(strong, STRONGLY_ADJACENT, ADJACENT)
        near = sparse.csr_array((level, pairs.coords), pairs.shape) + SAME * sparse.eye_array(len(traffic))
        return Kinship(rows_of(self.member), rows_of(near.astype(np.int32).sorted_indices()))

    @cached_property
    def groups(self) -> tuple[np.ndarray, sparse.csr_array]:
        """Each item's place among the distinct sets of categories, and those sets."""
        salt = np.random.default_rng(0).integers(2**64, size=len(self.names), dtype=np.uint64)
        _, first, group = np.unique(
            self.member.astype(np.uint64) @ salt, return_index=True, return_inverse=True
        )
        return group, self.member[first]

    def by_item(self) -> list[list[str]]:
        names, starts = self.names.take(self.member.indices).tolist(), self.member.indptr.tolist()
        return [names[start:end] for start, end in pairwise(starts)]


def _split(member: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(1 / np.maximum(np.diff(member.indptr), 1)) @ member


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
def closeness(kinship: Kinship, one: int, other: int) -> int:
    """The closest that a category of one item is to a category of the other."""
    member, level = kinship.member, UNKNOWN
    for mine in range(member.start[one], member.start[one + 1]):
        for theirs in range(member.start[other], member.start[other + 1]):
            level = max(level, int(entry(kinship.near, member.column[mine], member.column[theirs])))
    return level


@inline
def share_a_category(member: Rows, one: int, other: int) -> bool:
    shared = False
    for mine in range(member.start[one], member.start[one + 1]):
        shared |= entry(member, other, member.column[mine]) > 0
    return shared
