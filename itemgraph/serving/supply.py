"""What could be listed: the rules, applied to the items of one log or of its past."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from itemgraph.common.errors import named
from itemgraph.logs.time.clock import require_dates
from itemgraph.logs.time.durations import DAY
from itemgraph.serving.rules import Rules, age_limit
from itemgraph.similarity.activity import NEVER_VIEWED, Activity
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.learned.features import Signals
from itemgraph.similarity.ranking import Ranker


@dataclass(frozen=True, eq=False)
class Supply:
    """`ranker` has the evidence, k and the options. Masks and matrices are in the inventory's numbers."""

    ranker: Ranker
    rules: Rules

    @property
    def evidence(self) -> Evidence:
        return self.ranker.evidence

    def as_of(self, past: Evidence) -> Supply:
        """The supply at an earlier moment of the log.

        Blocks and pins are policy, and hold then too. What is available is known for today alone: an item
        that has sold out since was there to be clicked, and to know which items last is to see the future.
        """
        return Supply(replace(self.ranker, evidence=past), replace(self.rules, available=None))

    @cached_property
    def inventory(self) -> Inventory:
        """The log's items, and those that are available though nobody has viewed them."""
        return self.rules.with_new_items(Inventory.of(self.evidence))

    @cached_property
    def activity(self) -> Activity:
        return self.inventory.activity(self.evidence)

    @cached_property
    def signals(self) -> Signals:
        return Signals.of(self.evidence, self.inventory)

    @cached_property
    def pin_places(self) -> sparse.csr_array:
        """Items x items, with each pin's place."""
        return self.rules.pin_places(self.inventory)

    @cached_property
    def blocked(self) -> sparse.csr_array:
        """Items x items, with an entry for each pair that the rules block, or `new_links_only` does."""
        by_rules = self.rules.blocked_pairs(self.inventory)
        if not self.ranker.options.new_links_only:
            return by_rules
        links = self.inventory.square(self.evidence.graph.weights).sign()
        pinned_links = links.multiply(self.pin_places.sign())
        return by_rules + links - pinned_links

    def fresh(self, max_age: Any) -> np.ndarray:
        """The mask of the items viewed so lately before the log's end. One that was never viewed is new."""
        longest = age_limit(max_age)
        if longest is None:
            return np.ones(len(self.inventory), bool)
        require_dates(self.evidence.required_log.clock, named("max_age", max_age))
        last_view = self.activity.last
        end = self.activity.end(span=max(longest, DAY))
        oldest = max(end - longest, NEVER_VIEWED)
        return (last_view >= oldest) | (last_view == NEVER_VIEWED)

    def allowed(self, max_age: Any) -> np.ndarray:
        """The mask of the items that may be listed."""
        return self._allowed_at_any_age & self.fresh(max_age)

    def ranker_among(self, allowed: np.ndarray) -> Ranker:
        """The ranker, kept to these items and away from the blocked pairs."""
        blocked = self.rules.blocked_pairs(self.inventory)[: self.inventory.nodes]
        return replace(
            self.ranker,
            allowed=lambda ids: allowed[self.inventory.numbers(ids)],
            blocked=blocked if blocked.nnz else None,
        )

    @cached_property
    def _allowed_at_any_age(self) -> np.ndarray:
        return self.rules.allowed_items(self.inventory)
