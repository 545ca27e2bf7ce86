"""Rules as shops export them and people type them."""

import json
import shlex

import pandas as pd
import pytest
from clicks import shop

import itemgraph as ig

VISITS = shop(users=300)
LOG = VISITS.assign(item="A" + VISITS["item"].astype(str))
LONG = 3499919498720038879


def targets(**rules):
    return set(ig.recommend(LOG, "markov", items="A0", **rules)["target"])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffSKU;Name;Stock\r\nA1;Coat;0\r\nA2;Hat;1,5\r\nA3;Tie;12\r\n;;\r\n",
        "id,availability\nA1,out_of_stock\nA2,In stock\nA3,preorder\n",
        "item,size,qty\nA1,S,-1\nA2,S,0\nA2,M,3\nA3,S,1\n",
        "item,In stock?,Sold out\nA1,yes,TRUE\nA2,Y,FALSE\nA3,1,no\n",
    ],
)
def test_what_an_export_marks_as_out_of_stock_is_not_available(text, tmp_path):
    (tmp_path / "stock.csv").write_bytes(text.encode())
    assert "A1" in targets()
    assert targets(available=tmp_path / "stock.csv") == {"A2", "A3"}


def test_a_product_feed_gives_a_new_item_its_category():
    kinds = {item: f"kind {int(item[1:]) % 3}" for item in LOG["item"].unique()}
    feed = pd.DataFrame({**kinds, "new": "kind 2"}.items(), columns=["id", "product_type"])
    lists = ig.recommend(LOG, "markov", k=3, fill=True, items="new", categories=kinds, available=feed)
    assert set(lists["target"].map(kinds)) == {"kind 2"}


def test_a_frame_may_say_what_is_in_stock():
    stock = pd.DataFrame({"item": ["A1", "A2"], "in_stock": [False, True], "quantity": [2.0, 3.0]})
    assert targets(available=stock) == {"A2"}


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("available", "item,stock\nA1,few\nA2,3\n", "'few' under stock"),
        ("available", "item,stock\nA1,\nA2,3\n", "'' under stock"),
        ("available", "item,stock\nA1,0\n", "leaves no item"),
        ("available", "A1\na2\n", "'a2', which is not in the log, though 'A2' is"),
        ("block", "# recalled\na1\n", "'a1', which is not in the log, though 'A1' is"),
        ("block", "A3\nA4\nA5\nA1, A2\n", "one id on each line"),
        ("block", "A3\nA1 recalled\n", "one id on each line"),
        ("block", "A1,A2,A3\n", "one id on each line"),
        ("block", "A1,recalled\nA2,broken\n", "one id on each line"),
        ("block", "A1\n3.49992E+18\n", "a spreadsheet has rounded"),
        ("pin", "source,target,place\nA0,a2,1\n", "though 'A2' is"),
    ],
)
def test_a_rule_that_would_miss_its_item_is_refused(option, text, message, tmp_path):
    (tmp_path / "rule.csv").write_text(text)
    with pytest.raises(ig.ItemgraphError, match=message):
        targets(**{option: tmp_path / "rule.csv"})


@pytest.mark.parametrize(("in_log", "saved"), [(str(LONG), "3499919498720030000"), ("007", "7")])
def test_ids_that_a_spreadsheet_changed_are_refused(in_log, saved):
    with pytest.raises(ig.ItemgraphError, match=f"though '{in_log}' is"):
        ig.recommend(LOG.replace({"item": {"A1": in_log}}), "markov", block=[saved])


def test_comments_and_ids_that_are_merely_unknown_block_nothing():
    assert targets(block=["# A2 is back", "A1", "Z9"], k=200) == targets(k=200) - {"A1"}
    cased = LOG.replace({"item": {"A5": "a6"}})
    assert "A1" in set(ig.recommend(cased, "markov", items="A0", block=["a1"])["target"])


def test_a_new_item_finds_its_category_under_the_catalogues_own_name():
    catalogue = LOG[["item", "category"]].drop_duplicates()
    catalogue["category"] = catalogue["category"].map(dict(enumerate(["Coats", "Hats", "Ties", "Bags"])))
    catalogue = pd.concat([catalogue, pd.DataFrame({"item": ["new"], "category": ["Ties"]})])
    lists = ig.recommend(LOG, "markov", 3, fill=True, available=catalogue, items="new")
    assert set(lists["target"].str[1:].astype(int) // 30) == {2}


@pytest.mark.usefixtures("without_figures")
def test_tune_gives_the_command_that_explains_its_lists(run, tmp_path):
    LOG.rename(columns={"item": "thing"}).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "block.txt").write_text("A1\n")
    words = ["--item", "thing", "--engine", "markov", "--max-popularity", 0.3, "--k", 4]
    tuned = run(
        "tune", tmp_path / "log.csv", *words, "--block", tmp_path / "block.txt", "--out", tmp_path / "t"
    )
    *command, _ = shlex.split(tuned.stderr.splitlines()[-1])
    picks = json.loads(run(*command[1:], "A0", "--json").stdout)["picks"]
    written = pd.read_csv(tmp_path / "t" / "lists.csv").query("source == 'A0'")
    assert [pick["target"]["id"] for pick in picks] == written["target"].tolist()
