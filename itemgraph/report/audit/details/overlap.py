"""How far the engines' lists hold the same items."""

from collections.abc import Iterator

from itemgraph.evaluation.result_rows import Overlap
from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.details.drilldown import ENGINES_ACROSS
from itemgraph.report.audit.engine_phrases import names
from itemgraph.report.document import Block, Paragraph, Section, Table
from itemgraph.report.scores import Scores
from itemgraph.report.text import percent

NEARLY_THE_SAME = 0.8


def overlap_section(audit: Audit) -> Section:
    scores = Scores(audit)
    closest = max(audit.overlaps, key=lambda pair: pair.as_seen)
    furthest = min(audit.overlaps, key=lambda pair: pair.as_seen)
    said = [
        f"Of the items that either of two engines shows on a page, how many do both show? For "
        f"{_pair(scores, closest)} it is {percent(closest.as_seen)}"
        + (", so it matters little which of them you take." if closest.as_seen >= NEARLY_THE_SAME else ".")
    ]
    if furthest is not closest:
        said.append(f"{_pair(scores, furthest)} have least in common: {percent(furthest.as_seen)}.")
    blocks: list[Block] = [Paragraph(" ".join(said)), *_tables(audit, scores)]
    return Section("Overlap", blocks, "How far the engines recommend the same items")


def _pair(scores: Scores, pair: Overlap) -> str:
    return names(scores, [pair.engine, pair.versus])


def _tables(audit: Audit, scores: Scores) -> Iterator[Table]:
    shares = {frozenset([pair.engine, pair.versus]): percent(pair.as_seen) for pair in audit.overlaps}
    k = audit.overlaps[0].k
    engines = [engine for engine in scores.engines if any(engine in pair for pair in shares)]
    for start in range(0, len(engines), ENGINES_ACROSS):
        across = engines[start : start + ENGINES_ACROSS]
        rows = [
            [scores.name(engine), *(shares.get(frozenset([engine, other]), "") for other in across)]
            for engine in engines
        ]
        yield Table(
            "Items in common" + (", continued" if start else ""),
            ["Engine", *map(scores.name, across)],
            rows,
            note=f"The Jaccard index of two lists of {k}, averaged over page views.",
        )
