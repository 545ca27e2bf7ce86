"""Build a graph, and describe it."""

from typing import Any

from itemgraph.api.options import SOURCE
from itemgraph.api.provenance import provenance
from itemgraph.api.sources import opened
from itemgraph.common.options import SeedOptions, takes
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.statistics import graph_statistics


@takes(*SOURCE)
def build_graph(source: Any, **options: Any) -> ItemGraph:
    """The weighted item graph of a log, or of anything that holds a graph already.

    Args:
        source: a file, folder or glob, a list of those, a pandas, Polars or Arrow table, a `Log`, or the
            folder of a saved graph. A file or table may be a log or an edge list. Also GraphML and GEXF
            files, networkx and igraph graphs, and a scipy matrix, alone or in a tuple with its ids.

    >>> import pandas as pd
    >>> visits = pd.DataFrame({"user": [1, 1, 2, 2], "item": ["a", "b", "b", "a"], "time": [1, 2, 3, 4]})
    >>> build_graph(visits).edges
      source target  weight
    0      a      b       2
    """
    with opened(source, options, only_build=True) as evidence:
        return evidence.graph


@takes(*SOURCE)
def stats(source: Any, **options: Any) -> dict[str, Any]:
    """What was read (`log`), and the statistics of the `graph` and the `category_graph`.

    Args:
        source: a graph, or anything that `build_graph` takes.
    """
    with opened(source, options) as evidence:
        figures = graph_statistics(evidence.graph, evidence.workers, SeedOptions.among(options).seed)
        return provenance("stats", source, evidence.graph, options, ()) | figures
