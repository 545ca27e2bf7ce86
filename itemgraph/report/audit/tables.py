"""The audit's tables of categories, items, communities, and of how far the engines' lists overlap."""

from collections.abc import Iterator, Sequence

from itemgraph.common.words import listed
from itemgraph.evaluation.details import ExampleTarget
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.result_rows import Overlap
from itemgraph.evaluation.results import Audit
from itemgraph.graph.community_profiles import CommunityProfile
from itemgraph.graph.titles import readable
from itemgraph.report.document import Block, Cell, Paragraph, Section, Table, in_chunks
from itemgraph.report.scores import Scores
from itemgraph.report.text import MISSING, counted, percent, short_names, shorten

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

NEARLY_THE_SAME = 0.8


def category_tables(audit: Audit) -> Iterator[Table]:
    scores = Scores(audit)
    details = audit.details
    assert details.categories is not None
    largest = details.categories.largest
    count = details.categories.count
    heads = [[shorten(readable(one.category), NAME_WIDTH), f"{one.items:,}"] for one in largest]
    everyone = {READERS: details.readers, **details.engines}
    shown = ""
    if count > len(largest):
        shown = f" These are the {len(largest)} most viewed of {count:,} categories."
    for key, (title, meaning) in _BY_CATEGORY.items():
        for part, across in enumerate(in_chunks(scores.engines, ENGINES_ACROSS)):
            engines = [READERS, *across]
            columns = [map(_share, getattr(everyone[engine].by_category, key)) for engine in engines]
            yield Table(
                f"{title} by category" + (", continued" if part else ""),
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
        if categories := [shorten(readable(name), NAME_WIDTH) for name in source.categories]:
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
        references=READERS in rows,
    )


def _name(audit: Audit, item: str) -> str:
    return shorten(audit.details.titles.get(item, item), NAME_WIDTH)


def _traits(target: ExampleTarget) -> str:
    traits = {"head": target.head, "same category": target.same_category}
    return ", ".join(trait for trait, holds in traits.items() if holds)


def _share(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"


def communities_table(profiles: Sequence[CommunityProfile], count: int) -> Table:
    """`count` is the number of all communities, of which `profiles` are the most viewed."""
    categories = list(dict.fromkeys(name for profile in profiles for name in profile.categories))
    short = dict(zip(categories, short_names([*map(readable, categories)], 32), strict=True))
    rows: list[list[str | Cell]] = []
    for profile in profiles:
        leading = ", ".join(f"{short[name]} ({percent(share)})" for name, share in profile.categories.items())
        rows.append(
            [
                Cell(profile.name, f"community {profile.community}"),
                ", ".join(shorten(item, 40) for item in profile.top_items),
                *([leading] if categories else []),
                f"{profile.items:,}",
                percent(profile.views_share),
            ]
        )
    words = ["Community", "Most viewed items", *(["Leading categories"] if categories else [])]
    note = "Groups of items between which people move more than their traffic explains."
    if categories:
        note += " A category's share is of the community's views."
    if count > len(profiles):
        rest = max(1 - sum(profile.views_share for profile in profiles), 1e-6)
        note += f" The rest of the {count:,} communities have {percent(rest)} of the views."
    note += " The items command gives each item's community."
    return Table("The largest communities", [*words, "Items", "Views"], rows, left=len(words), note=note)


def overlap_section(audit: Audit) -> Section:
    scores = Scores(audit)
    closest = max(audit.overlaps, key=lambda pair: pair.as_seen)
    furthest = min(audit.overlaps, key=lambda pair: pair.as_seen)
    said = [
        f"Of the items that either of two engines shows on a page, how many do both show? For "
        f"{_pair(scores, closest)} it is {percent(closest.as_seen)}"
        + (", so it matters little which of them you take." if closest.as_seen >= NEARLY_THE_SAME else ".")
    ]
    if furthest is not closest:
        said.append(f"{_pair(scores, furthest)} have least in common: {percent(furthest.as_seen)}.")
    blocks: list[Block] = [Paragraph(" ".join(said)), *_overlap_tables(audit, scores)]
    return Section("Overlap", blocks, "How far the engines recommend the same items")


def _pair(scores: Scores, pair: Overlap) -> str:
    return scores.names([pair.engine, pair.versus])


def _overlap_tables(audit: Audit, scores: Scores) -> Iterator[Table]:
    shares = {frozenset([pair.engine, pair.versus]): percent(pair.as_seen) for pair in audit.overlaps}
    k = audit.overlaps[0].k
    engines = [engine for engine in scores.engines if any(engine in pair for pair in shares)]
    for part, across in enumerate(in_chunks(engines, ENGINES_ACROSS)):
        rows = [
            [scores.name(engine), *(shares.get(frozenset([engine, other]), "") for other in across)]
            for engine in engines
        ]
        yield Table(
            "Items in common" + (", continued" if part else ""),
            ["Engine", *map(scores.name, across)],
            rows,
            note=f"The Jaccard index of two lists of {k}, averaged over page views.",
        )
