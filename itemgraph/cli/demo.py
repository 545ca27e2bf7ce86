"""The `demo` command."""

from pathlib import Path

import click

from itemgraph.cli.options import Command, as_json
from itemgraph.simulation.options import DEMO_FOLDER


@click.command("demo", cls=Command)
@click.option(
    "--out", default=DEMO_FOLDER, show_default=True, type=click.Path(), metavar="DIR", help="Where to write."
)
@as_json
def command(out: str, as_json: bool) -> None:
    """Simulate a small click log, and write its report and map."""
    from itemgraph.api.demo import MAP_FILE, demo
    from itemgraph.cli import printing, terminal
    from itemgraph.cli.audit_summary import show_audit

    printing.deliver(demo(out), show_audit, None, as_json)
    pages = f"the report {Path(out, 'report.html')} and the map {Path(out, MAP_FILE)}"
    terminal.note(f"Wrote {pages}, from the simulated log in {Path(out, 'log')}")
