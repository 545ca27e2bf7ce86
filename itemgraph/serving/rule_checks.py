"""The rules, matched to a log. Any that do not fit the log, or each other, are an error."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.progress import notes
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import as_text
from itemgraph.logs.privacy import quotable
from itemgraph.logs.urls import UrlRules
from itemgraph.serving.mistyped_ids import strangers_among
from itemgraph.serving.rules import Rules, age_limit
from itemgraph.serving.supply import Supply
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.ranking import Ranker


def checked_supply(ranker: Ranker, rules: Rules, max_age: Any) -> Supply:
    """The supply of a whole log."""
    if not rules and age_limit(max_age) is None:
        return Supply(ranker, rules)
    supply = Supply(ranker, _in_the_logs_words(rules, ranker.evidence.graph))
    _check_available(supply)
    _check_blocked(supply)
    _check_pins(supply, max_age)
    if not supply.allowed(max_age).any():
        raise ItemgraphError(f"{named('max_age', max_age)} leaves no item that the other rules allow.")
    return supply


def _in_the_logs_words(rules: Rules, graph: ItemGraph) -> Rules:
    """The rules, with ids and categories spelled as in the log."""

    def respelled(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
        ids = {name: as_text(graph.respelled(table[name])).to_pylist() for name in columns}
        return table.assign(**ids) if len(table) else table

    if rules.available is not None:
        available = respelled(rules.available, "item")
        is_personal = UrlRules.recorded_in(graph.log).are_masked(as_text(available["item"]))
        rules = replace(rules, available=_in_the_logs_categories(available[~is_personal], graph))
    return replace(
        rules,
        blocked=respelled(rules.blocked, "source", "target"),
        pins=respelled(rules.pins, "source", "target").drop_duplicates(),
    )


def _in_the_logs_categories(available: pd.DataFrame, graph: ItemGraph) -> pd.DataFrame:
    """A catalogue may say "Skirts" where the log says 2. Each such name gets that of most of its items."""
    if graph.item_categories is None or not len(available):
        return available
    of_log = graph.item_categories[["item", "category"]]
    foreign = available[(available["category"] != "") & ~available["category"].isin(of_log["category"])]
    both = foreign.merge(of_log, on="item", suffixes=("", "_in_log"))
    counts = both.groupby(["category", "category_in_log"]).size().sort_values(ascending=False, kind="stable")
    commonest = counts.reset_index().drop_duplicates("category")
    names = dict(zip(commonest["category"], commonest["category_in_log"], strict=True))
    renamed = available["category"].map(lambda name: names.get(name, name))
    return available.assign(category=renamed.astype("str")).drop_duplicates()


def _check_available(supply: Supply) -> None:
    available = supply.rules.available
    if available is None:
        return
    if not len(available):
        raise ItemgraphError(f"{named('available')} leaves no item to recommend.")
    of_log = Inventory.of(supply.evidence).ids
    new = strangers_among(available["item"], of_log, "available")
    in_both = supply.rules.available_items(supply.inventory)[: len(of_log)].sum()
    if not in_both:
        raise ItemgraphError(
            f"No item in {named('available')} is in the log. "
            f"Its ids look like {_some(new)}, and the log's like {of_log[:3].tolist()}."
        )
    others = (
        f" Available but not in the log, and so new: {len(new):,}, such as {_some(new)}." if len(new) else ""
    )
    notes.info(f"Of the log's {len(of_log):,} items, {in_both:,} are available.{others}")


def _check_blocked(supply: Supply) -> None:
    blocked = supply.rules.blocked
    if not len(blocked):
        return
    if not supply.allowed(None).any():
        raise ItemgraphError(f"{named('block')} leaves no item to recommend.")
    known = supply.inventory.ids
    strangers = strangers_among(pd.concat([blocked["target"], blocked["source"]]), known, "block")
    pairs = blocked[blocked["source"] != ""]
    if len(pairs) and pairs["target"].isin(strangers).all() and not pairs["source"].isin(strangers).all():
        raise ItemgraphError(
            f"{named('block')} holds pairs, and none of their targets is in the log: "
            f"{_some(pairs['target'])}. To block items everywhere, give one id on each line."
        )
    notes.info(f"Blocked items: {len(blocked) - len(pairs):,}. Blocked pairs: {len(pairs):,}.")
    if len(strangers):
        notes.warning(
            f"Of the blocked ids, {len(strangers):,} are not in the log, such as {_some(strangers)}. "
            f"The log's look like {known[:1].tolist()[0]!r}."
        )


def _check_pins(supply: Supply, max_age: Any) -> None:
    rules = supply.rules
    pins = rules.pins
    if not len(pins):
        return

    def refuse(faulty: np.ndarray, why: str) -> None:
        for source_id, target_id, place in pins[faulty].itertuples(index=False):
            raise ItemgraphError(
                f"{named('pin')} puts {quotable(target_id)!r} at place {place} "
                f"for {quotable(source_id)!r}, but {why}."
            )

    inventory = supply.inventory
    k = supply.ranker.k
    strangers_among(pd.concat([pins["source"], pins["target"]]), inventory.ids, "pin")
    source = inventory.numbers(pins["source"])
    target = inventory.numbers(pins["target"])
    numbered = pins.assign(source=source, target=target)
    if_new = f"If it is new, list it in {named('available')}"
    refuse(source == inventory.unknown, f"its source is not in the log. {if_new}")
    refuse(target == inventory.unknown, f"its target is not in the log. {if_new}")
    refuse(source == target, "an item is never recommended for itself")
    refuse(pins["place"].to_numpy() > k, f"lists have only {named('k', k)} places")
    refuse(numbered.duplicated(["source", "place"]).to_numpy(), "another pin has that place")
    refuse(numbered.duplicated(["source", "target"]).to_numpy(), "it is pinned at another place too")
    refuse(~rules.available_items(inventory)[target], f"its target is not in {named('available')}")
    refuse(rules.blocked_items(inventory)[target], f"{named('block')} forbids it")
    refuse(rules.blocked_pairs(inventory)[source, target] > 0, f"{named('block')} forbids it")
    refuse(~supply.fresh(max_age)[target], f"nobody has viewed its target within {named('max_age', max_age)}")


def _some(ids: pd.Index | pd.Series) -> list[str]:
    return [quotable(one) for one in ids.tolist()[:3]]
