"""How a metric is declared: one function, under `@share`, `@table_metric`, `@click_metric` or the like.

The function's name is the metric's, and the first paragraph of its docstring is its meaning in reports.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from itemgraph.evaluation.intervals import Estimate, Value
from itemgraph.evaluation.metrics.inputs import Pairs, RandomPicks, Tally, Weighed

Function = TypeVar("Function", bound=Callable[..., Any])

NO_LISTS = "no item has a list"
NO_CATEGORIES = "there are no categories"


@dataclass(frozen=True, kw_only=True)
class Metric:
    """What every metric has.

    Attributes:
        label: its name in a report.
        short: its heading in the terminal, which may break over two lines.
        better: which way is better, or None for a figure that only describes.
        gist: a few words under its panel in the report's main figure. Without them it has no panel.
        further: it is for the report's table of further measures, not for the main one and the terminal.
        beside: the metric that it follows in tables, if not the one declared before it.
    """

    name: str
    meaning: str
    module: str
    label: str
    short: str
    better: Literal["lower", "higher"] | None
    gist: str = ""
    further: bool = False
    beside: str = ""
    decimals: int = 3

    @property
    def is_on_clicks(self) -> bool:
        """Whether it comes from the test of next clicks."""
        return isinstance(self, ClickMetric | CrowdingMetric)


@dataclass(frozen=True, kw_only=True)
class Share(Metric):
    """A weighted mean over sources. It gets an interval, `as_seen`, and a column of `per_item`.

    Attributes:
        compute: the tally of some pairs, or None if the share does not apply to such offers.
        for_random: the tally of random picks. Without it, `random` has no value.
        needs_category_graph: it asks which categories are adjacent, which may not fit in memory.
        undefined_when: why it has no value, if there are lists and yet no pair could count.
        compared: findings speak of it, so its paired differences are in the result's `comparisons`.
    """

    compute: Callable[[Pairs], Tally | None]
    for_random: Callable[[RandomPicks], Tally] | None = None
    needs_categories: bool = False
    needs_category_graph: bool = False
    undefined_when: str = "no pair has a category at both ends"
    compared: bool = False


@dataclass(frozen=True, kw_only=True)
class TableMetric(Metric):
    """One value for the whole table of pairs, such as the share of items that it reaches.

    Attributes:
        for_references: `compute` serves `readers` and `random` too.
        for_random: otherwise, its value for random picks. With neither, the references have no value.
        weighted: it depends on the sources' weights, and so has `as_seen`.
    """

    compute: Callable[[Weighed[Any]], Value]
    for_random: Callable[[Weighed[RandomPicks]], Value] | None = None
    for_references: bool = False
    weighted: bool = False


@dataclass(frozen=True, kw_only=True)
class ClickMetric(Metric):
    """A mean over the later clicks.

    Attributes:
        compute: what a click is worth at each of some ranks, in lists of k.
        new_links_only: it is taken over the clicks between two known items that were not yet linked.
    """

    compute: Callable[[np.ndarray, int], np.ndarray]
    new_links_only: bool = False


@dataclass(frozen=True, kw_only=True)
class CrowdingMetric(Metric):
    """How the places that the later clicks meet are spread over items.

    Attributes:
        compute: from the chance that two places hold one item, and that two clicks go to one.
        for_readers: readers' own clicks have a value too.
    """

    compute: Callable[[Estimate, Estimate], Estimate]
    for_readers: bool = False


DECLARED: list[Metric] = []


def _declarer(kind: Callable[..., Metric]) -> Callable[..., Callable[[Function], Function]]:
    def declarer(label: str, short: str = "", **traits: Any) -> Callable[[Function], Function]:
        def declare(function: Function) -> Function:
            meaning = (inspect.getdoc(function) or "").partition("\n\n")[0].replace("\n", " ")
            identity = {"name": function.__name__, "meaning": meaning, "module": function.__module__}
            DECLARED.append(kind(label=label, short=short or label, compute=function, **identity, **traits))
            return function

        return declare

    return declarer


share = _declarer(Share)
table_metric = _declarer(TableMetric)
click_metric = _declarer(ClickMetric)
crowding_metric = _declarer(CrowdingMetric)
