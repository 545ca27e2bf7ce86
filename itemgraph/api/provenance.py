"""The head of a result: what it takes to repeat the run."""

from collections.abc import Mapping, Sequence
from typing import Any

from itemgraph import __version__
from itemgraph.api.options import SOURCE
from itemgraph.api.sources import saved_among
from itemgraph.common.options import Options, SeedOptions, command_line, plain_paths
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.formats.paths import as_list
from itemgraph.logs.options import ReadOptions
from itemgraph.similarity.evidence import Evidence

REPORT_FORMAT = 1


def recorded(words: Sequence[str], groups: Sequence[Options], **given: Any) -> dict[str, Any]:
    """The `version`, the `command` and the `settings` of a run with these groups and `given` options."""
    changed = {name: value for group in groups for name, value in group.changed_settings().items()}
    settings = {name: value for group in groups for name, value in group.settings().items()}
    return {
        "version": __version__,
        "command": command_line(words, given | changed),
        "settings": given | settings,
    }


def provenance(
    command: str, source: Any, graph: ItemGraph, options: Mapping[str, Any], groups: Sequence[type[Options]]
) -> dict[str, Any]:
    """The record of a job on a source, and what was read."""
    seeded = SeedOptions.among(options)
    saved = saved_among(source)
    # No command makes every view of a log, or samples users by one seed and draws ties by another.
    if saved or "view" in graph.settings or graph.settings.get("seed", seeded.seed) != seeded.seed:
        names = plain_paths(as_list(source)) if saved else ["<graph>"]
        reading = {"built_from": graph.settings}
        given = {}
    else:
        reading = ReadOptions().settings()
        given = dict(graph.settings)
        names = given.pop("sources", ["<graph>"])
    if options.get("categories") is not None:  # A graph that has been read already can be given others.
        given["categories"] = plain_paths(options["categories"])
    if options.get("memory"):  # Of the resources, this alone can change a figure.
        given["memory"] = options["memory"]
    chosen = [*(group.among(options) for group in groups if group not in SOURCE), seeded]
    record = recorded([command, *names], chosen, **given)
    record["settings"] = {"source": names} | reading | record["settings"]
    return {"format": REPORT_FORMAT, **record, "log": graph.log}


def with_ends(run: Mapping[str, Any], evidence: Evidence) -> dict[str, Any]:
    """With the times of the log's first and last event, where it has dates."""
    log = evidence.log
    ends: dict[str, str | None] = {"first": None, "last": None}
    if log and log.clock and log.clock.in_nanoseconds:
        ends = dict(zip(ends, map(log.clock.show, log.span(evidence.workers)), strict=True))
    return {**run, "log": run["log"] | ends}
