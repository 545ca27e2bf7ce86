"""Categories for a graph that has none: its own communities, or the first part of each URL's path."""

from typing import TypeVar

import numpy as np
import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.progress import stage
from itemgraph.graph.base import BaseGraph
from itemgraph.graph.communities import why_no_communities
from itemgraph.graph.titles import readable
from itemgraph.logs.ids import as_text
from itemgraph.logs.urls import BARE_HOST

Graph = TypeVar("Graph", bound=BaseGraph)

# Among this many items or more, the paths say nothing if there are nearly as many first parts as items.
FEW_ITEMS = 20
NEARLY_ALL = 0.9

_FIRST_PART = rf"^(?:(?i:https?)://[^/?#]*|(?:{BARE_HOST})?(?=/))/*(?:#[/!]+)?([^/?#]*)"
_NOTES = {
    "communities": "The categories are the graph's own communities.",
    "path": "An item's category is the first part of its URL's path.",
}


def with_derived_categories(graph: Graph, rule: str, seed: int, memory: int) -> Graph:
    """The graph with the categories of a rule, "communities" or "path", in place of any that it had."""
    items = as_text(graph.ids).to_pandas()
    categories = _by_path(items) if rule == "path" else _by_community(graph, items, seed, memory)
    table = pd.DataFrame({"item": items, "category": categories}).dropna(ignore_index=True)
    notes = [*notes_without_rule(graph), _NOTES[rule]]
    return graph.with_categories(table, graph.log | {"categories_from": rule, "notes": notes})


def notes_without_rule(graph: BaseGraph) -> list[str]:
    """The notes that still hold once the graph has other categories."""
    return [note for note in graph.log.get("notes", []) if note not in _NOTES.values()]


def _by_community(graph: BaseGraph, items: pd.Series, seed: int, memory: int) -> pd.Series:
    """Each community goes by its most viewed item."""
    if why_no_communities(graph.weights, memory):
        raise ItemgraphError(f"{named('categories', 'communities')} needs more {named('memory')} here.")
    with stage("Finding communities"):
        community = graph.communities(seed)
    most_viewed = np.unique(community, return_index=True)[1]
    ids = items.take(most_viewed)
    names = ids.map(readable)
    names = names.mask(names.duplicated(keep=False), ids)  # Two ids may read alike.
    return "around " + names.take(community).reset_index(drop=True)


def _by_path(items: pd.Series) -> pd.Series:
    """An item that is no URL has no category.

    >>> _by_path(pd.Series(["https://a.example/news/1", "/news?p=2", "/", "/#/help/3"])).tolist()
    ['/news', '/news', '/', '/help']
    """
    parts = "/" + items.str.extract(_FIRST_PART, expand=False)
    option = named("categories", "path")
    if not parts.count():
        raise ItemgraphError(f"{option} needs URLs or paths as items. These look like {items[:3].tolist()}.")
    if parts.count() >= FEW_ITEMS and parts.nunique() > NEARLY_ALL * parts.count():
        raise ItemgraphError(
            f"{option} would give nearly every page a category of its own. "
            f"Give a table of categories, or {named('categories', 'communities')}."
        )
    return parts.map(readable, na_action="ignore")
