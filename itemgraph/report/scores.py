"""A way to look a result's values up, by engine, cut-off and metric."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from itemgraph.evaluation.evaluator import REFERENCES
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.result_rows import Difference, MetricRow
from itemgraph.evaluation.results import ScoredRun
from itemgraph.report.document import Cell
from itemgraph.report.text import DASH, MISSING
from itemgraph.similarity.engines import OWN

Data = Mapping[str, Any]

_SPELLINGS = {
    "user_item_cosine": "User-item cosine",
    "common_neighbors": "Common neighbours",
    "adamic_adar": "Adamic-Adar",
    "rp3beta": "RP3beta",
}


@dataclass(frozen=True)
class Score:
    """A value with its 95% interval, which is the value itself where sampling plays no part."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, row: MetricRow | Difference, by_views: bool = False) -> "Score":
        """That of a row which has a value. With `by_views`, a share is given as readers meet it."""
        if by_views and row.as_seen is not None:
            return cls._within(row.as_seen, row.as_seen_low, row.as_seen_high)
        assert row.value is not None
        return cls._within(row.value, row.low, row.high)

    @classmethod
    def _within(cls, value: float, low: float | None, high: float | None) -> "Score":
        return cls(value, value if low is None else low, value if high is None else high)


def engine_name(engine: str, family: str | None) -> str:
    """Our engines get their names in words; a user's keep the name that the user gave."""
    if family == OWN:
        return engine
    return _SPELLINGS.get(engine, engine.replace("_", " ").capitalize())


class Scores:
    """The rows of an audit's `metrics`, by engine, cut-off and metric. `by_views` gives shares `as_seen`."""

    def __init__(self, run: ScoredRun, by_views: bool = False) -> None:
        self._by_views = by_views
        self._rows = {(row.engine, row.k, row.metric): row for row in run.metrics}
        self.families = {name: about.family for name, about in run.engines.items()}
        self.engines = list(self.families)
        self.nodes = run.nodes
        self.references = [name for name in REFERENCES if any(row.engine == name for row in run.metrics)]
        self.baseline = run.accuracy.baseline if run.accuracy else None
        self.challenger = run.accuracy.challenger if run.accuracy else None
        self.cutoffs = sorted({row.k for row in run.metrics})
        self.metrics = list(dict.fromkeys(row.metric for row in run.metrics))

    def name(self, engine: str) -> str:
        return engine_name(engine, self.families.get(engine))

    def get(self, engine: str, k: int, name: str) -> Score | None:
        return self._score(engine, k, name, self._by_views)

    def as_seen(self, engine: str, k: int, name: str) -> Score | None:
        """A share as readers meet it. A metric that weighs no sources has only its one value."""
        return self._score(engine, k, name, by_views=True)

    def of_engines(self, k: int, name: str) -> dict[str, Score]:
        """The engines that have this metric."""
        return {engine: score for engine in self.engines if (score := self.get(engine, k, name))}

    def reason(self, engine: str, k: int, name: str) -> str | None:
        row = self._rows.get((engine, k, name))
        return row.reason if row else None

    def cell(self, engine: str, k: int, name: str) -> Cell:
        """Blank where the metric does not apply, and "n/a" where it is undefined."""
        score = self.get(engine, k, name)
        decimals = METRICS[name].decimals
        if score is None:
            return Cell(MISSING if (engine, k, name) in self._rows else "")
        low = f"{score.low:,.{decimals}f}"
        high = f"{score.high:,.{decimals}f}"
        return Cell(f"{score.value:,.{decimals}f}", f"{low}{DASH}{high}" if low != high else "")

    def _score(self, engine: str, k: int, name: str, by_views: bool) -> Score | None:
        row = self._rows.get((engine, k, name))
        return None if row is None or row.value is None else Score.of(row, by_views)
