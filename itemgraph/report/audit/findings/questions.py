"""An audit's findings on bubbles, popularity and reach, as readers meet them."""

from itemgraph.common.words import listed
from itemgraph.evaluation.evaluator import RANDOM, READERS
from itemgraph.evaluation.results import Audit
from itemgraph.evaluation.side_by_side import SHUFFLED
from itemgraph.report.audit.engine_phrases import MOST_NAMED, span, who
from itemgraph.report.audit.findings.journeys import journey_finding
from itemgraph.report.audit.verdicts import Verdict, Verdicts
from itemgraph.report.document import Paragraph
from itemgraph.report.text import counted, percent, sentence
from itemgraph.similarity.engines import FILTERING, LINKS

# For each metric on which the two families are compared: the claim of the higher one, and a value in words.
_FAMILY_QUESTIONS = {
    "popularity_influence": ("pushes popular items harder", "sends {} to the head"),
    "confirmation": ("stays in a category more often", "keeps {} in the category"),
    "widening": ("reaches more of the catalogue", "reaches {} of the items"),
}


def findings(audit: Audit) -> list[Paragraph]:
    """Each question's answer, at the shortest cut-off."""
    verdicts = Verdicts(audit)
    k = verdicts.cutoffs[0]
    if not verdicts.values(k, "popularity_influence"):
        return [Paragraph("The log is too sparse for them.", "No engine has anything to recommend.")]
    found = [question(verdicts, k) for question in (_category, _head, _reach, _families)]
    return [finding for finding in [*found, journey_finding(audit)] if finding]


def engine_by_engine(audit: Audit) -> list[Paragraph]:
    verdicts = Verdicts(audit)
    return [_engine(verdicts, verdicts.cutoffs[0], engine) for engine in verdicts.engines]


def claims(verdicts: Verdicts, k: int) -> list[str]:
    """The findings that are verdicts, without their figures."""
    found = (question(verdicts, k) for question in (_category, _head, _families))
    return [finding.lead for finding in found if finding]


def _category(verdicts: Verdicts, k: int) -> Paragraph | None:
    lifts = verdicts.values(k, "confirmation_lift")
    if not lifts:
        return None
    keepers = verdicts.those(Verdict.MORE, SHUFFLED, k, "confirmation")
    lead = f"{who(verdicts, keepers, 'keep')} people in a category beyond what popularity explains."
    text = (
        f"Recommendations stay in the source's category {span(verdicts.values(k, 'confirmation'))} of the "
        "time"
    )
    if any(lifts.values()):
        text += f", {span(lifts, _times)} times as often as they would if shuffled"
    said = [f"{text}."]
    if readers := verdicts.get(READERS, k, "confirmation"):
        tighter = verdicts.those(Verdict.MORE, READERS, k, "confirmation")
        said.append(f"Readers themselves stay {percent(readers.value)} of the time.")
        said.append(f"{who(verdicts, tighter, 'stay')} more often than they do.")
    return Paragraph(" ".join(said), lead)


def _head(verdicts: Verdicts, k: int) -> Paragraph | None:
    metric = "popularity_influence"
    readers = verdicts.get(READERS, k, metric)
    if not readers or not verdicts.values(k, metric):
        return None
    pushers = verdicts.those(Verdict.MORE, READERS, k, metric)
    lead = f"{who(verdicts, pushers, 'push')} popular items harder than readers do."
    said = [
        f"{percent(readers.value)} of readers' next clicks go to the head, the most viewed fifth of the "
        "items."
    ]
    endings = {
        Verdict.MORE: "",
        Verdict.LESS: ", which is less",
        Verdict.UNCLEAR: ", not clearly more or less",
    }
    for verdict, ending in endings.items():
        if group := verdicts.those(verdict, READERS, k, metric):
            said.append(f"{who(verdicts, group, 'send')} {span(group)} there{ending}.")
    return Paragraph(" ".join(said), lead)


def _widenings(verdicts: Verdicts, k: int) -> dict[str, float]:
    """Of the engines that have one list for each item. What was really shown widens with every list."""
    reach = verdicts.values(k, "widening")
    return {engine: share for engine, share in reach.items() if verdicts.get(engine, k, "source_coverage")}


def _reach(verdicts: Verdicts, k: int) -> Paragraph | None:
    reach = _widenings(verdicts, k)
    if not reach:
        return None
    nodes = verdicts.nodes
    counts = {verdicts.name(engine): round(share * nodes) for engine, share in reach.items()}
    narrowest = min(counts, key=counts.__getitem__)
    widest = max(counts, key=counts.__getitem__)
    said = [f"That is {counts[widest]:,} of {nodes:,} items."]
    if counts[narrowest] < counts[widest]:
        said = [
            f"Of {nodes:,} items, {narrowest} recommends {counts[narrowest]:,} and {widest} "
            f"{counts[widest]:,}."
        ]
    if random := verdicts.get(RANDOM, k, "widening"):
        said.append(f"Random picks would reach {percent(random.value)}.")
    longest = verdicts.cutoffs[-1]
    if longest > k and (further := _widenings(verdicts, longest)):
        said.append(f"With lists of {longest}, the reach is {span(further)}.")
    subject = (
        "The engines reach" if len(reach) == len(verdicts.engines) > 1 else who(verdicts, reach, "reach")
    )
    return Paragraph(" ".join(said), f"{subject} {span(reach)} of the catalogue.")


def _families(verdicts: Verdicts, k: int) -> Paragraph | None:
    """One family is ahead only if each of its engines is clear of each of the other's."""
    wins: dict[str, list[str]] = {LINKS: [], FILTERING: []}
    of_links = []
    of_filtering = []
    otherwise = "do not clearly differ"
    for metric, (claim, phrase) in _FAMILY_QUESTIONS.items():
        links = _family_values(verdicts, LINKS, k, metric)
        filters = _family_values(verdicts, FILTERING, k, metric)
        if not links or not filters:
            continue
        outcomes = {_against(verdicts, one, other, k, metric) for one in links for other in filters}
        if outcomes == {Verdict.MORE}:
            wins[LINKS].append(claim)
        elif outcomes == {Verdict.LESS}:
            wins[FILTERING].append(claim)
        elif outcomes != {Verdict.UNCLEAR}:
            otherwise = "overlap: no gap holds for all their engines"
        of_links.append(phrase.format(span(links)))
        of_filtering.append(phrase.format(span(filters)))
    if not of_links:
        return None

    lead = "; ".join(f"{family} {listed(won)}" for family, won in wins.items() if won)
    behind = [family for family, won in wins.items() if not won]
    if len(behind) == 1:
        lead += f" than {behind[0]}"
    first = sentence(f"{_with_members(verdicts, LINKS)} {listed(of_links)}")
    second = sentence(f"{_with_members(verdicts, FILTERING)} {listed(of_filtering)}")
    return Paragraph(f"{first} {second}", sentence(lead or f"{LINKS} and {FILTERING} {otherwise}"))


def _family_values(verdicts: Verdicts, family: str, k: int, metric: str) -> dict[str, float]:
    values = verdicts.values(k, metric)
    return {engine: value for engine, value in values.items() if verdicts.families[engine] == family}


def _against(verdicts: Verdicts, engine: str, versus: str, k: int, metric: str) -> Verdict:
    """Widening has no paired difference, so it is judged by the size of the gap."""
    if metric != "widening":
        return verdicts.against(engine, versus, k, metric)
    reach = verdicts.values(k, metric)
    gap = reach[engine] - reach[versus]
    if abs(gap) <= verdicts.clear_reach:
        return Verdict.UNCLEAR
    return Verdict.MORE if gap > 0 else Verdict.LESS


def _with_members(verdicts: Verdicts, family: str) -> str:
    members = [verdicts.name(engine) for engine in verdicts.engines if verdicts.families[engine] == family]
    return f"{family} ({listed(members) if len(members) <= MOST_NAMED else counted(len(members), 'engine')})"


def _engine(verdicts: Verdicts, k: int, engine: str) -> Paragraph:
    said = []
    kept = verdicts.get(engine, k, "confirmation")
    lift = verdicts.get(engine, k, "confirmation_lift")
    expected = verdicts.get(engine, k, "expected_confirmation")
    if kept and lift and expected:
        verdict = verdicts.against(engine, SHUFFLED, k, "confirmation")
        comparison = f"{_times(lift.value)} times" if verdict == Verdict.MORE else verdict.value
        said.append(
            f"keeps {percent(kept.value)} of its recommendations in the source's category, {comparison} the "
            f"{percent(expected.value)} that popularity explains."
        )
    head = verdicts.get(engine, k, "popularity_influence")
    readers = verdicts.get(READERS, k, "popularity_influence")
    if head and readers:
        comparison = verdicts.against(engine, READERS, k, "popularity_influence").value
        of_what = "" if said else " of its recommendations"
        said.append(
            f"sends {percent(head.value)}{of_what} to the head, {comparison} readers' "
            f"{percent(readers.value)}."
        )
    if said and (reach := verdicts.get(engine, k, "widening")):
        reached = round(reach.value * verdicts.nodes)
        said.append(f"reaches {reached:,} of {verdicts.nodes:,} items ({percent(reach.value)}).")
    return Paragraph(" It ".join(said) or "recommends nothing on this log.", verdicts.name(engine))


def _times(lift: float) -> str:
    if lift >= 10:
        return f"{lift:,.0f}"
    return f"{lift:.2f}" if lift < 1.5 else f"{lift:.1f}"
