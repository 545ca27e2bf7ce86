"""What the model knows of a source and a target."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from itemgraph.graph.event_counts import ItemCounts
from itemgraph.graph.rows import blocks_of
from itemgraph.similarity.activity import LEVELS, Activity, half_lives
from itemgraph.similarity.candidates import CandidateFinder, CandidatePairs, joined
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.learned.relations import RECENT_LEVEL, Relation, relations_of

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
