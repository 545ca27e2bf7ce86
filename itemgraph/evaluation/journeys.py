"""Where readers get to who follow the recommendations for ten steps. The chances are exact, not sampled.

A reader starts at an item drawn by views, and at each step takes one of its offers in proportion to their
counts, or stays if there is none.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.jit import bare_kernel
from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.categories import share_a_category
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import Rows, edge_blocks, row_sums, rows_of
from itemgraph.graph.titles import labels_of
from itemgraph.similarity.lists import Lists

STEPS = 10
LOOPS = 3
ITEMS_OF_A_LOOP = 5


@dataclass(frozen=True)
class JourneyRow:
    """`metric` is `popularity_influence`, `effective_items` or `confirmation`, after `step` steps."""

    engine: str
    step: int
    metric: str
    value: float | None


@dataclass(frozen=True)
class Loop:
    """Items that all lead to each other, and to no other. The shares are of the readers who are there."""

    items: int
    share_at_start: float
    share_at_end: float
    top_items: list[str]


@dataclass(frozen=True)
class ListGraph:
    """An engine's lists as a directed graph.

    Attributes:
        largest_component: the share of the nodes in its largest strongly connected component.
        dead_end_share: the share of readers who end on an item that has no list.
        loops: the closed loops that hold most readers after the last step. The largest component is none
            if it has half of the nodes or more.
    """

    largest_component: float
    dead_end_share: float
    loops: list[Loop]


def journeys(
    graph: ItemGraph, lists: Mapping[str, Lists], k: int, workers: Workers, titles: pd.DataFrame | None = None
) -> tuple[list[JourneyRow], dict[str, ListGraph]]:
    """The journeys under each engine's first k places, and then the readers' own."""

    def follow(engine: str) -> tuple[list[JourneyRow], ListGraph]:
        offers = Offers.of_lists(graph, lists[engine], k) if engine in lists else Offers.of_readers(graph)
        return _follow(engine, graph, offers, titles)

    engines = [*lists, READERS]
    rows = []
    list_graphs = {}
    with stage("Following the lists", len(engines)) as advance:
        for engine, (own_rows, list_graph) in zip(engines, workers.local().map(follow, engines), strict=True):
            rows += own_rows
            list_graphs[engine] = list_graph
            advance(1)
    return rows, list_graphs


def _follow(
    engine: str, graph: ItemGraph, offers: Offers, titles: pd.DataFrame | None
) -> tuple[list[JourneyRow], ListGraph]:
    links = _square(offers)
    outsiders = (0, len(offers.ids) - len(graph))
    head = np.pad(graph.head, outsiders)
    start = np.pad(graph.views / graph.views.sum(), outsiders)
    has_categories = len(offers.categories.names) > 0

    link_rows = rows_of(links)
    totals = row_sums(links)
    within_category = np.zeros(links.nnz, np.bool_)
    _mark_shared(link_rows, rows_of(offers.categories.member), within_category)

    # For each item, the chance of being there, and of being there without ever having left a category.
    chances = np.column_stack([start, start])
    rows = []
    for step in range(1, STEPS + 1):
        before = chances
        chances = np.zeros_like(before)
        _step(link_rows, totals, within_category, before, chances)
        there = chances[:, 0]
        values = {
            "popularity_influence": min(float((there * head).sum()), 1.0),
            "effective_items": float(1 / np.square(there).sum()),
            "confirmation": min(float(chances[:, 1].sum()), 1.0) if has_categories else None,
        }
        rows += [JourneyRow(engine, step, metric, value) for metric, value in values.items()]
    return rows, _list_graph(links, len(graph), offers.ids, start, chances[:, 0], titles)


def _square(offers: Offers) -> sparse.csr_array:
    """The offers with a row for each id, in order. An item that was not asked has an empty one."""
    counts = offers.counts
    if (np.diff(offers.sources) < 0).any():
        counts = counts[np.argsort(offers.sources)]
    size = len(offers.ids)
    starts = counts.indptr[np.searchsorted(np.sort(offers.sources), np.arange(size + 1))]
    return sparse.csr_array((counts.data, counts.indices, starts), (size, size))


def _list_graph(
    links: sparse.csr_array,
    nodes: int,
    ids: pd.Index,
    start: np.ndarray,
    end: np.ndarray,
    titles: pd.DataFrame | None,
) -> ListGraph:
    # scipy wants float weights, and would copy the counts to get them.
    pattern = sparse.csr_array((np.broadcast_to(1.0, links.nnz), links.indices, links.indptr), links.shape)
    component = sparse.csgraph.connected_components(pattern, connection="strong")[1]
    sizes = np.bincount(component)
    is_loop = (sizes > 1) & (sizes < nodes / 2)
    for source, target, _ in edge_blocks(links, directed=True) if is_loop.any() else ():
        own = component[source]
        is_loop[own[own != component[target]]] = False

    caught = np.bincount(component, end)
    first_item = np.unique(component, return_index=True)[1]
    closed = np.flatnonzero(is_loop)
    loops = []
    for loop in closed[np.lexsort((first_item[closed], -caught[closed]))][:LOOPS]:
        items = np.flatnonzero(component == loop)
        top_items = items[np.argsort(-end[items], kind="stable")[:ITEMS_OF_A_LOOP]]
        shares = float(start[items].sum()), float(caught[loop])
        loops.append(Loop(len(items), *shares, labels_of(ids[top_items], titles)))
    return ListGraph(float(sizes.max() / nodes), float(end[np.diff(links.indptr) == 0].sum()), loops)


@bare_kernel
def _mark_shared(links: Rows, member: Rows, within_category: np.ndarray) -> None:
    for source in range(len(links.start) - 1):
        for position in range(links.start[source], links.start[source + 1]):
            within_category[position] = share_a_category(member, source, np.int64(links.column[position]))


@bare_kernel
def _step(
    links: Rows, totals: np.ndarray, within_category: np.ndarray, before: np.ndarray, after: np.ndarray
) -> None:
    """Two sparse products in one pass, without the float copies of the counts that scipy would need."""
    for source in range(len(totals)):
        if not totals[source]:
            after[source, 0] += before[source, 0]
            after[source, 1] += before[source, 1]
        elif before[source, 0]:
            anyhow = before[source, 0] / totals[source]
            confined = before[source, 1] / totals[source]
            for position in range(np.uint64(links.start[source]), np.uint64(links.start[source + 1])):
                target = links.column[position]
                after[target, 0] += anyhow * links.value[position]
                after[target, 1] += confined * links.value[position] * within_category[position]
