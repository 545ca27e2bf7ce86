"""A table of the items: each one's place in the graph, and its exposure under engines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.api import memory
from itemgraph.api.engines import engines_of, log_wanted_by
from itemgraph.api.options import ITEMS
from itemgraph.api.sources import opened
from itemgraph.common.options import SeedOptions, takes
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.node_table import node_table
from itemgraph.graph.options import ItemOptions
from itemgraph.graph.titles import labels_of, matched_titles, read_titles
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.options import LengthOptions, ListOptions
from itemgraph.similarity.ranking import Ranker


@takes(*ITEMS)
def items(source: Any, **options: Any) -> pd.DataFrame:
    """A row for each item of the graph, most viewed first.

    The columns are `item`, `views`, `categories` (joined by bars), `degree`, `weighted_degree`, `pagerank`,
    `community` and `participation`, which says how far the item bridges communities. Each engine adds
    `exposure_ENGINE`, the number of lists that hold the item, and `seen_ENGINE`, the item's share of the
    recommendations that readers meet.

    Args:
        source: a graph, or anything that `build_graph` takes.

    >>> import pandas as pd
    >>> visits = pd.DataFrame({"user": 1, "item": list("abcb"), "time": range(4)})
    >>> items(visits, engine="markov")[["item", "views", "degree", "community", "exposure_markov"]]
      item  views  degree  community  exposure_markov
    0    b      2       2          0                2
    1    a      1       1          0                0
    2    c      1       1          0                1
    """
    return graph_and_items(source, options)[1]


def graph_and_items(source: Any, options: Mapping[str, Any]) -> tuple[ItemGraph, pd.DataFrame]:
    chosen = ItemOptions.among(options)
    seed = SeedOptions.among(options).seed
    k = LengthOptions.among(options).k
    engines = engines_of(chosen.engine)
    titles = read_titles(chosen.titles)
    with opened(source, options, log_wanted_by(engines)) as evidence:
        graph = evidence.graph
        titles = matched_titles(titles, graph)
        memory.make_room(memory.for_lists(evidence, engines, k, len(graph)), evidence)
        ranker = Ranker(evidence, k, ListOptions.among(options), seed)
        table = node_table(graph, seed, evidence.workers.memory)
        if titles is not None:
            table.insert(1, "title", labels_of(graph.ids, titles))
        for engine, lists in zip(engines, ranker.each(engines), strict=True):
            exposure, seen = _exposure(graph, lists)
            table[f"exposure_{engine.name}"] = exposure
            table[f"seen_{engine.name}"] = seen
    return graph, table


def _exposure(graph: ItemGraph, lists: Lists) -> tuple[np.ndarray, np.ndarray]:
    """The lists that hold each node, and its share when each list weighs its source's views."""
    offers = Offers.of_lists(graph, lists, lists.targets.shape[1])
    received = offers.received(graph.views[lists.sources])
    nodes = len(graph)
    return offers.exposure[:nodes], received[:nodes] / (received.sum() or 1)
