"""The `details` of an audit, as typed records."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Shares = list[float | None]


@dataclass(frozen=True)
class PopularityCurve:
    """Views at some ranks, and the share of all views down to each."""

    rank: list[int]
    views: list[int]
    cumulative_share: list[float]
    head_share: float


@dataclass(frozen=True)
class Exposure:
    """How many lists hold the item at some ranks, from the most recommended to the last that is."""

    rank: list[int]
    lists: list[int]


@dataclass(frozen=True)
class CategorySize:
    category: str
    items: int


@dataclass(frozen=True)
class LargestCategories:
    count: int
    largest: list[CategorySize]


@dataclass(frozen=True)
class ByCategory:
    """For each of the largest categories: two shares of its sources, and its share of all that is offered."""

    confirmation: Shares
    popularity_influence: Shares
    received: Shares


@dataclass(frozen=True)
class Overexposed:
    item: str
    share: float
    readers_share: float


@dataclass(frozen=True)
class Destinations:
    """Where an engine, or the readers, go.

    Attributes:
        deciles: the share that goes to each tenth of the items, from the most viewed.
        flows: from each of the largest categories, the share that goes to each of them, and to all others.
    """

    deciles: list[float] | None
    flows: list[Shares] | None = None
    by_category: ByCategory | None = None


@dataclass(frozen=True, kw_only=True)
class EngineDestinations(Destinations):
    exposure: Exposure
    overexposed: list[Overexposed]


@dataclass(frozen=True)
class ExampleTarget:
    item: str
    head: bool
    same_category: bool


@dataclass(frozen=True)
class Example:
    """A source item, and the start of each engine's list for it."""

    item: str
    rank: int
    views: int
    categories: list[str]
    lists: dict[str, list[ExampleTarget]]


@dataclass(frozen=True)
class Details:
    """At cut-off `k`, from the lists of so many `sources`. `titles` are those of the items named here."""

    k: int
    sources: int
    popularity: PopularityCurve
    categories: LargestCategories | None
    readers: Destinations
    engines: dict[str, EngineDestinations]
    examples: list[Example]
    titles: dict[str, str]


def rounded(values: np.ndarray) -> Any:
    """Rounded for JSON, with None where there is nothing to take a share of."""
    return np.where(np.isnan(values), np.array(None), np.round(values, 8)).tolist()
