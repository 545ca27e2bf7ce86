"""Whatever the user names as a source, opened as evidence."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from itemgraph import __version__
from itemgraph.common.errors import ItemgraphError
from itemgraph.common.options import Options, RunOptions, SeedOptions, command_line, flag, plain
from itemgraph.common.workers import start_workers
from itemgraph.graph.building import graph_of_log
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.saving import is_saved
from itemgraph.logs.log import Log
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.reading import open_log
from itemgraph.similarity.evidence import Evidence

REPORT_FORMAT = 1

# The options that every job on a source takes.
SOURCE_OPTIONS = (ReadOptions, RunOptions, SeedOptions)


@contextmanager
def opened(source: Any, options: Mapping[str, Any], needs_log: str = "") -> Iterator[Evidence]:
    """The source's graph, and its log if `needs_log` names a feature that wants it."""
    reading, seed = ReadOptions.among(options), SeedOptions.among(options).seed
    saved = [path for path in paths_in(source) if is_saved(path)]
    if saved and len(listed(source)) > 1:
        raise ItemgraphError(f"{saved[0]} is a saved graph, and cannot be joined with other sources.")
    is_graph = bool(saved) or isinstance(source, ItemGraph)
    if is_graph and needs_log:
        raise ItemgraphError(f"{needs_log} needs the log itself, and a graph does not hold it. Give the log.")
    if (is_graph or isinstance(source, Log)) and (given := reading.changed()):
        raise ItemgraphError(
            f"{flag(next(iter(given)))} is about reading a log, and this {'graph' if is_graph else 'Log'} "
            "has been read already. Give the option when you read the log."
        )
    with ExitStack() as stack:
        workers = stack.enter_context(start_workers(RunOptions.among(options)))
        if is_graph:
            yield Evidence(ItemGraph.load(saved[0]) if saved else source, None, workers)
            return
        log = (
            source
            if isinstance(source, Log)
            else stack.enter_context(open_log(source, reading, workers, seed))
        )
        graph = graph_of_log(log, workers, last_use=log is not source and not needs_log)
        yield Evidence(graph, log if needs_log else None, workers)


def listed(source: Any) -> list[Any]:
    return list(source) if isinstance(source, list | tuple) else [source]


def paths_in(source: Any) -> list[Path]:
    return [Path(one).expanduser() for one in listed(source) if isinstance(one, str | os.PathLike)]


def provenance(
    command: str, source: Any, graph: ItemGraph, options: Mapping[str, Any], groups: Sequence[type[Options]]
) -> dict[str, Any]:
    """The head of a result: what it takes to repeat the run, and what was read."""
    reading = {name: value for name, value in graph.settings.items() if name != "sources"}
    names, settings, changed = graph.settings.get("sources", ["<graph>"]), {}, {}
    if any(map(is_saved, paths_in(source))):
        names, settings = plain(listed(source)), {"built_from": graph.settings}
    else:
        settings, changed = ReadOptions().settings() | reading, reading
    for chosen in [*(group.among(options) for group in groups), SeedOptions.among(options)]:
        settings, changed = settings | chosen.settings(), changed | chosen.changed()
    if options.get("memory"):  # Of the resources, this alone can change a figure.
        settings["memory"] = changed["memory"] = options["memory"]
    return {
        "format": REPORT_FORMAT,
        "version": __version__,
        "command": command_line([command, *names], changed),
        "settings": {"source": names, **settings},
        "log": graph.log,
    }
