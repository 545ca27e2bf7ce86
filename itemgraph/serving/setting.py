"""What `tune` chooses, and what `recommend` is told: an engine, limits on bias and an age limit."""

from dataclasses import dataclass, replace
from typing import Any, Self

from itemgraph.serving.limits import Limits
from itemgraph.similarity.engines import Engine


@dataclass(frozen=True)
class Setting:
    """`max_age` is a duration as the option takes it, or None."""

    engine: Engine
    limits: Limits = Limits()
    max_age: Any = None

    def at(self, metric: str, limit: float | None) -> Self:
        """With another limit on this bias, or with none."""
        return replace(self, limits=self.limits.at(metric, limit))
