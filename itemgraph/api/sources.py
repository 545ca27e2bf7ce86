"""Whatever the user names as a source, opened as evidence."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.options import RunOptions, SeedOptions
from itemgraph.common.workers import Workers, start_workers
from itemgraph.graph.building import graph_of_log
from itemgraph.graph.derived_categories import with_derived_categories
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.options import GraphOptions
from itemgraph.graph.overflow import keep_within_memory
from itemgraph.graph.saving import is_saved
from itemgraph.graph.sources.reading import is_graph_source, read_graph, with_given_categories
from itemgraph.logs.formats.paths import as_list
from itemgraph.logs.log import Log
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.reading import open_log
from itemgraph.similarity.evidence import Evidence


@contextmanager
def opened(
    source: Any,
    options: Mapping[str, Any],
    needs_log: str = "",
    by: str | None = None,
    keep_log: bool = False,
    only_build: bool = False,
) -> Iterator[Evidence]:
    """The source's graph, and its log if `needs_log` names a feature that wants it.

    `by` names a column that the log is to keep. With `keep_log`, a source that is a log is kept anyway.
    With `only_build`, no work on the graph follows, so none of it is moved to disk to make room.
    """
    reading = ReadOptions.among(options)
    graph_options = GraphOptions.among(options)
    seed = SeedOptions.among(options).seed
    is_graph = holds_a_graph(source, options)
    if is_graph and needs_log:
        raise ItemgraphError(f"{needs_log} needs the log itself, and a graph does not hold it. Give the log.")
    if not is_graph and (given := graph_options.changed()):
        raise ItemgraphError(f"{named(next(iter(given)))} is for an edge list or a graph, and this is a log.")
    if isinstance(source, Log):
        _refuse_reading_options(reading.changed(), "Log")
        if by is not None and not source.keeps(by):
            raise ItemgraphError(f"This Log has not kept that column. Read it with {named('by', by)}.")

    with ExitStack() as stack:
        workers = stack.enter_context(start_workers(RunOptions.among(options)))
        if is_graph:
            graph = _graph_in(source, reading, graph_options, workers)
            if rule := reading.derived_categories:
                graph = with_derived_categories(graph, rule, seed, workers.memory)
            evidence = Evidence(graph, None, workers)
        else:
            log = source
            if not isinstance(source, Log):
                log = stack.enter_context(open_log(source, reading, workers, seed, by))
            keep_log = keep_log or bool(needs_log)
            graph = graph_of_log(log, workers, last_use=log is not source and not keep_log)
            evidence = Evidence(graph, log if keep_log else None, workers)
        if not only_build:
            keep_within_memory(graph, workers)
        yield evidence


def holds_a_graph(source: Any, options: Mapping[str, Any]) -> bool:
    """Whether the source is a graph of any form, and so no log."""
    if isinstance(source, ItemGraph | Log):
        return isinstance(source, ItemGraph)
    if saved_among(source):
        return True
    return is_graph_source(source, ReadOptions.among(options), GraphOptions.among(options))


def _graph_in(source: Any, reading: ReadOptions, options: GraphOptions, workers: Workers) -> ItemGraph:
    saved = saved_among(source)
    if not saved and not isinstance(source, ItemGraph):
        return read_graph(source, reading, options, workers)
    if len(as_list(source)) > 1:
        raise ItemgraphError(
            f"{path_without_people(saved[0])} is a saved graph, and cannot be joined with other sources."
        )
    given = reading.changed() | options.changed()
    _refuse_reading_options([name for name in given if name != "categories"], "graph")
    return with_given_categories(ItemGraph.load(saved[0]) if saved else source, reading)


def _refuse_reading_options(given: Iterable[str], what: str) -> None:
    for name in given:
        raise ItemgraphError(
            f"{named(name)} is about reading a log, and this {what} has been read already. "
            "Give the option when you read the log."
        )


def paths_in(source: Any) -> list[Path]:
    return [Path(one).expanduser() for one in as_list(source) if isinstance(one, str | os.PathLike)]


def saved_among(source: Any) -> list[Path]:
    return [path for path in paths_in(source) if is_saved(path)]
