"""The comparison's report: its sections in order, and its tables."""

from collections.abc import Sequence
from dataclasses import replace

from itemgraph.comparison.results import GroupDifference, Mover
from itemgraph.evaluation.evaluator import READERS
from itemgraph.graph.titles import readable
from itemgraph.logs.time.durations import SECOND, duration_in_words
from itemgraph.report import method
from itemgraph.report.comparison.findings import BREADTH, WORDS, Lookup, cautions, findings, signed, unsigned
from itemgraph.report.document import Block, Bullets, Cell, Document, Paragraph, Section, Table
from itemgraph.report.text import counted, number, sentence, shorten

_KINDS = {
    "by": "by {by}",
    "every": "every {every}",
    "at": "before and after {at}",
    "against": "against a second log",
}


def comparison_document(lookup: Lookup) -> Document:
    record = lookup.record
    sections = [_findings(lookup)]
    if lookup.differences:
        sections += [*_figures(lookup), _movers(lookup), _all_differences(lookup)]
    logs = [method.what_was_read(log) for log in (record.log, record.second_log) if log]
    sections += [
        Section("The groups and the log", [_groups_table(lookup), *logs], "Their sizes, and what was read."),
        _definitions(lookup),
        replace(method.how_to_repeat(record), gist="The command and its settings."),
    ]
    kind = shorten(_KINDS[record.kind].format_map(record.settings), 80)
    subtitle = f"{kind} · {counted(len(record.groups), 'group')} · {counted(len(record.engines), 'engine')}"
    return Document(method.title("Comparison", "in", record.settings), subtitle, sections)


def main_table(lookup: Lookup) -> Table:
    """The one table of the terminal: the readers' figures or, of many segments, their effective items."""
    if not lookup.differences:
        return _groups_table(lookup)
    if lookup.is_series:
        return _series_table(lookup, READERS)
    if len(lookup.pairs) == 1:
        return _pair_table(lookup, [row for row in lookup.differences if row.engine == READERS])
    rows = [
        [shorten(row.group, 40), *_side_by_side(row, lookup)]
        for row in lookup.differences
        if row.metric == BREADTH
    ]
    header = [lookup.record.settings["by"], "Segment", "The rest", "Difference"]
    return Table("Readers' effective items", header, rows, note=_key(lookup))


def _findings(lookup: Lookup) -> Section:
    text = (
        "What clearly differs, for readers and for engines? An engine is a way to choose the k items that "
        "are recommended beside a page."
    )
    blocks: list[Block] = [Paragraph(text), Bullets(findings(lookup), boxed=True)]
    rules = []
    for one in lookup.record.requirements:
        verdict = "Met" if one.met else "Not met"
        rules.append(Paragraph(f"It is {number(one.value)}: {one.reason}.", f"{verdict}: {one.rule}."))
    if rules:
        blocks.append(Section("Requirements", [Bullets(rules)]))
    return Section("Findings", [*blocks, Section("Read with care", [Bullets(cautions(lookup))])])


def _figures(lookup: Lookup) -> list[Section]:
    from itemgraph.report.comparison import charts  # The terminal need not load matplotlib.

    text = "What each engine would recommend, had it learnt from that group alone."
    return [
        Section("Readers", [charts.readers_chart(lookup)]),
        Section("Engines", [Paragraph(text), *charts.engines_charts(lookup)]),
    ]


def _all_differences(lookup: Lookup) -> Section:
    if lookup.is_series:
        tables = [_series_table(lookup, engine) for engine in (READERS, *lookup.record.engines)]
    else:
        tables = [_pair_table(lookup, rows) for rows in lookup.pairs.values()]
    return Section("All differences", tables, gist="Every figure with its interval, clear or not.")


def _pair_table(lookup: Lookup, rows: Sequence[GroupDifference]) -> Table:
    group, versus = (lookup.group_name(name) for name in (rows[0].group, rows[0].versus))
    cells = [[_figure_name(row, lookup), *_side_by_side(row, lookup)] for row in rows]
    header = ["Figure", shorten(rows[0].group, 20), shorten(rows[0].versus, 20), "Difference"]
    return Table(f"{group} against {versus}", header, cells, note=_key(lookup))


def _series_table(lookup: Lookup, engine: str) -> Table:
    trends = {row.figure: row for row in lookup.trends}
    shifts = {row.figure: row for row in lookup.shifts if row.engine == engine and lookup.stated(row).clear}
    (latest, _), steps = list(lookup.pairs.items())[-1]
    rows = []
    for step in (row for row in steps if row.engine == engine):
        name = WORDS[step.metric].label + ("" if engine == READERS else f", k = {step.k}")
        level, _, change = _side_by_side(step, lookup)
        lasting = [_cell(found.get(step.figure), lookup) for found in (trends, shifts) if found]
        rows.append([name, level, change, *lasting])
    header = ["Metric", "Latest", "Last step", *["Trend"] * bool(trends), *["Shift"] * bool(shifts)]
    note = f"The latest period is that from {latest}. {_key(lookup)}"
    return Table(lookup.engine_name(engine), header, rows, note=note)


def _figure_name(row: GroupDifference, lookup: Lookup) -> str | Cell:
    label = WORDS[row.metric].label
    return label if row.engine == READERS else Cell(label, lookup.whose(row))


def _side_by_side(row: GroupDifference, lookup: Lookup) -> list[str | Cell]:
    other, own = (unsigned(level, row.metric) for level in lookup.levels(row))
    return [own, other, _cell(row, lookup)]


def _cell(row: GroupDifference | None, lookup: Lookup) -> str | Cell:
    if row is None:
        return ""
    change = lookup.stated(row)
    star = "* " if change.clear else ""
    weighting = " by items" if change.weight == "items" and not lookup.weight else ""
    margin = unsigned(change.high - change.value, row.metric)
    return Cell(star + signed(change.value, row.metric), f"±{margin}{weighting}")


def _key(lookup: Lookup) -> str:
    weight = lookup.weight or "traffic, unless marked"
    return f"± gives the 95% interval, and * marks what is clear. Shares are by {weight}."


def _groups_table(lookup: Lookup) -> Table:
    rows: list[list[str | Cell]] = []
    for group in lookup.record.groups:
        span = f"{group.since} to {group.until}" if group.since and not lookup.is_series else ""
        sizes = [number(count) for count in (group.events, group.items, group.users, group.transitions)]
        compared_at = "no" if group.compared_at is None else number(group.compared_at)
        rows.append([Cell(lookup.group_name(group.group), span), *sizes, compared_at])
    first = "Period from" if lookup.is_series else "Group"
    header = [first, "Events", "Items", "Users", "Transitions", "Compared at"]
    return Table("The groups", header, rows, note="Users are those who make a transition.")


def _movers(lookup: Lookup) -> Section:
    text = (
        "The shares of all views that differ most. They are picked for being the largest and are not tested, "
        "so some would show between any two groups."
    )
    blocks: list[Block] = [Paragraph(text)]
    for movers in lookup.record.movers:
        title = f"{lookup.group_name(movers.group)} against {lookup.group_name(movers.versus)}"
        names = [shorten(movers.group, 20), shorten(movers.versus, 20)]
        for kind, moved in (("Category", movers.categories), ("Item", movers.items)):
            if moved:
                blocks.append(Table(title, [kind, *names], [_mover_row(mover) for mover in moved]))
    return Section("What moved most", blocks, gist="Categories and items, by views.")


def _mover_row(mover: Mover) -> list[str | Cell]:
    name = shorten(readable(mover.name), 60)
    titled = (
        Cell(shorten(mover.title, 80), name) if mover.title and mover.title != readable(mover.name) else name
    )
    return [titled, f"{mover.share:.2%}", f"{mover.versus_share:.2%}"]


def _definitions(lookup: Lookup) -> Section:
    record = lookup.record
    terms = {
        "Equal size.": "The larger of two groups is thinned by whole users to the other's transitions, and "
        "in a series every period to the smallest's. Each group has its own graph and its own lists. "
        f"A reader's categories and homogenisation go by {record.views_per_reader} successive views.",
        "Intervals.": "Each group's users are split in two at random several times, and everything is "
        "measured afresh on each half. How far the halves differ gives the interval. It says how other "
        "users might have differed, and not how other days or items might.",
        "Clear.": "A difference is clear after Holm's correction over all tests of this run. So where "
        "nothing differs, about one run in twenty at most calls anything clear, and an interval may exclude "
        "0 without being clear.",
        "By traffic, by items.": "In a share, each page weighs its views, as readers meet it, or all pages "
        "weigh the same.",
    }
    if record.window:
        terms["At one time."] = f"Within a window of {duration_in_words(record.window * SECOND)}."
    if lookup.trends:
        terms["Trend."] = "How far a least-squares line rises from the first period to the last."
        terms["Shift."] = (
            "The mean of the periods after a change less that of those before, where that fits clearly "
            "better than a steady change. The intervals of both also allow for the scatter of the periods."
        )
    metrics = [WORDS[metric] for metric in lookup.metrics_of([READERS, *record.engines])]
    terms |= {f"{metric.label}.": metric.meaning for metric in metrics}
    for name, engine in record.engines.items():
        terms[f"{lookup.engine_name(name)}."] = sentence(engine.description)
    return Section("Definitions", [method.glossary(terms)], gist="The method, the metrics and the engines.")
