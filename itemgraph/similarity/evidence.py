"""What engines learn from: the graph, for some of them the log behind it, and both as they were earlier."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.workers import R, Workers, local_workers
from itemgraph.graph.building import NoTransitions, graph_of_log
from itemgraph.graph.categories import Categories
from itemgraph.graph.event_counts import FORGOTTEN, NEVER_VIEWED, Events, ItemCounts, PairCounts, are_entries
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import locate
from itemgraph.logs.log import Log
from itemgraph.logs.store.trails import Trails
from itemgraph.similarity.activity import Activity, recent_views
from itemgraph.similarity.history import END, History, Timeline, scale_of
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.scorer import Outsiders

RULE_STEPS = 10
RULE_UNIT = 2520  # Divisible by every distance.


class Audiences(NamedTuple):
    """Who saw what. Users who saw one item link nothing, and count in `by_item` alone."""

    seen: sparse.csr_array  # Users x nodes.
    by_user: np.ndarray  # How many items each saw.
    by_item: np.ndarray  # How many users saw each.


class Evidence:
    """A graph, and perhaps its log. Counts are kept in the history's numbers; `own` and `rows` translate."""

    until = END

    def __init__(self, graph: ItemGraph, log: Log | None = None, workers: Workers | None = None) -> None:
        self.graph = graph
        self.log = log
        self.workers = workers or local_workers()

    @property
    def required_log(self) -> Log:
        """The log, for work that cannot do without. A graph alone was refused when the source was opened."""
        assert self.log is not None
        return self.log

    @cached_property
    def inventory(self) -> Inventory:
        """The graph's nodes, and the log's other items."""
        graph = self.graph
        if self.log is None:
            return Inventory(graph, Outsiders(graph.ids[:0]), graph.item_categories)
        alone = self.numbers_of_log >= len(graph)
        return Inventory(graph, Outsiders(self.log.ids[alone], self.log.views[alone]), graph.item_categories)

    @cached_property
    def numbers_of_log(self) -> np.ndarray:
        """The inventory's number for each of the log's items."""
        numbers = locate(self.graph.ids, self.required_log.ids)
        alone = np.flatnonzero(numbers < 0)
        numbers[alone] = len(self.graph) + np.arange(len(alone))
        return numbers

    @property
    def events(self) -> int:
        return int(self.inventory.views.sum())

    def before(self, tick: int) -> Evidence:
        """The evidence of the events before a tick. Moments that are asked for in turn share their counts.

        Where later events can change what earlier ones count for, it is built afresh.
        """
        if not self.whole.adds_up:
            return self.rebuilt_before(tick)
        return EarlierEvidence(self.whole, min(tick, self.until))

    def rebuilt_before(self, tick: int) -> Evidence:
        """The same, built in one go, which for a single moment is quicker and takes less memory."""
        earlier = self.required_log.before(tick, self.workers)
        return Evidence(graph_of_log(earlier, self.workers), earlier, self.workers)

    @property
    def whole(self) -> Evidence:
        """The evidence whose history this is part of, and whose numbers that history has."""
        return self

    @property
    def adds_up(self) -> bool:
        log = self.required_log
        filters = log.settings.get("min_views", 1) > 1 or log.settings.get("max_events")
        regroups = log.categories_vary or log.description.get("categories_from") == "communities"
        return not filters and not regroups

    @cached_property
    def history(self) -> History:
        return History(self.required_log, self.numbers_of_log, len(self.inventory), self.workers)

    def forget(self) -> None:
        """Free the counts that were kept for going on from."""
        vars(self).pop("history", None)
        self.workers.tidy()

    def total(self, count: Callable[..., R], *parameters: Hashable) -> R:
        """A count of all the evidence's events, in the history's numbers."""
        return self.history.total(self.until, count, *parameters)

    @cached_property
    def in_history(self) -> np.ndarray:
        """The history's number for each of the inventory's."""
        return np.arange(len(self.inventory))

    @cached_property
    def from_history(self) -> np.ndarray:
        """The inventory's number for each of the history's."""
        numbers = np.full(len(self.whole.inventory), self.inventory.unknown, np.int32)
        numbers[self.in_history] = np.arange(len(self.in_history))
        return numbers

    def numbers_of(self, other: Evidence) -> np.ndarray:
        """The inventory's number for each of another's items, which is `unknown` where it has none."""
        if other.whole is self.whole:
            return self.from_history[other.in_history]
        return np.append(self.inventory.numbers(other.inventory.ids), self.inventory.unknown)

    def own(self, values: np.ndarray) -> np.ndarray:
        """Values for the history's items, in the inventory's order."""
        return values.take(self.in_history, axis=-1)

    def rows(self, counts: PairCounts, sources: np.ndarray, items: int, now: int = 0) -> sparse.csr_array:
        """These sources' rows of some counts, with so many columns. A source past the inventory has none."""
        rows = counts.rows(self.in_history.take(sources, mode="clip"), now)
        return sparse.csr_array(
            (rows.data, self.from_history[rows.indices], rows.indptr), (len(sources), items)
        )

    @cached_property
    def item_counts(self) -> ItemCounts:
        counts = self.total(ItemCounts.of)
        return ItemCounts(**{name: self.own(values) for name, values in vars(counts).items()})

    @cached_property
    def moves(self) -> PairCounts:
        """The graph's transitions, in the history's numbers."""
        return PairCounts.of(self.inventory.square(self.graph.moves))

    def are_linked(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Whether anyone has moved between each of these nodes and its target, either way."""
        linked = np.zeros(len(sources), bool)
        ends = self.in_history[sources], self.in_history[targets]
        for part in self.moves.parts:
            linked |= are_entries(part.counts, *ends)
            linked |= are_entries(part.counts, *reversed(ends))
        return linked

    @property
    def scale(self) -> int:
        return scale_of(self.events)

    @cached_property
    def timeline(self) -> Timeline:
        return self.history.timeline(self.scale).before(self.until)

    @cached_property
    def activity(self) -> Activity:
        return self._activity(self.scale)

    def activity_at(self, scale: int) -> Activity:
        """With the half-lives of a log of about so many events."""
        return self.activity if scale == self.scale else self._activity(scale)

    def _activity(self, scale: int) -> Activity:
        timeline = self.history.timeline(scale)
        now = timeline.events_until(self.until - 1)
        recent = self.own(self.total(recent_views, timeline, scale).at(now))
        recent[recent < 2.0**-FORGOTTEN] = 0
        counts = self.item_counts
        first = np.where(counts.views > 0, counts.first, NEVER_VIEWED)
        # Narrowed, so that the order of the sums does not show.
        return Activity(
            timeline.before(self.until), recent.astype(np.float32), counts.views, first, counts.last
        )

    @cached_property
    def rules(self) -> sparse.csr_array:
        """RULE_UNIT / distance, summed over each time that one item follows another within RULE_STEPS."""
        return PairCounts.sum_of(self._walk(_rules)).matrix()

    @cached_property
    def audiences(self) -> Audiences:
        parts = list(self._walk(_audiences))
        # Sums run over users, so their order must not depend on how the log was cut into parts.
        order = np.argsort(np.concatenate([part.users for part in parts]))
        seen = sparse.vstack([part.seen for part in parts], format="csr")[order]
        by_user = np.concatenate([part.by_user for part in parts])[order]
        seen_alone = np.concatenate([part.seen_alone for part in parts])
        by_item = seen.sum(axis=0) + np.bincount(seen_alone, minlength=len(self.graph))
        return Audiences(seen, by_user, by_item.astype(float))

    def _walk(self, function: Callable[..., R]) -> Iterable[R]:
        log = self.required_log
        return log.map(function, self.workers, locate(self.graph.ids, log.ids), len(self.graph))


class EarlierEvidence(Evidence):
    """The evidence before a tick, from counts that are carried forward. Each part is made when it is used."""

    def __init__(self, whole: Evidence, until: int) -> None:
        self._whole = whole
        self.until = until
        self.workers = whole.workers
        self.history = whole.history

        counts = self.total(ItemCounts.of)
        is_linked = (counts.clicks_from > 0) | (counts.clicks_to > 0)
        if not is_linked.any():
            raise NoTransitions("This view of the log has no transition.")
        by_text = whole.inventory.in_text_order
        viewed = by_text[counts.views[by_text] > 0]
        by_views = viewed[np.argsort(-counts.views[viewed], kind="stable")]
        nodes = by_views[is_linked[by_views]]
        alone = by_views[~is_linked[by_views]]
        self.in_history = np.concatenate([nodes, alone, [whole.inventory.unknown]])

        ids = whole.inventory.ids
        categories = whole.inventory.categories
        make_moves = partial(_moves_among, nodes, self.history, until)
        self.graph = _EarlierGraph(whole.graph, ids.take(nodes), counts.views[nodes], make_moves)
        outsiders = Outsiders(ids.take(alone), counts.views[alone])
        self.inventory = Inventory(self.graph, outsiders, whole.graph.item_categories)
        vars(self.inventory)["categories"] = Categories(
            categories.names, categories.member[self.in_history[:-1]]
        )

    @property
    def whole(self) -> Evidence:
        return self._whole

    @cached_property
    def log(self) -> Log:  # type: ignore[override]
        return self._whole.required_log.before(self.until, self.workers)

    @cached_property
    def moves(self) -> PairCounts:
        return self.total(_moves)


class _EarlierGraph(ItemGraph):
    """Its matrix costs what the whole past holds, and so is made only for an engine that reads it."""

    def __init__(
        self, whole: ItemGraph, ids: pd.Index, views: np.ndarray, make: Callable[[], sparse.csr_array]
    ) -> None:
        vars(self).update(
            ids=ids,
            views=views,
            item_categories=whole.item_categories,
            log=whole.log,
            settings=whole.settings,
            threads=whole.threads,
            _make=make,
        )

    @cached_property
    def moves(self) -> sparse.csr_array:
        return vars(self)["_make"]()


def _moves(events: Events) -> PairCounts:
    return PairCounts.of(events.moves())


def _moves_among(nodes: np.ndarray, history: History, until: int) -> sparse.csr_array:
    rows = history.total(until, _moves).rows(nodes, now=0)
    node_of = np.zeros(rows.shape[1], np.int32)
    node_of[nodes] = np.arange(len(nodes))
    moves = sparse.csr_array((rows.data, node_of[rows.indices], rows.indptr), (len(nodes), len(nodes)))
    return moves.tocsc().tocsr()  # This sorts the rows faster than sorting them does.


def _rules(trails: Trails, node_of: np.ndarray, nodes: int) -> sparse.csr_array:
    arrivals = np.flatnonzero(trails.arrivals())
    events = Events.of(trails, arrivals, node_of.astype(np.int32), nodes, RULE_STEPS)
    return events.later_views(np.full(len(arrivals), RULE_UNIT))


class _AudiencesOfPart(NamedTuple):
    """The first three are about the users who saw several nodes."""

    users: np.ndarray
    seen: sparse.csr_array
    by_user: np.ndarray
    seen_alone: np.ndarray  # The one node of each other user.


def _audiences(trails: Trails, node_of: np.ndarray, n: int) -> _AudiencesOfPart:
    user = np.cumsum(trails.user_start) - 1
    shape = (len(trails.user), len(node_of))
    items_seen = sparse.csr_array((np.ones(len(user), bool), (user, trails.item)), shape)
    by_user = np.diff(items_seen.indptr)
    seen = items_seen[:, np.flatnonzero(node_of >= 0)].astype(np.int32)  # Nodes keep the log's order.
    several = np.diff(seen.indptr) > 1
    return _AudiencesOfPart(trails.user[several], seen[several], by_user[several], seen[~several].indices)
