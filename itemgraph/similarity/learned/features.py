"""What the model knows of a source and a target: how the log relates them, and the features made of that."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.graph.event_counts import FORGOTTEN, Events, ItemCounts, PairCounts, fading
from itemgraph.graph.rows import blocks_of, strongest
from itemgraph.similarity.activity import LEVELS, Activity, half_lives
from itemgraph.similarity.candidates import CandidateFinder, CandidatePairs, joined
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

BLOCK_ENTRIES = 2**22
DEPTH = 30  # A source's candidates are so many of the best by the rough score.
# Where items turn over, they are also so many of these.
TRENDING = 30
NEWEST = 10

# The topics under which features are shown to people.
TRANSITIONS = "clicks from the source to the target"
RETURNS = "clicks from the target to the source"
VISITS = "views later or earlier in the same visit"
WALKS = "paths through other items"
TOGETHER = "all of those links together"
CATEGORY = "categories"
POPULARITY = "the target's views"
FRESHNESS = "the target's trend and age"
SOURCE = "the source itself"

COUNTS = {
    "moves": TRANSITIONS,
    "recent_moves": TRANSITIONS,
    "moves_back": RETURNS,
    "later_views": VISITS,
    "earlier_views": VISITS,
}
SHARES = {"two_steps": WALKS, "category_moves": CATEGORY}
SIDE_EVIDENCE = ("returned_before", "later_views", "two_steps", "same_category", "target_views")
UNVIEWED_TARGET = "target_never_viewed"

SMALL_SHARE = 1e-3
LASTING_TRENDS = 5  # Where items stay, shorter half-lives than the first few only add noise.
LATEST_LEVELS = (4, 5)  # The half-lives that tell what is read right now.
PRIOR_CLICKS = 30  # So many clicks of a source are taken to go to what is read right now.
RISE_POWER = 0.7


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


class Feature(NamedTuple):
    name: str
    topic: str
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Signals:
    """All that the features are made from, at one moment.

    Attributes:
        scale, turns_over: those of the log that the model is fitted to. They fix what the features mean.
    """

    inventory: Inventory
    activity: Activity
    counts: ItemCounts
    relations: dict[str, Relation]
    scale: int
    turns_over: bool

    @classmethod
    def of(cls, evidence: Evidence, inventory: Inventory, scale: int, turns_over: bool) -> Signals:
        activity = evidence.activity_at(scale).padded(len(inventory))
        relations = relations_of(evidence, inventory, scale, turns_over)
        return cls(inventory, activity, evidence.item_counts, relations, scale, turns_over)

    def candidates(self, finder: CandidateFinder, sources: np.ndarray) -> CandidatePairs:
        """A few hubs hold most of the relations' entries, so their rows are copied a block at a time."""
        entries = np.minimum(self.inventory.views[sources], len(self.inventory)) * len(self.relations)
        blocks = blocks_of(entries, BLOCK_ENTRIES)
        return joined([self._candidates_at_once(finder, sources[rows]) for rows in blocks])

    def _candidates_at_once(self, finder: CandidateFinder, sources: np.ndarray) -> CandidatePairs:
        rows = [relation.rows(sources) for relation in self.relations.values()]
        weights = [relation.weight for relation in self.relations.values()]
        depth = max(DEPTH, 2 * finder.k)
        if not self.turns_over:
            return finder.of(sources, rows, weights, depth)
        topical = np.union1d(finder.by_trend[:TRENDING], self._newest)
        return finder.of(sources, rows, weights, depth, always=topical)

    def features(self, pairs: CandidatePairs) -> Iterator[Feature]:
        """Each feature's value for each pair. Counts and shares are taken as logarithms."""
        target = pairs.target.astype(np.intp)
        of_source = {name: pairs.spread(values) for name, values in self._of_sources(pairs.sources).items()}
        yield Feature("constant", SOURCE, np.ones(len(target), np.float32))
        for name, values in of_source.items():
            yield Feature(name, SOURCE, values)

        of_pairs = {feature.name: feature for feature in self._of_pairs(pairs, target)}
        yield from of_pairs.values()
        # The more a source was viewed, the more its own counts can be trusted.
        for trust in ("source_views", "source_trend") if self.turns_over else ("source_views",):
            for name, topic, values in of_pairs.values():
                yield Feature(f"{name} x {trust}", topic, values * of_source[trust])
        fresh = of_pairs["rough_score"].values * of_source["source_freshness"]
        yield Feature("rough_score x source_freshness", TOGETHER, fresh)
        # Side evidence counts for less once the link itself has been seen.
        for name, topic, values in of_pairs.values():
            if name in SIDE_EVIDENCE:
                yield Feature(f"{name} x clicked_before", topic, values * of_pairs["clicked_before"].values)

        place, targets = pd.factorize(target)
        for name, topic, values in self._of_targets(targets):
            yield Feature(name, topic, values.astype(np.float32)[place])
        if self.turns_over:
            yield from self._clicks_to_come(pairs, targets, place)

    def _of_pairs(self, pairs: CandidatePairs, target: np.ndarray) -> Iterator[Feature]:
        related = dict(zip(self.relations, pairs.values, strict=True))
        rough = sum(np.float32(self.relations[name].weight) * values for name, values in related.items())
        log_rough = np.log(rough + np.float32(SMALL_SHARE))
        yield Feature("rough_score", TOGETHER, log_rough)
        yield Feature("rough_score_above_1", TOGETHER, np.maximum(log_rough, 0))
        yield Feature("clicked_before", TRANSITIONS, np.sign(related["moves"]))
        yield Feature("returned_before", RETURNS, np.sign(related["moves_back"]))
        for name, values in related.items():
            if name in COUNTS:
                yield Feature(name, COUNTS[name], np.log(1 + values))
            else:
                yield Feature(name, SHARES[name], np.log(1 + values / np.float32(SMALL_SHARE)))
        yield Feature("same_category", CATEGORY, pairs.same.astype(np.float32))
        yield Feature("target_views", POPULARITY, self._log_views[target])

    def _clicks_to_come(
        self, pairs: CandidatePairs, targets: np.ndarray, place: np.ndarray
    ) -> Iterator[Feature]:
        """A pair's recent clicks, scaled by how far its target has risen or fallen since they were made."""
        clicks = pairs.values[list(self.relations).index("recent_moves")]
        shares = self.activity.shares[:, targets]
        for level in LATEST_LEVELS:
            rise = (
                (shares[level] + SMALL_SHARE / 10) / (shares[RECENT_LEVEL] + SMALL_SHARE / 10)
            ) ** RISE_POWER
            expected = clicks * rise[place] + PRIOR_CLICKS * shares[level][place]
            yield Feature(f"clicks_to_come_{level}", FRESHNESS, np.log(expected + SMALL_SHARE))

    @cached_property
    def _newest(self) -> np.ndarray:
        first = self.activity.first
        tenth_newest = np.partition(first, -min(NEWEST, len(first)))[-min(NEWEST, len(first))]
        newest = np.flatnonzero(first >= tenth_newest)
        return newest[np.argsort(first[newest], kind="stable")][-NEWEST:]

    @cached_property
    def _log_views(self) -> np.ndarray:
        return np.log1p(self.inventory.views.astype(np.float32))

    def _of_sources(self, sources: np.ndarray) -> dict[str, np.ndarray]:
        recent = self.activity.recent[:, sources]
        values = {
            "source_views": self._log_views[sources] - 3,
            "source_clicks": np.log1p(self.counts.clicks_from.take(sources, mode="clip")),
            "source_freshness": np.log((recent[RECENT_LEVEL] + 0.1) / (self.inventory.views[sources] + 1))
            + 3,
        }
        if self.turns_over:
            values["source_trend"] = np.log1p(recent[RECENT_LEVEL + 1])
        return {name: one.astype(np.float32) for name, one in values.items()}

    def _of_targets(self, targets: np.ndarray) -> Iterator[Feature]:
        activity = self.activity
        levels = LEVELS if self.turns_over else LASTING_TRENDS
        shortest = half_lives(self.scale)[levels - 1]
        yield Feature("target_clicks", POPULARITY, np.log1p(self.counts.clicks_to.take(targets, mode="clip")))
        yield Feature(UNVIEWED_TARGET, POPULARITY, self.inventory.views[targets] == 0)
        for name, ticks in ("target_age", activity.first), ("target_idle", activity.last):
            yield Feature(name, FRESHNESS, np.log1p(activity.events_since(ticks[targets]) / shortest))
        for level, recent in enumerate(activity.recent[:levels]):
            yield Feature(f"target_trend_{level}", FRESHNESS, np.log(recent[targets] + 0.3))
