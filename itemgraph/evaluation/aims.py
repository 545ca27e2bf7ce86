"""What a user wants of lists, and which of several trials serves that best."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from itemgraph.evaluation.options import AimOptions

Figures = Mapping[str, float | None]

DEFAULT_LOSS = 0.1
BIASES = {"popularity": "popularity_influence", "confirmation": "confirmation", "widening": "widening"}


@dataclass(frozen=True)
class Aim:
    """The most hits within the `limits`; or, with a `loss`, the least `bias` within them and that loss."""

    limits: dict[str, float]
    loss: float | None
    bias: str

    @classmethod
    def of(cls, options: AimOptions) -> Aim:
        given = options.max_popularity, options.max_confirmation, options.min_widening
        limits = {name: one for name, one in zip(BIASES.values(), given, strict=True) if one is not None}
        by_default = options.max_loss is None and (not limits or options.bias is not None)
        return cls(
            limits, DEFAULT_LOSS if by_default else options.max_loss, BIASES[options.bias or "popularity"]
        )

    @property
    def metrics(self) -> set[str]:
        return {*self.limits, *([] if self.loss is None else [self.bias])}

    def shortfall(self, figures: Figures, among: set[str] | None = None) -> float:
        """How far the limits are missed, all or `among` some."""
        return sum(
            max(0, _badness(name, figures[name]) - _badness(name, limit))
            for name, limit in self.limits.items()
            if among is None or name in among
        )

    def excess_loss(self, figures: Figures, best_hit_rate: float) -> float:
        return (
            0 if self.loss is None else max(0, (1 - self.loss) * best_hit_rate - (figures["hit_rate"] or 0))
        )

    def choose(self, trials: Sequence[Figures], best_hit_rate: float) -> tuple[int, bool]:
        """The position of the best trial, or else of the nearest; and whether it meets the aim."""
        orders = [
            (
                self.shortfall(one) + self.excess_loss(one, best_hit_rate),
                0 if self.loss is None else _badness(self.bias, one[self.bias]),
                -(one["hit_rate"] or 0),
            )
            for one in trials
        ]
        return orders.index(min(orders)), min(orders)[0] == 0


def _badness(metric: str, value: float | None) -> float:
    """Lower is better, and undefined is worse than any value."""
    return 2 if value is None else round(1 - value if metric == "widening" else value, 12)
