"""Plain lists or full ones, as asked: what `recommend` gives and `explain` accounts for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from itemgraph.common.progress import notes
from itemgraph.logs.ids import as_index
from itemgraph.serving.full_lists import FullLists, Menus
from itemgraph.serving.limits import OPTION_OF
from itemgraph.serving.list_table import ListTable
from itemgraph.serving.plain_lists import plain_lists
from itemgraph.serving.setting import Setting
from itemgraph.serving.supply import Supply


@dataclass(frozen=True, eq=False)
class Listing:
    """A setting's lists under the rules: full ones if `is_full`, or else the engine's plain ones."""

    supply: Supply
    setting: Setting
    is_full: bool

    def frame(self, items: Any = None) -> pd.DataFrame:
        """The lists of one id or several, or else all."""
        graph = self.supply.evidence.graph
        if not self.is_full:
            sources = None if items is None else pd.unique(graph.positions(items))
            return plain_lists(self.supply, self.fitted, sources)
        if items is None:
            return self._table.frame()
        ids = graph.respelled(items if pd.api.types.is_list_like(items) else [items])
        return self._table.frame(as_index(ids).unique())

    def default_frame(self) -> pd.DataFrame | None:
        """The list for an unknown item, which only full lists have."""
        return self._table.default_frame() if self.is_full else None

    @cached_property
    def fitted(self) -> Setting:
        return replace(self.setting, engine=self.setting.engine.fitted(self.supply.evidence))

    @cached_property
    def full_lists(self) -> FullLists:
        """Prices depend on every list, so all are made."""
        limits = self.setting.limits
        lists = Menus.of(self.supply, self.fitted).priced(limits)
        for metric in limits.missed(lists.bias):
            flag = OPTION_OF[metric].replace("_", "-")
            notes.warning(f"No lists keep --{flag} beside the other limits and rules. These are the nearest.")
        return lists

    @cached_property
    def _table(self) -> ListTable:
        return self.full_lists.table()
