"""An audit's tables as plain text, for the terminal and the reports alike."""

from collections.abc import Iterable, Sequence

from itemgraph.report.document import Cell, Table
from itemgraph.report.metrics import Data, Scores, metric
from itemgraph.report.text import listed, number

RESULTS = (
    "confirmation",
    "confirmation_lift",
    "second_degree_confirmation",
    "strong_second_degree_confirmation",
    "popularity_influence",
    "novelty",
    "widening",
)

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


def statistics_table(data: Data) -> Table:
    """Tables 1 and 3 side by side: the item graph and, where there is one, the category graph."""
    graphs = {"Item graph": data["graph"], "Category graph": data.get("category_graph")}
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


def results_table(data: Data, k: int, metrics: Sequence[str] = RESULTS, *, compact: bool = False) -> Table:
    """Table 2, with a row for each engine and reference. A metric that no engine has is left out.

    `compact` fits 80 columns: short headings, engines as `--engine` names them, and the intervals in a note.
    """
    scores = Scores(data)
    shown = [name for name in metrics if scores.of_engines(k, name)]
    references = [one for one in scores.references if any(scores.get(one, k, name) for name in shown)]
    engines = scores.engines + references
    rows: list[list[str | Cell]] = []
    for engine in engines:
        cells = [scores.cell(engine, k, name) for name in shown]
        rows.append([engine, *(cell.text for cell in cells)] if compact else [scores.name(engine), *cells])
    notes = _why(
        (metric(name).label, engine if compact else scores.name(engine), reason)
        for name in shown
        for engine in engines
        if (reason := scores.reason(engine, k, name))
    )
    if compact and (margin := _margin(scores, engines, k, shown)):
        notes.insert(0, f"The shares' 95% intervals lie within ±{margin:.3f}.")
    header = ["Engine", *(metric(name).short if compact else metric(name).label for name in shown)]
    title = f"{depth(k).capitalize()} (k = {k})"
    return Table(title, header, rows, note=" ".join(notes), references=len(references))


def health_table(data: Data) -> Table | None:
    health = {name: about["health"] for name, about in data["engines"].items() if "health" in about}
    rows = [
        [label, *(number(counts[fault]) for counts in health.values())] for fault, label in _FAULTS.items()
    ]
    return Table("Lists made elsewhere", ["What", *health], rows) if health else None


def requirements_table(data: Data) -> Table | None:
    rows = [
        [one["rule"], number(one["value"]), "met" if one["met"] else "not met"]
        for one in data["requirements"]
    ]
    return Table("Requirements", ["Rule", "Value", "Verdict"], rows) if rows else None


def depth(k: int) -> str:
    return "the top recommendation" if k == 1 else f"the top {k} recommendations"


def _statistic(graph: Data, key: str) -> str:
    if key not in graph:
        return ""
    error = graph.get("estimates", {}).get(key, {}).get("standard_error")
    return number(graph[key]) + ("" if error is None else f" ± {error:.2g}")


def _margin(scores: Scores, engines: Sequence[str], k: int, metrics: Sequence[str]) -> float:
    shares = [scores.get(one, k, name) for one in engines for name in metrics if name != "confirmation_lift"]
    margin = max((max(one.high - one.value, one.value - one.low) for one in shares if one), default=0)
    return -(-margin // 0.001) * 0.001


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
