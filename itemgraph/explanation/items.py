"""The facts about an item that an explanation gives."""

from dataclasses import dataclass

import pandas as pd

from itemgraph.explanation.results import Item
from itemgraph.graph.event_counts import NEVER_VIEWED
from itemgraph.graph.titles import titles_of
from itemgraph.logs.ids import as_text
from itemgraph.serving.rules import Constraints


@dataclass(frozen=True, eq=False)
class ItemFacts:
    constraints: Constraints
    titles: pd.DataFrame | None

    def of_number(self, number: int) -> Item:
        return self._item(number, self.constraints.inventory.ids[[number]])

    def of_id(self, one_id: pd.Index) -> Item:
        """An unknown item keeps the id as it was given."""
        inventory = self.constraints.inventory
        number = int(inventory.numbers(one_id)[0])
        return self._item(number, one_id) if number == inventory.unknown else self.of_number(number)

    def shared_categories(self, one: int, other: int) -> list[str]:
        inventory = self.constraints.inventory
        member = inventory.member
        shared = member[[one]].multiply(member[[other]]).nonzero()[1]
        return inventory.categories.names.take(shared).tolist()

    def _item(self, number: int, one_id: pd.Index) -> Item:
        inventory = self.constraints.inventory
        text = as_text(one_id)[0].as_py()
        return Item(
            id=text,
            title=titles_of([text], self.titles).get(text),
            views=int(inventory.views[number]),
            neighbours=int(inventory.graph.degrees[number]) if number < inventory.nodes else 0,
            is_popular=bool(inventory.popular[number]),
            last_view=self._last_view(number),
        )

    def _last_view(self, number: int) -> str | None:
        log = self.constraints.evidence.log
        if log is None or log.clock is None:
            return None
        tick = self.constraints.activity.last[number]
        return None if tick == NEVER_VIEWED else log.clock.show(tick)
