"""Further link prediction engines. N(i) is the set of neighbours of i, and d(i) its size."""

from itemgraph.similarity.engines.declaration import LINKS, Basis, engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.scorer import Scorer


@engine(LINKS, Basis.NEIGHBOURS)
def jaccard(evidence: Evidence) -> Scorer:
    """The neighbours that two items share, over the neighbours that either has.

    score(i, j) = |N(i) ∩ N(j)| / (d(i) + d(j) - |N(i) ∩ N(j)|)

    Liben-Nowell and Kleinberg (2004), The Link Prediction Problem for Social Networks.

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "jaccard", [("a", "e")])["score"].round(3).iloc[0])
    0.5
    """
    weights = evidence.graph.weights
    return Scorer(weights, weights, sizes=evidence.graph.degrees, binary=True, symmetric=True, ceiling=1)


@engine(LINKS, Basis.NEIGHBOURS)
def resource_allocation(evidence: Evidence) -> Scorer:
    """Shared neighbours, each counting 1 / its degree.

    score(i, j) = the sum of 1 / d(z) over z in N(i) ∩ N(j)

    Zhou, Lü and Zhang (2009), Predicting missing links via local information.

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "resource_allocation", [("a", "c")])["score"].round(3).iloc[0])
    0.833
    """
    weights = evidence.graph.weights
    return Scorer(weights, weights, middle=1 / evidence.graph.degrees, binary=True, symmetric=True)


@engine(LINKS, Basis.POPULARITY)
def preferential_attachment(evidence: Evidence) -> Scorer:
    """The product of two items' degrees.

    score(i, j) = d(i) d(j)

    Liben-Nowell and Kleinberg (2004), The Link Prediction Problem for Social Networks.

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "preferential_attachment", [("a", "b")])["score"].round(3).iloc[0])
    6.0
    """
    degrees = evidence.graph.degrees
    return Scorer.of_items(degrees, source_scale=degrees)
