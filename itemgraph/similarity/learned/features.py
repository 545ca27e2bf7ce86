"""What the model knows of a source and a target."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from itemgraph.graph.rows import blocks_of
from itemgraph.similarity.activity import HALF_LIVES, Activity
from itemgraph.similarity.candidates import CandidateFinder, CandidatePairs, joined
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.learned.relations import Relation, relations_of

BLOCK_ENTRIES = 2**22
DEPTH = 30  # A shortlist has so many of the best by the rough score.
# Where items turn over, it also has so many of these.
TRENDING = 20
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
SMALL_SHARE = 1e-3
UNVIEWED_TARGET = "target_never_viewed"


class Feature(NamedTuple):
    name: str
    topic: str
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Signals:
    """All that the features are made from, at one moment."""

    inventory: Inventory
    activity: Activity
    relations: dict[str, Relation]

    @classmethod
    def of(cls, evidence: Evidence, inventory: Inventory) -> Signals:
        return cls(inventory, inventory.activity(evidence), relations_of(evidence, inventory))

    def candidates(self, finder: CandidateFinder, sources: np.ndarray) -> CandidatePairs:
        """A few hubs hold most of the relations' entries, so their rows are copied a block at a time."""
        entries = np.sum([relation.entries(sources) for relation in self.relations.values()], axis=0)
        blocks = blocks_of(entries, BLOCK_ENTRIES)
        return joined([self._candidates_at_once(finder, sources[rows]) for rows in blocks])

    def _candidates_at_once(self, finder: CandidateFinder, sources: np.ndarray) -> CandidatePairs:
        rows = [relation.rows(sources) for relation in self.relations.values()]
        weights = [relation.weight for relation in self.relations.values()]
        depth = max(DEPTH, 2 * finder.k)
        if not self.activity.turns_over:
            return finder.of(sources, rows, weights, depth)
        topical = np.union1d(finder.by_trend[:TRENDING], self._newest)
        return finder.of(sources, rows, weights, depth, always=topical)

    def features(self, pairs: CandidatePairs) -> Iterator[Feature]:
        """Each feature's value for each pair. Counts and shares are taken as logarithms."""
        of_source = {name: pairs.spread(values[pairs.sources]) for name, values in self._of_sources.items()}
        yield Feature("constant", SOURCE, np.ones(len(pairs.target), np.float32))
        for name, values in of_source.items():
            yield Feature(name, SOURCE, values)
        of_pairs = {feature.name: feature for feature in self._of_pairs(pairs)}
        yield from of_pairs.values()
        # The more a source was viewed, the more its own counts can be trusted.
        for name, topic, values in of_pairs.values():
            yield Feature(f"{name} x source_views", topic, values * of_source["source_views"])
        fresh = of_pairs["rough_score"].values * of_source["source_freshness"]
        yield Feature("rough_score x source_freshness", TOGETHER, fresh)
        # Side evidence counts for less once the link itself has been seen.
        for name in ("returned_before", "later_views", "two_steps", "same_category", "target_views"):
            _, topic, values = of_pairs[name]
            yield Feature(f"{name} x clicked_before", topic, values * of_pairs["clicked_before"].values)
        target = pairs.target.astype(np.intp)
        for name, topic, values in self._of_targets:
            yield Feature(name, topic, values[target])

    def _of_pairs(self, pairs: CandidatePairs) -> Iterator[Feature]:
        related = dict(zip(self.relations, pairs.values, strict=True))
        rough = sum(np.float32(self.relations[name].weight) * values for name, values in related.items())
        log_rough = np.log(rough + np.float32(SMALL_SHARE))
        yield Feature("rough_score", TOGETHER, log_rough)
        yield Feature("rough_score_above_1", TOGETHER, np.maximum(log_rough, 0))
        yield Feature("clicked_before", TRANSITIONS, np.sign(related["moves"]))
        yield Feature("returned_before", RETURNS, np.sign(related["moves_back"]))
        for name, topic in COUNTS.items():
            yield Feature(name, topic, np.log(1 + related[name]))
        for name, topic in SHARES.items():
            yield Feature(name, topic, np.log(1 + related[name] / np.float32(SMALL_SHARE)))
        yield Feature("same_category", CATEGORY, pairs.same.astype(np.float32))
        yield Feature("target_views", POPULARITY, self._log_views[pairs.target])

    @cached_property
    def _newest(self) -> np.ndarray:
        return np.argsort(self.activity.first, kind="stable")[-NEWEST:]

    @cached_property
    def _log_views(self) -> np.ndarray:
        return np.log1p(self.inventory.views).astype(np.float32)

    @cached_property
    def _of_sources(self) -> dict[str, np.ndarray]:
        moves = self.relations["moves"].factors[0]
        clicks = moves.sum(axis=1)
        values = {
            "source_views": self._log_views - 3,
            "source_clicks": np.log1p(clicks),
            "source_targets": np.log1p(np.diff(moves.indptr)),
            "source_freshness": np.log((self.activity.recent[2] + 0.1) / (self.inventory.views + 1)) + 3,
        }
        return {name: one.astype(np.float32) for name, one in values.items()}

    @cached_property
    def _of_targets(self) -> list[Feature]:
        activity = self.activity
        moves_back = self.relations["moves_back"].factors[0]
        features = [
            Feature("target_clicks", POPULARITY, np.log1p(moves_back.sum(axis=1))),
            Feature(UNVIEWED_TARGET, POPULARITY, self.inventory.views == 0),
            Feature("target_sources", POPULARITY, np.log1p(np.diff(moves_back.indptr))),
            Feature("target_age", FRESHNESS, np.log(activity.timeline.age(activity.first) + HALF_LIVES[-1])),
            Feature("target_idle", FRESHNESS, np.log(activity.timeline.age(activity.last) + HALF_LIVES[-1])),
        ]
        for half_life, recent in zip(HALF_LIVES, activity.recent, strict=True):
            features.append(Feature(f"target_trend_1/{1 / half_life:.0f}", FRESHNESS, np.log(recent + 0.3)))
        return [one._replace(values=one.values.astype(np.float32)) for one in features]
