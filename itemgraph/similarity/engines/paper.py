"""The four engines that Blot, Rousseaux and Saurel compare.

N(i) is the set of neighbours of i, d(i) its size, and w[i] the row of i's transition weights.
"""

import numpy as np

from itemgraph.graph.rows import row_sums
from itemgraph.similarity.engines.declaration import FILTERING, LINKS, Basis, engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.scorer import Scorer


@engine(LINKS, Basis.NEIGHBOURS)
def common_neighbors(evidence: Evidence) -> Scorer:
    """The number of neighbours that two items share.

    score(i, j) = |N(i) ∩ N(j)|

    Liben-Nowell and Kleinberg (2004), The Link Prediction Problem for Social Networks.

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "common_neighbors", [("a", "c")])["score"].round(3).iloc[0])
    2.0
    """
    weights = evidence.graph.weights
    return Scorer(weights, weights, binary=True, symmetric=True)


@engine(LINKS, Basis.NEIGHBOURS)
def adamic_adar(evidence: Evidence) -> Scorer:
    """Shared neighbours, each counting 1 / ln(its degree), so that hubs count less.

    score(i, j) = the sum of 1 / ln d(z) over z in N(i) ∩ N(j)

    Adamic and Adar (2003).

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "adamic_adar", [("a", "c")])["score"].round(3).iloc[0])
    2.353
    """
    weights = evidence.graph.weights
    # A neighbour of degree 1 is shared with nobody, so any finite weight will do for it.
    rarity = 1 / np.log(np.maximum(evidence.graph.degrees, 2))
    return Scorer(weights, weights, middle=rarity, binary=True, symmetric=True)


@engine(FILTERING, Basis.NEIGHBOURS)
def cosine(evidence: Evidence) -> Scorer:
    """The cosine of two items' rows of transition weights.

    score(i, j) = w[i] · w[j] / (|w[i]| |w[j]|)

    Sarwar, Karypis, Konstan and Riedl (2001), on the item graph as in Blot, Rousseaux and Saurel (2017).

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "cosine", [("a", "c")])["score"].round(3).iloc[0])
    0.949
    """
    weights = evidence.graph.weights
    scale = row_sums(weights, squared=True) ** -0.5
    return Scorer(weights, weights, source_scale=scale, target_scale=scale, symmetric=True, ceiling=1)


@engine(FILTERING, Basis.NEIGHBOURS)
def pearson(evidence: Evidence) -> Scorer:
    """Pearson's correlation of two items' rows of transition weights, zeros included.

    score(i, j) = (n w[i] · w[j] - sum(w[i]) sum(w[j])) / (spread(i) spread(j)), for n nodes,
    where spread(i)² = n |w[i]|² - sum(w[i])². No spread is 0, since a row has an edge, and a 0 for itself.

    Sarwar, Karypis, Konstan and Riedl (2001), on the item graph as in Blot, Rousseaux and Saurel (2017).

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "pearson", [("a", "c")])["score"].round(3).iloc[0])
    0.919
    """
    weights = evidence.graph.weights
    n = len(evidence.graph)
    sums = row_sums(weights)
    scale = (n * row_sums(weights, squared=True) - sums**2) ** -0.5
    return Scorer(
        weights,
        weights,
        source_scale=scale,
        target_scale=scale,
        offset=sums,
        gain=n,
        symmetric=True,
        ceiling=1,
    )
