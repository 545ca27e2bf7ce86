"""Carry out a design: measure its groups, test their differences, hold them to rules, and see what moved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.common.progress import outer_stage
from itemgraph.common.workers import Workers
from itemgraph.comparison import inference, measuring
from itemgraph.comparison.groups import Design, Group, thinned
from itemgraph.comparison.inference import Estimate
from itemgraph.comparison.measuring import ENGINE_METRICS, READER_METRICS, SHARES, Measurer
from itemgraph.comparison.results import (
    Change,
    GroupDifference,
    GroupMetric,
    GroupRow,
    Mover,
    Movers,
    lasting_changes,
)
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.intervals import ALPHA
from itemgraph.evaluation.requirements import Requirement
from itemgraph.evaluation.results import RuleCheck
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.titles import titles_of
from itemgraph.logs.ids import as_text, locate
from itemgraph.logs.log import Log

MOST_SIZE_RATIO = 1.1
MOST_LENGTH_RATIO = 2
MOVERS_EACH_WAY = 5


class MeasuredDesign:
    """The measured groups of a design, and the rows of their `differences`, `trends` and `shifts`.

    `weight` is the one weighting of shares that rules go by, or None for both.
    """

    def __init__(self, design: Design, measurer: Measurer, weight: str | None, workers: Workers) -> None:
        self._design = design
        self._measurer = measurer
        self._weight = weight
        self._reached: dict[Group, int] = {}
        self._items: dict[Group, dict[str, Any]] = {}
        self._estimates: dict[Group, Estimate] = {}
        self._has_trend = len(design.periods) >= inference.LEAST_PERIODS_OF_A_TREND
        self._measure(workers)

        # Two segments are each other's rest. Their second pair mirrors the first, and is no new test.
        self._pairs = design.pairs[:1] if len(design.groups) == 2 else design.pairs
        self.differences: list[GroupDifference] = []
        self.trends: list[GroupDifference] = []
        self.shifts: list[GroupDifference] = []
        if design.pairs:
            self._test()

    @property
    def pairs(self) -> list[tuple[Group, Group]]:
        """The groups to show side by side: each pair or, in a series, the last period and the first."""
        periods = list(self._design.periods)
        return [(periods[-1], periods[0])] if periods else self._pairs

    def check(self, rule: Requirement, column: str | None) -> RuleCheck:
        """Against every difference or, in a series, the latest step and the shift or else the trend."""
        prefix = f"{column} = " if column else ""
        rows = [(row, f"{prefix}{row.group} against {row.versus}") for row in self.differences]
        if self._design.periods:
            shifts, trends = lasting_changes(self.shifts, self.trends, self._weight)
            rows = [(row, where) for row, where in rows if row.group == self.pairs[0][0].name]
            rows += [(row, f"the shift in the period from {row.group}") for row in shifts]
            rows += [(row, "the trend") for row in trends]
        figure = rule.engine, rule.k, rule.metric
        changes = [
            (one, where) for row, where in rows if row.figure == figure for one in row.changes(self._weight)
        ]
        if not changes:
            return RuleCheck(rule.rule, None, False, "there is no difference to judge it by")
        upwards = 1 if rule.relation.startswith("<") else -1
        worst, where = max(changes, key=lambda one: (breaks(one[0], rule), upwards * one[0].value))
        weighting = f", by {worst.weight}" if worst.weight else ""
        chance = "" if worst.clear else ", not clear"
        reason = f"{where}{weighting}, 95% interval {worst.low:.3g} to {worst.high:.3g}{chance}"
        return RuleCheck(rule.rule, worst.value, not breaks(worst, rule), reason)

    def mismatches(self, has_one_clock: bool) -> Iterator[str]:
        """A sentence for each two groups that are still unlike in size, or in how long they were active."""
        for pair in self._pairs:
            small, large = sorted(pair, key=lambda group: self._reached[group])
            if self._reached[large] > MOST_SIZE_RATIO * self._reached[small]:
                yield (
                    f"A few busy users keep “{large.name}” from being thinned to the size of “{small.name}”, "
                    "so size may explain a difference. See --max-events."
                )
            short, long = sorted(pair, key=lambda group: group.size.busy_ticks)
            if has_one_clock and long.size.busy_ticks > MOST_LENGTH_RATIO * short.size.busy_ticks:
                yield (
                    f"The events of “{short.name}” crowd into under half the time of those of “{long.name}”. "
                    "Where items come and go, that alone moves every figure but effective items."
                )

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
                compared_at=self._reached.get(group),
                reason=self._design.not_compared.get(group.name),
            )
            for group in self._design.groups
        ]

    def metrics(self) -> list[GroupMetric]:
        versus_of: dict[Group, str | None] = dict.fromkeys(self._design.periods)
        for group, versus in () if self._design.periods else self._pairs:
            versus_of[group] = versus.name
            versus_of[versus] = group.name
        return [
            GroupMetric(
                group=group.name,
                versus=name,
                transitions=self._reached[group],
                **self._items[group],
                **fields,
            )
            for group, name in versus_of.items()
            for _, fields in self._fields(self._estimates[group])
        ]

    def _measure(self, workers: Workers) -> None:
        sizes = self._design.sizes
        # A period that takes half of its variance from its neighbours needs half as many splits.
        splits = (measuring.SPLITS + 1) // 2 if self._has_trend else measuring.SPLITS
        with outer_stage("Measuring groups", len(sizes) * (1 + 2 * splits)) as advance:
            for group, transitions in sizes.items():
                log, self._reached[group] = thinned(group, transitions, self._measurer.seed, workers)
                items_with_half = 1 + int(np.searchsorted(np.cumsum(log.views), log.events / 2))
                self._items[group] = {"items": len(log.ids), "items_with_half": items_with_half}
                self._estimates[group] = self._measurer.estimate(log, splits, workers, advance)
        if self._has_trend:
            self._estimates = dict(zip(sizes, inference.moderated([*self._estimates.values()]), strict=True))

    def _test(self) -> None:
        pairs = self._design.pairs
        steps = [inference.difference(self._estimates[one], self._estimates[other]) for one, other in pairs]
        p_values = [step.p_value for step in steps[: len(self._pairs)]]
        if self._has_trend:
            periods = [self._estimates[period] for period in self._design.periods]
            times = list(self._design.periods.values())
            trend = inference.trend(periods, times)
            is_of_readers = np.array([figure.engine == READERS for figure in self._measurer.figures])
            shift, places, looks_like_one = inference.shift(periods, times, is_of_readers)
            p_values += [trend.p_value, np.where(looks_like_one, shift.p_value, np.nan)]
        clear = inference.holm_corrected(np.array(p_values)) <= ALPHA

        for number, (group, versus) in enumerate(pairs):
            for _, fields in self._fields(steps[number], clear[number % len(self._pairs)]):
                self.differences.append(GroupDifference(group=group.name, versus=versus.name, **fields))
        if self._has_trend:
            names = [period.name for period in self._design.periods]
            for _, fields in self._fields(trend, clear[-2]):
                self.trends.append(GroupDifference(group=names[-1], versus=names[0], **fields))
            for figure, fields in self._fields(shift, clear[-1]):
                self.shifts.append(GroupDifference(group=names[places[figure]], versus=names[0], **fields))

    def _fields(
        self, estimate: Estimate, clear: np.ndarray | None = None
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """The number of each figure that has a value, and its row's fields. Readers have a row at every k."""
        low = estimate.value - estimate.margin
        high = estimate.value + estimate.margin
        columns = {"value": estimate.value, "low": low, "high": high}
        if clear is None:
            columns["low"] = np.maximum(low, 0)  # No metric is negative.
        else:
            columns["clear"] = clear

        for number, (engine, cutoff, metric) in enumerate(self._measurer.figures):
            asked = 1 if self._weight == "traffic" and metric in SHARES else 0
            fields = {name: column[number, asked].item() for name, column in columns.items()}
            if metric in SHARES:
                for name, column in columns.items():
                    fields["as_seen" if name == "value" else f"as_seen_{name}"] = column[number, 1].item()
            if not np.isnan(fields["value"]):
                for k in [cutoff] if cutoff else self._measurer.cutoffs:
                    yield number, {"engine": engine, "k": k, "metric": metric, **fields}


def parse_rule(text: str, engines: Sequence[str], cutoffs: Sequence[int]) -> Requirement:
    """Check a rule against what the comparison will measure, before it starts."""
    metrics_of = {READERS: READER_METRICS} | dict.fromkeys(engines, ENGINE_METRICS)
    rule = Requirement.parse(text, metrics_of)
    return replace(rule, k=cutoffs[0]) if rule.engine == READERS else rule.at_one_of(cutoffs)


def breaks(change: Change, rule: Requirement) -> bool:
    """Its whole interval must lie beyond the bound. One that is not clear may also be no change at all."""
    possible = [change.low, change.high] if change.clear else [change.low, change.high, 0]
    return not any(map(rule.holds, possible))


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
    return Movers(
        group.name,
        versus.name,
        _most_moved(items, versus_items, titles),
        _most_moved(own_categories, versus_categories, None),
    )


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


def _most_moved(shares: pd.Series, versus_shares: pd.Series, titles: pd.DataFrame | None) -> list[Mover]:
    table = pd.concat({"share": shares, "versus_share": versus_shares}, axis=1).fillna(0)
    change = table["share"] - table["versus_share"]
    gains = change[change > 0].nlargest(MOVERS_EACH_WAY)
    losses = change[change < 0].nsmallest(MOVERS_EACH_WAY)[::-1]
    table = table.loc[[*gains.index, *losses.index]]
    title_of = titles_of(list(table.index), titles)
    return [Mover(name, share, versus, title_of.get(name)) for name, share, versus in table.itertuples()]
