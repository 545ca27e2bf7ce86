"""The names by which people know items: a title, or else the id with its escapes undone.

Titles come as a table of `item` and `title`. Names are for reading, and data files keep the ids.
"""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.graph.base import BaseGraph
from itemgraph.logs.checks import check_float_ids
from itemgraph.logs.ids import NO_ITEM, as_index, as_text, is_among, locate, trimmed
from itemgraph.logs.privacy import quotable
from itemgraph.logs.schema.columns import Roles, names_of
from itemgraph.logs.side_tables.tables import (
    ITEM,
    columns_of,
    frame_of_pieces,
    ids_of,
    read_blocks,
    tables_of,
)

_TITLES: Roles = {
    "item": ITEM,
    "title": (
        names_of("", "title pagetitle movietitle headline"),
        names_of("", "name itemname productname label"),
        names_of("", "description itemdescription productdescription"),
    ),
}

# A percent sign that no encoder wrote: it starts no escape, or would stand for a digit or an ASCII letter.
_PLAIN_PERCENT = re.compile(r"(?i)%(?![0-9a-f]{2})|%(?:3[0-9]|[46][1-9a-f]|[57][0-9a])")


def read_titles(source: Any) -> pd.DataFrame | None:
    """`item` and `title`, or None if there is no source. An item's first title counts."""
    if source is None:
        return None
    pieces = []
    for table in tables_of(source, _TITLES, None):
        found = columns_of(table, _TITLES, required=("item", "title"), positions=True)
        for _, columns in read_blocks(table, list(found.values())):
            check_float_ids(table, found["item"], columns[found["item"]])
            item = ids_of(table, columns[found["item"]])
            title = trimmed(ids_of(table, columns[found["title"]]))
            titled = ~(is_among(trimmed(item), NO_ITEM) | is_among(title, NO_ITEM))
            pieces.append({"item": item.filter(titled), "title": title.filter(titled)})
    return frame_of_pieces(pieces, ("item", "title")).drop_duplicates("item", ignore_index=True)


def readable(item: str) -> str:
    """An id as people write it. One that only looks escaped stays as it is.

    >>> [readable(item) for item in ("Z%C3%BCrich", "C%2B%2B", "100%", "70%30", "80%Beef")]
    ['Zürich', 'C++', '100%', '70%30', '80%Beef']
    """
    if "%" not in item or _PLAIN_PERCENT.search(item):
        return item
    try:
        return unquote(item, errors="strict")
    except UnicodeDecodeError:
        return item


def matched_titles(titles: pd.DataFrame | None, graph: BaseGraph) -> pd.DataFrame | None:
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
    """The name of each item that is not shown as its id."""
    names = labels_of(pd.Index(items, dtype="str"), titles)
    return {item: name for item, name in zip(items, names, strict=True) if name != item}


def labels_of(ids: pd.Index | pd.Series, titles: pd.DataFrame | None) -> list[str]:
    """Each item's name."""
    return [title or readable(item) for item, title in _with_titles(ids, titles)]


def short_labels_of(ids: pd.Index, titles: pd.DataFrame | None) -> list[str]:
    """Each item's name where room is short, as on a map."""
    return [title or readable(_end_of_url(item)) for item, title in _with_titles(ids, titles)]


def typed_ids(typed: Any, graph: BaseGraph) -> pa.Array:
    """The ids of items that a user asks about, who may type an id as it is shown: Zürich for Z%C3%BCrich."""
    items = graph.respelled(typed)
    is_unknown = locate(graph.ids, items) < 0
    if not is_unknown.any():
        return items
    nodes = locate(labels_of(graph.ids, None), items)
    is_a_name = is_unknown & (nodes >= 0)
    if not is_a_name.any():
        return items
    return pc.if_else(is_a_name, as_text(graph.ids[nodes]), as_text(items))


def _with_titles(ids: pd.Index, titles: pd.DataFrame | None) -> list[tuple[str, str]]:
    """Each id as text, and its title or nothing."""
    items = as_text(ids).to_pylist()
    if titles is None or not items:
        return [(item, "") for item in items]
    rows = locate(titles["item"], items)
    found = titles["title"].iloc[rows].where(rows >= 0, "")
    return list(zip(items, found, strict=True))


def _end_of_url(item: str) -> str:
    """A site's pages all start alike. An id that is no URL or path stays whole.

    >>> [_end_of_url(one) for one in ("https://a.example/news/big-story/", "/product/17", "/", "AC/DC")]
    ['big-story', 'product/17', '/', 'AC/DC']
    """
    if not re.match("/|https?://", item):
        return item
    steps = re.sub("^https?://", "", item).strip("/").split("/")
    says_little = re.fullmatch(r"\d+|index\.\w+", steps[-1])
    return "/".join(steps[-2:] if says_little else steps[-1:]) or item
