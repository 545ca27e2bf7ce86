import numpy as np
import pytest
from scipy import stats

from itemgraph.simulation.options import WorldOptions
from itemgraph.simulation.social import network
from itemgraph.simulation.world import DEVIATION, NOISE_BOUND, World, _dirichlet, noisy


@pytest.fixture(scope="module")
def world():
    return World(WorldOptions(), seed=3)


@pytest.mark.parametrize("mean", [5e-6, 3e-5, 0.05, 0.98])
def test_noise_is_the_stated_beta(mean):
    size = mean * (1 - mean) / DEVIATION**2 - 1
    draws = [noisy(mean, np.uint64(key)) for key in range(5000)]
    assert stats.kstest(draws, stats.beta(mean * size, (1 - mean) * size).cdf).pvalue > 0.001


@pytest.mark.parametrize("mean", [0.0, 1e-300, 1e-11, 1.0])
def test_a_mean_with_no_such_beta_is_kept(mean):
    assert noisy(mean, np.uint64(1)) == mean


def test_dirichlet_draws_survive_tiny_parameters():
    prior = np.array([0.005, 0.005, 0.02, 0.07])
    draws = _dirichlet(np.random.default_rng(0), prior, 40_000)
    np.testing.assert_allclose(draws.sum(axis=1), 1)
    np.testing.assert_allclose(draws.mean(axis=0), stats.dirichlet(prior).mean(), atol=0.008)
    np.testing.assert_allclose(draws.var(axis=0), stats.dirichlet(prior).var(), atol=0.008)


def test_utility_is_fixed_and_near_the_dot_product(world):
    everything = world.utility(np.arange(1000)[None])
    noise = everything - world.tastes @ world.topics.T
    assert np.abs(noise).max() <= NOISE_BOUND * 1.001
    assert noise[everything > 0.01].std() == pytest.approx(DEVIATION, rel=0.02)
    assert world.utility(np.array([[7, -1], [3, 9]]), slice(40, 42)).tolist() == [
        [everything[40, 7], 0],
        [everything[41, 3], everything[41, 9]],
    ]


def test_tags_use_the_highest_threshold_that_leaves_every_item_one(world):
    threshold = world.topics[world.tags == 1].min()
    assert world.tags.any(axis=1).all()
    assert (world.topics[world.tags == 0] < threshold).all()
    assert not (world.topics > threshold).any(axis=1).all()


def test_friends_use_the_highest_threshold_that_leaves_everyone_one(world):
    friends, covariance = network(world.tastes, None).toarray() > 0, np.cov(world.tastes)
    np.fill_diagonal(covariance, -np.inf)
    threshold = covariance[friends].min()
    assert friends.any(axis=1).all() and (friends == friends.T).all()
    assert covariance[~friends].max() < threshold
    assert not (covariance > threshold + 1e-15).any(axis=1).all()


@pytest.mark.parametrize("count", [1, 7, 99])
def test_nearest_friends_equal_a_full_search(world, count):
    covariance = np.cov(world.tastes)
    np.fill_diagonal(covariance, -np.inf)
    found = network(world.tastes, count).indices.reshape(100, count)
    assert (found == np.argsort(-covariance, axis=1)[:, :count]).all()


def test_worlds_of_neighbouring_seeds_are_all_different():
    size = WorldOptions(users=2, steps=2)
    assert len({World(size, seed, number).tastes.tobytes() for seed in range(3) for number in range(3)}) == 9
