"""Whether one of an audit's figures is clearly more or less than another, so that a sentence may say so."""

from enum import Enum

from itemgraph.evaluation.results import Audit
from itemgraph.report.scores import Score, Scores
from itemgraph.report.text import percent

HIT_RATE = "hit_rate"


class Verdict(Enum):
    """How one figure stands to another, in the words that go between them."""

    MORE = "more than"
    UNCLEAR = "not clearly different from"
    LESS = "less than"


class Verdicts(Scores):
    """An audit's scores, as readers meet them unless `by_views` is off, and their paired differences."""

    def __init__(self, audit: Audit, by_views: bool = True) -> None:
        super().__init__(audit, by_views)
        differences = [*audit.comparisons, *(audit.accuracy.differences if audit.accuracy else [])]
        self._clear_gaps = {}
        for row in differences:
            if row.is_clear(by_views):
                gap = Score.of(row, by_views).value
                self._clear_gaps[row.engine, row.versus, row.k, row.metric] = gap
                self._clear_gaps[row.versus, row.engine, row.k, row.metric] = -gap

    def against(self, engine: str, versus: str, k: int, metric: str) -> Verdict:
        gap = self._clear_gaps.get((engine, versus, k, metric))
        if gap is None or (metric != HIT_RATE and self._read_alike(engine, versus, k, metric)):
            return Verdict.UNCLEAR
        return Verdict.MORE if gap > 0 else Verdict.LESS

    def those(self, verdict: Verdict, versus: str, k: int, metric: str) -> dict[str, float]:
        """The engines that get this verdict against `versus`, and their values."""
        values = self.values(k, metric).items()
        return {
            engine: value for engine, value in values if self.against(engine, versus, k, metric) == verdict
        }

    def values(self, k: int, metric: str) -> dict[str, float]:
        return {engine: score.value for engine, score in self.of_engines(k, metric).items()}

    @property
    def clear_reach(self) -> float:
        """The gap in widening that counts. It has no interval, but moves with the draw among ties."""
        return max(0.05, self.nodes**-0.5)

    def _read_alike(self, engine: str, versus: str, k: int, metric: str) -> bool:
        """On a large log nearly any gap is more than chance. One that is lost in rounding is no finding."""
        one = self.get(engine, k, metric)
        other = self.get(versus, k, metric)
        return one is not None and other is not None and percent(one.value) == percent(other.value)
