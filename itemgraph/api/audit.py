"""The whole experiment of Blot et al., on anyone's log: open the source, then audit that evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from itemgraph.api.engines import engine_infos, engines_of, log_wanted_by, own_lists, own_tables
from itemgraph.api.next_clicks import NextClickTest
from itemgraph.api.options import AUDIT
from itemgraph.api.provenance import provenance
from itemgraph.api.result import AuditResult
from itemgraph.api.shown import ShownLists
from itemgraph.api.sources import opened, paths_in
from itemgraph.common.keywords import takes
from itemgraph.common.options import SeedOptions
from itemgraph.common.progress import outer_stage, stage
from itemgraph.common.sampling import even_sample
from itemgraph.evaluation.details.gathering import details
from itemgraph.evaluation.evaluator import REFERENCES, Evaluations, Evaluator, metric_rows
from itemgraph.evaluation.journeys import journeys
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.options import AuditOptions
from itemgraph.evaluation.requirements import Requirement
from itemgraph.evaluation.results import Audit
from itemgraph.evaluation.shown.measuring import Measured
from itemgraph.evaluation.side_by_side import comparisons, overlaps
from itemgraph.graph.community_profiles import large_communities
from itemgraph.graph.statistics import graph_statistics
from itemgraph.graph.titles import matched_titles
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.side_tables.titles import read_titles
from itemgraph.report.options import ReportOptions
from itemgraph.similarity.engines import PAPER, Engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.options import ListOptions
from itemgraph.similarity.ranking import Ranker


@takes(*AUDIT)
def audit(source: Any, **options: Any) -> AuditResult:
    """Compare engines by next clicks found, confirmation, popularity influence, novelty and widening.

    Args:
        source: a graph, or anything that `build_graph` takes.

    `engine` also takes functions, and `lists` and `shown` also tables, or a dict of them by name.
    """
    auditor = Auditor.of(options)
    can_use_log = auditor.test.can_use_log or auditor.shown.can_use_log
    with opened(source, options, auditor.log_wanted_by, keep_log=can_use_log) as evidence:
        return auditor.audit(evidence, provenance("audit", source, evidence.graph, options, AUDIT))


@dataclass(frozen=True, eq=False)
class Auditor:
    """What an audit was asked for, checked before any log is read. It can audit any evidence.

    Attributes:
        tables: lists made elsewhere, by name.
        files: those that the tables and the titles came from.
    """

    options: AuditOptions
    shaping: ListOptions
    seed: int
    engines: list[Engine]
    tables: dict[str, pd.DataFrame]
    shown: ShownLists
    titles: pd.DataFrame | None
    rules: list[Requirement]
    test: NextClickTest
    files: list[Any]

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        options = AuditOptions.among(keywords)
        engines = engines_of(options.engine or PAPER)
        names = [engine.name for engine in engines]
        tables = own_tables(options.lists, names)
        shown = ShownLists.of(options.shown, [*names, *tables], ReadOptions.among(keywords))
        titles = ReportOptions.among(keywords).titles
        metrics_of = dict.fromkeys([*names, *tables, *shown.tables, *REFERENCES], METRICS)
        rules = [Requirement.parse(rule, metrics_of).at_one_of(options.k) for rule in options.require]
        shown.refuse_rules_on_clicks(rules)
        shaping = ListOptions.among(keywords)
        seed = SeedOptions.among(keywords).seed
        return cls(
            options=options,
            shaping=shaping,
            seed=seed,
            engines=engines,
            tables=tables,
            shown=shown,
            titles=read_titles(titles),
            rules=rules,
            test=NextClickTest(options, rules, shaping, seed),
            files=[*paths_in(options.lists), *shown.files, *paths_in(titles)],
        )

    @property
    def log_wanted_by(self) -> str:
        """The feature for which a graph is too little, if any."""
        return self.test.demanded_by or log_wanted_by(self.engines) or self.shown.log_wanted_by

    def audit(self, evidence: Evidence, run: Mapping[str, Any]) -> AuditResult:
        """All that an audit finds. `run` is its `provenance`."""
        graph = evidence.graph
        cutoffs = self.options.k
        own = own_lists(self.tables, graph, max(cutoffs))
        titles = matched_titles(self.titles, graph)
        shown = self.shown.measure(evidence, cutoffs)
        test = self.test.run(evidence, self.engines, own)
        lists = self.lists(evidence) | own
        evaluations = self.evaluate(evidence, lists, shown)
        # Much of both the statistics and the next steps takes one core, so they run side by side.
        wait_for_statistics = evidence.workers.beside(graph_statistics, graph, evidence.workers, self.seed)
        audited = [*lists, *shown]
        metrics = metric_rows(evaluations) + test.rows
        steps = list_graphs = None
        if (self.options.sources or len(graph)) >= len(graph):  # A journey may come to any item.
            steps, list_graphs = journeys(graph, lists, max(cutoffs), evidence.workers, titles)
        compared = comparisons(evaluations, audited, cutoffs)
        overlapping = overlaps(graph, lists, max(cutoffs))
        detailed = details(evaluations, audited, min(cutoffs), titles)
        with outer_stage("Describing the graph"):
            statistics = wait_for_statistics()
        has_communities = statistics["graph"]["communities"] is not None
        record = Audit(
            **run,
            **statistics,
            communities=large_communities(graph, self.seed, titles) if has_communities else None,
            journeys=steps,
            list_graphs=list_graphs,
            engines=engine_infos(self.engines, own) | self.shown.describe(),
            shown={name: measured.record for name, measured in shown.items()} or None,
            metrics=metrics,
            accuracy=test.accuracy,
            untested_because=test.untested_because,
            comparisons=compared,
            overlaps=overlapping,
            details=detailed,
            requirements=[rule.check(metrics) for rule in self.rules],
        )
        inputs = [*graph.inputs, *self.files]
        return AuditResult(
            record, graph=graph, lists=lists, evaluations=evaluations, titles=titles, inputs=inputs
        )

    def lists(self, evidence: Evidence) -> dict[str, Lists]:
        """Each engine's lists: for every node, or for the sample that was asked for."""
        nodes = len(evidence.graph)
        sources = even_sample(np.arange(nodes), self.options.sources or nodes, self.seed)
        made = Ranker(evidence, max(self.options.k), self.shaping, self.seed).each(self.engines, sources)
        return {engine.name: lists for engine, lists in zip(self.engines, made, strict=True)}

    def evaluate(
        self, evidence: Evidence, lists: Mapping[str, Lists], shown: Mapping[str, Measured]
    ) -> Evaluations:
        """The metrics of these lists, of what was shown and of the references, at each cut-off."""
        evaluator = Evaluator(evidence.graph, self.options.weight, evidence.workers.memory)
        keys = [(name, k) for name in lists for k in self.options.k]
        with stage("Scoring the lists"):
            references = evaluator.references(self.options.k)
            scored = evidence.workers.local().map(lambda key: evaluator.lists(lists[key[0]], key[1]), keys)
            evaluations = dict(zip(keys, scored, strict=True))
            for name, measured in shown.items():
                evaluations |= {(name, k): one for k, one in measured.evaluations(evaluator).items()}
            return evaluations | references
