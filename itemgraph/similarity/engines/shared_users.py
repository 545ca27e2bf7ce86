"""Engines that link the items which the same users saw. U(i) is the set of users who saw i."""

from itemgraph.similarity.engines.declaration import FILTERING, Basis, engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.scorer import Scorer


@engine(FILTERING, Basis.USERS, needs_log=True)
def user_item_cosine(evidence: Evidence) -> Scorer:
    """The cosine of two items' sets of users.

    score(i, j) = |U(i) ∩ U(j)| / √(|U(i)| |U(j)|)

    Sarwar, Karypis, Konstan and Riedl (2001).

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "user_item_cosine", [("a", "c")])["score"].round(3).iloc[0])
    0.816
    """
    seen = evidence.audiences.seen
    scale = evidence.audiences.by_item**-0.5
    return Scorer(seen.T.tocsr(), seen, source_scale=scale, target_scale=scale, binary=True, ceiling=1)


@engine(FILTERING, Basis.USERS, needs_log=True)
def rp3beta(evidence: Evidence, *, beta: float = 0.5) -> Scorer:
    """A random walk from item to user to item, divided by the root of the target's number of users.

    score(i, j) = the sum of 1 / (the items that u saw) over u in U(i) ∩ U(j), over |U(i)| |U(j)|^beta

    Paudel, Christoffel, Newell and Bernstein (2016), with alpha 1.

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "rp3beta", [("a", "c")])["score"].round(3).iloc[0])
    0.157
    """
    audiences = evidence.audiences
    return Scorer(
        audiences.seen.T.tocsr(),
        audiences.seen,
        middle=1 / audiences.by_user,
        source_scale=1 / audiences.by_item,
        target_scale=audiences.by_item**-beta,
        binary=True,
    )
