"""The line above a map, in a report and in the explorer."""

from itemgraph.graph.map import GraphMap
from itemgraph.report.text import counted, percent


def extent(graph_map: GraphMap) -> str:
    """How much of the graph a map shows."""
    shown = len(graph_map.places)
    if shown == graph_map.nodes:
        return f"All {counted(shown, 'linked item')}"
    return (
        f"The {shown:,} most viewed of {graph_map.nodes:,} linked items, "
        f"with {percent(graph_map.view_share)} of their views"
    )
