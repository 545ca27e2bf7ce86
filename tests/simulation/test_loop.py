from itertools import product

import numpy as np
import pytest
from scipy import stats

from itemgraph.simulation import recommenders
from itemgraph.simulation.loop import LANES
from itemgraph.simulation.options import PAPER_RECOMMENDERS
from itemgraph.simulation.registry import GRAPH_ENGINES
from itemgraph.simulation.world import noisy

EVERY = [*PAPER_RECOMMENDERS, "adamic_adar", "pearson"]


def branch(key, index):
    value = (int(key) + (int(index) + 1) * 0x9E3779B97F4A7C15) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def uniform(key, index):
    return ((branch(key, index) >> 12) + 0.5) / 2**52


def whole_list(people, scores, user, step):
    """The list that the kernel never builds, from the same random numbers."""
    loop, rules, count = people.model.loop, people.rules, people.model.world.new_items
    new = list(range(step * count, (step + 1) * count))
    key = branch(branch(rules.shuffle_key, user * (loop.shuffle == "per-user")), step)
    for place in range(count):
        other = place + int(uniform(key, place) * (count - place))
        new[place], new[other] = new[other], new[place]
    consumed = set(people.items[user, :step])
    old = [item for item in np.argsort(-scores) if loop.consumed == "kept" or item not in consumed]
    shown, key = [], branch(branch(rules.slot_key, user), step)
    while new and old:
        takes_new = {
            "recommended-first": len(shown) % 2 == 1,
            "new-first": len(shown) % 2 == 0,
            "random": uniform(key, len(shown)) < len(new) / (len(new) + len(old)),
        }[loop.interleaving]
        shown.append((new if takes_new else old).pop(0))
    return np.array(shown + new + old)


def known_utilities(world):
    users, items = range(world.size.users), range(world.size.items)
    keys = [branch(world.utility_key, user) for user in users]
    shares = [[noisy(0.98, np.uint64(branch(key, 2 * item + 1))) for item in items] for key in keys]
    return world.utility(np.array([items])) * shares


def untied(clicks):
    scores = np.tile(np.arange(clicks.shape[1]) - 20, (clicks.shape[0], 1))
    return np.random.default_rng(clicks.shape).permuted(scores, axis=1)


SWITCHES = [
    *(
        {"interleaving": interleaving, "consumed": consumed}
        for interleaving, consumed in product(
            ["recommended-first", "new-first", "random"], ["dropped", "kept"]
        )
    ),
    {"shuffle": "shared"},
    {"training": "single"},
    {"retrain_every": 4},
    {"activity_threshold": 0.08},
    {"new_items": 1, "start_up": 1},
    {"new_items": 70, "steps": 8, "topics": 2},
]


@pytest.mark.parametrize("switches", SWITCHES, ids=str)
def test_each_click_is_the_argmax_over_the_whole_list(audience, switches):
    people = audience(untied, users=12, **switches).advance()
    known = known_utilities(people.world)
    scores = np.empty((12, 0))
    for step in range(people.model.world.steps):
        if step in people.model.trainings:
            scores = untied(people.clicks(step))
        for user in range(12):
            shown = whole_list(people, scores[user], user, step)
            values = np.arange(1, len(shown) + 1) ** -0.8 * known[user, shown]
            values[np.isin(shown, people.items[user, :step])] = -1
            expected = shown[values.argmax()], values.argmax() + 1
            if values.max() < people.model.loop.activity_threshold:
                expected = -1, 0
            assert (people.items[user, step], people.positions[user, step]) == expected


def test_noise_decides_between_items_that_are_worth_the_same(audience):
    people = audience("random", users=12)
    people.world.topics[:], people.attention[:] = 0.05, 1
    best = known_utilities(people.world)[:, :30].reshape(12, 6, 5).argmax(axis=2) + 5 * np.arange(6)
    assert (people.advance(6).items[:, :6] == best).all()


@pytest.mark.parametrize("name", EVERY)
def test_one_click_a_step_no_repeats_and_the_same_start_up(audience, name):
    people = audience(name).advance()
    assert (people.items >= 0).all() and (people.items < 5 * np.arange(1, 25)).all()
    assert all(len(set(row)) == 24 for row in people.items)
    other = audience(untied).advance()
    assert (people.items[:, :6] == other.items[:, :6]).all()
    assert (people.items[:, 6:] != other.items[:, 6:]).any()


@pytest.mark.parametrize("name", EVERY)
def test_pauses_blocks_and_threads_change_nothing(audience, monkeypatch, name):
    whole = audience(name, retrain_every=5).advance()
    monkeypatch.setattr(recommenders, "BLOCK_CELLS", 300)
    split = audience(name, retrain_every=5, threads=2).advance(3).advance(13).advance()
    assert (whole.items == split.items).all() and (whole.positions == split.positions).all()


@pytest.mark.parametrize("name", GRAPH_ENGINES)
def test_every_graph_engine_can_be_followed(audience, name):
    people = audience(name, steps=8).advance()
    assert people.recommender.scores(slice(0, 30)).max() > 0


def test_ties_fall_evenly_and_afresh_for_each_user_and_training(audience):
    tied = [1, 2, 5, LANES + 1, LANES + 2]
    people = audience(
        lambda clicks: np.isin(np.arange(clicks.shape[1]), tied), users=4000, new_items=20, start_up=2
    )
    # Everyone takes whatever comes first, so the clicks show the head of the list.
    people.world.topics[:] = 0.05
    people.advance(4)
    fresh = ~np.isin(people.items[:, :2], tied).any(axis=1)
    pairs, counts = np.unique(people.items[fresh, 2:4], axis=0, return_counts=True)
    assert np.isin(pairs, tied).all() and len(pairs) == 20
    assert stats.chisquare(counts).pvalue > 0.001


def test_single_training_never_recommends_later_items(audience):
    people = audience("popularity", training="single", start_up=None).advance()
    recommended = people.items < 5 * np.arange(24)
    assert not recommended[:, :12].any() and recommended[:, 12].any()
    assert people.items[recommended].max() < 60
