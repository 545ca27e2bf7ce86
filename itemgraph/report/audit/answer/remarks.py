"""What stands under the answer: what weakens it, what refits mean, the user's own lists, the next step."""

from collections.abc import Iterator

from itemgraph.evaluation.backtest import MOST_UNSEEN
from itemgraph.evaluation.results import Accuracy, Audit
from itemgraph.logs.ingest.trail_making import NOTED_TIED_SHARE
from itemgraph.report.accuracy import refit_in_words
from itemgraph.report.audit.answer.choice import EngineChoice
from itemgraph.report.audit.details.shown import shown_remarks
from itemgraph.report.audit.engine_phrases import fine_percent, names, popular_list, span, who
from itemgraph.report.audit.verdicts import HIT_RATE, Verdict, Verdicts
from itemgraph.report.document import Paragraph
from itemgraph.report.text import counted, percent

FEW_ITEMS = 30
FEW_CLICKS = 500
WELL_COVERED = 0.9
MANY_UNKNOWN = 0.1
MANY_RARE_AS_SEEN = 0.2
MANY_RARE_BY_ITEM = 0.5

_TIES_WERE = {
    "order": "taken in the order of the rows",
    "reverse": "taken from the last row to the first",
    "shuffle": "put in a random order",
}


def remarks(audit: Audit, choice: EngineChoice | None) -> list[Paragraph]:
    """In plain words, and of the longest lists, as the answer is."""
    verdicts = Verdicts(audit)
    said = [
        *_little_data(audit),
        *_samples(audit),
        *_equal_times(audit),
        *_rarely_seen(audit, verdicts),
        *_weak_categories(audit, verdicts),
        *_missing_lists(audit, verdicts),
        *shown_remarks(audit),
    ]
    if choice and audit.accuracy:
        said += _turnover(audit.accuracy)
        said += _hindsight(verdicts, audit.accuracy)
        said += _untested_shown(audit, verdicts)
        said += _given_lists(verdicts, choice, audit.accuracy)
        said.append(_next_step(choice))
    return said


def _little_data(audit: Audit) -> Iterator[Paragraph]:
    said = []
    if audit.nodes < FEW_ITEMS:
        said.append(f"The figures describe {counted(audit.nodes, 'item')} and little else.")
    if audit.accuracy and audit.accuracy.test_transitions < FEW_CLICKS:
        clicks = counted(audit.accuracy.test_transitions, "click")
        said.append(f"With only {clicks} to test on, even a large difference between engines can go unseen.")
    if said:
        yield Paragraph(" ".join(said), "The log is very small.")


def _samples(audit: Audit) -> Iterator[Paragraph]:
    reading = audit.settings.get("built_from") or audit.settings
    share = reading.get("sample") or 1
    if share < 1:
        yield Paragraph(
            f"--sample kept {percent(share)} of the users, so these engines learnt from less than the real "
            "ones would. With all the data they usually find more clicks and may push popular items "
            "harder, and their order can change.",
            "The figures describe engines with less data than yours.",
        )
    sources = audit.settings.get("sources") or audit.nodes
    if sources < audit.nodes:
        yield Paragraph(
            f"{sources:,} of {audit.nodes:,} were drawn at random. That cannot tell how much of the "
            "catalogue an engine reaches, and may miss the few pages that get most of the views.",
            "Only a sample of the items got lists.",
        )


def _equal_times(audit: Audit) -> Iterator[Paragraph]:
    share = audit.log.get("tied_share", 0)
    if share >= NOTED_TIED_SHARE:
        yield Paragraph(
            f"{percent(share)} of the moves from one item to the next join two views with the same time. "
            f"They were {_TIES_WERE[audit.log['equal_times']]}, which may not be the order of the clicks. "
            "See --equal-times.",
            "The order of many clicks is not known.",
        )


def _rarely_seen(audit: Audit, verdicts: Verdicts) -> Iterator[Paragraph]:
    k = verdicts.cutoffs[-1]
    as_seen = verdicts.values(k, "rare_share")
    by_item = Verdicts(audit, by_views=False).values(k, "rare_share")
    shaky = {
        engine: share
        for engine, share in as_seen.items()
        if share >= MANY_RARE_AS_SEEN or by_item[engine] >= MANY_RARE_BY_ITEM
    }
    if not shaky:
        return
    text = (
        f"For {names(verdicts, shaky)}, {span(shaky)} of the picks that readers would meet lead from or to "
        "an item that was viewed only once or twice"
    )
    unweighted = span({engine: by_item[engine] for engine in shaky})
    if unweighted != span(shaky):
        text += f" ({unweighted} if every page counts the same)"
    yield Paragraph(f"{text}. One visit can decide such a pick.", "Many picks rest on rarely seen items.")


def _weak_categories(audit: Audit, verdicts: Verdicts) -> Iterator[Paragraph]:
    if audit.log.get("categories_from") == "communities":
        yield Paragraph(
            "They are groups of items that were drawn so that most clicks stay inside them. So readers "
            "keep to them by construction, as does any engine that follows the clicks. Use the figure to "
            "compare engines, not as a sign that people keep to a topic.",
            "The categories are the graph's own communities.",
        )
    if partial := _poorly_covered(verdicts, "categorised_share"):
        yield Paragraph(
            f"The figures on categories rest on {span(partial)} of the picks of {names(verdicts, partial)}. "
            "For the others, the page or the pick has no category.",
            "Categories are missing.",
        )


def _missing_lists(audit: Audit, verdicts: Verdicts) -> Iterator[Paragraph]:
    for name, about in audit.engines.items():
        if not about.health:
            continue
        unknown = about.health["unknown_targets"] / max(about.health["rows"], 1)
        if unknown > MANY_UNKNOWN:
            yield Paragraph(
                f"{percent(unknown)} of the rows of {name} recommend an item that is not in the graph, and "
                "count as unpopular. Check their ids.",
                "Many targets are unknown.",
            )
    if sparse := _poorly_covered(verdicts, "source_coverage"):
        yield Paragraph(
            f"{who(verdicts, sparse, 'give')} a list to {span(sparse)} of them, and shares count only those.",
            "Some items get no recommendation.",
        )


def _poorly_covered(verdicts: Verdicts, metric: str) -> dict[str, float]:
    shares = verdicts.values(verdicts.cutoffs[-1], metric)
    return {engine: share for engine, share in shares.items() if share < WELL_COVERED}


def _turnover(test: Accuracy) -> Iterator[Paragraph]:
    """What refits mean for whoever would run the engine."""
    rebuilt = f"The test rebuilt the lists every {refit_in_words(test)}"
    as_often = "Yours may do worse if you rebuild them less often."
    if test.unseen_share <= MOST_UNSEEN:
        if test.refits > 1:
            yield Paragraph(f"{rebuilt}. {as_often}", "The lists were kept fresh.")
        return
    new = (
        f"{percent(test.unseen_share)} of the later clicks involve an item that nobody had viewed when the "
        "test began"
    )
    if test.refits == 1:
        yield Paragraph(
            f"{new}, and the lists were made only once. Rebuilt lists may do far better: try a short "
            "--refit.",
            "The lists went stale.",
        )
        return
    too_new = test.unseen_share_at_refits or 0
    if too_new > MOST_UNSEEN:
        rebuilt += f", and even then {percent(too_new)} of the clicks involved an item too new for them"
    yield Paragraph(f"{new}. {rebuilt}. {as_often}", "New items keep coming, so lists soon go stale.")


def _hindsight(verdicts: Verdicts, test: Accuracy) -> Iterator[Paragraph]:
    if test.with_hindsight:
        yield Paragraph(
            f"{who(verdicts, test.with_hindsight, 'hold')} more pairs of items that just one later reader "
            "viewed than foresight could explain. To test such lists, make them from the clicks before "
            f"{test.split}.",
            "Lists that have seen the later clicks get no hit rate.",
        )


def _untested_shown(audit: Audit, verdicts: Verdicts) -> Iterator[Paragraph]:
    if audit.shown:
        yield Paragraph(
            "What was really shown is judged for its bias, and gets no test of next clicks.",
            f"This does not say whether the engines beat {names(verdicts, audit.shown, 'or')}.",
        )


def _given_lists(verdicts: Verdicts, choice: EngineChoice, test: Accuracy) -> Iterator[Paragraph]:
    if not choice.given:
        return
    found = f"{who(verdicts, choice.given, 'find')} {span(choice.given, fine_percent)} of the next clicks"
    best = choice.chosen[0] if choice.chosen else choice.baseline
    if choice.given.keys() <= verdicts.those(Verdict.LESS, best, choice.k, HIT_RATE).keys():
        found += f", clearly fewer than {verdicts.name(best) if choice.chosen else popular_list(best)}"
    said = [
        f"{found}.",
        f"If they were made from any clicks since {test.split}, that flatters them, and it does not always "
        "show.",
    ]
    if test.refits > 1:
        said.append("Lists made earlier look worse, as they were not rebuilt.")
    yield Paragraph(" ".join(said), "Your own lists are left out of this choice.")


def _next_step(choice: EngineChoice) -> Paragraph:
    said = "The tune command makes lists to ship, within your limit on popular items or on categories."
    if choice.challenger_ahead:
        said = (
            f"Add --engine all to see what sequence engines do to readers, and to try stronger ones. {said}"
        )
    elif not choice.is_complete:
        said = f"Engines that were not tested may do better: add --engine all. {said}"
    return Paragraph(said, "What to try next.")
