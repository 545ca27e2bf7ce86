"""The `audit` command."""

from typing import Any

import click

from itemgraph.api.options import AUDIT
from itemgraph.cli.options import READING, Command, as_json, options_of, sources
from itemgraph.similarity.options import ENGINE_HELP


@click.command("audit", cls=Command, most_needed=["engine", "lists", *READING], epilog=ENGINE_HELP)
@sources
@click.option("--out", type=click.Path(), metavar="DIR", help="Write the reports in this folder.")
@as_json
@options_of(*AUDIT)
def command(source: tuple[str, ...], out: str | None, as_json: bool, **options: Any) -> bool:
    """Compare recommenders: clicks, bubbles, popularity and reach."""
    from itemgraph.api.audit import audit
    from itemgraph.api.result import AuditResult
    from itemgraph.cli import printing
    from itemgraph.cli.audit_summary import show_audit
    from itemgraph.cli.compile_ahead import compiling_ahead

    printing.check_report(AuditResult, out, options)
    with compiling_ahead(options["threads"]):
        result = audit(source, **options)
    printing.deliver(result, show_audit, out, as_json)
    return printing.requirements(result.record)
