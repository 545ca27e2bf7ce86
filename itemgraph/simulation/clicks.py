"""What a recommender is trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

ATTENTION_DECAY = 0.8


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
