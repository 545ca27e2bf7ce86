"""What stands under the answer: what weakens it, how the user's own lists did, and the next step."""

from collections.abc import Iterator

from itemgraph.evaluation.backtest import MOST_UNSEEN
from itemgraph.evaluation.results import Accuracy, Audit
from itemgraph.logs.ingest.trail_making import NOTED_TIED_SHARE
from itemgraph.report.audit.shown import shown_remarks
from itemgraph.report.document import Paragraph
from itemgraph.report.method import large_losses
from itemgraph.report.next_clicks import compared_in_words, moment, spread_in_words
from itemgraph.report.scores import HIT_RATE, Scores
from itemgraph.report.text import counted, fine_percent, percent, sentence, span
from itemgraph.similarity.engines import BASELINE, OWN

FEW_ITEMS = 30
FEW_CLICKS = 500
WELL_COVERED = 0.9
MANY_UNKNOWN = 0.1
MANY_RARE = 0.2

_TIES_WERE = {
    "order": "taken in the order of the rows",
    "reverse": "taken from the last row to the first",
    "shuffle": "put in a random order",
}


def remarks(audit: Audit, scores: Scores) -> list[Paragraph]:
    """In plain words, and of the longest lists, as the answer is."""
    said = [
        *large_losses(audit.log),
        *_little_data(audit),
        *_samples(audit),
        *_equal_times(audit),
        *_rarely_seen(scores),
        *_weak_categories(audit, scores),
        *_missing_lists(audit, scores),
        *shown_remarks(audit),
    ]
    if audit.accuracy and scores.ranked():
        said += _given_lists(audit, scores, audit.accuracy)
        said += _stale_lists(audit.accuracy)
        said += _untested_shown(audit, scores)
        said.append(_next_step(audit))
    return said


def _spoken_of(scores: Scores, metric: str) -> dict[str, float]:
    """The values of the best engines and of the user's own; where none is best, of all."""
    engines = scores.leaders() or scores.engines
    values = scores.values(scores.k, metric).items()
    return {engine: value for engine, value in values if engine in engines or scores.families[engine] == OWN}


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


def _rarely_seen(scores: Scores) -> Iterator[Paragraph]:
    shares = _spoken_of(scores, "rare_share")
    if shaky := {engine: share for engine, share in shares.items() if share >= MANY_RARE}:
        yield Paragraph(
            f"For {scores.names(shaky)}, {span(shaky.values())} of the picks that readers would meet lead "
            "from or to an item that was viewed only once or twice. One visit can decide such a pick.",
            "Many picks rest on rarely seen items.",
        )


def _weak_categories(audit: Audit, scores: Scores) -> Iterator[Paragraph]:
    if audit.log.get("categories_from") == "communities":
        yield Paragraph(
            "They are groups of items that were drawn so that most clicks stay inside them. So readers "
            "keep to them by construction, as does any engine that follows the clicks. Use the figure to "
            "compare engines, not as a sign that people keep to a topic.",
            "The categories are the graph's own communities.",
        )
    if partial := _poorly_covered(scores, "categorised_share"):
        yield Paragraph(
            f"The figures on categories rest on {span(partial.values())} of the picks of "
            f"{scores.names(partial)}. For the others, the page or the pick has no category.",
            "Categories are missing.",
        )


def _missing_lists(audit: Audit, scores: Scores) -> Iterator[Paragraph]:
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
    if sparse := _poorly_covered(scores, "source_coverage"):
        yield Paragraph(
            f"{scores.who(sparse, 'give')} a list to {span(sparse.values())} of them, and shares count only "
            "those.",
            "Some items get no recommendation.",
        )


def _poorly_covered(scores: Scores, metric: str) -> dict[str, float]:
    shares = _spoken_of(scores, metric)
    return {engine: share for engine, share in shares.items() if share < WELL_COVERED}


def _stale_lists(test: Accuracy) -> Iterator[Paragraph]:
    if test.unseen_share > MOST_UNSEEN and test.refits == 1:
        yield Paragraph(
            f"{percent(test.unseen_share)} of the later clicks involve an item that nobody had viewed when "
            "the lists were made. Lists that are made more often may do far better: try --refit 1h.",
            "The lists went stale.",
        )


def _untested_shown(audit: Audit, scores: Scores) -> Iterator[Paragraph]:
    if audit.shown:
        yield Paragraph(
            "What was really shown is judged for its bias, and gets no test of next clicks.",
            f"This does not say whether the engines beat {scores.names(audit.shown, 'or')}.",
        )


def _given_lists(audit: Audit, scores: Scores, test: Accuracy) -> Iterator[Paragraph]:
    best = scores.leaders()[0]
    for name in (name for name, about in audit.engines.items() if about.health):
        rate = scores.ranked().get(name)
        if rate is None:
            yield Paragraph(
                sentence(scores.reason(name, scores.k, HIT_RATE) or ""), f"{name} gets no hit rate."
            )
            continue
        said = [f"That is on all clicks since {moment(test.split)}, which no list had seen."]
        if name != best:
            said.append(compared_in_words(scores, name, best, "They find", scores.names([best])))
            said.append(spread_in_words(scores, name, "These lists"))
        if test.refits > 1:
            said.append("The engines' lists were made afresh, and these were not.")
        yield Paragraph(" ".join(said), f"Your lists, {name}, hold {fine_percent(rate)} of next clicks.")


def _next_step(audit: Audit) -> Paragraph:
    said = "The tune command makes lists to ship, within limits on crowding and other bias."
    if "learned" not in audit.engines:
        said += " Its engine, learned, often finds more than these: add it here with --engine all."
    if all(about.family != BASELINE for about in audit.engines.values()):
        said += " To see whether one list on every page would do as well, add --engine trending."
    return Paragraph(said, "What to try next.")
