"""The engine that is fitted to the log in hand. Its parts are in `similarity/learned/`."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from itemgraph.similarity.candidates import CandidateFinder, in_blocks
from itemgraph.similarity.engines.declaration import SEQUENCE, Engine, engine
from itemgraph.similarity.engines.sequence import blend
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.learned.model import SHORTEST_K, LearnedModel, fit_model
from itemgraph.similarity.scorer import Candidates, Request, Scorer

DEFAULT_LENGTH = 50


def _fit(evidence: Evidence, lifetime: float | None) -> dict[str, Any]:
    return {"model": fit_model(evidence)}


@engine(SEQUENCE, needs_log=True, fit=_fit)
def learned(evidence: Evidence, *, model: LearnedModel | None = None) -> Candidates | Scorer:
    """The chance of being the next click, by a model that is fitted to this log's own earlier clicks.

    score(i, j) = exp(w . x(i, j)) / (1 + the sum of exp(w . x(i, z)) over the candidates z of i)

    The 1 stands for a click on none of them. The features x are logarithms of counts, walks, views,
    trends and ages. The weights w are those under which the log's latest clicks were likeliest, given what
    came before them. A target that is no candidate scores 0.

    A log with too few clicks to fit to gets the scores of `blend`:

    >>> import itemgraph as ig, pandas as pd
    >>> log = pd.DataFrame({"user": list("1112223344"), "item": list("abcadcabbe"), "time": range(10)})
    >>> print(ig.score_pairs(log, "learned", [("a", "b")])["score"].round(3).iloc[0])
    0.404
    """
    if model is None:
        return blend(evidence)
    inventory = evidence.inventory
    signals = model.signals(evidence, inventory)

    def score(sources: np.ndarray, request: Request) -> sparse.csr_array:
        allowed = np.ones(len(inventory), bool)
        if request.allowed is not None:
            allowed[: inventory.nodes] = request.allowed
        blocked = None if request.blocked is None else inventory.square(request.blocked)
        k = max(request.k, SHORTEST_K)
        finder = CandidateFinder(inventory, signals.activity.trend, k, allowed, blocked)
        pairs = in_blocks(partial(model.scored, signals, finder), sources, finder, evidence.workers)
        return sparse.csr_array(
            (pairs.values[0], pairs.target, pairs.start), (len(sources), inventory.unknown)
        )

    default = score(np.array([inventory.unknown]), Request(k=DEFAULT_LENGTH))
    return Candidates(score, inventory.outsiders, default.toarray()[0])


def model_of(fitted: Engine) -> LearnedModel | None:
    """The model of `learned`. None for another engine, or where it fell back on `blend`."""
    return fitted.parameters.get("model")
