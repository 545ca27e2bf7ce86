"""The backtest: lists are learnt afresh from the past, again and again, and each click meets the latest.

Any maker of lists can be tested:

    backtest = Backtest.of(evidence)
    outcome = backtest.run(lambda fit: {"mine": fit.ranks(make_lists(fit.evidence, fit.asked))})
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.progress import repeated_stage
from itemgraph.evaluation.clicks import LaterClicks
from itemgraph.evaluation.hindsight import has_hindsight
from itemgraph.evaluation.metrics.next_click import MISS
from itemgraph.evaluation.metrics.pairs import are_linked
from itemgraph.evaluation.options import NEVER
from itemgraph.graph.building import NoTransitions, graph_of_log
from itemgraph.logs.log import Log
from itemgraph.logs.time.clock import require_dates
from itemgraph.logs.time.durations import duration
from itemgraph.logs.time.windows import (
    LEARNING_SHARE,
    MOST_WINDOWS,
    evenly_spread,
    tenth,
    usual_period,
    window_starts,
)
from itemgraph.similarity.engines import Engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists

MOST_UNSEEN = 0.05  # Up to this share of clicks on items that it has not seen, one fit will do.
MOST_TEST_EVENTS = 500_000  # Beyond this, the clicks of a sample of the users are tested.
REFIT_EVENTS = 40_000_000  # Refits that nobody asked for learn from about this many events in all,
FEWEST_REFITS = 10  # but are at least this many.


class NoTest(ItemgraphError):
    """The log has no transitions to learn from, or none to test on."""


@dataclass(frozen=True, eq=False)
class Fit:
    """What was known at one refit, and the `clicks` that came before the next."""

    evidence: Evidence
    clicks: LaterClicks

    @cached_property
    def asked(self) -> np.ndarray:
        """The nodes whose lists are put to the test."""
        sources = np.unique(self._node_of[self.clicks.source])
        return sources[sources >= 0]

    def ranks(self, lists: Lists) -> np.ndarray:
        """Where each click stands in lists made from this evidence: from 1, or MISS or NO_LIST."""
        return self.clicks.ranks_by_node(self._node_of, len(self.evidence.graph), lists)

    def unseen(self) -> np.ndarray:
        """Which clicks come from an item, or go to one, that nobody had viewed yet."""
        is_seen = self.clicks.places_in(self.evidence.required_log.ids) >= 0
        return ~(is_seen[self.clicks.source] & is_seen[self.clicks.target])

    def new_links(self) -> np.ndarray:
        """Which clicks join two nodes that were not linked yet."""
        source = self._node_of[self.clicks.source]
        target = self._node_of[self.clicks.target]
        is_new = (source >= 0) & (target >= 0)
        is_new[is_new] = ~are_linked(self.evidence.graph, source[is_new], target[is_new])
        return is_new

    @cached_property
    def _node_of(self) -> np.ndarray:
        return self.clicks.places_in(self.evidence.graph.ids)


@dataclass(frozen=True, eq=False)
class BacktestOutcome:
    """For each click of a backtest: its rank in each maker's lists, and what its fit knew of it.

    `with_hindsight` names the given lists that have seen these clicks. They have no ranks.
    """

    backtest: Backtest
    ranks: dict[str, np.ndarray]
    new_link: np.ndarray
    unseen: np.ndarray
    with_hindsight: Sequence[str] = ()

    def hits(self, name: str, k: int) -> np.ndarray:
        return (self.ranks[name] > MISS) & (self.ranks[name] <= k)

    def hit_rate(self, name: str, k: int) -> float:
        return float(self.hits(name, k).mean())


@dataclass(frozen=True, eq=False)
class Backtest:
    """A test on the last fifth of the evidence's events.

    Attributes:
        past: the evidence before the `split`.
        clicks: those that are tested, from about `user_share` of the users.
        starts: the tick of each refit. It serves the clicks from there to the next.
        period: the ticks from one window to the next; None for one fit, or where there is no clock.
        unseen_share: of all later clicks, those with an end that nobody had viewed before the split.
    """

    evidence: Evidence
    past: Evidence
    split: int
    clicks: LaterClicks
    user_share: float
    unseen_share: float
    starts: np.ndarray
    period: int | None = None

    @classmethod
    def of(cls, evidence: Evidence, refit: Any = None, most_refits: int | None = None) -> Backtest:
        """`refit` is a duration, or "never". Without it, lists are refitted only where items turn over."""
        log = evidence.required_log
        period = None if refit in (None, NEVER) else _period(refit, log)
        once = cls._fitted_once(evidence, may_sample=refit != NEVER)
        if refit == NEVER or (period is None and once.unseen_share <= MOST_UNSEEN):
            return once
        affordable = max(FEWEST_REFITS, REFIT_EVENTS // log.events) if period is None else MOST_WINDOWS
        return once._rolling(period, min(most_refits or MOST_WINDOWS, affordable, MOST_WINDOWS))

    def validation(self, most_refits: int | None = None) -> Backtest:
        """The same test on the last fifth of the past, for choosing without a look at the test's clicks."""
        once = self._fitted_once(self.past, may_sample=True)
        if self.period is None and self.refits == 1:
            return once
        return once._rolling(self.period, min(most_refits or max(self.refits, FEWEST_REFITS), MOST_WINDOWS))

    @property
    def refits(self) -> int:
        return len(self.starts)

    def fitted(self, engine: Engine) -> Engine:
        """The engine with its settings chosen from the past. It keeps them at every refit."""
        is_frozen = self.period is None and self.refits == 1
        return engine.fitted(self.past, np.inf if is_frozen else self.period)

    def fits(self) -> Iterator[Fit]:
        """Each refit in turn."""
        bounds = [*np.searchsorted(self.clicks.time, self.starts).tolist(), len(self.clicks)]
        for window, start in enumerate(self.starts.tolist()):
            clicks = self.clicks.only(slice(bounds[window], bounds[window + 1]))
            yield Fit(self.past if start == self.split else _before(self.evidence, start), clicks)

    def run(
        self, rank: Callable[[Fit], Mapping[str, np.ndarray]], given: Mapping[str, Lists] | None = None
    ) -> BacktestOutcome:
        """Call `rank` at each refit. It gives, by name, the `fit.ranks` of the lists that it makes.

        `given` are lists made elsewhere, for the nodes of the whole log. They are tested as they are.
        """
        ranks: dict[str, list[np.ndarray]] = {}
        new_links = []
        unseen = []
        with repeated_stage("Testing next clicks", self.refits) as advance:
            for fit in self.fits():
                for name, found in rank(fit).items():
                    ranks.setdefault(name, []).append(found)
                new_links.append(fit.new_links())
                unseen.append(fit.unseen())
                advance(1)
                del fit  # Its graph need not be held while the next is built.
        joined = {name: np.concatenate(found) for name, found in ranks.items()}
        with_hindsight = []
        for name, lists in (given or {}).items():
            if has_hindsight(lists, self.evidence, self.split):
                with_hindsight.append(name)
            else:
                joined[name] = self.clicks.ranks(self.evidence.graph, lists)
        return BacktestOutcome(
            self, joined, np.concatenate(new_links), np.concatenate(unseen), with_hindsight
        )

    def tenths(self) -> np.ndarray:
        """The tick at which each tenth of the test span starts. With no clock, they go by clicks."""
        times = self.clicks.time
        if self.evidence.required_log.clock:
            return window_starts(times, self.split, tenth(self._span()))
        return np.unique([self.split, *times[np.arange(1, 10) * len(times) // 10].tolist()])

    def show(self, tick: int) -> str:
        """A moment of the test span, in words."""
        clock = self.evidence.required_log.clock
        if clock:
            return clock.show(tick)
        if tick == self.split:
            return f"event {self.past.required_log.events + 1:,} in input order"
        return f"test click {np.searchsorted(self.clicks.time, tick) + 1:,}"

    @classmethod
    def _fitted_once(cls, evidence: Evidence, may_sample: bool) -> Backtest:
        log = evidence.required_log
        split = log.moment(LEARNING_SHARE, evidence.workers)
        try:
            past = _before(evidence, split)
        except NoTransitions:
            raise _cannot_test("before", log, split) from None
        later_events = log.events - past.required_log.events
        user_share = min(1.0, MOST_TEST_EVENTS / max(later_events, 1)) if may_sample else 1.0
        clicks = LaterClicks.since(log, split, user_share, evidence.workers)
        if not len(clicks):
            raise _cannot_test("after", log, split)
        unseen_share = float(Fit(past, clicks).unseen().mean())
        return cls(evidence, past, split, clicks, user_share, unseen_share, np.array([split]))

    def _rolling(self, period: int | None, most_refits: int) -> Backtest:
        clock = self.evidence.required_log.clock
        times = self.clicks.time
        if clock:
            period = period or usual_period(self._span(), clock.in_nanoseconds)
            every_start = window_starts(times, self.split, period, most=len(times))
        else:
            every_start = self.tenths()
        start_of_click = every_start[np.searchsorted(every_start, times, side="right") - 1]
        starts = evenly_spread(np.unique(start_of_click), most_refits)
        tested = self.clicks.only(np.isin(start_of_click, starts))
        return replace(self, clicks=tested, starts=starts, period=period)

    def _span(self) -> int:
        return self.evidence.required_log.span(self.evidence.workers)[1] - self.split


def _before(evidence: Evidence, moment: int) -> Evidence:
    earlier = evidence.required_log.before(moment, evidence.workers)
    return Evidence(graph_of_log(earlier, evidence.workers), earlier, evidence.workers)


def _period(refit: Any, log: Log) -> int:
    period = refit_period(refit)
    require_dates(log.clock, named("refit", refit))
    return period


def refit_period(refit: Any) -> int:
    """Nanoseconds, from a duration as the option takes it."""
    try:
        period = duration(refit, named("refit"))
    except ItemgraphError:
        period = 0
    if not period:
        raise ItemgraphError(
            f"{named('refit')} takes a duration such as 6h or 1d, or {NEVER}; not {refit!r}."
        )
    return period


def _cannot_test(side: str, log: Log, split: int) -> NoTest:
    where = f", at {log.clock.show(split)}" if log.clock else ""
    hint = f" If its times are all alike, give {named('ordered', True)}." if log.clock else ""
    return NoTest(f"Next clicks cannot be tested: the log has no transition {side} its split{where}.{hint}")
