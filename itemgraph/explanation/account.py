"""Account for one source's list. The verdict is read off the real list; the rest says how it came about."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.common.arrays import Sample
from itemgraph.explanation.grounds import grounds_for, scoring_engine
from itemgraph.explanation.results import Account, Cause, Grounds, Item, Pick, Step
from itemgraph.explanation.standing import ItemFacts, Standing
from itemgraph.graph.titles import typed_ids
from itemgraph.logs.ids import as_index
from itemgraph.serving.candidates import scored_candidates
from itemgraph.serving.full_lists import select
from itemgraph.serving.limits import Setting
from itemgraph.serving.recommender import Recommender, lists_frame
from itemgraph.serving.rules import Constraints, Rules, age_limit
from itemgraph.similarity.options import ListOptions

MITIGATIONS = (Cause.DISCOUNT, Cause.CATEGORY_CAP, Cause.EXPOSURE_CAP)  # Each is named after its option.


def account_for(recommender: Recommender, source: Any, target: Any, titles: pd.DataFrame | None) -> Account:
    """For the ids of a source and a target. With no target, for every target in the list."""
    constraints = recommender.constraints
    inventory = constraints.inventory
    graph = inventory.graph
    facts = ItemFacts(constraints, titles)
    source_id = as_index(typed_ids([source], graph))
    standing = Standing(recommender, int(inventory.numbers(source_id)[0]))

    lists = lists_by_step(recommender, source_id)
    numbered = {name: one.set_index(inventory.numbers(one["target"])) for name, one in lists.items()}
    *_, real = numbered.values()
    if target is None:
        targets = real.index.to_numpy()
        items = [facts.of_number(number) for number in targets]
    else:
        target_id = as_index(typed_ids([target], graph))
        targets = inventory.numbers(target_id)
        items = [facts.of_id(target_id)]

    others = targets[(targets != inventory.unknown) & (targets != standing.source)]
    grounds = dict(zip(others, grounds_for(standing, others, facts), strict=True))
    picks = [
        _pick(standing, number, item, numbered, grounds.get(number, Grounds()), facts)
        for number, item in zip(targets, items, strict=True)
    ]
    engine = recommender.setting.engine
    return Account(
        source=facts.of_id(source_id),
        engine=engine.name,
        scored_by=scoring_engine(engine).name,
        description=scoring_engine(engine).description,
        k=constraints.ranker.k,
        has_log=constraints.evidence.log is not None,
        directed=graph.directed,
        is_full=recommender.is_full,
        is_default=standing.source == inventory.unknown,
        length=len(real),
        candidates=len(standing.ranking),
        last_score=_last_score(standing),
        target=None if target is None else items[0].id,
        picks=picks,
    )


def _pick(
    standing: Standing,
    target: int,
    item: Item,
    lists: dict[Cause, pd.DataFrame],
    grounds: Grounds,
    facts: ItemFacts,
) -> Pick:
    """`lists` are those after each step, indexed by their targets' numbers."""
    steps = [
        Step(name, int(one.at[target, "rank"]) if target in one.index else None)
        for name, one in lists.items()
    ]
    place = steps[-1].place
    origin = None
    if place:
        real = lists[steps[-1].name]
        origin = real.at[target, "origin"] if "origin" in real else standing.recommender.setting.engine.name

    score = float(standing.scores[target])
    (position,) = np.nonzero(standing.ranking == target)
    alike = np.count_nonzero(standing.scores[standing.ranking] == score)
    return Pick(
        target=item,
        listed=place is not None,
        place=place,
        origin=origin,
        causes=[] if place else standing.forbidden_by(target) or [_kept_out_by(standing, score, steps)],
        steps=steps,
        score=score,
        ranked=int(position[0]) + 1 if len(position) else None,
        tied_with=int(alike) - 1 if len(position) else 0,
        forward=_transitions(standing, standing.source, target),
        backward=_transitions(standing, target, standing.source),
        shared_categories=facts.shared_categories(standing.source, target),
        grounds=grounds,
        price=standing.price(target),
    )


def _kept_out_by(standing: Standing, score: float, steps: list[Step]) -> Cause:
    """For a target that no rule forbids: the step that took it out, or else why none had it."""
    listed_after = [number for number, step in enumerate(steps) if step.place]
    if listed_after:
        return steps[listed_after[-1] + 1].name
    if not score:
        return Cause.NO_SCORE
    return Cause.TIE if score == _last_score(standing) else Cause.OUTRANKED


def _last_score(standing: Standing) -> float | None:
    k = standing.recommender.constraints.ranker.k
    return float(standing.scores[standing.ranking[k - 1]]) if len(standing.ranking) >= k else None


def _transitions(standing: Standing, start: int, end: int) -> int:
    graph = standing.inventory.graph
    return int(graph.moves[start, end]) if max(start, end) < len(graph) else 0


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
