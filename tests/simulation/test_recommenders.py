import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

import itemgraph as ig
from itemgraph.simulation.algebra import nonnegative_solve
from itemgraph.simulation.recommenders import Clicks
from itemgraph.simulation.registry import recipe_for
from itemgraph.simulation.social import network

EVERYONE = slice(0, 30)


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def fitted(audience, request):
    """A recommender fitted once on a log with gaps, and that log's weights as a dense table."""

    def fitted(name, **options):
        people = audience(
            "random", activity_threshold=0.05, propensity_weighting=request.param, **options
        ).advance()
        weights = np.zeros((30, 120))
        for user, step in np.argwhere(people.items >= 0):
            weights[user, people.items[user, step]] = people.positions[user, step] ** (0.8 * request.param)
        assert (people.items < 0).any()
        recommender = recipe_for(name).make(people.world, people.model, people.workers)
        if name in ("popularity", "social"):  # An earlier fit must leave no trace.
            recommender.fit(people.clicks(9))
        recommender.fit(people.clicks())
        return recommender, weights, people.clicks()

    return fitted


@pytest.mark.parametrize(
    "switches", [{}, {"consumed": "kept", "interleaving": "random"}, {"training": "single"}]
)
def test_the_shortlist_of_ideal_gives_the_clicks_of_a_full_ranking(audience, switches):
    people = audience("ideal", **switches).advance()
    full = audience(
        lambda clicks: people.world.utility(np.arange(clicks.shape[1])[None]), **switches
    ).advance()
    assert (people.items == full.items).all() and (people.positions == full.positions).all()


def test_popularity_sums_the_columns(fitted):
    recommender, weights, _ = fitted("popularity")
    np.testing.assert_allclose(recommender.scores(EVERYONE), [weights.sum(axis=0)])


@pytest.mark.parametrize("kind", ["binary", "real"])
def test_content_equals_scipy_nnls(fitted, kind):
    recommender, weights, _ = fitted("content", tags=kind)
    tags = recommender.world.tags if kind == "binary" else recommender.world.topics
    design = np.vstack([tags, 1e-4 * np.eye(20)])
    theta = np.array([optimize.nnls(design, np.pad(row, (0, 20)))[0] for row in weights])
    np.testing.assert_allclose(recommender.preferences(), theta, atol=1e-7)
    np.testing.assert_allclose(recommender.scores(EVERYONE), theta @ tags.T, atol=1e-7)


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 12), st.booleans())
def test_nnls_reaches_the_least_loss_with_few_rows_or_equal_columns(seed, rows, columns, binary):
    stream = np.random.default_rng(seed)
    design = stream.random((rows, columns)) ** 3
    design = (design > 0.2).astype(float) if binary else design
    design = np.vstack([design[:, stream.integers(columns, size=columns)], 1e-4 * np.eye(columns)])
    wanted = np.pad(stream.random((40, rows)) > 0.6, [(0, 0), (0, columns)]).astype(float)
    found = nonnegative_solve(design.T @ design, wanted @ design)
    least = [optimize.nnls(design, row, maxiter=1000)[1] for row in wanted]
    assert (found >= 0).all()
    np.testing.assert_allclose(np.linalg.norm(found @ design.T - wanted, axis=1), least, atol=1e-7)


def sweeps(theta, weights, count, ridge):
    def best(fixed, weights):
        confidence, penalty = np.where(weights > 0, weights, 0.001), ridge * np.eye(fixed.shape[1])
        matrices = np.einsum("rc,ca,cb->rab", confidence, fixed, fixed) + penalty
        return np.linalg.solve(matrices, (weights @ fixed)[..., None])[..., 0]

    for _ in range(count):
        beta = best(theta, weights.T)
        theta = best(beta, weights)
    return theta, theta @ beta.T


@pytest.mark.parametrize("cold_start", [False, True])
def test_mf_equals_direct_solves(fitted, cold_start):
    recommender, weights, clicks = fitted("mf", rank=6, ridge=0.05, cold_start=cold_start)
    theta, scores = sweeps(recommender.world.stream("mf at 24").normal(0, 0.1, (30, 6)), weights, 20, 0.05)
    np.testing.assert_allclose(recommender.scores(EVERYONE), scores, atol=1e-8)
    recommender.fit(clicks)
    again = scores if cold_start else sweeps(theta, weights, 3, 0.05)[1]
    np.testing.assert_allclose(recommender.scores(EVERYONE), again, atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"friends": 4}, {"trust": "binary"}], ids=str)
def test_social_equals_the_dense_update(fitted, options):
    recommender, weights, _ = fitted("social", **options)
    clicked = (weights > 0).astype(float)
    trust = friends = network(recommender.world.tastes, options.get("friends")).toarray()
    for _ in range(0 if "trust" in options else 10):
        credit = (weights / (trust @ clicked + 1e-12)) @ clicked.T
        trust = friends * (0.3 + trust * credit) / (0.3 + clicked.sum(axis=1))
    np.testing.assert_allclose(recommender.preferences(), trust)
    np.testing.assert_allclose(recommender.scores(EVERYONE), trust @ weights)


def test_an_engine_sums_its_similarity_to_the_last_five_clicks(audience):
    people = audience("cosine", activity_threshold=0.05).advance()
    trails = [row[row >= 0] for row in people.items[:, :23]]
    links = np.zeros((115, 115))
    for trail in trails:
        np.add.at(links, (trail[1:], trail[:-1]), 1)
    links += links.T
    links /= np.maximum(np.linalg.norm(links, axis=1, keepdims=True), 1)
    cosines = links @ links.T
    np.fill_diagonal(cosines, 0)
    expected = [cosines[trail[-5:]].sum(axis=0) for trail in trails]
    np.testing.assert_allclose(people.recommender.scores(EVERYONE), expected, atol=1e-6)


def test_gaps_are_no_clicks():
    items = np.array([[0, -1, 2, 3], [-1, -1, -1, -1], [-1, 1, -1, 0]], np.int32)
    clicks = Clicks(items, np.ones_like(items), np.zeros(4))
    assert clicks.latest(2).toarray().tolist() == [[0, 0, 1, 1], [0, 0, 0, 0], [1, 1, 0, 0]]
    assert np.transpose(clicks.moves()).tolist() == [[0, 2], [2, 3], [1, 0]]
    assert np.transpose(clicks.moves(since=3)).tolist() == [[2, 3], [1, 0]]


class Shunning:
    def fit(self, clicks):
        self.counts = clicks.matrix.sum(axis=0)

    def scores(self, users):
        return -self.counts


def test_every_form_of_own_recommender_gives_the_same_log(audience, tmp_path):
    def table(clicks):
        return np.tile(-clicks.matrix.sum(axis=0), (clicks.shape[0], 1))

    forms = [lambda clicks: list(table(clicks)[0]), table, lambda clicks: sparse.coo_array(table(clicks))]
    for form in forms:
        form.__name__ = "Shunning"  # Ties are drawn by name.
    (tmp_path / "mine.py").write_text("def Shunning(clicks):\n    return -clicks.matrix.sum(axis=0)\n")
    expected = audience(Shunning).advance().items
    for form in [*forms, Shunning(), f"{tmp_path}/mine.py:Shunning"]:
        assert (audience(form).advance().items == expected).all()


def test_infinite_scores_come_first_and_last(audience):
    people = audience(lambda clicks: np.where(np.arange(clicks.shape[1]) == 3, np.inf, -np.inf)).advance(7)
    unseen = ~(people.items[:, :6] == 3).any(axis=1)
    assert set(people.items[unseen & (people.positions[:, 6] == 1), 6]) == {3}


@pytest.mark.parametrize(
    ("recommender", "message"),
    [
        (lambda clicks: [1, 2], r"shape \(30, 30\), or \(30,\) to serve all users, not shape \(2,\)"),
        (lambda clicks: None, "not a NoneType"),
        (lambda clicks: "best", "not a str"),
        (lambda clicks: np.full(30, np.nan), "NaN"),
        (dict, "none of these"),
        (3, "none of these"),
        ("nowhere.py:mine", "no file nowhere.py"),
    ],
)
def test_a_faulty_own_recommender_is_told_why(audience, recommender, message):
    with pytest.raises(ig.ItemgraphError, match=message):
        audience(recommender).advance()


def test_an_own_recommender_cannot_rewrite_the_log(audience):
    with pytest.raises(ValueError, match="read-only"):
        audience(lambda clicks: clicks.items.sort()).advance()
