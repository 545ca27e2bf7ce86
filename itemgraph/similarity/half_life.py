"""For `trending`: views that fade with age, and the half-life at which they best foretell the next clicks.

A half-life is in the log's ticks or, where it has no clock, in events.
"""

import numpy as np

from itemgraph.logs.ids import locate
from itemgraph.logs.log import has_dates
from itemgraph.logs.store.trails import Trails
from itemgraph.logs.time.durations import duration_in_words
from itemgraph.logs.time.windows import LEARNING_SHARE, usual_period, window_starts
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.timeline import STRAGGLERS, Timeline

MOST_EVENTS = 500_000  # Beyond this, a sample of the users chooses the half-life.
LIST_LENGTH = 10
SHORTEST = 2**-6  # Of the time for which a list is used.
LONGEST = 8  # Times the log's span.
MOST_HALF_LIVES = 20
LONGEST_SILENCE = 50  # Half-lives.


def faded_views(evidence: Evidence, half_life: float) -> np.ndarray:
    """Each node's views, of which each counts half as much for every half-life before the last event."""
    log = evidence.required_log
    if log.clock:
        sums = log.map(_faded_by_time, evidence.workers, _now(evidence.timeline, half_life), half_life)
    else:
        sums = log.map(_faded_by_order, evidence.workers, evidence.timeline, half_life / log.events)
    views = np.zeros(len(log.ids))
    for piece in sums:
        views[: len(piece)] += piece
    return views[locate(log.ids, evidence.graph.ids)]


def half_life_in_words(half_life: float, evidence: Evidence) -> str:
    clock = None if evidence.log is None else evidence.log.clock
    if clock is None:
        return f"{half_life:,.0f} events"
    if clock.in_nanoseconds:
        return duration_in_words(half_life)
    return f"{half_life / 10**clock.decimals:,.4g} units of the log's time"


def _now(timeline: Timeline, half_life: float) -> float:
    """The time of the last event, unless a few stragglers come so late that all else would fade away."""
    return min(float(timeline.last), timeline.moment(STRAGGLERS) + LONGEST_SILENCE * half_life)


def _faded_by_time(trails: Trails, now: float, half_life: float) -> np.ndarray:
    return np.bincount(trails.item, _faded(np.maximum(now - trails.time, 0), half_life))


def _faded_by_order(trails: Trails, timeline: Timeline, half_life: float) -> np.ndarray:
    return np.bincount(trails.item, _faded(timeline.age(trails.time), half_life))


def _faded(age: np.ndarray | float, half_life: np.ndarray | float) -> np.ndarray:
    # Capped, since a power that underflows takes many times longer.
    return np.exp2(-np.minimum(age / half_life, 200))


def best_half_life(evidence: Evidence, lifetime: float | None = None) -> float:
    """The half-life whose top ten hold most of the clicks in the last fifth of the log.

    The ten are picked afresh after each `lifetime` in ticks, which is by default a backtest's usual period.
    Among equals the longest half-life wins.
    """
    log = evidence.required_log
    times, items, is_click = _events_in_order(evidence)
    if not len(times):
        return np.inf
    split = int(times[int(LEARNING_SHARE * len(times))])
    span = int(times[-1]) - split
    period = int(min(lifetime or usual_period(span, has_dates(log)), span + 1))
    half_lives = _half_lives(period, float(times[-1]) - float(times[0]))

    views = np.zeros((len(half_lives), items.max() + 1))
    hits = np.zeros(len(half_lives))
    learnt = 0
    now = times[0]
    for start in window_starts(times[is_click & (times >= split)], split, period).tolist():
        first, stop = np.searchsorted(times, [start, min(start + period, int(times[-1]) + 1)])
        clicks = np.bincount(items[first:stop][is_click[first:stop]], minlength=views.shape[1])
        ages = float(start) - times[learnt:first]
        for row, half_life in enumerate(half_lives):
            views[row] *= _faded(float(start) - now, half_life)
            np.add.at(views[row], items[learnt:first], _faded(ages, half_life))
            hits[row] += clicks[_most_viewed(views[row])].sum()
        learnt = first
        now = start
    return float(half_lives[np.argmax(hits)])


def _half_lives(period: int, span: float) -> np.ndarray:
    """From the longest to the shortest, each half of the one before unless that would make too many."""
    doublings = int(np.log2(LONGEST * max(span, period) / (SHORTEST * period)))
    return SHORTEST * period * 2.0 ** np.linspace(doublings, 0, min(doublings + 1, MOST_HALF_LIVES))


def _most_viewed(views: np.ndarray) -> np.ndarray:
    best = np.argpartition(-views, min(LIST_LENGTH, len(views)) - 1)[:LIST_LENGTH]
    return best[views[best] > 0]


def _events_in_order(evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each event's time, its item, and whether it ends a transition."""
    log = evidence.required_log
    pieces = log.map(_events, evidence.workers, min(1.0, MOST_EVENTS / log.events))
    times, items, is_click = map(np.concatenate, zip(*pieces, strict=True))
    order = np.lexsort([items, times])
    if not log.clock:
        return np.arange(len(order)) * log.events // max(len(order), 1), items[order], is_click[order]
    return times[order], items[order], is_click[order]


def _events(trails: Trails, user_share: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kept = trails.of_some_users(user_share)
    return trails.time[kept], trails.item[kept], trails.arrivals()[kept]
