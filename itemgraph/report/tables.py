"""The tables of metrics and statistics that several jobs share, for the terminal and the reports alike."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from itemgraph.common.words import listed
from itemgraph.evaluation.metrics.declaration import Share
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.results import RuleCheck, ScoredRun
from itemgraph.report.document import Cell, Table
from itemgraph.report.scores import Data, Scores
from itemgraph.report.text import number

STATISTICS = {
    "nodes": "Nodes",
    "edges": "Edges",
    "total_weight": "Total weight",
    "density": "Density",
    "average_degree": "Average degree",
    "average_weighted_degree": "Average weighted degree",
    "modularity": "Modularity",
    "communities": "Communities",
    "average_clustering": "Average clustering",
    "average_path_length": "Average path length",
    "components": "Components",
    "largest_component": "Nodes in the largest component",
    "confirmation": "Confirmation, by edge",
    "weighted_confirmation": "Confirmation, by weight",
}

_FAULTS = {
    "rows": "Rows",
    "unknown_sources": "Rows whose source is not in the graph (dropped)",
    "self_recommendations": "Self-recommendations (dropped)",
    "duplicates": "Duplicates (dropped)",
    "unknown_targets": "Rows whose target is not in the graph (kept, as long tail)",
    "short_lists": "Lists shorter than the largest k",
    "missing_lists": "Items without a list",
}


def table_metrics(further: bool = False) -> list[str]:
    """The columns of the main table of results, or of the further one."""
    order = list(METRICS)
    metrics = [one for one in METRICS.values() if one.further == further and not one.is_on_clicks]
    return [one.name for one in sorted(metrics, key=lambda one: order.index(one.beside or one.name))]


def accuracy_metrics() -> list[str]:
    return [name for name, metric in METRICS.items() if metric.is_on_clicks]


def statistics_table(item_graph: Data, category_graph: Data | None) -> Table:
    """Tables 1 and 3 side by side: the item graph and, where there is one, the category graph."""
    graphs = {"Item graph": item_graph, "Category graph": category_graph}
    columns = {name: graph for name, graph in graphs.items() if graph}
    rows = [
        [label, *(_statistic(graph, key) for graph in columns.values())] for key, label in STATISTICS.items()
    ]
    gaps = [
        (STATISTICS.get(key, key), f"the {name.lower()}", reason)
        for name, graph in columns.items()
        for key, reason in graph.get("reasons", {}).items()
    ]
    estimates = [
        f"{STATISTICS[key]} of the {name.lower()} is estimated from {estimate['sample']:,} nodes "
        "(± one standard error)."
        for name, graph in columns.items()
        for key, estimate in graph.get("estimates", {}).items()
    ]
    return Table("Graph statistics", ["Statistic", *columns], rows, note=" ".join(_why(gaps) + estimates))


def results_table(run: ScoredRun, k: int, metrics: Sequence[str] = (), *, compact: bool = False) -> Table:
    """Table 2, with a row for each engine and reference. A metric that no engine has is left out.

    `compact` fits 80 columns: short headings, engines as `--engine` names them, and the intervals in a note.
    """
    return _scores_table(Scores(run), k, metrics or table_metrics(), compact)


def summary_table(run: ScoredRun) -> Table:
    """The one table of the terminal: the longest lists, with shares as readers meet them."""
    scores = Scores(run, by_views=True)
    metrics = ("hit_rate", "crowding", "effective_items", "popularity_influence", "confirmation", "widening")
    table = _scores_table(scores, scores.k, metrics, compact=True)
    return replace(table, title=f"{table.title}, as readers meet them")


def as_seen_table(run: ScoredRun, k: int) -> Table:
    """The columns of table 2 that weigh their sources, as readers meet them."""
    weighted = {row.metric for row in run.metrics if row.as_seen is not None}
    metrics = [name for name in table_metrics() if name in weighted]
    table = _scores_table(Scores(run, by_views=True), k, metrics, compact=False)
    return replace(table, title=f"{table.title}, by views")


def _scores_table(scores: Scores, k: int, metrics: Sequence[str], compact: bool) -> Table:
    shown = [name for name in metrics if scores.values(k, name)]
    references = [one for one in scores.references if any(scores.get(one, k, name) for name in shown)]
    engines = scores.engines + references
    rows: list[list[str | Cell]] = []
    for engine in engines:
        cells = [scores.cell(engine, k, name) for name in shown]
        rows.append([engine, *(cell.text for cell in cells)] if compact else [scores.name(engine), *cells])
    notes = _why(
        (METRICS[name].label, engine if compact else scores.name(engine), reason)
        for name in shown
        for engine in engines
        if (reason := scores.reason(engine, k, name))
    )
    if compact:
        notes = [*_margins(scores, engines, k, shown), *notes]
    header = ["Engine", *(METRICS[name].short if compact else METRICS[name].label for name in shown)]
    title = f"{depth(k).capitalize()} (k = {k})"
    return Table(title, header, rows, note=" ".join(notes), references=len(references))


def health_table(run: ScoredRun) -> Table | None:
    health = {name: about.health for name, about in run.engines.items() if about.health}
    rows = [
        [label, *(number(counts[fault]) for counts in health.values())] for fault, label in _FAULTS.items()
    ]
    return Table("Lists made elsewhere", ["What", *health], rows) if health else None


def requirements_table(checks: Sequence[RuleCheck]) -> Table | None:
    rows = [[one.rule, number(one.value), "met" if one.met else "not met"] for one in checks]
    return Table("Requirements", ["Rule", "Value", "Verdict"], rows) if rows else None


def depth(k: int) -> str:
    return "the top recommendation" if k == 1 else f"the top {k} recommendations"


def _statistic(graph: Data, key: str) -> str:
    if key not in graph:
        return ""
    error = graph.get("estimates", {}).get(key, {}).get("standard_error")
    return number(graph[key]) + ("" if error is None else f" ± {error:.2g}")


def _margins(scores: Scores, engines: Sequence[str], k: int, shown: Sequence[str]) -> Iterator[str]:
    """How wide the intervals are, in a sentence for the hit rates and one for the shares of pairs."""
    groups = {
        "hit rates": [name for name in shown if name == "hit_rate"],
        "shares": [name for name in shown if isinstance(METRICS[name], Share)],
    }
    for group, names in groups.items():
        found = [score for one in engines for name in names if (score := scores.get(one, k, name))]
        if margin := max((max(one.high - one.value, one.value - one.low) for one in found), default=0):
            yield f"The {group}' 95% intervals lie within ±{math.ceil(margin * 1000) / 1000:.3f}."


def _why(gaps: Iterable[tuple[str, str, str]]) -> list[str]:
    """A sentence for each reason, from (what is undefined, for whom, why)."""
    reasons: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for what, whose, reason in gaps:
        whats, whoses = reasons.setdefault(reason, ({}, {}))
        whats[f"“{what}”"] = whoses[whose] = None
    return [
        f"No value of {listed(list(whats), 'or')} for {listed(list(whoses))}: {reason.rstrip('.')}."
        for reason, (whats, whoses) in reasons.items()
    ]
