"""From candidates to a full list for every item, within limits on bias."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from itemgraph.common.arrays import Sample
from itemgraph.common.progress import outer_stage
from itemgraph.serving.candidates import (
    ScoredCandidates,
    candidates_of_each,
    reserved_hosts,
    sample_with,
    scored_candidates,
)
from itemgraph.serving.limits import ROUNDING, WIDENING, Bias, Limits, Setting
from itemgraph.serving.pricing import Problem, best_choice
from itemgraph.serving.pricing_kernels import (
    CATEGORISED,
    COUNTED,
    HEAD,
    LEFT_OUT,
    SAME,
    WIDENS,
    PairArrays,
    charge_for_crowding,
)
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.lists import Lists, Origin

BLOCK_PLACES = 300_000


@dataclass(frozen=True, eq=False)
class Selection:
    """The candidates that get a place.

    Attributes:
        priced: the pairs as they were priced.
        gain: the clicks that each pair is expected to get.
        state: what became of each pair.
        prices: what each source pays for each thing that the limits count, in the units of the gains.
        bias: that of the nodes' lists.
    """

    candidates: ScoredCandidates
    priced: PairArrays
    gain: np.ndarray
    state: np.ndarray
    prices: np.ndarray
    bias: Bias

    @cached_property
    def lists(self) -> Lists:
        """In the inventory's numbers, with the default list. The likeliest click comes first."""
        pairs = self.candidates.pairs
        constraints = self.candidates.constraints
        chosen = np.flatnonzero(self.state != LEFT_OUT)
        origin = np.select(
            [self.candidates.related[chosen], self.state[chosen] == WIDENS, pairs.same[chosen]],
            [Origin.ENGINE, Origin.WIDENING, Origin.CATEGORY],
            Origin.TRENDING,
        )
        is_filled = np.arange(self.priced.k) < np.diff(pairs.start)[:, np.newaxis]

        def in_rows(values: np.ndarray, absent: float) -> np.ndarray:
            rows = np.full(is_filled.shape, absent, values.dtype)
            rows[is_filled] = values
            return rows

        order = np.argsort(-in_rows(self.gain[chosen], -np.inf), axis=1, kind="stable")
        lists = Lists(
            sources=pairs.sources,
            targets=np.take_along_axis(in_rows(pairs.target[chosen], -1), order, axis=1),
            scores=np.take_along_axis(in_rows(self.candidates.score[chosen], 0), order, axis=1),
            origins=np.take_along_axis(in_rows(origin.astype(np.int8), 0), order, axis=1),
            outsiders=constraints.inventory.outsiders.ids,
        )
        lists = with_pins(lists, constraints.pin_places, only_listed=True)
        is_default = lists.sources == constraints.inventory.unknown
        default = replace(lists.rows(is_default), sources=np.array([-1]))
        return replace(lists.rows(~is_default), default=default)


class FullLists(NamedTuple):
    """`missed` names the limits that the lists do not keep, crowding aside."""

    lists: Lists
    missed: list[str]


def full_lists(
    constraints: Constraints, settings: Sequence[Setting], sample: Sample | None = None
) -> list[FullLists]:
    """By each setting, from the first one's candidates: for a sample of the items, or else for all."""
    first = settings[0]
    if sample is None and not first.limits.join_all_lists:
        return [FullLists(lists, []) for lists in _block_by_block(constraints, settings)]
    candidates = scored_candidates(constraints, first, sample=sample)
    made = []
    for setting in settings:
        selection = select(candidates, setting)
        made.append(FullLists(selection.lists, list(setting.limits.missed(selection.bias))))
    return made


def _block_by_block(constraints: Constraints, settings: Sequence[Setting]) -> list[Lists]:
    """Candidates take thirty times the room of lists, so only those of a block are held."""
    items = np.arange(constraints.inventory.unknown)
    blocks = np.array_split(items, math.ceil(len(items) * constraints.ranker.k / BLOCK_PLACES))
    biases = settings[0].limits.by_metric
    samples = (sample_with(constraints, block, 0, biases) for block in blocks)
    candidates_by_block = candidates_of_each(samples, constraints, settings[0], biases)
    parts: list[list[Lists]] = [[] for _ in settings]
    with outer_stage("Making the lists", len(blocks)) as advance:
        for block, candidates in zip(blocks, candidates_by_block, strict=True):
            for own_parts, setting in zip(parts, settings, strict=True):
                lists = select(candidates, setting).lists
                own_parts.append(lists.rows(np.searchsorted(lists.sources, block)))
            advance(1)
    return [_joined(own_parts) for own_parts in parts]


def _joined(parts: Sequence[Lists]) -> Lists:
    return replace(
        parts[0],
        sources=np.concatenate([part.sources for part in parts]),
        targets=np.concatenate([part.targets for part in parts]),
        scores=np.concatenate([part.scores for part in parts]),
        origins=np.concatenate([part.origins for part in parts]),
    )


def select(candidates: ScoredCandidates, setting: Setting) -> Selection:
    """The best lists within a setting's limits, at its price on crowding."""
    limits = setting.limits
    pairs = _as_arrays(candidates, may_widen=limits.min_widening is not None)
    if setting.crowding is None:
        return _selection(candidates, pairs, pairs.gain, limits)

    prices = np.zeros((len(candidates.views), COUNTED))
    if limits.on_shares:  # They move the crowd to other items.
        prices = _selection(candidates, pairs, pairs.gain, limits).prices
    new_pages = setting.crowding.new_page_share
    traffic = np.append((1 - new_pages) * candidates.traffic[:-1], new_pages)
    charged = pairs._replace(gain=pairs.gain.copy())
    charge_for_crowding(charged, prices, traffic, setting.crowding.price * candidates.views, pairs.gain)
    return _selection(candidates, charged, pairs.gain, limits)


def _selection(
    candidates: ScoredCandidates, pairs: PairArrays, gain: np.ndarray, limits: Limits
) -> Selection:
    problems = _problems(candidates, pairs, limits)
    choices = [best_choice(problem) for problem in problems]
    state = np.concatenate([choice.state for choice in choices])
    prices = np.concatenate([choice.prices for choice in choices])
    bias = problems[0].bias(choices[0])
    if len(problems[0].pairs.start) <= pairs.nodes:  # A sample cannot tell how many items are listed.
        bias = replace(bias, widening=None)
    return Selection(candidates, pairs, gain, state, prices, bias)


def _problems(candidates: ScoredCandidates, pairs: PairArrays, limits: Limits) -> list[Problem]:
    """The nodes, the items outside the graph and the default list each keep the limits on their own.

    So none of them can pay for another, and the nodes' lists score the same in an audit, which knows only
    them. Only those count towards widening. The others may lie right on a limit: 4 of 10 is within 0.4.
    """
    inventory = candidates.constraints.inventory
    bounds = np.searchsorted(
        candidates.pairs.sources, [0, inventory.nodes, inventory.unknown, len(inventory)]
    )
    weights = {"items": candidates.stands_for, "traffic": candidates.views}
    problems: list[Problem] = []
    for first, stop in pairwise(bounds.tolist()):
        own_weights = {name: values[first:stop] for name, values in weights.items()}
        if not problems:
            problems.append(Problem(_rows(pairs, first, stop), own_weights, limits, ROUNDING))
        elif stop > first:
            unwidened = limits.at(WIDENING, None)
            problems.append(Problem(_rows(pairs, first, stop), own_weights, unwidened, -ROUNDING / 2))
    return problems


def _rows(pairs: PairArrays, first: int, stop: int) -> PairArrays:
    own = slice(pairs.start[first], pairs.start[stop])
    return pairs._replace(
        start=pairs.start[first : stop + 1] - own.start,
        target=pairs.target[own],
        gain=pairs.gain[own],
        counts=pairs.counts[own],
        pinned=pairs.pinned[own],
    )


def _as_arrays(candidates: ScoredCandidates, may_widen: bool) -> PairArrays:
    constraints = candidates.constraints
    inventory = constraints.inventory
    pairs = candidates.pairs
    source = pairs.spread(pairs.sources)
    # Nothing is known of an item outside the graph but its category, so that comes first.
    worth = candidates.chance + (pairs.same & (source >= inventory.nodes)).astype(float)

    pinned = np.zeros(len(source), bool)
    if constraints.pin_places.nnz and len(source):
        pinned = constraints.pin_places[source, pairs.target] > 0

    reserved = np.full(len(inventory), -1)
    if may_widen:
        host = np.full(len(inventory), -1)
        host[: inventory.nodes] = reserved_hosts(inventory)
        found = np.flatnonzero(host[pairs.target] == source)
        reserved[pairs.target[found]] = found

    # Rounded up, so that a limit which holds here holds in float64 too.
    head = inventory.head.astype(np.float32)
    head = np.where(head < inventory.head, np.nextafter(head, np.float32(1)), head)
    counts = np.empty((len(source), COUNTED), np.float32)
    counts[:, HEAD] = head[pairs.target]
    counts[:, SAME] = pairs.same
    counts[:, CATEGORISED] = inventory.categorised[source] & inventory.categorised[pairs.target]

    gain = pairs.spread(candidates.views) * worth
    k = constraints.ranker.k
    return PairArrays(pairs.start, pairs.target, gain, counts, pinned, reserved, k, inventory.nodes)


def with_pins(lists: Lists, places: sparse.csr_array, only_listed: bool = False) -> Lists:
    """With each pin at its place, or at the end of a list that is shorter than that.

    With `only_listed`, pins are moved but not added.
    """
    if not places.nnz:
        return lists
    assert lists.origins is not None
    targets = lists.targets.copy()
    scores = lists.scores.copy()
    origins = lists.origins.copy()
    pins = places[lists.sources]
    for row in np.flatnonzero(np.diff(pins.indptr)).tolist():
        own = slice(pins.indptr[row], pins.indptr[row + 1])
        place_of = dict(zip(pins.indices[own].tolist(), pins.data[own].tolist(), strict=True))
        entries = list(zip(targets[row], scores[row], origins[row], strict=True))
        score_of = {target: score for target, score, _ in entries}
        entries = [entry for entry in entries if entry[0] >= 0 and entry[0] not in place_of]
        for target in sorted(place_of, key=place_of.__getitem__):
            if target in score_of or not only_listed:
                entries.insert(place_of[target] - 1, (target, score_of.get(target, 0), Origin.PIN))
        for place, entry in enumerate(entries[: targets.shape[1]]):
            targets[row, place], scores[row, place], origins[row, place] = entry
    return replace(lists, targets=targets, scores=scores, origins=origins)
