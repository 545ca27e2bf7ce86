"""Many audits side by side: in how many each engine is higher than another, and how a site's figures move."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, pairwise
from statistics import mean
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import scipy

from itemgraph.common.words import first_few
from itemgraph.comparison.audits import OF_NEXT_CLICKS, WEIGHTED, Run, RunMetric
from itemgraph.comparison.inference import holm_corrected
from itemgraph.evaluation.evaluator import REFERENCES
from itemgraph.evaluation.intervals import ALPHA, ROUNDING
from itemgraph.similarity.engines import FILTERING, LINKS, OWN

METRICS = ("popularity_influence", "widening", "confirmation", *OF_NEXT_CLICKS)
# Runs that end closer together than this are variants of one run, and no series.
LEAST_GAP = pd.Timedelta(minutes=30)
UNDATED_LISTS = ("0.1.0", "0.2.0")
DATED_LISTS = "lists"


@dataclass(frozen=True)
class Pair:
    """In how many runs `engine` is `higher` and `lower` than `versus`, or `tied`.

    `p` is that of the sign test, and `corrected_p` allows for all tests of the table, by Holm's method.
    """

    engine: str
    versus: str
    k: int
    metric: str
    higher: int
    lower: int
    tied: int
    p: float
    corrected_p: float = 1.0
    clear: bool = False


@dataclass(frozen=True)
class Trend:
    """Kendall's `tau` between a figure and time, over so many `runs`."""

    engine: str
    k: int
    metric: str
    runs: int
    tau: float
    p: float
    corrected_p: float = 1.0
    clear: bool = False


Tested = TypeVar("Tested", Pair, Trend)


@dataclass(frozen=True, kw_only=True)
class Collation:
    """All that `collate` found.

    Attributes:
        weight: that of the shares which are compared.
        is_series: whether the runs are of one site at different times. They are then in that order.
        families: as `pairs`, for the mean of each of the paper's two families.
    """

    format: int
    version: str
    command: str
    settings: dict[str, Any]
    weight: str
    is_series: bool
    runs: list[Run]
    metrics: list[RunMetric]
    pairs: list[Pair]
    families: list[Pair]
    trends: list[Trend]
    notes: list[str]


class Runs:
    """Audits, matched by engine, k and weighting.

    Attributes:
        values: by metric and k, and then by engine and run.
    """

    def __init__(self, runs: Sequence[Run], rows: Sequence[RunMetric]) -> None:
        self._overlap = {
            run.run: {other.run for other in runs if run.shares_a_log_with(other)} for run in runs
        }
        by_date = _by_date(runs)
        self.is_series = bool(_is_series(by_date))
        self.runs = by_date if self.is_series else list(runs)
        self._counted = cache(self._independent)

        weight_of = {run.run: run.weight for run in runs}
        by_items = {run.run for run in runs if run.weight == "items"}
        by_traffic = {row.run for row in rows if row.as_seen is not None or row.run not in by_items}
        self.weight = "traffic" if len(by_traffic) > len(by_items) else "items"
        self._weighed_otherwise = set(weight_of) - (by_items if self.weight == "items" else by_traffic)
        self.values: dict[tuple[str, int], dict[str, dict[str, float]]] = {}
        for row in sorted((row for row in rows if row.metric in METRICS), key=_table_order):
            if row.metric in WEIGHTED and row.run in self._weighed_otherwise:
                continue
            is_as_asked = row.metric not in WEIGHTED or weight_of[row.run] == self.weight
            if (value := row.value if is_as_asked else row.as_seen) is not None:
                self.values.setdefault((row.metric, row.k), {}).setdefault(row.engine, {})[row.run] = value
        engines = dict.fromkeys(row.engine for row in rows if row.metric in METRICS)
        self.engines = [engine for engine in engines if engine not in REFERENCES]

    def table(self, metric: str, k: int) -> pd.DataFrame:
        """A row for each run, and a column for each engine."""
        return pd.DataFrame(self.values[metric, k], index=[run.run for run in self.runs])

    def pairs(self) -> list[Pair]:
        rows: list[Pair] = []
        for (metric, k), by_engine in self.values.items():
            values = {engine: by_engine[engine] for engine in self.engines if engine in by_engine}
            rows += self._sign_tests(values, k, metric)
        return _corrected(rows)

    def families(self) -> list[Pair]:
        rows: list[Pair] = []
        for metric, k in self.values:
            values = {family: self.of_family(family, metric, k) for family in (LINKS, FILTERING)}
            rows += self._sign_tests(values, k, metric)
        return _corrected(rows)

    def of_family(self, family: str, metric: str, k: int) -> dict[str, float]:
        """In each run, the mean of those of the family's engines that it has."""
        by_engine = self.values[metric, k]
        means = {}
        for run in self.runs:
            members = [by_engine.get(engine, {}) for engine, its in run.engines.items() if its == family]
            if values := [member[run.run] for member in members if run.run in member]:
                means[run.run] = mean(values)
        return means

    def trends(self) -> list[Trend]:
        rows = []
        for (metric, k), by_engine in self.values.items() if self.is_series else ():
            for engine in (engine for engine in self.engines if engine in by_engine):
                names = self._counted(frozenset(by_engine[engine]), metric in OF_NEXT_CLICKS)
                values = [by_engine[engine][name] for name in names]
                if len(set(values)) > 1:
                    tau, p = scipy.stats.kendalltau(range(len(values)), values)
                    rows.append(Trend(engine, k, metric, len(values), float(tau), p=float(p)))
        return _corrected(rows)

    def notes(self) -> Iterator[str]:
        """What could not be matched, and what was not counted."""
        names = frozenset(run.run for run in self.runs)
        counted = self._counted(names, False)
        if len(counted) < len(names):
            tested = self._counted(frozenset(run.run for run in self.runs if run.refit), True)
            yield (
                "Some runs rest on the same data: they read a file of the same name, or the same events. Of "
                f"those only the latest counts in a test. That leaves {len(counted):,} of {len(names):,} for "
                f"figures of the graph, and {len(tested):,} for next clicks."
            )
        if self._weighed_otherwise:
            others = first_few(sorted(self._weighed_otherwise))
            yield f"Shares are by {self.weight}. These runs have none so weighted: {others}."
        if len({frozenset(run.engines) for run in self.runs}) > 1:
            yield "The runs differ in their engines. Two engines are compared in the runs that have both."
        runs_at: dict[int, set[str]] = {}
        for (_, k), by_engine in self.values.items():
            runs_at.setdefault(k, set()).update(*by_engine.values())
        for k in (k for k, some in runs_at.items() if some != names):
            yield f"Only {len(runs_at[k]):,} of {len(names):,} runs have k = {k}."
        if any(
            run.refit and run.version in UNDATED_LISTS and OWN in run.engines.values() for run in self.runs
        ):
            yield "Before 0.3.0, lists made elsewhere may have learnt from the clicks that tested them."
        refits = list(dict.fromkeys(run.refit for run in self.runs if run.refit))
        if len(refits) > 1:
            yield (
                f"The runs differ in how often engines learnt afresh ({first_few(refits)}). That moves hit "
                "rates, so set them side by side only within a run."
            )

    def _sign_tests(self, values: dict[str, dict[str, float]], k: int, metric: str) -> Iterator[Pair]:
        for (engine, own), (versus, other) in combinations(values.items(), 2):
            names = self._counted(frozenset(own.keys() & other.keys()), metric in OF_NEXT_CLICKS)
            gaps = [own[name] - other[name] for name in names]
            higher = sum(gap > ROUNDING for gap in gaps)
            lower = sum(gap < -ROUNDING for gap in gaps)
            if gaps:
                tied = len(gaps) - higher - lower
                yield Pair(engine, versus, k, metric, higher, lower, tied, p=sign_test(higher, lower))

    def _independent(self, names: frozenset[str], of_next_clicks: bool) -> list[str]:
        """Of these runs, those that share no data with a later one that counts, in the order of time."""

        def overlap(run: Run, other: Run) -> bool:
            are_apart = of_next_clicks and run.is_tested_apart_from(other)
            return other.run in self._overlap[run.run] and not are_apart

        runs = [run for run in self.runs if run.run in names]
        counted: list[Run] = []
        for run in sorted(runs, key=lambda run: (run.date or "", run.counts.get("events", 0), run.run))[::-1]:
            if not any(overlap(run, later) for later in counted):
                counted.append(run)
        return [run.run for run in reversed(counted)]


def with_dated_lists_joined(
    runs: Sequence[Run], rows: Sequence[RunMetric]
) -> tuple[list[Run], list[RunMetric]]:
    """Where each night has one set of lists, under names that differ only in digits, they get one name."""
    own = [[engine for engine, family in run.engines.items() if family == OWN] for run in runs]
    names = {name for of_run in own for name in of_run}
    are_dated = len(names) > 1 and len({re.sub(r"\d+", "", name) for name in names}) == 1
    if not are_dated or max(map(len, own)) > 1 or not _is_series(_by_date(runs)):
        return list(runs), list(rows)

    def joined(engine: str) -> str:
        return DATED_LISTS if engine in names else engine

    return (
        [
            replace(run, engines={joined(name): family for name, family in run.engines.items()})
            for run in runs
        ],
        [replace(row, engine=joined(row.engine)) for row in rows],
    )


def _by_date(runs: Sequence[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: run.date or "")


def _is_series(runs: Sequence[Run]) -> bool:
    """Whether these runs, in the order of their dates, are of one site at different times."""
    dates = pd.Series(pd.to_datetime([run.date for run in runs])).drop_duplicates()
    is_one_site = all(later.may_follow(earlier) for earlier, later in pairwise(runs))
    return is_one_site and len(dates) > 1 and dates.notna().all() and dates.diff().median() >= LEAST_GAP


def sign_test(higher: int, lower: int) -> float:
    """The exact two-sided p, for runs that are each as likely to be higher as lower.

    >>> sign_test(6, 0), sign_test(0, 0)
    (0.03125, 1.0)
    """
    return min(2 * float(scipy.special.bdtr(min(higher, lower), higher + lower, 0.5)), 1.0)


def _table_order(row: RunMetric) -> tuple[int, int]:
    return METRICS.index(row.metric), row.k


def _corrected(rows: Sequence[Tested]) -> list[Tested]:
    corrected = holm_corrected(np.array([row.p for row in rows])).tolist()
    return [replace(row, corrected_p=p, clear=p <= ALPHA) for row, p in zip(rows, corrected, strict=True)]
