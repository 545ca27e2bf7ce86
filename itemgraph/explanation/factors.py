"""How many times each group of features multiplies a chance that `learned` gives."""

from collections import defaultdict

import numpy as np
from scipy import sparse

from itemgraph.explanation.results import Factor
from itemgraph.explanation.standing import Standing
from itemgraph.similarity.candidates import CandidateFinder
from itemgraph.similarity.learned import features
from itemgraph.similarity.learned.model import LearnedModel

# The features of these topics overlap, so one's weight may be negative only to offset another's.
LINK_TOPICS = (features.TRANSITIONS, features.RETURNS, features.VISITS, features.WALKS, features.TOGETHER)
LINKS = "clicks and paths between the two"


def factors_of(model: LearnedModel, standing: Standing, targets: np.ndarray) -> list[list[Factor] | None]:
    """For each target that the model scored, its factors, the furthest from 1 first."""
    candidates = np.flatnonzero(standing.scores)
    scored_by_trend = standing.source >= standing.inventory.nodes and not model.knows_new_sources
    if scored_by_trend or not np.isin(targets, candidates).any():
        return [None] * len(targets)
    constraints = standing.recommender.constraints
    # The engine's plain lists know nothing of the items and categories that the rules add.
    inventory = constraints.inventory if standing.recommender.is_full else constraints.evidence.inventory
    signals = model.signals(constraints.evidence, inventory)

    size = len(signals.inventory)
    cells = (np.full(len(candidates), standing.source), candidates)
    wanted = sparse.csr_array((np.ones(len(candidates)), cells), (size, size))
    allowed = np.isin(np.arange(size), candidates)
    finder = CandidateFinder(signals.inventory, signals.activity.trend, 1, allowed, wanted=wanted)
    pairs = signals.candidates(finder, np.array([standing.source]))

    logits: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(candidates)))
    for name, topic, values in signals.features(pairs):
        logits[LINKS if topic in LINK_TOPICS else topic] += model.weights[name] * values
    # A topic on which all candidates are alike, such as the source itself, favours none of them.
    centred = {topic: values - values.mean() for topic, values in logits.items() if np.ptp(values) > 0}

    found = {}
    for pair, target in enumerate(pairs.target):
        topics = sorted(centred, key=lambda topic: -abs(centred[topic][pair]))
        found[target] = [Factor(topic, float(np.exp(centred[topic][pair]))) for topic in topics]
    return [found.get(target) for target in targets]
