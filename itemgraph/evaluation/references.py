"""What engines are read against: the readers themselves, and chance. Both are exact, not drawn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from itemgraph.evaluation import tally as t
from itemgraph.evaluation.metrics import Evaluation, Evaluator, related_mass
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.categories import ADJACENT, SAME, STRONGLY_ADJACENT

REFERENCES = ("readers", "random")


def references(evaluator: Evaluator, cutoffs: Sequence[int]) -> dict[tuple[str, int], Evaluation]:
    """Both references at each cut-off."""
    moved, drawn, others = readers(evaluator), random(evaluator), len(evaluator.graph) - 1
    found = {("readers", k): moved for k in cutoffs}
    for k in cutoffs:
        found["random", k] = replace(drawn, figures=dict(drawn.figures))
        found["random", k].exact("widening", 1 - (1 - min(k, others) / others) ** others)
    return found


def readers(evaluator: Evaluator) -> Evaluation:
    """The directed transitions, with each source split by their counts."""
    result = evaluator.offers(Offers.of_readers(evaluator.graph))
    if result["confirmation"] is not None:
        result.undefined("it is 1 by construction", "second_degree_confirmation")
    return result


def random(evaluator: Evaluator) -> Evaluation:
    """Every other node, equally. The shares do not depend on k."""
    graph, nodes = evaluator.graph, np.arange(len(evaluator.graph))
    categories, known, others = graph.categories, graph.categories.known.astype(float), len(graph) - 1
    tally = np.zeros((len(graph), t.COLUMNS))
    tally[:, t.LISTED] = others
    tally[:, t.HEAD] = graph.head.sum() - graph.head
    tally[:, t.LINKED] = graph.degrees
    tally[:, t.CATEGORISED] = known * (known.sum() - 1)
    for column, level in ((t.CONFIRMED, SAME), (t.STRONG, STRONGLY_ADJACENT), (t.SECOND, ADJACENT)):
        tally[:, column] = related_mass(categories, level, known) - known
    weight = evaluator.weights(nodes) * known
    result = evaluator.summarise(nodes, tally / others, known * (weight.sum() - weight) / others, categories)
    result.figures.pop("serendipity")
    for figure in result.figures.values():  # Nothing here is sampled.
        figure.pop("low", None)
        figure.pop("high", None)
    return result
