"""One source's list, made again with one more group of options each time, to see which moved what."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from itemgraph.common.sampling import Sample
from itemgraph.explanation.results import Cause
from itemgraph.serving.full_lists import Menus
from itemgraph.serving.limits import Limits
from itemgraph.serving.listing import Listing
from itemgraph.serving.rules import Rules, age_limit
from itemgraph.serving.setting import Setting
from itemgraph.serving.supply import Supply
from itemgraph.similarity.options import ListOptions

MITIGATIONS = (Cause.DISCOUNT, Cause.CATEGORY_CAP, Cause.EXPOSURE_CAP)  # Each is named after its option.


def lists_by_step(listing: Listing, source: pd.Index) -> dict[Cause, pd.DataFrame]:
    """The list of the one id in `source` after each step that is in use. The last is the real list."""
    real = listing.frame(source)
    lists = {}
    steps = list(_steps(listing, source))
    while len(steps) > 1:
        name, partial = steps.pop(0)  # What a step holds is freed before the next.
        lists[name] = _without_limits(partial, source)
    last_name, _ = steps[0]
    return lists | {last_name: real}


def _steps(listing: Listing, source: pd.Index) -> Iterator[tuple[Cause, Listing]]:
    supply = listing.supply
    asked = supply.ranker.options
    options = ListOptions(ties=asked.ties)
    rules = Rules()
    max_age = None

    def so_far() -> Listing:
        partial = Supply(replace(supply.ranker, options=options), rules)
        return Listing(partial, Setting(listing.fitted.engine, max_age=max_age), listing.is_full)

    yield Cause.ENGINE, so_far()

    options = replace(options, new_links_only=asked.new_links_only)
    rules = replace(supply.rules, pins=rules.pins)
    max_age = listing.setting.max_age
    if rules or asked.new_links_only or age_limit(max_age) is not None:
        yield Cause.RULES, so_far()

    for name in MITIGATIONS:
        if name in asked.changed():
            options = replace(options, **{name: getattr(asked, name)})
            yield name, so_far()

    rules = supply.rules
    if supply.pin_places[supply.inventory.numbers(source)].nnz:
        yield Cause.PINS, so_far()
    if listing.setting.limits.by_metric:
        yield Cause.LIMITS, listing


def _without_limits(listing: Listing, source: pd.Index) -> pd.DataFrame:
    """With no limit, a full list depends on no other, so only this one is made."""
    if not listing.is_full:
        return listing.frame(source)
    sample = Sample(listing.supply.inventory.numbers(source), np.ones(1))
    menus = Menus.of(listing.supply, listing.setting, sample=sample)
    return menus.priced(Limits()).table().frame(source)
