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
from itemgraph.report.next_clicks import (
    CONFOUNDED,
    compared_in_words,
    freshness_in_words,
    greatest_age,
    how_often,
    spread_in_words,
)
from itemgraph.report.scores import Scores, Verdict
from itemgraph.report.text import counted, fine_percent, percent, sentence, span
from itemgraph.similarity.engines import BASELINE, FILTERING, LINKS, OWN, SEQUENCE

NEXT_CLICKS = "next clicks"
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
        why: the figure on which the headline rests and, where items turn over, what rebuilding would gain.
        points: one for each panel of the picture.
        funnels: the engines that funnel readers, if any do.
        remarks: what weakens the answer, and what to try next.
    """

    headline: str
    why: list[Paragraph]
    points: list[Paragraph]
    funnels: Paragraph | None
    remarks: list[Paragraph]


def answer(audit: Audit) -> Answer:
    scores = Scores(audit, by_views=True)
    engine_is = f"An engine is a rule that picks {counted(scores.k, 'item')} to recommend on each page."
    test = audit.accuracy
    if test is None or not scores.ranked():
        headline = "This audit cannot say which lists suit the site"
        cause = audit.untested_because or "The test of next clicks was turned off with --no-accuracy."
        why = [
            Paragraph(f"{engine_is} {cause} One that looks fair here may pick items that nobody would click.")
        ]
        points = [_popular_pushed(scores), _categories_kept(audit, scores, scores.engines)]
    else:
        best = scores.leaders()[0]
        headline = _headline(audit, scores, test)
        why = [Paragraph(f"{engine_is} {_how_it_did(audit, scores, test, best)}")]
        why += filter(None, [freshness_in_words(test, best)])
        given = [engine for engine in scores.engines if audit.engines[engine].health]
        points = [
            _lead(audit, scores, best),
            _spread(scores, best),
            _categories_kept(audit, scores, [best, *given]),
        ]
    return Answer(headline, why, points, funnels_in_words(audit), remarks(audit, scores))


def what_is_found(audit: Audit) -> str:
    """Where most transitions join items of one moment in a random order, there is no next click."""
    return "other items of the basket" if audit.log.get("baskets") else NEXT_CLICKS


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


def _how_it_did(audit: Audit, scores: Scores, test: Accuracy, best: str) -> str:
    rates = scores.ranked()
    tried = "One was" if len(rates) == 1 else f"Here {len(rates)} were"
    rebuilt = f", with lists made afresh {how_often(test.refit_every)}" if test.refits > 1 else ""
    if age := greatest_age(test):
        rebuilt = f", with lists that were at most {age} old"
    opened = (
        "the item that a reader opened next"
        if what_is_found(audit) == NEXT_CLICKS
        else "another item of the basket"
    )
    return (
        f"{tried} tried on {counted(test.test_transitions, 'later click')}{rebuilt}. "
        f"The picks of {scores.names([best])} held {opened} {fine_percent(rates[best])} of the time."
    )


def _lead(audit: Audit, scores: Scores, best: str) -> Paragraph:
    """Against the next best, and against the best of those that are clearly behind."""
    others = [engine for engine in scores.ranked() if engine != best]
    behind = [engine for engine in others if engine not in scores.leaders()]
    said = [
        compared_in_words(scores, best, rival, f"{scores.names([best])} finds", scores.names([rival]))
        for rival in dict.fromkeys([*others[:1], *behind[:1]])
    ]
    return Paragraph(
        " ".join(said) or "There is no other engine to set it against.",
        f"{what_is_found(audit).capitalize()} found.",
    )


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
