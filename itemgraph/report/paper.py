"""The published results of Blot, Rousseaux and Saurel, for comparison."""

from itemgraph.report.document import Table
from itemgraph.report.scores import engine_name

CITATION = (
    "Guillaume Blot, Francis Rousseaux and Pierre Saurel, “Challenging Recommendation Engines Evaluation "
    "Metrics and Mitigating Bias Problem of Information Cascades and Confirmation Biases”"
)

_METRICS = ("confirmation", "second_degree_confirmation", "popularity_influence", "novelty", "widening")
_TABLE_2 = {
    "common_neighbors": (0.16, 0.97, 0.89, 0.11, 0.15),
    "adamic_adar": (0.18, 0.96, 0.83, 0.17, 0.23),
    "cosine": (0.15, 0.92, 0.22, 0.78, 0.36),
    "pearson": (0.15, 0.92, 0.21, 0.79, 0.35),
    "random": (0.01, 0.30, 0.20, 0.80, 1.00),
}
VALUES = {engine: dict(zip(_METRICS, row, strict=True)) for engine, row in _TABLE_2.items()}

PUBLISHED = Table(
    "From another log: the results of Blot et al.",
    ["Engine", "Confirmation", "Second degree", "Popularity influence", "Novelty", "Widening"],
    [[engine_name(engine, None), *(f"{value:.2f}" for value in row)] for engine, row in _TABLE_2.items()],
    note="Their table 2, for a sample of Outbrain's page views (7,000 items, 88 categories), "
    "at k = 1. Compare the pattern, not the values: the log differs, they count an item with no list "
    "or category as not confirmed, and their random row is an ideal rather than an expectation.",
    references=1,
)
