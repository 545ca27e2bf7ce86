"""What is to be chosen, and how much of each limit a choice uses."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from itemgraph.serving.limits import CONFIRMATION, POPULARITY, ROUNDING, Bias, Limits, weightings
from itemgraph.serving.pricing import kernels
from itemgraph.serving.pricing.kernels import CATEGORISED, COUNTED, HEAD, SAME, Menu


@dataclass(frozen=True, eq=False)
class Choice:
    """Some of a menu's pairs.

    Attributes:
        state: what became of each pair.
        prices: sources x COUNTED, in the units of the gains.
        tallies: each source's counts, and last its gain.
        exposure: how many lists hold each item.
        excess: how far each limit on a share is passed. At most 0 is within it.
    """

    state: np.ndarray
    prices: np.ndarray
    tallies: np.ndarray
    exposure: np.ndarray
    excess: np.ndarray

    @property
    def gain(self) -> float:
        return float(self.tallies[:, COUNTED].sum())

    @property
    def violation(self) -> float:
        return float(np.maximum(self.excess, 0).sum())

    def rank(self) -> tuple[float, float]:
        """The better of two choices has the lower rank."""
        return self.violation, -self.gain


@dataclass(frozen=True, eq=False)
class Problem:
    """A menu, and the limits within which to choose from it.

    Attributes:
        weights: what each source weighs, under "items" and under "traffic".
        margin: how far inside a limit to stay, so that no rounding puts a share past it.
    """

    menu: Menu
    weights: dict[str, np.ndarray]
    limits: Limits
    margin: float = ROUNDING

    def bias(self, choice: Choice) -> Bias:
        def share(weight: str, part: np.ndarray, whole: np.ndarray) -> float | None:
            by_place = self._by_place(weight)
            total = (by_place * whole).sum()
            return float((by_place * part).sum() / total) if total else None

        tallies = choice.tallies
        return Bias(
            share("items", tallies[:, HEAD], self._lengths),
            share("traffic", tallies[:, HEAD], self._lengths),
            share("items", tallies[:, SAME], tallies[:, CATEGORISED]),
            share("traffic", tallies[:, SAME], tallies[:, CATEGORISED]),
            self.nodes_listed(choice.exposure) / self.menu.nodes,
        )

    def choice_at(self, limit_prices: np.ndarray) -> Choice:
        """Each source's best pairs at a price for each limit on a share, widened as far as is asked."""
        prices = np.zeros((len(self._lengths), COUNTED))
        for price, usage in zip(limit_prices, self.usage, strict=True):
            prices += price * usage
        state = np.empty(len(self.menu.target), np.int8)
        kernels.choose(self.menu, prices, state)
        choice = self.tallied(state, prices)
        if self.nodes_listed(choice.exposure) >= self.nodes_wanted:
            return choice
        kernels.widen(self.menu, prices, self._offers, self.nodes_wanted, state, choice.exposure)
        return self.tallied(state, prices)

    def tallied(self, state: np.ndarray, prices: np.ndarray) -> Choice:
        tallies = np.zeros((len(self._lengths), COUNTED + 1))
        exposure = np.zeros(len(self.menu.reserved), np.int64)
        kernels.tally(self.menu, state, tallies, exposure)
        excess = np.einsum("lsc,sc->l", self.usage, tallies[:, :COUNTED]) - self._budgets
        return Choice(state, prices, tallies, exposure, excess)

    def allows(self, choice: Choice) -> bool:
        return not choice.violation and self.nodes_listed(choice.exposure) >= self.nodes_wanted

    def slack(self, choice: Choice) -> np.ndarray:
        """What is left of each limit on a share, and how many nodes may cease to be listed."""
        left = np.append(
            -choice.excess - ROUNDING / 100, self.nodes_listed(choice.exposure) - self.nodes_wanted
        )
        return np.maximum(left, 0)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.minimum(np.diff(self.menu.start), self.menu.k)

    def _by_place(self, weight: str) -> np.ndarray:
        """What one place in each source's list weighs. All places together weigh 1."""
        weights = self.weights[weight] * (self._lengths > 0)
        return weights / (weights.sum() or 1) / np.maximum(self._lengths, 1)

    @cached_property
    def _shares(self) -> list[tuple[str, str, float]]:
        """The limits on shares, each as its metric, its weighting and the most to allow."""
        return [
            (metric, weight, max(limit - self.margin, 0))
            for metric, limit in self.limits.by_metric.items()
            if metric in (POPULARITY, CONFIRMATION) and limit < 1
            for weight in weightings(self.limits.weight)
        ]

    @cached_property
    def usage(self) -> np.ndarray:
        """Limits x sources x COUNTED: how much of each limit's budget one count uses."""
        usage = np.zeros((len(self._shares), len(self._lengths), COUNTED))
        for by_source, (metric, weight, most) in zip(usage, self._shares, strict=True):
            if metric == POPULARITY:
                by_source[:, HEAD] = self._by_place(weight)
            else:  # same / categorised <= most
                by_source[:, SAME] = self._by_place(weight)
                by_source[:, CATEGORISED] = -most * self._by_place(weight)
        return usage

    @cached_property
    def _budgets(self) -> np.ndarray:
        return np.array([most if metric == POPULARITY else 0.0 for metric, _, most in self._shares])

    @cached_property
    def nodes_wanted(self) -> int:
        """How many nodes must be listed somewhere."""
        return math.ceil((self.limits.min_widening or 0) * self.menu.nodes - 1e-9)

    def nodes_listed(self, exposure: np.ndarray) -> int:
        return int(np.count_nonzero(exposure[: self.menu.nodes]))

    @cached_property
    def _offers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs by target, as `kernels.widen` takes them."""
        menu = self.menu
        pairs = np.arange(len(menu.target))
        by_target = sparse.csr_array(
            (pairs, menu.target, menu.start), (len(self._lengths), len(menu.reserved))
        )
        by_target = by_target.tocsc()
        row_of = np.repeat(np.arange(len(self._lengths)), np.diff(menu.start))
        return by_target.indptr.astype(np.int64), by_target.data, row_of
