"""One source's list, made again with one more group of options each time, to see which moved what."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from itemgraph.common.sampling import Sample
from itemgraph.explanation.results import Cause
from itemgraph.serving.candidates import scored_candidates
from itemgraph.serving.full_lists import select
from itemgraph.serving.limits import Setting
from itemgraph.serving.recommender import Recommender, lists_frame
from itemgraph.serving.rules import Constraints, Rules, age_limit
from itemgraph.similarity.options import ListOptions

MITIGATIONS = (Cause.DISCOUNT, Cause.CATEGORY_CAP, Cause.EXPOSURE_CAP)  # Each is named after its option.


def lists_by_step(recommender: Recommender, source: pd.Index) -> dict[Cause, pd.DataFrame]:
    """The list of the one id in `source` after each step that is in use. The last is the real list."""
    real = recommender.frame(source)
    lists = {}
    steps = list(_steps(recommender, source))
    while len(steps) > 1:
        name, partial = steps.pop(0)  # What a step holds is freed before the next.
        lists[name] = _without_limits(partial, source)
    last_name, _ = steps[0]
    return lists | {last_name: real}


def _steps(recommender: Recommender, source: pd.Index) -> Iterator[tuple[Cause, Recommender]]:
    constraints = recommender.constraints
    asked = constraints.ranker.options
    options = ListOptions(ties=asked.ties)
    rules = Rules()
    max_age = None

    def so_far() -> Recommender:
        partial = Constraints(replace(constraints.ranker, options=options), rules)
        return Recommender(partial, Setting(recommender.setting.engine, max_age=max_age), recommender.is_full)

    yield Cause.ENGINE, so_far()

    options = replace(options, new_links_only=asked.new_links_only)
    rules = replace(constraints.rules, pins=rules.pins)
    max_age = recommender.setting.max_age
    if rules or asked.new_links_only or age_limit(max_age) is not None:
        yield Cause.RULES, so_far()

    for name in MITIGATIONS:
        if name in asked.changed():
            options = replace(options, **{name: getattr(asked, name)})
            yield name, so_far()

    rules = constraints.rules
    if constraints.pin_places[constraints.inventory.numbers(source)].nnz:
        yield Cause.PINS, so_far()
    if recommender.setting.limits.by_metric:
        yield Cause.LIMITS, recommender


def _without_limits(recommender: Recommender, source: pd.Index) -> pd.DataFrame:
    """With no limit, a full list depends on no other, so only this one is made."""
    if not recommender.is_full:
        return recommender.frame(source)
    inventory = recommender.constraints.inventory
    known = np.setdiff1d(inventory.numbers(source), inventory.unknown)
    sample = Sample(known, np.ones(len(known)))
    candidates = scored_candidates(recommender.constraints, recommender.setting, sample=sample)
    return lists_frame(
        select(candidates, recommender.setting).lists, inventory, recommender.setting.engine.name, source
    )
