"""What to read with care in the findings: other verdicts under other choices, ties, and a saturated share."""

from collections.abc import Iterator

from itemgraph.evaluation.evaluator import RANDOM
from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.engine_phrases import names, span
from itemgraph.report.audit.findings.questions import claims
from itemgraph.report.audit.verdicts import Verdicts
from itemgraph.report.document import Paragraph
from itemgraph.report.text import percent

MANY_TIES = 0.2
SATURATED = 0.9


def cautions(audit: Audit) -> list[Paragraph]:
    by_item = Verdicts(audit, by_views=False)
    k = by_item.cutoffs[0]
    return [*_other_verdicts(audit), *_tied_scores(audit, by_item, k), *_saturation(by_item, k)]


def _other_verdicts(audit: Audit) -> Iterator[Paragraph]:
    """Where the paper's weighting, or longer lists, would lead to other findings."""
    verdicts = Verdicts(audit)
    shortest = verdicts.cutoffs[0]
    longest = verdicts.cutoffs[-1]
    stated = claims(verdicts, shortest)
    alternatives = {
        "The paper's weighting gives another verdict.": (
            "If every item counts the same, however seldom it is viewed, the findings read:",
            claims(Verdicts(audit, by_views=False), shortest),
        ),
        f"With lists of {longest}, the findings change.": ("They then read:", claims(verdicts, longest)),
    }
    for lead, (introduction, others) in alternatives.items():
        if changed := [claim for claim in others if claim not in stated]:
            yield Paragraph(f"{introduction} “{' '.join(changed)}”", lead)


def _tied_scores(audit: Audit, verdicts: Verdicts, k: int) -> Iterator[Paragraph]:
    tied = {engine: share for engine, share in verdicts.values(k, "tied_share").items() if share >= MANY_TIES}
    if not tied:
        return
    rule = "Ties were drawn at random, which spreads recommendations; compare with --ties popular."
    if audit.settings.get("ties") == "popular":
        rule = "Ties went to the more popular item, which favours the head; compare with --ties random."
    yield Paragraph(
        f"For {names(verdicts, tied)}, {span(tied)} of the lists could as well have held another item "
        f"of the same score. {rule}",
        "Ties decide many lists.",
    )


def _saturation(verdicts: Verdicts, k: int) -> Iterator[Paragraph]:
    metric = "second_degree_confirmation"
    full = {engine: share for engine, share in verdicts.values(k, metric).items() if share >= SATURATED}
    random = verdicts.get(RANDOM, k, metric)
    if full and random and random.value >= 0.5:
        yield Paragraph(
            f"Nearly any two items are in the same or adjacent categories: it is {span(full)} for "
            f"{names(verdicts, full)}, and {percent(random.value)} even for random picks. "
            "Read the strong second degree instead.",
            "Second-degree confirmation is saturated.",
        )
