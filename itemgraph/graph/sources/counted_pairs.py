"""Counted pairs, which every such source is read as, and their graph: its items, views and direction."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.graph.base import is_symmetric, linked_nodes
from itemgraph.graph.building import INT32_MAX
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.mirror import mirrored
from itemgraph.logs.formats.files import File, local_paths
from itemgraph.logs.ids import as_index, as_text, locate
from itemgraph.logs.ingest.item_numbering import Exclusions, ItemIndex, order_by_views
from itemgraph.logs.side_tables.categories import CategoryRows, kept_categories
from itemgraph.logs.urls import UrlRules

_UNDIRECTED = (
    "The graph is undirected. That rules out the markov engine and directed exports, and “readers” "
    "follow each link in either direction, in proportion to its weight."
)
_HOW_VIEWS_ARE_COUNTED = {
    True: "the larger of an item's counts in and out",
    False: "half the weight of an item's links",
}

# A list needs this many more pairs than items before its shape can tell against a direction.
SPARE_PAIRS = 10

_ONE_WAY = "Each pair is listed one way only, and no path leads back to its start"
_BOTH_WAYS = "Each pair is listed both ways with the same count"


class GivenViews(NamedTuple):
    """Rows of an item and its views. Those of one item add up, and 0 stands for not known."""

    items: pa.Array
    views: np.ndarray


@dataclass
class CountedPairs:
    """What a source holds, before spellings are merged and nodes are numbered.

    Attributes:
        ids: each entry's id.
        counts: entries x entries, loops included.
        directed: None if the source does not say.
        views: the views of some or all items.
        are_pages: False for an entry such as `(entrance)`, whose counts add to views but make no link.
        urls: how ids that are spelled as in a log are read. None if they are exact, as a graph's are.
        description: `layout`, `files`, `columns` and `notes`, as a log has them.
    """

    ids: pa.Array
    counts: sparse.csr_array
    rows: int
    directed: bool | None
    description: dict[str, Any]
    views: GivenViews | None = None
    are_pages: np.ndarray | bool = True
    category_rows: CategoryRows | None = None
    urls: UrlRules | None = None
    skipped: Counter[str] = field(default_factory=Counter)
    files: list[File] = field(default_factory=list)

    def set_direction(self, directed: bool) -> None:
        """Follow the user's word."""
        # A matrix is undirected only by being symmetric, which directed counts may happen to be.
        if directed and self.directed is False and self.description["layout"] != "scipy":
            raise ItemgraphError(f"This graph says that it is undirected. Drop {named('direction')}.")
        if self.directed and not directed:  # The two ways are different transitions, and add up.
            self.counts = sparse.csr_array(sparse.triu(self.counts) + sparse.tril(self.counts, -1).T)
        self.directed = directed


class _Items(NamedTuple):
    """`of_entry` is each entry's position in `ids`, or -1."""

    of_entry: np.ndarray
    ids: pd.Index
    categories: pd.DataFrame | None
    notes: list[str]


def graph_of_pairs(
    pairs: CountedPairs, excluded: Exclusions, min_views: int, settings: dict[str, Any]
) -> ItemGraph:
    """The graph of the items that are linked, not excluded, and have `min_views`."""
    if pairs.counts.data.sum(dtype=float) > 2**61:
        raise ItemgraphError("The counts add up to more than 2^61, which is the limit.")
    counts, directed, direction_notes = _with_direction(pairs)
    leaving = counts.sum(axis=1)
    arriving = counts.sum(axis=0)
    items = _items(pairs, (leaving + arriving) * pairs.are_pages, excluded)
    size = len(items.ids)
    fewest = _fewest_views(
        _totals(items.of_entry, leaving, size), _totals(items.of_entry, arriving, size), directed
    )
    views, views_from, views_note = _views(pairs, items.ids, fewest, directed)

    order = order_by_views(views, as_text(items.ids))
    order = order[views[order] >= min_views]
    place = np.full(size + 1, -1, np.int32)  # The last is for the entries that are no item.
    place[order] = np.arange(len(order))
    moves, loops = _between_items(counts, place[items.of_entry], len(order))
    transitions = int(moves.data.sum())
    if not transitions:
        raise ItemgraphError(f"No two items are linked by the {pairs.rows:,} pairs that were read.")
    linked = np.flatnonzero(linked_nodes(moves))
    moves = _among(moves, linked)

    notes = [*pairs.description["notes"], *direction_notes, views_note, *items.notes]
    if left_out := int(leaving.sum()) - transitions - loops:
        notes.append(f"Transitions to or from items that are left out, or are no pages: {left_out:,}.")
    facts = {
        "rows": pairs.rows,
        "items": len(order),
        "transitions": transitions,
        "repeats": loops,
        "skipped": dict(+pairs.skipped),
        "directed": directed,
        "views_from": views_from,
        **pairs.description,
        "notes": notes,
    }
    if pairs.urls and pairs.urls.are_urls(pairs.ids).any():
        facts |= pairs.urls.record()
    nodes = order[linked]
    graph = ItemGraph(
        ids=items.ids[nodes],
        views=views[nodes],
        moves=moves if directed else mirrored(moves),
        item_categories=items.categories,
        log=facts,
        settings=settings,
        inputs=tuple(local_paths(pairs.files)),
        directed=directed,
    )
    check_categories(graph)
    return graph


def _with_direction(pairs: CountedPairs) -> tuple[sparse.csr_array, bool, list[str]]:
    """The counts with each transition once, whether they are directed, and notes on that."""
    directed, why = guess_direction(pairs.counts) if pairs.directed is None else (pairs.directed, "")
    notes = [why] if why else []
    if directed:
        return pairs.counts, True, notes
    is_given_twice = is_symmetric(pairs.counts)
    counts = sparse.triu(pairs.counts, format="csr") if is_given_twice else pairs.counts
    return counts, False, [*notes, _UNDIRECTED]


def _items(pairs: CountedPairs, traffic: np.ndarray, excluded: Exclusions) -> _Items:
    """The items among the entries that have traffic. Unless ids are exact, spellings merge as in a log."""
    if pairs.urls:
        index = ItemIndex(pairs.ids, traffic, pairs.urls, excluded, pairs.category_rows)
        if index.questions:
            raise Question.all_of(index.questions)
        of_entry, ids, _ = index.ranked(traffic * index.usable, 1)
        categories = index.categories(traffic, of_entry, ids)
        return _Items(of_entry, ids, categories, index.notes)
    is_excluded, notes = excluded.among(as_text(pairs.ids), UrlRules(raw=True))
    kept = (traffic > 0) & ~is_excluded
    ids = as_index(pairs.ids.filter(kept))
    categories = kept_categories(pairs.category_rows, ids) if pairs.category_rows else None
    return _Items(np.where(kept, np.cumsum(kept) - 1, -1), ids, categories, notes)


def check_categories(graph: ItemGraph) -> None:
    table: pd.DataFrame | None = graph.item_categories
    if table is not None and not graph.categories.known.any():
        raise ItemgraphError(
            f"The {named('categories')} match none of the graph's items. They are for "
            f"{table['item'][:3].tolist()}; the graph has {graph.ids[:3].tolist()}."
        )


def _totals(item_of: np.ndarray, values: np.ndarray, items: int) -> np.ndarray:
    """The sum of each item's values. Those of item -1 are left out."""
    totals = np.zeros(items + 1, np.int64)
    np.add.at(totals, item_of, values)
    return totals[:items]


def _fewest_views(leaving: np.ndarray, arriving: np.ndarray, directed: bool) -> np.ndarray:
    """The fewest views that could have made the counts: a view has one way in and one way out."""
    return np.maximum(leaving, arriving) if directed else (leaving + arriving + 1) // 2


def _views(
    pairs: CountedPairs, ids: pd.Index, fewest: np.ndarray, directed: bool
) -> tuple[np.ndarray, str, str]:
    """Each item's views, where they come from, and a note that says so."""
    how = _HOW_VIEWS_ARE_COUNTED[directed]
    if pairs.views is None or not pairs.views.views.any():
        return fewest, "counts", f"No views came with the graph, so they are taken from its counts: {how}."
    spelled = pairs.urls.respelled(pairs.views.items, ids) if pairs.urls else pairs.views.items
    item = locate(ids, spelled)
    given = _totals(item, pairs.views.views, len(ids))
    if len(ids) and not given.any():
        raise ItemgraphError(f"No item in {named('views')} is in the graph, which has {ids[:3].tolist()}.")
    if given.all():
        return given, "source", "The views came with the graph."
    note = f"The views came with the graph, but for {(given == 0).sum():,} of its items, which take {how}."
    return np.where(given > 0, given, fewest), "source and counts", note


def _between_items(counts: sparse.csr_array, item_of: np.ndarray, items: int) -> tuple[sparse.csr_array, int]:
    """The counts between different items, and the total of the loops. An entry with -1 is left out."""
    source = np.repeat(item_of, np.diff(counts.indptr))
    target = item_of[counts.indices]
    kept = (source >= 0) & (target >= 0)
    loops = int(counts.data[kept & (source == target)].sum())
    kept &= source != target
    source = source[kept]
    target = target[kept]
    moves = sparse.csr_array((counts.data[kept], (source, target)), (items, items))
    moves.eliminate_zeros()
    if moves.data.max(initial=0) <= INT32_MAX:
        moves.data = moves.data.astype(np.int32)
    return moves, loops


def _among(moves: sparse.csr_array, linked: np.ndarray) -> sparse.csr_array:
    """The matrix without the rows and columns of the other items, which are empty."""
    node_of = np.zeros(moves.shape[0], moves.indices.dtype)
    node_of[linked] = np.arange(len(linked))
    starts = moves.indptr[np.append(linked, moves.shape[0])]
    return sparse.csr_array((moves.data, node_of[moves.indices], starts), (len(linked), len(linked)))


def guess_direction(counts: sparse.csr_array) -> tuple[bool, str]:
    """Directed, unless it has a shape that clicks do not have. With that shape comes a note on the choice."""
    strong_components = sparse.csgraph.connected_components(counts, connection="strong", return_labels=False)
    if strong_components == counts.shape[0]:
        shape = _ONE_WAY
    elif is_symmetric(counts):
        shape = _BOTH_WAYS
    else:
        return True, ""
    pairs = counts.nnz - np.count_nonzero(counts.diagonal())
    if pairs < linked_nodes(counts).sum() + SPARE_PAIRS:
        return True, "The pairs are read as directed. If they are not, give --direction undirected."
    return False, f"{shape}, so it is read as undirected. If it is not, give --direction directed."
