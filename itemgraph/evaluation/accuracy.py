"""How lists did in a backtest: their metrics, paired differences, and hit rates by age and over time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from itemgraph.common.progress import repeated_stage
from itemgraph.evaluation.backtest import USER_GROUPS, Backtest, Fit
from itemgraph.evaluation.crowding import Concentration
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.intervals import Estimate
from itemgraph.evaluation.metrics.declaration import ClickMetric, CrowdingMetric
from itemgraph.evaluation.metrics.next_click import MISS, NO_LIST
from itemgraph.evaluation.metrics.registry import of_kind
from itemgraph.evaluation.result_rows import Difference, MetricRow
from itemgraph.evaluation.results import Accuracy, DailyHours, FreshnessRow, PeriodHitRates
from itemgraph.evaluation.schedule import Schedule
from itemgraph.logs.log import has_dates
from itemgraph.logs.time.durations import DAY, HOUR, SECOND, duration_in_words
from itemgraph.similarity.engines import BASELINE, ENGINES, Engine
from itemgraph.similarity.engines.baselines import half_life_in_words
from itemgraph.similarity.lists import Lists

NO_NEW_LINKS = "no later click joins two known items that were not yet linked"
NO_TWO_ALIKE = "the clicks are too few to tell"
FEWEST_FOR_A_POINT = 500  # Clicks, for a point of the curve of freshness.
HOURS_TOGETHER = 2


class Scorecard:
    """How one maker's lists did, a fit at a time."""

    def __init__(self, cutoffs: Sequence[int]) -> None:
        self._ranks: list[np.ndarray] = []
        self.concentration = {k: Concentration(USER_GROUPS) for k in cutoffs}

    def add(self, fit: Fit, lists: Lists) -> None:
        targets, row, clicked = fit.meet(lists)
        ranks = np.where(targets[row, 0] >= 0, MISS, NO_LIST).astype(np.int16)
        for place in range(targets.shape[1]):
            ranks[targets[:, place][row] == clicked] = place + 1
        self._ranks.append(ranks)
        for k, concentration in self.concentration.items():
            concentration.add(targets[:, :k], row[: fit.served], fit.clicks.group[: fit.served])

    @cached_property
    def ranks(self) -> np.ndarray:
        """Where each click of each fit stands in its list: from 1, or MISS or NO_LIST."""
        return np.concatenate(self._ranks)

    def hits(self, k: int) -> np.ndarray:
        return (self.ranks > MISS) & (self.ranks <= k)


class Outcome:
    """Each maker's scorecard, and what is known of each meeting of a fit and a click, in the same order."""

    def __init__(self, backtest: Backtest, cutoffs: Sequence[int]) -> None:
        self.backtest = backtest
        self.cutoffs = cutoffs
        self.cards: dict[str, Scorecard] = {}
        self.readers = Concentration(USER_GROUPS)
        self._new_links: list[np.ndarray] = []
        self._unseen: list[np.ndarray] = []

        schedule = backtest.schedule
        windows = schedule.windows(backtest.clicks.time)
        self._click = np.concatenate([np.arange(window.start, window.stop) for window in windows])
        self._fit = np.repeat(np.arange(len(windows)), [window.stop - window.start for window in windows])
        self._served = self._within(schedule.period)
        self._group = backtest.clicks.group[self._click[self._served]].astype(np.intp)

    @classmethod
    def of(
        cls,
        backtest: Backtest,
        cutoffs: Sequence[int],
        make: Callable[[Fit], Mapping[str, Lists]],
        given: Mapping[str, Lists] | None = None,
    ) -> Outcome:
        """Call `make` at each refit. `given` are lists made elsewhere, for the nodes of the whole log."""
        outcome = cls(backtest, cutoffs)
        with repeated_stage("Testing next clicks", len(backtest.schedule)) as advance:
            for fit in backtest.fits():
                outcome.note(fit)
                for name, lists in (make(fit) if backtest.past else {}).items():
                    outcome._card(name).add(fit, lists)
                as_given = replace(fit, evidence=fit.whole)
                for name, lists in (given or {}).items():
                    outcome._card(name).add(as_given, lists)
                advance(1)
                del fit  # Its graph need not be held while the next is built.
        return outcome

    def note(self, fit: Fit) -> None:
        """What a fit's clicks are like, whatever lists they meet."""
        clicks = fit.clicks.only(slice(fit.served))
        self.readers.add_clicks(clicks.target, clicks.group)
        self._new_links.append(fit.new_links())
        self._unseen.append(fit.unseen() | (self.backtest.past is None))

    def hit_rate(self, card: Scorecard, k: int) -> Estimate:
        return self._by_user(card.hits(k)[self._served], self._group)

    def crowding(self, card: Scorecard, k: int, across_windows: bool = False) -> Estimate | None:
        lists = card.concentration[k].estimate(across_windows)
        readers = self.readers.estimate(across_windows)
        return lists / readers if lists and readers else None

    @property
    def tested_clicks(self) -> int:
        return int(np.count_nonzero(np.bincount(self._click[self._served])))

    def judged(
        self, engines: Sequence[Engine], untested: Mapping[str, str]
    ) -> tuple[list[MetricRow], Accuracy]:
        """Each maker's metrics, and how the test went.

        `engines` are the fitted ones among the makers. `untested` says why others took no part.
        """
        rows: list[MetricRow] = []
        differences: list[Difference] = []
        for k, metric, estimates in self._estimates():
            is_rate = isinstance(metric, ClickMetric)
            for name, estimate in estimates.items():
                if estimate is None:
                    rows.append(
                        MetricRow(
                            name, k, metric.name, None, reason=NO_NEW_LINKS if is_rate else NO_TWO_ALIKE
                        )
                    )
                else:
                    interval = estimate.interval(0, 1) if is_rate else estimate.ratio_interval()
                    rows.append(MetricRow(name, k, metric.name, estimate.value, *interval))
            rows += [MetricRow(name, k, metric.name, None, reason=why) for name, why in untested.items()]
            known = {name: estimate for name, estimate in estimates.items() if estimate}
            pairs = list(combinations(known, 2))
            for one, other in pairs:
                differences.append(
                    Difference.of(one, other, k, metric.name, known[one] - known[other], len(pairs))
                )

        deepest = max(self.cutoffs)
        baselines = [engine.name for engine in engines if engine.family == BASELINE]
        trends = [engine for engine in engines if engine.build is ENGINES["trending"].build]
        evidence = self.backtest.evidence
        return rows, replace(
            self.setup(),
            baseline=max(
                baselines, key=lambda name: self.hit_rate(self.cards[name], deepest).value, default=None
            ),
            half_life=half_life_in_words(trends[0].parameters["half_life"], evidence) if trends else None,
            differences=differences,
            over_time=self._over_time(deepest),
            freshness=list(self._freshness(deepest)),
            daily_hours=list(self._daily_hours(deepest)),
        )

    def setup(self) -> Accuracy:
        """How the test was set up, with no maker's figures."""
        backtest = self.backtest
        schedule = backtest.schedule
        every = "tenth of the test span" if len(schedule) > 1 else None
        if schedule.period and has_dates(backtest.evidence.history.log):
            every = duration_in_words(schedule.period)
        return Accuracy(
            split=backtest.show(backtest.split),
            until=backtest.show(int(backtest.clicks.time[-1])),
            learning_events=backtest.past.events if backtest.past else 0,
            test_transitions=self.tested_clicks,
            refits=len(schedule),
            refit_every=every,
            staggered=bool(schedule.intervals),
            unseen_share=backtest.unseen_share,
            unseen_share_at_refits=float(np.concatenate(self._unseen).mean()),
            user_share=backtest.user_share,
            lists_until=backtest.show(backtest.split) if backtest.is_dated else None,
        )

    def _card(self, name: str) -> Scorecard:
        if name not in self.cards:
            self.cards[name] = Scorecard(self.cutoffs)
        return self.cards[name]

    def _estimates(self) -> Iterator[tuple[int, ClickMetric | CrowdingMetric, dict[str, Estimate | None]]]:
        deepest = max(self.cutoffs)
        every_rank = np.arange(NO_LIST, deepest + 2)
        is_new_link = np.concatenate(self._new_links)
        counts = {
            new_links_only: {name: self._by_rank(card, deepest, among) for name, card in self.cards.items()}
            for new_links_only, among in ((False, np.ones(len(self._group), bool)), (True, is_new_link))
        }
        readers = self.readers.estimate()
        for k in self.cutoffs:
            for metric in of_kind(ClickMetric):
                worth = metric.compute(every_rank, k)
                estimates = {
                    name: Estimate.of(by_rank @ worth, by_rank.sum(axis=1)) if by_rank.any() else None
                    for name, by_rank in counts[metric.new_links_only].items()
                }
                yield k, metric, estimates
            chances = {name: card.concentration[k].estimate() for name, card in self.cards.items()}
            for spread in of_kind(CrowdingMetric):
                of_all = chances | {READERS: readers} if spread.for_readers else chances
                estimates = {
                    name: spread.compute(chance, readers) if chance and readers else None
                    for name, chance in of_all.items()
                }
                yield k, spread, estimates

    def _by_rank(self, card: Scorecard, deepest: int, among: np.ndarray) -> np.ndarray:
        """Each group's clicks at each rank, from NO_LIST to the one past the deepest."""
        width = deepest + 2 - NO_LIST
        column = np.minimum(card.ranks[self._served][among], deepest + 1) - NO_LIST
        cells = self._group[among] * width + column
        return np.bincount(cells, minlength=USER_GROUPS * width).reshape(USER_GROUPS, width)

    def _within(self, interval: int | None) -> np.ndarray | slice:
        """The meetings whose lists were younger than this. Only staggered fits meet any others."""
        schedule = self.backtest.schedule
        if not schedule.intervals:
            return slice(None)
        return np.flatnonzero(self.backtest.clicks.time[self._click] - schedule.starts[self._fit] < interval)

    @staticmethod
    def _by_user(hits: np.ndarray, group: np.ndarray) -> Estimate:
        return Estimate.of(np.bincount(group, hits, USER_GROUPS), np.bincount(group, minlength=USER_GROUPS))

    def _by_user_and_fit(self, hits: np.ndarray, meetings: np.ndarray | slice) -> Estimate:
        """Staggered fits are a sample of all moments, so that another sample would differ too."""
        fits = len(self.backtest.schedule)
        fit = self._fit[meetings]
        by_fit = Estimate.of(np.bincount(fit, hits[meetings], fits), np.bincount(fit, minlength=fits))
        return self._by_user(hits[meetings], self.backtest.clicks.group[self._click[meetings]]).also_by(
            by_fit
        )

    def _freshness(self, k: int) -> Iterator[FreshnessRow]:
        """A list that is rebuilt every so often meets each click at an age below that."""
        schedule = self.backtest.schedule
        meetings = {interval: self._within(interval) for interval in schedule.intervals}
        told = {every: one for every, one in meetings.items() if len(self._fit[one]) >= FEWEST_FOR_A_POINT}
        if schedule.period is None or schedule.period not in told:
            return
        for name, card in self.cards.items():
            hits = card.hits(k)
            rates = {every: self._by_user_and_fit(hits, one) for every, one in told.items()}
            for every, rate in rates.items():
                gain = rate - rates[schedule.period]
                is_clear = gain.is_clear(max(len(rates) - 1, 1))
                yield FreshnessRow(
                    name,
                    every // SECOND,
                    rate.value,
                    *rate.interval(0, 1),
                    gain.value,
                    *gain.interval(),
                    is_clear,
                )

    def _daily_hours(self, k: int) -> Iterator[DailyHours]:
        """Each fit that has its whole day is one trial of its hour."""
        backtest = self.backtest
        schedule = backtest.schedule
        if not schedule.intervals or schedule.period != DAY:
            return
        has_its_day = (schedule.starts >= backtest.split) & (schedule.starts + DAY <= schedule.stops)
        hour = schedule.starts % DAY // (HOURS_TOGETHER * HOUR) * HOURS_TOGETHER + HOURS_TOGETHER // 2
        fit = self._fit[self._served]
        clicks = np.bincount(fit, minlength=len(schedule)) * has_its_day
        hours = np.unique(hour[clicks > 0]).tolist()
        pairs = len(hours) * (len(hours) - 1) // 2
        for name, card in self.cards.items() if pairs else ():
            hits = np.bincount(fit, card.hits(k)[self._served], len(schedule)) * has_its_day
            rates = {one: Estimate.of(hits * (hour == one), clicks * (hour == one)) for one in hours}
            worst, *_, best = sorted(rates, key=lambda one: rates[one].value)
            gap = replace(rates[best] - rates[worst], size=rates[best].size + rates[worst].size - 1)
            if min(rates[best].size, rates[worst].size) >= 2 and gap.is_clear(pairs):
                figures = rates[best].value, rates[worst].value, *gap.interval(comparisons=pairs)
                yield DailyHours(name, best, worst, *figures)

    def _over_time(self, k: int) -> list[PeriodHitRates]:
        """For each refit of a replay, or else each tenth of the test span."""
        backtest = self.backtest
        time = backtest.clicks.time[self._click[self._served]]
        periods = backtest.schedule
        if periods.intervals or len(periods) == 1:
            has_clock = backtest.evidence.history.log.clock is not None
            periods = Schedule.tenths(backtest.split, np.sort(time), has_clock)
        period = np.searchsorted(periods.starts, time, side="right") - 1
        clicks = np.bincount(period)
        hits = {name: np.bincount(period, card.hits(k)[self._served]) for name, card in self.cards.items()}
        return [
            PeriodHitRates(
                start=backtest.show(int(periods.starts[one])),
                clicks=int(clicks[one]),
                hit_rate={name: round(float(found[one] / clicks[one]), 6) for name, found in hits.items()},
            )
            for one in np.flatnonzero(clicks)
        ]
