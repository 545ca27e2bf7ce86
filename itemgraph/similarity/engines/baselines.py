"""Engines that ignore the source, and so have a list even for one that nobody has seen."""

import math

from itemgraph.similarity.engines.declaration import BASELINE, Basis, engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.half_life import best_half_life, faded_views
from itemgraph.similarity.scorer import Scorer

FADED = 2.0**-100  # What a view still counts when it is very old, so that a float32 holds it.


@engine(BASELINE, Basis.POPULARITY)
def most_popular(evidence: Evidence) -> Scorer:
    """The most viewed items, whatever the source.

    score(i, j) = the views of j

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "most_popular", [("e", "a")])["score"].round(3).iloc[0])
    3.0
    """
    return Scorer.of_items(evidence.graph.views)


def _fit(evidence: Evidence, lifetime: float | None) -> dict[str, float]:
    return {"half_life": best_half_life(evidence, lifetime)}


@engine(BASELINE, Basis.TREND, needs_log=True, fit=_fit)
def trending(evidence: Evidence, *, half_life: float = math.inf) -> Scorer:
    """The items with the most recent views, whatever the source.

    score(i, j) = the sum over the views of j of 2 ^ (-age / half_life)

    The half-life is the one that foretells the last fifth of the log best. It is in the log's ticks
    (nanoseconds, for dates), or in events where there is no clock. Items whose views have all but faded
    follow in the order of `most_popular`.

    >>> import itemgraph as ig, pandas as pd
    >>> from itemgraph.similarity.engines import ENGINES
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> engine = ENGINES["trending"].using(half_life=1)
    >>> print(ig.score_pairs(log, engine, [("e", "b")])["score"].round(3).iloc[0])  # 1/2 + 1/4 + 1/256
    0.754
    """
    return Scorer.of_items(faded_views(evidence, half_life) + FADED * evidence.graph.views)
