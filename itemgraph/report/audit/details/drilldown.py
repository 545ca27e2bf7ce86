"""The audit's tables of single categories and items."""

from collections.abc import Iterator

from itemgraph.common.words import listed
from itemgraph.evaluation.details.results import ExampleTarget
from itemgraph.evaluation.results import Audit
from itemgraph.report.document import Cell, Paragraph, Section, Table
from itemgraph.report.scores import Scores
from itemgraph.report.text import MISSING, counted, percent, shorten

ENGINES_ACROSS = 7
NAME_WIDTH = 110

_BY_CATEGORY = {
    "confirmation": ("Confirmation", "Of what is recommended from a category's items, the share that stays."),
    "popularity_influence": (
        "Popularity influence",
        "Of what is recommended from a category's items, the share that goes to the head.",
    ),
    "received": ("Exposure", "Of all that is recommended, the share that goes to a category's items."),
}


def category_tables(audit: Audit) -> Iterator[Table]:
    scores = Scores(audit)
    details = audit.details
    assert details.categories is not None
    largest = details.categories.largest
    count = details.categories.count
    heads = [[shorten(one.category, NAME_WIDTH), f"{one.items:,}"] for one in largest]
    everyone = {"readers": details.readers, **details.engines}
    shown = ""
    if count > len(largest):
        shown = f" These are the {len(largest)} most viewed of {count:,} categories."
    for key, (title, meaning) in _BY_CATEGORY.items():
        for start in range(0, len(scores.engines), ENGINES_ACROSS):
            engines = ["readers", *scores.engines[start : start + ENGINES_ACROSS]]
            columns = [map(_share, getattr(everyone[engine].by_category, key)) for engine in engines]
            yield Table(
                f"{title} by category" + (", continued" if start else ""),
                ["Category", "Items", *map(scores.name, engines)],
                [[*head, *cells] for head, *cells in zip(heads, *columns, strict=True)],
                note=f"{meaning} At k = {details.k}.{shown}",
            )


def overexposed(audit: Audit) -> Table:
    scores = Scores(audit)
    details = audit.details
    rows = {
        engine: [
            Cell(_name(audit, one.item), f"{percent(one.share)} against {percent(one.readers_share)}")
            for one in about.overexposed
        ]
        for engine, about in details.engines.items()
    }
    note = (
        f"Under each item is its share of recommendations (at k = {details.k}), against its share of "
        "readers' next clicks. The largest excess comes first."
    )
    return _ranked("The most over-exposed items", scores, rows, note)


def examples(audit: Audit) -> Section:
    scores = Scores(audit)
    tables = []
    for source in audit.details.examples:
        rows = {
            engine: [Cell(_name(audit, one.item), _traits(one)) for one in targets]
            for engine, targets in source.lists.items()
        }
        note = f"{counted(source.views, 'view')}, rank {source.rank:,} of {audit.nodes:,}."
        if categories := [shorten(name, NAME_WIDTH) for name in source.categories]:
            note += f" {'Categories' if categories[1:] else 'Category'}: {listed(categories)}."
        tables.append(_ranked(f"After “{_name(audit, source.item)}”", scores, rows, note))
    about = Paragraph(
        "What each engine offers after an item, and where readers most often went next. The items are "
        "picked by their rank in views alone, from the most viewed down into the tail."
    )
    return Section("Example lists", [about, *tables])


def _ranked(title: str, scores: Scores, rows: dict[str, list[Cell]], note: str) -> Table:
    width = max([1, *map(len, rows.values())])
    filled = [(cells or [Cell("", "none")]) + [Cell("")] * width for cells in rows.values()]
    return Table(
        title,
        ["Engine", *map(str, range(1, width + 1))],
        [[scores.name(engine), *cells[:width]] for engine, cells in zip(rows, filled, strict=True)],
        left=width + 1,
        note=note,
        references="readers" in rows,
    )


def _name(audit: Audit, item: str) -> str:
    return shorten(audit.details.titles.get(item, item), NAME_WIDTH)


def _traits(target: ExampleTarget) -> str:
    traits = {"head": target.head, "same category": target.same_category}
    return ", ".join(trait for trait, holds in traits.items() if holds)


def _share(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"
