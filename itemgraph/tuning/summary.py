"""What the written lists are like, and how they differ from live ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from itemgraph.evaluation.evaluator import Evaluator
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.serving.candidates import scored_candidates
from itemgraph.serving.full_lists import select
from itemgraph.serving.limits import CONFIRMATION, POPULARITY, WIDENING, Bias, Setting
from itemgraph.serving.rules import Constraints, Rules, age_limit
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.lists import Lists, Origin
from itemgraph.tuning.results import Change, Shipped


def summary_of(table: Lists, constraints: Constraints, max_age: Any, keywords: dict[str, Any]) -> Shipped:
    inventory = constraints.inventory
    k = constraints.ranker.k
    is_filled = table.targets >= 0
    origins = table.origins
    places = np.bincount(origins[is_filled], minlength=len(Origin))
    only_trends = is_filled & np.isin(origins, [Origin.CATEGORY, Origin.TRENDING])
    views = np.broadcast_to(inventory.views[:-1, np.newaxis], is_filled.shape)
    shown = np.bincount(table.targets[is_filled], views[is_filled])
    return Shipped(
        **vars(_bias_of(inventory.graph, table.of_nodes(inventory.graph), k)),
        setting=keywords,
        origins={origin.name.lower(): int(places[origin]) for origin in Origin},
        filled_as_seen=float(np.average(only_trends.mean(axis=1), weights=inventory.views[:-1])),
        concentration=float(np.sort(shown)[-k:].sum() / max(shown.sum(), 1)),
        items=len(is_filled),
        short=int(np.count_nonzero(is_filled.sum(axis=1) < k)),
        never_viewed=int(np.count_nonzero(inventory.outsiders.views == 0)),
        allowed=int(np.count_nonzero(constraints.allowed(max_age))),
    )


def change_from(live: Lists, new: Lists, inventory: Inventory) -> Change:
    """For the nodes' lists. A target that only moves within its list is no change."""
    targets = new.of_nodes(inventory.graph).targets
    is_new = targets >= 0
    for place in inventory.numbered(live).T:
        is_new &= targets != place[:, np.newaxis]
    places = np.count_nonzero(targets >= 0, axis=1)
    changed = np.count_nonzero(is_new, axis=1)
    return Change(
        **vars(_bias_of(inventory.graph, live, targets.shape[1])),
        places=int(places.sum()),
        changed=int(changed.sum()),
        changed_as_seen=float(np.average(changed / np.maximum(places, 1), weights=inventory.graph.views)),
    )


def holds_without_rules(constraints: Constraints, setting: Setting) -> bool:
    """For lists that miss the setting's limits: whether the rules are to blame."""
    if not constraints.rules and age_limit(setting.max_age) is None:
        return False
    menus = scored_candidates(Constraints(constraints.ranker, Rules()), replace(setting, max_age=None))
    return setting.limits.hold_for(select(menus, setting.limits).bias)


def _bias_of(graph: ItemGraph, lists: Lists, k: int) -> Bias:
    """As an audit finds it."""
    found = Evaluator(graph).lists(lists, k, only=[POPULARITY, CONFIRMATION, WIDENING])
    return Bias(
        found[POPULARITY],
        found.as_seen(POPULARITY),
        found[CONFIRMATION],
        found.as_seen(CONFIRMATION),
        found[WIDENING],
    )
