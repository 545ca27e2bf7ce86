"""The chosen setting on the test span, beside the paper's engines, what is popular, and live lists."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from itemgraph.common.sampling import Sample, sample_by_size
from itemgraph.evaluation.accuracy import judge
from itemgraph.evaluation.backtest import Backtest, Fit
from itemgraph.evaluation.evaluator import Evaluation, Evaluator, metric_rows
from itemgraph.evaluation.metrics.declaration import Share
from itemgraph.evaluation.metrics.registry import of_kind
from itemgraph.evaluation.offers import Offers
from itemgraph.evaluation.result_rows import MetricRow
from itemgraph.evaluation.results import Accuracy
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.serving.candidates import scored_candidates
from itemgraph.serving.full_lists import select
from itemgraph.serving.limits import Bias, Setting
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.engines import ENGINES, PAPER
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists
from itemgraph.tuning.results import CHOSEN

BASELINES = ("most_popular", "trending")
REFIT_EVENTS = 10_000_000
FEWEST_REFITS = 3
# A sample stands for the sources that no click asks about: so many at one refit, and about so many in all.
FEWEST_OTHERS = 300
MOST_OTHERS = 2000
OTHERS_IN_ALL = 40_000
LARGE_GRAPH = 50_000  # Nodes. Beyond this, the bias of the paper's engines comes from such a sample too.


@dataclass(frozen=True)
class Tested:
    """`limits_hold` is about every refit. `to_unavailable` is as in `Tuning.clicks_to_unavailable`."""

    rows: list[MetricRow]
    accuracy: Accuracy
    limits_hold: bool
    to_unavailable: float


def backtest_of(evidence: Evidence, refit: Any) -> Backtest:
    """An audit's test, with fewer refits on a large log unless they are asked for: each costs more here."""
    affordable = max(REFIT_EVENTS // evidence.graph.log["events"], FEWEST_REFITS)
    return Backtest.of(evidence, refit, affordable if refit is None else None)


def backtested(
    backtest: Backtest, constraints: Constraints, setting: Setting, live: Mapping[str, Lists]
) -> Tested:
    """Each click meets the latest lists. Bias is taken at the first refit; for live lists, at the log's end.

    The setting's engine has been fitted to the past.
    """
    k = constraints.ranker.k
    plain_engines = [backtest.fitted(ENGINES[name]) for name in (*PAPER, *BASELINES)]
    others = int(np.clip(OTHERS_IN_ALL // backtest.refits, FEWEST_OTHERS, MOST_OTHERS))
    evaluator = Evaluator(
        backtest.evidence.graph, setting.limits.weight or "items", backtest.past.workers.memory
    )
    biases: list[Bias] = []
    evaluations: dict[tuple[str, int], Evaluation] = {}

    def chosen_lists(evidence: Evidence, sample: Sample) -> Lists:
        full = select(scored_candidates(constraints.as_of(evidence), setting, sample=sample), setting.limits)
        biases.append(full.bias)
        return full.lists

    def plain_lists(evidence: Evidence, sources: np.ndarray) -> dict[str, Lists]:
        lists = replace(constraints.ranker, evidence=evidence).each(plain_engines, sources)
        return {engine.name: one for engine, one in zip(plain_engines, lists, strict=True)}

    def first_lists(fit: Fit) -> dict[str, Lists]:
        """They are also scored for bias."""
        graph = fit.evidence.graph
        then = replace(evaluator, graph=graph)
        chosen = chosen_lists(fit.evidence, _all_nodes(graph))
        evaluations[CHOSEN, k] = then.lists(chosen, k)
        is_large = len(graph) > LARGE_GRAPH
        sample = _with_others(graph, fit.asked, MOST_OTHERS) if is_large else _all_nodes(graph)
        lists = plain_lists(fit.evidence, sample.positions)
        for name in PAPER:
            evaluations[name, k] = _evaluation(then, lists[name], k, sample)
        return {CHOSEN: chosen} | lists

    def later_lists(fit: Fit) -> dict[str, Lists]:
        graph = fit.evidence.graph
        sample = _all_nodes(graph) if setting.limits.min_widening else _with_others(graph, fit.asked, others)
        chosen = chosen_lists(fit.evidence, sample)
        return {CHOSEN: chosen} | plain_lists(fit.evidence, fit.asked)

    def ranks(fit: Fit) -> dict[str, np.ndarray]:
        lists = later_lists(fit) if evaluations else first_lists(fit)
        return {name: fit.ranks(one) for name, one in lists.items()}

    outcome = backtest.run(ranks, live)
    for name, lists in live.items():
        evaluations[name, k] = evaluator.lists(lists, k)
    rows, accuracy = judge(outcome, [k], constraints.ranker.seed)
    baseline = max(BASELINES, key=lambda name: outcome.hit_rate(name, k))
    is_available = constraints.rules.available_items(constraints.inventory)[constraints.inventory.of_log]
    return Tested(
        rows=rows + metric_rows(evaluations),
        accuracy=replace(accuracy, baseline=baseline),
        limits_hold=all(map(setting.limits.hold_for, biases)),
        to_unavailable=float(np.mean(~is_available[backtest.clicks.target])),
    )


def _evaluation(evaluator: Evaluator, lists: Lists, k: int, sample: Sample) -> Evaluation:
    """From a sample of the sources only the shares can be told, and not widening or the like."""
    graph = evaluator.graph
    if len(sample.positions) == len(graph):
        return evaluator.lists(lists, k)
    shares = [share.name for share in of_kind(Share)]
    offers = Offers.of_lists(graph, lists, k)
    by_page = evaluator.offers(replace(offers, weights=sample.stands_for), shares)
    views = sample.stands_for * graph.views[sample.positions]
    as_seen = evaluator.offers(replace(offers, weights=views), shares)
    return as_seen if evaluator.weight == "traffic" else Evaluation(by_page.asked, as_seen.seen)


def _all_nodes(graph: ItemGraph) -> Sample:
    return Sample(np.arange(len(graph)), np.ones(len(graph)))


def _with_others(graph: ItemGraph, asked: np.ndarray, others: int) -> Sample:
    """The asked nodes and a sample of the others."""
    sizes = graph.views / graph.views.sum() + 1 / len(graph)
    sizes[asked] = 0
    drawn, weights = sample_by_size(sizes, others)
    stands_for = np.zeros(len(graph))
    stands_for[asked] = 1
    stands_for[drawn] = weights
    nodes = np.flatnonzero(stands_for)
    return Sample(nodes, stands_for[nodes])
