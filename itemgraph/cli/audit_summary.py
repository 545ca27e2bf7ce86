"""An audit as the terminal shows it."""

from dataclasses import replace

from itemgraph.cli import printing, terminal
from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.answer.wording import answer
from itemgraph.report.audit.details.shown import shown_in_brief
from itemgraph.report.audit.findings.questions import findings
from itemgraph.report.scores import Scores
from itemgraph.report.tables import accuracy_metrics, depth, health_table, results_table


def show_audit(record: Audit) -> None:
    """The main tables and findings, and last the answer, so that it stays on the screen."""
    printing.log(record.log)
    cutoffs = Scores(record).cutoffs
    weighting = "by views" if record.by_traffic else "each item counting the same"
    for k in cutoffs:
        results = results_table(record, k, compact=True)
        printing.table(replace(results, title=f"{results.title}, {weighting}"))
    if record.accuracy:
        accuracy = results_table(record, cutoffs[-1], accuracy_metrics(), compact=True)
        printing.table(replace(accuracy, title=f"Next-click accuracy (k = {cutoffs[-1]})"))
    if health := health_table(record):
        printing.table(health)
    for name, shown in (record.shown or {}).items():
        for one in shown_in_brief(name, shown):
            printing.table(one)

    terminal.heading(f"Findings for {depth(cutoffs[0])}, by views")
    for finding in findings(record):
        terminal.bullet(finding.lead)
    terminal.say()

    said = answer(record)
    terminal.heading(said.headline)
    printing.paragraphs([said.why])
    for point in [*said.measures, *said.remarks]:
        terminal.bullet(point)
