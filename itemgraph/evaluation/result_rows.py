"""The rows of a result's long tables: metrics, differences and overlaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from itemgraph.common.tables import frame_of
from itemgraph.evaluation.intervals import Estimate

_COLUMNS = ["engine", "k", "metric", "value", "low", "high", "reason", "as_seen"]


@dataclass(frozen=True)
class MetricRow:
    """One metric of one engine: its value and 95% interval, or the `reason` why it has no value.

    `as_seen` is the value when each source weighs its views. Only shares and their ratios have it.
    """

    engine: str
    k: int
    metric: str
    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    as_seen: float | None = None
    as_seen_low: float | None = None
    as_seen_high: float | None = None


@dataclass(frozen=True)
class Difference:
    """A metric of `engine` less that of `versus`, with its paired 95% interval.

    It is `clear` if it stands out even after allowing for the number of pairs compared on that metric.
    `p` does not allow for them.
    """

    engine: str
    versus: str
    k: int
    metric: str
    value: float
    low: float | None = None
    high: float | None = None
    clear: bool = False
    as_seen: float | None = None
    as_seen_low: float | None = None
    as_seen_high: float | None = None
    as_seen_clear: bool | None = None
    p: float | None = None
    as_seen_p: float | None = None

    @classmethod
    def of(cls, engine: str, versus: str, k: int, metric: str, gap: Estimate, comparisons: int) -> Self:
        low, high = gap.interval()
        return cls(engine, versus, k, metric, gap.value, low, high, gap.is_clear(comparisons), p=gap.p)

    def with_as_seen(self, gap: Estimate, comparisons: int) -> Self:
        low, high = gap.interval()
        seen = replace(self, as_seen=gap.value, as_seen_low=low, as_seen_high=high)
        return replace(seen, as_seen_clear=gap.is_clear(comparisons), as_seen_p=gap.p)

    def is_clear(self, by_views: bool) -> bool:
        """With `by_views`, a share is judged as readers meet it."""
        return self.as_seen_clear if by_views and self.as_seen_clear is not None else self.clear


@dataclass(frozen=True)
class Overlap:
    """The Jaccard index of two engines' lists, averaged over the sources that have a list from either."""

    engine: str
    versus: str
    k: int
    value: float
    as_seen: float


def metrics_frame(rows: Sequence[MetricRow]) -> pd.DataFrame:
    frame = pd.DataFrame([vars(row) for row in rows], columns=_COLUMNS)
    return frame.astype({"value": float, "low": float, "high": float, "reason": "string", "as_seen": float})


def differences_frame(rows: Sequence[Difference]) -> pd.DataFrame:
    frame = frame_of(Difference, rows)
    figures = ["value", "low", "high", "p", "as_seen", "as_seen_low", "as_seen_high", "as_seen_p"]
    return frame.astype(dict.fromkeys(figures, float) | {"clear": bool, "as_seen_clear": "boolean"})
