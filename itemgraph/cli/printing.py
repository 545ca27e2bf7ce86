"""Results as the terminal shows them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from itemgraph.cli import terminal
from itemgraph.common.errors import ItemgraphError
from itemgraph.report.document import Paragraph, Table
from itemgraph.report.text import counted

if TYPE_CHECKING:
    from itemgraph.api.result import Result
    from itemgraph.comparison.results import Comparison
    from itemgraph.evaluation.results import Audit


def check_report(kind: type[Result], out: str | None, options: Mapping[str, Any]) -> None:
    """Refuse before the work what could not be saved after it."""
    if out is not None:
        kind.check(out, figures=options["figures"])
        return
    in_json = ("credit", "titles") if click.get_current_context().params.get("as_json") else ()
    for name in ("figures", "credit", "titles"):
        if options.get(name) and name not in in_json:
            raise ItemgraphError(f"--{name} needs --out, the folder for the report.")


def deliver(result: Result, show: Callable[[Any], None], out: str | None, as_json: bool) -> None:
    # Saved first, so that a reader who closes the pipe early does not lose the report.
    report = None if out is None else result.save(out)
    if as_json:
        terminal.print_json(result.data)
    else:
        show(result.record)
    if report:
        terminal.note(f"Wrote {report}")


def table(one: Table) -> None:
    terminal.print_table(one.title, one.header, one.rows, one.left, one.note)


def log(facts: Mapping[str, Any]) -> None:
    counts = (
        counted(facts[f"{noun}s"], noun)
        for noun in ("event", "user", "item", "transition")
        if f"{noun}s" in facts
    )
    terminal.say(", ".join(counts) + ".\n")


def paragraphs(texts: Iterable[Paragraph]) -> None:
    for text in texts:
        terminal.say(f"{text}\n")


def requirements(record: Audit | Comparison) -> bool:
    for one in record.requirements:
        value = "undefined" if one.value is None else f"{one.value:.6g}"
        why = f": {one.reason}" if one.reason else ""
        terminal.note(f"{'Met' if one.met else 'Not met'}: {one.rule} (it is {value}{why})")
    return all(one.met for one in record.requirements)
