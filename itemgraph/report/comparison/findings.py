"""What clearly differs, in sentences, and what to keep in mind."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import mean
from typing import NamedTuple

from itemgraph.common.words import first_few
from itemgraph.comparison.groups import REST
from itemgraph.comparison.options import LEAST_TRANSITIONS, LEAST_USERS
from itemgraph.comparison.results import Change, Comparison, GroupDifference, lasting_changes
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.report.document import Paragraph
from itemgraph.report.scores import Score, engine_name
from itemgraph.report.text import counted, shorten

NAME_WIDTH = 40
MINUS = "\N{MINUS SIGN}"

MOST_FINDINGS = 6
# Reading narrows if all readers crowd on fewer items, or if each keeps to fewer categories.
BREADTH = "effective_items"
RANGE = "categories_per_reader"

_CAUSES = {
    "by": "Segments differ in who they hold and in what they are offered.",
    "every": "The items, the readers and the season change too.",
    "at": "The items, the readers and the season changed too. --every shows whether it was under way before.",
    "against": "Two logs differ in more than their recommenders.",
}


class Words(NamedTuple):
    """What a metric is called, what a higher value says (or a lower, with "less"), and what it means."""

    name: str
    says: str
    meaning: str
    decimals: int = 3

    @property
    def label(self) -> str:
        return self.name[0].upper() + self.name[1:]


# In the order of the findings.
WORDS = {
    "effective_items": Words(
        "effective items",
        "Readers spread more widely over the items.",
        "Over how many items readers spread at one time: one over the chance that two click the same.",
        decimals=1,
    ),
    "confirmation": Words(
        "confirmation", "The next item is more often in the page's category.", METRICS["confirmation"].meaning
    ),
    "categories_per_reader": Words(
        "number of categories",
        "Each reader ranges more widely.",
        "How many categories a reader visits in a fixed number of successive views.",
        decimals=2,
    ),
    "homogenisation": Words(
        "homogenisation",
        "Readers have more in common.",
        "The items that two readers share, over those that either saw (the Jaccard index), in a fixed number "
        "of successive views each. After Chaney, Stewart and Engelhardt.",
        decimals=4,
    ),
    "widening": Words("widening", "The lists hold more of the catalogue.", METRICS["widening"].meaning),
    "popularity_influence": Words(
        "popularity influence",
        "The most viewed fifth of the items gets more.",
        METRICS["popularity_influence"].meaning,
    ),
    "view_gini": Words(
        "Gini of views",
        "Items differ more in their views.",
        "How unequally the viewed items share the views, from 0 to 1. Rarely viewed items raise it.",
    ),
}


class Lookup:
    """Looks a comparison's rows up. Readers' rows are the same at every cut-off, so one of each is kept.

    Attributes:
        weight: the one weighting of shares that was asked for, if any.
        pairs: the differences of each two groups, without those that mirror others.
    """

    def __init__(self, record: Comparison) -> None:
        self.record = record
        self.is_series = record.kind == "every"
        self.weight: str | None = record.settings["weight"]
        self.k: int = record.settings["k"][-1]
        self.trends = self._once(record.trends)
        self.shifts = self._once(record.shifts)
        self.pairs: dict[tuple[str, str], list[GroupDifference]] = {}
        for pair, rows in groupby(self._once(record.differences), lambda row: (row.group, row.versus)):
            if pair[::-1] not in self.pairs:
                self.pairs[pair] = list(rows)
        self.differences = [row for rows in self.pairs.values() for row in rows]
        self._levels = {(row.group, row.versus, row.engine, row.k, row.metric): row for row in record.metrics}

    def stated(self, row: GroupDifference) -> Change:
        return row.stated(self.weight)

    def series(self, figure: tuple[str, int, str], weight: str | None) -> dict[str, Score]:
        """A figure in each period that has it."""
        rows = (self._levels.get((group.group, None, *figure)) for group in self.record.groups)
        return {row.group: Score.of(row, by_views=weight != "items") for row in rows if row}

    def levels(self, row: GroupDifference) -> tuple[float, float]:
        """The two values behind a stated difference: that of `versus`, and that of `group`."""
        by_views = self.stated(row).weight != "items"
        versus, group = (
            Score.of(self._levels[one, None if self.is_series else other, *row.figure], by_views).value
            for one, other in ((row.versus, row.group), (row.group, row.versus))
        )
        return versus, group

    def metrics_of(self, engines: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(row.metric for row in self.differences if row.engine in engines))

    def engine_name(self, engine: str) -> str:
        about = self.record.engines.get(engine)
        return engine_name(engine, about.family if about else None)

    def whose(self, row: GroupDifference) -> str:
        return "readers" if row.engine == READERS else f"{self.engine_name(row.engine)} at k = {row.k}"

    def group_name(self, group: str) -> str:
        """A segment's value comes with its column, since `29` alone says nothing."""
        if group == REST:
            return "the rest"
        column = self.record.settings["by"]
        name = shorten(group, NAME_WIDTH)
        return f"{shorten(column, NAME_WIDTH)} = {name}" if column else name

    def _once(self, rows: list[GroupDifference]) -> list[GroupDifference]:
        return [row for row in rows if row.engine != READERS or row.k == self.k]


def unsigned(value: float, metric: str) -> str:
    return f"{value:,.{WORDS[metric].decimals}f}"


def signed(value: float, metric: str) -> str:
    """
    >>> signed(0.0421, "widening"), signed(-1e-9, "widening")
    ('+0.042', '0.000')
    """
    digits = unsigned(abs(value), metric)
    if digits == unsigned(0, metric):
        return digits
    return f"+{digits}" if value > 0 else f"{MINUS}{digits}"


@dataclass(frozen=True)
class _Finding:
    """A clear "shift", "trend" or "difference", and the other engines of which the same can be said."""

    kind: str
    row: GroupDifference
    likewise: list[str]


def findings(lookup: Lookup) -> list[Paragraph]:
    """Shifts in date order, then whether reading has narrowed, then trends, and then other differences."""
    if not lookup.differences:
        needs = f"{LEAST_TRANSITIONS} transitions from {LEAST_USERS} users"
        return [Paragraph(f"Each needs {needs}.", "The groups are too small to judge.")]
    shifts, trends = lasting_changes(lookup.shifts, lookup.trends, lookup.weight)
    # The steps into and out of the period of a shift are parts of that shift.
    period_of = {row.figure: row.group for row in shifts}
    steps = [row for row in lookup.differences if period_of.get(row.figure) not in (row.group, row.versus)]
    found = _clear("shift", shifts, lookup) + _clear("trend", trends, lookup)
    found += _clear("difference", steps, lookup)

    # Whether reading has narrowed is always answered, however much else has changed.
    on_breadth = [one for one in found if one.row.metric == BREADTH][:1]
    shown = on_breadth + [one for one in found if one not in on_breadth][: MOST_FINDINGS - 1]
    dated = sorted((one for one in shown if one.kind == "shift"), key=lambda one: one.row.group)
    paragraphs = [_worded(one, lookup) for one in dated]
    if found and lookup.trends and found[0].kind == "difference":
        paragraphs.append(Paragraph("Only single steps stand out.", "No shift or trend is clear."))
    narrowing = [one for one in shown if one not in dated and one.row.metric in (BREADTH, RANGE)]
    paragraphs += [_worded(one, lookup) for one in narrowing]
    if not on_breadth:
        paragraphs.append(_same_breadth(lookup))
    paragraphs += [_worded(one, lookup) for one in shown if one not in dated + narrowing]

    if not found:
        text = "No difference is larger than chance explains. That is no proof of none."
        paragraphs.append(Paragraph(text, "Nothing clearly differs."))
    if more := len(found) - len(shown):
        paragraphs.append(Paragraph(f"The report's CSV files have {counted(more, 'more finding')}."))
    return paragraphs


def cautions(lookup: Lookup) -> list[Paragraph]:
    record = lookup.record
    paragraphs = []
    if lookup.differences:
        paragraphs.append(Paragraph(_CAUSES[record.kind], "A difference does not show its cause."))
        least = min(row.transitions for row in record.metrics)
        text = f"Groups were thinned, to as few as {least:,} transitions, so figures differ from an audit's."
        paragraphs.append(Paragraph(text, "Sizes are matched."))
    for reason in dict.fromkeys(group.reason for group in record.groups if group.reason):
        names = [lookup.group_name(group.group) for group in record.groups if group.reason == reason]
        paragraphs.append(Paragraph(f"{first_few(names)}: {reason}.", "Not compared."))
    return paragraphs + [Paragraph(note) for note in record.notes]


def _clear(kind: str, rows: Sequence[GroupDifference], lookup: Lookup) -> list[_Finding]:
    """Readers come first, and then the most certain. Each metric has its turn before any has a second."""

    def importance(row: GroupDifference) -> tuple[bool, int, float]:
        change = lookup.stated(row)
        certainty = abs(change.value) / (change.high - change.low)
        return row.engine != READERS, list(WORDS).index(row.metric), -certainty

    alike: dict[tuple[bool, str, bool, str], dict[str, GroupDifference]] = {}
    for row in sorted((row for row in rows if lookup.stated(row).clear), key=importance):
        topic = row.engine == READERS, row.metric, lookup.stated(row).value > 0, row.group
        alike.setdefault(topic, {}).setdefault(row.engine, row)
    turns = Counter[tuple[bool, str]]()
    by_turn: dict[int, list[_Finding]] = {}
    for first, *others in (by_engine.values() for by_engine in alike.values()):
        subject = first.engine == READERS, first.metric
        turns[subject] += 1
        likewise = [lookup.engine_name(row.engine) for row in others]
        by_turn.setdefault(turns[subject], []).append(_Finding(kind, first, likewise))
    return [finding for turn in by_turn.values() for finding in turn]


def _worded(finding: _Finding, lookup: Lookup) -> Paragraph:
    row = finding.row
    name, says, *_ = WORDS[row.metric]
    is_higher = lookup.stated(row).value > 0
    is_over_time = lookup.record.kind in ("at", "every")
    verbs = ("fell", "rose") if is_over_time else ("is lower", "is higher")
    if row.metric == BREADTH:
        verbs = ("narrowed", "widened") if is_over_time else ("is narrower", "is wider")
        subject, whose = "Reading", f"Their {name}"
    elif row.engine == READERS:
        subject, whose = f"Readers' {name}", "It"
    else:
        count = 1 + len(finding.likewise)
        engines = f"{count} engines" if count > 1 else lookup.engine_name(row.engine)
        subject, whose = f"The {name} of {engines}", f"For {lookup.whose(row)} it"
    where, how = _where_and_how(finding, lookup)
    says = says if is_higher else says.replace("more", "less")
    text = f"{says} {whose} {how} {_with_interval(row, lookup)}."
    if finding.likewise:
        text += f" Likewise for {first_few(finding.likewise, 3)}."
    return Paragraph(text, f"{subject} {verbs[is_higher]} {where}.")


def _where_and_how(finding: _Finding, lookup: Lookup) -> tuple[str, str]:
    row = finding.row
    if finding.kind == "trend":
        return "over the series", "moved, on a fitted line, by"
    if finding.kind == "shift":
        series = lookup.series(row.figure, lookup.stated(row).weight)
        place = list(series).index(row.group)
        values = [score.value for score in series.values()]
        old, new = (unsigned(mean(some), row.metric) for some in (values[:place], values[place + 1 :]))
        return f"in the period from {row.group}, and stayed so", f"went from {old} to {new}, a shift of"
    other, own = (unsigned(level, row.metric) for level in lookup.levels(row))
    if lookup.is_series:
        return f"in the period from {row.group}", f"went from {other} to {own}, a step of"
    if lookup.record.kind == "at":
        return f"after {lookup.record.settings['at']}", f"went from {other} to {own}, a change of"
    where = f"for {lookup.group_name(row.group)} than for {lookup.group_name(row.versus)}"
    return where, f"came to {own} against {other}, a difference of"


def _same_breadth(lookup: Lookup) -> Paragraph:
    """Of the trend, or else of the latest period or the largest segment."""
    rows = [row for row in lookup.trends or lookup.differences if row.metric == BREADTH]
    if not rows:
        return Paragraph("Too few readers share an item.", "Whether reading is narrower cannot be told.")
    row = rows[-1 if lookup.is_series else 0]
    where, how = _where_and_how(_Finding("trend" if lookup.trends else "difference", row, []), lookup)
    text = f"Readers' effective items {how} {_with_interval(row, lookup)}."
    return Paragraph(text, f"Reading is not clearly narrower or wider {where}.")


def _with_interval(row: GroupDifference, lookup: Lookup) -> str:
    change = lookup.stated(row)
    value, low, high = (signed(one, row.metric) for one in (change.value, change.low, change.high))
    weighting = ", with every item weighing the same" if change.weight == "items" else ""
    return f"{value} (95% interval {low} to {high}){weighting}"
