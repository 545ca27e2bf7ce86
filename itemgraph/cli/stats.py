"""The `stats` command."""

from typing import Any

import click

from itemgraph.api.options import SOURCE
from itemgraph.cli.options import READING, Command, as_json, options_of, sources


@click.command("stats", cls=Command, most_needed=READING)
@sources
@as_json
@options_of(*SOURCE)
def command(source: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Describe the item graph and the category graph."""
    from itemgraph.api.graphs import stats
    from itemgraph.cli import printing, terminal
    from itemgraph.report.tables import statistics_table

    data = stats(source, **options)
    if as_json:
        terminal.print_json(data)
    else:
        printing.log(data["log"])
        printing.table(statistics_table(data["graph"], data["category_graph"]))
