"""From one block of input to coded events, with every row accounted for."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.jit import bare_kernel, mix, prefetch
from itemgraph.logs.checks import check_float_ids, check_not_rounded, check_segment_count
from itemgraph.logs.formats.table import ROW_NUMBERS, Block, row_in_block
from itemgraph.logs.formats.text import BadRow
from itemgraph.logs.ids import as_arrow, as_text, is_null_marker, is_text, text_buffers
from itemgraph.logs.ingest.hashing import Vocabulary, user_hashes
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.filters import Condition
from itemgraph.logs.schema.plan import Plan
from itemgraph.logs.store.buckets import BUCKETS, Run, pooled, start_cursors
from itemgraph.logs.time.clock import Clock
from itemgraph.logs.time.date_text import NO_TIME
from itemgraph.logs.urls import UrlRules

# A user is 64 bits here and 10 more in the bucket's number. Among a billion users, the chance that any
# two share all 74 is 1 in 37,000.
EVENT = np.dtype([("user", np.uint64), ("time", np.int64), ("entry", np.int32)])
# Without times, a tick is the number of the block and then this many bits for the row in it.
ROW_BITS = 26
MAX_ID_BYTES = 10_000
# Where filters skip this much of a block, copying the rest costs less than working on all of it.
DROPPED_SHARE = 0.25
AHEAD = 16  # An event's place is fetched from memory this many turns before its own.

_U = np.uint64


@dataclass(frozen=True)
class RowRules:
    """The options that a row can be judged by alone."""

    skip_bad: bool
    since: int | None
    until: int | None
    sample: float | None
    seed: int
    urls: UrlRules

    @classmethod
    def of(cls, options: ReadOptions, plan: Plan, seed: int) -> Self:
        clock = plan.clock
        since = None
        until = None
        if clock and options.since is not None:
            since = clock.moment(options.since, named("since"))
        if clock and options.until is not None:
            until = clock.moment(options.until, named("until"))
        if since is not None and until is not None and since >= until:
            raise ItemgraphError(f"{named('since')} must lie before {named('until')}.")
        if options.raw_urls and options.url_params is not None:
            raise ItemgraphError(f"Give {named('raw_urls', True)} or {named('url_params')}, not both.")
        urls = UrlRules.of(options.url_params, options.raw_urls, plan.table.ignores_case)
        return cls(options.skip_bad_rows, since, until, options.sample, seed, urls)


@dataclass
class Tally:
    """What some rows came to.

    Attributes:
        failed: the rows that fail each of the user's conditions.
        view_words: the rows of each rank and word for a view.
        other_kinds: the rows that were skipped as other kinds of event.
        may_be_pages: the requests that were skipped only because they ask for a download or a service.
        first_bad_line: the error for the first line that was skipped unasked.
    """

    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    failed: Counter[Condition] = field(default_factory=Counter)
    view_words: Counter[tuple[int, str]] = field(default_factory=Counter)
    other_kinds: int = 0
    may_be_pages: int = 0
    first_bad_line: str = ""

    def add(self, other: Self) -> None:
        self.rows += other.rows
        self.skipped += other.skipped
        self.failed += other.failed
        self.view_words += other.view_words
        self.other_kinds += other.other_kinds
        self.may_be_pages += other.may_be_pages
        self.first_bad_line = self.first_bad_line or other.first_bad_line


class CodedRows:
    """A block's rows: their columns, users and times, which of them are kept, and why the others are not."""

    def __init__(self, plan: Plan, block: Block, number: int, rules: RowRules) -> None:
        self.plan = plan
        self.block = block
        self.columns, bad = plan.read(block, rules.skip_bad)
        self.kept = np.ones(len(self.columns[plan.user]), np.bool_)
        self.tally = Tally(len(self.kept) + bad, Counter(bad_row=bad))
        self._filter()
        if self.tally.skipped.total() > DROPPED_SHARE * self.tally.rows:
            self._drop_skipped()
        for column in self.columns.keys() & {plan.user, plan.item, plan.category}:
            self.columns[column] = as_arrow(self.columns[column])
        for column in (plan.user, plan.item):
            check_float_ids(plan.table, column, self.kept_cells(column))
        self.users, has_user = user_hashes(self.columns[plan.user])
        self.keep(has_user, "no_user")
        # Before items are numbered, or each click id and token would make one more.
        self.columns[plan.item] = rules.urls.redacted(self.columns[plan.item])
        self._check_length(plan.item, rules)
        if plan.clock:
            self.times = self._read_times(plan.clock, rules)
        else:
            self.times = np.arange(len(has_user)) + (number << ROW_BITS)
        if rules.since is not None:
            self.keep(self.times >= rules.since, "outside_time_window")
        if rules.until is not None:
            self.keep(self.times < rules.until, "outside_time_window")
        if plan.clock:  # Only now, so that a window is a way past them.
            self._refuse_absurd_times(plan.clock, rules)
        if rules.sample is not None:
            self.keep(_draws(self.users, rules.seed) < rules.sample, "not_in_sample")

    def keep(self, wanted: np.ndarray, reason: str) -> None:
        if not wanted.all():
            self.tally.skipped[reason] += int(np.count_nonzero(self.kept & ~wanted))
            self.kept &= wanted

    def _filter(self) -> None:
        plan = self.plan
        if plan.views:
            self.keep(plan.views.holds(plan.table, self.columns, self.tally.view_words), "not_a_view")
            self.tally.other_kinds = self.tally.skipped["not_a_view"]
        passed = {column: default.holds(self.columns[column]) for column, default in plan.defaults}
        is_exempt = np.zeros(len(self.kept), np.bool_)
        if requests := plan.requests:
            if requests.page in passed:
                others = [rows for column, rows in passed.items() if column != requests.page]
                self.tally.may_be_pages = int(
                    np.all([requests.may_be_pages(self.columns), *others], axis=0).sum()
                )
            if plan.finds_robots_by_their_requests:
                is_exempt = requests.fetch_robots_txt(self.columns)
        for column, default in plan.defaults:
            self.keep(passed[column] | is_exempt, default.reason)
        for column, condition in plan.conditions:
            holds = condition.holds(self.columns[column])
            self.tally.failed[condition] = len(holds) - int(np.count_nonzero(holds))
            self.keep(holds | is_exempt, condition.reason)

    def _drop_skipped(self) -> None:
        rows = np.flatnonzero(self.kept)
        self.columns = {column: cells.take(rows) for column, cells in self.columns.items()}
        self.columns.setdefault(ROW_NUMBERS, pa.array(rows))
        self.kept = self.kept[rows]

    def kept_cells(self, column: int) -> pa.Array:
        cells = self.columns[column]
        return cells if self.kept.all() else cells.filter(self.kept)

    def as_events(self, entries: Vocabulary, segments: Vocabulary) -> Run:
        """The kept rows, in the buckets of their users."""
        plan = self.plan
        users = self.users
        times = self.times
        if not self.kept.all():
            users = users.compress(self.kept, axis=0)
            times = times[self.kept]
        categories = None if plan.category is None else self.kept_cells(plan.category)
        entry = entries.code(self.kept_cells(plan.item), categories, users=users[:, 0])
        labels = {}
        if plan.segment is not None:
            labels["segment"] = segments.code(as_text(self.kept_cells(plan.segment)), None)
            check_segment_count(plan.table.names[plan.segment], segments.size)
        if plan.visit is not None:
            labels["visit"] = user_hashes(self.kept_cells(plan.visit))[0][:, 0].astype(np.int32)

        events = pooled(len(entry), event_type(plan))
        bounds = np.zeros(BUCKETS + 1, np.int64)
        times = np.require(times, requirements=["C", "W"])  # Or numba would compile for another kind.
        _scatter(users, times, entry, events, bounds, np.empty(BUCKETS, np.uint64))
        for name, values in labels.items():
            events[name] = values[np.argsort((users[:, 1] % BUCKETS).astype(np.uint16), kind="stable")]
        return Run.of(events, bounds)

    def _refuse(self, bad: np.ndarray, column: int, rules: RowRules, complaint: str) -> None:
        """Stop at the first bad row that is still kept, or skip them all if the user allows it."""
        if not rules.skip_bad and len(rows := np.flatnonzero(bad & self.kept)):
            value = as_text(self.columns[column][rows[0] : rows[0] + 1])[0].as_py()
            row = row_in_block(self.columns, int(rows[0]))
            place = self.plan.table.place(self.block, column, row)
            raise BadRow(f"{place}: {quoted_cell(value)} {complaint}, or use {named('skip_bad_rows', True)}.")
        self.keep(~bad, "bad_row")

    def _check_length(self, column: int, rules: RowRules) -> None:
        ids = self.columns[column]
        if is_text(ids):
            too_long = np.diff(text_buffers(ids)[1]) > MAX_ID_BYTES
            if too_long.any():
                self._refuse(
                    too_long, column, rules, f"is longer than an id may be ({MAX_ID_BYTES:,} bytes). Mend it"
                )

    def _read_times(self, clock: Clock, rules: RowRules) -> np.ndarray:
        if clock.numeric:
            check_not_rounded(self.plan.table, self.plan.time[0], self.columns[self.plan.time[0]])
        times = self.plan.ticks(self.columns, clock)
        unread = times == NO_TIME
        if unread.any():
            empty = np.zeros_like(unread)
            for column in self.plan.time:
                empty[unread] |= is_null_marker(self.columns[column].filter(unread))
            self.keep(~empty, "no_time")
            options = named("time_format")
            if clock.numeric:
                options = f"{named('time_unit')} or {options}"
            complaint = f"cannot be read as a time ({clock}). Mend it, give {options}"
            self._refuse(unread, self.plan.time[0], rules, complaint)
        if clock.period:
            self.keep(clock.period.holds(times), "stray_time")
        return times

    def _refuse_absurd_times(self, clock: Clock, rules: RowRules) -> None:
        absurd = clock.are_absurd(self.times)
        if absurd.any():
            complaint = (
                "lies far from the other times, and so cannot be meant. "
                f"Mend it, leave it out with {named('since')} or {named('until')}"
            )
            self._refuse(absurd, self.plan.time[0], rules, complaint)


def event_type(plan: Plan) -> np.dtype:
    labels = {"segment": plan.segment, "visit": plan.visit}
    return np.dtype(
        [*EVENT.descr, *((name, np.int32) for name, column in labels.items() if column is not None)]
    )


def code_block(
    job: tuple[int, tuple[Plan, Block]], rules: RowRules, entries: Vocabulary, segments: Vocabulary
) -> tuple[Run, Tally]:
    """A numbered block's events. A server's bad lines are skipped for now, unless its file ends in one."""
    number, (plan, block) = job
    try:
        rows = CodedRows(plan, block, number, rules)
    except BadRow as error:
        if not plan.is_from_a_server:
            raise
        if last_line := plan.table.unfinished_line(block):
            CodedRows(plan, last_line, number, rules)
        rows = CodedRows(plan, block, number, replace(rules, skip_bad=True))
        rows.tally.first_bad_line = error.message
    return rows.as_events(entries, segments), rows.tally


def _draws(users: np.ndarray, seed: int) -> np.ndarray:
    """A number in [0, 1) for each user."""
    salt = mix(~np.array([seed], np.uint64))
    return (mix(users[:, 0] ^ salt) >> np.uint64(11)) * 2.0**-53


@bare_kernel
def _scatter(
    users: np.ndarray,
    times: np.ndarray,
    entries: np.ndarray,
    events: np.ndarray,
    bounds: np.ndarray,
    cursors: np.ndarray,
) -> None:
    """Fill `events` bucket by bucket, and `bounds` with where each bucket starts."""
    for row in range(len(events)):
        bounds[users[row, 1] % _U(BUCKETS) + _U(1)] += 1
    start_cursors(bounds, cursors)
    for row in range(len(events)):
        later_bucket = users[min(row + AHEAD, len(events) - 1), 1] % _U(BUCKETS)
        prefetch(events, cursors[later_bucket] + _U(1))
        bucket = users[row, 1] % _U(BUCKETS)
        event = events[cursors[bucket]]
        event["user"] = users[row, 0]
        event["time"] = times[row]
        event["entry"] = entries[row]
        cursors[bucket] += _U(1)
