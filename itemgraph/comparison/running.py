"""Carry out a design: thin and measure its groups, test their differences, and put these in rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.common.progress import outer_stage
from itemgraph.common.workers import Workers
from itemgraph.comparison.groups import Design, Group, thinned
from itemgraph.comparison.inference import LEAST_PERIODS_OF_A_TREND, clear_ones, difference, margin, trend
from itemgraph.comparison.measuring import (
    AS_SEEN,
    ENGINE_METRICS,
    READER_METRICS,
    SHARES,
    SPLITS,
    Estimate,
    Measurer,
    Quantity,
)
from itemgraph.comparison.results import GroupDifference, GroupMetric, GroupRow, Mover, Movers
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.intervals import ALPHA
from itemgraph.evaluation.requirements import Requirement
from itemgraph.evaluation.results import RuleCheck
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.titles import titles_of
from itemgraph.logs.ids import as_text, locate
from itemgraph.logs.log import Log

LEAST_VIEWS_PER_READER = 2
MOST_SIZE_RATIO = 1.1
MOST_LENGTH_RATIO = 2


@dataclass(frozen=True)
class _Measured:
    """`busy_ticks` is the length of time that holds the middle four fifths of the events."""

    transitions: int
    items: int
    items_with_half: int
    busy_ticks: int
    estimate: Estimate


def views_per_reader(design: Design) -> int:
    """A number of views that half the readers of every compared group reach."""
    groups = [group for contrast in design.contrasts for group in (contrast.group, contrast.versus)]
    return min((group.size.usual_views for group in groups), default=LEAST_VIEWS_PER_READER)


class MeasuredDesign:
    """The measured groups of a design, and their differences."""

    def __init__(self, design: Design, measurer: Measurer, workers: Workers) -> None:
        self._design = design
        self._measurer = measurer
        self._measured = _measure(design, measurer, workers)

        # Two segments are each other's rest. Their second contrast mirrors the first, and is no new test.
        self._differences: dict[tuple[Group, Group], Estimate] = {}
        for contrast in design.contrasts:
            pair = contrast.group, contrast.versus
            if pair[::-1] not in self._differences:
                self._differences[pair] = self._difference(*pair)
        self._trends = []
        if len(design.periods) >= LEAST_PERIODS_OF_A_TREND:
            estimates = [self._measured[period].estimate for period in design.periods]
            self._trends.append(trend(estimates, list(design.periods.values())))
        clear = clear_ones([*self._differences.values(), *self._trends])
        self._clear_differences = dict(zip(map(frozenset, self._differences), clear, strict=False))
        self._clear_trends = clear[len(self._differences) :]

    @property
    def pairs(self) -> list[tuple[Group, Group]]:
        """The groups to show side by side: each contrast's or, in a series, the last period and the first."""
        periods = list(self._design.periods)
        return [(periods[-1], periods[0])] if periods else list(self._differences)

    def for_rules(self) -> list[Estimate]:
        """What rules are held against: every difference or, in a series, the latest and the trend."""
        differences = [self._difference(one.group, one.versus) for one in self._design.contrasts]
        return [*differences[-1:], *self._trends] if self._design.periods else differences

    def mismatches(self, has_one_clock: bool) -> list[str]:
        """A sentence for each two groups that are still unlike in size, or in how long they were active."""
        sentences = []
        for pair in self._differences:
            small, large = sorted(pair, key=lambda group: self._measured[group].transitions)
            if self._measured[large].transitions > MOST_SIZE_RATIO * self._measured[small].transitions:
                sentences.append(
                    f"A few busy users keep “{large.name}” from being thinned to the size of “{small.name}”, "
                    "so size may explain a difference. See --max-events."
                )
            short, long = sorted(pair, key=lambda group: self._measured[group].busy_ticks)
            is_brief = self._measured[long].busy_ticks > MOST_LENGTH_RATIO * self._measured[short].busy_ticks
            if has_one_clock and is_brief:
                sentences.append(
                    f"The events of “{short.name}” crowd into under half the time of those of “{long.name}”. "
                    "Where items come and go, that alone makes readers look more alike."
                )
        return sentences

    def groups(self) -> list[GroupRow]:
        return [
            GroupRow(
                group=group.name,
                events=group.size.events,
                items=group.size.items,
                users=group.size.users,
                transitions=group.size.transitions,
                since=group.since,
                until=group.until,
                compared_at=self._measured[group].transitions if group in self._measured else None,
                reason=self._design.not_compared.get(group.name),
            )
            for group in self._design.groups
        ]

    def metrics(self) -> list[GroupMetric]:
        versus_of: dict[Group, str | None] = dict.fromkeys(self._design.periods)
        for group, versus in () if self._design.periods else self._differences:
            versus_of[group] = versus.name
            versus_of[versus] = group.name
        rows = []
        for group, versus_name in versus_of.items():
            measured = self._measured[group]
            size: dict[str, Any] = {
                "transitions": measured.transitions,
                "items": measured.items,
                "items_with_half": measured.items_with_half,
            }
            rows += [
                GroupMetric(group=group.name, versus=versus_name, **size, **fields)
                for fields in self._fields(measured.estimate)
            ]
        return rows

    def differences(self) -> list[GroupDifference]:
        rows = []
        for contrast in self._design.contrasts:
            pair = contrast.group, contrast.versus
            rows += self._rows(*pair, self._difference(*pair), self._clear_differences[frozenset(pair)])
        return rows

    def trends(self) -> list[GroupDifference]:
        if not self._trends:
            return []
        return self._rows(*self.pairs[0], self._trends[0], self._clear_trends[0])

    def _difference(self, group: Group, versus: Group) -> Estimate:
        return difference(self._measured[group].estimate, self._measured[versus].estimate)

    def _rows(
        self, group: Group, versus: Group, estimate: Estimate, clear: np.ndarray
    ) -> list[GroupDifference]:
        rows = self._fields(estimate, clear)
        return [GroupDifference(group=group.name, versus=versus.name, **fields) for fields in rows]

    def _fields(self, estimate: Estimate, clear: np.ndarray | None = None) -> Iterator[dict[str, Any]]:
        """A row's fields for each engine, cut-off and metric with a value. Readers have one at every k."""
        measurer = self._measurer
        margins = margin(estimate)

        def interval(place: int, value_name: str, prefix: str) -> dict[str, Any]:
            value = float(estimate.value[place])
            reach = float(margins[place])
            fields = {value_name: value, f"{prefix}low": value - reach, f"{prefix}high": value + reach}
            return fields if clear is None else fields | {f"{prefix}clear": bool(clear[place])}

        for place, quantity in enumerate(measurer.quantities):
            if quantity.weight not in (None, measurer.weight) or np.isnan(estimate.value[place]):
                continue
            fields = interval(place, "value", "")
            if quantity.weight:
                as_seen = measurer.quantities.index(quantity._replace(weight=AS_SEEN))
                fields |= interval(as_seen, "as_seen", "as_seen_")
            for k in [quantity.k] if quantity.k else measurer.cutoffs:
                yield {"engine": quantity.engine, "k": k, "metric": quantity.metric, **fields}


def _measure(design: Design, measurer: Measurer, workers: Workers) -> dict[Group, _Measured]:
    sizes = {group: one.transitions for one in design.contrasts for group in (one.versus, one.group)}
    measured = {}
    with outer_stage("Measuring groups", len(sizes) * (1 + 2 * SPLITS)) as advance:
        for group, transitions in sizes.items():
            log, reached = thinned(group, transitions, measurer.seed, workers)
            busy_ticks = log.moment(0.9, workers) - log.moment(0.1, workers) if log.clock else 0
            measured[group] = _Measured(
                transitions=reached,
                items=int(np.count_nonzero(log.views)),
                items_with_half=_items_with_half_of(log.views),
                busy_ticks=busy_ticks,
                estimate=measurer.estimate(log, workers, advance),
            )
    return measured


def _items_with_half_of(views: np.ndarray) -> int:
    """
    >>> _items_with_half_of(np.array([1, 3, 2, 2, 2]))
    2
    """
    so_far = np.cumsum(np.sort(views)[::-1])
    return 1 + int(np.searchsorted(so_far, so_far[-1] / 2))


MOVERS_EACH_WAY = 5


def movers(
    group: Group,
    versus: Group,
    graph: ItemGraph,
    categories: pd.DataFrame | None,
    titles: pd.DataFrame | None,
) -> Movers:
    """A share of the views does not depend on a group's size, so these are of all its events.

    Items are spelled as in `graph`. `categories` take the place of the log's own.
    """
    items, own_categories = _shares(group.view(), graph, categories)
    versus_items, versus_categories = _shares(versus.view(), graph, categories)
    moved_items = _most_moved(items, versus_items)
    title_of = titles_of(list(moved_items.index), titles)
    moved_categories = _most_moved(own_categories, versus_categories)
    return Movers(group.name, versus.name, _rows(moved_items, title_of), _rows(moved_categories, {}))


def _shares(log: Log, graph: ItemGraph, categories: pd.DataFrame | None) -> tuple[pd.Series, pd.Series]:
    """Each item's share of the views, and each category's. An item is split evenly among its categories."""
    items = pd.Series(log.views / log.events, as_text(graph.respelled(log.ids)).to_pandas())
    table = log.item_categories if categories is None else categories
    if table is None:
        return items, items[:0]
    item = pd.Series(locate(log.ids, table["item"]), table["category"])
    item = item[item >= 0]
    parts = items.to_numpy()[item] / item.map(item.value_counts())
    return items, parts.groupby(level=0).sum()


def _most_moved(shares: pd.Series, versus_shares: pd.Series) -> pd.DataFrame:
    table = pd.concat({"share": shares, "versus_share": versus_shares}, axis=1).fillna(0)
    change = table["share"] - table["versus_share"]
    gains = change[change > 0].nlargest(MOVERS_EACH_WAY)
    losses = change[change < 0].nsmallest(MOVERS_EACH_WAY)[::-1]
    return table.loc[[*gains.index, *losses.index]]


def _rows(table: pd.DataFrame, title_of: Mapping[str, str]) -> list[Mover]:
    return [Mover(name, share, versus, title_of.get(name)) for name, share, versus in table.itertuples()]


def parse_rule(text: str, engines: Sequence[str], cutoffs: Sequence[int]) -> Requirement:
    """Check a rule against what the comparison will measure, before it starts."""
    metrics_of = {READERS: (*SHARES, *READER_METRICS)} | dict.fromkeys(engines, ENGINE_METRICS)
    rule = Requirement.parse(text, metrics_of)
    return replace(rule, k=0) if rule.engine == READERS else rule.at_one_of(cutoffs)


def check_rules(
    rules: Sequence[Requirement], differences: Sequence[Estimate], measurer: Measurer
) -> list[RuleCheck]:
    """A rule is not met if a difference clearly breaks it, or if there is none to judge it by.

    Shares are judged as readers meet them, which is how the report and the terminal give them.
    The intervals are widened for the number of checks, so that chance alone fails under one run in twenty.
    """
    alpha = ALPHA / max(len(rules) * len(differences), 1)
    checks = []
    for rule in rules:
        weight = AS_SEEN if rule.metric in SHARES else None
        place = measurer.quantities.index(Quantity(rule.engine, rule.k or None, rule.metric, weight))
        judged = [one for one in differences if not np.isnan(one.value[place])]
        values = [float(one.value[place]) for one in judged]
        margins = [float(margin(one, alpha)[place]) for one in judged]
        could_hold = [
            rule.holds(value - reach) or rule.holds(value + reach)
            for value, reach in zip(values, margins, strict=True)
        ]
        worst = (max if rule.relation.startswith("<") else min)(values, default=None)
        checks.append(RuleCheck(rule.rule, worst, bool(judged) and all(could_hold)))
    return checks
