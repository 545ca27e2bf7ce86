"""The values of a log's kept column, and how many events and users each of them has."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.words import first_few
from itemgraph.logs.ids import locate, plain_spelling
from itemgraph.logs.store.trails import Trails


@dataclass(frozen=True)
class KeptColumn:
    """A column that divides a log. A segment's number is its place in `values`, which are sorted."""

    name: str
    values: list[str]

    @classmethod
    def of(cls, name: str, cells: pa.Array) -> tuple[Self, np.ndarray]:
        """The column with these cells, and each cell's segment. Cells match as they do in `--where`."""
        plain = plain_spelling(cells)
        values = plain.unique().sort()
        return cls(name, values.to_pylist()), locate(values, plain).astype(np.int32)

    def numbers(self, values: tuple[object, ...]) -> frozenset[int]:
        numbers = locate(pa.array(self.values, pa.string()), plain_spelling([str(one) for one in values]))
        if (numbers < 0).any():
            absent = first_few([repr(one) for one, number in zip(values, numbers, strict=True) if number < 0])
            raise ItemgraphError(f"No event has {absent} in the column {self.name!r}.")
        return frozenset(numbers.tolist())

    def condition(self, segments: frozenset[int]) -> str | None:
        """The `--where` that keeps these segments, unless a comma or a quote in a value would spoil it."""
        values = [self.values[number] for number in sorted(segments)]
        is_plain = not set("".join(values)) & set(",'\"") and not set(self.name) & set("=!<>")
        return f"{self.name}={','.join(values)}" if values and is_plain else None


def segment_sizes(trails: Trails, segments: int) -> np.ndarray:
    """Each segment's events, and in a second row its users."""
    assert trails.segment is not None, "the log keeps a column"
    owner = np.cumsum(trails.user_start)
    # Most users stay in one segment, so few events are left to sort.
    enters = trails.user_start.copy()
    enters[1:] |= trails.segment[1:] != trails.segment[:-1]
    visits = np.sort(owner[enters] * segments + trails.segment[enters])
    visits = visits[np.diff(visits, prepend=-1) > 0]
    events = np.bincount(trails.segment, minlength=segments)
    return np.array([events, np.bincount(visits % segments, minlength=segments)])
