import numpy as np
import pandas as pd
import pytest
from clicks import HOUR, shop

import itemgraph as ig
from itemgraph.api.recommend import opened_recommender

ALONE = pd.DataFrame({"user": [999], "item": [500], "time": [shop(users=400)["time"].max()], "category": [1]})
LOG = pd.concat([shop(users=400), ALONE], ignore_index=True)
ITEMS = np.unique(LOG["item"])


def random_rules(seed):
    rng = np.random.default_rng(seed)
    last_view = LOG.groupby("item")["time"].max()
    fresh = set(last_view.index[last_view >= LOG["time"].max() - 72 * HOUR]) | {900}
    available = [*rng.choice(ITEMS, 90, replace=False).tolist(), 900]
    blocked_items = rng.choice(ITEMS, 8).tolist()
    allowed = sorted(fresh.intersection(available).difference(blocked_items))
    blocked = {(source, target) for source in rng.choice(ITEMS, 10).tolist() for target in allowed[:30]}
    sources = [*rng.choice(ITEMS[:-1], 12, replace=False).tolist(), 500]
    pins = [(source, rng.choice(allowed).item(), rng.integers(1, 5).item()) for source in sources]
    pins = [pin for pin in pins if pin[0] != pin[1] and pin[:2] not in blocked]
    block = [*blocked, *((None, item) for item in blocked_items)]
    return {"available": available, "block": block, "pin": pins, "max_age": "3d"}, allowed, blocked


@pytest.mark.parametrize(
    ("seed", "engine", "limits"),
    [
        (0, "learned", {"max_popularity": 0.2, "max_confirmation": 0.3}),
        (1, "learned", {"min_widening": 0.4, "max_popularity": 0.3, "new_links_only": True}),
        (2, "cosine", {"max_popularity": 0.1, "max_confirmation": 0.1, "min_widening": 0.4}),
        (3, "markov", {"max_confirmation": 0.2}),
        (4, "trending", {"fill": True}),
    ],
)
def test_full_lists_break_no_rule_and_meet_no_limit_by_being_short(seed, engine, limits):
    rules, allowed, blocked = random_rules(seed)
    lists = ig.recommend(LOG, engine, 4, **rules, **limits)
    ranks = lists.groupby("source")["rank"].agg(list).to_dict()
    assert ranks == {item: [1, 2, 3, 4] for item in [*ITEMS, 900]}
    pairs = set(zip(lists["source"], lists["target"], strict=True))
    assert len(pairs) == len(lists) and (lists["source"] != lists["target"]).all()
    assert lists["target"].isin(allowed).all() and not pairs & blocked
    pinned = lists.query("origin == 'pin'")[["source", "target", "rank"]]
    assert sorted(pinned.itertuples(index=False, name=None)) == sorted(rules["pin"])
    found = ig.evaluate(LOG, lists, k=4).set_index("metric")[["value", "as_seen"]].max(axis=1)
    assert found["popularity_influence"] <= limits.get("max_popularity", 1)
    assert found["confirmation"] <= limits.get("max_confirmation", 1)
    assert found["widening"] >= limits.get("min_widening", 0)


@pytest.mark.parametrize("engine", ["markov", "adamic_adar"])
def test_an_engines_own_lists_are_its_ranking_less_what_the_rules_forbid(engine):
    rules, allowed, blocked = random_rules(0)
    ranking = ig.recommend(LOG, engine, 200, ties="popular").groupby("source")["target"].agg(list)
    expected = {
        source: [target for target in targets if target in allowed and (source, target) not in blocked]
        for source, targets in ranking.items()
    }
    for source, target, place in rules["pin"]:
        expected[source] = [one for one in expected.get(source, []) if one != target]
        expected[source].insert(place - 1, target)
    found = ig.recommend(LOG, engine, 4, ties="popular", **rules).groupby("source")["target"].agg(list)
    assert found.to_dict() == {source: targets[:4] for source, targets in expected.items() if targets}


@pytest.mark.parametrize("engine", ["learned", "markov"])
def test_an_item_with_no_clicks_gets_what_trends_in_its_category(engine):
    available = pd.DataFrame({"item": [*ITEMS, "new"], "category": [*ITEMS // 30, 2]})
    lists = ig.recommend(LOG, engine, 3, fill=True, available=available, items=[500, "new", "unknown"])
    categories = (lists["target"].astype(int) // 30).groupby(lists["source"]).agg(set)
    assert categories.to_dict() == {"500": {1}, "new": {2}, "unknown": {0}}
    assert lists["origin"].tolist() == ["category"] * 6 + ["trending"] * 3


@pytest.mark.parametrize("new_links_only", [False, True])
def test_blocking_targets_that_nobody_has_viewed_changes_no_plain_list(new_links_only):
    new = range(1000, 3000)
    options = {"available": [*ITEMS.tolist(), *new], "new_links_only": new_links_only}
    expected = ig.recommend(LOG, "learned", 4, block=[(0, 1)], **options)
    found = ig.recommend(LOG, "learned", 4, block=[(0, 1), *((0, item) for item in new)], **options)
    pd.testing.assert_frame_equal(found, expected)


def test_a_stray_date_far_ahead_does_not_make_every_item_old():
    stray = ALONE.assign(user=998, time=ALONE["time"] + 1000 * 24 * HOUR)
    lists = ig.recommend(pd.concat([LOG, stray]), "markov", ties="popular", max_age="3d")
    pd.testing.assert_frame_equal(lists, ig.recommend(LOG, "markov", ties="popular", max_age="3d"))


def test_a_thin_tail_does_not_make_every_item_old():
    busy = pd.concat(LOG.assign(user=LOG["user"] + 1000 * copy) for copy in range(6))
    tail = ALONE.iloc[[0] * 5].assign(user=998, time=ALONE["time"].item() + 20 * HOUR * np.arange(1, 6))
    lists = ig.recommend(pd.concat([busy, tail]), "markov", ties="popular", max_age="2d")
    last_view = LOG.groupby("item")["time"].max()
    ages = (last_view.max() - last_view[lists["target"].unique()]) / HOUR
    assert 0 in ages.to_numpy()
    assert 12 < ages.max() <= 48


def test_filling_keeps_an_engines_own_list_in_front():
    own = ig.recommend(LOG, "markov")
    full = ig.recommend(LOG, "markov", fill=True)
    assert len(own) < len(full)
    pd.testing.assert_frame_equal(full.query("origin == 'markov'")[list(own)].reset_index(drop=True), own)


@pytest.mark.parametrize(
    ("text", "blocked"),
    [
        ("1\n2\n", [1, 2]),
        ("1", [1]),
        ("\ufeffItem ID\r\n1\r\n\r\n 2 \r\n", [1, 2]),
        ("item,reason\n1,recalled\n", [1]),
        ("source,target\n0,1\n,2\n5,3\n", [1, 2]),
        ("0;1\n0;3\n", [1, 3]),
        ("item\n", []),
        ("", []),
    ],
)
def test_a_block_file_is_read_as_people_write_it(text, blocked, tmp_path):
    (tmp_path / "block.csv").write_bytes(text.encode())
    lists = ig.recommend(LOG, "markov", 5, items=0, block=tmp_path / "block.csv")
    assert {1, 2, 3} - set(lists["target"]) == set(blocked)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"pin": [(0, 1, 1)], "block": [1]}, "block= forbids it"),
        ({"pin": [(0, 1, 1)], "block": [(0, 1)]}, "block= forbids it"),
        ({"pin": [(0, 1, 1)], "available": [0, 2]}, "its target is not in available="),
        ({"pin": [(0, 1, 1), (0, 2, 1)]}, "another pin has that place"),
        ({"pin": [(0, 1, 1), (0, 1, 2)]}, "pinned at another place"),
        ({"pin": [(0, 1, 11)]}, "only k=10 places"),
        ({"pin": [(0, 1, 0)]}, "counted from 1"),
        ({"pin": [(0, 0, 1)]}, "for itself"),
        ({"pin": [(0, 777, 1)]}, "its target is not in the log"),
        ({"pin": [(0, 119, 1)], "max_age": "1s"}, "within max_age='1s'"),
        ({"pin": [(0, 1, 1)], "max_exposure": 3}, "could break max_exposure="),
        ({"available": ["a", "b"]}, "No item in available= is in the log"),
        ({"available": [1], "block": [1]}, "leaves no item"),
        ({"max_age": "90"}, "takes a duration"),
        ({"fill": True, "popularity_discount": 1}, "Leave one out"),
    ],
)
def test_rules_that_cannot_be_meant_are_refused(rules, message):
    with pytest.raises(ig.ItemgraphError, match=message):
        ig.recommend(LOG, "markov", **rules)


def test_what_prices_maximise_is_the_clicks_that_the_lists_can_expect():
    log = shop(users=800)
    with opened_recommender(log, "learned", 3, {"max_popularity": 0.3}) as recommender:
        lists = recommender.frame()
        selection = recommender.selection_with(0)
    of_nodes = selection.candidates.pairs.start[-2]
    gain = selection.priced.gain[:of_nodes] @ (selection.state[:of_nodes] > 0)
    assert gain == pytest.approx((lists["score"] * lists["source"].map(log["item"].value_counts())).sum())
