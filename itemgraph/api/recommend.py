"""Make lists: an engine's plain ones, or full ones within limits on bias."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from itemgraph.api import memory
from itemgraph.api.engines import log_wanted_by
from itemgraph.api.options import RECOMMEND
from itemgraph.api.sources import opened
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import SeedOptions, flag, takes
from itemgraph.common.progress import notes
from itemgraph.evaluation.backtest import lifetime_of
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.side_tables.rule_tables import paths_named
from itemgraph.serving.limits import OPTION_OF, Limits, Setting
from itemgraph.serving.options import FillOptions, RuleOptions
from itemgraph.serving.recommender import Recommender
from itemgraph.serving.rule_checks import checked_constraints
from itemgraph.serving.rules import Rules, age_limit
from itemgraph.similarity.engines import engine_of
from itemgraph.similarity.options import CandidateOptions, LengthOptions, ListOptions
from itemgraph.similarity.ranking import Ranker
from itemgraph.tuning.shipping import missed_limits, recommender_for


class Recommended(NamedTuple):
    """`default` is the list for an unknown item, which only full lists have."""

    graph: ItemGraph
    lists: pd.DataFrame
    default: pd.DataFrame | None = None


@takes(*RECOMMEND)
def recommend(
    source: Any,
    engine: Any,
    k: int | None = None,
    *,
    items: Any = None,
    tuned_with: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Each item's k best others, as `source`, `target`, `rank` and `score`. A list may be short or empty.

    With `fill` or a limit on bias, every item has a full list, as from `tune`. Those, and lists with pins,
    also have each row's `origin`.

    Args:
        source: a graph, or anything that `build_graph` takes.
        engine: an engine's name, or a function from the graph to its scores.
        k: the length of each list. By default 10.
        items: one id or several, to get only their lists.
        tuned_with: part of a tuning's `chosen`: its `k`, `seed` and the like, unless you give those.

    >>> import pandas as pd
    >>> visits = pd.DataFrame({"user": 1, "item": list("abbc"), "time": range(4)})
    >>> recommend(visits, "adamic_adar", items="a")
      source target  rank     score
    0      a      c     1  1.442695
    """
    k, options = given_or_tuned(k, options, tuned_with)
    return recommend_from(source, engine, k, items, options).lists


def given_or_tuned(
    k: int | None, options: Mapping[str, Any], tuned_with: Mapping[str, Any] | None
) -> tuple[int, dict[str, Any]]:
    """`k` and the options as the caller gave them, or else as `tune` had them."""
    merged = {**(tuned_with or {}), **options}
    tuned_k = merged.pop("k", LengthOptions().k)
    return tuned_k if k is None else k, merged


def recommend_from(source: Any, engine: Any, k: int, items: Any, options: Mapping[str, Any]) -> Recommended:
    with opened_recommender(source, engine, k, options, for_all=items is None) as recommender:
        return Recommended(
            recommender.constraints.evidence.graph, recommender.frame(items), recommender.default_frame()
        )


@contextmanager
def opened_recommender(
    source: Any, engine: Any, k: int, options: Mapping[str, Any], for_all: bool = False
) -> Iterator[Recommender]:
    """Check the options and rules, and open the source. With `for_all`, room is made for every list."""
    filling = FillOptions.among(options)
    lifetime = lifetime_of(filling.refit)
    setting = Setting(engine_of(engine), Limits.of(filling), options.get("max_age"))
    k = LengthOptions(k=k).k
    shaping = ListOptions.among(options)
    rules = Rules.read(RuleOptions.among(options))
    filled_by = _filled_by(options)
    aged_by = "" if age_limit(setting.max_age) is None else named("max_age", setting.max_age)

    with opened(source, options, filled_by or aged_by or log_wanted_by([setting.engine])) as evidence:
        if filled_by:
            needed = memory.for_full_lists(evidence, [setting.engine], k, setting.limits.join_all_lists)
        else:
            sources = len(evidence.graph) if for_all else 0
            needed = memory.for_lists(evidence, [setting.engine], k, sources) + memory.for_table(sources, k)
        memory.make_room(needed, evidence)
        ranker = Ranker(evidence, k, shaping, SeedOptions.among(options).seed)
        constraints = checked_constraints(ranker, rules, setting.max_age)
        setting = replace(setting, engine=setting.engine.fitted(evidence, lifetime))
        if not filled_by:
            yield Recommender(constraints, setting, is_full=False)
            return
        recommender, trial = recommender_for(constraints, setting, filling.refit)
        for metric in missed_limits(recommender, trial):
            notes.warning(
                f"No lists keep {flag(OPTION_OF[metric])} beside the other limits and rules. "
                "These are the nearest."
            )
        yield recommender


def rule_files(options: Mapping[str, Any]) -> list[Path]:
    return [path for name in ("available", "block", "pin") for path in paths_named(options.get(name))]


def _filled_by(options: Mapping[str, Any]) -> str:
    """The option that asks for full lists, if any does."""
    asked = FillOptions.among(options).changed()
    asking = [name for name in asked if name not in ("weight", "refit")]
    if "weight" in asked and not asking:
        raise ItemgraphError(
            f"{named('weight')} is about a limit on bias, such as {named('max_popularity')}."
        )
    mitigations = sorted(
        ListOptions.among(options).changed().keys() - CandidateOptions.among(options).changed().keys()
    )
    if asking and mitigations:
        raise ItemgraphError(
            f"{named(mitigations[0])} shapes an engine's plain lists, "
            f"and {named(asking[0])} asks for full ones. Leave one out."
        )
    return named(asking[0], asked[asking[0]]) if asking else ""
