"""The lists of the whole log. Limits that the search chose give way where they must; the user's never do."""

from dataclasses import replace

from itemgraph.serving.candidates import scored_candidates
from itemgraph.serving.full_lists import Selection, select
from itemgraph.serving.limits import Setting
from itemgraph.serving.rules import Constraints
from itemgraph.tuning.ages import lengthened
from itemgraph.tuning.aims import Aim, tightest_limit


def eased_lists(
    constraints: Constraints, setting: Setting, aim: Aim, age_was_chosen: bool
) -> tuple[Setting, Selection]:
    """The setting as it had to be eased, and its lists."""
    if not age_was_chosen or setting.max_age is None:
        return _with_limit_eased(constraints, setting, aim)
    setting = replace(setting, max_age=lengthened(constraints, setting.max_age, aim))
    eased, lists = _with_limit_eased(constraints, setting, aim)
    if setting.max_age is None or aim.limits.hold_for(lists.bias):
        return eased, lists
    ageless, other_lists = _with_limit_eased(constraints, replace(setting, max_age=None), aim)
    return (ageless, other_lists) if aim.limits.hold_for(other_lists.bias) else (eased, lists)


def _with_limit_eased(constraints: Constraints, setting: Setting, aim: Aim) -> tuple[Setting, Selection]:
    """Lists that cannot keep all limits may miss any of them, so a miss does not tell which is to blame."""
    menus = scored_candidates(constraints, setting)
    lists = select(menus, setting.limits)
    if setting.limits.hold_for(lists.bias) or setting.limits == aim.limits:
        return setting, lists

    as_asked = replace(setting, limits=aim.limits)
    lists = select(menus, aim.limits)
    bias = lists.bias.worst(aim.bias, aim.limits.weight)
    if bias is None or not aim.limits.hold_for(lists.bias):
        return as_asked, lists

    def can_be_kept(limit: float) -> bool:
        limits = aim.limits.at(aim.bias, limit)
        return limits.hold_for(select(menus, limits).bias)

    limit = tightest_limit(can_be_kept, bias, setting.limits.by_metric[aim.bias])
    if limit is None:
        return as_asked, lists
    eased = setting.at(aim.bias, limit)
    return eased, select(menus, eased.limits)
