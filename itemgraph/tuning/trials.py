"""Settings, tried on the last fifth of some evidence; and the price that keeps a limit on crowding there."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from itemgraph.common.options import plain
from itemgraph.common.progress import outer_stage
from itemgraph.evaluation.accuracy import Outcome, Scorecard
from itemgraph.evaluation.backtest import Backtest
from itemgraph.evaluation.intervals import Estimate
from itemgraph.serving.candidates import ScoredCandidates, sample_with, scored_candidates
from itemgraph.serving.full_lists import select
from itemgraph.serving.limits import CROWDING, Bias, CrowdingPrice, Setting
from itemgraph.serving.rules import Constraints
from itemgraph.tuning.results import Trial

MOST_EVENTS = 40_000  # Beyond this, the clicks of a sample of the users are tried.
# Each window keeps what it knows of its items. There are as many as hold about so many, within these bounds.
ITEMS_IN_ALL = 1_000_000
FEWEST_WINDOWS = 4
MOST_WINDOWS = 16
OTHER_SOURCES = 3000  # In all windows together. They stand for the sources that no click asks about.
PRICES = (2.0 ** (np.arange(-36, 37) / 6)).tolist()
NEARLY = 1.05  # Where a limit on crowding is out of reach, hits are not spent on this last factor.


@dataclass(frozen=True)
class Tried:
    """`keeps_its_limits` is about each window, and leaves crowding aside."""

    trial: Trial
    hit_rate: Estimate
    keeps_its_limits: bool


class Trials:
    """Tries each setting once, and keeps the outcome in `made`. Lists leave room to move the `biases`."""

    def __init__(self, constraints: Constraints, refit: Any, biases: Collection[str]) -> None:
        evidence = constraints.evidence
        windows = int(np.clip(ITEMS_IN_ALL // len(evidence.inventory), FEWEST_WINDOWS, MOST_WINDOWS))
        self.backtest = Backtest.quick(evidence, refit, constraints.rules.stock, MOST_EVENTS, windows)
        self.outcome = Outcome(self.backtest, [constraints.ranker.k])
        self.made: dict[Setting, Tried] = {}
        self._biases = biases
        self._k = constraints.ranker.k
        self._fits = list(self.backtest.fits())
        self._constraints = [constraints.as_of(fit.evidence) for fit in self._fits]
        self._candidates: dict[Any, list[ScoredCandidates]] = {}
        for fit in self._fits:
            self.outcome.note(fit)
        from_new_pages = np.concatenate([fit.from_new_pages() for fit in self._fits])
        self._new_page_share = float(from_new_pages.mean())

    def of(self, setting: Setting) -> Tried:
        """A limit on crowding acts only through its price, so settings that differ in it alone are one."""
        setting = setting.at(CROWDING, None)
        if setting not in self.made:
            self.made[setting] = self._tried(setting)
        return self.made[setting]

    def keeps_its_limits(self, setting: Setting) -> bool:
        tried = self.of(setting)
        return tried.keeps_its_limits and CROWDING not in setting.limits.missed(tried.trial)

    def at_price(self, setting: Setting, price: float) -> Setting:
        return replace(setting, crowding=CrowdingPrice(price, self._new_page_share) if price else None)

    def priced(self, setting: Setting) -> Setting:
        """With the lowest price that keeps its limit on crowding; or else, that comes near the least."""
        limit = setting.limits.max_crowding
        free = self.at_price(setting, 0)
        if limit is None or self._crowding(free) <= limit or self._crowding(free) == math.inf:
            return free

        def lowest_within(bound: float) -> int:
            return bisect_left(
                PRICES, True, key=lambda one: self._crowding(self.at_price(free, one)) <= bound
            )

        place = lowest_within(limit)
        if place == len(PRICES):
            place = lowest_within(NEARLY * self._crowding(self.at_price(free, PRICES[-1])))
        return self.at_price(setting, PRICES[place])

    def _crowding(self, setting: Setting) -> float:
        return self.of(setting).trial.max_crowding or math.inf

    def _tried(self, setting: Setting) -> Tried:
        card = Scorecard([self._k])
        biases = []
        for fit, candidates in zip(self._fits, self._candidates_for(setting), strict=True):
            selection = select(candidates, setting)
            card.add(fit, selection.lists)
            biases.append(selection.bias)
        hit_rate = self.outcome.hit_rate(card, self._k)
        crowding = self.outcome.crowding(card, self._k, across_windows=True)
        limits = setting.limits
        trial = Trial(
            engine=setting.engine.name,
            max_popularity=limits.max_popularity,
            max_confirmation=limits.max_confirmation,
            min_widening=limits.min_widening,
            max_age=None if setting.max_age is None else str(plain(setting.max_age)),
            hit_rate=hit_rate.value,
            crowding_price=round(setting.crowding.price, 4) if setting.crowding else 0,
            crowding=round(crowding.value, 9) if crowding else None,
            max_crowding=_limit_kept_by(crowding) if crowding else None,
            **vars(_mean(biases)),
        )
        return Tried(trial, hit_rate, all(map(limits.hold_for, biases)))

    def _candidates_for(self, setting: Setting) -> list[ScoredCandidates]:
        """Only those of the latest engine and age limit are kept."""
        key = setting.engine, setting.max_age
        if key not in self._candidates:
            self._candidates = {key: []}
            others = OTHER_SOURCES // len(self._fits)
            with outer_stage("Trying a setting", len(self._fits)) as advance:
                for fit, constraints in zip(self._fits, self._constraints, strict=True):
                    sample = sample_with(constraints, fit.asked, others, self._biases)
                    self._candidates[key].append(
                        scored_candidates(constraints, setting, self._biases, sample)
                    )
                    advance(1)
        return self._candidates[key]


def _limit_kept_by(crowding: Estimate) -> float:
    """Other clicks would give another figure, so a limit is kept only with a standard error to spare."""
    return math.ceil(100 * (crowding.value + crowding.standard_error) - 1e-9) / 100


def _mean(biases: list[Bias]) -> Bias:
    by_metric = zip(*map(astuple, biases), strict=True)
    return Bias(*(None if None in values else float(np.mean(values)) for values in by_metric))
