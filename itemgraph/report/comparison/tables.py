"""The tables of a comparison."""

from collections.abc import Mapping, Sequence

from itemgraph.comparison.results import Comparison, GroupDifference, Mover, Movers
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
from itemgraph.report.document import Cell, Table
from itemgraph.report.text import MISSING, number, shorten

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
