"""Limits on bias, how biased some lists are, and the setting that `tune` chooses."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

from itemgraph.serving.options import LimitOptions
from itemgraph.similarity.engines import Engine

POPULARITY = "popularity_influence"
CONFIRMATION = "confirmation"
WIDENING = "widening"
CROWDING = "crowding"

# Each bias by the name that `--bias` takes, and the option that limits it.
BIASES = {"crowding": CROWDING, "popularity": POPULARITY, "confirmation": CONFIRMATION, "widening": WIDENING}
OPTION_OF = {
    POPULARITY: "max_popularity",
    CONFIRMATION: "max_confirmation",
    WIDENING: "min_widening",
    CROWDING: "max_crowding",
}

ROUNDING = 1e-12


@dataclass(frozen=True)
class Bias:
    """A share's plain name has each source weigh 1; `as_seen` has it weigh its views. None is undefined."""

    popularity_influence: float | None
    popularity_influence_as_seen: float | None
    confirmation: float | None
    confirmation_as_seen: float | None
    widening: float | None

    def knows(self, metric: str) -> bool:
        """Crowding cannot be told from the lists alone."""
        return metric != CROWDING

    def worst(self, metric: str, weight: str | None) -> float | None:
        """A metric under this weighting, or under the less favourable of the two."""
        if metric == WIDENING:
            return self.widening
        by_weight = {"items": getattr(self, metric), "traffic": getattr(self, f"{metric}_as_seen")}
        values = [by_weight[one] for one in weightings(weight)]
        return None if None in values else max(values)


@dataclass(frozen=True)
class Limits:
    """`weight` is the one weighting under which they must hold, or None for both."""

    max_popularity: float | None = None
    max_confirmation: float | None = None
    min_widening: float | None = None
    weight: str | None = None
    max_crowding: float | None = None

    @classmethod
    def of(cls, options: LimitOptions) -> Limits:
        return cls(
            options.max_popularity,
            options.max_confirmation,
            options.min_widening,
            options.weight,
            options.max_crowding,
        )

    @property
    def by_metric(self) -> dict[str, float]:
        limits = {metric: getattr(self, option) for metric, option in OPTION_OF.items()}
        return {metric: limit for metric, limit in limits.items() if limit is not None}

    @property
    def on_shares(self) -> bool:
        return self.max_popularity is not None or self.max_confirmation is not None

    @property
    def join_all_lists(self) -> bool:
        """Whether each list depends on all others. Under a limit on crowding it depends on just a few."""
        return self.on_shares or self.min_widening is not None

    def at(self, metric: str, limit: float | None) -> Limits:
        return replace(self, **{OPTION_OF[metric]: limit})  # type: ignore[arg-type]

    def missed(self, bias: Bias) -> dict[str, float]:
        """How far each limit is missed, for those that are. An undefined metric misses by 1."""
        misses = {}
        for metric, limit in self.by_metric.items():
            if not bias.knows(metric):
                continue
            value = bias.worst(metric, self.weight)
            if value is None:
                misses[metric] = 1.0
            else:
                misses[metric] = limit - value if metric == WIDENING else value - limit
        return {metric: miss for metric, miss in misses.items() if miss > ROUNDING}

    def shortfall(self, bias: Bias) -> float:
        return sum(self.missed(bias).values())

    def hold_for(self, bias: Bias) -> bool:
        return not self.missed(bias)


def least_biased(metric: str) -> float:
    """The value of a bias at its least, or for crowding at that of readers. No aim goes further."""
    return 1.0 if metric in (WIDENING, CROWDING) else 0.0


def weightings(weight: str | None) -> tuple[str, ...]:
    return ("items", "traffic") if weight is None else (weight,)


@dataclass(frozen=True)
class CrowdingPrice:
    """What keeps a limit on crowding. It is found on clicks, since only those can tell crowding.

    Attributes:
        price: a target's chance of a click is lowered by this, times its share of all the places.
        new_page_share: of the clicks, those from pages that are too new to have a list of their own.
    """

    price: float
    new_page_share: float


@dataclass(frozen=True)
class Setting:
    """`max_age` is a duration as the option takes it, or None."""

    engine: Engine
    limits: Limits = Limits()
    max_age: Any = None
    crowding: CrowdingPrice | None = None

    def at(self, metric: str, limit: float | None) -> Self:
        """With another limit on this bias, or with none."""
        return replace(self, limits=self.limits.at(metric, limit))
