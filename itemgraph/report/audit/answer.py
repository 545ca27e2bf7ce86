"""The answer that opens an audit's report: which engine suits the site and why, for a reader with no jargon.

It speaks of the longest lists, and of shares as readers meet them.
"""

from dataclasses import dataclass

from itemgraph.common.words import listed
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.results import Accuracy, Audit
from itemgraph.report.audit.journeys import funnels_in_words
from itemgraph.report.audit.remarks import FEW_CLICKS, remarks
from itemgraph.report.document import Paragraph
from itemgraph.report.next_clicks import CONFOUNDED, freshness_in_words, how_often, lead_over, spread_in_words
from itemgraph.report.scores import HIT_RATE, Scores, Verdict
from itemgraph.report.text import counted, fine_percent, percent, sentence, span
from itemgraph.similarity.engines import BASELINE, FILTERING, LINKS, OWN, SEQUENCE

SPREAD = "Items shown"
POPULAR_PUSHED = "Popular items pushed"
CATEGORIES_KEPT = "Categories kept"

# What each family lists, in words that need no introduction.
LISTS_OF = {
    LINKS: "pages with the same neighbours",
    FILTERING: "pages with similar traffic",
    SEQUENCE: "where readers went next",
    BASELINE: "what is popular",
}


@dataclass(frozen=True)
class Answer:
    """The words of a report's first screen.

    Attributes:
        why: the figures on which the headline rests.
        points: what else following those lists would mean.
        remarks: what weakens the answer, and what to try next.
    """

    headline: str
    why: Paragraph
    points: list[Paragraph]
    remarks: list[Paragraph]


def answer(audit: Audit) -> Answer:
    scores = Scores(audit, by_views=True)
    engine_is = f"An engine is a rule that picks {counted(scores.k, 'item')} to recommend on each page."
    test = audit.accuracy
    leaders = scores.leaders()
    points: list[Paragraph | None]
    if test is None or not leaders:
        headline = "This audit cannot say which lists suit the site"
        cause = audit.untested_because or "The test of next clicks was turned off with --no-accuracy."
        why = f"{engine_is} {cause} One that looks fair here may recommend items that nobody would click."
        points = [_popular_pushed(scores), _categories_kept(audit, scores, scores.engines)]
    else:
        headline = _headline(audit, scores, test)
        why = f"{engine_is} {_why(audit, scores, test)}"
        spoken_of = list(
            dict.fromkeys([leaders[0], *(one for one in scores.engines if audit.engines[one].health)])
        )
        points = [
            freshness_in_words(test, leaders[0]),
            _spread(scores, leaders[0]),
            _categories_kept(audit, scores, spoken_of),
        ]
    points.append(funnels_in_words(audit))
    return Answer(headline, Paragraph(why), list(filter(None, points)), remarks(audit, scores))


def what_is_found(audit: Audit) -> str:
    """Where most transitions join items of one moment in a random order, there is no next click."""
    is_baskets = audit.log.get("equal_times") == "shuffle" and audit.log.get("tied_share", 0) > 0.5
    return "other items of the basket" if is_baskets else "next clicks"


def _headline(audit: Audit, scores: Scores, test: Accuracy) -> str:
    rates = scores.ranked()
    leaders = scores.leaders()
    found = what_is_found(audit)
    if len(rates) == 1:
        return sentence(f"{_described(scores, leaders)} finds {percent(rates[leaders[0]])} of {found}")[:-1]
    if not any(rates.values()):
        return f"No list finds any {found}"
    if len(leaders) == len(rates):
        return (
            "There are too few clicks to choose"
            if test.test_transitions < FEW_CLICKS
            else "No lists are clearly the best"
        )
    by_family: dict[str, list[str]] = {}
    for engine in leaders:
        by_family.setdefault(scores.families[engine], []).append(engine)
    described = [_described(scores, engines) for engines in by_family.values()]
    if len(described) == 1:
        return sentence(f"{described[0]} finds the most {found}")[:-1]
    return f"No clear winner between {listed(described)}"


def _described(scores: Scores, engines: list[str]) -> str:
    """Engines of one family, by what they do and then by name."""
    family = scores.families[engines[0]]
    what = "your own way" if family == OWN else f"listing {LISTS_OF[family]}"
    return f"{what} ({scores.names(engines, 'or')})"


def _why(audit: Audit, scores: Scores, test: Accuracy) -> str:
    rates = scores.ranked()
    best, *others = rates
    tried = "It was" if len(rates) == 1 else f"These {len(rates)} were"
    rebuilt = f", with lists made afresh {how_often(test.refit_every)}" if test.refits > 1 else ""
    opened = (
        "the item that a reader opened next"
        if what_is_found(audit) == "next clicks"
        else "another item of the basket"
    )
    said = [
        f"{tried} tried on {counted(test.test_transitions, 'later click')}{rebuilt}.",
        f"The picks of {scores.names([best])} held {opened} {fine_percent(rates[best])} of the time.",
    ]
    behind = [engine for engine in others if engine not in scores.leaders()]
    for rival in dict.fromkeys([*others[:1], *behind[:1]]):
        against = f"Against the {fine_percent(rates[rival])} of {scores.names([rival])}"
        lead = lead_over(scores, best, rival)
        is_ahead = scores.against(best, rival, scores.k, HIT_RATE) == Verdict.MORE
        said.append(f"{against}, {'that is ' * is_ahead}{lead}.")
    return " ".join(said)


def _spread(scores: Scores, best: str) -> Paragraph:
    return Paragraph(spread_in_words(scores, best, f"The lists of {scores.names([best])}"), f"{SPREAD}.")


def _popular_pushed(scores: Scores) -> Paragraph:
    said = _beside_readers(
        scores, scores.engines, "popularity_influence", "go to the most viewed fifth of the items"
    )
    return Paragraph(said, f"{POPULAR_PUSHED}.")


def _categories_kept(audit: Audit, scores: Scores, engines: list[str]) -> Paragraph:
    if not audit.categories:
        said = "Not measured, as the items have no categories. Give them with --categories."
    elif audit.categories == 1:
        said = "There is only one category, so nothing can leave it."
    else:
        said = _beside_readers(scores, engines, "confirmation", "stay in the page's category")
    return Paragraph(said, f"{CATEGORIES_KEPT}.")


def _beside_readers(scores: Scores, engines: list[str], metric: str, do_what: str) -> str:
    shares = {engine: share for engine, share in scores.values(scores.k, metric).items() if engine in engines}
    readers = scores.get(READERS, scores.k, metric)
    if not shares or readers is None:
        return "There are no recommendations to measure this on."
    said = [f"Of readers' own clicks, {percent(readers.value)} {do_what}."]
    how = {Verdict.MORE: "more often", Verdict.LESS: "less often", Verdict.UNCLEAR: "about as often"}
    for verdict, often in how.items():
        group = [engine for engine in shares if scores.against(engine, READERS, scores.k, metric) == verdict]
        if group:
            said.append(
                f"The picks of {scores.names(group)} do so {often} ({span(map(shares.__getitem__, group))})."
            )
    return " ".join(said)


def small_print(audit: Audit) -> Paragraph:
    """The families' usual names, and what no test on a log can see."""
    families = dict.fromkeys(about.family for about in audit.engines.values())
    names = [f"{family} lists {LISTS_OF[family]}" for family in families if family in (LINKS, FILTERING)]
    said = [sentence(f"in the field's own words, {listed(names)}")] if names else []
    return Paragraph(" ".join([*said, CONFOUNDED] if audit.accuracy else said))
