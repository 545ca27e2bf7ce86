"""The `collate` command."""

from typing import Any

import click

from itemgraph.cli.options import Command, as_json, options_of
from itemgraph.report.options import SaveOptions


@click.command("collate", cls=Command)
@click.argument("source", nargs=-1, required=True, metavar="REPORT...")
@click.option("--out", type=click.Path(), metavar="DIR", help="Write the reports in this folder.")
@as_json
@options_of(SaveOptions)
def command(source: tuple[str, ...], out: str | None, as_json: bool, **options: Any) -> None:
    """Set audits of many logs, or of many nights, side by side.

    A REPORT is an audit's folder or its JSON.
    """
    from itemgraph.api.collate import CollateResult, collate
    from itemgraph.cli import printing

    printing.check_report(CollateResult, out, options)
    result = collate(source, **options)

    def show(_: object) -> None:
        printing.paragraphs(result.report.findings())
        printing.table(result.report.main_table())
        printing.paragraphs(result.report.cautions())

    printing.deliver(result, show, out, as_json)
