"""The loop that merges each source's rows of all relations, and keeps its best targets of each kind."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import bare_kernel, inline
from itemgraph.graph.rows import Rows
from itemgraph.similarity.shortlists.pairs import Shortlists

KINDS = 4  # Head or tail, times within the source's categories or not.


class Items(NamedTuple):
    allowed: np.ndarray
    head: np.ndarray
    member: Rows
    categories: int


class Met(NamedTuple):
    """The items that one source meets in any layer. Each gets a slot, which holds what is known of it."""

    slot_of: np.ndarray
    item: np.ndarray
    same: np.ndarray
    values: np.ndarray
    source_categories: np.ndarray

    @classmethod
    def empty(cls, items: int, layers: int, categories: int) -> Met:
        return cls(
            slot_of=np.full(items, -1, np.int32),
            item=np.empty(items, np.int32),
            same=np.empty(items, bool),
            values=np.zeros((items, layers), np.float32),
            source_categories=np.zeros(categories, bool),
        )


class Best(NamedTuple):
    """One source's best targets so far: a row for each kind, and a last for all kinds."""

    room: np.ndarray
    held: np.ndarray
    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, room: np.ndarray) -> Best:
        shape = len(room), room.max()
        return cls(room, np.zeros(len(room), np.int64), np.empty(shape, np.int32), np.empty(shape))


@bare_kernel
def fill_shortlists(
    layers: Rows,
    weights: np.ndarray,
    always: np.ndarray,
    items: Items,
    met: Met,
    best: Best,
    out: Shortlists,
) -> None:
    """Fill `out`. The layers are the weighted relations, then the wanted pairs, then the blocked ones."""
    wanted = len(weights)
    blocked = wanted + 1
    slot_of = met.slot_of
    same = met.same
    values = met.values
    of_source = met.source_categories
    pairs = 0
    for row in range(len(out.sources)):
        source = out.sources[row]
        count = 0
        for item in always:
            slot_of[item] = count
            met.item[count] = item
            values[count, wanted] = 1
            count += 1
        for layer in range(blocked + 1):
            at = layer * len(out.sources) + row
            for position in range(layers.start[at], layers.start[at + 1]):
                item = np.uint32(layers.column[position])
                if slot_of[item] < 0:
                    slot_of[item] = count
                    met.item[count] = item
                    count += 1
                values[np.uint32(slot_of[item]), layer] += layers.value[position]

        _mark_categories(items.member, source, of_source, True)
        for slot in range(count):
            item = met.item[slot]
            same[slot] = _has_marked_category(items.member, item, of_source)
            if item == source or not items.allowed[item] or values[slot, blocked] > 0:
                values[slot, wanted] = 0
                continue
            score = 0.0
            for layer in range(wanted):
                score += weights[layer] * values[slot, layer]
            kind = 2 * items.head[item] + same[slot]
            _offer(best, kind, item, score)
            _offer(best, KINDS, item, score)
        _mark_categories(items.member, source, of_source, False)
        for kind in range(KINDS + 1):
            for place in range(best.held[kind]):
                values[slot_of[best.items[kind, place]], wanted] = 1
            best.held[kind] = 0

        for slot in range(count):
            item = met.item[slot]
            if values[slot, wanted] > 0:
                out.target[pairs] = item
                out.same[pairs] = same[slot]
                for layer in range(len(out.values)):
                    out.values[layer, pairs] = values[slot, layer]
                pairs += 1
            slot_of[item] = -1
            for layer in range(blocked + 1):
                values[slot, layer] = 0
        out.start[row + 1] = pairs


@inline
def _mark_categories(member: Rows, item: int, marks: np.ndarray, mark: bool) -> None:
    for position in range(member.start[item], member.start[item + 1]):
        marks[member.column[position]] = mark


@inline
def _has_marked_category(member: Rows, item: int, marks: np.ndarray) -> bool:
    marked = False
    for position in range(member.start[item], member.start[item + 1]):
        marked |= marks[member.column[position]]
    return marked


@inline
def _offer(best: Best, kind: int, item: int, score: float) -> None:
    """Put an item in its place among the best of a kind, if it has one. An earlier item wins a tie."""
    scores = best.scores
    place = best.held[kind]
    if place < best.room[kind]:
        best.held[kind] += 1
    elif score > scores[kind, place - 1]:
        place -= 1
    else:
        return
    while place > 0 and score > scores[kind, place - 1]:
        best.items[kind, place] = best.items[kind, place - 1]
        scores[kind, place] = scores[kind, place - 1]
        place -= 1
    best.items[kind, place] = item
    scores[kind, place] = score
