"""Claims, put as differences within a world and judged by their intervals over the worlds."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import stdtrit

from itemgraph.simulation.results import JudgedClaim, MeanOverWorlds
from itemgraph.simulation.studies import (
    FILTERING,
    LEARNERS,
    LINK_PREDICTION,
    TRAININGS,
    Key,
    StudyPlan,
    WorldOutcome,
)

ABOVE = 1
BELOW = -1

BASELINES = ("random", "ideal", "popularity")
# Each bias, the side of 0 on which a change in it does harm, and that harm in words.
HARMS = [
    ("confirmation", ABOVE, "stay in a category more"),
    ("popularity_influence", ABOVE, "favour popular items more"),
    ("widening", BELOW, "reach fewer items"),
]


@dataclass(frozen=True)
class Claim:
    """That `scale` times the sum of `plus`, less that of `minus`, lies on one `side` of zero."""

    study: str
    text: str
    case: str
    side: int
    plus: Sequence[Key]
    minus: Sequence[Key] = ()
    scale: float = 1

    def judged(self, outcomes: Sequence[WorldOutcome]) -> JudgedClaim:
        effects = [
            sum(world.values[key] for key in self.plus) - sum(world.values[key] for key in self.minus)
            for world in outcomes
        ]
        found = estimate([self.scale * effect for effect in effects])
        verdict = "unclear"
        if found.low is not None and found.low > 0:
            verdict = "holds" if self.side == ABOVE else "reversed"
        elif found.high is not None and found.high < 0:
            verdict = "holds" if self.side == BELOW else "reversed"
        return JudgedClaim(
            study=self.study,
            claim=self.text,
            case=self.case,
            claimed="above 0" if self.side == ABOVE else "below 0",
            verdict=verdict,
            **asdict(found),
        )


def estimate(values: Sequence[float]) -> MeanOverWorlds:
    """The mean over the worlds where a value is defined, its standard error and Student's 95% interval."""
    known = np.array([value for value in values if not np.isnan(value)])
    if len(known) < 2:
        return MeanOverWorlds(None, None, None, None, reason="it is defined in fewer than two worlds")
    mean = float(known.mean())
    error = float(known.std(ddof=1) / np.sqrt(len(known)))
    margin = float(stdtrit(len(known) - 1, 0.975)) * error
    return MeanOverWorlds(mean, error, mean - margin, mean + margin)


def paper_claims(plan: StudyPlan) -> list[Claim]:
    claims = [*_utility(plan), *_evaluation(plan), *_homogenization(plan), *_weighting(plan)]
    return [claim for claim in claims if claim.study in plan.studies]


def feedback_claims(plan: StudyPlan) -> list[Claim]:
    """Hypotheses about the engines, put as claims so that they are judged like the paper's.

    Those that compare the two families come first, and head the report.
    """
    names = [run.recommender for run in plan.runs() if run.recommender not in BASELINES]
    return [*_families(plan), *_biases(plan, names), *_effects_on_users(plan, names)]


def _at(
    plan: StudyPlan, name: str, metric: str, training: str = "repeated", weighted: bool = False
) -> list[Key]:
    """The key of a metric at the last step, as the one term of a sum."""
    return [Key(name, training, weighted, metric, plan.model.world.steps)]


def _families(plan: StudyPlan) -> Iterator[Claim]:
    for metric, side, _ in HARMS:
        for text, compared in [
            ("Link prediction amplifies more than collaborative filtering", f"amplified_{metric}"),
            ("Clicks end up more biased under link prediction", f"clicks_{metric}"),
        ]:
            links = [key for name in LINK_PREDICTION for key in _at(plan, name, compared)]
            filters = [key for name in FILTERING for key in _at(plan, name, compared)]
            yield Claim("feedback", text, metric.replace("_", " "), side, links, filters, 1 / len(links))


def _biases(plan: StudyPlan, names: Sequence[str]) -> Iterator[Claim]:
    for metric, side, harm in HARMS:
        for name in names:
            amplified = _at(plan, name, f"amplified_{metric}")
            yield Claim("feedback", f"Once followed, an engine's lists {harm}", name, side, amplified)
        for name in names:
            own = _at(plan, name, f"clicks_{metric}")
            random = _at(plan, "random", f"clicks_{metric}")
            yield Claim("feedback", f"Clicks {harm} than under random", name, side, own, random)


def _effects_on_users(plan: StudyPlan, names: Sequence[str]) -> Iterator[Claim]:
    for name in names:
        own = _at(plan, name, "utility")
        random = _at(plan, "random", "utility")
        yield Claim("feedback", "An engine gives more utility than random", name, ABOVE, own, random)
        everyone = _at(plan, name, "global_homogenization")
        yield Claim("feedback", "An engine homogenises everyone", name, ABOVE, everyone)


def _utility(plan: StudyPlan) -> Iterator[Claim]:
    for text, training, side, names in [
        ("A retrained recommender gives more utility than random", "repeated", ABOVE, ["content", "social"]),
        ("A retrained recommender gives less utility than random", "repeated", BELOW, ["mf", "popularity"]),
        ("One trained once gives more utility than random", "single", ABOVE, ["content", "social", "mf"]),
    ]:
        for name in names:
            own = _at(plan, name, "utility", training)
            random = _at(plan, "random", "utility", training)
            yield Claim("utility", text, name, side, own, random)


def _evaluation(plan: StudyPlan) -> Iterator[Claim]:
    def ndcg(name: str, log: str, training: str) -> list[Key]:
        return _at(plan, log, f"ndcg_of_{name}", training)

    for name, rival in [("mf", "social"), ("social", "mf")]:
        for training in TRAININGS:
            own = ndcg(name, name, training)
            other = ndcg(rival, name, training)
            text = "A recommender wins held-out nDCG on its own log"
            yield Claim("evaluation", text, f"{name} ({training})", ABOVE, own, other)
    for training in TRAININGS:
        home = ndcg("mf", "mf", training) + ndcg("social", "social", training)
        away = ndcg("social", "mf", training) + ndcg("mf", "social", training)
        yield Claim("evaluation", "The nDCG gap shifts toward the log's maker", training, ABOVE, home, away)


def _homogenization(plan: StudyPlan) -> Iterator[Claim]:
    study = "homogenization"
    near = "neighbor_homogenization"
    everyone = "global_homogenization"
    steps = plan.model.world.steps
    soon = next(step for step in plan.checkpoints() if 10 * step >= 6 * steps)
    for name in LEARNERS:
        repeated = _at(plan, name, near)
        single = _at(plan, name, near, "single")
        early = [single[0]._replace(step=soon)]
        yield Claim(study, "Retraining homogenises neighbours", name, ABOVE, repeated)
        yield Claim(
            study, "Retraining homogenises neighbours more than one training", name, ABOVE, repeated, single
        )
        yield Claim(study, "One training homogenises neighbours at first", name, ABOVE, early)
        yield Claim(study, "Later after one training, homogenisation falls", name, BELOW, single, early)
        yield Claim(study, "Retraining homogenises everyone", name, ABOVE, _at(plan, name, everyone))
        losers = _at(plan, name, "loss_correlation")
        yield Claim(study, "Users who lose utility are more homogenised", name, BELOW, losers)
    for more, less in [
        ("popularity", "mf"),
        ("popularity", "social"),
        ("mf", "content"),
        ("social", "content"),
    ]:
        first = _at(plan, more, everyone)
        second = _at(plan, less, everyone)
        yield Claim(
            study, "One homogenises everyone more than another", f"{more} > {less}", ABOVE, first, second
        )


def _weighting(plan: StudyPlan) -> Iterator[Claim]:
    for text, metric, side in [
        ("Weighting raises utility", "utility", ABOVE),
        ("Weighting homogenises neighbours less", "neighbor_homogenization", BELOW),
    ]:
        for name in LEARNERS:
            weighted = _at(plan, name, metric, weighted=True)
            yield Claim("weighting", text, name, side, weighted, _at(plan, name, metric))
