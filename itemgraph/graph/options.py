"""The options for reading a source that is no log, and for the table of items."""

import os
from dataclasses import dataclass
from typing import Any

from itemgraph.common.options import Options, option


@dataclass(frozen=True, kw_only=True)
class GraphOptions(Options):
    heading = "Reading an edge list or a graph"

    edge_columns: Any = option(
        None,
        str,
        "An edge list's source, target and perhaps count, such as from,to,n.  [default: recognised]",
        with_commas=True,
        metavar="COLUMNS",
    )
    direction: str | None = option(
        None,
        str,
        "Whether a pair says which item came first.  [default: recognised]",
        choices=("directed", "undirected"),
    )
    views: Any = option(
        None, os.PathLike, "A table of item and views.  [default: from the counts]", metavar="FILE"
    )


@dataclass(frozen=True, kw_only=True)
class ItemOptions(Options):
    engine: tuple[Any, ...] = option(
        (), str, "Add each item's exposure under this engine. May be repeated.", many=True, metavar="NAME"
    )
    titles: Any = option(None, os.PathLike, "A table of item ids and their titles.", metavar="FILE")
