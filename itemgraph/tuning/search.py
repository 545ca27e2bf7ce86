"""The choice of an engine, an age limit and limits on bias. It sees nothing of the test span."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from itemgraph.common.progress import repeated_stage
from itemgraph.evaluation.accuracy import setup_of
from itemgraph.evaluation.backtest import Backtest
from itemgraph.logs.log import has_dates
from itemgraph.logs.time.durations import duration
from itemgraph.serving.limits import POPULARITY, WIDENING, Limits, Setting, least_biased
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.engines import Engine
from itemgraph.tuning.ages import AGES, leaves_enough
from itemgraph.tuning.aims import Aim, tightest_limit
from itemgraph.tuning.results import Trial, Validation
from itemgraph.tuning.trials import Trials

AGE_LOSS = 0.01
FINALISTS = 3
FRONTIER_STEPS = 8
REFIT_EVENTS = 3_000_000  # The refits of the validation span learn from about this many events in all.
MOST_REFITS = 20


@dataclass(frozen=True)
class BestSetting:
    """The best setting, whether it meets the aim, and all that was tried."""

    setting: Setting
    met: bool
    trials: list[Trial]
    validation: Validation


def best_setting(
    test: Backtest, constraints: Constraints, aim: Aim, engines: Iterable[Engine], max_age: Any
) -> BestSetting:
    """The setting that serves the aim best, or comes nearest. Without a `max_age`, one is chosen."""
    affordable = REFIT_EVENTS // test.past.graph.log["events"]
    validation = test.validation(int(np.clip(affordable, 1, MOST_REFITS)))
    past = constraints.as_of(test.past)
    trials = Trials(validation, past, {POPULARITY, *aim.metrics})

    no_limits = Limits(weight=aim.limits.weight)
    settings = [Setting(validation.fitted(engine), no_limits, max_age) for engine in engines]
    settings.sort(key=lambda setting: -trials.of(setting).hit_rate)
    search = _Search(trials, aim, best_hit_rate=trials.of(settings[0]).hit_rate)

    finalists = [replace(setting, limits=aim.limits) for setting in settings[:FINALISTS]]
    if max_age is None and WIDENING not in aim.metrics:  # Widening asks for the very items that age drops.
        age = search.shortest_age(finalists[0], _possible_ages(past, validation, aim))
        finalists = [replace(setting, max_age=age) for setting in finalists]
    if aim.loss is not None:
        finalists = [search.tightened(setting) for setting in finalists]
    best = min(finalists, key=search.rank)

    frontiers = search.frontiers(best)
    position = {setting: number for number, setting in enumerate(trials.made)}
    record = Validation(
        **vars(setup_of(validation)),
        best_hit_rate=search.best_hit_rate,
        chosen=position[best],
        frontiers={metric: [position[one] for one in frontier] for metric, frontier in frontiers.items()},
    )
    return BestSetting(best, search.meets_aim(best), list(trials.made.values()), record)


def _possible_ages(past: Constraints, validation: Backtest, aim: Aim) -> list[str]:
    """The longest first. One that is longer than the span learnt from would seem to cost nothing."""
    log = validation.past.required_log
    if not has_dates(log):
        return []
    first, last = log.span(validation.past.workers)
    return [age for age in AGES if duration(age, "") < last - first and leaves_enough(past, age, aim)]


@dataclass(frozen=True)
class _Search:
    """`best_hit_rate` is that of any engine with no limit."""

    trials: Trials
    aim: Aim
    best_hit_rate: float

    def meets_aim(self, setting: Setting) -> bool:
        return not self._excess_loss(setting) and self.trials.keeps_its_limits(setting)

    def shortest_age(self, setting: Setting, ages: list[str]) -> str | None:
        """The shortest that costs under AGE_LOSS of the hits, and still meets the aim."""
        least_hit_rate = (1 - AGE_LOSS) * self.trials.of(setting).hit_rate
        shortest = None
        for age in ages:
            aged = replace(setting, max_age=age)
            if self.trials.of(aged).hit_rate <= least_hit_rate or not self.meets_aim(aged):
                break
            shortest = age
        return shortest

    def tightened(self, setting: Setting) -> Setting:
        """The setting with the tightest limit on the aim's bias that still meets the aim."""
        metric = self.aim.bias
        bias = self._bias(setting, metric)
        if bias is None or not self.meets_aim(setting):
            return setting
        least = least_biased(metric)
        if self.meets_aim(setting.at(metric, least)):
            return setting.at(metric, least)
        limit = tightest_limit(lambda limit: self.meets_aim(setting.at(metric, limit)), bias, least)
        return setting if limit is None else setting.at(metric, limit)

    def rank(self, setting: Setting) -> tuple[float, float, float]:
        """The better setting misses the aim by less; then it has less of the bias to cut; then more hits."""
        trial = self.trials.of(setting)
        missed_by = setting.limits.shortfall(trial) + self._excess_loss(setting)
        bias = None if self.aim.loss is None else self._bias(setting, self.aim.bias)
        bias_left = 0 if bias is None else round(abs(bias - least_biased(self.aim.bias)), 3)
        return missed_by, bias_left, -trial.hit_rate

    def frontiers(self, setting: Setting) -> dict[str, list[Setting]]:
        """For popularity and each bias of the aim: this setting, at limits from none to the tightest."""
        frontiers = {}
        for metric in dict.fromkeys([*self.aim.metrics, POPULARITY]):
            settings = [setting.at(metric, None), setting]
            bias = self._bias(settings[0], metric)
            if bias is not None:
                limits = np.linspace(bias, least_biased(metric), FRONTIER_STEPS + 1)[1:]
                settings += [setting.at(metric, limit) for limit in limits.round(3).tolist()]
            frontiers[metric] = list(dict.fromkeys(settings))
        untried = [one for frontier in frontiers.values() for one in frontier]
        with repeated_stage("Tracing the frontier", len(untried)) as advance:
            for one in untried:
                self.trials.of(one)
                advance(1)
        return frontiers

    def _bias(self, setting: Setting, metric: str) -> float | None:
        return self.trials.of(setting).worst(metric, setting.limits.weight)

    def _excess_loss(self, setting: Setting) -> float:
        if self.aim.loss is None:
            return 0
        return max(0, (1 - self.aim.loss) * self.best_hit_rate - self.trials.of(setting).hit_rate)
