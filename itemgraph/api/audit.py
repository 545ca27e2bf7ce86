"""The whole experiment of Blot et al., on anyone's log: open the source, then audit that evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from itemgraph.api import memory
from itemgraph.api.engines import GivenLists, engine_infos, engines_of, log_wanted_by
from itemgraph.api.options import AUDIT
from itemgraph.api.provenance import provenance, with_ends
from itemgraph.api.result import AuditResult
from itemgraph.api.shown import ShownLists
from itemgraph.api.sources import opened, paths_in
from itemgraph.common.arrays import even_sample
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import SeedOptions, as_flag, takes
from itemgraph.common.progress import outer_stage, stage
from itemgraph.evaluation.accuracy import Outcome
from itemgraph.evaluation.backtest import USUAL_ENGINES, Backtest, Fit, NoTest, lifetime_of, lists_by_name
from itemgraph.evaluation.details import details
from itemgraph.evaluation.evaluator import REFERENCES, Evaluations, Evaluator, metric_rows
from itemgraph.evaluation.journeys import journeys
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.options import AuditOptions
from itemgraph.evaluation.requirements import Requirement
from itemgraph.evaluation.result_rows import MetricRow
from itemgraph.evaluation.results import Accuracy, Audit
from itemgraph.evaluation.shown.measuring import Measured
from itemgraph.evaluation.side_by_side import comparisons, overlaps
from itemgraph.graph.community_profiles import large_communities
from itemgraph.graph.statistics import graph_statistics
from itemgraph.graph.titles import matched_titles, read_titles
from itemgraph.logs.options import ReadOptions
from itemgraph.report.options import ReportOptions
from itemgraph.similarity.engines import OWN, SEQUENCE, Engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.options import ListOptions
from itemgraph.similarity.ranking import Ranker

NO_PAST = "the log has no click before the date of the lists, to learn from"


@takes(*AUDIT)
def audit(source: Any, **options: Any) -> AuditResult:
    """Compare engines by next clicks found, confirmation, popularity influence, novelty and widening.

    Args:
        source: a graph, or anything that `build_graph` takes.

    `engine` also takes functions, and `lists` and `shown` also tables, or a dict of them by name. `lists`
    also takes what `tune` returned.
    """
    auditor = Auditor.of(options)
    can_use_log = not auditor.options.sources or auditor.shown.can_use_log
    with opened(source, options, auditor.log_wanted_by, keep_log=can_use_log) as evidence:
        return auditor.audit(evidence, provenance("audit", source, evidence.graph, options, AUDIT))


@dataclass(frozen=True, eq=False)
class Auditor:
    """What an audit was asked for, checked before any log is read. It can audit any evidence.

    Attributes:
        engines: those that were named, or else the usual ones, of which the source may not allow all.
        files: those that the lists and the titles came from.
    """

    options: AuditOptions
    shaping: ListOptions
    seed: int
    engines: list[Engine]
    given: GivenLists
    shown: ShownLists
    titles: pd.DataFrame | None
    rules: list[Requirement]
    files: list[Any]

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        options = AuditOptions.among(keywords)
        engines = engines_of(options.engine or USUAL_ENGINES)
        names = [engine.name for engine in engines]
        given = GivenLists.read(options.lists, names, options.lists_until)
        shown = ShownLists.of(options.shown, [*names, *given.tables], ReadOptions.among(keywords))
        titles = ReportOptions.among(keywords).titles
        metrics_of = dict.fromkeys([*names, *given.tables, *shown.tables, *REFERENCES], METRICS)
        rules = [Requirement.parse(rule, metrics_of).at_one_of(options.k) for rule in options.require]
        shown.refuse_rules_on_clicks(rules)
        _check_test(options, rules)
        return cls(
            options=options,
            shaping=ListOptions.among(keywords),
            seed=SeedOptions.among(keywords).seed,
            engines=engines,
            given=given,
            shown=shown,
            titles=read_titles(titles),
            rules=rules,
            files=[*given.files, *shown.files, *paths_in(titles)],
        )

    @property
    def log_wanted_by(self) -> str:
        """The feature for which a graph is too little, if any."""
        named_engines = self.engines if self.options.engine else []
        return (
            _test_demanded_by(self.options, self.rules)
            or log_wanted_by(named_engines)
            or self.shown.log_wanted_by
        )

    def audit(self, evidence: Evidence, run: Mapping[str, Any]) -> AuditResult:
        """All that an audit finds. `run` is its `provenance`."""
        graph = evidence.graph
        cutoffs = self.options.k
        engines = self.engines if self.options.engine else self._allowed_engines(evidence)
        memory_left = self._make_room(evidence, engines)
        own = self.given.on(graph, max(cutoffs))
        titles = matched_titles(self.titles, graph)
        shown = self.shown.measure(evidence, cutoffs)
        click_rows, accuracy, untested_because = self._test(evidence, engines, own)
        evidence.forget()
        lists = self.lists(evidence, engines) | own
        evidence.forget()
        evaluations = self.evaluate(evidence, lists, shown)
        # Much of both the statistics and the next steps takes one core, so they run side by side.
        spare = replace(evidence.workers, memory=memory_left)
        wait_for_statistics = spare.beside(graph_statistics, graph, spare, self.seed)
        audited = [*lists, *shown]
        metrics = metric_rows(evaluations) + click_rows
        steps = list_graphs = None
        if (self.options.sources or len(graph)) >= len(graph):  # A journey may come to any item.
            steps, list_graphs = journeys(graph, lists, max(cutoffs), evidence.workers, titles)
        evidence.workers.tidy()
        compared = comparisons(evaluations, audited, cutoffs)
        overlapping = overlaps(graph, lists, max(cutoffs))
        detailed = details(evaluations, audited, min(cutoffs), titles)
        with outer_stage("Describing the graph"):
            statistics = wait_for_statistics()
        has_communities = statistics["graph"]["communities"] is not None
        record = Audit(
            **with_ends(run, evidence),
            **statistics,
            communities=large_communities(graph, self.seed, titles) if has_communities else None,
            journeys=steps,
            list_graphs=list_graphs,
            engines=engine_infos(engines, own) | self.shown.describe(),
            shown={name: measured.record for name, measured in shown.items()} or None,
            metrics=metrics,
            accuracy=accuracy,
            untested_because=untested_because,
            comparisons=compared,
            overlaps=overlapping,
            details=detailed,
            requirements=[
                rule.check(metrics, both_weightings=self.options.weight is None) for rule in self.rules
            ],
        )
        inputs = [*graph.inputs, *self.files]
        return AuditResult(
            record, graph=graph, lists=lists, evaluations=evaluations, titles=titles, inputs=inputs
        )

    def _allowed_engines(self, evidence: Evidence) -> list[Engine]:
        engines = [engine for engine in self.engines if evidence.log or not engine.needs_log]
        return [engine for engine in engines if evidence.graph.directed or engine.family != SEQUENCE]

    def _make_room(self, evidence: Evidence, engines: list[Engine]) -> int:
        """Refuses an audit that cannot fit, and gives what its lists leave of the budget."""
        sources = min(self.options.sources or len(evidence.graph), len(evidence.graph))
        given_lists = len(self.given.tables) * memory.for_table(len(evidence.graph), max(self.options.k))
        needed = memory.for_lists(evidence, engines, max(self.options.k), sources) + given_lists
        is_tested = evidence.log and self.options.accuracy is not False and not self.options.sources
        test = memory.for_test(evidence) if is_tested else 0
        memory.make_room(
            needed + test, evidence, f"{named('accuracy', False)} and {named('sources')} need less."
        )
        return memory.left_beside(needed, evidence)

    def _test(
        self, evidence: Evidence, engines: list[Engine], own: Mapping[str, Lists]
    ) -> tuple[list[MetricRow], Accuracy | None, str | None]:
        """The test of next clicks. One that nobody insisted on must not cost the audit."""
        if self.options.accuracy is False:
            return [], None, None
        if _test_demanded_by(self.options, self.rules):
            return *self._tested(evidence, engines, own), None
        why = self._obstacle(evidence)
        # A user's function may rely on the whole graph. If it fails on that too, it raises there.
        users_faults = (Exception,) if any(engine.family == OWN for engine in engines) else ()
        try:
            if not why:
                return *self._tested(evidence, engines, own), None
        except NoTest as error:
            return [], None, error.spelled(as_flag)
        except ItemgraphError as error:
            why = f"on the earlier part of the log, an engine stopped. {error.spelled(as_flag)}"
        except users_faults as error:
            why = f"on the earlier part of the log, an engine raised {type(error).__name__}."
        return [], None, f"Next clicks cannot be tested: {why}"

    def _obstacle(self, evidence: Evidence) -> str:
        if self.options.sources:
            return "--sources leaves most items without a list."
        if evidence.log is None:
            return "a graph does not hold the clicks. Give the log."
        return ""

    def _tested(
        self, evidence: Evidence, engines: list[Engine], own: Mapping[str, Lists]
    ) -> tuple[list[MetricRow], Accuracy]:
        start, untested = self.given.start(evidence)
        backtest = Backtest.of(evidence, self.options.refit, start)
        if backtest.past is None:
            untested |= {engine.name: NO_PAST for engine in engines}
        fitted = [backtest.fitted(engine) for engine in engines if engine.name not in untested]

        def make(fit: Fit) -> dict[str, Lists]:
            ranker = Ranker(fit.evidence, max(self.options.k), self.shaping, self.seed)
            return lists_by_name(ranker, fitted, fit.asked_nodes)

        dated = {name: lists for name, lists in own.items() if name not in untested}
        return Outcome.of(backtest, self.options.k, make, dated).judged(fitted, untested)

    def lists(self, evidence: Evidence, engines: list[Engine]) -> dict[str, Lists]:
        """Each engine's lists: for every node, or for the sample that was asked for."""
        nodes = len(evidence.graph)
        sources = even_sample(np.arange(nodes), self.options.sources or nodes, self.seed)
        return lists_by_name(Ranker(evidence, max(self.options.k), self.shaping, self.seed), engines, sources)

    def evaluate(
        self, evidence: Evidence, lists: Mapping[str, Lists], shown: Mapping[str, Measured]
    ) -> Evaluations:
        """The metrics of these lists, of what was shown and of the references, at each cut-off."""
        evaluator = Evaluator(evidence.graph, self.options.weight or "items", evidence.workers.memory)
        keys = [(name, k) for name in lists for k in self.options.k]
        with stage("Scoring the lists"):
            references = evaluator.references(self.options.k)
            scored = evidence.workers.local().map(lambda key: evaluator.lists(lists[key[0]], key[1]), keys)
            evaluations = dict(zip(keys, scored, strict=True))
            for name, measured in shown.items():
                evaluations |= {(name, k): one for k, one in measured.evaluations(evaluator).items()}
            return evaluations | references


def _test_demanded_by(options: AuditOptions, rules: list[Requirement]) -> str:
    """The option that insists on the test of next clicks, if any does."""
    for name in ("accuracy", "refit", "lists_until"):
        value = getattr(options, name)
        if value is not None and value is not False:  # A date may be 0, which equals False.
            return named(name, value)
    return next((named("require", rule.rule) for rule in rules if rule.is_on_clicks), "")


def _check_test(options: AuditOptions, rules: list[Requirement]) -> None:
    lifetime_of(options.refit)  # A mistyped duration is refused before the log is read.
    demanded_by = _test_demanded_by(options, rules)
    if demanded_by and options.accuracy is False:
        raise ItemgraphError(f"{demanded_by} tests next clicks, so drop {named('accuracy', False)}.")
    if demanded_by and options.sources:
        raise ItemgraphError(
            f"{demanded_by} asks every source's list: drop {named('sources')}, "
            f"or take users with {named('sample')}."
        )
