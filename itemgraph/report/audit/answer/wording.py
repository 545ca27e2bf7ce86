"""The answer that opens an audit's report: which engine suits the site and why, for a reader with no jargon.

It speaks of the longest lists, and of shares as readers meet them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.results import Accuracy, Audit
from itemgraph.report.audit.answer.choice import EngineChoice, choose
from itemgraph.report.audit.answer.remarks import FEW_CLICKS, remarks
from itemgraph.report.audit.engine_phrases import MOST_NAMED, fine_percent, names, popular_list, span, who
from itemgraph.report.audit.verdicts import HIT_RATE, Verdict, Verdicts
from itemgraph.report.document import Paragraph
from itemgraph.report.text import counted, percent, sentence
from itemgraph.similarity.engines import FILTERING, LINKS, OWN, SEQUENCE

CLICKS_FOUND = "Next clicks found"
POPULAR_PUSHED = "Popular items pushed"
CATEGORIES_KEPT = "Categories kept"

_FAMILY_NAMES = {
    LINKS: "link prediction",
    FILTERING: "collaborative filtering",
    SEQUENCE: "a sequence engine",
}
_FAMILY_PICKS = {
    LINKS: "Link prediction picks items that lead to and from the same pages as this one.",
    FILTERING: "Collaborative filtering picks items whose traffic or audience looks most like this page's.",
    SEQUENCE: "Sequence engines pick what earlier readers of this page went on to.",
}
_PRICES = {
    "popularity_influence": "a larger share of popular items than readers choose",
    "confirmation": "more of the same category than readers choose",
}


@dataclass(frozen=True)
class Answer:
    """The words of a report's first screen.

    Attributes:
        why: the figures on which the headline rests.
        measures: one paragraph for each panel of the picture.
        terms: what an engine is, what each family does, and what no test on a log can see.
        remarks: what else the choice depends on, what weakens it, and what to try next.
    """

    headline: str
    why: Paragraph
    measures: list[Paragraph]
    terms: Paragraph
    remarks: list[Paragraph]


def answer(audit: Audit) -> Answer:
    verdicts = Verdicts(audit)
    choice = choose(audit)
    chosen = choice.chosen if choice else []
    measures = [_popular_pushed(verdicts, chosen), _categories_kept(audit, verdicts, chosen)]
    if choice and audit.accuracy:
        headline = _headline(verdicts, choice)
        is_open = choice.against_baseline == Verdict.UNCLEAR and not choice.challenger_ahead
        if is_open and audit.accuracy.test_transitions < FEW_CLICKS:
            headline = "There are too few clicks to choose an engine"
        why = _outdone(verdicts, choice) if choice.challenger_ahead else _why(verdicts, choice)
        measures.insert(0, _clicks_found(verdicts, choice, audit.accuracy))
    else:
        headline = "This audit cannot say which engine suits the site"
        why = _untested(audit)
    return Answer(headline, why, measures, _terms(verdicts, choice), remarks(audit, choice))


def _headline(verdicts: Verdicts, choice: EngineChoice) -> str:
    popular = popular_list(choice.baseline)
    if choice.challenger_ahead:
        rivals = names(verdicts, choice.contenders) if choice.contenders else popular
        if len(choice.contenders) > 2:
            rivals = f"the {len(choice.contenders)} audited"
        return f"A sequence engine suits this site better than {rivals}"
    if not choice.contenders:
        return "Only lists of popular items were tested"
    if not any(choice.contenders.values()) and not choice.baseline_rate:
        return "No engine finds any next click"
    if len(choice.contenders) == 1:
        outcome = {Verdict.MORE: "beats", Verdict.UNCLEAR: "does not clearly beat", Verdict.LESS: "loses to"}
        return f"{names(verdicts, choice.contenders)} {outcome[choice.against_baseline]} {popular}"
    tested = "" if choice.is_complete else "tested "
    if choice.against_baseline == Verdict.LESS:
        return f"No engine {tested}beats {popular}"
    if choice.against_baseline == Verdict.UNCLEAR:
        return f"No engine {tested}clearly beats {popular}"

    leaders = names(verdicts, choice.leaders, "or")
    family = _leading_family(verdicts, choice)
    is_best = (
        "suits this site best"
        if choice.is_complete
        else f"does best of the {len(choice.contenders)} engines audited"
    )
    if family:
        which = f": {leaders}" if len(choice.leaders) <= MOST_NAMED else ""
        return f"{_FAMILY_NAMES[family].capitalize()} {is_best}{which}"
    if len(choice.leaders) == 1:
        return f"{leaders} {is_best}"
    if len(choice.leaders) == len(choice.contenders):
        return f"No engine {tested}is clearly the best"
    return f"No clear winner among {names(verdicts, choice.leaders)}"


def _leading_family(verdicts: Verdicts, choice: EngineChoice) -> str | None:
    """The family of all the leaders, if another family was tested too."""
    leading = {verdicts.families[engine] for engine in choice.leaders}
    tested = {verdicts.families[engine] for engine in choice.contenders}
    if len(leading) == 1 and len(tested) > 1 and leading <= _FAMILY_NAMES.keys():
        return leading.pop()
    return None


def _why(verdicts: Verdicts, choice: EngineChoice) -> Paragraph:
    popular = f"{popular_list(choice.baseline)}, the same on every page,"
    popular_rate = fine_percent(choice.baseline_rate)
    next_click = "the item that a reader opens next"
    if not choice.chosen:
        said = [sentence(f"{popular} holds {next_click} {popular_rate} of the time")]
        if choice.contenders:
            rates = span(choice.contenders, fine_percent)
            subject = (
                "The engines manage"
                if len(choice.contenders) > 1
                else who(verdicts, choice.contenders, "manage")
            )
            said.append(f"{subject} {rates}.")
        if choice.contenders and choice.against_baseline == Verdict.UNCLEAR:
            said.append("No engine clearly beats that list.")
        return Paragraph(" ".join(said))

    whose = "Their" if len(choice.leaders) > 1 else "Its"
    picks = f"{whose} recommendation is" if choice.k == 1 else f"{whose} {choice.k} recommendations hold"
    said = [
        *_who_leads(verdicts, choice),
        f"{picks} {next_click} {span(choice.leaders, fine_percent)} of the time.",
        sentence(f"{popular} manages {popular_rate}"),
    ]
    if prices := [*_prices(verdicts, choice)]:
        said.append(f"The price is {', and '.join(prices)}.")
    return Paragraph(" ".join(said))


def _outdone(verdicts: Verdicts, choice: EngineChoice) -> Paragraph:
    """Why a sequence engine that was not audited is the better choice."""
    said = [
        f"The simplest one, {names(verdicts, choice.challenger_ahead)}, lists where earlier readers of "
        "a page went next. That holds the item that a reader opens next "
        f"{span(choice.challenger_ahead, fine_percent)} of the time."
    ]
    if choice.leaders:
        said.append(f"{who(verdicts, choice.leaders, 'manage')} {span(choice.leaders, fine_percent)}.")
    popular = f"{popular_list(choice.baseline)}, the same on every page,"
    said.append(sentence(f"{popular} manages {fine_percent(choice.baseline_rate)}"))
    return Paragraph(" ".join(said))


def _who_leads(verdicts: Verdicts, choice: EngineChoice) -> Iterator[str]:
    tested = len(choice.contenders)
    which = "audited" if tested == len(verdicts.engines) else "that learn a list for each page"
    if len(choice.leaders) == tested > 1:
        yield f"The {tested} engines {which} are too close to call."
    elif tested > 1:
        level = ", too close to call between them" if len(choice.leaders) > 1 else ""
        yield f"Of the {tested} engines {which}, {who(verdicts, choice.leaders, 'do')} best{level}."


def _prices(verdicts: Verdicts, choice: EngineChoice) -> Iterator[str]:
    """The shares on which every leader is clearly above the readers."""
    for metric, price in _PRICES.items():
        above = verdicts.those(Verdict.MORE, READERS, choice.k, metric)
        readers = verdicts.get(READERS, choice.k, metric)
        if readers and choice.leaders.keys() <= above.keys():
            shares = {engine: above[engine] for engine in choice.leaders}
            yield f"{price} ({span(shares)} against {percent(readers.value)})"


def _untested(audit: Audit) -> Paragraph:
    cause = audit.untested_because or "The test of next clicks was turned off with --no-accuracy."
    return Paragraph(f"{cause} An engine that looks fair here may recommend items that nobody would click.")


def _terms(verdicts: Verdicts, choice: EngineChoice | None) -> Paragraph:
    box = counted(verdicts.cutoffs[-1], "recommendation")
    tested = {*verdicts.families.values()}
    if choice and choice.challenger_ahead:
        tested.add(SEQUENCE)
    said = [f"An engine is a rule that picks {box} for each page."]
    said += [meaning for family, meaning in _FAMILY_PICKS.items() if family in tested]
    if choice:
        said.append(
            "The links that the site showed shaped these clicks, which favours engines that resemble them."
        )
    return Paragraph(" ".join(said))


def _clicks_found(verdicts: Verdicts, choice: EngineChoice, test: Accuracy) -> Paragraph:
    said = [
        "Each engine learnt from earlier visits, and was tried on "
        f"{counted(test.test_transitions, 'later click')}."
    ]
    behind = {name: rate for name, rate in choice.contenders.items() if name not in choice.leaders}
    if behind and choice.chosen:
        others = "The others find" if len(behind) > 2 else who(verdicts, behind, "find")
        said.append(f"{others} fewer than {names(verdicts, choice.leaders)}: {span(behind, fine_percent)}.")
        losers = verdicts.those(Verdict.LESS, choice.baseline, choice.k, HIT_RATE)
        if beaten := [name for name in behind if name in losers]:
            said.append(f"{who(verdicts, beaten, 'do')} worse than the popular list.")
    elif behind:
        rates = span(choice.leaders, fine_percent)
        said.append(f"Among those audited, {who(verdicts, choice.leaders, 'find')} most: {rates}.")
    elif len(choice.leaders) > 1:
        said.append("None is clearly ahead of all the others.")
    return Paragraph(" ".join(said), f"{CLICKS_FOUND}.")


def _popular_pushed(verdicts: Verdicts, chosen: Sequence[str]) -> Paragraph:
    said = _beside_readers(
        verdicts, chosen, "popularity_influence", "go to the most viewed fifth of the items"
    )
    return Paragraph(said, f"{POPULAR_PUSHED}.")


def _categories_kept(audit: Audit, verdicts: Verdicts, chosen: Sequence[str]) -> Paragraph:
    if not audit.categories:
        said = "Not measured, as the items have no categories. Give them with --categories."
    elif audit.categories == 1:
        said = "There is only one category, so nothing can leave it."
    else:
        said = _beside_readers(verdicts, chosen, "confirmation", "stay in the page's category")
    return Paragraph(said, f"{CATEGORIES_KEPT}.")


def _beside_readers(verdicts: Verdicts, chosen: Sequence[str], metric: str, do_what: str) -> str:
    """A share of the chosen engines and the user's own, or else of all, against the readers'."""
    k = verdicts.cutoffs[-1]
    shares = verdicts.values(k, metric)
    readers = verdicts.get(READERS, k, metric)
    if not shares or readers is None:
        return "There are no recommendations to measure this on."
    subjects = [
        engine for engine in shares if not chosen or engine in chosen or verdicts.families[engine] == OWN
    ]
    said = [f"Of readers' own clicks, {percent(readers.value)} {do_what}."]
    endings = {
        Verdict.MORE: "which is more",
        Verdict.LESS: "which is less",
        Verdict.UNCLEAR: "not clearly more or less",
    }
    for verdict, ending in endings.items():
        judged = verdicts.those(verdict, READERS, k, metric)
        group = {engine: share for engine, share in judged.items() if engine in subjects}
        if group and len(said) == 1:
            said.append(f"So do {span(group)} of the picks of {names(verdicts, group)}, {ending}.")
        elif group:
            said.append(f"For {names(verdicts, group)} it is {span(group)}, {ending}.")
    if others := {engine: share for engine, share in shares.items() if engine not in subjects}:
        rest = "the others" if len(others) > 2 else names(verdicts, others)
        said.append(f"For {rest} it is {span(others)}.")
    return " ".join(said)
