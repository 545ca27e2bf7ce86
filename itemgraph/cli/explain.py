"""The `explain` command."""

from typing import Any

import click

from itemgraph.api.options import EXPLAIN
from itemgraph.cli.options import READING, Command, as_json, item_as_an_id, options_of, sources
from itemgraph.similarity.options import ENGINE_HELP


@click.command("explain", cls=Command, most_needed=["titles", *READING], epilog=ENGINE_HELP)
@sources
@click.option("--item", "item_id", required=True, metavar="ID", help="The item whose list it is.")
@click.option("--target", metavar="ID", help="The item to ask about.  [default: each one in the list]")
@click.option(
    "--engine", metavar="NAME", help="What makes the list.  [default: learned; for a graph, adamic_adar]"
)
@as_json
@options_of(*EXPLAIN, renamed={"item": "--item-column"})
def command(source: tuple[str, ...], item_id: str, item: str | None, as_json: bool, **options: Any) -> None:
    """Say why an item is in another's list, or is not.

    The list is the one that `similar` gives under the same options. Here --item names an item, so the log's
    item column is named by --item-column.
    """
    from itemgraph.api.explain import explain
    from itemgraph.cli import terminal
    from itemgraph.report.explanation import explanation_document, points_of

    with item_as_an_id():
        result = explain(source, item_id, item_column=item, **options)
    if as_json:
        terminal.print_json(result.data)
        return
    for section in explanation_document(result.record).sections:
        terminal.heading(section.title)
        for point in points_of(section):
            terminal.bullet(point)
        terminal.say()
