"""The `build` command."""

from typing import Any

import click

from itemgraph.api.options import SOURCE
from itemgraph.cli.options import READING, Command, options_of, sources


@click.command("build", cls=Command, most_needed=READING)
@sources
@click.option("--out", required=True, type=click.Path(), metavar="GRAPH", help="The folder to save it in.")
@options_of(*SOURCE)
def command(source: tuple[str, ...], out: str, **options: Any) -> None:
    """Read a log once, and save its graph for the other commands."""
    from itemgraph.api.graphs import build_graph
    from itemgraph.cli import printing, terminal
    from itemgraph.graph.saving import check_place

    check_place(out, source)
    graph = build_graph(source, **options)
    graph.save(out)
    printing.log(graph.log)
    terminal.note(f"Saved the graph of {len(graph):,} items in {out}")
