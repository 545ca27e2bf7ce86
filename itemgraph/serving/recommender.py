"""A setting's lists as tables, plain or full: what `recommend` gives and `explain` accounts for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.titles import typed_ids
from itemgraph.logs.ids import as_index, locate
from itemgraph.serving.candidates import sample_with, scored_candidates
from itemgraph.serving.full_lists import FullLists, Selection, full_lists, select, with_pins
from itemgraph.serving.limits import Setting
from itemgraph.serving.rules import Constraints, age_limit
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.lists import Lists, Origin


@dataclass(frozen=True, eq=False)
class Recommender:
    """Gives full lists if `is_full`, or else the engine's plain ones. The setting has been fitted."""

    constraints: Constraints
    setting: Setting
    is_full: bool = True

    @cached_property
    def full(self) -> FullLists:
        (made,) = full_lists(self.constraints, [self.setting])
        return made

    def selection_with(self, source: int) -> Selection:
        """How one source's full list is chosen, among those that it depends on."""
        limits = self.setting.limits
        asked = np.setdiff1d([source], self.constraints.inventory.unknown)
        sample = None if limits.join_all_lists else sample_with(self.constraints, asked, 0, limits.by_metric)
        return select(scored_candidates(self.constraints, self.setting, sample=sample), self.setting)

    def frame(self, items: Any = None) -> pd.DataFrame:
        """The lists of one id or several, or else all."""
        graph = self.constraints.evidence.graph
        if items is not None:
            items = typed_ids(items if pd.api.types.is_list_like(items) else [items], graph)
            _refuse_the_columns_name(items, graph)
        if not self.is_full:
            return self._plain_frame(None if items is None else pd.unique(graph.positions(items)))
        ids = None if items is None else as_index(items).unique()
        return lists_frame(self.full.lists, self.constraints.inventory, self.setting.engine.name, ids)

    def default_frame(self) -> pd.DataFrame | None:
        """The list for an unknown item, which only full lists have."""
        default = self.full.lists.default if self.is_full else None
        if default is None:
            return None
        frame = _frame(default, pd.RangeIndex(1), self.constraints.inventory, self.setting.engine.name)
        return frame.drop(columns="source")

    def _plain_frame(self, sources: np.ndarray | None) -> pd.DataFrame:
        """The engine's exact lists among what the rules allow. Only pins give them an `origin`."""
        constraints = self.constraints
        engine = self.setting.engine
        if not constraints.rules and age_limit(self.setting.max_age) is None:
            (lists,) = constraints.ranker.each([engine], sources)
            return lists.frame(constraints.evidence.graph)

        options = constraints.ranker.options
        has_pins = len(constraints.rules.pins) > 0
        if has_pins and (options.max_exposure or options.max_same_category is not None):
            raise ItemgraphError(
                f"A pin could break {named('max_exposure')} or {named('max_same_category')}. Leave those "
                f"out: {named('min_widening')} and {named('max_confirmation')} take pins into account."
            )
        ranker = constraints.ranker_among(constraints.allowed(self.setting.max_age))
        (lists,) = ranker.each([engine], sources)
        lists = with_pins(self._with_room_for_pins(lists, for_all=sources is None), constraints.pin_places)
        frame = lists_frame(lists, constraints.inventory, engine.name)
        return frame if has_pins else frame.drop(columns="origin")

    def _with_room_for_pins(self, lists: Lists, for_all: bool) -> Lists:
        """With k places in each row; and `for_all`, with a row for each pinned item outside the graph."""
        inventory = self.constraints.inventory
        pinned = np.flatnonzero(np.diff(self.constraints.pin_places.indptr))
        outsiders = pinned[(pinned >= inventory.nodes) & for_all]
        more_places = min(self.constraints.ranker.k, len(inventory)) - lists.targets.shape[1]
        padding = (0, len(outsiders)), (0, more_places)
        targets = np.pad(inventory.numbered(lists), padding, constant_values=-1)
        origins = np.full(targets.shape, Origin.ENGINE, np.int8)
        return Lists(
            np.append(lists.sources, outsiders), targets, np.pad(lists.scores, padding), origins=origins
        )


def _refuse_the_columns_name(items: pa.Array, graph: ItemGraph) -> None:
    """Any other unknown id gets the default list, which here would stand in for all the lists."""
    column = graph.log.get("columns", {}).get("item")
    if column in items.to_pylist():
        graph.positions([column])


def lists_frame(
    lists: Lists, inventory: Inventory, engine: str, items: pd.Index | None = None
) -> pd.DataFrame:
    """`source`, `target`, `rank`, `score` and `origin`, for all the sources or for these ids.

    An id that is not known gets the default list.
    """
    if items is None:
        return _frame(lists, inventory.ids.take(lists.sources), inventory, engine)
    ids = inventory.including(items).ids
    wanted = ids.take(pd.unique(locate(ids, items)))
    rows = np.searchsorted(lists.sources, inventory.numbers(wanted))  # The unknown number is past the last.
    return _frame(lists.with_default_row().rows(rows), wanted, inventory, engine)


def _frame(lists: Lists, source_ids: pd.Index, inventory: Inventory, engine: str) -> pd.DataFrame:
    assert lists.origins is not None
    filled = lists.targets >= 0
    names = pd.Index([engine, *(origin.name.lower() for origin in Origin if origin)])
    columns = {
        "source": source_ids.repeat(np.count_nonzero(filled, axis=1)),
        "target": inventory.ids.take(lists.targets[filled]),
        "rank": np.nonzero(filled)[1] + 1,
        "score": lists.scores[filled],
        "origin": names.take(lists.origins[filled]),
    }
    return pd.DataFrame(columns, copy=False)
