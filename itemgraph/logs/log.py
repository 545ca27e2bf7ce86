"""A log that has been read once, and the views of it that are made without reading it again."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.progress import stage
from itemgraph.common.workers import R, Workers
from itemgraph.logs.ingest.item_numbering import ItemIndex
from itemgraph.logs.privacy import is_personal_column, is_personal_value
from itemgraph.logs.schema.columns import key
from itemgraph.logs.store.buckets import SpillFolder
from itemgraph.logs.store.selection import EVERYTHING, KeptColumn, Selection, UserDraw, segment_sizes, tick_at
from itemgraph.logs.store.sorting import EqualTimesOrder
from itemgraph.logs.store.trails import Piece, Trails, TrailStore
from itemgraph.logs.time.clock import Clock

# The most that an event takes in a trail, and the share of the memory that one view's copy may take.
TRAIL_BYTES = 25
GATHERED_SHARE = 0.05
# Late January 1970, and more than any recent time in seconds, milliseconds or microseconds.
LEAST_DATED_TICK = 25 * 10**14
ROBOTS = "user_with_too_many_events"


@dataclass
class LogContents:
    """The trails, and what it takes to make sense of them.

    Attributes:
        counts: the events of each entry in `trails`. An entry is an item as rows wrote it.
        skipped: the rows that are not in `trails`, by reason.
        window: the span of time that was read.
        were_shuffled: whether any equal times were ordered by the seed.
        fixed_categories: the categories, once worked out, if they are the same for every view.
    """

    trails: TrailStore
    counts: np.ndarray
    rows: int
    skipped: Counter[str]
    index: ItemIndex
    spill_folder: SpillFolder
    workers: Workers
    clock: Clock | None
    window: Selection
    gap: int | None
    tie_order: EqualTimesOrder | None
    were_shuffled: bool
    kept_column: KeptColumn | None
    min_views: int
    max_events: int | None
    inputs: list[Path]
    description: dict[str, Any]
    settings: dict[str, Any]
    fixed_categories: pd.DataFrame | None = None
    closed: bool = False

    def settings_of(self, selection: Selection) -> dict[str, Any]:
        """The options that would read a view's events and, under `view`, what no option can say."""
        settings = dict(self.settings)
        unsaid = []
        window = self.window
        bounds = {}
        if selection.since is not None and window.from_tick(selection.since) != window:
            bounds["since"] = selection.since
        if selection.until is not None and window.before_tick(selection.until) != window:
            bounds["until"] = selection.until
        for option, tick in bounds.items():
            if self.clock:
                settings[option] = self.clock.show(tick)
            else:
                unsaid.append(f"{option} tick {tick} in input order")
        if selection.segments is not None and (column := self.kept_column):
            condition = column.condition(selection.segments)
            if condition and not is_personal_column(column.name) and not is_personal_value(condition):
                settings["where"] = [*self.settings.get("where", []), condition]
            else:
                unsaid.append(f"some values of {column.name}")
        if self.were_shuffled and selection != EVERYTHING:  # Its own rows might seem to be in order.
            settings["equal_times"] = "shuffle"
        for draw in selection.draws:
            unsaid.append(f"the users drawn from {draw.low:g} to {draw.high:g} with seed {draw.seed}")
        return settings | {"view": unsaid} if unsaid else settings


@dataclass(frozen=True)
class _Filters:
    """What turns the stored trails into a view's. Rare items go last, since they count towards a robot."""

    selection: Selection
    max_events: int | None
    item_of: np.ndarray
    gap: int | None

    def apply(self, trails: Trails) -> Trails:
        trails = self.selection.of(trails).without_users_beyond(self.max_events)
        return trails.renumbered(self.item_of).cut_at(self.gap)


class Log:
    """Events by user, in memory or spilled to a temporary folder. Make one with `read_log`.

    `before`, `since`, `between`, `sample`, `halves`, `segment` and `rest` give views. A view is a `Log` of
    some of the events that knows nothing of the others: its items, their views, `min_views` and
    `max_events` go by its own events alone. It copies no events, has views of its own, and closes with the
    log that was read.

    A moment is a date, an epoch time like the log's own, or a tick such as `moment` and `span` give.

    Attributes:
        ids: the items in the type that they were given, by falling views and then in text order.
        views: each item's events.
        rows: the rows read, which are the `events` and the `skipped`.
        skipped: the rows left out, by reason.
        clock: how times were read (`clock.show(moment)` writes one out), or None for input order.
        tie_order: how equal times were ordered, or None where times do not order the events.
        inputs: the files that were read.
        description: the `layout`, `files`, `columns` and `notes`.
        settings: the `sources`, and the options that would read these events from them. What no option
            can say is under `view`.
    """

    def __init__(self, contents: LogContents, workers: Workers, selection: Selection = EVERYTHING) -> None:
        self._contents = contents
        self._selection = selection
        self.rows = contents.rows
        self.clock = contents.clock
        self.tie_order = contents.tie_order
        self.inputs = contents.inputs
        self.description = contents.description
        self.settings = contents.settings_of(selection)

        self._counts, self._left_out = self._count_entries(workers)
        skipped = contents.skipped + self._left_out
        item_of, self.ids, self.views = contents.index.ranked(self._counts, contents.min_views)
        self._filters = _Filters(selection, contents.max_events, item_of, contents.gap)
        self.events = int(self.views.sum())
        skipped += Counter(item_with_too_few_views=self._counts.sum() - self.events)
        self.skipped = {reason: int(skipped[reason]) for reason in sorted(skipped)}

    @cached_property
    def item_categories(self) -> pd.DataFrame | None:
        """`item` and `category` as text, or None."""
        contents = self._contents
        if contents.fixed_categories is not None:
            return contents.fixed_categories
        return contents.index.categories(self._counts, self._filters.item_of, self.ids)

    @property
    def categories_vary(self) -> bool:
        """Whether a view may give an item other categories, since its rows do not all name the same."""
        return self._contents.fixed_categories is None and self._contents.index.categories_vary

    def before(self, moment: Any, workers: Workers | None = None) -> Log:
        """A view of the events before a moment."""
        return self._view(self._selection.before_tick(self._tick(moment)), workers)

    def since(self, moment: Any, workers: Workers | None = None) -> Log:
        """A view of the events at a moment or later."""
        return self._view(self._selection.from_tick(self._tick(moment)), workers)

    def between(self, start: Any, stop: Any, workers: Workers | None = None) -> Log:
        """A view of the events from `start` to just before `stop`."""
        selection = self._selection.from_tick(self._tick(start)).before_tick(self._tick(stop))
        return self._view(selection, workers)

    def sample(self, share: float, seed: int = 0, workers: Workers | None = None) -> Log:
        """A view of about this share of the users. With one seed, a larger sample holds a smaller one."""
        return self._view(self._selection.with_draw(_first_users(share, seed)), workers)

    def halves(self, seed: int = 0, workers: Workers | None = None, share: float = 0.5) -> tuple[Log, Log]:
        """Two views that divide the users at random. The first has about `share` of them."""
        others = self._selection.with_draw(UserDraw(seed, share, 1.0))
        return self.sample(share, seed, workers), self._view(others, workers)

    def keeps(self, column: str) -> bool:
        """Whether this is the column that `read_log` kept."""
        kept = self._contents.kept_column
        return kept is not None and key(kept.name) == key(column)

    def segment(self, *values: object, workers: Workers | None = None) -> Log:
        """A view of the events with one of these values in the column that `read_log` kept with `by`."""
        return self._view(self._selection.in_segments(self._kept_column().numbers(values)), workers)

    def rest(self, *values: object, workers: Workers | None = None) -> Log:
        """A view of the events with none of these values in that column."""
        column = self._kept_column()
        others = frozenset(range(len(column.values))) - column.numbers(values)
        return self._view(self._selection.in_segments(others), workers)

    def segments(self, workers: Workers | None = None) -> pd.DataFrame:
        """Each `value` of that column with its `events` and `users`, from the most events to the fewest."""
        values = self._kept_column().values
        events, users = np.zeros((2, len(values)), np.int64)
        for more_events, more_users in self._walk("Counting segments", workers, segment_sizes, len(values)):
            events += more_events
            users += more_users
        table = pd.DataFrame({"value": values, "events": events, "users": users})
        return table[events > 0].sort_values("events", ascending=False, kind="stable", ignore_index=True)

    def gathered(self, workers: Workers) -> Log:
        """This view with a copy of its events, if that is small, so that walks skip the rest of the log."""
        left_out = Counter({reason: count for reason, count in self._left_out.items() if reason != ROBOTS})
        selected = len(self._open_trails()) - left_out.total()
        if not left_out or selected * TRAIL_BYTES > GATHERED_SHARE * workers.memory:
            return self
        with stage("Gathering", len(self._open_trails()), "events") as advance:
            pieces: list[Piece] = list(self._open_trails().map(self._selection.of, workers, advance))
        contents = self._contents
        own = replace(contents, trails=TrailStore(pieces, workers), skipped=contents.skipped + left_out)
        return Log(own, workers, self._selection)

    def span(self, workers: Workers | None = None) -> tuple[int, int]:
        """The ticks of the first event and of the last."""
        self._need_events()
        pieces = self._walk("Finding the span", workers, _first_and_last)
        ticks = [tick for ends in pieces for tick in ends]
        return min(ticks), max(ticks)

    def moment(self, share: float, workers: Workers | None = None) -> int:
        """The latest tick with at most this share of the events before it. Equal times stay on one side."""
        self._need_events()
        rank = min(int(share * self.events + 1e-6), self.events - 1)
        return tick_at(rank, partial(self._walk, "Finding the split", workers))

    def map(
        self, function: Callable[..., R], workers: Workers, *shared: Any, last_use: bool = False
    ) -> Iterator[R]:
        """Yield `function(trails, *shared)` for each piece of the log. Each user lies whole in one piece.

        With `last_use`, pieces are freed as they are done with, and the log is closed at the end.
        """
        return self._walk("Following users", workers, function, *shared, last_use=last_use)

    def workers_in_reach(self, workers: Workers) -> Workers:
        """The workers that `map` will use."""
        return self._contents.trails.workers_in_reach(workers)

    def close(self) -> None:
        """Free the events and delete any spill. Closing a view leaves the log open."""
        if self._selection == EVERYTHING:
            self._contents.closed = True
            self._contents.trails.clear()
            self._contents.spill_folder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Log of {self.events:,} events on {len(self.ids):,} items>"

    def _view(self, selection: Selection, workers: Workers | None) -> Log:
        return Log(self._contents, workers or self._contents.workers, selection)

    def _tick(self, moment: Any) -> int:
        if isinstance(moment, numbers.Real):
            tick = int(moment)  # type: ignore[call-overload]
            # 2025 and 1706718600 are far too small for the ticks of a recent log.
            is_written_time = self.clock is not None and self.clock.recent and 0 < tick < LEAST_DATED_TICK
            if not is_written_time:
                return tick
        if self.clock is None:
            raise ItemgraphError(f"This log is in input order and has no times, so {moment} is not in it.")
        return self.clock.moment(moment, "A view")

    def _kept_column(self) -> KeptColumn:
        if self._contents.kept_column is None:
            raise ItemgraphError(f"This log has kept no column. Read it with {named('by')}.")
        return self._contents.kept_column

    def _need_events(self) -> None:
        if not self.events:
            raise ItemgraphError("There are no events to split.")

    def _open_trails(self) -> TrailStore:
        if self._contents.closed:
            raise ItemgraphError("This log has been closed. Read it again.")
        return self._contents.trails

    def _count_entries(self, workers: Workers) -> tuple[np.ndarray, Counter[str]]:
        """Each entry's events in this view, and the stored events that it leaves out."""
        contents = self._contents
        skipped = Counter[str]()
        if self._selection == EVERYTHING and not contents.max_events:
            return contents.counts, skipped
        counts = np.zeros_like(contents.counts)
        store = self._open_trails()
        with stage("Counting", len(store), "events") as advance:
            tallies = store.map(_tally, workers, advance, self._selection, contents.max_events)
            for entries, events, left_out in tallies:
                counts[entries] += events
                skipped += left_out
        return counts, skipped

    def _walk(
        self,
        name: str,
        workers: Workers | None,
        function: Callable[..., R],
        *shared: Any,
        last_use: bool = False,
    ) -> Iterator[R]:
        store = self._open_trails()
        workers = workers or self._contents.workers
        last_use = last_use and self._selection == EVERYTHING
        with stage(name, len(store), "events") as advance:
            yield from store.map(_visit, workers, advance, self._filters, function, shared, last_use=last_use)
        if last_use:
            self.close()


def has_dates(log: Log | None) -> bool:
    """Whether there is a log whose times have a known unit, so that a duration means something in it."""
    return log is not None and log.clock is not None and log.clock.in_nanoseconds


def _first_users(share: float, seed: int) -> UserDraw:
    if not 0 <= share <= 1:
        raise ItemgraphError(f"A share of the users lies between 0 and 1, and {share} does not.")
    return UserDraw(seed, 0.0, share)


def _visit(trails: Trails, filters: _Filters, function: Callable[..., R], shared: tuple[Any, ...]) -> R:
    return function(filters.apply(trails), *shared)


def _tally(
    trails: Trails, selection: Selection, max_events: int | None
) -> tuple[np.ndarray, np.ndarray, Counter[str]]:
    """The entries that a view keeps of these trails, their numbers of events, and the events left out."""
    skipped = Counter[str]()
    kept = np.ones(len(trails), np.bool_)
    for reason, passed in selection.tests(trails):
        skipped[reason] += int(np.count_nonzero(kept & ~passed))
        kept &= passed
    entries = trails.item[kept]
    if max_events:
        selected = len(entries)
        entries = trails.only(kept).without_users_beyond(max_events).item
        skipped[ROBOTS] = selected - len(entries)
    distinct, events = np.unique(entries, return_counts=True)
    return distinct, events, skipped


def _first_and_last(trails: Trails) -> list[int]:
    return [int(trails.time.min()), int(trails.time.max())] if len(trails) else []
