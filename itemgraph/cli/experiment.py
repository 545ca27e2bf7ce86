"""`itemgraph experiment`"""

from typing import Any

import click

from itemgraph.cli.options import Command, as_json, options_of
from itemgraph.common.errors import ItemgraphError
from itemgraph.report.options import SaveOptions
from itemgraph.simulation.options import EXPERIMENT_OPTIONS


@click.command("experiment", cls=Command)
@click.argument("name")
@click.option("--out", type=click.Path(), metavar="DIR", help="Write the report and its tables here.")
@as_json
@options_of(*EXPERIMENT_OPTIONS, SaveOptions)
def command(name: str, out: str | None, as_json: bool, **options: Any) -> None:
    """Study the feedback loop in simulated worlds. NAME is one of:

    \b
    utility         Do recommenders trained on their own clicks beat random?
    evaluation      Does held-out accuracy favour whichever made the log?
    homogenization  Do people grow more alike than their tastes?
    weighting       Does propensity weighting help?
    all             Those four: the studies of Chaney et al.
    feedback        Do item-graph engines amplify bias once people follow them?
    """
    from itemgraph.api.experiment import ExperimentResult, experiment
    from itemgraph.cli import terminal
    from itemgraph.report.experiment_tables import claims_tables, outcome_tables, summary

    if out:
        ExperimentResult.check(out, figures=options["figures"])
    elif SaveOptions.among(options).changed():
        raise ItemgraphError("--figures and --credit are for a report, which needs --out.")
    result = experiment(name, **options)
    report = result.save(out) if out else None
    if as_json:
        terminal.print_json(result.data)
    else:
        for table in [*outcome_tables(result.data), *claims_tables(result.data)]:
            terminal.print_table(table.title, table.header, table.rows, table.left)
        for paragraph in summary(result.data):
            terminal.say(paragraph)
    if report:
        terminal.note(f"Report: {report}")
