"""Makes shortlists, and fills them with what is trending where too few targets are related."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from itemgraph.common.arrays import places_in_runs
from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.graph.rows import Rows, rows_of
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.shortlists.kernel import KINDS, Best, Items, Met, fill_shortlists
from itemgraph.similarity.shortlists.pairs import Shortlists, joined

BYTES_PER_PAIR = 48  # Once it is scored and priced.
BLOCK_PLACES = 20_000
FILL_WEIGHT = 1e-30  # What is merely trending comes after every target with a score.


@dataclass(frozen=True, eq=False)
class Shortlister:
    """Makes shortlists from which k targets can be chosen.

    Attributes:
        trend: orders the items that fill a shortlist where too few are related to its source.
        allowed: the mask of the items that may be listed.
        blocked, wanted: items x items. A wanted pair is on the shortlist, unless blocked or not allowed.
    """

    inventory: Inventory
    trend: np.ndarray
    k: int
    allowed: np.ndarray
    blocked: sparse.csr_array | None = None
    wanted: sparse.csr_array | None = None

    def of(
        self,
        sources: np.ndarray,
        relations: Sequence[sparse.csr_array],
        weights: Sequence[float],
        depth: int,
        always: Sequence[int] | np.ndarray = (),
    ) -> Shortlists:
        """The best `depth` targets by the weighted sum of the relations, the best k of each kind, and the
        items that are `always` on it. Each relation has a row for each of the sources.
        """
        size = len(self.inventory)
        empty = sparse.csr_array((len(sources), size), dtype=np.float32)
        blocked = empty if self.blocked is None else self.blocked[sources]
        wanted = empty if self.wanted is None else self.wanted[sources]
        layers = [*relations, self._fill(sources, blocked), wanted, blocked]
        stacked = sparse.vstack(layers, format="csr", dtype=np.float32)
        most = len(sources) * min(depth + KINDS * self.k + len(always), size) + wanted.nnz
        start = np.zeros(len(sources) + 1, np.int64)
        target = np.empty(most, np.int32)
        same = np.empty(most, bool)
        values = np.empty((len(relations), most), np.float32)
        room = np.array([self.k] * KINDS + [depth])
        fill_shortlists(
            Rows(stacked.indptr.astype(np.int64), stacked.indices.astype(np.int32, copy=False), stacked.data),
            np.array([*weights, FILL_WEIGHT]),
            np.asarray(always, np.int64),
            self._items,
            Met.empty(size, len(layers), self._items.categories),
            Best.empty(room),
            Shortlists(sources.astype(np.int64), start, target, same, values),
        )
        end = start[-1]
        return Shortlists(sources, start, target[:end].copy(), same[:end].copy(), values[:, :end])

    @cached_property
    def _items(self) -> Items:
        allowed = self.allowed & (np.arange(len(self.allowed)) < self.inventory.unknown)
        member = self.inventory.member
        return Items(allowed, self.inventory.popular, rows_of(member), member.shape[1])

    @cached_property
    def by_trend(self) -> np.ndarray:
        """The allowed items, the most trending first."""
        order = np.argsort(-self.trend, kind="stable")
        return order[self._items.allowed[order]]

    @cached_property
    def _pools(self) -> sparse.csr_array:
        """The trending items of the head and of the tail: a row for each category, and a last for all.

        The last row also has some outside the category that trends most, for the sources within it.
        """
        member = self.inventory.member
        rows = []
        for is_head in (True, False):
            ranked = self.by_trend[self._items.head[self.by_trend] == is_head]
            holders = member[ranked].T.tocsr()
            lengths = np.diff(holders.indptr)
            place = places_in_runs(lengths)
            category = np.repeat(np.arange(len(lengths)), lengths)
            rows.append((category[place <= self.k], ranked[holders.indices[place <= self.k]]))
            overall = ranked[: 2 * self.k + 1]
            if holders.nnz:
                leading = member[overall].sum(axis=0).argmax()
                outside = np.ones(len(ranked), bool)
                outside[holders[[leading]].indices] = False
                overall = np.union1d(overall, ranked[outside][: self.k + 1])
            rows.append((np.full(len(overall), len(lengths)), overall))
        pool, item = map(np.concatenate, zip(*rows, strict=True))
        return sparse.csr_array((self._standing[item], (pool, item)), (member.shape[1] + 1, member.shape[0]))

    @cached_property
    def _standing(self) -> np.ndarray:
        """Positive, and the higher the more an item trends."""
        standing = np.zeros(len(self.allowed), np.float32)
        standing[self.by_trend] = 1 / np.arange(1, len(self.by_trend) + 1)
        return standing

    def _fill(self, sources: np.ndarray, blocked: sparse.csr_array) -> sparse.csr_array:
        """What trends in each source's categories and overall, with one more for each blocked target."""
        everyone = sparse.csr_array(np.ones((len(sources), 1), np.float32))
        pools = sparse.hstack([self.inventory.member[sources], everyone], format="csr", dtype=np.float32)
        fill = pools @ self._pools
        if not blocked.nnz:
            return fill
        blocks = np.diff(blocked.indptr)
        lengths = np.minimum(np.where(blocks > 0, blocks + self.k + 1, 0), len(self.by_trend))
        start = np.append(0, np.cumsum(lengths))
        items = self.by_trend[places_in_runs(lengths)]
        return fill.maximum(sparse.csr_array((self._standing[items], items, start), fill.shape))


def shortlist_bytes(sources: int, items: int, k: int) -> int:
    """About what the shortlists of so many sources take."""
    return BYTES_PER_PAIR * sources * min((KINDS + 2) * k, items)


def in_blocks(
    make: Callable[[np.ndarray], Shortlists], sources: np.ndarray, shortlister: Shortlister, workers: Workers
) -> Shortlists:
    """Make the shortlists of a few sources at a time, and join them."""
    needed = shortlist_bytes(len(sources), len(shortlister.inventory), shortlister.k)
    if needed > max(workers.memory, 2**28):
        raise ItemgraphError(
            f"The candidates of {len(sources):,} items need about {in_units(needed)}, "
            f"which is more than {named('memory')}. "
            f"Lower {named('k')}, or shrink the graph with {named('min_views')}."
        )
    size = max(BLOCK_PLACES // shortlister.k, 1)
    blocks = [sources[first : first + size] for first in range(0, max(len(sources), 1), size)]
    parts = []
    with stage("Scoring candidates", len(sources), "items") as advance:
        for part in workers.local().map(make, blocks):
            parts.append(part)
            advance(len(part.sources))
    return joined(parts)
