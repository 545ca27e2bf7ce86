"""The feedback loop: train on the clicks, click on the lists, and again (Chaney et al., definition 2).

A list is never built. It is sorted, shuffled and interleaved only as far as a user could still find
something better, which is a few positions on average.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import inline, kernel
from itemgraph.common.workers import Workers
from itemgraph.simulation.options import Model
from itemgraph.simulation.recommenders import ATTENTION_DECAY, Clicks, over_blocks
from itemgraph.simulation.registry import Recipe
from itemgraph.simulation.world import NOISE_BOUND, World, affinity, branch, known_utility, uniform

LANES = 32

# Two affinities further apart than this keep their order whatever the noise, which then need not be drawn.
NOISE_MARGIN = 5 * NOISE_BOUND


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
        """Run up to the start of step `until`, or to the end. Where one pauses changes nothing."""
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
        # Between two trainings users do not affect each other, so a block can run all those steps at once.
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


class ClickRules(NamedTuple):
    new_items: int
    new_first: bool
    random_slots: bool
    keep_slots: bool
    shared_shuffle: bool
    threshold: float
    utility_key: np.uint64
    shuffle_key: np.uint64
    slot_key: np.uint64
    tie_key: np.uint64


@inline
def _find_tops(scores: np.ndarray, row: int, tops: np.ndarray) -> None:
    """Item i runs in lane i % LANES. Each lane's best score leads to the best of all in a few steps."""
    for lane in range(LANES):
        tops[lane] = -np.inf
    for start in range(0, scores.shape[1], LANES):
        for lane in range(min(LANES, scores.shape[1] - start)):
            tops[lane] = max(tops[lane], scores[row, np.uint64(start + lane)])


@inline
def _rank_more(scores: np.ndarray, row: int, tops: np.ndarray, order: np.ndarray, ranked: int) -> int:
    """Append to `order` every item with the best score not yet ranked, and return the new length."""
    level = tops[0]
    for lane in range(LANES):
        level = max(level, tops[lane])
    for lane in range(LANES):
        if tops[lane] == level:
            top = np.float32(-np.inf)
            for item in range(lane, scores.shape[1], LANES):
                score = scores[row, np.uint64(item)]
                if score == level:
                    order[ranked] = item
                    ranked += 1
                top = max(top, score if score < level else top)
            tops[lane] = top
    return ranked


@inline
def _shuffle_step(candidates: np.ndarray, place: int, end: int, key: np.uint64) -> int:
    """One step of a Fisher-Yates shuffle of candidates[place:end]. Returns the place swapped with."""
    other = place + int(uniform(key, place) * (end - place))
    candidates[place], candidates[other] = candidates[other], candidates[place]
    return other


@kernel
def click(
    items: np.ndarray,
    positions: np.ndarray,
    shown: np.ndarray,
    first_user: int,
    first_step: int,
    last_step: int,
    scores: np.ndarray,
    tastes: np.ndarray,
    topics: np.ndarray,
    attention: np.ndarray,
    rules: ClickRules,
) -> None:
    """Fill in a block of users' `items`, `positions` and `shown` for steps that lie between two trainings.

    `scores` has a row for each of these users, or one for all; before any training it has no columns.
    `attention[p]` is the discount at position p + 1.
    """
    trained = scores.shape[1]
    tops = np.empty(LANES, np.float32)
    order = np.empty(trained, np.int32)
    tie_ends = np.empty(trained, np.int32)
    swaps = np.empty(trained, np.int32)
    candidates = np.empty(rules.new_items, np.int32)
    clicked_by = np.full(len(topics), -1, np.int32)
    ranked = 0

    for row in range(len(items)):
        user = first_user + row
        utility_key = branch(rules.utility_key, user)
        tie_key = branch(rules.tie_key, user)
        user_shuffles = branch(rules.shuffle_key, 0 if rules.shared_shuffle else user)
        score_row = min(row, len(scores) - 1)
        if score_row == row:
            _find_tops(scores, row, tops)
            ranked = 0
        shuffled = consumed = 0
        for step in range(first_step):
            if 0 <= items[row, step] < trained:
                clicked_by[items[row, step]] = row
                consumed += 1
        ceiling = 0.0
        for topic in range(tastes.shape[1]):
            ceiling = max(ceiling, tastes[row, topic])

        for step in range(first_step, last_step):
            shuffle_key = branch(user_shuffles, step)
            slot_key = branch(branch(rules.slot_key, user), step)
            for place in range(rules.new_items):
                candidates[place] = step * rules.new_items + place
            new_left = rules.new_items
            old_left = trained if rules.keep_slots else trained - consumed
            best = np.int64(-1)
            best_slot = -1
            best_mean = 0.0
            best_value = -1.0
            margin = 0.0
            cursor = 0
            recommended = 0

            for slot in range(new_left + old_left):
                all_shown = recommended >= shown.shape[2]
                if all_shown and attention[slot] * ceiling < best_value - margin:
                    break
                if new_left == 0 or old_left == 0:
                    is_new = old_left == 0
                elif rules.random_slots:
                    is_new = uniform(slot_key, slot) * (new_left + old_left) < new_left
                else:
                    is_new = (slot % 2 == 0) == rules.new_first

                if is_new:
                    place = rules.new_items - new_left
                    _shuffle_step(candidates, place, rules.new_items, shuffle_key)
                    item = np.int64(candidates[place])
                    new_left -= 1
                else:
                    while True:
                        if cursor == ranked:
                            ranked = _rank_more(scores, score_row, tops, order, ranked)
                            for place in range(cursor, ranked):
                                tie_ends[place] = ranked
                        if cursor == shuffled:
                            alone = tie_ends[cursor] == cursor + 1
                            swaps[cursor] = (
                                cursor if alone else _shuffle_step(order, cursor, tie_ends[cursor], tie_key)
                            )
                            shuffled += 1
                        item = np.int64(order[cursor])
                        cursor += 1
                        if rules.keep_slots or clicked_by[item] != row:
                            break
                    old_left -= 1
                    if not all_shown:
                        shown[row, step, recommended] = item
                        recommended += 1
                    if clicked_by[item] == row:
                        continue

                mean = affinity(tastes, row, topics, item)
                lead = attention[slot] * mean - best_value
                if abs(lead) <= margin:
                    lead = attention[slot] * known_utility(mean, utility_key, item)
                    lead -= attention[best_slot] * known_utility(best_mean, utility_key, best)
                if lead > 0:
                    best = item
                    best_slot = slot
                    best_mean = mean
                    best_value = attention[slot] * mean
                    margin = attention[slot] * NOISE_MARGIN

            if (
                rules.threshold
                and attention[best_slot] * known_utility(best_mean, utility_key, best) < rules.threshold
            ):
                best = np.int64(-1)
                best_slot = -1
            items[row, step] = best
            positions[row, step] = best_slot + 1
            if 0 <= best < trained:
                clicked_by[best] = row
                consumed += 1

        # The next user may share this order, and breaks its ties afresh.
        for place in range(shuffled - 1, -1, -1):
            order[place], order[swaps[place]] = order[swaps[place]], order[place]
