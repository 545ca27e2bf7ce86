"""Lists that have seen the tested clicks get no hit rate, and lists that are only good keep theirs."""

from pathlib import Path

import numpy as np
import pandas as pd

import itemgraph as ig
from itemgraph.report.audit.answer.wording import answer

ITEMS = 1000
USERS = 1500
SPLIT = 0.8 * 3 * USERS


def site(links_a_page=3):
    """Each page has a box of links, and each reader follows two of them."""
    rng = np.random.default_rng(0)
    links = rng.integers(ITEMS, size=(ITEMS, links_a_page))
    trails = [rng.integers(ITEMS, size=USERS)]
    for _ in range(2):
        trails.append(links[trails[-1], rng.integers(links_a_page, size=USERS)])
    log = pd.DataFrame({"user": np.arange(USERS).repeat(3), "item": np.ravel(trails, order="F")})
    box = pd.DataFrame({"source": np.arange(ITEMS).repeat(links_a_page), "target": links.ravel()})
    return log.rename_axis("time").reset_index(), box


def test_only_the_lists_that_saw_the_later_clicks_lose_their_hit_rate_and_fail_a_rule():
    log, box = site()
    lists = {
        "whole": ig.recommend(log, "markov"),
        "shared": ig.recommend(log, "user_item_cosine"),
        "past": ig.recommend(log[log["time"] < SPLIT], "markov"),
        "box": box,
    }
    rules = ["whole.hit_rate>=0.1", "box.hit_rate>=0.99", "whole.widening>=0.1"]
    record = ig.audit(log, engine="markov", k=10, lists=lists, require=rules, refit="never").record
    assert record.accuracy.with_hindsight == ["whole", "shared"]
    assert [check.met for check in record.requirements] == [False, True, True]
    assert "have seen the clicks" in record.requirements[0].reason
    assert not any("whole" in (row.engine, row.versus) for row in record.accuracy.differences)
    assert any(remark.text.startswith("whole and shared hold") for remark in answer(record).remarks)


def test_lists_that_walk_beyond_the_clicks_are_found_where_users_view_many_items():
    demo = Path(__file__).parents[2] / "data" / "demo"
    record = ig.audit(demo, engine="markov", k=10, lists=ig.recommend(demo, "blend"), refit="never").record
    assert record.accuracy.with_hindsight == ["lists"]


def test_a_robot_that_views_each_page_once_is_no_hindsight():
    log, box = site()
    robot = pd.DataFrame({"user": USERS, "item": np.arange(ITEMS), "time": len(log) + np.arange(ITEMS)})
    assert not is_accused(box, pd.concat([log, robot]))


def test_a_robot_beside_a_pages_one_reader_is_no_hindsight():
    """Each late reader takes their page's only link, which surely gives a count of 1."""
    pages = np.arange(200)
    box = pd.DataFrame({"source": pages, "target": pages + 200})
    earlier = pd.DataFrame({"user": np.arange(2400) // 2 + 200, "item": [400, 401] * 1200})
    readers = pd.DataFrame({"user": pages.repeat(2), "item": box.to_numpy().ravel()})
    log = pd.concat([earlier, readers, pd.DataFrame({"user": 9999, "item": pages})])
    assert not is_accused(box, log.assign(time=np.arange(len(log))))


def is_accused(box, log):
    result = ig.audit(log, engine="markov", k=3, lists=box, max_events=ITEMS, refit="never")
    return bool(result.record.accuracy.with_hindsight)
