import json
import math
import shlex

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from clicks import HOUR, clicks_of, shop

import itemgraph as ig
from itemgraph.api.recommend import opened_recommender
from itemgraph.api.sources import opened
from itemgraph.similarity.engines import ENGINES

VISITS = shop(users=300)
ALONE = 500
NEW = 900
LOG = pd.concat([VISITS, VISITS.tail(1).assign(user=999, item=ALONE)], ignore_index=True)
ITEMS = np.unique(VISITS["item"]).tolist()
CLICKS = clicks_of(LOG).groupby(["source", "target"]).size()
K = 4


@pytest.fixture(scope="module")
def log():
    with ig.read_log(LOG) as read:
        yield read


@pytest.fixture(scope="module")
def engines(log):
    """Fitted once, to save time."""
    with opened(log, {}, "Fitting") as evidence:
        return {name: engine.fitted(evidence) for name, engine in ENGINES.items()}


def targets_of(log, engine, item, k=K, **options):
    return ig.recommend(log, engine, k, items=item, **options)["target"].tolist()


def random_rules(rng, item, favourites):
    """Rules that bite on this item's list, and by plain pandas the items that each of them forbids."""
    last_view = LOG.groupby("item")["time"].max()
    favourites = rng.permutation(favourites).tolist()
    forbidden = {
        "unavailable": {*favourites[:1], *rng.choice(ITEMS, 10).tolist()},
        "blocked": {*favourites[1:2], *rng.choice(ITEMS, 5).tolist()},
        "blocked_pair": set(favourites[2:3]),
        "too_old": set(last_view.index[last_view < LOG["time"].max() - 120 * HOUR]),
    }
    allowed = sorted(set(ITEMS).difference([item], *forbidden.values()))
    rules = {
        "available": sorted({*ITEMS, ALONE, NEW} - forbidden["unavailable"]),
        "block": [(None, one) for one in forbidden["blocked"]]
        + [(item, one) for one in forbidden["blocked_pair"]],
        "max_age": "5d",
        "pin": [(item, rng.choice(allowed).item(), rng.integers(1, K + 1).item())],
    }
    return rules, forbidden


SHAPINGS = [
    {"max_popularity": 0.2, "max_confirmation": 0.3},
    {"popularity_discount": 1.0, "new_links_only": True},
    {"min_widening": 0.6, "max_popularity": 0.3},
    {"max_same_category": 1, "max_exposure": 6},
    {"fill": True, "new_links_only": True},
    {"ties": "popular"},
]
CASES = [(name, SHAPINGS[number % len(SHAPINGS)]) for number, name in enumerate(ENGINES)]
CASES += [("learned", shaping) for shaping in SHAPINGS[:5] if ("learned", shaping) not in CASES]


@pytest.mark.parametrize("seed", range(len(CASES)), ids=[f"{name} {' '.join(one)}" for name, one in CASES])
def test_the_verdict_is_that_of_recommend(seed, log, engines, monkeypatch):
    name, shaping = CASES[seed]
    engine = engines[name]
    rng = np.random.default_rng(seed)
    item = rng.choice(ITEMS[:40]).item()
    favourites = targets_of(log, engine, item, 6)
    rules, forbidden = random_rules(rng, item, favourites)
    if "max_exposure" in shaping:
        del rules["pin"]
    options = rules | shaping
    rows = ig.recommend(log, engine, K, **options).query("source == @item")

    picks = ig.explain(log, item, None, engine, K, **options).picks
    assert [[int(pick.target.id), pick.place] for pick in picks] == rows[["target", "rank"]].values.tolist()
    assert [pick.origin for pick in picks] == list(rows.get("origin", [name] * len(rows)))
    for pick, score in zip(picks, rows["score"], strict=True):
        assert pick.listed and not pick.causes
        assert pick.origin == "pin" or pick.score == pytest.approx(score, rel=1e-5)

    others = [one for one in [*favourites, rng.choice(ITEMS).item()] if one not in {item, *rows["target"]}]
    for target in rng.permutation(others)[:1].tolist():
        result = ig.explain(log, item, target, engine, K, **options)
        (pick,) = result.picks
        assert not pick.listed and pick.place is None and "is not listed" in str(result)
        bars = [cause for cause, items in forbidden.items() if target in items]
        if shaping.get("new_links_only") and ((item, target) in CLICKS or (target, item) in CLICKS):
            bars += ["already_linked"] * ("blocked_pair" not in bars)
        assert pick.causes == bars if bars else len(pick.causes) == 1 and pick.causes[0] not in forbidden
        assert (pick.forward, pick.backward) == (CLICKS.get((item, target), 0), CLICKS.get((target, item), 0))


@pytest.mark.parametrize(
    ("engine", "options", "cause"),
    [
        ("markov", {"popularity_discount": 2}, "popularity_discount"),
        ("cosine", {"max_same_category": 0}, "max_same_category"),
        ("most_popular", {"max_exposure": 2}, "max_exposure"),
        ("markov", {"pin": [(5, 100, 1)]}, "pins"),
        ("blend", {"max_popularity": 0.1}, "limits"),
    ],
)
def test_what_takes_a_target_out_is_named(engine, options, cause, log):
    before = targets_of(log, engine, 5)
    target = next(one for one in before if one not in targets_of(log, engine, 5, **options))
    (pick,) = ig.explain(log, 5, target, engine, K, **options).picks
    assert pick.causes == [cause]
    assert [(step.name, step.place) for step in pick.steps] == [
        ("engine", before.index(target) + 1),
        (cause, None),
    ]


def test_the_place_beyond_the_list_is_that_of_a_longer_one(log):
    longer = ig.recommend(log, "common_neighbors", 200, items=40, block=[0]).set_index("target")
    last_score = longer["score"].iloc[K - 1]
    seen = set()
    for target in longer.index[[K, K + 1, 30]]:
        (pick,) = ig.explain(log, 40, target, "common_neighbors", K, block=[0]).picks
        assert pick.ranked == longer.at[target, "rank"]
        assert pick.tied_with == (longer["score"] == longer.at[target, "score"]).sum() - 1
        assert pick.causes == ["tie" if pick.score == last_score else "outranked"]
        seen.update(pick.causes)
    assert seen == {"tie", "outranked"}


def test_a_price_accounts_for_the_swap(log, engines):
    def price_of(target):
        return ig.explain(log, 5, target, engines["learned"], K, max_popularity=0.2).picks[0].price

    free = targets_of(log, engines["learned"], 5, fill=True)
    limited = targets_of(log, engines["learned"], 5, max_popularity=0.2)
    left = price_of([one for one in free if one not in limited][-1])
    joined = price_of(next(one for one in limited if one not in free))
    assert left.worth > joined.worth
    assert left.worth - left.popularity < joined.worth - joined.popularity
    assert joined.popularity == 0 and left.popularity < 1


def test_a_plain_engines_worth_is_its_share_of_the_scores(log):
    scores = ig.recommend(log, "sequential_rules", 200, items=100)["score"]
    pick = ig.explain(log, 100, None, "sequential_rules", 30, max_popularity=1).picks[0]
    assert pick.price.worth == pytest.approx(scores.max() / scores.sum())


def test_factors_are_against_the_geometric_mean_of_the_candidates(log, engines):
    picks = ig.explain(log, 5, None, engines["learned"], 10, fill=True, available=list(range(6, 16))).picks
    typical = np.exp(np.log([pick.score for pick in picks]).mean())
    for pick in picks:
        times = math.prod(factor.times for factor in pick.grounds.factors)
        assert times == pytest.approx(pick.score / typical, rel=1e-3)


def test_shared_neighbours_add_up_as_in_networkx(log):
    graph = nx.Graph(list(CLICKS.index))
    (pick,) = ig.explain(log, 3, 7, "resource_allocation").picks
    terms = {str(one): 1 / graph.degree[one] for one in nx.common_neighbors(graph, 3, 7)}
    assert pick.grounds.shared_neighbours == len(terms) > 5
    shown = {one.item.id: one.share * pick.score for one in pick.grounds.neighbours}
    assert shown == pytest.approx({one: terms[one] for one in shown}, rel=1e-5)
    assert list(shown.values()) == pytest.approx(sorted(terms.values())[::-1][:5], rel=1e-5)


def test_counts_are_those_of_the_log(log):
    users = LOG.groupby("item")["user"].agg(set)
    assert ig.explain(log, 3, 4, "rp3beta").picks[0].grounds.shared_users == len(users[3] & users[4])
    (pick,) = ig.explain(log, 3, 4, "markov").picks
    assert pick.grounds.out_of == CLICKS[3].sum()
    assert pick.target.views == (LOG["item"] == 4).sum() and pick.shared_categories == ["0"]


@pytest.mark.parametrize("engine", ["blend", "sequential_rules"])
def test_the_parts_of_a_sum_keep_its_proportions(engine, log):
    """Each click adds the same to any of a source's scores, so a wrong or missing part would show."""
    picks = [pick for pick in ig.explain(log, 3, engine=engine).picks if pick.forward]
    for_a_click = [
        pick.score * part.share / pick.forward
        for pick in picks
        for part in pick.grounds.parts
        if part.name == "clicks from the source to the target"
    ]
    assert len(picks) > 3 and for_a_click == pytest.approx([for_a_click[0]] * len(picks), rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"fill": True, "available": [*ITEMS[:60], NEW]}])
def test_the_factors_of_learned_multiply_to_its_chances(options, log, engines):
    picks = ig.explain(log, 3, engine=engines["learned"], **options).picks
    typical = [pick.score / math.prod(factor.times for factor in pick.grounds.factors) for pick in picks]
    assert typical == pytest.approx([typical[0]] * 10, rel=1e-4)


@pytest.mark.parametrize(
    ("item", "target", "options", "words"),
    [
        (3, 3, {}, "never listed for itself"),
        (3, "typo", {}, "not in the graph"),
        (3, "typo", {"fill": True}, "not in the log"),
        (3, ALONE, {"fill": True}, "no score above 0"),
        (ALONE, None, {"fill": True}, "trends in the source's category"),
        ("typo", None, {"max_popularity": 0.5}, "gets the default list"),
    ],
)
def test_items_outside_the_graph(item, target, options, words, log):
    assert words in str(ig.explain(log, item, target, "markov", **options))


def test_it_says_when_blend_stands_in_and_sees_no_reason_in_a_users_function():
    assert "blend stands in" in str(ig.explain(LOG.head(40), LOG["item"][0]))

    def markov(graph):
        return graph.weights

    assert ig.explain(LOG, 3, 4, markov).data["picks"][0]["grounds"] == {}


def test_the_command_repeats_itself_and_keeps_titles_as_text(run, tmp_path):
    LOG.rename(columns={"item": "thing"}).to_csv(tmp_path / "log.csv", index=False)
    titles = pd.DataFrame({"item": [4], "title": ["<b>Four</b>"]})
    titles.to_csv(tmp_path / "titles.csv", index=False)
    words = ["explain", tmp_path / "log.csv", "--item", 3, "--target", 4, "--engine", "cosine"]
    assert "--item-column" in run(*words).stderr
    words += ["--item-column", "thing", "--titles", tmp_path / "titles.csv"]
    assert "<b>Four</b> (4) is" in run(*words).stdout
    data = json.loads(run(*words, "--json").stdout)
    assert json.loads(run(*shlex.split(data["command"])[1:], "--json").stdout) == data
    assert "&lt;b&gt;Four" in ig.explain(LOG, 3, 4, "cosine", titles=titles)._repr_html_()


def test_a_list_that_is_merely_trending_is_not_put_down_to_the_models_factors(log, engines):
    picks = ig.explain(log, ALONE, engine=engines["learned"], fill=True).picks
    assert [pick.grounds.factors for pick in picks] == [None] * 10


def test_the_prices_that_it_gives_are_those_of_all_the_lists(log):
    with opened_recommender(log, "markov", 3, {"max_popularity": 0.3}) as recommender:
        lists = recommender.selection_with(5).lists
        assert np.array_equal(lists.targets, recommender.full.lists.targets)
