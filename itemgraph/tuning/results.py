"""What `tune` finds, as typed records. `common.tables.as_json` turns them into report.json."""

from dataclasses import dataclass
from typing import Any

from itemgraph.evaluation.results import Accuracy, ScoredRun
from itemgraph.serving.limits import CROWDING, Bias

CHOSEN = "chosen"  # Stands for the best setting, among the engines of a result.
UNLIMITED = "unlimited"  # The same without its limits on bias.


@dataclass(frozen=True)
class _Tried:
    engine: str
    max_popularity: float | None
    max_confirmation: float | None
    min_widening: float | None
    max_crowding: float | None
    max_age: str | None
    hit_rate: float
    crowding: float | None
    crowding_price: float


@dataclass(frozen=True)
class Trial(Bias, _Tried):
    """A setting on the validation span. Widening is None where only a sample of sources was priced.

    `max_crowding` is the tightest limit that it keeps at its `crowding_price`.
    """

    def knows(self, metric: str) -> bool:
        return True

    def worst(self, metric: str, weight: str | None) -> float | None:
        return self.max_crowding if metric == CROWDING else super().worst(metric, weight)


@dataclass(frozen=True)
class Cost:
    """The share of the hits that limits lose, with its paired 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class AimRecord:
    """`limits` are by metric. `weight` is the one weighting under which they hold, or None for both."""

    limits: dict[str, float]
    loss: float | None
    bias: str
    weight: str | None


@dataclass(frozen=True, kw_only=True)
class Validation(Accuracy):
    """The span that settings were chosen on.

    Attributes:
        best_hit_rate: of any engine, with no limit.
        chosen: the position in `trials` of the setting that was chosen.
        frontiers: for each bias, the positions in `trials` of the same setting at other limits on it.
            The first has none.
        costs: for each of those, against that first one. None where the hits are too few to tell.
    """

    best_hit_rate: float
    chosen: int
    frontiers: dict[str, list[int]]
    costs: dict[str, list[Cost | None]]


@dataclass(frozen=True)
class Shipped(Bias):
    """The lists that are written. Their bias is over the graph's nodes, as an audit of them finds it.

    Attributes:
        crowding: under a limit on it, what the setting gave on the log's last fifth, which set its price.
        origins: how many places came from where.
        filled_as_seen: the share of the places that readers meet which hold what is merely trending.
        concentration: the share of those places that the k most listed items fill.
        items: how many have a list, and of those how many have a `short` one, or are `never_viewed`.
        allowed: how many items may be recommended.
    """

    setting: dict[str, Any]
    crowding: float | None
    origins: dict[str, int]
    filled_as_seen: float
    concentration: float
    items: int
    short: int
    never_viewed: int
    allowed: int


@dataclass(frozen=True)
class Change(Bias):
    """Live lists on the whole log, and how many of the new lists' `places` hold a target that they lack."""

    places: int
    changed: int
    changed_as_seen: float


@dataclass(frozen=True, kw_only=True)
class Tuning(ScoredRun):
    """All that `tune` found. Its `metrics` are from the test span.

    Attributes:
        turns_over: whether items turn over, as seen before the test span.
        chosen: the keywords of `recommend` that give the lists.
        met: whether the aim was met on the validation span, and the written lists keep its limits.
        lists_until: the moment before which the log ended, if it has times. Later clicks can test the lists.
        cost: that of the limits on the test span. None without limits, or where the hits are too few to tell.
        crowding_when_fresh: that of the chosen lists in the first 24th of the time for which they are served.
        clicks_to_unavailable: the share of the later clicks that went to items that are not available now.
        rules_prevent_aim: whether the written lists miss limits that they could keep without the rules.
        reliance: what `learned` relies on, by topic; None for another engine, or where it fell back.
    """

    aim: AimRecord
    turns_over: bool
    chosen: dict[str, Any]
    lists_until: str | None
    cost: Cost | None
    crowding_when_fresh: float | None
    met: bool
    met_on_validation: bool
    limits_hold_on_test: bool
    clicks_to_unavailable: float
    rules_prevent_aim: bool
    refitted: Shipped
    validation: Validation
    trials: list[Trial]
    live: dict[str, Change]
    reliance: dict[str, float] | None
