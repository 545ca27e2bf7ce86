"""What a recommender is given and asked for, and those of the paper (appendix A) but `social`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np
from scipy import sparse

from itemgraph.common.workers import Workers
from itemgraph.simulation.algebra import (
    add_transposed,
    nonnegative_solve,
    outer_products,
    product,
    solve,
    sparse_product,
)
from itemgraph.simulation.options import Model
from itemgraph.simulation.world import World

ATTENTION_DECAY = 0.8

R = TypeVar("R")

BLOCK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Clicks:
    """All clicks so far. Users and items are numbered from 0.

    Attributes:
        items: users x steps, the item clicked, or -1 where there was no click.
        positions: users x steps, where in its list that item stood, from 1.
        categories: the category of each item that can be recommended, clicked or not.
        weighted: whether a click counts for more the further down it stood.
    """

    items: np.ndarray
    positions: np.ndarray
    categories: np.ndarray
    weighted: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """Users, and items to score."""
        return len(self.items), len(self.categories)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Users x items: 1 for a click, or its inverse propensity. Each row is in the order of the clicks."""
        clicked = self.items >= 0
        items = self.items[clicked]
        starts = np.concatenate([[0], clicked.sum(axis=1).cumsum()])
        weights = self.positions[clicked] ** ATTENTION_DECAY if self.weighted else np.ones(len(items))
        index = sparse.get_index_dtype(maxval=len(items))
        return sparse.csr_array((weights, items, starts.astype(index)), shape=self.shape)

    def latest(self, count: int) -> sparse.csr_array:
        """Users x items: 1 for each of a user's last `count` clicks."""
        clicked = self.items >= 0
        recent = clicked & (clicked[:, ::-1].cumsum(axis=1, dtype=np.int32)[:, ::-1] <= count)
        return Clicks(np.where(recent, self.items, -1), self.positions, self.categories).matrix

    def moves(self, since: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Each click from step `since` on, after the same user's click before it: (sources, targets)."""
        clicked = self.items >= 0
        items = self.items[clicked]
        follows = clicked.cumsum(axis=1, dtype=np.int32) > 1
        follows[:, :since] = False
        ends = follows[clicked][1:]
        return items[:-1][ends], items[1:][ends]


class Recommender:
    """A recommender in the loop. One is made afresh for each run in each world.

    Attributes:
        options: the settings that it uses and other recommenders may not.
        personal: whether users have scores of their own.
        click_bytes: the memory that a fit takes for each click.
    """

    options: ClassVar[tuple[str, ...]] = ()
    personal = True
    click_bytes = 0

    def __init__(self, world: World, model: Model, workers: Workers) -> None:
        self.world = world
        self.model = model
        self.workers = workers

    @classmethod
    def memory_needed(cls, model: Model) -> int:
        return cls.click_bytes * model.world.users * model.world.steps

    def fit(self, clicks: Clicks) -> None:
        """Learn from all clicks so far."""
        raise NotImplementedError

    def scores(self, users: slice) -> np.ndarray:
        """These users' scores for every item of the last fit, or one row that serves them all."""
        raise NotImplementedError

    def preferences(self) -> np.ndarray | None:
        """How the recommender sees each user (the paper's theta), if it does."""
        return None


def row_blocks(rows: int, width: int) -> list[slice]:
    """Slices of `rows`, each short enough to hold `width` numbers a row."""
    size = max(1, BLOCK_CELLS // max(1, width))
    return [slice(first, min(first + size, rows)) for first in range(0, rows, size)]


def over_blocks(workers: Workers, function: Callable[[slice], R], rows: int, width: int) -> Iterator[R]:
    blocks = row_blocks(rows, width)
    alone = len(blocks) == 1 or workers.threads == 1
    return map(function, blocks) if alone else workers.map(function, blocks)


class Random(Recommender):
    personal = False

    def fit(self, clicks: Clicks) -> None:
        self.items = clicks.shape[1]

    def scores(self, users: slice) -> np.ndarray:
        return np.zeros((1, self.items))


class Ideal(Recommender):
    """Knows every true utility, and keeps each user's best items in a shortlist.

    The best item not yet clicked beats all that follow it, and is always on a shortlist longer than the run.
    """

    click_bytes = 12
    SPARE = 10
    known_items = 0

    def fit(self, clicks: Clicks) -> None:
        users, items = clicks.shape
        length = self.model.world.steps + self.SPARE
        if not self.known_items:
            self.best = np.full((users, length), -1, np.int32)
            self.values = np.full((users, length), -1, np.float32)
        fresh = np.arange(self.known_items, items, dtype=np.int32)[None]

        def update(block: slice) -> None:
            values = np.hstack([self.values[block], self.world.utility(fresh, block)], dtype=np.float32)
            kept = values.argpartition(-length)[:, -length:]
            known = np.take_along_axis(self.best[block], np.minimum(kept, length - 1), axis=1)
            self.best[block] = np.where(kept < length, known, kept - length + self.known_items)
            self.values[block] = np.take_along_axis(values, kept, axis=1)

        list(over_blocks(self.workers, update, users, length + fresh.size))
        self.known_items = items

    def scores(self, users: slice) -> np.ndarray:
        # The extra last column takes the shortlist's empty places.
        scores = np.full((users.stop - users.start, self.known_items + 1), -1, np.float32)
        np.put_along_axis(scores, self.best[users], self.values[users], axis=1)
        return scores[:, :-1]

    def preferences(self) -> np.ndarray:
        return self.world.tastes


class Popularity(Recommender):
    options = ("propensity_weighting",)
    personal = False
    counted = 0
    totals = np.zeros(0)

    def fit(self, clicks: Clicks) -> None:
        totals = np.pad(self.totals, (0, clicks.shape[1] - len(self.totals)))
        for step in range(self.counted, clicks.items.shape[1]):
            weights = clicks.positions[:, step] ** ATTENTION_DECAY if clicks.weighted else None
            totals += np.bincount(clicks.items[:, step] + 1, weights, len(totals) + 1)[1:]
        self.counted = clicks.items.shape[1]
        self.totals = totals

    def scores(self, users: slice) -> np.ndarray:
        return self.totals[None]


class Factored(Recommender):
    """Scores are `theta` (users x factors) times `beta` (factors x items)."""

    theta: np.ndarray
    beta: np.ndarray

    def scores(self, users: slice) -> np.ndarray:
        return product(self.theta[users], self.beta)

    def preferences(self) -> np.ndarray:
        return self.theta


class Content(Factored):
    """Fits each user's clicks to the items' tags by non-negative least squares."""

    options = ("propensity_weighting", "tags")
    click_bytes = 24
    RIDGE = 1e-8

    def fit(self, clicks: Clicks) -> None:
        users, items = clicks.shape
        matrix = clicks.matrix
        tags = (self.world.topics if self.model.recommenders.tags == "real" else self.world.tags)[:items]
        self.beta = np.ascontiguousarray(tags.T)
        gram = product(self.beta, tags) + self.RIDGE * np.eye(len(self.beta))

        def fit_block(block: slice) -> np.ndarray:
            return nonnegative_solve(gram, sparse_product(matrix, tags, block))

        self.theta = np.vstack(list(over_blocks(self.workers, fit_block, users, gram.size)))


class Factorization(Factored):
    """Confidence-weighted matrix factorisation, by alternating least squares."""

    options = ("propensity_weighting", "rank", "ridge", "cold_start")
    UNCLICKED_CONFIDENCE = 0.001
    COLD_SWEEPS = 20
    WARM_SWEEPS = 3
    warm = False

    @classmethod
    def memory_needed(cls, model: Model) -> int:
        size = model.world
        rank = model.recommenders.rank
        return size.users * (32 * size.steps + 24 * rank) + 4 * size.items * rank * (rank + 7)

    def fit(self, clicks: Clicks) -> None:
        asked = self.model.recommenders
        if not self.warm:
            stream = self.world.stream(f"mf at {clicks.items.shape[1]}")
            self.theta = stream.normal(0, 0.1, (clicks.shape[0], asked.rank))
        # Every cell has the small confidence, which makes one term for all rows; a click adds the excess.
        excess = clicks.matrix.copy()
        excess.data -= self.UNCLICKED_CONFIDENCE
        for _ in range(self.WARM_SWEEPS if self.warm else self.COLD_SWEEPS):
            item_factors = self._fit_items(clicks.matrix, excess)
            self.theta = self._fit_users(clicks.matrix, excess, item_factors)
        self.beta = np.ascontiguousarray(item_factors.T)
        self.warm = not asked.cold_start

    def _fit_items(self, weights: sparse.csr_array, excess: sparse.csr_array) -> np.ndarray:
        users, rank = self.theta.shape
        items = weights.shape[1]
        cells = rank * (rank + 1) // 2
        matrices = np.zeros((items, cells))
        targets = np.zeros((items, rank))
        gram = np.zeros(cells)
        for block in row_blocks(users, cells):
            outers = outer_products(self.theta[block])
            add_transposed(matrices, excess.indptr[block.start :], excess.indices, excess.data, outers)
            gram += outers.sum(axis=0)
        add_transposed(targets, weights.indptr, weights.indices, weights.data, self.theta)
        matrices += self._common_term(gram)
        return solve(matrices, targets)

    def _fit_users(
        self, weights: sparse.csr_array, excess: sparse.csr_array, factors: np.ndarray
    ) -> np.ndarray:
        outers = outer_products(factors)
        common = self._common_term(outers.sum(axis=0))

        def fit_block(block: slice) -> np.ndarray:
            return solve(
                sparse_product(excess, outers, block) + common, sparse_product(weights, factors, block)
            )

        return np.vstack(list(over_blocks(self.workers, fit_block, len(self.theta), len(common))))

    def _common_term(self, gram: np.ndarray) -> np.ndarray:
        asked = self.model.recommenders
        diagonal = np.arange(1, asked.rank + 1).cumsum() - 1
        term = self.UNCLICKED_CONFIDENCE * gram
        term[diagonal] += asked.ridge
        return term
