"""The `explore` command."""

from typing import Any

import click

from itemgraph.api.options import EXPLORE
from itemgraph.cli.options import READING, Command, options_of, sources
from itemgraph.similarity.options import ENGINE_HELP


@click.command("explore", cls=Command, most_needed=["engine", "titles", *READING], epilog=ENGINE_HELP)
@sources
@click.option("--out", required=True, type=click.Path(), metavar="FILE", help="The .html file to write.")
@options_of(*EXPLORE)
def command(source: tuple[str, ...], out: str, **options: Any) -> None:
    """Write a map of the graph, to walk through in a browser."""
    from itemgraph.api.explore import Explorer, explore
    from itemgraph.cli import terminal

    Explorer.check(out, source)
    explore(source, **options).save(out)
    terminal.note(f"Wrote {out}")
