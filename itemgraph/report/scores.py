"""A result's figures by engine, cut-off and metric; which differ clearly; and the engines' names in words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from itemgraph.common.words import listed
from itemgraph.evaluation.evaluator import REFERENCES
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.result_rows import Difference, MetricRow
from itemgraph.evaluation.results import Audit, ScoredRun
from itemgraph.report.document import Cell
from itemgraph.report.text import DASH, MISSING, percent, shorten
from itemgraph.similarity.engines import OWN

Data = Mapping[str, Any]

HIT_RATE = "hit_rate"
MOST_NAMED = 4
NAME_WIDTH = 40

_SPELLINGS = {
    "user_item_cosine": "User-item cosine",
    "common_neighbors": "Common neighbours",
    "adamic_adar": "Adamic-Adar",
    "rp3beta": "RP3beta",
}


class Verdict(Enum):
    """How one figure stands to another."""

    MORE = 1
    UNCLEAR = 0
    LESS = -1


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
    """Looks up a result's `metrics` and paired differences. `by_views` gives shares as readers meet them.

    Attributes:
        k: the longest cut-off, of which the answer speaks.
    """

    def __init__(self, run: ScoredRun, by_views: bool = False) -> None:
        self._by_views = by_views
        self._rows = {(row.engine, row.k, row.metric): row for row in run.metrics}
        differences = [*(run.accuracy.differences if run.accuracy else [])]
        differences += run.comparisons if isinstance(run, Audit) else []
        self._differences = {(row.engine, row.versus, row.k, row.metric): row for row in differences}
        self.families = {name: about.family for name, about in run.engines.items()}
        self.engines = list(self.families)
        self.nodes = run.nodes
        self.references = [name for name in REFERENCES if any(row.engine == name for row in run.metrics)]
        self.cutoffs = sorted({row.k for row in run.metrics})
        self.k = max(self.cutoffs, default=1)
        self.metrics = list(dict.fromkeys(row.metric for row in run.metrics))

    def get(self, engine: str, k: int, metric: str) -> Score | None:
        row = self._rows.get((engine, k, metric))
        return None if row is None or row.value is None else Score.of(row, self._by_views)

    def values(self, k: int, metric: str) -> dict[str, float]:
        """Of the engines that have this metric."""
        return {engine: score.value for engine in self.engines if (score := self.get(engine, k, metric))}

    def reason(self, engine: str, k: int, metric: str) -> str | None:
        row = self._rows.get((engine, k, metric))
        return row.reason if row else None

    def cell(self, engine: str, k: int, metric: str) -> Cell:
        """Blank where the metric does not apply, and "n/a" where it is undefined."""
        score = self.get(engine, k, metric)
        decimals = METRICS[metric].decimals
        if score is None:
            return Cell(MISSING if (engine, k, metric) in self._rows else "")
        low = f"{score.low:,.{decimals}f}"
        high = f"{score.high:,.{decimals}f}"
        return Cell(f"{score.value:,.{decimals}f}", f"{low}{DASH}{high}" if low != high else "")

    def gap(self, engine: str, versus: str, k: int, metric: str) -> Score | None:
        """One engine's metric less another's, with its paired interval."""
        if row := self._differences.get((engine, versus, k, metric)):
            return Score.of(row, self._by_views)
        if row := self._differences.get((versus, engine, k, metric)):
            other_way = Score.of(row, self._by_views)
            return Score(-other_way.value, -other_way.high, -other_way.low)
        return None

    def against(self, engine: str, versus: str, k: int, metric: str) -> Verdict:
        """On a large log nearly any gap is more than chance, so shares that read alike do not differ."""
        row = self._differences.get((engine, versus, k, metric)) or self._differences.get(
            (versus, engine, k, metric)
        )
        gap = self.gap(engine, versus, k, metric)
        if row is None or gap is None or not row.is_clear(self._by_views):
            return Verdict.UNCLEAR
        one = self.get(engine, k, metric)
        other = self.get(versus, k, metric)
        if not METRICS[metric].is_on_clicks and one and other and percent(one.value) == percent(other.value):
            return Verdict.UNCLEAR
        return Verdict.MORE if gap.value > 0 else Verdict.LESS

    def ranked(self) -> dict[str, float]:
        """The hit rates of the longest lists, from the highest."""
        return dict(sorted(self.values(self.k, HIT_RATE).items(), key=lambda pair: -pair[1]))

    def leaders(self) -> list[str]:
        """The engines that no other clearly beats, from the highest hit rate."""
        ranked = self.ranked()
        return [
            engine
            for engine in ranked
            if all(self.against(other, engine, self.k, HIT_RATE) != Verdict.MORE for other in ranked)
        ]

    def name(self, engine: str) -> str:
        return engine_name(engine, self.families.get(engine))

    def names(self, engines: Collection[str], joint: str = "and") -> str:
        """A few engines by name, and many by their number."""
        if len(engines) == len(self.engines) > 2:
            return "every engine"
        if len(engines) > MOST_NAMED:
            return f"{len(engines)} of the {len(self.engines)} engines"
        return listed([shorten(self.name(engine), NAME_WIDTH) for engine in engines], joint)

    def who(self, engines: Collection[str], verb: str) -> str:
        """A sentence's start: "Cosine keeps", "9 of the 14 engines keep", "Every engine keeps"."""
        singular = f"{verb}s"
        if len(engines) == len(self.engines) > 2:
            return f"Every engine {singular}"
        return f"{self.names(engines)} {singular if len(engines) == 1 else verb}"
