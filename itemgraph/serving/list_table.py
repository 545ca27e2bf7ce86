"""Lists for any item, in which each entry says where it came from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.logs.ids import locate
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.lists import Lists


class Origin(IntEnum):
    ENGINE = 0
    CATEGORY = 1  # Trending in a category of the source.
    TRENDING = 2
    WIDENING = 3
    PIN = 4


@dataclass(frozen=True, eq=False)
class ListTable:
    """A row of targets, scores and origins for each source. Items are the inventory's; -1 is none."""

    inventory: Inventory
    engine_name: str
    sources: np.ndarray
    targets: np.ndarray
    scores: np.ndarray
    origins: np.ndarray

    def with_pins(self, places: sparse.csr_array, only_listed: bool = False) -> ListTable:
        """With each pin at its place, or at the end of a list that is shorter than that.

        With `only_listed`, pins are moved but not added.
        """
        if not places.nnz:
            return self
        table = replace(
            self, targets=self.targets.copy(), scores=self.scores.copy(), origins=self.origins.copy()
        )
        pins = places[self.sources]
        for row in np.flatnonzero(np.diff(pins.indptr)).tolist():
            own = slice(pins.indptr[row], pins.indptr[row + 1])
            place_of = dict(zip(pins.indices[own].tolist(), pins.data[own].tolist(), strict=True))
            table._pin(row, place_of, only_listed)
        return table

    def _pin(self, row: int, place_of: dict[int, int], only_listed: bool) -> None:
        entries = list(zip(self.targets[row], self.scores[row], self.origins[row], strict=True))
        score_of = {target: score for target, score, _ in entries}
        entries = [entry for entry in entries if entry[0] >= 0 and entry[0] not in place_of]
        for target in sorted(place_of, key=place_of.__getitem__):
            if target in score_of or not only_listed:
                entries.insert(place_of[target] - 1, (target, score_of.get(target, 0), Origin.PIN))
        for place, (target, score, origin) in enumerate(entries[: self.targets.shape[1]]):
            self.targets[row, place] = target
            self.scores[row, place] = score
            self.origins[row, place] = origin

    def of_nodes(self) -> Lists:
        """The nodes' lists and the default list, as the evaluator and the backtest take them."""
        outsiders = self.inventory.outsiders.ids
        last = self.sources == self.inventory.unknown
        default = Lists(np.array([-1]), self.targets[last], self.scores[last], outsiders=outsiders)
        rows = self.sources < self.inventory.nodes
        return Lists(
            self.sources[rows],
            self.targets[rows],
            self.scores[rows],
            outsiders=outsiders,
            default=default if last.any() else None,
        )

    def frame(self, items: pd.Index | None = None) -> pd.DataFrame:
        """`source`, `target`, `rank`, `score` and `origin`, for all known sources or for these ids.

        An id that is not known gets the default list.
        """
        if items is None:
            rows = np.flatnonzero(self.sources != self.inventory.unknown)
            return self._frame(rows, self.inventory.ids.take(self.sources[rows]))
        ids = self.inventory.including(items).ids
        wanted = pd.unique(locate(ids, items))
        rows = np.searchsorted(self.sources, self.inventory.numbers(ids.take(wanted)))
        return self._frame(rows, ids.take(wanted))

    def default_frame(self) -> pd.DataFrame:
        """The list for any item that is not known: `target`, `rank`, `score` and `origin`."""
        rows = np.flatnonzero(self.sources == self.inventory.unknown)
        return self._frame(rows, pd.RangeIndex(len(rows))).drop(columns="source")

    def _frame(self, rows: np.ndarray, source_ids: pd.Index) -> pd.DataFrame:
        targets = self.targets[rows]
        filled = targets >= 0
        names = pd.Index([self.engine_name, *(origin.name.lower() for origin in Origin if origin)])
        columns = {
            "source": source_ids.repeat(np.count_nonzero(filled, axis=1)),
            "target": self.inventory.ids.take(targets[filled]),
            "rank": np.nonzero(filled)[1] + 1,
            "score": self.scores[rows][filled],
            "origin": names.take(self.origins[rows][filled]),
        }
        return pd.DataFrame(columns, copy=False)
