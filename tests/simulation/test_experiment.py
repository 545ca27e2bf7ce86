import json
import os

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial import distance

import itemgraph as ig
from itemgraph.common.workers import local_workers
from itemgraph.simulation import measures
from itemgraph.simulation.claims import ABOVE, BELOW, Claim, estimate
from itemgraph.simulation.loop import Audience
from itemgraph.simulation.options import PAPER_STUDIES, Model
from itemgraph.simulation.registry import recipe_for
from itemgraph.simulation.studies import (
    ALONE,
    BiasScorer,
    StudyPlan,
    WorldOutcome,
    WorldRun,
    measure,
    study_world,
)
from itemgraph.simulation.world import World

SMALL = {"users": 20, "steps": 12, "new_items": 4, "worlds": 2}
WORDS = ["--users", 20, "--steps", 12, "--new-items", 4, "--worlds", 2]

# Means and standard errors over ten worlds from a separate, dense implementation of the same model.
# Columns: utility less random's, neighbour and global homogenisation, and figure 8's correlation.
SEPARATE = {
    "popularity": [(0.24, 0.25), (0.288, 0.019), (0.285, 0.016), (-0.19, 0.04)],
    "mf": [(0.84, 0.17), (0.257, 0.019), (0.151, 0.012), (-0.08, 0.04)],
    "content": [(2.49, 0.15), (0.286, 0.020), (-0.023, 0.006), (-0.18, 0.04)],
    "social": [(0.82, 0.18), (0.200, 0.015), (0.263, 0.028), (-0.15, 0.05)],
    "random": [(0, 0), (-0.074, 0.015), (-0.069, 0.012), (0.05, 0.04)],
    "ideal": [(4.88, 0.11), (0, 0), (0, 0)],
}


def newest(clicks):
    return np.arange(clicks.shape[1])


@pytest.fixture(scope="module")
def feedback():
    return ig.experiment("feedback", recommender=newest, **SMALL)


@pytest.fixture(scope="module")
def everything():
    return ig.experiment("all", threads=1, **SMALL)


def test_the_default_worlds_agree_with_a_separate_implementation():
    class Repeated(StudyPlan):
        def runs(self):
            return [run for run in super().runs() if run.training == "repeated"]

    plan = Repeated(("utility",), Model(), seed=0, worlds=10)
    worlds = [outcome.values for outcome in local_workers().map(study_world, range(10), plan)]
    metrics = ["utility", "neighbor_homogenization", "global_homogenization", "loss_correlation"]

    def found(name, metric):
        return np.array([world[name, "repeated", False, metric, 100] for world in worlds])

    assert abs(found("random", "utility").mean() - 18.2) <= 3 * np.hypot(
        0.5, stats.sem(found("random", "utility"))
    )
    for name, row in SEPARATE.items():
        for metric, (mean, error) in zip(metrics, row, strict=False):
            ours = found(name, metric) - (found("random", metric) if metric == "utility" else 0)
            assert abs(ours.mean() - mean) <= 3 * np.hypot(error, stats.sem(ours)), (name, metric)


def test_jaccards_equal_those_of_sets(audience):
    items = audience("popularity", activity_threshold=0.1).advance().items
    for step, found in zip([2, 24], measures.jaccards(items, 120, [2, 24]), strict=True):
        sets = [set(row) - {-1} for row in items[:, :step]]
        expected = np.array([[len(a & b) / max(1, len(a | b)) for b in sets] for a in sets])
        np.testing.assert_allclose(found, expected)
        assert measures.mean_over_pairs(found) == pytest.approx(expected[np.triu_indices(30, 1)].mean())


def test_a_partner_has_the_highest_cosine_or_is_a_stranger():
    preferences, strangers = np.random.default_rng(0).random((9, 4)), np.roll(np.arange(9), 1)
    nearest = distance.cdist(preferences, preferences, "cosine").argsort(axis=1)[:, 1]
    assert (measures.partners(preferences, strangers) == nearest).all()
    preferences[4] = 0
    assert measures.partners(preferences, strangers)[4] == 3
    assert measures.partners(None, strangers) is strangers


def test_held_out_ndcg(audience):
    people, stream = audience("random").advance(), np.random.default_rng(0)
    rest, hidden = measures.hold_out(people.clicks(), stream)
    assert (hidden.sum(axis=1) == 5).all()
    assert (rest.matrix.toarray() + hidden == people.clicks().matrix.toarray()).all()

    scores = stream.normal(size=(30, 120))
    recommender = recipe_for(lambda clicks: scores).make(people.world, people.model, people.workers)
    recommender.fit(rest)
    gains = []
    for user in range(30):
        ranked = [item for item in np.argsort(-scores[user]) if item not in rest.items[user]]
        gains.append(sum(1 / np.log2(place + 2) for place, item in enumerate(ranked) if hidden[user, item]))
    expected = np.mean(gains) / sum(1 / np.log2(place + 2) for place in range(5))
    assert measures.ndcg(measures.best_first(recommender, rest.items, stream), hidden) == pytest.approx(
        expected
    )


def test_slope_correlation_and_interval_equal_scipy():
    x, y = np.random.default_rng(0).normal(size=(2, 12))
    line, interval = stats.linregress(x, y), stats.ttest_1samp(x, 0).confidence_interval()
    assert (measures.slope(x, y), measures.correlation(x, y)) == pytest.approx((line.slope, line.rvalue))
    found = estimate([*x, np.nan])
    assert (found.low, found.high) == pytest.approx(interval)


@pytest.mark.parametrize(
    ("effects", "side", "verdict"),
    [
        ([1, 1.1, 0.9], ABOVE, "holds"),
        ([1, 1.1, 0.9], BELOW, "reversed"),
        ([-1, -1.1, -0.9], BELOW, "holds"),
        ([1, 3, -1], ABOVE, "unclear"),
        ([0, 0, 0], ABOVE, "unclear"),
        ([1, np.nan, np.nan], ABOVE, "unclear"),
    ],
)
def test_a_verdict_follows_from_the_paired_interval(effects, side, verdict):
    worlds = [
        WorldOutcome({"a": 100 * place + effect, "b": 100 * place}) for place, effect in enumerate(effects)
    ]
    assert Claim("", "", "", side, ["a"], ["b"]).judged(worlds).verdict == verdict


def test_utility_a_click_covers_only_the_steps_since_the_point_before(audience):
    people = audience("popularity").advance()
    found, utility = (
        measure(WorldRun("popularity"), people, people, [10, 24]).values,
        people.world.utility(people.items),
    )
    assert found[*WorldRun("popularity"), "step_utility", 24] == pytest.approx(utility[:, 10:].mean())
    assert found[*WorldRun("popularity"), "utility", 24] == pytest.approx(utility.sum() / 30)


@pytest.mark.parametrize("study", PAPER_STUDIES)
def test_a_study_alone_gives_its_part_of_all(everything, study):
    alone = ig.experiment(study, threads=2, **SMALL)
    assert alone.data["claims"] == [row for row in everything.data["claims"] if row["study"] == study] != []
    assert alone.document().charts()


def test_the_command_writes_the_figures_of_the_paper(run, everything, tmp_path):
    done = run("experiment", "all", *WORDS, "--out", tmp_path, "--json")
    assert json.loads(done.stdout) == json.loads((tmp_path / "report.json").read_text()) == everything.data
    page = (tmp_path / "report.html").read_text()
    assert all(f"Figure {number}:" in page for number in range(2, 9))
    assert (
        everything.data["command"]
        == "itemgraph experiment all --worlds 2 --users 20 --steps 12 --new-items 4"
    )


@pytest.mark.parametrize(
    ("study", "answer", "table"),
    [
        ("weighting", "Propensity weighting. Of 8 cases", "Weighting raises utility"),
        ("feedback", "Link prediction amplifies more", "What following adds"),
    ],
)
def test_the_terminal_shows_the_answer_and_one_table(run, study, answer, table):
    printed = run("experiment", study, "--worlds", 2, "--users", 4, "--steps", 2).stdout
    assert printed.startswith(answer)
    assert table in printed
    assert len([line for line in printed.splitlines() if line.startswith("──")]) == 1


@pytest.mark.parametrize("study", ["all", "feedback"])
@pytest.mark.parametrize(
    "options",
    [{"activity_threshold": 1, "steps": 4}, {"users": 2, "steps": 2, "new_items": 1, "topics": 2}],
    ids=["idle", "tiny"],
)
def test_empty_and_tiny_worlds_give_nulls_not_nan(study, options):
    result = ig.experiment(study, **SMALL | options)
    json.dumps(result.data, allow_nan=False)
    assert any(row["value"] is None and row["reason"] for row in result.data["metrics"])
    assert result.document().sections


def test_an_own_recommender_joins_a_study(feedback):
    for metrics in (feedback.metrics, ig.experiment("all", recommender=newest, **SMALL).metrics):
        assert metrics.query("recommender == 'newest' and metric == 'utility'").value.gt(0).sum() >= 10


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("homogenisation", {}, "Did you mean homogenization"),
        ("all", {"worlds": 1}, "at least 2"),
        ("all", {"users": 100_000}, "at most 5,000 users="),
        ("all", {"steps": 10**6, "memory": "1GB"}, "memory= is"),
        ("all", {"training": "single"}, "Unknown option 'training'"),
        ("all", {"recommender": "mf"}, "already has a recommender called mf"),
        ("weighting", {"recommender": "cosine"}, "no weighting to study"),
        ("evaluation", {"tags": "real"}, "applies to content"),
        ("feedback", {"rank": 5}, "applies to mf"),
    ],
)
def test_impossible_experiments_are_refused(name, options, message):
    with pytest.raises(ig.ItemgraphError, match=message):
        ig.experiment(name, **options)


def test_feedback_measures_equal_a_plain_count(audience):
    people = audience("cosine").advance()
    scorer, categories = BiasScorer(people.clicks()), people.world.categories
    head = pd.Series(scorer.graph.head, scorer.graph.ids)

    def counted(sources, targets):
        pairs = pd.DataFrame({"confirmation": categories[sources] == categories[targets]})
        pairs["popularity_influence"] = head.reindex(targets, fill_value=0).to_numpy()
        return {**pairs.groupby(sources).mean().mean(), "widening": head.index.isin(targets).mean()}

    moves = people.items[:, 19:-1].ravel(), people.items[:, 20:].ravel()
    assert scorer.pairs(*scorer.clicks.moves(since=20)) == pytest.approx(counted(*moves))

    recommender = recipe_for(newest).make(people.world, people.model, people.workers)
    recommender.fit(scorer.clicks)
    listed = np.ravel([np.setdiff1d(np.arange(120), row)[-10:] for row in people.items])
    assert not np.isin(listed, head.index).all()
    expected = counted(people.items[:, -1].repeat(10), listed)
    assert scorer.lists(recommender, np.random.default_rng(0)) == pytest.approx(expected)


def test_the_families_are_compared_by_the_means_of_their_engines(feedback):
    end = feedback.metrics.query("step == 12 and metric == 'clicks_widening'").set_index("recommender").value
    claim = feedback.claims.query("claim.str.startswith('Clicks end up') and case == 'widening'")
    gap = end[["common_neighbors", "adamic_adar"]].mean() - end[["cosine", "pearson"]].mean()
    assert gap != 0 and claim.value.item() == pytest.approx(gap)


def test_each_claim_is_the_difference_that_it_words(everything, feedback):
    def end(result, name, metric, training="repeated", weighted=False):
        return result.record.curves(metric, training, weighted)[name][-1].value

    def lead_of_mf(log):
        return end(everything, log, "ndcg_of_mf") - end(everything, log, "ndcg_of_social")

    gain = end(everything, "mf", "utility") - end(everything, "random", "utility")
    weighting = end(everything, "mf", "utility", weighted=True) - end(everything, "mf", "utility")
    reach = end(feedback, "cosine", "clicks_widening") - end(feedback, "random", "clicks_widening")
    shift = lead_of_mf("mf") - lead_of_mf("social")
    claims = pd.concat([everything.claims, feedback.claims]).set_index(["claim", "case"])
    for claim, case, claimed, effect in [
        ("A retrained recommender gives less utility than random", "mf", "below 0", gain),
        ("A recommender wins held-out nDCG on its own log", "mf (repeated)", "above 0", lead_of_mf("mf")),
        ("The nDCG gap shifts toward the log's maker", "repeated", "above 0", shift),
        ("Weighting raises utility", "mf", "above 0", weighting),
        ("Clicks reach fewer items than under random", "cosine", "below 0", reach),
    ]:
        assert effect != 0
        assert claims.loc[(claim, case), ["claimed", "value"]].tolist() == [claimed, pytest.approx(effect)]


def test_amplified_is_what_following_adds_to_the_lists_made_from_randoms_log(feedback):
    model = Model.among(SMALL)
    recipe = recipe_for(newest)
    under_random = []
    for number in range(SMALL["worlds"]):
        world = World(model.world, 0, number)
        scorer = BiasScorer(Audience(world, model, recipe_for("random"), ALONE).advance().clicks())
        recommender = recipe.make(world, model, ALONE)
        recommender.fit(scorer.clicks)
        under_random.append(scorer.lists(recommender, np.random.default_rng(0))["confirmation"])
    end = feedback.metrics.query("recommender == 'newest' and step == 12").set_index("metric").value
    assert end["amplified_confirmation"] == pytest.approx(end["lists_confirmation"] - np.mean(under_random))
    assert end["amplified_confirmation"] != 0


def test_nothing_is_amplified_before_the_first_training(feedback):
    amplified = feedback.metrics.query("metric.str.startswith('amplified')")
    assert (amplified.query("step <= 6 or recommender == 'random'").value == 0).all()
    assert (amplified.query("step == 12 and recommender == 'cosine'").value != 0).all()


def test_a_cluster_gives_the_results_of_one_machine_though_a_worker_dies(client, tmp_path):
    fuse = tmp_path / "fuse"
    here = os.getpid()
    short = SMALL | {"steps": 4}

    def fatal_once(clicks):
        if os.getpid() != here and not fuse.exists():
            fuse.touch()
            os._exit(1)
        return -clicks.matrix.sum(axis=0)

    expected = ig.experiment("all", **short).data
    assert ig.experiment("all", scheduler=client.scheduler.address, **short).data == expected
    expected = ig.experiment("feedback", recommender=fatal_once, **short).data
    assert ig.experiment("feedback", recommender=fatal_once, scheduler=client, **short).data == expected
    assert fuse.exists()
