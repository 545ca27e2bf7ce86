"""The options of `evaluate` and `audit`, some of which `tune` and `compare` share."""

import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import Options, option
from itemgraph.similarity.options import MOST_K

NEVER = "never"


@dataclass(frozen=True, kw_only=True)
class MetricOptions(Options):
    weight: str = option(
        "items", str, "Whether each source item weighs 1, or its views.", choices=("items", "traffic")
    )
    k: tuple[int, ...] = option(
        (1, 10), int, "A list length to score. May be repeated.", low=1, high=MOST_K, many=True, metavar="N"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.k:
            raise ItemgraphError(f"{named('k')} needs at least one list length.")
        object.__setattr__(self, "k", tuple(sorted(set(self.k))))


@dataclass(frozen=True, kw_only=True)
class RefitOptions(Options):
    refit: str | timedelta | None = option(
        None,
        str,
        "How often the lists are made afresh, such as 1h or never.  "
        "[default: daily, at any hour, where items turn over]",
        metavar="DURATION|never",
    )


@dataclass(frozen=True, kw_only=True)
class GivenListOptions(Options):
    lists: tuple[Any, ...] = option(
        (),
        os.PathLike,
        "Set these lists beside the others: tune's folder, or a table of source, target[, rank][, score].",
        many=True,
        metavar="FILE",
    )
    lists_until: Any = option(
        None,
        str,
        "--lists were made from clicks before this time, and are tested on all later ones.  "
        "[default: where the log of tune's folder ended]",
        metavar="TIME",
    )


@dataclass(frozen=True, kw_only=True)
class AuditOptions(GivenListOptions, RefitOptions, MetricOptions):
    weight: str | None = option(  # type: ignore[assignment]
        None,
        str,
        "Whether each source item weighs 1, or its views.  [default: items, and both in --require]",
        choices=("items", "traffic"),
    )
    engine: tuple[Any, ...] = option(
        (),
        str,
        "An engine to audit, or all. May be repeated.  [default: the paper's four, markov and trending]",
        many=True,
        metavar="NAME",
    )
    shown: tuple[Any, ...] = option(
        (),
        os.PathLike,
        "Also audit what was really shown: lists for each user, impressions, or Outbrain's or MIND's folder.",
        many=True,
        metavar="FILE",
    )
    accuracy: bool | None = option(
        None, bool, "Test each engine on the last fifth of the log's clicks.  [default: where it can be done]"
    )
    sources: int | None = option(
        None, int, "Score a sample of this many source items, for a quick answer.", low=1, metavar="N"
    )
    require: tuple[str, ...] = option(
        (),
        str,
        "Exit with 1 unless this holds, such as 'cosine.widening@10>=0.4'.",
        many=True,
        metavar="RULE",
    )
