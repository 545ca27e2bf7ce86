"""Results go to standard output; progress and notes go to standard error."""

import json
import logging
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from itemgraph.common import progress
from itemgraph.common.errors import in_units
from itemgraph.report.text import visible


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which here means that a rule is not met.


# Markup is off throughout: an id such as "[red]" is text.
out = _Console(markup=False, emoji=False, highlight=False)
err = _Console(markup=False, emoji=False, highlight=False, stderr=True)

QUIET_SECONDS = 15


def printable(text: object) -> str:
    """Of the characters that a terminal would obey, only line breaks are left as they are."""
    return "\n".join(map(visible, str(text).split("\n")))


def note(text: object) -> None:
    err.print(printable(text), soft_wrap=True)


def say(text: object = "") -> None:
    out.print(printable(text))


def heading(text: str) -> None:
    out.print(printable(text), style="bold")


def bullet(text: object) -> None:
    lines = textwrap.wrap(printable(text), max(out.width - 2, 1), break_on_hyphens=False)
    out.print("- " + "\n  ".join(lines))


def print_json(data: Any) -> None:
    sys.stdout.write(json.dumps(data, indent=1, allow_nan=False) + "\n")


def print_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1, footnote: str = ""
) -> None:
    """Print a table whose first `left` columns are words and whose others are figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for position, name in enumerate(header):
        table.add_column(
            Text(printable(name)), justify="left" if position < left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    heading(title)
    out.print(table)
    if footnote:
        out.print(printable(footnote), style="dim")
    out.print()


class _Rate(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(_rate(task))


def _rate(task: Task) -> str:
    unit = task.fields["unit"]
    if not task.speed or not unit:
        return ""
    if unit == "bytes":
        return f"{in_units(task.completed)} at {in_units(task.speed)}/s"
    return f"{task.completed:,.0f} {unit} at {task.speed:,.0f}/s"


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _show_stage(name: str, total: float | None, unit: str) -> Iterator[progress.Advance]:
    """A bar on a terminal; elsewhere a line now and then, so that a long batch job shows life."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(20), _Rate(), TimeRemainingColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bars:
        bars.add_task(printable(name), total=total, unit=unit)
        task = bars.tasks[0]
        next_line = QUIET_SECONDS

        def advance(amount: float) -> None:
            nonlocal next_line
            bars.advance(task.id, amount)
            if not err.is_terminal and (task.elapsed or 0) > next_line:
                next_line += max(QUIET_SECONDS, next_line // 5)
                share = f"{task.percentage:.0f}%" if total else ""
                left = f"{task.time_remaining:,.0f} s left" if task.time_remaining else ""
                note(f"{name}: {', '.join(filter(None, [share, _rate(task), left]))}")

        yield advance


@contextmanager
def listening() -> Iterator[None]:
    """Show the library's progress and notes."""
    handler = _Notes()
    token = progress.listener.set(_show_stage)
    progress.notes.setLevel(logging.INFO)
    progress.notes.addHandler(handler)
    try:
        yield
    finally:
        progress.notes.removeHandler(handler)
        progress.listener.reset(token)
