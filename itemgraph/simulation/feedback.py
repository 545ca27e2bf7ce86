"""The two papers joined: Blot et al.'s metrics, followed through Chaney et al.'s loop."""

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.evaluation.evaluator import Evaluator
from itemgraph.evaluation.offers import Offers
from itemgraph.simulation import measures
from itemgraph.simulation.base import Recommender
from itemgraph.simulation.clicks import Clicks
from itemgraph.simulation.engines import graph_of
from itemgraph.simulation.studies import ALONE, Key, StudyPlan, WorldOutcome, WorldRun, measure
from itemgraph.simulation.world import World

CHECKPOINTS = 10
LIST_LENGTH = 10
BIASES = ("confirmation", "popularity_influence", "widening")


class Judge:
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
    steps = plan.checkpoints(CHECKPOINTS)
    audiences = {run: plan.audience(world, run).advance() for run in plan.runs()}
    unswayed = {step: Judge(audiences[WorldRun("random")].clicks(step)) for step in steps}

    def lists(run: WorldRun, judge: Judge) -> dict[str, float]:
        recommender = plan.recipe(run.recommender).make(world, plan.model_of(run), ALONE)
        recommender.fit(judge.clicks)
        return judge.lists(recommender, world.stream(f"list ties at {judge.clicks.items.shape[1]}"))

    for run, audience in audiences.items():
        outcome.values |= measure(run, audience, audiences[WorldRun("ideal")], steps).values
        for since, step in zip([0, *steps], steps, strict=False):
            judge = Judge(audience.clicks(step))
            followed = lists(run, judge)
            unfollowed = lists(run, unswayed[step])
            sides = {
                "lists": followed,
                "amplified": {metric: followed[metric] - unfollowed[metric] for metric in BIASES},
                "clicks": judge.pairs(*judge.clicks.moves(since)),
            }
            for side, found in sides.items():
                outcome.values |= {Key(*run, f"{side}_{metric}", step): found[metric] for metric in BIASES}
    return outcome
