"""Make a log's trails from its coded events, and stop where they have two readings."""

from collections.abc import Sequence

import numpy as np

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.common.workers import Workers
from itemgraph.logs.checks import MOST_TIED_SHARE, question_on_busiest_user, question_on_equal_times
from itemgraph.logs.ids import plain_spelling
from itemgraph.logs.ingest.hashing import hashes_of
from itemgraph.logs.ingest.item_numbering import ItemIndex
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.plan import Plan
from itemgraph.logs.store.buckets import Store
from itemgraph.logs.store.sorting import SortedEvents, SortRules, sort_events
from itemgraph.logs.time.clock import needs_unit
from itemgraph.logs.time.durations import duration

NOTED_TIED_SHARE = 0.05
_TIE_ORDERS = {
    "order": "are taken in the order of the rows",
    "reverse": "are taken from the last row to the first, as the other rows run",
    "shuffle": "are put in a random order",
}


class TrailMaker:
    """The options on times and users. They are checked when this is made, before the long read."""

    def __init__(self, plans: Sequence[Plan], options: ReadOptions, seed: int) -> None:
        clock = plans[0].clock
        # The steps of a path all have the time of its start, which is no tie.
        self.orders_by_time = clock is not None and not plans[0].layout.paths
        self.seed = seed
        self.max_events = options.max_events
        self.gap = None
        gap = options.session_gap
        if gap is None and clock and plans[0].visit is None:
            gap = plans[0].layout.session_gap
        if gap is not None and str(gap) != "never":
            self.gap = duration(gap, named("session_gap"))
            if clock and not clock.in_nanoseconds:
                raise needs_unit(named("session_gap"))
        if options.equal_times == "shuffle" and not clock:
            raise ItemgraphError(
                f"{named('equal_times', 'shuffle')} needs times, and this log is read in input order."
            )
        known = (plan.layout.equal_times for plan in plans if plan.layout.equal_times)
        self.equal_times = options.equal_times or next(known, None)

    def sort(
        self,
        events: Store,
        index: ItemIndex,
        workers: Workers,
        segment_of: np.ndarray | None,
        is_robots_txt: np.ndarray | None,
    ) -> SortedEvents:
        item_hash = hashes_of(plain_spelling(index.ids))[:, 0].copy()
        entries = (index.usable, index.item.astype(np.int32), item_hash, is_robots_txt)
        rules = SortRules(*entries, segment_of, self.equal_times, self.seed, self.gap, self.max_events)
        return sort_events(events, rules, workers)

    def questions(self, found: SortedEvents) -> list[Question | None]:
        """Ask where one user, or the order of the rows, would decide much of the graph."""
        is_order_open = self.equal_times is None and found.tie_order != "shuffle"
        return [
            question_on_busiest_user(found.counts) if self.max_events is None else None,
            question_on_equal_times(found.counts) if is_order_open else None,
        ]

    def notes(self, found: SortedEvents) -> list[str]:
        """How much of the graph rests on the order of equal times, if that is enough to matter."""
        share = found.counts.tied / max(found.counts.transitions, 1)
        if not self.orders_by_time or share < NOTED_TIED_SHARE:
            return []
        note = (
            f"{share:.0%} of the transitions are between events with the same time, which "
            f"{_TIE_ORDERS[found.tie_order]} (see --equal-times)."
        )
        if are_baskets(found.tie_order, share):
            note += " So a “next click” here is mostly another item of the same basket."
        return [note]


def are_baskets(tie_order: str | None, tied_share: float) -> bool:
    """Whether most transitions are between items of one time, in a random order."""
    return tie_order == "shuffle" and tied_share > MOST_TIED_SHARE
