"""The options that say how a log is read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from itemgraph.common.options import Options, option
from itemgraph.logs.schema.layouts import LAYOUTS

GRAPH_FORMATS = ("edges", "wikipedia", "graphml", "gexf")
FORMATS = (*LAYOUTS, *GRAPH_FORMATS)
DERIVED_CATEGORIES = ("communities", "path")


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    heading = "Reading a log"

    categories: Any = option(
        None,
        os.PathLike,
        "A table of item, category and perhaps confidence; or communities, the graph's own; "
        "or path, the first part of a URL's.",
        metavar="FILE",
    )
    format: str | None = option(
        None, str, f"One of {', '.join(FORMATS)}.  [default: recognised]", choices=FORMATS, metavar="NAME"
    )
    log_format: str | None = option(
        None,
        str,
        "A server log's format: nginx's log_format or Apache's LogFormat.  [default: recognised]",
        metavar="TEXT",
    )
    user: str | None = option(None, str, "The column that says who clicked.", metavar="COLUMN")
    item: str | None = option(None, str, "The column that says what was clicked.", metavar="COLUMN")
    time: str | None = option(None, str, "The column that says when.", metavar="COLUMN")
    category: str | None = option(
        None, str, "The column with the item's category, or '' for none.", metavar="COLUMN"
    )
    ordered: bool = option(False, bool, "Take input order for time order.")
    equal_times: str | None = option(
        None,
        str,
        "How to order a user's events that share a time.  [default: as the rows run]",
        choices=("order", "shuffle"),
    )
    session_gap: Any = option(
        None, str, "Link no events further apart than this, such as 30m, or never.", metavar="DURATION"
    )
    time_format: str | None = option(
        None, str, "How times are written, such as '%d/%m/%Y %H:%M'.", metavar="PATTERN"
    )
    time_unit: str | None = option(
        None, str, "What a numeric time counts.", choices=("d", "s", "ms", "us", "ns")
    )
    url_params: str | Sequence[str] | None = option(
        None,
        str,
        "The URL parameters that name a page, such as id,page, or none.",
        with_commas=True,
        metavar="NAMES",
    )
    raw_urls: bool = option(False, bool, "Keep URLs as they are written, with any emails and tokens.")
    separator: str | None = option(None, str, "What divides fields.  [default: recognised]", metavar="TEXT")
    encoding: str | None = option(None, str, "The text's encoding.  [default: UTF-8]", metavar="NAME")
    skip_bad_rows: bool = option(False, bool, "Count rows that cannot be read, and go on.")
    since: Any = option(None, str, "Keep events from this time on.", metavar="TIME")
    until: Any = option(None, str, "Keep events before this time.", metavar="TIME")
    where: tuple[str, ...] = option(
        (), str, "Keep rows like platform=1,2 or page!=/tag/* or price>=5.", many=True, metavar="CONDITION"
    )
    sample: float | None = option(
        None, float, "Keep this share of the users, such as 0.02.", low=0, high=1, metavar="SHARE"
    )
    exclude: tuple[Any, ...] = option(
        (), str, "Leave this item out. * stands for any text.", many=True, metavar="ID"
    )
    exclude_file: Any = option(None, os.PathLike, "Leave out these items, one a line.", metavar="FILE")
    min_views: int | None = option(None, int, "Leave out items with fewer views.", low=1, metavar="N")
    max_events: int | None = option(
        None, int, "Leave out users with more events, such as robots.", low=1, metavar="N"
    )

    @property
    def derived_categories(self) -> str:
        """The rule that `categories` names, if it names no file or table."""
        is_rule = isinstance(self.categories, str) and self.categories in DERIVED_CATEGORIES
        return self.categories if is_rule and not Path(self.categories).is_file() else ""

    def with_choices(self, choices: Sequence[tuple[str, object]]) -> Self:
        """These options, and those that answer a question. A `where` is added to any that there are."""
        where = [*self.where, *(value for name, value in choices if name == "where")]
        changes: dict[str, Any] = dict(choices) | {"where": tuple(dict.fromkeys(where))}
        return replace(self, **changes)
