"""The studies, a world at a time: those of Chaney et al. (sections 4 and 5), and `feedback`.

That one follows the metrics of Blot et al. through the loop.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.workers import Workers
from itemgraph.evaluation.evaluator import Evaluator
from itemgraph.evaluation.offers import Offers
from itemgraph.simulation import measures, registry
from itemgraph.simulation.loop import Audience
from itemgraph.simulation.options import PAPER_RECOMMENDERS, Model, TrainingOptions
from itemgraph.simulation.recommenders import Clicks, Recommender
from itemgraph.simulation.registry import Recipe, graph_of, recipe_for
from itemgraph.simulation.world import World

CHECKPOINTS = 20
TRAININGS = ("single", "repeated")
LEARNERS = ("popularity", "mf", "content", "social")
RIVALS = ("mf", "social")
LINK_PREDICTION = ("common_neighbors", "adamic_adar")
FILTERING = ("cosine", "pearson")

# Of the feedback study.
FEEDBACK_CHECKPOINTS = 10
LIST_LENGTH = 10
BIASES = ("confirmation", "popularity_influence", "widening")

# Homogenisation is measured on every pair of users.
MOST_USERS = 5_000

PICTURED_USERS = 40
PICTURED_ITEMS = 100

ALONE = Workers(threads=1, memory=2**30)


class WorldRun(NamedTuple):
    recommender: str
    training: str = "repeated"
    weighted: bool = False


class Key(NamedTuple):
    """Names one number of a world. `step` is the number of steps run."""

    recommender: str
    training: str
    weighted: bool
    metric: str
    step: int


@dataclass
class WorldOutcome:
    """What a world gave: its numbers, each user's point in figure 8, and the utilities of figure 2."""

    values: dict[Key, float] = field(default_factory=dict)
    users: dict[str, np.ndarray] = field(default_factory=dict)
    utility_matrix: Any = None


@dataclass(frozen=True)
class StudyPlan:
    """Studies to run in every world. `extras` are recommenders to run beside their own."""

    studies: tuple[str, ...]
    model: Model
    seed: int
    worlds: int
    extras: tuple[Recipe, ...] = ()

    def runs(self) -> list[WorldRun]:
        """Every run that the studies need, once; first those of `ideal`, which the others are set against."""
        extras = [recipe.name for recipe in self.extras]
        runs = [WorldRun("ideal", training) for training in TRAININGS]
        if {"utility", "homogenization"} & {*self.studies}:
            runs += [
                WorldRun(name, training) for name in [*PAPER_RECOMMENDERS, *extras] for training in TRAININGS
            ]
        if "evaluation" in self.studies:
            runs += [WorldRun(name, training) for name in [*RIVALS, *extras] for training in TRAININGS]
        if "weighting" in self.studies:
            names = [
                name
                for name in [*LEARNERS, *extras]
                if "propensity_weighting" in self.recipe(name).kind.options
            ]
            runs += [WorldRun(name, weighted=weighted) for name in names for weighted in (False, True)]
        if "feedback" in self.studies:
            runs += [
                WorldRun(name) for name in ["random", *LINK_PREDICTION, *FILTERING, "popularity", *extras]
            ]
        trainings = {run.training for run in runs[len(TRAININGS) :]}
        return [run for run in dict.fromkeys(runs) if run.training in trainings]

    def recipes(self) -> list[Recipe]:
        return [self.recipe(run.recommender) for run in self.runs()]

    def check(self) -> None:
        """Refuse what cannot be run as asked."""
        if self.model.world.users > MOST_USERS:
            raise ItemgraphError(
                f"An experiment compares every pair of users, "
                f"so it takes at most {MOST_USERS:,} {named('users')}. "
                f"Add {named('worlds')} for narrower intervals, or use `simulate` for a large log."
            )
        taken = {run.recommender for run in replace(self, extras=()).runs()}
        for recipe in self.extras:
            if recipe.name in taken:
                raise ItemgraphError(f"This study already has a recommender called {recipe.name}.")
            if recipe not in self.recipes():
                raise ItemgraphError(f"{named('recommender', recipe.name)} has no weighting to study.")
            taken.add(recipe.name)
        registry.refuse_unused_options(self.model, self.recipes())

    def memory_needed(self) -> int:
        """For one world: a run, and the users x users and users x items tables of its measures."""
        size = self.model.world
        ranks = bool({"evaluation", "feedback"} & {*self.studies})
        tables = size.users * (64 * size.users + 48 * size.steps + (48 if ranks else 2) * size.items)
        return registry.memory_needed(self.model, self.recipes()) + tables

    def recipe(self, name: str) -> Recipe:
        return next((recipe for recipe in self.extras if recipe.name == name), None) or recipe_for(name)

    def model_of(self, run: WorldRun) -> Model:
        """--start-up is for repeated training; single training always comes half way."""
        loop = self.model.loop if run.training == "repeated" else replace(self.model.loop, start_up=None)
        protocol = TrainingOptions(training=run.training, propensity_weighting=run.weighted)
        return replace(self.model, loop=loop, protocol=protocol)

    def audience(self, world: World, run: WorldRun) -> Audience:
        return Audience(world, self.model_of(run), self.recipe(run.recommender), ALONE)

    def checkpoints(self, count: int = CHECKPOINTS) -> list[int]:
        """Evenly spread numbers of steps, after which measures are taken; the last is the end."""
        return sorted({-(-self.model.world.steps * point // count) for point in range(1, count + 1)})


def study_world(number: int, plan: StudyPlan) -> WorldOutcome:
    """Make every run of the plan in the world of this number, and measure it."""
    world = World(plan.model.world, plan.seed, number)
    outcome = WorldOutcome()
    steps = plan.checkpoints()
    users = world.size.users
    random_partners = (np.arange(users) + world.stream("pairing").integers(1, users, users)) % users
    ideals: dict[str, Audience] = {}
    for run in plan.runs():
        audience = plan.audience(world, run)
        partners = []
        for step in steps:
            audience.advance(step)
            preferences = audience.recommender.preferences() if audience.trained_items else None
            partners.append(measures.partners(preferences, random_partners))
        # Of each kind of training, the first run is that of `ideal`.
        ideal = ideals.setdefault(run.training, audience)
        found = measure(run, audience, ideal, steps, partners)
        outcome.values |= found.values
        outcome.users |= found.users
        if "evaluation" in plan.studies and run.recommender in _tested(plan) and not run.weighted:
            for metric, value in _held_out(audience, plan):
                outcome.values[Key(*run, metric, steps[-1])] = value
    pictured_items = np.arange(min(PICTURED_ITEMS, world.size.items))
    outcome.utility_matrix = world.utility(pictured_items[None], slice(0, PICTURED_USERS))
    return outcome


def measure(
    run: WorldRun,
    audience: Audience,
    ideal: Audience,
    steps: list[int],
    partners: Sequence[np.ndarray] = (),
) -> WorldOutcome:
    """Utility and homogenisation after each of `steps`; that of neighbours too, given partners for each."""
    world = audience.world
    outcome = WorldOutcome()
    utility = world.utility(audience.items)
    everyone = np.arange(world.size.users)
    own_overlaps = measures.jaccards(audience.items, world.size.items, steps)
    ideal_overlaps = measures.jaccards(ideal.items, world.size.items, steps)
    for place, (own, best) in enumerate(zip(own_overlaps, ideal_overlaps, strict=True)):
        since = steps[place - 1] if place else 0
        step = steps[place]
        excess = own - best
        values = {
            "step_utility": utility[:, since:step].mean(),
            "utility": utility[:, :step].sum(axis=1).mean(),
            "global_homogenization": measures.mean_over_pairs(excess),
        }
        if partners:
            with_partner = excess[everyone, partners[place]]
            values["neighbor_homogenization"] = with_partner.mean()
        outcome.values |= {Key(*run, metric, step): value for metric, value in values.items()}

    if partners and run == WorldRun(run.recommender) and audience is not ideal:
        gain = utility.sum(axis=1) - world.utility(ideal.items).sum(axis=1)
        outcome.values[Key(*run, "loss_correlation", step)] = measures.correlation(gain, with_partner)
        outcome.values[Key(*run, "loss_slope", step)] = measures.slope(gain, with_partner)
        outcome.users[run.recommender] = np.column_stack([gain, with_partner])
    return outcome


def _tested(plan: StudyPlan) -> list[str]:
    return list(dict.fromkeys([*RIVALS, *(recipe.name for recipe in plan.extras)]))


def _held_out(audience: Audience, plan: StudyPlan) -> Iterator[tuple[str, float]]:
    """How each tested recommender does on the log that this audience left."""
    world = audience.world
    rest, hidden = measures.hold_out(audience.clicks(), world.stream("split"))
    for name in _tested(plan):
        recommender = plan.recipe(name).make(world, audience.model, ALONE)
        recommender.fit(rest)
        order = measures.best_first(recommender, rest.items, world.stream(f"held-out ties of {name}"))
        yield f"ndcg_of_{name}", measures.ndcg(order, hidden)


class BiasScorer:
    """Scores pairs of items against the graph of one log."""

    def __init__(self, clicks: Clicks) -> None:
        items = np.arange(clicks.shape[1])
        table = pd.DataFrame({"item": items, "category": clicks.categories}).astype(str)
        self.clicks = clicks
        self.graph = graph_of(clicks, table)
        # Items that are no nodes are numbered after those that are.
        outsiders = pd.Index(np.setdiff1d(items, self.graph.ids))
        self.ids = self.graph.ids.append(outsiders)
        self.number = self.ids.argsort().astype(np.int32)
        self.categories = self.graph.categories.with_outsiders(outsiders, table)

    def pairs(self, sources: np.ndarray, targets: np.ndarray) -> dict[str, float]:
        """As an audit scores readers' own moves: each source weighs 1, split over its pairs."""
        nodes = len(self.graph)
        cells = self.number[np.array([sources, targets])]
        cells = cells[:, cells[0] < nodes]
        if not cells.size:
            return dict.fromkeys(BIASES, np.nan)
        counts = sparse.csr_array(
            (np.ones(cells.shape[1], np.int32), tuple(cells)), (nodes, len(self.number))
        )
        offers = Offers(np.arange(nodes), counts, self.categories, self.ids)
        found = Evaluator(self.graph).offers(offers, only=("confirmation", "popularity_influence"))
        widening = np.count_nonzero(np.unique(cells[1]) < nodes) / nodes
        shares = np.array([found["confirmation"], found["popularity_influence"], widening], float)
        return dict(zip(BIASES, shares, strict=True))

    def lists(self, recommender: Recommender, stream: np.random.Generator) -> dict[str, float]:
        """The best items that each user has not clicked, paired with the user's last click."""
        seen = self.clicks.matrix
        last = self.clicks.latest(1)
        users = np.flatnonzero(np.diff(last.indptr))
        best = measures.best_first(recommender, self.clicks.items, stream)[users, :LIST_LENGTH]
        rows, places = np.nonzero(np.take_along_axis(seen.toarray()[users], best, axis=1) == 0)
        return self.pairs(last.indices[rows], best[rows, places])


def feedback_world(number: int, plan: StudyPlan) -> WorldOutcome:
    """Each recommender's lists are also made from the log of people who follow `random`, and compared."""
    world = World(plan.model.world, plan.seed, number)
    outcome = WorldOutcome()
    steps = plan.checkpoints(FEEDBACK_CHECKPOINTS)
    audiences = {run: plan.audience(world, run).advance() for run in plan.runs()}
    under_random = {step: BiasScorer(audiences[WorldRun("random")].clicks(step)) for step in steps}

    def lists(run: WorldRun, scorer: BiasScorer) -> dict[str, float]:
        recommender = plan.recipe(run.recommender).make(world, plan.model_of(run), ALONE)
        recommender.fit(scorer.clicks)
        return scorer.lists(recommender, world.stream(f"list ties at {scorer.clicks.items.shape[1]}"))

    for run, audience in audiences.items():
        outcome.values |= measure(run, audience, audiences[WorldRun("ideal")], steps).values
        for since, step in zip([0, *steps], steps, strict=False):
            scorer = BiasScorer(audience.clicks(step))
            followed = lists(run, scorer)
            unfollowed = lists(run, under_random[step])
            sides = {
                "lists": followed,
                "amplified": {metric: followed[metric] - unfollowed[metric] for metric in BIASES},
                "clicks": scorer.pairs(*scorer.clicks.moves(since)),
            }
            for side, found in sides.items():
                outcome.values |= {Key(*run, f"{side}_{metric}", step): found[metric] for metric in BIASES}
    return outcome
