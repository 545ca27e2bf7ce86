"""The `items` command."""

import sys
from pathlib import Path
from typing import Any

import click

from itemgraph.api.options import ITEMS
from itemgraph.cli.options import READING, Command, options_of, sources
from itemgraph.similarity.options import ENGINE_HELP

ROWS_SHOWN = 20


@click.command("items", cls=Command, most_needed=["engine", *READING], epilog=ENGINE_HELP)
@sources
@click.option(
    "--out", type=click.Path(), metavar="FILE", help="A .csv, .tsv or .parquet file.  [default: stdout]"
)
@options_of(*ITEMS)
def command(source: tuple[str, ...], out: str | None, **options: Any) -> None:
    """Give each item's views, PageRank, community and exposure."""
    from itemgraph.api.items import graph_and_items
    from itemgraph.cli import terminal
    from itemgraph.common.output import check_file, new_file
    from itemgraph.common.tables import check_suffix, write_csv, write_table
    from itemgraph.graph.titles import labels_of

    inputs = [*source, *filter(None, [options["titles"]])]
    if out is not None:
        check_suffix(Path(out))
        check_file(out, inputs)
    graph, table = graph_and_items(source, options)
    if out is not None:
        with new_file(out, graph.inputs) as draft:
            write_table(table, draft)
        terminal.note(f"Wrote {out}")
    elif sys.stdout.isatty():
        hidden = ["categories", "weighted_degree", *(name for name in table if name.startswith("seen_"))]
        shown = table.drop(columns=hidden).head(ROWS_SHOWN)
        shown["item"] = labels_of(graph.ids[:ROWS_SHOWN], None)
        header = [
            name.replace("exposure_", "lists of\n").replace("participation", "partic.") for name in shown
        ]
        rows = [[_cell(value) for value in row] for row in shown.itertuples(index=False)]
        rest = f"--out writes all {len(table):,} items, with more columns."
        terminal.print_table("The most viewed items", header, rows, 1 + ("title" in shown), rest)
    else:
        write_csv(table, sys.stdout.buffer)


def _cell(value: object) -> object:
    return f"{value:.4f}" if isinstance(value, float) else value
