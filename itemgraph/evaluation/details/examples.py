"""A few source items, and the start of each engine's list for them."""

from collections.abc import Mapping

import numpy as np

from itemgraph.evaluation.details.results import (
    Example,
    ExampleTarget,
)
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.itemgraph import ItemGraph

MOST_LISTED = 5
# Example sources lie this far down the ranking by views, so that nothing but rank picks them.
DEPTHS = (0, 0.05, 0.4)


def examples(graph: ItemGraph, asked: np.ndarray, offers: Mapping[str, Offers]) -> list[Example]:
    """`asked` are the sources that every engine was asked for."""
    everyone = {**offers, READERS: Offers.of_readers(graph)}
    return [_example(graph, source, everyone) for source in _example_sources(graph, asked, offers)]


def _example_sources(graph: ItemGraph, asked: np.ndarray, offers: Mapping[str, Offers]) -> list[int]:
    has_list = np.zeros(len(graph), bool)
    for one in offers.values():
        has_list[one.sources] |= np.diff(one.counts.indptr) > 0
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
