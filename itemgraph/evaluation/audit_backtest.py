"""An audit's test of next clicks: its engines and outside lists, beside what is popular and `markov`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from itemgraph.evaluation.accuracy import judge
from itemgraph.evaluation.backtest import Backtest, Fit
from itemgraph.evaluation.result_rows import MetricRow
from itemgraph.evaluation.results import Accuracy
from itemgraph.similarity.engines import ENGINES, SEQUENCE, Engine
from itemgraph.similarity.half_life import half_life_in_words
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.options import ListOptions
from itemgraph.similarity.ranking import Ranker

MOST_POPULAR = ENGINES["most_popular"]
TRENDING = ENGINES["trending"]
# The cheapest sequence engine. That family often finds far more clicks than the paper's two do.
CHALLENGER = ENGINES["markov"]


@dataclass(frozen=True, eq=False)
class AuditBacktest:
    """A backtest with an audit's options.

    Attributes:
        known_sources_only: `most_popular` has no list after an item that it has not seen.
    """

    backtest: Backtest
    cutoffs: Sequence[int]
    shaping: ListOptions
    seed: int
    known_sources_only: bool = False

    def run(self, engines: Sequence[Engine], own: Mapping[str, Lists]) -> tuple[list[MetricRow], Accuracy]:
        """The rows of the engines, the `own` lists as they are, both baselines and the challenger."""
        backtest = self.backtest
        plain = ListOptions(ties=self.shaping.ties)
        fitted = {engine: backtest.fitted(engine) for engine in {*engines, MOST_POPULAR, TRENDING}}
        shaped = {engine.name: fitted[engine] for engine in engines}
        taken = [*shaped, *own]

        def free_name(engine: Engine) -> str:
            return f"{engine.name} (baseline)" if engine.name in taken else engine.name

        baselines = {}
        for baseline in (MOST_POPULAR, TRENDING):
            is_audited = baseline in engines and self.shaping == plain
            baselines[baseline.name if is_audited else free_name(baseline)] = fitted[baseline]
        added = {name: baseline for name, baseline in baselines.items() if name not in shaped}
        challenger = None
        if not any(engine.family == SEQUENCE for engine in engines):
            challenger = free_name(CHALLENGER)
            shaped[challenger] = CHALLENGER

        outcome = backtest.run(
            lambda fit: self._ranks(fit, shaped, self.shaping) | self._ranks(fit, added, plain), own
        )
        rows, accuracy = judge(outcome, self.cutoffs, self.seed)
        better = max(baselines, key=lambda name: outcome.hit_rate(name, max(self.cutoffs)))
        half_life = half_life_in_words(fitted[TRENDING].parameters["half_life"], backtest.evidence)
        return rows, replace(accuracy, baseline=better, half_life=half_life, challenger=challenger)

    def _ranks(self, fit: Fit, engines: Mapping[str, Engine], shaping: ListOptions) -> dict[str, np.ndarray]:
        ranker = Ranker(fit.evidence, max(self.cutoffs), shaping, self.seed)
        made = ranker.each([*engines.values()], fit.asked)
        ranks = {}
        for (name, engine), lists in zip(engines.items(), made, strict=True):
            without_default = self.known_sources_only and engine.build is MOST_POPULAR.build
            ranks[name] = fit.ranks(replace(lists, default=None) if without_default else lists)
        return ranks
