"""Finished audits of any version, as `collate` reads them, and whether two of them rest on the same data."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from itemgraph.common.errors import ItemgraphError, in_units

FORMAT = 1
MOST_BYTES = 10**8
WEIGHTED = ("confirmation", "popularity_influence")
OF_NEXT_CLICKS = ("hit_rate", "crowding")

_COUNTS = ("events", "users", "items", "transitions")
_ISO_DATE = r"\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class RunMetric:
    """A row of an audit's `metrics`. A share's `value` is by the run's own `weight`."""

    run: str
    engine: str
    k: int
    metric: str
    value: float
    low: float | None = None
    high: float | None = None
    as_seen: float | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    """What an audit says of itself.

    Its log runs from `first` to `last`, and its test from `split` to `until`: ISO times, where it has them.
    The graph's average `clustering` tells apart two logs that have the same counts.
    """

    run: str
    version: str
    source: list[str]
    files: list[str]
    columns: dict[str, str]
    counts: dict[str, int]
    clustering: float
    engines: dict[str, str]
    weight: str
    refit: str | None
    first: str | None
    last: str | None
    split: str | None
    until: str | None

    @property
    def date(self) -> str | None:
        return self.last or self.split

    @property
    def site(self) -> str:
        """What the nights of one site share: their columns, and their sources' names but for digits."""
        return re.sub(r"\d+", "", str(self.source)) + str(self.columns)

    def shares_a_log_with(self, other: "Run") -> bool:
        """Whether the logs may hold the same events: they share a file, or one has grown into the other."""
        if _are_apart((self.first, self.last), (other.first, other.last)):
            return False
        shares_a_file = not set(self.files).isdisjoint(other.files)
        is_a_copy = (self.counts, self.clustering) == (other.counts, other.clustering)
        return shares_a_file or is_a_copy or self._has_grown_from(other) or other._has_grown_from(self)

    def may_follow(self, earlier: "Run") -> bool:
        """Whether this may be a later run of one site. Separate logs of the same days are of two sites."""
        spans = (earlier.first, earlier.last), (self.first, self.last)
        is_a_new_file = bool(self.files) and (self.first is None or _are_apart(*spans))
        return self.site == earlier.site and (is_a_new_file or self.shares_a_log_with(earlier))

    def is_tested_apart_from(self, other: "Run") -> bool:
        return _are_apart((self.split, self.until), (other.split, other.until))

    def _has_grown_from(self, other: "Run") -> bool:
        starts_alike = self.first is not None and (self.first, self.site) == (other.first, other.site)
        ends_later = (self.last or "") > (other.last or "")
        return starts_alike and ends_later and self.counts.get("events", 0) > other.counts.get("events", 0)


def report_file(path: Path) -> Path:
    return path / "report.json" if path.is_dir() else path


def read_report(path: Path) -> Any:
    if not path.is_file():
        raise ItemgraphError(f"There is no file {path}. Give the folder or the JSON that an audit wrote.")
    if path.stat().st_size > MOST_BYTES:
        raise ItemgraphError(f"{path} has over {in_units(MOST_BYTES)}, so it is no report of an audit.")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise ItemgraphError(
            f"{path} is not JSON, or is damaged. Give the folder or the JSON that an audit wrote."
        ) from None


def audit_in(data: Any, name: str, where: str) -> tuple[Run, list[RunMetric]]:
    """The audit in a report's JSON. An error says `where` that came from."""
    if not isinstance(data, Mapping) or not str(data.get("command")).startswith("itemgraph audit"):
        raise ItemgraphError(f"{where} is not the report of an audit.")
    if data.get("format") != FORMAT:
        raise ItemgraphError(f"{where} is not in format {FORMAT}. If a later itemgraph wrote it, upgrade.")
    try:
        rows = [_metric(name, row) for row in data["metrics"] if row["value"] is not None]
        return _run(name, data), rows
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ItemgraphError(
            f"{where} is damaged ({type(error).__name__}: {error}). Run that audit again."
        ) from None


def _run(name: str, data: Mapping[str, Any]) -> Run:
    log = data["log"]
    settings = data["settings"]
    test = data.get("accuracy") or {}
    return Run(
        run=name,
        version=str(data["version"]),
        source=[str(one) for one in settings["source"]],
        files=[str(one) for one in log.get("files", [])],
        columns={role: str(column) for role, column in log.get("columns", {}).items()},
        counts={key: int(log[key]) for key in _COUNTS if key in log},
        clustering=round(float(data.get("graph", {}).get("average_clustering") or 0), 9),
        engines={engine: str(about["family"]) for engine, about in data["engines"].items()},
        weight="traffic" if settings.get("weight") == "traffic" else "items",
        refit=str(test.get("refit_every") or "never") if test else None,
        first=_date(log.get("first") or settings.get("since")),
        last=_date(log.get("last") or settings.get("until")),
        split=_date(test.get("split")),
        until=_date(test.get("until")),
    )


def _metric(run: str, row: Mapping[str, Any]) -> RunMetric:
    numbers = {
        key: float(row[key]) for key in ("value", "low", "high", "as_seen") if row.get(key) is not None
    }
    if not all(map(math.isfinite, numbers.values())):
        raise ValueError(f"{row['metric']} is not finite")
    return RunMetric(run, str(row["engine"]), int(row["k"]), str(row["metric"]), **numbers)


def _date(text: Any) -> str | None:
    """A time in one spelling, which sorts as text; or None for what is no ISO date."""
    time = pd.to_datetime(text, utc=True, errors="coerce") if re.match(_ISO_DATE, str(text)) else pd.NaT
    return None if pd.isna(time) else time.strftime("%Y-%m-%dT%H:%M:%SZ")


def _are_apart(one: tuple[str | None, str | None], other: tuple[str | None, str | None]) -> bool:
    """Whether one span of time is known to end before the other begins."""
    (start, end), (other_start, other_end) = one, other
    ends_first = end and other_start and end <= other_start
    starts_later = start and other_end and other_end <= start
    return one != other and bool(ends_first or starts_later)
