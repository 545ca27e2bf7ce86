"""The lists of the whole log, and what they are like. Only limits that the search chose ever give way."""

from dataclasses import replace
from typing import Any

import numpy as np

from itemgraph.evaluation.evaluator import Evaluator
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.serving.candidates import scored_candidates
from itemgraph.serving.full_lists import select
from itemgraph.serving.limits import CONFIRMATION, CROWDING, POPULARITY, WIDENING, Bias, Setting
from itemgraph.serving.recommender import Recommender
from itemgraph.serving.rules import Constraints, Rules, age_limit
from itemgraph.similarity.lists import Lists, Origin
from itemgraph.tuning.results import Change, Shipped, Trial
from itemgraph.tuning.search import AGES, Aim, Search, leaves_enough, tightest_limit
from itemgraph.tuning.trials import Trials


def recommender_for(
    constraints: Constraints, setting: Setting, refit: Any, aim: Aim | None = None
) -> tuple[Recommender, Trial | None]:
    """Full lists by a setting whose engine has been fitted, and how they did on the log's last clicks.

    Those clicks set the price on crowding. If that is an `aim`'s bias, they set its limit too.
    """
    if setting.limits.max_crowding is None:
        return Recommender(constraints, replace(setting, crowding=None)), None
    trials = Trials(constraints, refit, setting.limits.by_metric)
    if aim and aim.loss is not None and aim.bias == CROWDING:
        free = trials.at_price(setting.at(CROWDING, aim.limits.max_crowding), 0)
        setting = Search(trials, aim, trials.of(free).trial.hit_rate).tightened(free)
    setting = trials.priced(setting)
    return Recommender(constraints, setting), trials.of(setting).trial


def missed_limits(recommender: Recommender, trial: Trial | None) -> list[str]:
    limits = recommender.setting.limits
    missed = recommender.full.missed
    return [*missed, CROWDING] if trial and CROWDING in limits.missed(trial) else missed


def shipped(
    constraints: Constraints, setting: Setting, refit: Any, aim: Aim, age_was_chosen: bool
) -> tuple[Recommender, Trial | None]:
    """The same, with the setting eased where the whole log needs it."""
    if age_was_chosen and setting.max_age is not None:
        setting = replace(setting, max_age=_lengthened(constraints, setting.max_age, aim))
        if not _keeps(constraints, setting, aim) and _keeps(constraints, _ageless(setting), aim):
            setting = _ageless(setting)
    if aim.loss is not None and aim.bias != CROWDING:
        setting = _with_limit_eased(constraints, setting, aim)
    return recommender_for(constraints, setting, refit, aim)


def _ageless(setting: Setting) -> Setting:
    return replace(setting, max_age=None)


def _keeps(constraints: Constraints, setting: Setting, aim: Aim) -> bool:
    """Whether the user's own limits on the lists can be kept."""
    if not aim.limits.join_all_lists:
        return True
    as_asked = Setting(setting.engine, aim.limits, setting.max_age)
    return not Recommender(constraints, as_asked).full.missed


def _lengthened(constraints: Constraints, age: str, aim: Aim) -> str | None:
    """The shortest age limit, from this one up, that leaves enough items and every pin's target."""
    pinned = constraints.pin_places.indices
    for longer in reversed(AGES[: AGES.index(age) + 1]):
        if leaves_enough(constraints, longer, aim) and constraints.fresh(longer)[pinned].all():
            return longer
    return None


def _with_limit_eased(constraints: Constraints, setting: Setting, aim: Aim) -> Setting:
    """Lists that cannot keep all limits may miss any of them, so a miss does not tell which is to blame."""
    candidates = scored_candidates(constraints, setting)

    def holds(one: Setting) -> bool:
        return one.limits.hold_for(select(candidates, one).bias)

    as_asked = replace(setting, limits=aim.limits)
    if setting == as_asked or holds(setting):
        return setting
    bias = select(candidates, as_asked).bias.worst(aim.bias, aim.limits.weight)
    if bias is None or not holds(as_asked):
        return as_asked
    tight = setting.limits.by_metric[aim.bias]
    limit = tightest_limit(lambda limit: holds(setting.at(aim.bias, limit)), bias, tight)
    return as_asked if limit is None else setting.at(aim.bias, limit)


def holds_without_rules(recommender: Recommender) -> bool:
    """For lists that miss their limits: whether the rules are to blame."""
    constraints = recommender.constraints
    setting = recommender.setting
    has_rules = constraints.rules or age_limit(setting.max_age) is not None
    if not has_rules or not recommender.full.missed:
        return False
    free = Recommender(Constraints(constraints.ranker, Rules()), _ageless(setting))
    return not free.full.missed


def summary_of(recommender: Recommender, trial: Trial | None, keywords: dict[str, Any]) -> Shipped:
    constraints = recommender.constraints
    inventory = constraints.inventory
    k = constraints.ranker.k
    lists = recommender.full.lists
    assert lists.origins is not None
    is_filled = lists.targets >= 0
    places = np.bincount(lists.origins[is_filled], minlength=len(Origin))
    only_trends = is_filled & np.isin(lists.origins, [Origin.CATEGORY, Origin.TRENDING])
    views = inventory.views[lists.sources]
    shown = np.bincount(lists.targets[is_filled], np.repeat(views, is_filled.sum(axis=1)))
    return Shipped(
        **vars(_bias_of(inventory.graph, lists.of_nodes(inventory.graph), k)),
        setting=keywords,
        crowding=trial.crowding if trial else None,
        origins={origin.name.lower(): int(places[origin]) for origin in Origin},
        filled_as_seen=float(np.average(only_trends.mean(axis=1), weights=views)),
        concentration=float(np.sort(shown)[-k:].sum() / max(shown.sum(), 1)),
        items=len(is_filled),
        short=int(np.count_nonzero(is_filled.sum(axis=1) < k)),
        never_viewed=int(np.count_nonzero(inventory.outsiders.views == 0)),
        allowed=int(np.count_nonzero(constraints.allowed(recommender.setting.max_age))),
    )


def change_from(live: Lists, recommender: Recommender) -> Change:
    """For the nodes' lists. A target that only moves within its list is no change."""
    inventory = recommender.constraints.inventory
    targets = recommender.full.lists.of_nodes(inventory.graph).targets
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
