"""The `experiment` command."""

from typing import Any

import click

from itemgraph.cli.options import Command, as_json, options_of
from itemgraph.report.options import SaveOptions
from itemgraph.simulation.options import EXPERIMENT_OPTIONS
from itemgraph.simulation.results import Experiment


@click.command("experiment", cls=Command, most_needed=["worlds", "recommender"])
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
    from itemgraph.cli import printing

    printing.check_report(ExperimentResult, out, options)
    printing.deliver(experiment(name, **options), _show, out, as_json)


def _show(experiment: Experiment) -> None:
    from itemgraph.cli import printing, terminal
    from itemgraph.report.experiment_tables import main_table, summary

    printing.paragraphs(summary(experiment))
    printing.table(main_table(experiment))
    terminal.say("Every claim and curve is in the report of --out, and in --json.")
