"""The options of tuning."""

from dataclasses import dataclass
from typing import Any

from itemgraph.common.options import option
from itemgraph.evaluation.options import GivenListOptions, RefitOptions
from itemgraph.serving.options import LimitOptions, share_option
from itemgraph.similarity.options import LengthOptions

LIST_FORMATS = ("csv", "tsv", "parquet", "json", "jsonl")


@dataclass(frozen=True, kw_only=True)
class AimOptions(LimitOptions):
    heading = "The aim"

    max_loss: float | None = share_option(
        "Seek the least bias that costs at most this share of the best hit rate.  "
        "[default: 0.05 on crowding, if there is no other aim]"
    )
    bias: str | None = option(
        None,
        str,
        "The bias that --max-loss cuts.  [default: popularity]",
        choices=("crowding", "popularity", "confirmation", "widening"),
    )


@dataclass(frozen=True, kw_only=True)
class TuneOptions(GivenListOptions, RefitOptions, LengthOptions):
    engine: tuple[Any, ...] = option(
        (), str, "An engine to try, or all. May be repeated.  [default: learned]", many=True, metavar="NAME"
    )
    list_format: tuple[str, ...] = option(
        (), str, "Also write the lists in this format. May be repeated.", choices=LIST_FORMATS, many=True
    )
