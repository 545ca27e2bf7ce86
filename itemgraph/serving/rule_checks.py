"""The rules, matched to a log. Any that do not fit the log, or each other, are an error."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.progress import notes
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import as_text, locate
from itemgraph.logs.privacy import quotable
from itemgraph.logs.urls import UrlRules
from itemgraph.serving.rules import Constraints, Rules, age_limit
from itemgraph.similarity.ranking import Ranker

_SEPARATORS = r"[\s,;]+"
_ROUNDED = r"-?\d([.,]\d+)?[Ee]\+\d\d"
_SPREADSHEET_DIGITS = 15


def checked_constraints(ranker: Ranker, rules: Rules, max_age: Any) -> Constraints:
    """The constraints of a whole log."""
    if not rules and age_limit(max_age) is None:
        return Constraints(ranker, rules)
    constraints = Constraints(ranker, _in_the_logs_words(rules, ranker.evidence.graph))
    _check_available(constraints)
    _check_blocked(constraints)
    _check_pins(constraints, max_age)
    if not constraints.allowed(max_age).any():
        raise ItemgraphError(f"{named('max_age', max_age)} leaves no item that the other rules allow.")
    return constraints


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


def _check_available(constraints: Constraints) -> None:
    available = constraints.rules.available
    if available is None:
        return
    if not len(available):
        raise ItemgraphError(f"{named('available')} leaves no item to recommend.")
    of_log = constraints.evidence.inventory.ids
    new = strangers_among(available["item"], of_log, "available")
    in_both = constraints.rules.available_items(constraints.inventory)[: len(of_log)].sum()
    if not in_both:
        raise ItemgraphError(
            f"No item in {named('available')} is in the log. "
            f"Its ids look like {_some(new)}, and the log's like {of_log[:3].tolist()}."
        )
    others = (
        f" Available but not in the log, and so new: {len(new):,}, such as {_some(new)}." if len(new) else ""
    )
    notes.info(f"Of the log's {len(of_log):,} items, {in_both:,} are available.{others}")


def _check_blocked(constraints: Constraints) -> None:
    blocked = constraints.rules.blocked
    if not len(blocked):
        return
    if not constraints.allowed(None).any():
        raise ItemgraphError(f"{named('block')} leaves no item to recommend.")
    known = constraints.inventory.ids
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


def _check_pins(constraints: Constraints, max_age: Any) -> None:
    rules = constraints.rules
    pins = rules.pins
    if not len(pins):
        return

    def refuse(faulty: np.ndarray, why: str) -> None:
        for source_id, target_id, place in pins[faulty].itertuples(index=False):
            raise ItemgraphError(
                f"{named('pin')} puts {quotable(target_id)!r} at place {place} "
                f"for {quotable(source_id)!r}, but {why}."
            )

    inventory = constraints.inventory
    k = constraints.ranker.k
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
    refuse(
        ~constraints.fresh(max_age)[target],
        f"nobody has viewed its target within {named('max_age', max_age)}",
    )


def _some(ids: pd.Index | pd.Series) -> list[str]:
    return [quotable(one) for one in ids.tolist()[:3]]


def strangers_among(ids: pd.Series, of_log: pd.Index, option: str) -> pd.Index:
    """The distinct ids that are not in the log. One that plainly stands for an id that is, is an error."""
    given = pd.Index(ids[ids != ""].unique())
    strangers = given[locate(of_log, given) < 0] if len(given) else given
    if len(strangers):
        known = pd.Index(as_text(of_log).to_pandas())
        _refuse_rounded(strangers, option)
        _refuse_respelled(strangers, known, given, option)
        _refuse_joined(strangers, known, option)
    return strangers


def _refuse_rounded(strangers: pd.Index, option: str) -> None:
    for rounded in strangers[strangers.str.fullmatch(_ROUNDED)]:
        raise ItemgraphError(
            f"{named(option)} has {quotable(rounded)!r}: a spreadsheet has rounded that id. "
            "Enter the ids again, in a column formatted as text."
        )


def _refuse_respelled(strangers: pd.Index, known: pd.Index, given: pd.Index, option: str) -> None:
    """Ids that differ from the log's in case, in leading zeros, or in the digits that a spreadsheet drops."""
    loose = _loosely(known)
    if not loose.is_unique:  # Here such differences tell items apart.
        return
    is_long = known.str.fullmatch(r"-?\d{18,}")
    loose = loose.append(known[is_long].map(_as_a_spreadsheet_keeps_it).astype("str"))
    meant = known.append(known[is_long])
    is_twin = loose.isin(_loosely(strangers)) & ~meant.isin(given)
    if is_twin.any():
        stranger = strangers[_loosely(strangers) == loose[is_twin][0]][0]
        raise ItemgraphError(
            f"{named(option)} has {quotable(stranger)!r}, which is not in the log, though "
            f"{meant[is_twin][0]!r} is. Write ids as the log does; in a spreadsheet, as text."
        )


def _refuse_joined(strangers: pd.Index, known: pd.Index, option: str) -> None:
    if known.str.contains(_SEPARATORS).any():
        return
    joined = strangers[strangers.str.contains(_SEPARATORS) & ~strangers.str.startswith("#")]
    words = joined.to_series().str.split(_SEPARATORS, regex=True).explode() if len(joined) else pd.Series()
    for line, word in words[words.isin(known)].items():
        raise ItemgraphError(
            f"{named(option)} has {quotable(line)!r}, which is no id, though {word!r} is. "
            "Give one id on each line, and nothing else."
        )


def _loosely(ids: pd.Index) -> pd.Index:
    return ids.str.lower().str.lstrip("0")


def _as_a_spreadsheet_keeps_it(number: str) -> str:
    """
    >>> _as_a_spreadsheet_keeps_it("-3499919498720038879")
    '-3499919498720030000'
    """
    kept = _SPREADSHEET_DIGITS + number.startswith("-")
    return number[:kept] + re.sub(r"\d", "0", number[kept:])
