"""The catalogue's rules, and the constraints that they put on the lists of one log or of its past."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.errors import named
from itemgraph.evaluation.options import NEVER
from itemgraph.graph.event_counts import NEVER_VIEWED
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import as_text, locate
from itemgraph.logs.side_tables.rule_tables import read_available, read_blocked, read_pins
from itemgraph.logs.time.clock import require_dates
from itemgraph.logs.time.durations import DAY, duration
from itemgraph.serving.options import RuleOptions
from itemgraph.similarity.activity import Activity
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.ranking import Ranker

# Made once, since that takes longer than all the lists of a small graph.
_NO_PAIRS = pd.DataFrame({"source": [], "target": []}, dtype="str")
_NO_PINS = _NO_PAIRS.assign(place=0)


@dataclass(frozen=True, eq=False)
class Rules:
    """The tables, with ids as text. `Rules()` are none.

    Attributes:
        available: `item` and `category`, or None where every item is available.
        blocked: `source` and `target`. An empty source stands for every source.
        pins: `source`, `target` and `place`.
    """

    available: pd.DataFrame | None = None
    blocked: pd.DataFrame = field(default_factory=lambda: _NO_PAIRS)
    pins: pd.DataFrame = field(default_factory=lambda: _NO_PINS)

    @classmethod
    def read(cls, options: RuleOptions) -> Rules:
        age_limit(options.max_age)  # A mistyped age is refused before the log is read.
        return cls(
            None if options.available is None else read_available(options.available),
            _NO_PAIRS if options.block is None else read_blocked(options.block),
            _NO_PINS if options.pin is None else read_pins(options.pin),
        )

    def __bool__(self) -> bool:
        return self.available is not None or len(self.blocked) > 0 or len(self.pins) > 0

    @property
    def stock(self) -> Callable[[pd.Index], np.ndarray] | None:
        """From ids to the mask of those that are available. None where all are."""
        available = self.available
        return None if available is None else lambda ids: locate(available["item"], ids) >= 0

    def applied_to(self, lists: pd.DataFrame, graph: ItemGraph) -> pd.DataFrame:
        """Lists made elsewhere, without the rows that stock and blocks forbid."""
        if not self:
            return lists
        target = as_text(graph.respelled(lists["target"])).to_pandas()
        source = lists["source"].astype(object).where(lists["source"].notna(), "")
        source = as_text(graph.respelled(source)).to_pandas()
        blocked = pd.MultiIndex.from_frame(self.blocked[["source", "target"]])
        is_blocked = pd.MultiIndex.from_arrays([source, target]).isin(blocked)
        is_blocked |= target.isin(self._blocked_everywhere).to_numpy()
        return lists[~is_blocked & (self.stock(pd.Index(target)) if self.stock else True)]

    def with_new_items(self, inventory: Inventory) -> Inventory:
        """The inventory, with the available items that it lacks, and their categories."""
        if self.available is None:
            return inventory
        ids = pd.Index(self.available["item"].unique())
        categories = self.available[self.available["category"] != ""]
        return inventory.including(ids, categories if len(categories) else None)

    def allowed_items(self, inventory: Inventory) -> np.ndarray:
        """The mask of the items that are available, and are not blocked everywhere."""
        allowed = self.available_items(inventory) & ~self.blocked_items(inventory)
        allowed[inventory.unknown] = False
        return allowed

    def available_items(self, inventory: Inventory) -> np.ndarray:
        """The mask of the items that are available."""
        if self.available is None:
            return np.ones(len(inventory), bool)
        return _mask(self.available["item"], inventory)

    def blocked_items(self, inventory: Inventory) -> np.ndarray:
        """The mask of the items that are blocked everywhere."""
        return _mask(self._blocked_everywhere, inventory)

    @cached_property
    def _blocked_everywhere(self) -> pd.Series:
        return self.blocked["target"][self.blocked["source"] == ""]

    @cached_property
    def _blocked_pairs(self) -> pd.DataFrame:
        return self.blocked[self.blocked["source"] != ""]

    def blocked_pairs(self, inventory: Inventory) -> sparse.csr_array:
        """Items x items, with 1 for each blocked pair."""
        pairs = self._blocked_pairs
        return _matrix(pairs, np.ones(len(pairs), np.int32), inventory).sign()

    def pin_places(self, inventory: Inventory) -> sparse.csr_array:
        """Items x items, with each pin's place."""
        return _matrix(self.pins, self.pins["place"].to_numpy(np.int32), inventory)


def age_limit(max_age: Any) -> int | None:
    """Nanoseconds, or None for no limit."""
    return None if max_age in (None, NEVER) else duration(max_age, named("max_age"))


def _mask(ids: pd.Series, inventory: Inventory) -> np.ndarray:
    mask = np.zeros(len(inventory), bool)
    mask[inventory.numbers(ids)] = True
    return mask


def _matrix(pairs: pd.DataFrame, values: np.ndarray, inventory: Inventory) -> sparse.csr_array:
    if not len(pairs):
        return sparse.csr_array((len(inventory), len(inventory)), dtype=values.dtype)
    source = inventory.numbers(pairs["source"])
    target = inventory.numbers(pairs["target"])
    known = (source != inventory.unknown) & (target != inventory.unknown)
    return sparse.csr_array((values[known], (source[known], target[known])), (len(inventory), len(inventory)))


@dataclass(frozen=True, eq=False)
class Constraints:
    """`ranker` has the evidence, k and the options. Masks and matrices are in the inventory's numbers."""

    ranker: Ranker
    rules: Rules
    is_past: bool = False

    @property
    def evidence(self) -> Evidence:
        return self.ranker.evidence

    def as_of(self, past: Evidence) -> Constraints:
        """The same rules at an earlier moment of the log, which knows nothing of the items to come."""
        return Constraints(replace(self.ranker, evidence=past), self.rules, is_past=True)

    @cached_property
    def inventory(self) -> Inventory:
        """The log's items, and those that are available though nobody has viewed them."""
        known = self.evidence.inventory
        return known if self.is_past else self.rules.with_new_items(known)

    @cached_property
    def activity(self) -> Activity:
        return self.evidence.activity.padded(len(self.inventory))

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
        require_dates(self.evidence.history.log.clock, named("max_age", max_age))
        last_view = self.activity.last
        end = self.activity.end(span=max(longest, DAY))
        oldest = max(end - longest, NEVER_VIEWED)
        return (last_view >= oldest) | (last_view == NEVER_VIEWED)

    def allowed(self, max_age: Any) -> np.ndarray:
        """The mask of the items that may be listed."""
        return self._allowed_at_any_age & self.fresh(max_age)

    def ranker_among(self, allowed: np.ndarray) -> Ranker:
        """The ranker, kept to these items and away from the blocked pairs."""
        if not self.rules and allowed[:-1].all():
            return self.ranker
        of_log = self.evidence.inventory  # An engine has no column for an item that nobody has viewed.
        blocked = self.rules.blocked_pairs(self.inventory)[: of_log.nodes, : of_log.unknown]
        return replace(
            self.ranker,
            allowed=lambda ids: allowed[self.inventory.numbers(ids)],
            blocked=blocked if blocked.nnz else None,
        )

    @cached_property
    def _allowed_at_any_age(self) -> np.ndarray:
        return self.rules.allowed_items(self.inventory)
