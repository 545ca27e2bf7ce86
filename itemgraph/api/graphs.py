"""Build a graph, and describe it."""

from typing import Any

from itemgraph.api.provenance import provenance
from itemgraph.api.sources import SOURCE_OPTIONS, opened
from itemgraph.common.options import SeedOptions, refuse_others
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.statistics import graph_statistics


def build_graph(source: Any, **options: Any) -> ItemGraph:
    """The weighted item graph of a log.

    Args:
        source: a file, folder or glob, a list of those, a pandas, Polars or Arrow table, a `Log`, or the
            folder of a saved graph.
        **options: the options for reading a log and for resources, and `seed`.

    >>> import pandas as pd
    >>> visits = pd.DataFrame({"user": [1, 1, 2, 2], "item": ["a", "b", "b", "a"], "time": [1, 2, 3, 4]})
    >>> build_graph(visits).edges
      source target  weight
    0      a      b       2
    """
    refuse_others(options, *SOURCE_OPTIONS)
    with opened(source, options) as evidence:
        return evidence.graph


def stats(source: Any, **options: Any) -> dict[str, Any]:
    """What was read (`log`), and the statistics of the `graph` and the `category_graph`."""
    refuse_others(options, *SOURCE_OPTIONS)
    with opened(source, options) as evidence:
        figures = graph_statistics(evidence.graph, evidence.workers, SeedOptions.among(options).seed)
        return provenance("stats", source, evidence.graph, options, ()) | figures
