"""An audit as the terminal shows it."""

from itemgraph.cli import printing, terminal
from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.answer import answer
from itemgraph.report.tables import summary_table


def show_audit(record: Audit) -> None:
    """One table, and last the answer, so that it stays on the screen."""
    printing.log(record.log)
    printing.table(summary_table(record))
    said = answer(record)
    terminal.heading(said.headline)
    printing.paragraphs(said.why)
    for point in filter(None, [*said.points, said.funnels, *said.remarks]):
        terminal.bullet(point)
