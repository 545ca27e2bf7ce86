"""What an experiment finds, as typed records. `common.tables.as_json` turns them into report.json."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class MeanOverWorlds:
    """A mean over the worlds, its standard error and its 95% interval; or the `reason` why there is none."""

    value: float | None
    error: float | None
    low: float | None
    high: float | None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """The `MeanOverWorlds` of one metric of one run, after so many steps."""

    recommender: str
    training: str
    weighted: bool
    metric: str
    step: int
    value: float | None
    error: float | None
    low: float | None
    high: float | None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class JudgedClaim:
    """One case of a claim, and the `MeanOverWorlds` of its effect.

    Attributes:
        claimed: "above 0" or "below 0".
        verdict: "holds", "reversed" or "unclear".
    """

    study: str
    claim: str
    case: str
    claimed: str
    value: float | None
    error: float | None
    low: float | None
    high: float | None
    reason: str | None = None
    verdict: str


@dataclass(frozen=True)
class Samples:
    """What figures 2 and 8 draw. They are samples, so that a report stays small.

    Attributes:
        utility_matrix: the first world's first users, by its first items.
        users: for each recommender, some users' utility and homogenisation, both less ideal's.
    """

    utility_matrix: list[list[float]] | None = None
    users: dict[str, list[list[float]]] | None = None


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """All that an experiment found. `first_training` is a step, for each kind of training."""

    format: int
    version: str
    command: str
    settings: dict[str, Any]
    studies: list[str]
    first_training: dict[str, int]
    claims: list[JudgedClaim]
    metrics: list[CurvePoint]
    samples: Samples

    def curves(
        self, metric: str, training: str = "repeated", weighted: bool = False
    ) -> dict[str, list[CurvePoint]]:
        """Each recommender's points of one metric, in order of step."""
        curves: dict[str, list[CurvePoint]] = {}
        for point in self.metrics:
            if (point.metric, point.training, point.weighted) == (metric, training, weighted):
                curves.setdefault(point.recommender, []).append(point)
        return curves
