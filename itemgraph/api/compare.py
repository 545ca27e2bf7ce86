"""Compare segments, periods or two logs, without being misled by their sizes."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import fields
from typing import Any, cast

import pandas as pd

from itemgraph.api.engines import engine_infos, engines_of
from itemgraph.api.options import COMPARE
from itemgraph.api.provenance import provenance
from itemgraph.api.result import Result
from itemgraph.api.sources import opened, paths_in
from itemgraph.common.keywords import takes
from itemgraph.common.options import SeedOptions
from itemgraph.common.progress import outer_stage
from itemgraph.common.workers import Workers
from itemgraph.comparison.groups import Design, segments_of
from itemgraph.comparison.measuring import Measurer
from itemgraph.comparison.options import CompareOptions, GroupOptions
from itemgraph.comparison.periods import before_and_after, first_and_second, period_length, series_of
from itemgraph.comparison.results import Comparison, GroupDifference, GroupMetric, GroupRow
from itemgraph.comparison.running import MeasuredDesign, check_rules, movers, parse_rule, views_per_reader
from itemgraph.evaluation.results import LogFacts
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.titles import matched_titles
from itemgraph.logs.log import Log, has_dates
from itemgraph.logs.side_tables.titles import read_titles
from itemgraph.report.document import Document
from itemgraph.report.options import ReportOptions
from itemgraph.similarity.engines import PAPER
from itemgraph.similarity.options import ListOptions

_NEEDS_LOG = "A comparison"


class CompareResult(Result):
    """A comparison of groups."""

    record: Comparison
    table_files = ("metrics.csv", "differences.csv", "trends.csv")

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's size, and the size at which it was compared or the reason why it was not."""
        return _frame(GroupRow, self.record.groups)

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each group, engine, cut-off and metric, at the size at which the group was compared."""
        return _frame(GroupMetric, self.record.metrics).drop(columns="reason")

    @property
    def differences(self) -> pd.DataFrame:
        """Each metric of `group` less that of `versus`, its interval, and whether it is `clear`."""
        return _frame(GroupDifference, self.record.differences)

    @property
    def trends(self) -> pd.DataFrame:
        """In a series of four periods or more, how far each metric's fitted line rises over all of them."""
        return _frame(GroupDifference, self.record.trends)

    def tables(self) -> list[pd.DataFrame]:
        return [self.metrics, self.differences, self.trends]

    def document(self) -> Document:
        from itemgraph.report.comparison.sections import comparison_document

        return comparison_document(self.record)

    def __repr__(self) -> str:
        return f"<CompareResult of {len(self.record.groups):,} groups>"


@takes(*COMPARE)
def compare(source: Any, **options: Any) -> CompareResult:
    """Compare readers and engines between segments, periods or two logs, at equal size.

    Give one of `by`, `every`, `at` and `against`.

    Args:
        source: a log, or anything else that `read_log` takes.
    """
    grouping = GroupOptions.among(options)
    chosen = CompareOptions.among(options)
    shaping = ListOptions.among(options)
    engines = engines_of(chosen.engine or PAPER)
    rules = [parse_rule(rule, [engine.name for engine in engines], chosen.k) for rule in chosen.require]
    titles_source = ReportOptions.among(options).titles
    titles = read_titles(titles_source)
    if grouping.every is not None:
        period_length(grouping.every)  # A mistake in it should show before the long read.

    with ExitStack() as stack:
        first = stack.enter_context(opened(source, options, _NEEDS_LOG, by=grouping.by))
        titles = matched_titles(titles, first.graph)
        evidence = [first]
        if grouping.against:
            against = grouping.against[0] if len(grouping.against) == 1 else list(grouping.against)
            evidence.append(stack.enter_context(opened(against, options, _NEEDS_LOG)))
        logs = [one.log for one in evidence if one.log]
        with outer_stage("Finding the groups"):
            design = _design(logs, grouping, chosen.size, first.workers)
        seed = SeedOptions.among(options).seed
        categories = _derived_categories([one.graph for one in evidence])
        views = views_per_reader(design)
        measurer = Measurer(engines, chosen.k, chosen.weight, shaping, seed, views, categories)
        outcome = MeasuredDesign(design, measurer, first.workers)
        with outer_stage("Finding what moved"):
            moved = [
                movers(group, versus, first.graph, categories, titles) for group, versus in outcome.pairs
            ]

    has_one_clock = len(logs) == 1 or all(has_dates(log) for log in logs)
    record = Comparison(
        **provenance("compare", source, first.graph, options, COMPARE),
        kind=grouping.kind,
        second_log=cast(LogFacts, evidence[1].graph.log) if grouping.against else None,
        engines=engine_infos(engines, {}),
        groups=outcome.groups(),
        views_per_reader=measurer.views_per_reader,
        notes=design.notes + outcome.mismatches(has_one_clock),
        metrics=outcome.metrics(),
        differences=outcome.differences(),
        trends=outcome.trends(),
        movers=moved,
        requirements=check_rules(rules, outcome.for_rules(), measurer),
    )
    inputs = [path for one in evidence for path in one.graph.inputs]
    return CompareResult(record, inputs=[*inputs, *paths_in(titles_source)])


def _design(logs: Sequence[Log], grouping: GroupOptions, size: int, workers: Workers) -> Design:
    if grouping.by is not None:
        return segments_of(logs[0], grouping.by, size, workers)
    if grouping.every is not None:
        return series_of(logs[0], period_length(grouping.every), size, workers)
    if grouping.at is not None:
        return before_and_after(logs[0], grouping.at, size, workers)
    return first_and_second(logs[0], logs[1], size, workers)


def _derived_categories(graphs: Sequence[ItemGraph]) -> pd.DataFrame | None:
    """The categories that came from the logs' own communities or paths. The first log's have precedence."""
    tables = [graph.item_categories for graph in graphs if "categories_from" in graph.log]
    return pd.concat(tables).drop_duplicates("item", ignore_index=True) if tables else None


def _frame(kind: type, rows: Sequence[Any]) -> pd.DataFrame:
    return pd.DataFrame([vars(row) for row in rows], columns=[field.name for field in fields(kind)])
