"""Engines that ignore the source, and so have a list even for one that nobody has seen.

The half-life of `trending` is in the log's ticks or, where it has no clock, in events.
"""

import math

import numpy as np
import pandas as pd

from itemgraph.graph.event_counts import Events, Faded, fading
from itemgraph.logs.log import has_dates
from itemgraph.logs.store.trails import Trails
from itemgraph.logs.time.durations import DAY, LEARNING_SHARE, duration_in_words, usual_period
from itemgraph.similarity.engines.declaration import BASELINE, Basis, engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.history import END, START, Timeline
from itemgraph.similarity.scorer import Scorer

FADED = 2.0**-100  # What a view still counts when it is very old, so that a float32 holds it.

MOST_EVENTS = 500_000  # Beyond this, a sample of the users chooses the half-life.
MOMENTS_A_LIFETIME = 24
MOST_MOMENTS = 100
LIST_LENGTH = 10
SHORTEST = 2**-6  # Of the time for which a list is used.
LONGEST = 8  # Times the log's span.
MOST_HALF_LIVES = 20
LONGEST_SILENCE = 50  # Half-lives.


@engine(BASELINE, Basis.POPULARITY)
def most_popular(evidence: Evidence) -> Scorer:
    """The most viewed items, whatever the source.

    score(i, j) = the views of j

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "most_popular", [("e", "a")])["score"].round(3).iloc[0])
    3.0
    """
    return Scorer.of_items(evidence.graph.views)


def _fit(evidence: Evidence, lifetime: float | None) -> dict[str, float]:
    return {"half_life": best_half_life(evidence, lifetime)}


@engine(BASELINE, Basis.TREND, needs_log=True, fit=_fit)
def trending(evidence: Evidence, *, half_life: float = math.inf) -> Scorer:
    """The items with the most recent views, whatever the source.

    score(i, j) = the sum over the views of j of 2 ^ (-age / half_life)

    The half-life is the one that foretells the last fifth of the log best. It is in the log's ticks
    (nanoseconds, for dates), or in events where there is no clock. Items whose views have all but faded
    follow in the order of `most_popular`.

    >>> import itemgraph as ig, pandas as pd
    >>> from itemgraph.similarity.engines import ENGINES
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> engine = ENGINES["trending"].using(half_life=1)
    >>> print(ig.score_pairs(log, engine, [("e", "b")])["score"].round(3).iloc[0])  # 1/2 + 1/4 + 1/256
    0.754
    """
    return Scorer.of_items(faded_views(evidence, half_life) + FADED * evidence.graph.views)


def faded_views(evidence: Evidence, half_life: float) -> np.ndarray:
    """Each node's views, of which each counts half as much for every half-life before the last event."""
    last = int(evidence.item_counts.last.max())
    if evidence.history.log.clock is None:
        timeline = evidence.history.timeline(evidence.scale)
        views = evidence.total(_faded_by_order, timeline, half_life).at(timeline.events_until(last))
    else:
        # A few stragglers may come so late that all else would fade away. They count as new.
        latest = evidence.activity.end(DAY) + LONGEST_SILENCE * half_life
        now = int(min(last, latest))
        views = evidence.total(_faded_by_time, END if now == last else now, half_life).at(now)
    return evidence.own(views)[: len(evidence.graph)]


def half_life_in_words(half_life: float, evidence: Evidence) -> str:
    clock = evidence.history.log.clock
    if clock is None:
        return f"{half_life:,.0f} events"
    if clock.in_nanoseconds:
        return duration_in_words(half_life)
    return f"{half_life / 10**clock.decimals:,.4g} units of the log's time"


def _faded_by_time(events: Events, latest: int, half_life: float) -> Faded:
    return _faded_views(events, np.minimum(events.time, latest), half_life)


def _faded_by_order(events: Events, timeline: Timeline, half_life: float) -> Faded:
    return _faded_views(events, timeline.events_until(events.time), half_life)


def _faded_views(events: Events, clock: np.ndarray, half_life: float) -> Faded:
    now = int(clock.max(initial=START))
    return Faded(np.bincount(events.item, fading(now - clock, half_life), events.items), now, half_life)


def best_half_life(evidence: Evidence, lifetime: float | None = None) -> float:
    """The half-life whose top ten hold most of the clicks in the last fifth of the log.

    The ten are picked at many moments and kept for a `lifetime` in ticks, by default a backtest's usual
    period. Among equals the longest half-life wins.
    """
    log = evidence.required_log
    times, items, is_click = _events_in_order(evidence)
    items = pd.factorize(items, sort=True)[0]
    if not len(times):
        return np.inf
    split = int(times[int(LEARNING_SHARE * len(times))])
    span = int(times[-1]) - split
    period = int(min(lifetime or usual_period(span, has_dates(log)), span + 1))
    half_lives = _half_lives(period, float(times[-1]) - float(times[0]))

    views = np.zeros((len(half_lives), items.max() + 1))
    hits = np.zeros(len(half_lives))
    top = np.zeros((len(half_lives), 1), int)
    learnt = 0
    now = times[0]
    for start in _trial_moments(times[times >= split], period):
        first, stop = np.searchsorted(times, [start, min(start + period, int(times[-1]) + 1)])
        clicks = np.bincount(items[first:stop][is_click[first:stop]], minlength=views.shape[1])
        views *= fading(float(start) - now, half_lives[:, np.newaxis])
        weights = fading(float(start) - times[learnt:first], half_lives[:, np.newaxis])
        for row, of_row in enumerate(weights):
            np.add.at(views[row], items[learnt:first], of_row)
        # An item that nobody has viewed since the last moment cannot have joined the top.
        contenders = np.union1d(top, items[learnt:first])
        top = _most_viewed(views[:, contenders], contenders)
        hits += np.where(np.take_along_axis(views, top, axis=1) > 0, clicks[top], 0).sum(axis=1)
        learnt = first
        now = start
    return float(half_lives[np.argmax(hits)])


def _trial_moments(times: np.ndarray, period: int) -> list[int]:
    """They follow the traffic, and so fall at all its hours and never in a silence. A whole span has one."""
    lifetimes = (int(times[-1]) - int(times[0])) // period
    count = int(np.clip(MOMENTS_A_LIFETIME * lifetimes, 1, MOST_MOMENTS))
    return np.unique(times[np.arange(count) * len(times) // count]).tolist()


def _half_lives(period: int, span: float) -> np.ndarray:
    """From the longest to the shortest, each half of the one before unless that would make too many."""
    doublings = int(np.log2(LONGEST * max(span, period) / (SHORTEST * period)))
    return SHORTEST * period * 2.0 ** np.linspace(doublings, 0, min(doublings + 1, MOST_HALF_LIVES))


def _most_viewed(views: np.ndarray, items: np.ndarray) -> np.ndarray:
    """A row of the top items for each row of their views."""
    length = min(LIST_LENGTH, len(items))
    return items[np.argpartition(-views, length - 1, axis=1)[:, :length]]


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
