"""The comparison's report: its sections, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from itemgraph.comparison.measuring import SPLITS
from itemgraph.comparison.results import Comparison, GroupDifference, Mover, Movers
from itemgraph.evaluation.evaluator import READERS
from itemgraph.report import method
from itemgraph.report.comparison import charts
from itemgraph.report.comparison.findings import cautions, findings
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
from itemgraph.report.document import Block, Bullets, Cell, Document, Paragraph, Section, Table
from itemgraph.report.tables import requirements_table
from itemgraph.report.text import MISSING, counted, number, sentence, shorten

_KINDS = {
    "by": "by {by}",
    "every": "every {every}",
    "at": "before and after {at}",
    "against": "against a second log",
}


def comparison_document(record: Comparison) -> Document:
    lookup = Lookup(record)
    sections = [_findings(record)]
    if lookup.differences:
        sections += [_readers(lookup), _engines(lookup), _movers(record), _all_differences(lookup)]
    logs = [method.what_was_read(log) for log in (record.log, record.second_log) if log]
    sections += [
        Section(
            "The groups and the log",
            [groups_table(record), *logs],
            gist="Their sizes, and what was read.",
        ),
        _definitions(lookup),
        replace(method.how_to_repeat(record), gist="The command and its settings."),
    ]
    kind = shorten(_KINDS[record.kind].format_map(record.settings), 80)
    subtitle = f"{kind} · {counted(len(record.groups), 'group')} · {counted(len(record.engines), 'engine')}"
    return Document(method.title("Comparison", "in", record.settings), subtitle, sections)


def _findings(record: Comparison) -> Section:
    blocks: list[Block] = [
        Paragraph(
            "What clearly differs, once the groups are of equal size? Shares are as readers meet them: each "
            "item counts as much as its views. In brackets are 95% intervals."
        ),
        Bullets(findings(record), boxed=True),
        Section("Read with care", [Bullets(cautions(record))]),
    ]
    if table := requirements_table(record.requirements):
        blocks.append(table)
    return Section("Findings", blocks)


def _readers(lookup: Lookup) -> Section:
    text = (
        "What people did themselves. Popularity influence and confirmation score their next clicks. Each "
        f"reader's categories and homogenisation go by {lookup.record.views_per_reader} successive views."
    )
    return Section("Readers", [Paragraph(text), charts.readers_chart(lookup)])


def _engines(lookup: Lookup) -> Section:
    text = "What each engine would recommend, had it learnt from that group alone."
    return Section("Engines", [Paragraph(text), charts.engines_chart(lookup)])


def _all_differences(lookup: Lookup) -> Section:
    if len(lookup.pairs) == 1:
        blocks = [pair_table(lookup, lookup.pairs[0])]
    else:
        blocks = [readers_table(lookup.record)]
        for metric in lookup.metrics_of(list(lookup.record.engines)):
            blocks += [engines_table(lookup, metric, k) for k in lookup.cutoffs]
    return Section("All differences", blocks, gist="Every figure with its interval, clear or not.")


def _movers(record: Comparison) -> Section:
    text = (
        "The largest gains and losses in the share of all views. They are picked for being the largest and "
        "are not tested, so some would show between any two groups."
    )
    moved = [table for movers in record.movers for table in movers_tables(movers)]
    return Section("What moved most", [Paragraph(text), *moved], gist="Categories and items, by views.")


def _definitions(lookup: Lookup) -> Section:
    terms = {
        "Equal size.": "The larger of two groups is thinned by whole users to the other's transitions, and "
        "in a series every period to the smallest's. Periods are equally long. Each group has its own "
        "graph, its own head of most viewed items, and its own lists.",
        "Intervals.": f"Each group's users are split in two at random {SPLITS} times, and everything is "
        "measured afresh on each half. How far the halves differ gives the interval. It says how other "
        "users might have differed, and not how other days or items might.",
        "Clear.": "A difference is clear after Holm's correction over all differences and trends of this "
        "run. So where nothing differs, about one run in twenty at most calls anything clear, and an "
        "interval may exclude 0 without being clear.",
    }
    if lookup.trends:
        terms["Trend."] = (
            "How far a least-squares line rises from the first period to the last. Its interval also allows "
            "for the periods' scatter about the line."
        )
    engines = lookup.record.engines
    metrics = [ALL_METRICS[metric] for metric in lookup.metrics_of([READERS, *engines])]
    terms |= {f"{metric.label}.": metric.meaning for metric in metrics}
    terms |= {f"{lookup.engine_name(name)}.": sentence(about.description) for name, about in engines.items()}
    return Section("Definitions", [method.glossary(terms)], gist="The method, the metrics and the engines.")


CLEAR = "*"
_KEY = f"{CLEAR} marks what is clear."


def groups_table(record: Comparison) -> Table:
    rows: list[list[str | Cell]] = []
    for group in record.groups:
        has_span = group.since is not None and record.kind != "every"
        name = Cell(group_name(group.group), f"{group.since} to {group.until}" if has_span else "")
        sizes = [number(count) for count in (group.events, group.items, group.users, group.transitions)]
        rows.append([name, *sizes, "no" if group.compared_at is None else number(group.compared_at)])
    header = [
        "Period from" if record.kind == "every" else "Group",
        "Events",
        "Items",
        "Users",
        "Transitions",
        "Compared at",
    ]
    return Table("The groups", header, rows, note="Users are those who make a transition.")


def readers_table(record: Comparison, compact: bool = False) -> Table:
    lookup = Lookup(record)
    metrics = [ALL_METRICS[metric] for metric in lookup.metrics_of([READERS])]
    columns = {(READERS, metric.name): metric.short if compact else metric.label for metric in metrics}
    return _differences_table("Readers: the differences", lookup, lookup.k, columns, compact)


def engines_table(lookup: Lookup, metric: str, k: int) -> Table:
    columns = {(engine, metric): lookup.engine_name(engine) for engine in lookup.record.engines}
    return _differences_table(f"{ALL_METRICS[metric].label} at k = {k}: the differences", lookup, k, columns)


def _differences_table(
    title: str, lookup: Lookup, k: int, columns: Mapping[tuple[str, str], str], compact: bool = False
) -> Table:
    """A row for each pair of groups, and one for a trend. `columns` has a heading by engine and metric."""

    def cells(rows: Sequence[GroupDifference]) -> list[str | Cell]:
        by_column = {(row.engine, row.metric): row for row in rows if row.k == k}
        return [_cell(by_column.get(column), compact) for column in columns]

    rows: list[list[str | Cell]] = []
    for pair in lookup.pairs:
        name = pair.group if lookup.is_series else str(pair)
        rows.append([name, *cells([row for row in lookup.differences if pair_of(row) == pair])])
    if lookup.trends:
        rows.append(["Trend", *cells(lookup.trends)])
    note = "Each period less the one before. " if lookup.is_series else ""
    note += _KEY if compact else f"Under each is its 95% interval. {_KEY}"
    first = "Period from" if lookup.is_series else "Groups"
    return Table(title, [first, *columns.values()], rows, note=note, references=bool(lookup.trends))


def pair_table(lookup: Lookup, pair: Pair) -> Table:
    """Every figure of two groups, side by side."""
    rows: list[list[str | Cell]] = []
    for row in lookup.differences:
        if pair_of(row) == pair:
            whose = lookup.engine_name(row.engine) + ("" if row.engine == READERS else f", k = {row.k}")
            own, other = (unsigned(as_seen(level).value, row.metric) for level in lookup.levels(row))
            rows.append([whose, ALL_METRICS[row.metric].label, other, own, _cell(row, compact=False)])
    header = ["Whose", "Metric", group_name(pair.versus), group_name(pair.group), "Difference"]
    return Table(f"Every figure: {pair}", header, rows, left=2, note=f"With 95% intervals. {_KEY}")


def movers_tables(movers: Movers) -> list[Table]:
    pair = Pair(movers.group, movers.versus)
    shares = [group_name(movers.versus), group_name(movers.group), "Points"]
    return [
        Table(f"{plural}: {pair}", [singular, *shares], [_mover_row(mover) for mover in moved])
        for singular, plural, moved in (
            ("Category", "Categories", movers.categories),
            ("Item", "Items", movers.items),
        )
        if moved
    ]


def _mover_row(mover: Mover) -> list[str | Cell]:
    name = shorten(mover.name, 60)
    change = 100 * (mover.share - mover.versus_share)
    return [
        Cell(shorten(mover.title, 80), name) if mover.title else name,
        f"{mover.versus_share:.2%}",
        f"{mover.share:.2%}",
        f"{change:+.2f}".replace("-", "\N{MINUS SIGN}"),
    ]


def _cell(row: GroupDifference | None, compact: bool) -> str | Cell:
    if row is None:
        return MISSING
    score = as_seen(row)
    text = (CLEAR + " " if is_clear_as_seen(row) else "") + signed(score.value, row.metric)
    return text if compact else Cell(text, interval(score, row.metric))
