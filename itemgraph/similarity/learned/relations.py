"""The ways in which a log relates a source to a target, worked out for a block of sources at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from itemgraph.graph.event_counts import FORGOTTEN, Events, PairCounts, fading
from itemgraph.graph.rows import strongest
from itemgraph.similarity.activity import half_lives
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.history import STEPS_BACK, Timeline
from itemgraph.similarity.inventory import Inventory

RECENT_LEVEL = 2  # Where items turn over, pairs fade with this one of the activity's half-lives.
SLOW_HALF_LIFE = 1 / 8  # Where they stay, with this share of the log's events.
LATER_UNIT = 12  # Divisible by each distance.
WALK_BUDGET = 2**22  # Paths in one walk from every node. Small graphs follow more links from each.
FEWEST_LINKS = 8
MOST_LINKS = 48
FAINT = 1e-3  # Of a click. A pair that has faded below it is as if nobody had clicked it.


@dataclass(frozen=True, eq=False)
class Relation:
    """What gives some sources' rows, and their weight in the rough score that picks the candidates."""

    rows: Callable[[np.ndarray], sparse.csr_array]
    weight: float


def relations_of(
    evidence: Evidence, inventory: Inventory, scale: int, turns_over: bool
) -> dict[str, Relation]:
    """Where items turn over, all are carried from one refit to the next. Walks there add next to nothing."""
    timeline = evidence.history.timeline(scale)
    now = timeline.events_until(evidence.until - 1)

    def relation(counts: PairCounts, weight: float, unit: int = 1) -> Relation:
        return Relation(partial(_rows, evidence, counts, len(inventory), now, unit), weight)

    if turns_over:
        half_life = half_lives(scale)[RECENT_LEVEL]
        later = evidence.total(_recent_later_views, timeline, half_life)
    else:
        half_life = SLOW_HALF_LIFE * scale
        # This is the largest matrix, so it is summed in the narrowest type that is safe.
        largest_sum = STEPS_BACK * LATER_UNIT * int(evidence.whole.inventory.views.max())
        later = evidence.total(_later_views, np.int32 if largest_sum < 2**31 else np.int64)
    relations = {
        "moves": relation(evidence.moves, 1.0),
        "moves_back": relation(evidence.moves.transposed(), 0.12),
        "recent_moves": relation(evidence.total(_recent_moves, timeline, half_life), 1.0),
        "later_views": relation(later, 0.05, LATER_UNIT),
        "earlier_views": relation(later.transposed(), 0.02, LATER_UNIT),
    }
    return relations if turns_over else relations | _walks(relations, inventory)


def _rows(
    evidence: Evidence, counts: PairCounts, items: int, now: int, unit: int, sources: np.ndarray
) -> sparse.csr_array:
    rows = evidence.rows(counts, sources, items, now)
    rows.data = np.divide(rows.data, unit, dtype=np.float32)
    rows.data[rows.data < FAINT] = 0
    rows.eliminate_zeros()
    return rows


def _walks(relations: dict[str, Relation], inventory: Inventory) -> dict[str, Relation]:
    """Two steps from a source: by way of another item, and by way of its category."""
    everything = np.arange(len(inventory))
    moves = relations["moves"].rows(everything)
    links = int(np.clip(np.sqrt(WALK_BUDGET / inventory.nodes), FEWEST_LINKS, MOST_LINKS))
    step = _steps(moves + 0.2 * relations["moves_back"].rows(everything), links)
    to_category = _steps(inventory.member.astype(np.float32), links)
    from_category = _steps(inventory.member.T.tocsr() @ moves, 2 * links)
    return {
        "two_steps": Relation(lambda sources: step[sources] @ step, 3.0),
        "category_moves": Relation(lambda sources: to_category[sources] @ from_category, 1.0),
    }


def _steps(counts: sparse.csr_array, links: int) -> sparse.csr_array:
    """Each row's strongest entries, as shares of the whole row."""
    steps = strongest(counts, links)
    steps.data /= np.repeat(counts.sum(axis=1), np.diff(steps.indptr))
    return steps


def _later_views(events: Events, dtype: type) -> PairCounts:
    return PairCounts.of(events.later_views(np.full(len(events.item), LATER_UNIT, dtype)))


def _recent_later_views(events: Events, timeline: Timeline, half_life: float) -> PairCounts:
    recent, weights, now = _remembered(events.clicks, timeline, half_life)
    return PairCounts.of(recent.later_views(LATER_UNIT * weights), now, half_life)


def _recent_moves(events: Events, timeline: Timeline, half_life: float) -> PairCounts:
    recent, weights, now = _remembered(events.clicks, timeline, half_life)
    return PairCounts.of(recent.moves(weights), now, half_life)


def _remembered(events: Events, timeline: Timeline, half_life: float) -> tuple[Events, np.ndarray, int]:
    """The events that still count at the last of them, what each counts for, and that moment."""
    clock = timeline.events_until(events.time)
    now = int(clock.max(initial=0))
    kept = np.flatnonzero(now - clock < FORGOTTEN * half_life)
    return events.only(kept), fading(now - clock[kept], half_life), now
