"""The `export` command."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from itemgraph.api.options import ITEMS, SOURCE
from itemgraph.cli.options import READING, Command, options_of, sources
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.similarity.options import ENGINE_HELP


@click.command("export", cls=Command, most_needed=READING, epilog=ENGINE_HELP)
@sources
@click.option(
    "--out",
    required=True,
    type=click.Path(),
    metavar="FILE",
    help="A .graphml, .gexf, .csv, .tsv or .parquet file.",
)
@click.option("--directed", is_flag=True, help="Count each direction apart.")
@options_of(*ITEMS)
def command(source: tuple[str, ...], out: str, directed: bool, **options: Any) -> None:
    """Write the graph for Gephi, networkx or a spreadsheet.

    In GraphML and GEXF, each node has the columns of `itemgraph items`.
    """
    from itemgraph.api.graphs import build_graph
    from itemgraph.api.items import graph_and_items
    from itemgraph.cli import terminal
    from itemgraph.common.output import check_file
    from itemgraph.common.tables import SUFFIXES, check_suffix
    from itemgraph.graph.export import FORMATS

    is_edge_list = check_suffix(Path(out), FORMATS) in SUFFIXES
    check_file(out, source)
    if is_edge_list:
        build_graph(source, **_for_an_edge_list(options)).export(out, directed)
    else:
        graph, items = graph_and_items(source, options)
        graph.export(out, directed, items)
    terminal.note(f"Wrote {out}")


def _for_an_edge_list(options: dict[str, Any]) -> dict[str, Any]:
    """The options that are about the source. The others must not have been given."""
    for group in ITEMS:
        if group not in SOURCE and (given := group.among(options).changed()):
            raise ItemgraphError(
                f"{named(next(iter(given)))} is about the items' columns, which an edge list does not have. "
                "Write .graphml or .gexf, or use `itemgraph items`."
            )
    return {entry.name: options[entry.name] for group in SOURCE for entry in fields(group)}
