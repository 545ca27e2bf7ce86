"""The fitted model, which gives each shortlisted pair its chance."""

from dataclasses import dataclass

import numpy as np

from itemgraph.similarity.candidates import CandidateFinder, CandidatePairs
from itemgraph.similarity.learned import softmax
from itemgraph.similarity.learned.features import Signals

SHORTEST_K = 10  # Shorter lists are cut from these, so a short list is the start of a longer one.


@dataclass(frozen=True, eq=False)
class LearnedModel:
    """A softmax over features.

    Attributes:
        weights: by feature.
        reliance: by topic, its share in the spread of the scores within a shortlist.
        knows_new_sources: whether it was fitted to enough clicks from sources that were no nodes. If not,
            such a source's chances are the targets' trends.
    """

    weights: dict[str, float]
    reliance: dict[str, float]
    knows_new_sources: bool

    def scored(self, signals: Signals, finder: CandidateFinder, sources: np.ndarray) -> CandidatePairs:
        """The sources' shortlists. Their values are each pair's chance of being the next click, and
        whether anything but categories relates its two items.
        """
        pairs = signals.candidates(finder, sources)
        logits = np.zeros(len(pairs.target), np.float32)
        for feature in signals.features(pairs):
            logits += np.float32(self.weights[feature.name]) * feature.values
        chances, _ = softmax.chances(logits, np.diff(pairs.start))
        if not self.knows_new_sources:
            is_new = pairs.spread(sources >= signals.inventory.nodes)
            chances[is_new] = finder.trend[pairs.target[is_new]]
        related = pairs.values[[name != "category_moves" for name in signals.relations]].any(axis=0)
        return pairs._replace(values=np.array([np.maximum(chances, 1e-30), related], np.float32))
