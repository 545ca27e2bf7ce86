"""Judge lists that were made elsewhere, and score given pairs."""

import os
from typing import Any

import pandas as pd

from itemgraph.api.engines import GivenLists, log_wanted_by
from itemgraph.api.options import EVALUATE, SOURCE
from itemgraph.api.sources import opened
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import takes
from itemgraph.evaluation.evaluator import Evaluator, metric_rows, per_item_frame
from itemgraph.evaluation.options import MetricOptions
from itemgraph.evaluation.result_rows import metrics_frame
from itemgraph.logs.formats.paths import as_list
from itemgraph.logs.side_tables.lists import read_lists
from itemgraph.similarity.engines import engine_of
from itemgraph.similarity.pair_scores import pair_scores


@takes(*SOURCE)
def score_pairs(source: Any, engine: Any, pairs: Any, **options: Any) -> pd.DataFrame:
    """The `score` of each `source` and `target`, be it zero or negative. An item against itself is NaN.

    Args:
        source: a graph, or anything that `build_graph` takes.
        engine: an engine's name, or a function from the graph to its scores.
        pairs: a table or file with the columns `source` and `target`, or a sequence of pairs of ids.
    """
    is_table = isinstance(pairs, str | os.PathLike) or hasattr(pairs, "columns")
    table = read_lists(pairs) if is_table else _table_of(pairs)
    chosen = engine_of(engine)
    with opened(source, options, log_wanted_by([chosen])) as evidence:
        graph = evidence.graph
        sources = graph.positions(table["source"])
        targets = graph.positions(table["target"])
        scores = pair_scores(chosen.scorer(evidence), sources, targets)
    return pd.DataFrame(
        {"source": graph.ids.take(sources), "target": graph.ids.take(targets), "score": scores}
    )


def _table_of(pairs: Any) -> pd.DataFrame:
    rows = list(pairs)
    try:
        return pd.DataFrame(rows, columns=["source", "target"])
    except ValueError:
        raise ItemgraphError(
            f"{named('pairs')} takes a table, a file or a sequence of pairs of ids, such as [('a', 'b')]."
        ) from None


@takes(*EVALUATE)
def evaluate(source: Any, lists: Any, *, per_item: bool = False, **options: Any) -> pd.DataFrame:
    """Score any lists: a row for each `engine`, `k` and `metric`, with `value`, `low`, `high`, `as_seen`.

    Faults in the lists, such as unknown ids, are counted in the result's `attrs["health"]`.

    Args:
        source: a graph, or anything that `build_graph` takes.
        lists: a table or file of `source`, `target` and perhaps `rank` or `score`; or a dict of them by name.
        per_item: give each source item's values, in place of their means.
    """
    chosen = MetricOptions.among(options)
    given = GivenLists.read(as_list(lists))
    if not given.tables:
        raise ItemgraphError("There are no lists to evaluate.")
    with opened(source, options) as evidence:
        graph = evidence.graph
    evaluator = Evaluator(graph, chosen.weight, evidence.workers.memory)
    own = given.on(graph, max(chosen.k))
    found = {(name, k): evaluator.lists(one, k) for name, one in own.items() for k in chosen.k}
    frame = per_item_frame(found) if per_item else metrics_frame(metric_rows(found))
    frame.attrs["health"] = {name: one.health for name, one in own.items()}
    return frame
