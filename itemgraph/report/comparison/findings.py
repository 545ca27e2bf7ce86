"""What clearly differs, in sentences, and what to keep in mind."""

from collections.abc import Callable, Iterator, Sequence

from itemgraph.common.words import listed
from itemgraph.comparison.options import LEAST_TRANSITIONS, LEAST_USERS
from itemgraph.comparison.results import Comparison, GroupDifference, GroupMetric
from itemgraph.comparison.running import MOST_SIZE_RATIO
from itemgraph.evaluation.evaluator import READERS
from itemgraph.report.comparison.lookup import (
    ALL_METRICS,
    Lookup,
    Pair,
    as_seen,
    group_name,
    interval,
    is_clear_as_seen,
    pair_of,
    signed,
    unsigned,
)
from itemgraph.report.document import Paragraph
from itemgraph.report.scores import Score
from itemgraph.report.text import counted

MOST_FINDINGS = 8
# Counts of items that differ by less than this factor are alike.
ALIKE = 1.1

# What tells whether reading is narrower, and what grows with the number of rarely viewed items.
_OF_RANGE = ("confirmation", "categories_per_reader")
_OF_CROWDING = ("popularity_influence", "view_gini")

_CAUSES = {
    "by": "Segments differ in who they hold and in what they are offered. A difference does not say why.",
    "every": "A change over time does not show its cause: the items, the readers and the season change too.",
    "at": "Before against after shows a change, not its cause: the items, the readers and the season changed "
    "too. --every shows whether it was under way before. Only an experiment can tell what a recommender did.",
    "against": "Two logs differ in more than their recommenders. A difference does not show its cause.",
}

# What a lower and a higher value mean.
_IN_PLAIN_WORDS = {
    "popularity_influence": ("Less goes to the most viewed items.", "More goes to the most viewed items."),
    "confirmation": ("Less stays in the page's category.", "More stays in the page's category."),
    "widening": ("Less of the catalogue is recommended.", "More of the catalogue is recommended."),
    "categories_per_reader": ("Each reader ranges less widely.", "Each reader ranges more widely."),
    "homogenisation": ("Readers have fewer items in common.", "Readers have more items in common."),
    "view_gini": ("Views are spread more evenly.", "Views are spread less evenly."),
}


def findings(record: Comparison) -> list[Paragraph]:
    """Trends first, then readers, then engines; within each, range first and then the most certain."""
    lookup = Lookup(record)
    if not lookup.differences:
        why = (
            f"A group needs {LEAST_TRANSITIONS} transitions from {LEAST_USERS} users, and so does its match."
        )
        return [Paragraph(why, "The groups are too small to judge.")]
    found = _worded(lookup.trends, _trend, lookup) + _worded(lookup.differences, _difference, lookup)
    if not found:
        return [_nothing_clear(lookup)]
    found = [*_same_range(lookup), *found]
    if len(found) > MOST_FINDINGS:
        more = counted(len(found) - MOST_FINDINGS, "more finding")
        found[MOST_FINDINGS:] = [Paragraph(f"The report's tables and differences.csv have {more}.")]
    return found


def cautions(record: Comparison) -> list[Paragraph]:
    lookup = Lookup(record)
    paragraphs = []
    if lookup.differences:
        paragraphs.append(Paragraph(_CAUSES[record.kind], "No cause is shown."))
        sizes = sorted({row.transitions for row in record.metrics})
        is_one_size = sizes[-1] <= MOST_SIZE_RATIO * sizes[0]
        size = f"about {sizes[0]:,}" if is_one_size else f"{sizes[0]:,} to {sizes[-1]:,}"
        paragraphs.append(
            Paragraph(
                f"Bias moves with the amount of data, so groups were thinned by whole users to {size} "
                "transitions. The figures hold at that size, and will not match an audit of a whole group.",
                "Sizes are matched.",
            )
        )
    hidden = list(filter(_is_only_by_item, lookup.differences + lookup.trends))
    if hidden:
        row = max(hidden, key=lambda row: _certainty(row, by_views=False))
        paragraphs.append(
            Paragraph(
                f"With every item weighing the same, as in the paper, {counted(len(hidden), 'more share')} "
                f"would differ clearly. One is {_label(row)} of {_whose(row, lookup)}, {pair_of(row)}: "
                f"{signed(row.value, row.metric)}, where readers meet "
                f"{signed(as_seen(row).value, row.metric)}.",
                "The weighting matters.",
            )
        )
    for reason in dict.fromkeys(group.reason for group in record.groups if group.reason):
        names = [group_name(group.group) for group in record.groups if group.reason == reason]
        names = names if len(names) <= 6 else [*names[:5], f"{len(names) - 5} more"]
        paragraphs.append(Paragraph(f"{listed(names)}: {reason}.", "Not compared."))
    return paragraphs + [Paragraph(note) for note in record.notes]


def _worded(
    rows: Sequence[GroupDifference],
    word: Callable[[list[GroupDifference], Lookup], Paragraph],
    lookup: Lookup,
) -> list[Paragraph]:
    """A paragraph for each topic, but only one for what a pair's rarely viewed items explain."""
    topics = _by_topic(rows)
    of_tail = [row for row, *_ in topics if _comes_from_the_tail(row, lookup)]
    paragraphs = []
    for topic in topics:
        explained = [row for row in of_tail if pair_of(row) == pair_of(topic[0])]
        if topic[0] not in explained:
            paragraphs.append(word(topic, lookup))
        elif topic[0] == explained[0]:
            paragraphs.append(_longer_tail(explained, lookup))
    return paragraphs


def _comes_from_the_tail(row: GroupDifference, lookup: Lookup) -> bool:
    """Whether the group that seems more crowded has more items, and spreads its views over no fewer.

    Rarely viewed items raise the Gini coefficient, and make the most viewed fifth a larger set.
    """
    if row.engine != READERS or row.metric not in _OF_CROWDING:
        return False
    higher, lower = _higher_and_lower(row, lookup)
    return higher.items >= ALIKE * lower.items and ALIKE * higher.items_with_half > lower.items_with_half


def _higher_and_lower(row: GroupDifference, lookup: Lookup) -> tuple[GroupMetric, GroupMetric]:
    own, other = lookup.levels(row)
    return (own, other) if as_seen(row).value > 0 else (other, own)


def _longer_tail(rows: list[GroupDifference], lookup: Lookup) -> Paragraph:
    higher, lower = _higher_and_lower(rows[0], lookup)
    moved = [f"{_change(row)} in their {_label(row)}" for row in rows]
    return Paragraph(
        f"They view {higher.items:,} items against {lower.items:,}, and half of their views go to "
        f"{higher.items_with_half:,} against {lower.items_with_half:,}. "
        f"The added items may explain {listed(moved)}. "
        "They also enlarge the most viewed fifth by which engines are judged.",
        f"Readers reach more items in “{group_name(higher.group)}” than in “{group_name(lower.group)}”, "
        "and crowd little or no more.",
    )


def _same_range(lookup: Lookup) -> Iterator[Paragraph]:
    """Whether reading narrowed is the first question about two groups, so it is answered if it did not."""
    rows = [row for row in lookup.differences if row.engine == READERS and row.metric in _OF_RANGE]
    if len(lookup.pairs) == 1 and rows and not any(map(is_clear_as_seen, rows)):
        changes = [f"{_change(row)} in their {_label(row)}" for row in rows]
        yield Paragraph(
            f"For {lookup.pairs[0]}, chance could explain {listed(changes)}.",
            "Reading is not clearly narrower or wider by category.",
        )


def _by_topic(rows: Sequence[GroupDifference]) -> list[list[GroupDifference]]:
    """The clear rows of each pair of groups, metric and direction, for readers and for engines apart."""
    topics: dict[tuple[Pair, bool, str, bool], dict[str, GroupDifference]] = {}
    for row in filter(is_clear_as_seen, rows):
        topic = pair_of(row), row.engine == READERS, row.metric, as_seen(row).value > 0
        topics.setdefault(topic, {})[row.engine] = row  # An engine's longest clear list stays.
    found = [sorted(by_engine.values(), key=_certainty, reverse=True) for by_engine in topics.values()]
    return sorted(found, key=lambda rows: _importance(rows[0]), reverse=True)


def _importance(row: GroupDifference) -> tuple[bool, bool, float]:
    return row.engine == READERS, row.metric in _OF_RANGE, _certainty(row)


def _certainty(row: GroupDifference, by_views: bool = True) -> float:
    score = Score.of(row, by_views)
    return abs(score.value) / (score.high - score.low)


def _difference(rows: list[GroupDifference], lookup: Lookup) -> Paragraph:
    first = rows[0]
    is_higher = as_seen(first).value > 0
    group = group_name(first.group)
    versus = group_name(first.versus)
    subject = _subject(rows, lookup)
    if lookup.record.kind == "at":
        lead = f"{subject} {'rose' if is_higher else 'fell'}."
    elif lookup.is_series:
        lead = f"{subject} {'rose' if is_higher else 'fell'} in the period from {group}."
    else:
        lead = f"{subject} is {'higher' if is_higher else 'lower'} for {group} than for {versus}."

    own, other = (unsigned(as_seen(level).value, first.metric) for level in lookup.levels(first))
    is_over_time = lookup.record.kind in ("at", "every")
    levels = f"went from {other} to {own}" if is_over_time else f"is {own} against {other}"
    text = f"{_opening(first, lookup)} {levels}, a difference of {_change(first)}."
    return _finding(lead, text, rows, lookup)


def _trend(rows: list[GroupDifference], lookup: Lookup) -> Paragraph:
    first = rows[0]
    lead = (
        f"{_subject(rows, lookup)} is {'rising' if as_seen(first).value > 0 else 'falling'} over the series."
    )
    span = f"from {first.versus} to {first.group}"
    text = f"{_opening(first, lookup)} moves by {_change(first)} {span}, on a fitted line."
    return _finding(lead, text, rows, lookup)


def _finding(lead: str, text: str, rows: list[GroupDifference], lookup: Lookup) -> Paragraph:
    lower, higher = _IN_PLAIN_WORDS[rows[0].metric]
    meaning = higher if as_seen(rows[0]).value > 0 else lower
    return Paragraph(f"{meaning} {text}{_likewise(rows[1:], lookup)}", lead)


def _is_only_by_item(row: GroupDifference) -> bool:
    """Whether a share differs clearly when every item weighs the same, and not at all as readers meet it."""
    seen = as_seen(row)
    return row.clear and (seen.low <= 0 if row.value > 0 else seen.high >= 0)


def _nothing_clear(lookup: Lookup) -> Paragraph:
    text = "No difference is larger than chance explains, given how many were tried."
    of_readers = [
        row for row in lookup.differences if (row.engine, row.metric) == (READERS, "popularity_influence")
    ]
    if of_readers:
        reach = max(max(-as_seen(row).low, as_seen(row).high) for row in of_readers)
        text += f" That is no proof of none: readers' popularity influence may differ by up to {reach:.3f}."
    return Paragraph(text, "Nothing clearly differs.")


def _subject(rows: list[GroupDifference], lookup: Lookup) -> str:
    if rows[0].engine == READERS:
        return f"Readers' {_label(rows[0])}"
    engines = lookup.engine_name(rows[0].engine) if len(rows) == 1 else f"{len(rows)} engines"
    return f"The {_label(rows[0])} of {engines}"


def _label(row: GroupDifference) -> str:
    own = {"view_gini": "Gini of views", "categories_per_reader": "number of categories"}
    return own.get(row.metric, ALL_METRICS[row.metric].label.lower())


def _whose(row: GroupDifference, lookup: Lookup) -> str:
    return "readers" if row.engine == READERS else f"{lookup.engine_name(row.engine)} at k = {row.k}"


def _opening(row: GroupDifference, lookup: Lookup) -> str:
    if row.metric in ("homogenisation", "categories_per_reader"):
        return f"Over {lookup.record.views_per_reader} views a reader, the figure"
    return "The figure" if row.engine == READERS else f"For {_whose(row, lookup)} the figure"


def _change(row: GroupDifference) -> str:
    score = as_seen(row)
    return f"{signed(score.value, row.metric)} ({interval(score, row.metric)})"


def _likewise(rows: list[GroupDifference], lookup: Lookup) -> str:
    others = [f"{_whose(row, lookup)} ({signed(as_seen(row).value, row.metric)})" for row in rows]
    return f" Likewise for {listed(others)}." if others else ""
