"""The options of `compare`."""

import datetime
import os
from dataclasses import dataclass
from typing import Any

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import Options, option
from itemgraph.evaluation.options import MetricOptions

# A group with less is too small to judge.
LEAST_TRANSITIONS = 300
LEAST_USERS = 30


@dataclass(frozen=True, kw_only=True)
class GroupOptions(Options):
    """What to compare. Exactly one must be given."""

    by: str | None = option(None, str, "Each value of this column against the rest.", metavar="COLUMN")
    every: Any = option(None, str, "Periods of this length, such as 7d or 1month.", metavar="DURATION")
    at: Any = option(None, str, "After this time against before it.", metavar="TIME")
    against: tuple[Any, ...] = option(
        (),
        os.PathLike,
        "This log against the first. Repeat it for several files.",
        many=True,
        metavar="SOURCE",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.every, datetime.timedelta):
            object.__setattr__(self, "every", f"{self.every.total_seconds():f}s")
        if len(self.changed()) != 1:
            raise ItemgraphError(
                f"Say what to compare, with just one of {named('by')}, {named('every')}, {named('at')} and "
                f"{named('against')}."
            )

    @property
    def kind(self) -> str:
        """The name of the option that was given."""
        return next(iter(self.changed()))


@dataclass(frozen=True, kw_only=True)
class CompareOptions(MetricOptions):
    weight: Any = option(
        None,
        str,
        "Judge shares only with each source item weighing 1, or its views.  [default: both]",
        choices=("items", "traffic"),
    )
    engine: tuple[Any, ...] = option(
        (),
        str,
        "An engine to compare, or all. May be repeated.  [default: the paper's four]",
        many=True,
        metavar="NAME",
    )
    size: int = option(
        100_000, int, "Thin larger groups to this many transitions.", low=LEAST_TRANSITIONS, metavar="N"
    )
    require: tuple[str, ...] = option(
        (),
        str,
        "Exit with 1 if a difference clearly breaks this, such as 'readers.confirmation<=0.01'.",
        many=True,
        metavar="RULE",
    )
