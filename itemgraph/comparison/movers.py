"""The items and categories whose share of the views differs most between two groups."""

from collections.abc import Mapping

import pandas as pd

from itemgraph.comparison.groups import Group
from itemgraph.comparison.results import Mover, Movers
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.titles import titles_of
from itemgraph.logs.ids import as_text, locate
from itemgraph.logs.log import Log

MOVERS_EACH_WAY = 5


def movers(
    group: Group,
    versus: Group,
    graph: ItemGraph,
    categories: pd.DataFrame | None,
    titles: pd.DataFrame | None,
) -> Movers:
    """A share of the views does not depend on a group's size, so these are of all its events.

    Items are spelled as in `graph`. `categories` take the place of the log's own.
    """
    items, own_categories = _shares(group.view(), graph, categories)
    versus_items, versus_categories = _shares(versus.view(), graph, categories)
    moved_items = _most_moved(items, versus_items)
    title_of = titles_of(list(moved_items.index), titles)
    moved_categories = _most_moved(own_categories, versus_categories)
    return Movers(group.name, versus.name, _rows(moved_items, title_of), _rows(moved_categories, {}))


def _shares(log: Log, graph: ItemGraph, categories: pd.DataFrame | None) -> tuple[pd.Series, pd.Series]:
    """Each item's share of the views, and each category's. An item is split evenly among its categories."""
    items = pd.Series(log.views / log.events, as_text(graph.respelled(log.ids)).to_pandas())
    table = log.item_categories if categories is None else categories
    if table is None:
        return items, items[:0]
    item = pd.Series(locate(log.ids, table["item"]), table["category"])
    item = item[item >= 0]
    parts = items.to_numpy()[item] / item.map(item.value_counts())
    return items, parts.groupby(level=0).sum()


def _most_moved(shares: pd.Series, versus_shares: pd.Series) -> pd.DataFrame:
    table = pd.concat({"share": shares, "versus_share": versus_shares}, axis=1).fillna(0)
    change = table["share"] - table["versus_share"]
    gains = change[change > 0].nlargest(MOVERS_EACH_WAY)
    losses = change[change < 0].nsmallest(MOVERS_EACH_WAY)[::-1]
    return table.loc[[*gains.index, *losses.index]]


def _rows(table: pd.DataFrame, title_of: Mapping[str, str]) -> list[Mover]:
    return [Mover(name, share, versus, title_of.get(name)) for name, share, versus in table.itertuples()]
