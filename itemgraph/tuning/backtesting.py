"""The chosen setting on the test span, beside the paper's engines, what is popular, and live lists."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from itemgraph.common.sampling import Sample, sample_by_size
from itemgraph.evaluation.accuracy import judge
from itemgraph.evaluation.backtest import Backtest, Fit
from itemgraph.evaluation.evaluator import Evaluator, metric_rows
from itemgraph.evaluation.result_rows import MetricRow
from itemgraph.evaluation.results import Accuracy
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.serving.full_lists import Menus
from itemgraph.serving.setting import Setting
from itemgraph.serving.supply import Supply
from itemgraph.similarity.engines import ENGINES, PAPER
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists
from itemgraph.tuning.results import CHOSEN

BASELINES = ("most_popular", "trending")
REFIT_EVENTS = 10_000_000
FEWEST_REFITS = 3
OTHER_SOURCES = 2000  # At a refit, a sample of so many stands for the sources that no click asks about.


@dataclass(frozen=True)
class Tested:
    """The metrics, how next clicks were tested, and whether the limits held at every refit."""

    rows: list[MetricRow]
    accuracy: Accuracy
    limits_hold: bool


def backtest_of(evidence: Evidence, refit: Any) -> Backtest:
    """An audit's test, with fewer refits on a large log unless they are asked for: each costs more here."""
    affordable = max(REFIT_EVENTS // evidence.graph.log["events"], FEWEST_REFITS)
    return Backtest.of(evidence, refit, affordable if refit is None else None)


def backtested(backtest: Backtest, supply: Supply, setting: Setting, live: Mapping[str, Lists]) -> Tested:
    """Each click meets the latest lists. Bias is taken at the span's start; for live lists, at its end.

    The setting's engine has been fitted to the past.
    """
    ranker = supply.ranker
    k = ranker.k
    past = backtest.past
    paper = [ENGINES[name] for name in PAPER]
    baselines = [backtest.fitted(ENGINES[name]) for name in BASELINES]
    biases = []

    def lists_at(evidence: Evidence, asked: np.ndarray) -> dict[str, Lists]:
        everyone = np.arange(len(evidence.graph))
        sample = _with_others(evidence.graph, everyone if setting.limits.min_widening else asked)
        full = Menus.of(supply.as_of(evidence), setting, sample=sample).priced(
            setting.limits, evidence is past
        )
        biases.append(full.bias)
        chosen = full.table().of_nodes()
        del full  # The shortlists need not be held while the paper's engines run.
        then = replace(ranker, evidence=evidence)
        return {CHOSEN: chosen} | dict(zip(PAPER, then.each(paper, asked), strict=True))

    first = lists_at(past, np.arange(len(past.graph)))

    def ranks(fit: Fit) -> dict[str, np.ndarray]:
        lists = first if fit.evidence is past else lists_at(fit.evidence, fit.asked)
        popular = replace(ranker, evidence=fit.evidence).each(baselines, fit.asked)
        lists = lists | dict(zip(BASELINES, popular, strict=True))
        return {name: fit.ranks(one) for name, one in lists.items()}

    outcome = backtest.run(ranks)
    for name, lists in live.items():
        outcome.ranks[name] = backtest.clicks.ranks(backtest.evidence.graph, lists)
    rows, accuracy = judge(outcome, [k], ranker.seed)
    baseline = max(BASELINES, key=lambda name: outcome.hit_rate(name, k))

    evaluator = Evaluator(past.graph, setting.limits.weight or "items", past.workers.memory)
    rows += metric_rows({(name, k): evaluator.lists(lists, k) for name, lists in first.items()})
    evaluator = replace(evaluator, graph=backtest.evidence.graph)
    rows += metric_rows({(name, k): evaluator.lists(lists, k) for name, lists in live.items()})
    limits_hold = all(map(setting.limits.hold_for, biases))
    return Tested(rows, replace(accuracy, baseline=baseline), limits_hold)


def _with_others(graph: ItemGraph, asked: np.ndarray) -> Sample:
    """The asked nodes and a sample of the others."""
    sizes = graph.views / graph.views.sum() + 1 / len(graph)
    sizes[asked] = 0
    drawn, weights = sample_by_size(sizes, OTHER_SOURCES)
    stands_for = np.zeros(len(graph))
    stands_for[asked] = 1
    stands_for[drawn] = weights
    nodes = np.flatnonzero(stands_for)
    return Sample(nodes, stands_for[nodes])
