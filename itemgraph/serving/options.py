"""The options of limits on bias, and of the catalogue's rules."""

import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from itemgraph.common.options import Options, option
from itemgraph.evaluation.options import RefitOptions


def share_option(help: str) -> Any:
    return option(None, float, help, low=0, high=1, metavar="SHARE")


@dataclass(frozen=True, kw_only=True)
class LimitOptions(Options):
    heading = "Limits on bias"

    max_crowding: float | None = option(
        None,
        float,
        "The most crowding to accept. At 1, the lists spread over as many items as readers do.",
        low=0.01,
        metavar="RATIO",
    )
    max_popularity: float | None = share_option("The most popularity influence to accept.")
    max_confirmation: float | None = share_option("The most confirmation to accept.")
    min_widening: float | None = share_option("The least widening to accept.")
    weight: str | None = option(
        None,
        str,
        "Hold the limits only where each source item weighs 1, or only where it weighs its views.  "
        "[default: both]",
        choices=("items", "traffic"),
    )


@dataclass(frozen=True, kw_only=True)
class FillOptions(RefitOptions, LimitOptions):
    heading = LimitOptions.heading

    fill: bool = option(
        False, bool, "Give every item a full list, filled from what is trending. A limit on bias does so too."
    )


@dataclass(frozen=True, kw_only=True)
class RuleOptions(Options):
    heading = "The catalogue's rules"

    available: Any = option(
        None, os.PathLike, "The only items that may be recommended: item[, category].", metavar="FILE"
    )
    max_age: str | timedelta | None = option(
        None,
        str,
        "Recommend no item whose last view is older than this, such as 90d, or never.  "
        "[default: never, but tune chooses it]",
        metavar="DURATION|never",
    )
    block: Any = option(
        None, os.PathLike, "What never to recommend: items, or pairs of source and target.", metavar="FILE"
    )
    pin: Any = option(None, os.PathLike, "What always to recommend: source, target, place.", metavar="FILE")
