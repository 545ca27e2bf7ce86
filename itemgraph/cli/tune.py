"""The `tune` command."""

from typing import Any

import click

from itemgraph.api.options import SOURCE, TUNE
from itemgraph.cli.options import READING, Command, as_json, options_of, sources
from itemgraph.common.options import command_line
from itemgraph.similarity.options import ENGINE_HELP


@click.command(
    "tune",
    cls=Command,
    most_needed=["max_crowding", "refit", "available", "lists", *READING],
    epilog=ENGINE_HELP,
)
@sources
@click.option(
    "--out", required=True, type=click.Path(), metavar="DIR", help="Where to write lists and reports."
)
@as_json
@options_of(*TUNE)
def command(source: tuple[str, ...], out: str, as_json: bool, **options: Any) -> bool:
    """Make the lists to ship: the most clicks within your limits."""
    from itemgraph.api.recommend import rule_files
    from itemgraph.api.tune import TuneResult, tune
    from itemgraph.cli import printing, terminal
    from itemgraph.report import tune_answer
    from itemgraph.tuning.results import Tuning

    def show(run: Tuning) -> None:
        printing.log(run.log)
        printing.table(tune_answer.comparison(run, compact=True))
        terminal.heading(tune_answer.headline(run))
        printing.paragraphs([tune_answer.why(run)])
        for point in tune_answer.points(run):
            terminal.bullet(point)

    printing.check_report(TuneResult, out, options)
    TuneResult.check(out, [*rule_files(options), *options["lists"]])
    result = tune(source, **options)
    printing.deliver(result, show, out, as_json)
    settings = result.record.settings
    repeating = _reading(options, settings) | result.record.chosen
    terminal.note("To make the lists again as the log grows, with no search:")
    terminal.note(command_line(["similar", *settings["source"]], repeating | {"out": "lists.json"}))
    terminal.note("To see why an item has its list:")
    terminal.note(command_line(["explain", *settings["source"]], repeating | {"item": "ID"}))
    return result.met


def _reading(options: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Values come from the recorded settings, which hold no user id."""
    given = [name for group in SOURCE for name in group.among(options).changed()]
    reading = {name: settings.get(name) for name in [*given, "titles"]}
    reading["item_column"] = reading.pop("item", None)
    return reading
