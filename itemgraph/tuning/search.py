"""The aim, and the search for the engine, age limit and limits that serve it. It never sees the test."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from itemgraph.common.progress import outer_stage
from itemgraph.evaluation.intervals import Estimate
from itemgraph.logs.log import has_dates
from itemgraph.logs.time.durations import duration
from itemgraph.serving.limits import BIASES, CROWDING, POPULARITY, WIDENING, Limits, Setting, least_biased
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.engines import Engine
from itemgraph.tuning.options import AimOptions
from itemgraph.tuning.results import Cost, Trial, Validation
from itemgraph.tuning.trials import PRICES, Trials

CROWDING_LOSS = 0.05
OTHER_LOSS = 0.1
FEWEST_HITS = 100  # With fewer, what a limit costs cannot be told.
FINALISTS = 3
HALVINGS = 7
FRONTIER_STEPS = 8
FRONTIER_PRICES = PRICES[12:61:8]
AGES = ("365d", "180d", "90d", "30d", "7d", "2d")
AGE_LOSS = 0.01
FEWEST_LISTS = 5


@dataclass(frozen=True)
class Aim:
    """The most hits within the `limits`; or, with a `loss`, the least `bias` within them and that loss."""

    limits: Limits
    loss: float | None
    bias: str

    @classmethod
    def of(cls, options: AimOptions) -> Aim:
        """With no option, it is to crowd no more than readers do, as far as a small loss allows."""
        limits = Limits.of(options)
        if options.max_loss is not None:
            return cls(limits, options.max_loss, BIASES[options.bias or "popularity"])
        bias = BIASES[options.bias or "crowding"]
        if limits.by_metric and options.bias is None:
            return cls(limits, None, bias)
        return cls(limits, CROWDING_LOSS if bias == CROWDING else OTHER_LOSS, bias)

    @property
    def metrics(self) -> list[str]:
        """The biases that the aim is about."""
        return list(dict.fromkeys([*self.limits.by_metric, *([] if self.loss is None else [self.bias])]))

    @property
    def joins_all_lists(self) -> bool:
        return any(metric != CROWDING for metric in self.metrics)


@dataclass(frozen=True)
class BestSetting:
    """The best setting, whether it meets the aim, and all that was tried."""

    setting: Setting
    met: bool
    trials: list[Trial]
    validation: Validation


def best_setting(
    trials: Trials, past: Constraints, aim: Aim, engines: Sequence[Engine], max_age: Any
) -> BestSetting:
    """The setting that serves the aim best, or comes nearest. Without a `max_age`, one is chosen."""
    no_limits = Limits(weight=aim.limits.weight)
    settings = [Setting(engine, no_limits, max_age) for engine in engines]
    settings.sort(key=lambda setting: -trials.of(setting).trial.hit_rate)
    search = Search(trials, aim, best_hit_rate=trials.of(settings[0]).trial.hit_rate)

    finalists = [replace(setting, limits=aim.limits) for setting in settings[:FINALISTS]]
    if max_age is None and WIDENING not in aim.metrics:  # Widening asks for the very items that age drops.
        age = search.shortest_age(finalists[0], _possible_ages(past, trials, aim))
        finalists = [replace(setting, max_age=age) for setting in finalists]
    best = min(map(search.tightened, finalists), key=search.rank)

    frontiers = {metric: search.frontier(best, metric) for metric in dict.fromkeys([*aim.metrics, CROWDING])}
    position = {id(tried): number for number, tried in enumerate(trials.made.values())}
    record = Validation(
        **vars(trials.outcome.setup()),
        best_hit_rate=search.best_hit_rate,
        chosen=position[id(trials.of(best))],
        frontiers={
            metric: [position[id(trials.of(one))] for one in line] for metric, line in frontiers.items()
        },
        costs={metric: [search.cost(one, line[0]) for one in line] for metric, line in frontiers.items()},
    )
    return BestSetting(best, search.meets_aim(best), [tried.trial for tried in trials.made.values()], record)


@dataclass(frozen=True)
class Search:
    """`best_hit_rate` is that of any engine with no limit."""

    trials: Trials
    aim: Aim
    best_hit_rate: float

    def meets_aim(self, setting: Setting) -> bool:
        return not self._excess_loss(setting) and self.trials.keeps_its_limits(setting)

    def shortest_age(self, setting: Setting, ages: list[str]) -> str | None:
        """The shortest that costs under AGE_LOSS of the hits, and still meets the aim."""
        least_hit_rate = (1 - AGE_LOSS) * self._trial(self.trials.priced(setting)).hit_rate

        def is_too_short(age: str) -> bool:
            aged = self.trials.priced(replace(setting, max_age=age))
            return self._trial(aged).hit_rate <= least_hit_rate or not self.meets_aim(aged)

        too_short = bisect_left(ages, True, key=is_too_short)
        return ages[too_short - 1] if too_short else None

    def tightened(self, setting: Setting) -> Setting:
        """The setting with the tightest limit on the aim's bias that still meets the aim."""
        metric = self.aim.bias
        setting = self.trials.priced(setting)
        bias = self._bias(setting, metric)
        if self.aim.loss is None or bias is None or not self.meets_aim(setting):
            return setting
        if metric == CROWDING:
            return self._least_crowded(setting)

        def limited(limit: float) -> Setting:
            return self.trials.priced(setting.at(metric, limit))

        least = least_biased(metric)
        if self.meets_aim(limited(least)):
            return limited(least)
        limit = tightest_limit(lambda limit: self.meets_aim(limited(limit)), bias, least)
        return setting if limit is None else limited(limit)

    def _least_crowded(self, setting: Setting) -> Setting:
        """Crowding as readers do, or else the limit that the highest affordable price keeps."""
        trials = self.trials
        as_readers = min(least_biased(CROWDING), setting.limits.max_crowding or np.inf)
        if self._bias(setting, CROWDING) <= as_readers:  # type: ignore[operator]
            return setting.at(CROWDING, as_readers)
        if not self._has_enough_hits(setting):
            return setting
        too_dear = bisect_left(
            PRICES, True, key=lambda one: self._excess_loss(trials.at_price(setting, one)) > 0
        )
        dearest = trials.at_price(setting, PRICES[too_dear - 1] if too_dear else 0)
        limit = max(self._bias(dearest, CROWDING) or np.inf, as_readers)
        if limit >= self._bias(setting, CROWDING):  # type: ignore[operator]
            return setting
        limited = trials.priced(setting.at(CROWDING, limit))
        return limited if self.meets_aim(limited) else setting

    def rank(self, setting: Setting) -> tuple[float, float, float]:
        """The better setting misses the aim by less; then it has less of the bias to cut; then more hits."""
        trial = self._trial(setting)
        missed_by = setting.limits.shortfall(trial) + self._excess_loss(setting)
        bias = None if self.aim.loss is None else self._bias(setting, self.aim.bias)
        bias_left = 0 if bias is None else round(bias - least_biased(self.aim.bias), 3)
        return missed_by, -bias_left if self.aim.bias == WIDENING else max(bias_left, 0), -trial.hit_rate

    def frontier(self, setting: Setting, metric: str) -> list[Setting]:
        """This setting without the limit on one bias, as it is, and at limits from loose to tight."""
        if metric == CROWDING:
            settings = [self.trials.at_price(setting, 0), setting]
            settings += [self.trials.at_price(setting, price) for price in FRONTIER_PRICES]
        else:
            settings = [setting.at(metric, None), setting]
            if (bias := self._bias(settings[0], metric)) is not None:
                limits = np.linspace(bias, least_biased(metric), FRONTIER_STEPS + 1)[1:]
                settings += [setting.at(metric, limit) for limit in limits.round(3).tolist()]
        settings = list(dict.fromkeys(settings))
        with outer_stage("Tracing the frontier", len(settings)) as advance:
            for one in settings:
                self.trials.of(one)
                advance(1)
        return settings

    def cost(self, setting: Setting, without: Setting) -> Cost | None:
        clicks = self.trials.outcome.tested_clicks
        return cost_of(self.trials.of(setting).hit_rate, self.trials.of(without).hit_rate, clicks)

    def _has_enough_hits(self, setting: Setting) -> bool:
        return self._trial(setting).hit_rate * self.trials.outcome.tested_clicks >= FEWEST_HITS

    def _trial(self, setting: Setting) -> Trial:
        return self.trials.of(setting).trial

    def _bias(self, setting: Setting, metric: str) -> float | None:
        return self._trial(setting).worst(metric, setting.limits.weight)

    def _excess_loss(self, setting: Setting) -> float:
        if self.aim.loss is None:
            return 0
        return max(0, (1 - self.aim.loss) * self.best_hit_rate - self._trial(setting).hit_rate)


def cost_of(limited: Estimate, free: Estimate, clicks: int) -> Cost | None:
    """The share of the hits that a limit loses, with its paired interval. None if the hits are too few."""
    if free.value * clicks < FEWEST_HITS:
        return None
    lost = (free - limited) / free
    low, high = lost.interval(highest=1)
    return None if low is None or high is None else Cost(round(lost.value, 12), low, high)


def tightest_limit(will_do: Callable[[float], bool], loose: float, tight: float) -> float | None:
    """Halve the way between a limit that will do and one that will not. None if no tighter one did.

    >>> tightest_limit(lambda limit: limit >= 0.25, 1, 0)
    0.25
    """
    best = None
    for _ in range(HALVINGS):
        middle = (loose + tight) / 2
        if will_do(round(middle, 3)):
            best = round(middle, 3)
            loose = middle
        else:
            tight = middle
    return best


def leaves_enough(constraints: Constraints, age: str, aim: Aim) -> bool:
    """Whether it leaves items for several different lists; under an aim on popularity, in the long tail."""
    inventory = constraints.inventory
    left = constraints.allowed(age) & (inventory.views > 0)
    if POPULARITY in aim.metrics:
        left &= ~inventory.popular
    return bool(np.count_nonzero(left) >= FEWEST_LISTS * constraints.ranker.k)


def _possible_ages(past: Constraints, trials: Trials, aim: Aim) -> list[str]:
    """The longest first. One that is longer than the span learnt from would seem to cost nothing."""
    if not has_dates(past.evidence.history.log):
        return []
    counts = trials.backtest.required_past.item_counts
    span = counts.last.max() - counts.first.min()
    return [age for age in AGES if duration(age, "") < span and leaves_enough(past, age, aim)]
