"""The audit's report."""

from itemgraph.report.document import Bullets, Document, Section
from itemgraph.report.findings import findings
from itemgraph.report.metrics import Data, Scores
from itemgraph.report.tables import results_table, statistics_table


def audit_document(data: Data) -> Document:
    found = findings(data)
    sections = [
        Section("Findings", [Bullets(found.summary, boxed=True), Bullets(found.engines + found.cautions)]),
        Section("Results", [results_table(data, k) for k in Scores(data).cutoffs]),
        Section("The graph", [statistics_table(data)]),
    ]
    return Document("Recommender audit", f"{data['graph']['nodes']:,} items", sections)
