"""Every metric, by name, in the order in which they are worked out."""

from typing import TypeVar

from itemgraph.evaluation.metrics import next_click, shares, whole_lists
from itemgraph.evaluation.metrics.declaration import DECLARED, Metric

Kind = TypeVar("Kind", bound=Metric)

METRICS = {
    metric.name: metric
    for module in (shares, whole_lists, next_click)
    for metric in DECLARED
    if metric.module == module.__name__
}


def of_kind(kind: type[Kind]) -> list[Kind]:
    return [metric for metric in METRICS.values() if isinstance(metric, kind)]
