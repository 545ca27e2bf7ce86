"""A full list for every item, within limits on bias. `pricing/` chooses each list from its shortlist."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.sampling import Sample
from itemgraph.serving.chances import Chances, chances_of
from itemgraph.serving.limits import CONFIRMATION, ROUNDING, WIDENING, Bias, Limits
from itemgraph.serving.list_table import ListTable, Origin
from itemgraph.serving.pricing import best_choice
from itemgraph.serving.pricing.kernels import CATEGORISED, COUNTED, HEAD, LEFT_OUT, SAME, WIDENS, Menu
from itemgraph.serving.pricing.problem import Choice, Problem
from itemgraph.serving.setting import Setting
from itemgraph.serving.supply import Supply
from itemgraph.serving.widening import reserved_hosts
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.shortlists.pairs import Shortlists


@dataclass(frozen=True, eq=False)
class Menus:
    """An engine's shortlists, ready for any limits.

    The nodes, the items outside the graph and the default list each keep the limits on their own. So no
    group can pay for another, and the nodes' lists score the same in an audit, which knows only them.

    Attributes:
        groups: those of the three that were asked for, each with a problem that has no limits yet.
    """

    supply: Supply
    engine_name: str
    groups: list[tuple[Chances, Problem]]

    @classmethod
    def of(
        cls,
        supply: Supply,
        setting: Setting,
        biases: Collection[str] | None = None,
        sample: Sample | None = None,
    ) -> Menus:
        """For every item, or else for a sample of the nodes; and for the default list.

        `biases` are those to leave room for, by default those that the setting limits.
        """
        inventory = supply.inventory
        biases = setting.limits.by_metric if biases is None else biases
        check_categories(supply, biases)
        outsiders = np.arange(inventory.nodes, inventory.nodes if sample else inventory.unknown)
        sample = sample or Sample(np.arange(inventory.nodes), np.ones(inventory.nodes))
        sources = np.concatenate([sample.positions, outsiders, [inventory.unknown]])
        chances = chances_of(supply, setting, biases, sources)
        groups = []
        first = 0
        for stands_for in (sample.stands_for, np.ones(len(outsiders)), np.ones(1)):
            if len(stands_for):
                part = chances.rows(first, first + len(stands_for))
                may_widen = WIDENING in biases and first == 0
                groups.append((part, _problem(supply, part, stands_for, may_widen)))
            first += len(stands_for)
        return cls(supply, setting.engine.name, groups)

    def priced(self, limits: Limits, polish: bool = True) -> FullLists:
        """The best lists within these limits. Only the nodes' lists count towards widening."""
        groups = []
        for number, (chances, problem) in enumerate(self.groups):
            are_nodes = number == 0
            problem = replace(problem, limits=limits if are_nodes else limits.at(WIDENING, None))
            groups.append(PricedGroup(chances, problem, best_choice(problem, polish and are_nodes)))
        return FullLists(self, groups)


@dataclass(frozen=True, eq=False)
class FullLists:
    """What was chosen from the menus. The first group is the nodes'."""

    menus: Menus
    groups: list[PricedGroup]

    @property
    def bias(self) -> Bias:
        """That of the nodes' lists."""
        nodes = self.groups[0]
        return nodes.problem.bias(nodes.choice)

    def table(self) -> ListTable:
        supply = self.menus.supply
        sources = np.concatenate([group.chances.pairs.sources for group in self.groups])
        columns = map(np.concatenate, zip(*(group.rows() for group in self.groups), strict=True))
        table = ListTable(supply.inventory, self.menus.engine_name, sources, *columns)
        return table.with_pins(supply.pin_places, only_listed=True)


@dataclass(frozen=True, eq=False)
class PricedGroup:
    """One group of sources: their shortlists, and the choice from those."""

    chances: Chances
    problem: Problem
    choice: Choice

    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The targets, scores and origins, in a row for each source. The likeliest click comes first."""
        menu = self.problem.menu
        state = self.choice.state
        is_filled = np.arange(menu.k) < np.diff(menu.start)[:, np.newaxis]
        chosen = np.flatnonzero(state != LEFT_OUT)
        origin = np.select(
            [self.chances.related[chosen], state[chosen] == WIDENS, self.chances.pairs.same[chosen]],
            [Origin.ENGINE, Origin.WIDENING, Origin.CATEGORY],
            Origin.TRENDING,
        )

        def in_rows(values: np.ndarray, absent: float) -> np.ndarray:
            rows = np.full(is_filled.shape, absent, values.dtype)
            rows[is_filled] = values
            return rows

        order = np.argsort(-in_rows(menu.gain[chosen], -np.inf), axis=1, kind="stable")
        return (
            np.take_along_axis(in_rows(menu.target[chosen], -1), order, axis=1),
            np.take_along_axis(in_rows(self.chances.score[chosen], 0), order, axis=1),
            np.take_along_axis(in_rows(origin.astype(np.int8), 0), order, axis=1),
        )


def check_categories(supply: Supply, biases: Collection[str]) -> None:
    if CONFIRMATION in biases and not len(supply.evidence.graph.categories.names):
        raise ItemgraphError(
            f"An aim on confirmation needs categories: give {named('categories')} or {named('category')}."
        )


def _problem(supply: Supply, chances: Chances, stands_for: np.ndarray, may_widen: bool) -> Problem:
    inventory = supply.inventory
    pairs = chances.pairs
    are_nodes = pairs.sources[0] < inventory.nodes
    views = stands_for * np.maximum(inventory.views[pairs.sources], 1)
    chance = chances.chance
    if not are_nodes:  # Nothing is known of such an item but its category, so that comes first.
        chance = chance + pairs.same * chance.max(initial=0)

    pinned = np.zeros(len(chance), bool)
    if supply.pin_places.nnz and len(chance):
        pinned = supply.pin_places[pairs.spread(pairs.sources), pairs.target] > 0
    menu = Menu(
        start=pairs.start,
        target=pairs.target,
        gain=pairs.spread(views) * chance,
        counts=_counts(pairs, inventory),
        pinned=pinned,
        reserved=_reserved(pairs, inventory) if may_widen else np.full(len(inventory), -1),
        k=supply.ranker.k,
        nodes=inventory.nodes,
    )
    # No audit scores the other groups, so they may lie right on a limit: 4 of 10 places is within 0.4.
    margin = ROUNDING if are_nodes else -ROUNDING / 2
    return Problem(menu, {"items": stands_for, "traffic": views}, Limits(), margin)


def _counts(pairs: Shortlists, inventory: Inventory) -> np.ndarray:
    """What each pair counts towards the limits."""
    # Rounded up, so that a limit which holds here holds in float64 too.
    head = inventory.head.astype(np.float32)
    head = np.where(head < inventory.head, np.nextafter(head, np.float32(1)), head)
    categorised = inventory.categorised
    counts = np.empty((len(pairs.target), COUNTED), np.float32)
    counts[:, HEAD] = head[pairs.target]
    counts[:, SAME] = pairs.same
    counts[:, CATEGORISED] = pairs.spread(categorised[pairs.sources]) & categorised[pairs.target]
    return counts


def _reserved(pairs: Shortlists, inventory: Inventory) -> np.ndarray:
    """For each item, the pair in which its reserved host lists it, or -1."""
    host = np.full(len(inventory), -1)
    host[: inventory.nodes] = reserved_hosts(inventory)
    found = np.flatnonzero(host[pairs.target] == pairs.spread(pairs.sources))
    reserved = np.full(len(inventory), -1)
    reserved[pairs.target[found]] = found
    return reserved
