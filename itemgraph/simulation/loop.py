"""The feedback loop: train on the clicks, click on the lists, and again."""

from collections.abc import Callable
from functools import partial

import numpy as np

from itemgraph.common.workers import Workers
from itemgraph.simulation.base import over_blocks
from itemgraph.simulation.choice import ClickRules, click
from itemgraph.simulation.clicks import ATTENTION_DECAY, Clicks
from itemgraph.simulation.options import Model
from itemgraph.simulation.registry import Recipe
from itemgraph.simulation.world import World


class Audience:
    """The users of a world, following one recommender.

    Attributes:
        items, positions: users x steps, as in `Clicks`, filled in up to `step`.
        shown: users x steps x `shown_places`, the first recommendations in each list, and then -1.
    """

    def __init__(
        self, world: World, model: Model, recipe: Recipe, workers: Workers, shown_places: int = 0
    ) -> None:
        self.world = world
        self.model = model
        self.workers = workers
        self.recommender = recipe.make(world, model, workers)
        self.items = np.empty((model.world.users, model.world.steps), np.int32)
        self.positions = np.empty_like(self.items)
        self.shown = np.full((*self.items.shape, shown_places), -1, np.int32)
        self.step = 0
        self.trained_items = 0
        self.attention = np.arange(1, model.world.items + 1) ** -ATTENTION_DECAY
        self.tie_keys = world.stream(f"ties of {recipe.name}")
        self.rules = ClickRules(
            new_items=model.world.new_items,
            new_first=model.loop.interleaving == "new-first",
            random_slots=model.loop.interleaving == "random",
            keep_slots=model.loop.consumed == "kept",
            shared_shuffle=model.loop.shuffle == "shared",
            threshold=model.loop.activity_threshold,
            utility_key=world.utility_key,
            shuffle_key=world.key("shuffles"),
            slot_key=world.key("slots"),
            tie_key=np.uint64(0),
        )

    def clicks(self, steps: int | None = None) -> Clicks:
        """The clicks of the first so many steps, or all so far. They cannot be written to."""
        steps = self.step if steps is None else steps
        catalogue = steps * self.model.world.new_items
        views = self.items[:, :steps], self.positions[:, :steps], self.world.categories[:catalogue]
        for view in views:
            view.flags.writeable = False
        return Clicks(*views, self.model.protocol.propensity_weighting)

    def advance(
        self, until: int | None = None, report: Callable[[float], None] = lambda clicks: None
    ) -> "Audience":
        """Live up to the start of step `until`, or to the end. Where one pauses changes nothing."""
        until = self.model.world.steps if until is None else until
        trainings = self.model.trainings
        while self.step < until:
            if self.step in trainings:
                self._train()
            trainings_done = len(range(trainings.start, self.step + 1, trainings.step))
            next_training = trainings.start + trainings_done * trainings.step
            stop = min(until, next_training)
            has_scores_a_user = self.recommender.personal and self.trained_items > 0
            width = self.trained_items if has_scores_a_user else stop
            for clicks in over_blocks(self.workers, partial(self._click, stop), len(self.items), width):
                report(clicks)
            self.step = stop
        return self

    def scores(self, users: slice) -> np.ndarray:
        if not self.trained_items:
            return np.empty((1, 0), np.float32)
        return np.ascontiguousarray(self.recommender.scores(users), np.float32)

    def _train(self) -> None:
        clicks = self.clicks()
        self.recommender.fit(clicks)
        self.trained_items = clicks.shape[1]
        self.rules = self.rules._replace(tie_key=self.tie_keys.integers(2**64, dtype=np.uint64))

    def _click(self, stop: int, users: slice) -> int:
        # Between two trainings users do not affect each other, so a block can live all those steps at once.
        items = self.items[users]
        world = self.world
        click(
            items,
            self.positions[users],
            self.shown[users],
            users.start,
            self.step,
            stop,
            self.scores(users),
            world.tastes[users],
            world.topics,
            self.attention,
            self.rules,
        )
        return len(items) * (stop - self.step)
