"""The `similar` command."""

import sys
from pathlib import Path
from typing import Any

import click

from itemgraph.api.options import RECOMMEND
from itemgraph.cli.options import READING, Command, item_as_an_id, options_of, sources
from itemgraph.report.options import TitleOptions
from itemgraph.similarity.options import ENGINE_HELP

MOST_ROWS_SHOWN = 200


@click.command("similar", cls=Command, most_needed=["k", "available", *READING], epilog=ENGINE_HELP)
@sources
@click.option("--engine", required=True, metavar="NAME", help="The engine that makes the lists.")
@click.option("--item", "items", multiple=True, metavar="ID", help="Only this item's list. May be repeated.")
@click.option(
    "--out",
    type=click.Path(),
    metavar="FILE",
    help="A .csv, .tsv, .parquet, .json or .jsonl file.  [default: stdout]",
)
@options_of(*RECOMMEND, TitleOptions, renamed={"item": "--item-column"})
def command(
    source: tuple[str, ...], engine: str, items: tuple[str, ...], out: str | None, k: int, **options: Any
) -> None:
    """List each item's most similar items.

    Here --item names an item, so the log's item column is named by --item-column.
    """
    from itemgraph.api.recommend import recommend_from, rule_files
    from itemgraph.api.sources import paths_in
    from itemgraph.cli import terminal
    from itemgraph.common.output import check_file, new_file
    from itemgraph.common.tables import check_suffix, write_csv
    from itemgraph.graph.titles import labels_of, matched_titles, read_titles
    from itemgraph.serving.files import LIST_SUFFIXES, with_titles, write_lists

    if out is not None:
        check_suffix(Path(out), LIST_SUFFIXES)
        check_file(out, [*source, *rule_files(options), *paths_in(options["titles"])])
    titles = read_titles(options["titles"])
    with item_as_an_id():
        graph, lists, default = recommend_from(source, engine, k, items or None, options)
    titles = matched_titles(titles, graph)
    lists = with_titles(lists, titles)
    default = None if default is None else with_titles(default, titles)
    if lists.empty:
        terminal.note(f"No item has a score above 0 under {engine}.")
    if out is not None:
        with new_file(out, graph.inputs) as draft:
            write_lists(lists, draft, default)
        terminal.note(f"Wrote {out}")
    elif sys.stdout.isatty():
        shown = lists.head(max(k, MOST_ROWS_SHOWN)).assign(
            score=lambda rows: rows["score"].map("{:.6g}".format)
        )
        for role in ("source", "target"):
            shown[role] = labels_of(shown[role], None)
        rest = (
            f"{len(lists) - len(shown):,} more rows: --out writes them all."
            if len(shown) < len(lists)
            else ""
        )
        terminal.print_table(engine, list(shown), shown.to_numpy().tolist(), 2, rest)
    else:
        write_csv(lists, sys.stdout.buffer)
