"""Tell a graph from a log, and read it, whichever form it has."""

from dataclasses import replace
from typing import Any

import numpy as np

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import plain_paths
from itemgraph.common.progress import notes
from itemgraph.common.workers import Workers
from itemgraph.graph.base import as_counts
from itemgraph.graph.derived_categories import notes_without_rule
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.options import GraphOptions
from itemgraph.graph.sources.counted_pairs import CountedPairs, GivenViews, check_categories, graph_of_pairs
from itemgraph.graph.sources.edge_lists import (
    edge_table,
    frame_of_pairs,
    is_edge_list,
    is_series_of_pairs,
    open_edges,
    read_pairs,
)
from itemgraph.graph.sources.objects import is_graph_object, pairs_of_object, pairs_of_xml, xml_format
from itemgraph.logs.description import skipped_in_words
from itemgraph.logs.formats.columnar import Frame, is_frame
from itemgraph.logs.formats.files import File, local_paths
from itemgraph.logs.formats.folders import some_file_in
from itemgraph.logs.formats.paths import as_list, paths_of
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.ingest.hashing import joined
from itemgraph.logs.options import GRAPH_FORMATS, ReadOptions
from itemgraph.logs.reading import categories_given, exclusions
from itemgraph.logs.schema.columns import Roles, names_of
from itemgraph.logs.side_tables.categories import CategoryRows, kept_categories, read_categories
from itemgraph.logs.side_tables.tables import (
    ITEM,
    columns_of,
    files_of,
    ids_of,
    numbers_of,
    read_blocks,
    tables_of,
)
from itemgraph.logs.urls import UrlRules

# The options for reading a log that also apply to any graph, and those that apply to edge lists as well.
_FOR_GRAPHS = ("format", "categories", "encoding", "exclude", "exclude_file", "min_views")
_FOR_EDGE_LISTS = (*_FOR_GRAPHS, "separator", "skip_bad_rows", "url_params", "raw_urls", "edge_columns")
_VIEWS: Roles = {"item": ITEM, "views": (names_of("", "views pageviews"), names_of("", "count visits n"))}


def is_graph_source(source: Any, reading: ReadOptions, options: GraphOptions) -> bool:
    """Whether the options say that this is a graph, or its type, name or header does."""
    if is_graph_object(source) or is_series_of_pairs(source):
        return True
    if reading.format in GRAPH_FORMATS or options.edge_columns:
        return True
    if reading.format or reading.log_format or reading.user or reading.item or not as_list(source):
        return False
    try:
        return all(_looks_like_a_graph(one, reading) for one in as_list(source))
    except ItemgraphError:  # Reading it as a log will name the fault.
        return False


def read_graph(source: Any, reading: ReadOptions, options: GraphOptions, workers: Workers) -> ItemGraph:
    """The graph in a source that `is_graph_source`. Derived categories are left to the caller."""
    if is_series_of_pairs(source):
        source = frame_of_pairs(source)
    # Small inputs come first, so that a fault in them shows before the long read.
    category_rows, category_files = _given_categories(reading)
    excluded, exclude_files = exclusions(reading)
    pairs = _pairs_in(source, reading, options, workers)
    pairs.category_rows = category_rows or pairs.category_rows
    if options.direction:
        pairs.set_direction(options.direction == "directed")
    if options.views is not None:
        _add_views(pairs, options.views, reading.encoding)

    pairs.files += [*category_files, *exclude_files]

    changed = reading.changed_settings() | options.changed_settings()
    names = ["<graph>"] if is_graph_object(source) else plain_paths(as_list(source))
    graph = graph_of_pairs(pairs, excluded, reading.min_views or 1, {"sources": names, **changed})
    for line in summary(graph.log):
        notes.info(line)
    return graph


def with_given_categories(graph: ItemGraph, reading: ReadOptions) -> ItemGraph:
    """A graph that has been read already, with the table of `categories` in place of its own."""
    category_rows, files = _given_categories(reading)
    if category_rows is None:
        return graph
    category_rows = replace(category_rows, items=graph.respelled(category_rows.items))
    facts = {name: value for name, value in graph.log.items() if name != "categories_from"}
    facts["notes"] = notes_without_rule(graph)
    graph = graph.with_categories(kept_categories(category_rows, graph.ids), facts, tuple(local_paths(files)))
    check_categories(graph)
    return graph


def summary(facts: dict[str, Any]) -> list[str]:
    """What was read, in a few sentences."""
    columns = ", ".join(f"{role}: {name}" for role, name in facts["columns"].items())
    lines = [f"Read {facts['rows']:,} pairs as {facts['layout']}" + (f" ({columns})." if columns else ".")]
    if facts["skipped"]:
        lines.append(f"Skipped rows ({skipped_in_words(facts['skipped'])}).")
    if facts["repeats"]:
        lines.append(f"Transitions from an item to itself, which make no link: {facts['repeats']:,}.")
    return lines + facts["notes"]


def _looks_like_a_graph(source: Any, reading: ReadOptions) -> bool:
    if is_frame(source):
        if hasattr(source, "collect_schema"):  # Polars, whose lazy frames need not be run for their names.
            return is_edge_list(Frame(source.clear()))
        # A stream of batches can be read only once, as can a pipe, so neither is looked at.
        return hasattr(source, "shape") and is_edge_list(Frame(source))

    def holds_a_graph(file: File | None) -> bool:
        return file is not None and bool(
            xml_format(file.name) or is_edge_list(open_edges(file, reading.separator, []))
        )

    paths = paths_of(source)
    if not (paths[0].is_file() or paths[0].is_dir()):
        return False
    # One file is enough to tell most logs, which may have thousands.
    return holds_a_graph(some_file_in(paths[0], reading.encoding)) and all(
        map(holds_a_graph, files_of(source, reading.encoding))
    )


def _pairs_in(source: Any, reading: ReadOptions, options: GraphOptions, workers: Workers) -> CountedPairs:
    given = [name for name in reading.changed() | options.changed() if name not in ("direction", "views")]
    if is_graph_object(source):
        _refuse_others(given, _FOR_GRAPHS, "a graph")
        return pairs_of_object(source)

    frames = [Frame(one) for one in as_list(source) if is_frame(one)]
    files = files_of([one for one in as_list(source) if not is_frame(one)], reading.encoding)
    layouts = [reading.format or xml_format(file.name) for file in files]
    if {"graphml", "gexf"} & set(layouts):
        if len(files) + len(frames) > 1:
            raise ItemgraphError("A GraphML or GEXF file cannot be joined with other sources.")
        _refuse_others(given, _FOR_GRAPHS, "a graph")
        return pairs_of_xml(files[0], layouts[0], workers.memory)

    _refuse_others(given, _FOR_EDGE_LISTS, "an edge list")
    columns = _column_names(options.edge_columns)
    separator = reading.separator or ("\t" if reading.format == "wikipedia" else None)
    tables: list[InputTable] = [*frames, *(open_edges(file, separator, columns) for file in files)]
    if not tables:
        raise ItemgraphError("There is no edge list to read.")
    edges = [edge_table(table, columns, reading.format == "wikipedia") for table in tables]
    urls = UrlRules.of(reading.url_params, reading.raw_urls)
    return read_pairs(edges, urls, reading.skip_bad_rows, workers)


def _refuse_others(given: list[str], allowed: tuple[str, ...], what: str) -> None:
    for name in given:
        if name not in allowed:
            raise ItemgraphError(f"{named(name)} does not apply here: this is {what}, not a log.")


def _column_names(edge_columns: Any) -> list[str]:
    if edge_columns is None:
        return []
    listed = edge_columns.split(",") if isinstance(edge_columns, str) else edge_columns
    names = [str(name).strip() for name in listed]
    if len(names) not in (2, 3) or len(set(names)) < len(names):
        raise ItemgraphError(f"{named('edge_columns')} takes a source, a target and perhaps a count.")
    return names


def _given_categories(reading: ReadOptions) -> tuple[CategoryRows | None, list[File]]:
    given = categories_given(reading)
    if given is None:
        return None, []
    return read_categories(given, reading.encoding, "item"), given if isinstance(given, list) else []


def _add_views(pairs: CountedPairs, source: Any, encoding: str | None) -> None:
    """Take the views from a table."""
    items = []
    numbers = []
    for table in tables_of(source, _VIEWS, encoding):
        pairs.files += [table.file] if table.file else []
        found = columns_of(table, _VIEWS, required=("item", "views"), positions=True)
        for block, columns in read_blocks(table, list(found.values())):
            items.append(ids_of(table, columns[found["item"]]))
            numbers.append(numbers_of(table, block, columns, found["views"], np.ones(len(items[-1]), bool)))
    pairs.views = GivenViews(joined(items), as_counts(np.concatenate([[], *numbers]), "Views"))
