"""Gather an audit's `details` from its evaluations."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from itemgraph.evaluation.details.curves import exposure_curve, popularity_curve
from itemgraph.evaluation.details.destinations import destinations, overexposed, received_shares
from itemgraph.evaluation.details.examples import examples
from itemgraph.evaluation.details.results import (
    CategorySize,
    Details,
    EngineDestinations,
    Example,
    LargestCategories,
)
from itemgraph.evaluation.evaluator import READERS, Evaluations
from itemgraph.graph.categories import Categories
from itemgraph.graph.titles import titles_of

CATEGORIES = 12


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
