"""The chosen setting on the test span: beside itself without limits, an audit's engines, and live lists."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from itemgraph.common.arrays import Sample
from itemgraph.evaluation.accuracy import Outcome
from itemgraph.evaluation.backtest import USER_GROUPS, USUAL_ENGINES, Backtest, Fit, lists_by_name
from itemgraph.evaluation.crowding import Concentration
from itemgraph.evaluation.evaluator import Evaluation, Evaluator, metric_rows
from itemgraph.evaluation.metrics.declaration import Share
from itemgraph.evaluation.metrics.registry import of_kind
from itemgraph.evaluation.offers import Offers
from itemgraph.evaluation.result_rows import MetricRow
from itemgraph.evaluation.results import Accuracy
from itemgraph.serving.candidates import sample_with
from itemgraph.serving.full_lists import full_lists
from itemgraph.serving.limits import Limits, Setting
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.engines import ENGINES
from itemgraph.similarity.lists import Lists
from itemgraph.tuning.results import CHOSEN, UNLIMITED, Cost
from itemgraph.tuning.search import cost_of

OTHER_SOURCES = 2000  # They stand for the sources that no click asks about.
FRESH_SHARE = 1 / 24  # Of the time for which lists are served.
LARGE_GRAPH = 50_000  # Nodes. Beyond this, the bias of the other engines comes from such a sample.


@dataclass(frozen=True)
class Tested:
    """`limits_hold` is about every refit. The last two are as in `Tuning`."""

    rows: list[MetricRow]
    accuracy: Accuracy
    limits_hold: bool
    cost: Cost | None
    crowding_when_fresh: float | None


def tested(
    backtest: Backtest,
    constraints: Constraints,
    setting: Setting,
    live: Mapping[str, Lists],
    untested: Mapping[str, str],
) -> Tested:
    """Each click meets the latest lists. Bias is taken at the first refit; for live lists, at the log's end.

    The setting has been fitted to the past. Stock and blocks bind every maker of lists.
    """
    k = constraints.ranker.k
    limits = setting.limits
    rivals = [backtest.fitted(ENGINES[name]) for name in USUAL_ENGINES]
    settings = {CHOSEN: setting}
    if limits.by_metric:
        settings[UNLIMITED] = Setting(setting.engine, Limits(weight=limits.weight), setting.max_age)
    evaluator = Evaluator(backtest.evidence.graph, limits.weight or "items", backtest.evidence.workers.memory)
    evaluations: dict[tuple[str, int], Evaluation] = {}
    missed: set[str] = set()
    when_fresh = FreshCrowding(backtest)

    def make(fit: Fit) -> dict[str, Lists]:
        then = constraints.as_of(fit.evidence)
        graph = fit.evidence.graph
        is_first = not evaluations
        others = OTHER_SOURCES if limits.on_shares else 0
        sample = None if is_first else sample_with(then, fit.asked, others, limits.by_metric)
        made = dict(zip(settings, full_lists(then, list(settings.values()), sample), strict=True))
        missed.update(made[CHOSEN].missed)
        lists = {name: one.lists for name, one in made.items()}
        when_fresh.add(fit, lists[CHOSEN])

        ranker = then.ranker_among(then.allowed(None))
        if not is_first:
            return lists | lists_by_name(ranker, rivals, fit.asked_nodes)
        at_first = replace(evaluator, graph=graph)
        evaluations.update({(name, k): at_first.lists(one.of_nodes(graph), k) for name, one in lists.items()})
        others = OTHER_SOURCES if len(graph) > LARGE_GRAPH else len(graph)
        sample = sample_with(then, fit.asked_nodes, others, ())
        of_rivals = lists_by_name(ranker, rivals, sample.positions)
        evaluations.update(
            {(name, k): _evaluation(at_first, one, k, sample) for name, one in of_rivals.items()}
        )
        return lists | of_rivals

    dated = {name: lists for name, lists in live.items() if name not in untested}
    outcome = Outcome.of(backtest, [k], make, dated)
    evaluations |= {(name, k): evaluator.lists(lists, k) for name, lists in live.items()}
    rows, accuracy = outcome.judged(rivals, untested)

    chosen = outcome.cards[CHOSEN]
    cost = None
    if free := outcome.cards.get(UNLIMITED):
        cost = cost_of(outcome.hit_rate(chosen, k), outcome.hit_rate(free, k), outcome.tested_clicks)
    crowding = outcome.crowding(chosen, k)
    is_crowded = bool(limits.max_crowding and crowding and crowding.value > limits.max_crowding)
    return Tested(
        rows=rows + metric_rows(evaluations),
        accuracy=accuracy,
        limits_hold=not missed and not is_crowded,
        cost=cost,
        crowding_when_fresh=when_fresh.value(),
    )


class FreshCrowding:
    """The crowding of lists on just the clicks that come soon after they are made."""

    def __init__(self, backtest: Backtest) -> None:
        served_for = backtest.schedule.period or backtest.clicks.time[-1] - backtest.split
        self._soon = int(served_for * FRESH_SHARE)
        self._lists = Concentration(USER_GROUPS)
        self._readers = Concentration(USER_GROUPS)

    def add(self, fit: Fit, lists: Lists) -> None:
        clicks = fit.clicks.only(fit.clicks.time <= fit.start + self._soon)
        targets, row, _ = replace(fit, clicks=clicks).meet(lists)
        self._lists.add(targets, row, clicks.group)
        self._readers.add_clicks(clicks.target, clicks.group)

    def value(self) -> float | None:
        lists = self._lists.estimate()
        readers = self._readers.estimate()
        return round(lists.value / readers.value, 9) if lists and readers else None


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
