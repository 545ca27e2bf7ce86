"""The numbers behind an audit's figures and tables: curves, where recommendations go, and examples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.evaluation.evaluator import READERS, Evaluations
from itemgraph.evaluation.metrics.inputs import Weighed
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.categories import Categories
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.titles import titles_of

Shares = list[float | None]

CATEGORIES = 12

CURVE_POINTS = 80

CATEGORIES_IN_FLOWS = 10
MOST_OVEREXPOSED = 5

MOST_LISTED = 5
# Example sources lie this far down the ranking by views, so that nothing but rank picks them.
DEPTHS = (0, 0.05, 0.4)


@dataclass(frozen=True)
class PopularityCurve:
    """Views at some ranks, and the share of all views down to each."""

    rank: list[int]
    views: list[int]
    cumulative_share: list[float]
    head_share: float


@dataclass(frozen=True)
class Exposure:
    """How many lists hold the item at some ranks, from the most recommended to the last that is."""

    rank: list[int]
    lists: list[int]


@dataclass(frozen=True)
class CategorySize:
    category: str
    items: int


@dataclass(frozen=True)
class LargestCategories:
    count: int
    largest: list[CategorySize]


@dataclass(frozen=True)
class ByCategory:
    """For each of the largest categories: two shares of its sources, and its share of all that is offered."""

    confirmation: Shares
    popularity_influence: Shares
    received: Shares


@dataclass(frozen=True)
class Overexposed:
    item: str
    share: float
    readers_share: float


@dataclass(frozen=True)
class Destinations:
    """Where an engine, or the readers, go.

    Attributes:
        deciles: the share that goes to each tenth of the items, from the most viewed.
        flows: from each of the largest categories, the share that goes to each of them, and to all others.
    """

    deciles: list[float] | None
    flows: list[Shares] | None = None
    by_category: ByCategory | None = None


@dataclass(frozen=True, kw_only=True)
class EngineDestinations(Destinations):
    exposure: Exposure
    overexposed: list[Overexposed]


@dataclass(frozen=True)
class ExampleTarget:
    item: str
    head: bool
    same_category: bool


@dataclass(frozen=True)
class Example:
    """A source item, and the start of each engine's list for it."""

    item: str
    rank: int
    views: int
    categories: list[str]
    lists: dict[str, list[ExampleTarget]]


@dataclass(frozen=True)
class Details:
    """At cut-off `k`, from the lists of so many `sources`. `titles` are those of the items named here."""

    k: int
    sources: int
    popularity: PopularityCurve
    categories: LargestCategories | None
    readers: Destinations
    engines: dict[str, EngineDestinations]
    examples: list[Example]
    titles: dict[str, str]


def rounded(values: np.ndarray) -> Any:
    """Rounded for JSON, with None where there is nothing to take a share of."""
    return np.where(np.isnan(values), np.array(None), np.round(values, 8)).tolist()


def details(
    evaluations: Evaluations, engines: Sequence[str], k: int, titles: pd.DataFrame | None = None
) -> Details:
    readers = evaluations[READERS, k].asked
    graph = readers.graph
    largest = np.argsort(-(graph.categories.member.T @ graph.views), kind="stable")[:CATEGORIES]
    clicked = received_shares(readers)
    described = {}
    for engine in engines:
        table = evaluations[engine, k].asked
        received = received_shares(table)
        described[engine] = EngineDestinations(
            **vars(destinations(table, received, largest)),
            exposure=exposure_curve(table.offers, len(graph)),
            overexposed=overexposed(table.offers, received, clicked),
        )
    offers = {engine: evaluations[engine, k].asked.offers for engine in engines}
    asked = min((one.sources for one in offers.values()), key=len)
    listed = examples(graph, asked, offers)
    return Details(
        k=k,
        sources=len(asked),
        popularity=popularity_curve(graph),
        categories=_categories(graph.categories, largest),
        readers=destinations(readers, clicked, largest),
        engines=described,
        examples=listed,
        titles=titles_of(sorted({*_items_named(described, listed)}), titles),
    )


def _categories(categories: Categories, shown: np.ndarray) -> LargestCategories | None:
    sizes = categories.member.sum(axis=0)
    largest = [CategorySize(categories.names[one], int(sizes[one])) for one in shown]
    return LargestCategories(len(categories.names), largest) if largest else None


def _items_named(engines: Mapping[str, EngineDestinations], listed: Sequence[Example]) -> Iterator[str]:
    for engine in engines.values():
        yield from (one.item for one in engine.overexposed)
    for example in listed:
        yield example.item
        yield from (target.item for targets in example.lists.values() for target in targets)


def popularity_curve(graph: ItemGraph) -> PopularityCurve:
    ranks = _curve_ranks(len(graph))
    total = graph.views.sum()
    return PopularityCurve(
        rank=ranks.tolist(),
        views=graph.views[ranks - 1].tolist(),
        cumulative_share=rounded(np.cumsum(graph.views)[ranks - 1] / total),
        head_share=round(float((graph.head * graph.views).sum() / total), 6),
    )


def exposure_curve(offers: Offers, nodes: int) -> Exposure:
    counts = np.zeros(nodes, np.int64)
    for _, block in offers.blocks():
        counts += np.bincount(block.indices, minlength=nodes)[:nodes]
    counts = np.sort(counts[counts > 0])[::-1]
    ranks = _curve_ranks(len(counts))
    return Exposure(ranks.tolist(), counts[ranks - 1].tolist())


def _curve_ranks(count: int) -> np.ndarray:
    """Ranks from 1 to `count`, spaced to draw well on a linear or a logarithmic axis."""
    if count <= CURVE_POINTS:
        return np.arange(1, count + 1)
    spaced = [space(1, count, CURVE_POINTS // 2) for space in (np.linspace, np.geomspace)]
    return np.unique(np.round(spaced).astype(int))


def received_shares(table: Weighed[Offers]) -> np.ndarray:
    """Each item's share of what is offered; NaN if nothing is."""
    received = table.offers.received(table.weights)
    with np.errstate(invalid="ignore"):
        return received / received.sum()


def destinations(table: Weighed[Offers], received: np.ndarray, largest: np.ndarray) -> Destinations:
    deciles = _deciles(received, table.graph.views)
    if not len(largest):
        return Destinations(deciles)
    by_category = ByCategory(
        confirmation=_share_by_category(table, "confirmation", largest),
        popularity_influence=_share_by_category(table, "popularity_influence", largest),
        received=rounded((received @ table.offers.categories.split)[largest]),
    )
    return Destinations(deciles, _flows(table, largest[:CATEGORIES_IN_FLOWS]), by_category)


def _flows(table: Weighed[Offers], shown: np.ndarray) -> list[Shares]:
    offers = table.offers
    in_shown = offers.categories.split[:, shown]
    in_any = sparse.csr_array(offers.categories.known[:, None].astype(float))
    arrivals = sparse.hstack([in_shown, in_any], format="csr")
    per_count = table.weights / offers.totals
    flows = np.zeros((len(shown), len(shown) + 1))
    for rows, counts in offers.blocks():
        departures = in_shown[offers.sources[rows]].T @ sparse.diags_array(per_count[rows])
        flows += (departures.tocsr() @ counts @ arrivals).toarray()
    totals = flows[:, -1:].copy()
    flows[:, -1] = np.maximum(flows[:, -1] - flows[:, :-1].sum(axis=1), 0)
    with np.errstate(invalid="ignore"):
        return rounded(flows / totals)


def _deciles(received: np.ndarray, views: np.ndarray) -> list[float] | None:
    """Items with equal views share their places, as at the head's edge. Outsiders are in the last tenth."""
    if np.isnan(received).any():
        return None
    ends = np.append(np.flatnonzero(np.diff(views)) + 1, len(views))
    below = np.interp(np.arange(10) * len(views) / 10, [0, *ends], [0, *np.cumsum(received)[ends - 1]])
    return rounded(np.maximum(np.diff(below, append=1), 0))


def _share_by_category(table: Weighed[Offers], share: str, shown: np.ndarray) -> Shares:
    sources_in = table.graph.categories.member[:, shown][table.offers.sources].T
    tally = table.tallies[share]
    parts = sources_in @ (table.weights * tally.part)
    wholes = sources_in @ (table.weights * tally.whole)
    with np.errstate(invalid="ignore"):
        return rounded(parts / wholes)


def overexposed(offers: Offers, received: np.ndarray, clicked: np.ndarray) -> list[Overexposed]:
    clicked = np.pad(clicked, (0, len(received) - len(clicked)))
    excess = np.round(received - clicked, 12)
    over = np.flatnonzero(excess > 0)
    most = over[np.argsort(-excess[over], kind="stable")[:MOST_OVEREXPOSED]]
    names = offers.names_of(most.tolist())
    return list(map(Overexposed, names, rounded(received[most]), rounded(clicked[most])))


def examples(graph: ItemGraph, asked: np.ndarray, offers: Mapping[str, Offers]) -> list[Example]:
    """`asked` are the sources that every engine was asked for."""
    everyone = {**offers, READERS: Offers.of_readers(graph)}
    return [_example(graph, source, everyone) for source in _example_sources(graph, asked, offers)]


def _example_sources(graph: ItemGraph, asked: np.ndarray, offers: Mapping[str, Offers]) -> list[int]:
    has_list = np.zeros(len(graph), bool)
    for one in offers.values():
        has_list[one.sources] |= one.lengths > 0
    candidates = np.sort(asked[has_list[asked]] if has_list[asked].any() else asked)
    return list(dict.fromkeys(int(candidates[int(depth * len(candidates))]) for depth in DEPTHS))


def _example(graph: ItemGraph, source: int, offers: Mapping[str, Offers]) -> Example:
    own_categories = _categories_of(source, offers[READERS])
    return Example(
        item=offers[READERS].names_of([source])[0],
        rank=source + 1,
        views=int(graph.views[source]),
        categories=graph.categories.names[np.sort(own_categories)[:MOST_LISTED]].tolist(),
        lists={engine: _listed(graph, source, offered) for engine, offered in offers.items()},
    )


def _listed(graph: ItemGraph, source: int, offers: Offers) -> list[ExampleTarget]:
    targets = _best_targets(offers, source)[:MOST_LISTED].tolist()
    own_categories = set(_categories_of(source, offers))
    return [
        ExampleTarget(
            item=name,
            head=bool(target < len(graph) and graph.head[target] >= 0.5),
            same_category=not own_categories.isdisjoint(_categories_of(target, offers)),
        )
        for target, name in zip(targets, offers.names_of(targets), strict=True)
    ]


def _categories_of(item: int, offers: Offers) -> np.ndarray:
    member = offers.categories.member
    return member.indices[member.indptr[item] : member.indptr[item + 1]]


def _best_targets(offers: Offers, source: int) -> np.ndarray:
    """A source's whole list, or else its targets from the most often offered."""
    if offers.lists is not None:
        targets = offers.lists.targets[offers.lists.sources == source].ravel()
        return targets[targets >= 0]
    counts = offers.counts[np.flatnonzero(offers.sources == source)]
    return counts.indices[np.argsort(-counts.data, kind="stable")]
