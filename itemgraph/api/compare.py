"""Compare segments, periods or two logs, without being misled by their sizes."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, cast

import pandas as pd

from itemgraph.api import memory
from itemgraph.api.engines import engine_infos, engines_of
from itemgraph.api.options import COMPARE
from itemgraph.api.provenance import provenance
from itemgraph.api.result import Result
from itemgraph.api.sources import opened, paths_in
from itemgraph.common.options import SeedOptions, takes
from itemgraph.common.progress import outer_stage
from itemgraph.common.tables import frame_of
from itemgraph.common.workers import Workers
from itemgraph.comparison.groups import Design, segments_of
from itemgraph.comparison.measuring import Measurer
from itemgraph.comparison.options import CompareOptions, GroupOptions
from itemgraph.comparison.periods import before_and_after, first_and_second, period_length, series_of
from itemgraph.comparison.results import Comparison, GroupDifference, GroupMetric, GroupRow
from itemgraph.comparison.running import MeasuredDesign, movers, parse_rule
from itemgraph.evaluation.results import LogFacts
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.titles import matched_titles, read_titles
from itemgraph.logs.log import Log, has_dates
from itemgraph.logs.time.durations import SECOND
from itemgraph.report.comparison.findings import Lookup
from itemgraph.report.comparison.sections import comparison_document
from itemgraph.report.document import Document
from itemgraph.report.options import ReportOptions
from itemgraph.similarity.engines import PAPER
from itemgraph.similarity.options import ListOptions

_NEEDS_LOG = "A comparison"
# The busiest four fifths of the briefest group's time hold this many windows of effective items.
WINDOWS = 8


class CompareResult(Result):
    """A comparison of groups."""

    record: Comparison
    table_files = ("metrics.csv", "differences.csv", "trends.csv", "shifts.csv")

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's size, and the size at which it was compared or the reason why it was not."""
        return frame_of(GroupRow, self.record.groups)

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each group, engine, cut-off and metric, at the size at which the group was compared."""
        return frame_of(GroupMetric, self.record.metrics).drop(columns="reason")

    @property
    def differences(self) -> pd.DataFrame:
        """Each metric of `group` less that of `versus`, its interval, and whether it is `clear`."""
        return frame_of(GroupDifference, self.record.differences)

    @property
    def trends(self) -> pd.DataFrame:
        """In a series of four periods or more, how far each metric's fitted line rises over all of them."""
        return frame_of(GroupDifference, self.record.trends)

    @property
    def shifts(self) -> pd.DataFrame:
        """In such a series, each metric's level after its likeliest change, in `group`, less that before."""
        return frame_of(GroupDifference, self.record.shifts)

    def tables(self) -> list[pd.DataFrame]:
        return [self.metrics, self.differences, self.trends, self.shifts]

    def document(self) -> Document:
        return comparison_document(Lookup(self.record))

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
        memory.make_room(memory.for_lists(first, engines, max(chosen.k), len(first.graph)), first)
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
        is_dated = all(map(has_dates, logs))
        has_one_clock = is_dated or (len(logs) == 1 and logs[0].clock is not None)
        sizes = [group.size for group in design.sizes]
        views = min((size.usual_views for size in sizes), default=2)
        window = min((size.busy_ticks // WINDOWS + 1 for size in sizes if has_one_clock), default=None)
        measurer = Measurer(engines, chosen.k, shaping, seed, views, window, categories)
        outcome = MeasuredDesign(design, measurer, chosen.weight, first.workers)
        with outer_stage("Finding what moved"):
            moved = [
                movers(group, versus, first.graph, categories, titles) for group, versus in outcome.pairs
            ]

    record = Comparison(
        **provenance("compare", source, first.graph, options, COMPARE),
        kind=grouping.kind,
        second_log=cast(LogFacts, evidence[1].graph.log) if grouping.against else None,
        engines=engine_infos(engines, {}),
        groups=outcome.groups(),
        views_per_reader=views,
        window=window / SECOND if window and is_dated else None,
        notes=[*design.notes, *outcome.mismatches(has_one_clock)],
        metrics=outcome.metrics(),
        differences=outcome.differences,
        trends=outcome.trends,
        shifts=outcome.shifts,
        movers=moved,
        requirements=[outcome.check(rule, grouping.by) for rule in rules],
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
