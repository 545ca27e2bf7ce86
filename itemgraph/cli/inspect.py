"""The `inspect` command."""

from typing import Any

import click

from itemgraph.cli.options import Command, as_json, options_of, sources
from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.options import SeedOptions
from itemgraph.logs.options import ReadOptions


@click.command("inspect", cls=Command, most_needed=["format", "user", "item", "time"])
@sources
@as_json
@options_of(ReadOptions, SeedOptions)
def command(source: tuple[str, ...], as_json: bool, seed: int, **options: Any) -> None:
    """Show how a log would be read, from its first rows."""
    from itemgraph.api.sources import holds_a_graph, saved_among
    from itemgraph.cli import terminal
    from itemgraph.common.words import first_few
    from itemgraph.logs.description import skipped_in_words
    from itemgraph.logs.reading import preview

    if saved := saved_among(source):
        name = path_without_people(saved[0])
        raise ItemgraphError(f"{name} is a saved graph, and inspect reads logs. Try `itemgraph stats`.")
    if holds_a_graph(source, options):
        raise ItemgraphError(
            "This is an edge list or a graph, and inspect reads logs. Try `itemgraph stats`."
        )
    seen = preview(source, ReadOptions(**options), SeedOptions(seed=seed).seed)
    if as_json:
        terminal.print_json(seen)
        return
    facts = {
        "files": first_few(seen["files"]),
        "layout": f"{seen['layout']} ({seen['kind']})",
        "columns": first_few(seen["header"], 30),
        **seen["columns"],
        "times are": seen["clock"],
        "keeping": " and ".join(seen["conditions"]),
        "skipped": seen["skipped"]
        and f"of the first {seen['rows']:,} rows, {skipped_in_words(seen['skipped'])}",
    }
    for name, fact in facts.items():
        if fact:
            terminal.say(f"{name.capitalize():<10} {fact}")
    for note in seen["notes"] + [f"In these rows, {loss['sentence']}" for loss in seen["losses"]]:
        terminal.say(note)
    terminal.say()
    if events := seen["first_events"]:
        header = [name for name in events[0] if events[0][name] is not None]
        rows = [[event[name] for name in header] for event in events]
        terminal.print_table("First events, with users numbered", header, rows, left=len(header))
    else:
        terminal.say(f"There are no events in the first {seen['rows']:,} rows.")
