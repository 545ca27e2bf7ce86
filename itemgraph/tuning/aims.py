"""What `tune` aims at: the most hits within limits on bias, or the least bias for a loss of hits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from itemgraph.serving.limits import BIASES, Limits
from itemgraph.tuning.options import AimOptions

DEFAULT_LOSS = 0.1
HALVINGS = 7


@dataclass(frozen=True)
class Aim:
    """The most hits within the `limits`; or, with a `loss`, the least `bias` within them and that loss."""

    limits: Limits
    loss: float | None
    bias: str

    @classmethod
    def of(cls, options: AimOptions, turns_over: bool) -> Aim:
        """Where items turn over, no hits are spent unasked.

        Popularity goes by all the log's views. There it mostly marks items whose day is past, so a limit on
        it says little about how far readers are herded to the same few new ones.
        """
        limits = Limits.of(options)
        loss = options.max_loss
        spends_by_default = not limits.by_metric and not turns_over
        if loss is None and (options.bias is not None or spends_by_default):
            loss = DEFAULT_LOSS
        return cls(limits, loss, BIASES[options.bias or "popularity"])

    @property
    def metrics(self) -> list[str]:
        """The biases that the aim is about."""
        metrics = list(self.limits.by_metric)
        if self.loss is not None and self.bias not in metrics:
            metrics.append(self.bias)
        return metrics


def tightest_limit(will_do: Callable[[float], bool], loose: float, tight: float) -> float | None:
    """Halve the way between a limit that will do and one that will not. None if no tighter one did.

    >>> tightest_limit(lambda limit: limit >= 0.25, 1, 0)
    0.25
    """
    best = None
    for _ in range(HALVINGS):
        middle = (loose + tight) / 2
        if will_do(round(middle, 3)):
            best = round(middle, 3)
            loose = middle
        else:
            tight = middle
    return best
