"""The `compare` command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from itemgraph.api.options import COMPARE
from itemgraph.cli.options import READING, Command, as_json, options_of, sources

if TYPE_CHECKING:
    from itemgraph.comparison.results import Comparison


@click.command("compare", cls=Command, most_needed=["by", "every", "at", "against", *READING])
@sources
@click.option("--out", type=click.Path(), metavar="DIR", help="Write the reports in this folder.")
@as_json
@options_of(*COMPARE)
def command(source: tuple[str, ...], out: str | None, as_json: bool, **options: Any) -> bool:
    """Compare segments, periods or two logs, at equal size."""
    from itemgraph.api.compare import CompareResult, compare
    from itemgraph.cli import printing

    printing.check_report(CompareResult, out, options)
    result = compare(source, **options)
    printing.deliver(result, _show, out, as_json)
    return printing.requirements(result.record)


def _show(record: Comparison) -> None:
    from itemgraph.cli import printing
    from itemgraph.report.comparison.findings import Lookup, cautions, findings
    from itemgraph.report.comparison.sections import main_table

    lookup = Lookup(record)
    printing.paragraphs(findings(lookup))
    printing.table(main_table(lookup))
    printing.paragraphs(cautions(lookup))
