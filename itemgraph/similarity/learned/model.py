"""The model that gives each candidate its chance, and its fit to the log's own earlier clicks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from itemgraph.common.arrays import sample_by_size
from itemgraph.common.progress import outer_stage
from itemgraph.graph.building import NoTransitions
from itemgraph.graph.event_counts import Events
from itemgraph.logs.log import has_dates
from itemgraph.logs.time.durations import DAY
from itemgraph.similarity.candidates import CandidateFinder, CandidatePairs
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.learned import softmax
from itemgraph.similarity.learned.features import SOURCE, UNVIEWED_TARGET, Signals
from itemgraph.similarity.learned.softmax import Examples

SHORTEST_K = 10  # Shorter lists are cut from these, so a short list is the start of a longer one.
FEWEST_CLICKS = 300  # On candidates. With fewer, the weights would be mostly noise.
ENOUGH_CLICKS = 40_000
MOST_SOURCES = 4000
UNVIEWED_WEIGHT = -20.0  # No past candidate is such a target, so its weight cannot be fitted.
# Where items turn over, the training set has so many windows. They lie in this last share of the log.
WINDOWS = 32
TRAINING_SHARE = 0.4
LONGEST_WINDOW = 0.02  # Of the log's events.


@dataclass(frozen=True, eq=False)
class LearnedModel:
    """A softmax over features.

    Attributes:
        weights: by feature.
        reliance: by topic, its share in the spread of the scores among a source's candidates.
        knows_new_sources: whether it was fitted to enough clicks from sources that were no nodes. If not,
            such a source's chances are the targets' trends.
        scale, turns_over: as in `Signals`.
    """

    weights: dict[str, float]
    reliance: dict[str, float]
    knows_new_sources: bool
    scale: int
    turns_over: bool

    def signals(self, evidence: Evidence, inventory: Inventory) -> Signals:
        return Signals.of(evidence, inventory, self.scale, self.turns_over)

    def scored(self, signals: Signals, finder: CandidateFinder, sources: np.ndarray) -> CandidatePairs:
        """The sources' candidates. Their values are each pair's chance of being the next click, and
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


class _TrainingSet(NamedTuple):
    """One window's examples, each feature's topic, and how many clicks came from new sources."""

    examples: Examples
    topics: dict[str, str]
    new_source_clicks: float


def fit_model(evidence: Evidence) -> LearnedModel | None:
    """None if the log is too small."""
    if evidence.item_counts.clicks_to.sum() < FEWEST_CLICKS:
        return None
    windows = _windows(evidence)
    sets = []
    with outer_stage("Fitting the ranker", len(windows)) as advance:
        for start, end in windows:
            if found := _training_set(evidence, start, end, MOST_SOURCES // len(windows)):
                sets.append(found)
            advance(1)
    if sum(one.examples.clicks.sum() for one in sets) < FEWEST_CLICKS:
        return None
    topics = sets[0].topics
    knows_new_sources = sum(one.new_source_clicks for one in sets) >= FEWEST_CLICKS
    examples = Examples.joined([one.examples for one in sets])
    del sets
    weights = softmax.fit(examples)
    return LearnedModel(
        weights=dict(zip(topics, weights.tolist(), strict=True)) | {UNVIEWED_TARGET: UNVIEWED_WEIGHT},
        reliance=_reliance(examples, weights, list(topics.values())),
        knows_new_sources=knows_new_sources,
        scale=evidence.scale,
        turns_over=evidence.activity.turns_over,
    )


def _windows(evidence: Evidence) -> list[tuple[int, int]]:
    """The spans to learn from, in order.

    That is the last fifth of the log, and the fifth before it if clicks are few. Where items turn over it is
    a day, or a fiftieth of the log if that is shorter, at many moments.
    """
    timeline = evidence.timeline
    if evidence.activity.turns_over:
        length = LONGEST_WINDOW
        if has_dates(evidence.history.log):
            middle = timeline.moment(0.5)
            # A stray date far ahead must not shrink the windows to nothing.
            days = min(timeline.moment(0) - middle, 2 * (timeline.moment(0.01) - middle)) / DAY
            length = min(length, 0.5 / max(days, 1))
        ages = [(age + length, age) for age in np.linspace(TRAINING_SHARE, 0, WINDOWS)]
    elif 0.2 * evidence.item_counts.clicks_to.sum() > ENOUGH_CLICKS:
        ages = [(0.2, 0.0)]
    else:
        ages = [(0.36, 0.2), (0.2, 0.0)]
    return [(timeline.moment(start), timeline.moment(end)) for start, end in ages]


def _training_set(evidence: Evidence, start: int, end: int, most_sources: int) -> _TrainingSet | None:
    """The candidates at the start of a window, with the clicks within it."""
    try:
        past = evidence.before(start)
    except NoTransitions:  # Nobody had clicked yet.
        return None
    inventory = past.inventory
    later = evidence.history.between(start, end + 1, Events.moves).tocoo()
    if not later.nnz:
        return None
    numbers = past.numbers_of(evidence.whole)
    cells = numbers[later.row], numbers[later.col]
    clicks = sparse.csr_array((later.data, cells), (len(inventory), len(inventory)))
    totals = clicks.sum(axis=1)
    sources, weights = sample_by_size(totals, most_sources)

    signals = Signals.of(past, inventory, evidence.scale, evidence.activity.turns_over)
    finder = CandidateFinder(inventory, signals.activity.trend, SHORTEST_K, np.ones(len(inventory), bool))
    pairs = signals.candidates(finder, sources)
    features = list(signals.features(pairs))
    examples = Examples(
        np.array([feature.values for feature in features]).T.copy(),
        np.diff(pairs.start),
        clicks[pairs.spread(sources), pairs.target] * pairs.spread(weights),
        totals[sources] * weights,
    )
    new_source_clicks = examples.clicks[pairs.spread(sources >= inventory.nodes)].sum()
    return _TrainingSet(examples, {feature.name: feature.topic for feature in features}, new_source_clicks)


def _reliance(examples: Examples, weights: np.ndarray, topics: list[str]) -> dict[str, float]:
    rows = np.repeat(np.arange(len(examples.lengths)), examples.lengths)
    spreads = {}
    for topic in dict.fromkeys(topics):
        part = examples.features @ (weights * np.equal(topics, topic)).astype(np.float32)
        means = np.bincount(rows, part) / np.maximum(np.bincount(rows), 1)
        centred = part - means[rows]
        spreads[topic] = float(np.sqrt(np.average(centred**2, weights=examples.totals[rows])))
    del spreads[SOURCE]
    return {
        topic: spreads[topic] / sum(spreads.values())
        for topic in sorted(spreads, key=lambda one: -spreads[one])
    }
