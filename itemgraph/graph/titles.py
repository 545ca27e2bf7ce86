"""The titles by which reports name a graph's items. They come as a table of `item` and `title`."""

from collections.abc import Sequence
from itertools import compress

import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import as_index, as_text, locate
from itemgraph.logs.privacy import quotable


def matched_titles(titles: pd.DataFrame | None, graph: ItemGraph) -> pd.DataFrame | None:
    """The titles, with their items spelled as in the graph. Titles for none of its items are an error."""
    if titles is None:
        return None
    items = graph.respelled(titles["item"])
    if not (len(titles) and (locate(items, graph.ids) >= 0).any()):
        raise ItemgraphError(
            f"No item in {named('titles')} is in the graph. Its ids look like "
            f"{list(map(quotable, items[:3].to_pylist()))}, and the graph's like {graph.ids[:3].tolist()}."
        )
    return titles.assign(item=as_index(items))


def titles_of(items: Sequence[str], titles: pd.DataFrame | None) -> dict[str, str]:
    """The title of each item that has one."""
    if titles is None:
        return {}
    rows = locate(titles["item"], items)
    found = titles["title"].iloc[rows[rows >= 0]]
    return dict(zip(compress(items, rows >= 0), found, strict=True))


def labels_of(ids: pd.Index, titles: pd.DataFrame | None) -> list[str]:
    """Each item's title if it has one, and else its id."""
    items = as_text(ids).to_pylist()
    title_of = titles_of(items, titles)
    return [title_of.get(item, item) for item in items]
