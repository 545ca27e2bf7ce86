"""The paper's own experiment on this log: its table, and link prediction against collaborative filtering."""

from collections.abc import Iterator

from itemgraph.common.words import listed
from itemgraph.evaluation.evaluator import RANDOM
from itemgraph.evaluation.results import Audit
from itemgraph.evaluation.side_by_side import SHUFFLED
from itemgraph.report.audit import charts
from itemgraph.report.document import Block, Bullets, Paragraph, Section
from itemgraph.report.paper import PUBLISHED
from itemgraph.report.scores import Scores, Verdict
from itemgraph.report.tables import as_seen_table, depth, results_table, table_metrics
from itemgraph.report.text import percent, sentence, span
from itemgraph.similarity.engines import FILTERING, LINKS

MANY_TIES = 0.2
SATURATED = 0.9

# For each metric on which the two families are compared: the claim of the higher one, and a value in words.
_QUESTIONS = {
    "popularity_influence": ("pushes popular items harder", "sends {} to the most viewed fifth"),
    "confirmation": ("stays in a category more often", "keeps {} in the category"),
    "widening": ("reaches more of the catalogue", "reaches {} of the items"),
}


def results_section(audit: Audit) -> Section:
    cutoffs = Scores(audit).cutoffs
    text = (
        f"The tables follow table 2 of Blot et al., and the sentences speak of {depth(cutoffs[0])}. "
        f"{weighting(audit)} Under each share is its 95% interval, which holds the graph fixed."
    )
    if (edges := audit.graph.get("confirmation")) is not None:
        text += (
            f" Of the graph's own links, {percent(edges)} stay in a category: what they call initial "
            "confirmation, and found to be 25% in their log."
        )
    blocks: list[Block] = [Paragraph(text)]
    if found := findings(audit):
        blocks.append(Bullets(found, boxed=True))
    blocks += [charts.results(audit), *(results_table(audit, k) for k in cutoffs), PUBLISHED]
    if not audit.by_traffic:
        about = Paragraph("The same shares, with each page counted as often as it is viewed.")
        blocks.append(Section("As readers meet them", [about, *(as_seen_table(audit, k) for k in cutoffs)]))
    further = [results_table(audit, k, table_metrics(further=True)) for k in cutoffs]
    blocks.append(Section("Further measures", [table for table in further if table.header[1:]]))
    return Section("Results", blocks, "Popularity, categories and reach, beside the published figures")


def weighting(audit: Audit) -> str:
    if audit.by_traffic:
        return "Each source item counts as often as it is viewed, as --weight traffic asks."
    return (
        "Each source item counts the same here, as in the paper, so shares differ from those of the answer."
    )


def findings(audit: Audit) -> list[Paragraph]:
    """At the shortest cut-off, and under the weighting of the paper's table."""
    scores = Scores(audit)
    k = scores.cutoffs[0]
    if not scores.values(k, "popularity_influence"):
        return [Paragraph("The log is too sparse for them.", "No engine has anything to recommend.")]
    return [*_families(audit, k), *_lift(scores, k), *_tied_scores(audit, scores, k), *_saturation(scores, k)]


def clear_reach(nodes: int) -> float:
    """The gap in widening that counts. It has no interval, but moves with the draw among ties."""
    return max(0.05, nodes**-0.5)


def _families(audit: Audit, k: int) -> Iterator[Paragraph]:
    """One family is ahead only if each of its engines beats each of the other's, under both weightings."""
    scores = Scores(audit)
    weightings = scores, Scores(audit, by_views=True)
    wins: dict[str, list[str]] = {LINKS: [], FILTERING: []}
    figures: dict[str, list[str]] = {LINKS: [], FILTERING: []}
    for metric, (claim, phrase) in _QUESTIONS.items():
        values = scores.values(k, metric)
        members = {family: [one for one in values if scores.families[one] == family] for family in wins}
        if not all(members.values()):
            continue
        pairs = [(one, other) for one in members[LINKS] for other in members[FILTERING]]
        outcomes = {_against(weighted, *pair, k, metric) for pair in pairs for weighted in weightings}
        if outcomes in ({Verdict.MORE}, {Verdict.LESS}):
            wins[LINKS if Verdict.MORE in outcomes else FILTERING].append(claim)
        for family, engines in members.items():
            figures[family].append(phrase.format(span(map(values.__getitem__, engines))))
    if figures[LINKS]:
        lead = "; ".join(f"{family} {listed(won)}" for family, won in wins.items() if won)
        said = [sentence(f"{family} {listed(phrases)}") for family, phrases in figures.items()]
        yield Paragraph(
            " ".join(said), sentence(lead or f"no gap holds for all engines of {LINKS} and {FILTERING}")
        )


def _against(scores: Scores, engine: str, versus: str, k: int, metric: str) -> Verdict:
    """Widening has no paired difference, so it is judged by the size of the gap."""
    if metric != "widening":
        return scores.against(engine, versus, k, metric)
    reach = scores.values(k, metric)
    gap = reach[engine] - reach[versus]
    if abs(gap) <= clear_reach(scores.nodes):
        return Verdict.UNCLEAR
    return Verdict.MORE if gap > 0 else Verdict.LESS


def _lift(scores: Scores, k: int) -> Iterator[Paragraph]:
    lifts = scores.values(k, "confirmation_lift")
    heeding = [one for one in lifts if scores.against(one, SHUFFLED, k, "confirmation") == Verdict.MORE]
    if heeding:
        times = span(map(lifts.__getitem__, heeding), "{:,.1f}".format)
        yield Paragraph(
            f"Their picks share it {times} times as often as the same picks would on other pages. Whether "
            "that is more than readers do is in the table.",
            f"{scores.who(heeding, 'follow')} the page's category.",
        )


def _tied_scores(audit: Audit, scores: Scores, k: int) -> Iterator[Paragraph]:
    tied = {engine: share for engine, share in scores.values(k, "tied_share").items() if share >= MANY_TIES}
    if not tied:
        return
    rule = "Ties were drawn at random, which spreads recommendations; compare with --ties popular."
    if audit.settings.get("ties") == "popular":
        rule = "Ties went to the more popular item, which favours the head; compare with --ties random."
    yield Paragraph(
        f"For {scores.names(tied)}, {span(tied.values())} of the lists could as well have held another item "
        f"of the same score. {rule}",
        "Ties decide many lists.",
    )


def _saturation(scores: Scores, k: int) -> Iterator[Paragraph]:
    metric = "second_degree_confirmation"
    full = {engine: share for engine, share in scores.values(k, metric).items() if share >= SATURATED}
    random = scores.get(RANDOM, k, metric)
    if full and random and random.value >= 0.5:
        yield Paragraph(
            f"Nearly any two items are in the same or adjacent categories: it is {span(full.values())} for "
            f"{scores.names(full)}, and {percent(random.value)} even for random picks. "
            "Read the strong second degree instead.",
            "Second-degree confirmation is saturated.",
        )
