"""A comparison's figures, and the words for them."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from itemgraph.comparison.groups import REST
from itemgraph.comparison.results import Change, Comparison, GroupDifference
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.report.scores import Score, engine_name
from itemgraph.report.text import shorten

NAME_WIDTH = 40
MINUS = "\N{MINUS SIGN}"


class Words(NamedTuple):
    """What a metric is called, what a higher value says (or a lower, with "less"), and what it means."""

    name: str
    says: str
    meaning: str
    decimals: int = 3

    @property
    def label(self) -> str:
        return self.name[0].upper() + self.name[1:]


# In the order of the findings.
WORDS = {
    "effective_items": Words(
        "effective items",
        "Readers spread more widely over the items.",
        "Over how many items readers spread at one time: one over the chance that two click the same.",
        decimals=1,
    ),
    "confirmation": Words(
        "confirmation", "The next item is more often in the page's category.", METRICS["confirmation"].meaning
    ),
    "categories_per_reader": Words(
        "number of categories",
        "Each reader ranges more widely.",
        "How many categories a reader visits in a fixed number of successive views.",
        decimals=2,
    ),
    "homogenisation": Words(
        "homogenisation",
        "Readers have more in common.",
        "The items that two readers share, over those that either saw (the Jaccard index), in a fixed number "
        "of successive views each. After Chaney, Stewart and Engelhardt.",
        decimals=4,
    ),
    "widening": Words("widening", "The lists hold more of the catalogue.", METRICS["widening"].meaning),
    "popularity_influence": Words(
        "popularity influence",
        "The most viewed fifth of the items gets more.",
        METRICS["popularity_influence"].meaning,
    ),
    "view_gini": Words(
        "Gini of views",
        "Items differ more in their views.",
        "How unequally the viewed items share the views, from 0 to 1. Rarely viewed items raise it.",
    ),
}


class Lookup:
    """Looks a comparison's rows up. Readers' rows are the same at every cut-off, so one of each is kept.

    Attributes:
        weight: the one weighting of shares that was asked for, if any.
        pairs: the differences of each two groups, without those that mirror others.
    """

    def __init__(self, record: Comparison) -> None:
        self.record = record
        self.is_series = record.kind == "every"
        self.weight: str | None = record.settings["weight"]
        self.k: int = record.settings["k"][-1]
        self.trends = self._once(record.trends)
        self.shifts = self._once(record.shifts)
        self.pairs: dict[tuple[str, str], list[GroupDifference]] = {}
        for pair, rows in groupby(self._once(record.differences), lambda row: (row.group, row.versus)):
            if pair[::-1] not in self.pairs:
                self.pairs[pair] = list(rows)
        self.differences = [row for rows in self.pairs.values() for row in rows]
        self._levels = {(row.group, row.versus, row.engine, row.k, row.metric): row for row in record.metrics}

    def stated(self, row: GroupDifference) -> Change:
        return row.stated(self.weight)

    def series(self, figure: tuple[str, int, str], weight: str | None) -> dict[str, Score]:
        """A figure in each period that has it."""
        rows = (self._levels.get((group.group, None, *figure)) for group in self.record.groups)
        return {row.group: Score.of(row, by_views=weight != "items") for row in rows if row}

    def levels(self, row: GroupDifference) -> tuple[float, float]:
        """The two values behind a stated difference: that of `versus`, and that of `group`."""
        by_views = self.stated(row).weight != "items"
        versus, group = (
            Score.of(self._levels[one, None if self.is_series else other, *row.figure], by_views).value
            for one, other in ((row.versus, row.group), (row.group, row.versus))
        )
        return versus, group

    def metrics_of(self, engines: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(row.metric for row in self.differences if row.engine in engines))

    def engine_name(self, engine: str) -> str:
        about = self.record.engines.get(engine)
        return engine_name(engine, about.family if about else None)

    def whose(self, row: GroupDifference) -> str:
        return "readers" if row.engine == READERS else f"{self.engine_name(row.engine)} at k = {row.k}"

    def group_name(self, group: str) -> str:
        """A segment's value comes with its column, since `29` alone says nothing."""
        if group == REST:
            return "the rest"
        column = self.record.settings["by"]
        name = shorten(group, NAME_WIDTH)
        return f"{shorten(column, NAME_WIDTH)} = {name}" if column else name

    def _once(self, rows: list[GroupDifference]) -> list[GroupDifference]:
        return [row for row in rows if row.engine != READERS or row.k == self.k]


def unsigned(value: float, metric: str) -> str:
    return f"{value:,.{WORDS[metric].decimals}f}"


def signed(value: float, metric: str) -> str:
    """
    >>> signed(0.0421, "widening"), signed(-1e-9, "widening")
    ('+0.042', '0.000')
    """
    digits = unsigned(abs(value), metric)
    if digits == unsigned(0, metric):
        return digits
    return f"+{digits}" if value > 0 else f"{MINUS}{digits}"
