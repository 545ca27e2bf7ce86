"""A comparison's figures as readers meet them, and the words for them."""

from dataclasses import dataclass

from itemgraph.comparison.groups import REST
from itemgraph.comparison.measuring import READER_METRICS
from itemgraph.comparison.results import Comparison, GroupDifference, GroupMetric
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.report.scores import Score, engine_name
from itemgraph.report.text import shorten

ALL_METRICS = METRICS | READER_METRICS
NAME_WIDTH = 40
MINUS = "\N{MINUS SIGN}"


@dataclass(frozen=True)
class Pair:
    """Two groups, by name."""

    group: str
    versus: str

    def __str__(self) -> str:
        return f"{group_name(self.group)} against {group_name(self.versus)}"


class Lookup:
    """Looks a comparison's rows up. Readers' rows are the same at every cut-off, so one of each is kept."""

    def __init__(self, record: Comparison) -> None:
        self.record = record
        self.is_series = record.kind == "every"
        self.cutoffs: list[int] = record.settings["k"]
        self.k = self.cutoffs[-1]
        self.pairs: list[Pair] = []
        for row in record.differences:
            if pair_of(row) not in self.pairs and Pair(row.versus, row.group) not in self.pairs:
                self.pairs.append(pair_of(row))
        self.differences = [
            row for row in record.differences if pair_of(row) in self.pairs and self._counts(row)
        ]
        self.trends = [row for row in record.trends if self._counts(row)]
        self._levels = {(row.group, row.versus, row.engine, row.k, row.metric): row for row in record.metrics}

    def level(self, group: str, versus: str, engine: str, k: int, metric: str) -> GroupMetric | None:
        return self._levels.get((group, None if self.is_series else versus, engine, k, metric))

    def levels(self, row: GroupDifference) -> tuple[GroupMetric, GroupMetric]:
        """The two values behind a difference: that of `group`, and that of `versus`."""
        own = self.level(row.group, row.versus, row.engine, row.k, row.metric)
        other = self.level(row.versus, row.group, row.engine, row.k, row.metric)
        assert own is not None and other is not None
        return own, other

    def metrics_of(self, engines: list[str]) -> list[str]:
        return list(dict.fromkeys(row.metric for row in self.differences if row.engine in engines))

    def engine_name(self, engine: str) -> str:
        about = self.record.engines.get(engine)
        return engine_name(engine, about.family if about else None)

    def _counts(self, row: GroupDifference) -> bool:
        return row.engine != READERS or row.k == self.k


def pair_of(row: GroupDifference) -> Pair:
    return Pair(row.group, row.versus)


def group_name(group: str) -> str:
    return "the rest" if group == REST else shorten(group, NAME_WIDTH)


def as_seen(row: GroupDifference | GroupMetric) -> Score:
    """A share as readers meet it, with each source weighing its views. Any other metric as it is."""
    return Score.of(row, by_views=True)


def is_clear_as_seen(row: GroupDifference) -> bool:
    return row.is_clear(by_views=True)


def unsigned(value: float, metric: str) -> str:
    return f"{value:.{ALL_METRICS[metric].decimals}f}"


def signed(value: float, metric: str) -> str:
    """
    >>> signed(0.0421, "widening"), signed(-1e-9, "widening")
    ('+0.042', '0.000')
    """
    digits = unsigned(abs(value), metric)
    if not float(digits):
        return digits
    return f"+{digits}" if value > 0 else f"{MINUS}{digits}"


def interval(score: Score, metric: str) -> str:
    return f"{signed(score.low, metric)} to {signed(score.high, metric)}"
