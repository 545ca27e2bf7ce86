"""The fit: shortlists made at earlier moments of the log, against the clicks that followed."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from itemgraph.common.progress import stage
from itemgraph.common.sampling import sample_by_size
from itemgraph.graph.building import NoTransitions, graph_of_log
from itemgraph.logs.log import has_dates
from itemgraph.logs.store.trails import Trails
from itemgraph.logs.time.durations import DAY
from itemgraph.similarity.candidates import CandidateFinder
from itemgraph.similarity.evidence import Evidence, sum_of_matrices
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.learned import softmax
from itemgraph.similarity.learned.features import SOURCE, UNVIEWED_TARGET, Signals
from itemgraph.similarity.learned.model import SHORTEST_K, LearnedModel
from itemgraph.similarity.learned.softmax import Examples

FEWEST_CLICKS = 300  # On shortlists. With fewer, the weights would be mostly noise.
ENOUGH_CLICKS = 40_000
MOST_SOURCES = 4000
MOST_WINDOWS = 32
UNVIEWED_WEIGHT = -20.0  # No past shortlist holds such a target, so its weight cannot be fitted.


class _Lesson(NamedTuple):
    """One window's examples, each feature's topic, and how many clicks came from new sources."""

    examples: Examples
    topics: dict[str, str]
    new_source_clicks: float


def fit_model(evidence: Evidence) -> LearnedModel | None:
    """None if the log is too small."""
    if evidence.graph.moves.sum() < FEWEST_CLICKS:
        return None
    windows = _windows(evidence)
    lessons = []
    with stage("Fitting the ranker", len(windows)) as advance:
        for start, end in windows:
            if lesson := _lesson(evidence, start, end, MOST_SOURCES // len(windows)):
                lessons.append(lesson)
            advance(1)
    if sum(lesson.examples.clicks.sum() for lesson in lessons) < FEWEST_CLICKS:
        return None
    topics = lessons[0].topics
    examples = Examples.joined([lesson.examples for lesson in lessons])
    weights = softmax.fit(examples)
    return LearnedModel(
        dict(zip(topics, weights.tolist(), strict=True)) | {UNVIEWED_TARGET: UNVIEWED_WEIGHT},
        _reliance(examples, weights, list(topics.values())),
        sum(lesson.new_source_clicks for lesson in lessons) >= FEWEST_CLICKS,
    )


def _windows(evidence: Evidence) -> list[tuple[int, int]]:
    """The spans to learn from. Each is about as long as lists will be served.

    That is the last fifth of the log, and the fifth before it if clicks are few. Where items turn over it is
    a day, or a fiftieth of the log if that is shorter, at many moments.
    """
    log = evidence.required_log
    timeline = evidence.timeline
    clicks = evidence.graph.moves.sum()
    if evidence.activity.turns_over:
        length = 0.02
        if has_dates(log):
            middle = timeline.moment(0.5)
            # A stray date far ahead must not shrink the windows to nothing.
            days = min(timeline.moment(0) - middle, 2 * (timeline.moment(0.01) - middle)) / DAY
            length = min(length, 0.5 / max(days, 1))
        count = int(np.clip(ENOUGH_CLICKS / (length * clicks), 1, MOST_WINDOWS))
        ages = [(age + length, age) for age in np.linspace(0, min(0.4, 4 * length * count), count)]
    else:
        ages = [(0.2, 0.0)] if 0.2 * clicks > ENOUGH_CLICKS else [(0.2, 0.0), (0.36, 0.2)]
    return [(timeline.moment(start), timeline.moment(end)) for start, end in ages]


def _lesson(evidence: Evidence, start: int, end: int, most_sources: int) -> _Lesson | None:
    """CandidatePairs made at the start of a window, with the clicks within it."""
    log = evidence.required_log
    workers = evidence.workers
    earlier = log.before(start, workers=workers)
    try:
        past = Evidence(graph_of_log(earlier, workers), earlier, workers)
    except NoTransitions:  # Nobody had clicked yet.
        return None
    inventory = Inventory.of(past)
    clicks = sum_of_matrices(
        log.map(_clicks, workers, start, end, inventory.numbers(log.ids), len(inventory))
    )
    if not clicks.nnz:
        return None
    totals = clicks.sum(axis=1)
    sources, weights = sample_by_size(totals, most_sources)

    signals = Signals.of(past, inventory)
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
    return _Lesson(examples, {feature.name: feature.topic for feature in features}, new_source_clicks)


def _clicks(trails: Trails, start: int, end: int, numbers: np.ndarray, size: int) -> sparse.csr_array:
    second = np.flatnonzero(trails.arrivals() & (trails.time >= start) & (trails.time <= end))
    cells = numbers[trails.item[second - 1]], numbers[trails.item[second]]
    return sparse.csr_array((np.ones(len(second)), cells), (size, size))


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
