"""The six repeated worlds in T-RECS, for benchmarks/simulator.py. Runs on Python 3.8, without itemgraph.

Takes a .npz file of a world, and prints each recommender's CPU seconds and mean utility as JSON.
"""

import json
import sys
import time
import warnings

import numpy as np
from trecs.components import Creators, Users
from trecs.metrics import InteractionSimilarity
from trecs.models import ContentFiltering, ImplicitMF, PopularityRecommender, SocialFiltering

START_UP, NEW_ITEMS = 10, 10


class Publisher(Creators):
    """Hands out the world's items, a step's worth at a time."""

    def __init__(self, topics):
        super().__init__(topics)
        self.batches = iter(np.split(topics.T, len(topics) // NEW_ITEMS, axis=1))

    def generate_items(self):
        return next(self.batches)


class Fixed(ContentFiltering):
    """Keeps the profiles that it is given: the true ones for `ideal`, zeros for `random`."""

    def _update_internal_state(self, interactions):
        pass


def build(name, tastes, topics, friends):
    users, factors = tastes.shape
    kind, profiles, extra = {
        "popularity": (PopularityRecommender, np.ones((users, 1)), {}),
        "mf": (ImplicitMF, np.zeros((users, factors)), {"model_params": {"iterations": 3}}),
        "content": (ContentFiltering, np.zeros((users, factors)), {}),
        "social": (SocialFiltering, friends, {}),
        "random": (Fixed, np.zeros((users, factors)), {}),
        "ideal": (Fixed, tastes.copy(), {}),
    }[name]

    class OldItemsOnly(kind):
        def generate_recommendations(self, k=1, item_indices=None):
            return super().generate_recommendations(k, item_indices[:, :-NEW_ITEMS] if k else None)

    stream = np.random.default_rng(0)
    model = OldItemsOnly(
        user_representation=profiles,
        item_representation=np.zeros((profiles.shape[1], 0)),
        actual_user_representation=Users(tastes, attention_exp=-0.8, repeat_interactions=False),
        actual_item_representation=np.zeros((factors, 0)),
        creators=Publisher(topics),
        interleaving_fn=lambda k, items: stream.permuted(items[:, -NEW_ITEMS:], axis=1),
        num_items_per_iter=NEW_ITEMS,
        seed=0,
        **extra,
    )
    model.add_metrics(InteractionSimilarity([(user, (user + 1) % users) for user in range(users)]))
    return model


def run(name, tastes, topics, friends):
    started = time.process_time()
    model = build(name, tastes, topics, friends)
    model.startup_and_train(START_UP, no_new_items=False)
    model.set_num_items_per_iter("all")
    steps, keep = len(topics) // NEW_ITEMS - START_UP, {"reset_interactions": False} if name == "mf" else {}
    model.run(steps, train_between_steps=True, random_items_per_iter=NEW_ITEMS, **keep)
    utility = np.take_along_axis(tastes @ topics.T, model.users.user_interactions, axis=1).sum(axis=1).mean()
    return {"seconds": time.process_time() - started, "utility": utility}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    world = dict(np.load(sys.argv[1]))
    run("mf", world["tastes"], world["topics"][: 12 * NEW_ITEMS], world["friends"])  # Compiles LensKit.
    print(json.dumps({name: run(name, **world) for name in sys.argv[2:]}))
