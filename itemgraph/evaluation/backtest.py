"""The one test of next clicks: lists are made from the past, and each later click meets the latest of them.

Whatever is compared goes through it, and so meets the same clicks at the same refits:

    backtest = Backtest.of(evidence)
    outcome = Outcome.of(backtest, [10], lambda fit: {"mine": make_lists(fit.evidence, fit.asked_nodes)})
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.evaluation.options import NEVER
from itemgraph.evaluation.schedule import Schedule, freshness_intervals
from itemgraph.graph.building import NoTransitions
from itemgraph.logs.ids import locate
from itemgraph.logs.log import has_dates
from itemgraph.logs.store.trails import Trails
from itemgraph.logs.time.clock import require_dates
from itemgraph.logs.time.durations import DAY, LEARNING_SHARE, duration
from itemgraph.similarity.engines import PAPER, Engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.ranking import Ranker

MOST_UNSEEN = 0.05  # Up to this share of clicks on items that it has not seen, one fit will do.
MOST_TEST_EVENTS = 500_000  # Where nobody asked for an exact replay, a sample of the users gives so many.
USER_GROUPS = 4096  # Users are put in random groups, so that the cost does not grow with their number.
# Staggered fits are as many as would learn from this many events in all, within these bounds.
REFIT_EVENTS = 40_000_000
FEWEST_REFITS = 12
MOST_REFITS = 96

USUAL_ENGINES = (*PAPER, "markov", "trending")

Stock = Callable[[pd.Index], np.ndarray]


class NoTest(ItemgraphError):
    """The log has no transitions to learn from, or none to test on."""


@dataclass(frozen=True, eq=False)
class Clicks:
    """Transitions in time order: their ends in the history's numbers, and their users' groups."""

    source: np.ndarray
    target: np.ndarray
    time: np.ndarray
    group: np.ndarray

    @classmethod
    def since(cls, evidence: Evidence, tick: int, user_share: float) -> Self:
        """Those that end at a tick or later, of about this share of the users."""
        pieces = evidence.history.log.map(_clicks, evidence.workers, tick, evidence.until, user_share)
        source, target, time, group = map(np.concatenate, zip(*pieces, strict=True))
        numbers = evidence.whole.numbers_of_log.astype(np.int32)
        return cls(numbers[source], numbers[target], time, group).only(np.argsort(time, kind="stable"))

    def __len__(self) -> int:
        return len(self.time)

    def only(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.source[rows], self.target[rows], self.time[rows], self.group[rows])


@dataclass(frozen=True, eq=False)
class Fit:
    """What was known at one refit, and the clicks that its lists meet.

    Attributes:
        whole: the evidence in whose numbers the clicks are.
        served: how many of the first clicks come before the next refit. The others show how lists age.
    """

    evidence: Evidence
    whole: Evidence
    start: int
    clicks: Clicks
    served: int

    @cached_property
    def numbers(self) -> np.ndarray:
        """The evidence's number for each item of the whole."""
        return self.evidence.numbers_of(self.whole)

    @cached_property
    def asked(self) -> np.ndarray:
        """The known items whose lists are put to the test."""
        is_asked = np.bincount(self.numbers[self.clicks.source], minlength=len(self.evidence.inventory)) > 0
        return np.flatnonzero(is_asked[:-1])

    @property
    def asked_nodes(self) -> np.ndarray:
        return self.asked[self.asked < len(self.evidence.graph)]

    def meet(self, lists: Lists) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The targets of these lists as served, the row that each click meets, and the item that it goes to.

        Items are in the lists' own numbers, and one that they do not know has a number past all of those.
        """
        inventory = self.evidence.inventory
        stranger = inventory.nodes + len(lists.outsiders)
        if lists.outsiders is inventory.outsiders.ids:
            numbers = self.numbers
        else:
            numbers = np.where(self.numbers < inventory.nodes, self.numbers, stranger)
            if len(lists.outsiders):
                outsider = np.append(locate(lists.outsiders, self.whole.inventory.ids), -1)
                numbers = np.where(
                    (numbers == stranger) & (outsider >= 0), inventory.nodes + outsider, numbers
                )
        row_of = np.full(stranger + 1, len(lists.sources))
        row_of[lists.sources] = np.arange(len(lists.sources))
        targets = lists.with_default_row().targets
        return targets, row_of[numbers[self.clicks.source]], numbers[self.clicks.target]

    def from_new_pages(self) -> np.ndarray:
        """Which served clicks come from an item that nobody had viewed yet."""
        return self._ends[0] == self.evidence.inventory.unknown

    def unseen(self) -> np.ndarray:
        """Which served clicks come from an item, or go to one, that nobody had viewed yet."""
        source, target = self._ends
        return np.maximum(source, target) == self.evidence.inventory.unknown

    def new_links(self) -> np.ndarray:
        """Which served clicks join two nodes that were not linked yet."""
        source, target = self._ends
        is_new = np.maximum(source, target) < len(self.evidence.graph)
        is_new[is_new] = ~self.evidence.are_linked(source[is_new], target[is_new])
        return is_new

    @property
    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        served = self.clicks.only(slice(self.served))
        return self.numbers[served.source], self.numbers[served.target]


@dataclass(frozen=True, eq=False)
class Backtest:
    """A test on the clicks from the `split` on.

    Attributes:
        past: the evidence before the first refit, from which settings are chosen. None if it has no
            transition, so that only lists made elsewhere can be tested.
        clicks: those that are tested, from about `user_share` of the users.
        is_dated: whether the split is the date of lists made elsewhere.
        unseen_share: of the later clicks, those with an end that nobody had viewed before the split.
        unavailable_share: of the later clicks, those that go to an item outside the stock.
    """

    evidence: Evidence
    past: Evidence | None
    split: int
    clicks: Clicks
    schedule: Schedule
    is_dated: bool
    user_share: float
    unseen_share: float
    unavailable_share: float

    @classmethod
    def of(
        cls, evidence: Evidence, refit: Any = None, start: int | None = None, stock: Stock | None = None
    ) -> Backtest:
        """A test on the last fifth of the events, or on all from the tick at which given lists `start`.

        `refit` is a duration, or "never". Without it and without a start, lists are refitted only where
        items turn over, and a large log is tested on a sample of its users. `stock` gives the mask of the ids
        that may be listed, and clicks to others are not tested.
        """
        if refit is None and start is None:
            return cls._on(
                evidence, _split_of(evidence), stock, None, MOST_TEST_EVENTS, _usual_refits(evidence)
            )
        period = NEVER if refit in (None, NEVER) else _period(refit, evidence)
        if start is None:
            return cls._on(evidence, _split_of(evidence), stock, period)
        return cls._on(evidence, start, stock, period, is_dated=True)

    @classmethod
    def quick(cls, evidence: Evidence, refit: Any, stock: Stock | None, events: int, refits: int) -> Backtest:
        """For choosing a setting: the test of `of`, on about so many events and at most so many refits."""
        period = refit if refit in (None, NEVER) else _period(refit, evidence)
        return cls._on(evidence, _split_of(evidence), stock, period, events, refits, with_curve=False)

    @classmethod
    def _on(
        cls,
        evidence: Evidence,
        split: int,
        stock: Stock | None,
        period: int | str | None,
        most_events: float = np.inf,
        most_refits: int | None = None,
        is_dated: bool = False,
        with_curve: bool = True,
    ) -> Backtest:
        later_events = max(evidence.events - int(LEARNING_SHARE * evidence.events), 1)
        user_share = min(1.0, most_events / later_events)
        clicks, unavailable_share = _tested_clicks(evidence, split, user_share, stock)
        first_view = evidence.whole.item_counts.first
        unseen_share = float(
            np.mean(np.maximum(first_view[clicks.source], first_view[clicks.target]) >= split)
        )

        if period == NEVER or (period is None and unseen_share <= MOST_UNSEEN):
            schedule = Schedule.once(split)
        else:
            schedule = _schedule(evidence, clicks, split, period, most_refits, with_curve)
        # Staggered fits may meet a click many times, and an even spread of refits meets only some.
        meetings = sum(window.stop - window.start for window in schedule.windows(clicks.time))
        fitting_share = min(1.0, most_events / later_events * len(clicks) / max(meetings, 1))
        if fitting_share != user_share:
            user_share = fitting_share
            clicks, _ = _tested_clicks(evidence, split, user_share, stock)
        schedule = schedule.only_with(clicks.time)

        first = int(schedule.starts[0])
        try:
            past = evidence.before(first) if len(schedule) > 1 else evidence.rebuilt_before(first)
        except NoTransitions:
            if not is_dated:
                raise _cannot_test("before", evidence, split) from None
            past = None
            schedule = Schedule.once(split)
        return cls(
            evidence, past, split, clicks, schedule, is_dated, user_share, unseen_share, unavailable_share
        )

    @property
    def required_past(self) -> Evidence:
        if self.past is None:
            raise _cannot_test("before", self.evidence, self.split)
        return self.past

    def fitted(self, engine: Engine) -> Engine:
        """The engine with its settings chosen from the past. It keeps them at every refit."""
        return engine.fitted(self.required_past, self.schedule.lifetime)

    def fits(self) -> Iterator[Fit]:
        """Each refit in turn. With no past there is one, which stands for the whole evidence."""
        whole = self.evidence.whole
        served = self.schedule.windows(self.clicks.time, self.schedule.period)
        for number, window in enumerate(self.schedule.windows(self.clicks.time)):
            start = int(self.schedule.starts[number])
            evidence = self.evidence.before(start) if number else self.past or whole
            yield Fit(evidence, whole, start, self.clicks.only(window), served[number].stop - window.start)

    def show(self, tick: int) -> str:
        """A moment of the test span, in words."""
        clock = self.evidence.history.log.clock
        if clock:
            return clock.show(tick)
        if tick == self.split:
            return f"event {self.required_past.events + 1:,} in input order"
        return f"test click {np.searchsorted(self.clicks.time, tick) + 1:,}"


def _split_of(evidence: Evidence) -> int:
    return evidence.required_log.moment(LEARNING_SHARE, evidence.workers)


def _usual_refits(evidence: Evidence) -> int:
    return int(np.clip(REFIT_EVENTS // evidence.events, FEWEST_REFITS, MOST_REFITS))


def _schedule(
    evidence: Evidence, clicks: Clicks, split: int, period: Any, most_refits: int | None, with_curve: bool
) -> Schedule:
    """Refits stop where traffic ends, so that a thin tail of stray dates costs nothing."""
    log = evidence.history.log
    if not has_dates(log):
        return Schedule.tenths(split, clicks.time, has_clock=log.clock is not None)
    end = max(evidence.activity.end(DAY), split)
    if period:
        return Schedule.replay(split, end, period, clicks.time, most_refits)
    intervals = freshness_intervals(min(end - split, split - evidence.timeline.moment(0.6)))
    if not intervals:
        return Schedule.tenths(split, clicks.time, has_clock=True)
    if not with_curve:
        intervals = [max(one for one in intervals if one <= DAY)]
    return Schedule.staggered(split, end, intervals, most_refits or FEWEST_REFITS)


def _tested_clicks(
    evidence: Evidence, split: int, user_share: float, stock: Stock | None
) -> tuple[Clicks, float]:
    """The later clicks to what is in stock, and the share of those that go elsewhere."""
    clicks = Clicks.since(evidence, split, user_share)
    if not len(clicks):
        raise _cannot_test("after", evidence, split)
    if stock is None:
        return clicks, 0.0
    in_stock = stock(evidence.whole.inventory.ids)[clicks.target]
    if not in_stock.any():
        raise NoTest(f"Next clicks cannot be tested: no later click goes to an item in {named('available')}.")
    return clicks.only(in_stock), float(1 - in_stock.mean())


def _clicks(trails: Trails, since: int, until: int, user_share: float) -> tuple[np.ndarray, ...]:
    is_later = (trails.time >= since) & (trails.time < until)
    ends = np.flatnonzero(trails.arrivals() & is_later & trails.of_some_users(user_share))
    user = trails.user[np.cumsum(trails.user_start)[ends] - 1]
    return trails.item[ends - 1], trails.item[ends], trails.time[ends], (user % USER_GROUPS).astype(np.uint16)


def lists_by_name(ranker: Ranker, engines: Sequence[Engine], sources: np.ndarray) -> dict[str, Lists]:
    return {engine.name: lists for engine, lists in zip(engines, ranker.each(engines, sources), strict=True)}


def lifetime_of(refit: Any) -> float | None:
    """The option as `Engine.fitted` takes it."""
    if refit in (None, NEVER):
        return None if refit is None else np.inf
    return _nanoseconds(refit)


def _period(refit: Any, evidence: Evidence) -> int:
    require_dates(evidence.history.log.clock, named("refit", refit))
    return _nanoseconds(refit)


def _nanoseconds(refit: Any) -> int:
    try:
        period = duration(refit, named("refit"))
    except ItemgraphError:
        period = 0
    if not period:
        raise ItemgraphError(
            f"{named('refit')} takes a duration such as 6h or 1d, or {NEVER}; not {refit!r}."
        )
    return period


def _cannot_test(side: str, evidence: Evidence, split: int) -> NoTest:
    clock = evidence.history.log.clock
    where = f", at {clock.show(split)}" if clock else ""
    hint = f" If its times are all alike, give {named('ordered', True)}." if clock else ""
    return NoTest(f"Next clicks cannot be tested: the log has no transition {side} its split{where}.{hint}")
