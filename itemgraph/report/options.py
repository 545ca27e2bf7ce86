"""Options of the reports and of the map."""

import os
from dataclasses import dataclass
from typing import Any

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import Options, option
from itemgraph.similarity.options import LengthOptions

USUAL_ITEMS = 5000
USUAL_PICKS = 200_000  # In all lists together. This keeps the page under 10 MB.
MOST_ITEMS = 20_000
MOST_PICKS = 2_000_000


@dataclass(frozen=True, kw_only=True)
class SaveOptions(Options):
    """What every report takes. A result finds these in its `settings`."""

    heading = "Report"

    figures: tuple[str, ...] = option(
        (), str, "Also save each figure in this format. May be repeated.", choices=("svg", "png"), many=True
    )
    credit: str | None = option(None, str, "Whose data this is, for the head of the report.", metavar="TEXT")


@dataclass(frozen=True, kw_only=True)
class TitleOptions(Options):
    heading = "Report"

    titles: Any = option(None, os.PathLike, "A table of item ids and their titles.", metavar="FILE")


@dataclass(frozen=True, kw_only=True)
class ReportOptions(TitleOptions, SaveOptions):
    """What a report that names items takes."""


@dataclass(frozen=True, kw_only=True)
class ExploreOptions(LengthOptions):
    engine: tuple[Any, ...] = option(
        (),
        str,
        "An engine to show, or all. May be repeated.  [default: the paper's four]",
        many=True,
        metavar="NAME",
    )
    lists: tuple[Any, ...] = option(
        (), os.PathLike, "Also show these lists: source, target[, rank][, score].", many=True, metavar="FILE"
    )
    map_items: int | None = option(
        None,
        int,
        f"Show this many of the most viewed items.  [default: {USUAL_ITEMS}, or fewer with many long lists]",
        low=2,
        high=MOST_ITEMS,
        metavar="N",
    )
    titles: Any = option(None, os.PathLike, "A table of item ids and their titles.", metavar="FILE")
    credit: str | None = option(None, str, "Whose data this is, for the foot of the page.", metavar="TEXT")

    def items_for(self, engines: int) -> int:
        """How many items a page with this many engines holds."""
        picks_per_item = engines * self.k
        if self.map_items is None:
            return max(2, min(USUAL_ITEMS, USUAL_PICKS // picks_per_item))
        if self.map_items * picks_per_item > MOST_PICKS:
            raise ItemgraphError(
                f"A page holds at most {MOST_PICKS:,} picks, and this one would have up to "
                f"{self.map_items * picks_per_item:,}. Lower {named('map_items')} or {named('k')}."
            )
        return self.map_items
