"""Settings, tried on the validation span."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np

from itemgraph.common.options import plain
from itemgraph.common.sampling import Sample, sample_by_size
from itemgraph.evaluation.backtest import Backtest, Fit
from itemgraph.evaluation.metrics.next_click import MISS
from itemgraph.serving.candidates import ScoredCandidates, scored_candidates
from itemgraph.serving.full_lists import select
from itemgraph.serving.limits import WIDENING, Bias, Setting
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.engines import Engine
from itemgraph.tuning.results import Trial

MOST_SOURCES = 6000  # In all windows together. Beyond this, a sample of the sources is priced.
FEWEST_SOURCES = 1000  # In each.


class Trials:
    """Tries each setting once, and keeps the outcome in `made`. Lists leave room to move the `biases`."""

    def __init__(self, validation: Backtest, constraints: Constraints, biases: set[str]) -> None:
        self._windows = []
        for fit in validation.fits():
            most_sources = max(MOST_SOURCES // validation.refits, FEWEST_SOURCES)
            if WIDENING in biases:  # It cannot be told from a sample.
                most_sources = len(fit.evidence.graph)
            self._windows.append(_Window.of(fit, constraints.as_of(fit.evidence), most_sources))
        self._biases = biases
        self._within_limits: set[Setting] = set()
        self.made: dict[Setting, Trial] = {}

    def of(self, setting: Setting) -> Trial:
        if setting not in self.made:
            self.made[setting] = self._tried(setting)
        return self.made[setting]

    def keeps_its_limits(self, setting: Setting) -> bool:
        """Whether it does so in every window."""
        self.of(setting)
        return setting in self._within_limits

    def _tried(self, setting: Setting) -> Trial:
        hits, biases = zip(*(window.judge(setting, self._biases) for window in self._windows), strict=True)
        limits = setting.limits
        if all(map(limits.hold_for, biases)):
            self._within_limits.add(setting)
        clicks = sum(window.click_weights.sum() for window in self._windows)
        return Trial(
            engine=setting.engine.name,
            max_popularity=limits.max_popularity,
            max_confirmation=limits.max_confirmation,
            min_widening=limits.min_widening,
            max_age=None if setting.max_age is None else str(plain(setting.max_age)),
            hit_rate=round(sum(hits) / (clicks or 1), 12),
            **vars(_mean(biases)),
        )


@dataclass(eq=False)
class _Window:
    """One refit of the validation span, with the menus that it made last."""

    fit: Fit
    constraints: Constraints
    sample: Sample
    click_weights: np.ndarray
    menus: dict[tuple[Engine, Any], ScoredCandidates] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: Fit, constraints: Constraints, most_sources: int) -> _Window:
        graph = fit.evidence.graph
        source = fit.clicks.places_in(graph.ids)[fit.clicks.source]
        clicks = np.bincount(source[source >= 0], minlength=len(graph))
        # A source matters to the hit rate by its clicks, and to the two weightings of bias.
        sizes = 2 * clicks / max(clicks.sum(), 1) + graph.views / graph.views.sum() + 1 / len(graph)
        sample = sample_by_size(sizes, most_sources)
        # A click weighs as much as its source stands for. The last weight is for the default list.
        weights = np.append(np.zeros(len(graph)), 1)
        weights[sample.positions] = sample.stands_for
        return cls(fit, constraints, sample, weights[source])

    def judge(self, setting: Setting, biases: set[str]) -> tuple[float, Bias]:
        """The hits, and the bias."""
        key = setting.engine, setting.max_age
        if key not in self.menus:
            self.menus.clear()
            self.menus[key] = scored_candidates(self.constraints, setting, biases, self.sample)
        lists = select(self.menus[key], setting.limits)
        is_hit = self.fit.ranks(lists.lists) > MISS
        is_sampled = len(self.sample.positions) < self.constraints.inventory.nodes
        bias = replace(lists.bias, widening=None) if is_sampled else lists.bias
        return float(self.click_weights[is_hit].sum()), bias


def _mean(biases: tuple[Bias, ...]) -> Bias:
    by_metric = zip(*map(astuple, biases), strict=True)
    return Bias(*(None if None in values else float(np.mean(values)) for values in by_metric))
