"""Studies of the feedback loop, over several simulated worlds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from itemgraph.api.provenance import REPORT_FORMAT, recorded
from itemgraph.api.result import Result
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import RunOptions, SeedOptions, takes, unknown
from itemgraph.common.progress import stage
from itemgraph.common.workers import start_workers
from itemgraph.report.document import Document
from itemgraph.report.options import SaveOptions
from itemgraph.simulation import registry
from itemgraph.simulation.claims import estimate, feedback_claims, paper_claims
from itemgraph.simulation.options import EXPERIMENT_OPTIONS, PAPER_STUDIES, STUDIES, ExperimentOptions, Model
from itemgraph.simulation.results import CurvePoint, Experiment, Samples
from itemgraph.simulation.studies import Key, StudyPlan, WorldOutcome, feedback_world, study_world

PLOTTED_USERS = 300


class ExperimentResult(Result):
    """An experiment. `metrics` has every curve, and `claims` every verdict, each with its 95% interval."""

    record: Experiment
    table_files = ("metrics.csv", "claims.csv")

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each run, metric and step."""
        return pd.DataFrame(self.data["metrics"])

    @property
    def claims(self) -> pd.DataFrame:
        """A row for each claim and case: the side of 0 claimed, the effect measured, and the verdict."""
        return pd.DataFrame(self.data["claims"])

    def tables(self) -> list[pd.DataFrame]:
        return [self.metrics, self.claims]

    def document(self) -> Document:
        from itemgraph.report.experiment import experiment_document

        return experiment_document(self.record)

    def __repr__(self) -> str:
        return f"<ExperimentResult of {', '.join(self.record.studies)}>"


@takes(*EXPERIMENT_OPTIONS, SaveOptions)
def experiment(name: str = "all", **options: Any) -> ExperimentResult:
    """Run a study in several simulated worlds, and judge its claims.

    Args:
        name: "utility", "evaluation", "homogenization" or "weighting" for a study of Chaney et al., "all"
            for those four, or "feedback" to have people follow the item-graph engines.

    `recommender` adds one or several to the study's own, and takes whatever `simulate` does.
    """
    if name not in STUDIES:
        raise unknown("experiment", name, STUDIES)
    asked = ExperimentOptions.among(options)
    seeded = SeedOptions.among(options)
    run = RunOptions.among(options)
    model = Model.among(options)
    extras = tuple(map(registry.recipe_for, asked.recommender))
    plan = StudyPlan(PAPER_STUDIES if name == "all" else (name,), model, seeded.seed, asked.worlds, extras)
    groups = [asked, model.world, model.loop, model.recommenders, seeded, SaveOptions.among(options)]
    if run.temp_dir is not None:
        raise ItemgraphError(f"{named('temp_dir')} does not apply: an experiment spills nothing.")
    plan.check()

    outcomes = _run_worlds(plan, run)
    claims = feedback_claims(plan) if name == "feedback" else paper_claims(plan)
    record = Experiment(
        format=REPORT_FORMAT,
        **recorded(["experiment", name], groups),
        studies=list(plan.studies),
        first_training={one.training: plan.model_of(one).trainings.start for one in plan.runs()},
        claims=[claim.judged(outcomes) for claim in claims],
        metrics=[_curve_point(key, outcomes) for key in outcomes[0].values],
        samples=_samples(plan, outcomes),
    )
    return ExperimentResult(record)


def _run_worlds(plan: StudyPlan, run: RunOptions) -> list[WorldOutcome]:
    study = feedback_world if "feedback" in plan.studies else study_world
    outcomes = []
    needed = plan.memory_needed()
    with start_workers(run) as workers, stage("Simulating worlds", plan.worlds) as advance:
        registry.refuse_too_large(needed, workers)
        if not workers.remote:
            workers = replace(workers, threads=min(workers.threads, workers.memory // needed))
        for outcome in workers.map(study, range(plan.worlds), plan):
            outcomes.append(outcome)
            advance(1)
    return outcomes


def _curve_point(key: Key, outcomes: Sequence[WorldOutcome]) -> CurvePoint:
    found = estimate([world.values[key] for world in outcomes])
    return CurvePoint(**key._asdict(), **asdict(found))


def _samples(plan: StudyPlan, outcomes: Sequence[WorldOutcome]) -> Samples:
    utility_matrix = None
    users = None
    if "utility" in plan.studies:
        utility_matrix = outcomes[0].utility_matrix.round(2).tolist()
    if "homogenization" in plan.studies:
        per_world = -(-PLOTTED_USERS // plan.worlds)
        users = {
            name: [user for world in outcomes for user in world.users[name][:per_world].round(3).tolist()]
            for name in outcomes[0].users
        }
    return Samples(utility_matrix, users)
