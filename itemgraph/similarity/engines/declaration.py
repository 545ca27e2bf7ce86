"""What an engine is, and how one is declared.

An engine is a function from the `Evidence` to scores. Its parameters are its keyword-only arguments.
It returns:

- a `Scorer`, where the scores are a sparse product (`Scorer(...)`), a matrix (`Scorer.of_matrix`), or the
  same for every source (`Scorer.of_items`); or
- `Candidates`, where any other code scores a few targets for each source that is asked about.

The `Ranker` turns either into lists, so ties, masks and mitigation work alike for every engine.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
from scipy import sparse

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.options import unknown
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.options import ENGINE_NEEDS_LOG
from itemgraph.similarity.scorer import Candidates, Request, Scorer

# The families.
LINKS = "link prediction"
FILTERING = "collaborative filtering"
SEQUENCE = "sequence"
BASELINE = "baseline"
OWN = "own lists"

Build = Callable[..., Scorer | Candidates]
Fit = Callable[[Evidence, float | None], Mapping[str, Any]]


class Basis(StrEnum):
    """What an engine's scores rest on, which tells how to explain them.

    For NEIGHBOURS and USERS, the `Scorer`'s `left` must have an item's row both as a source and as a target.
    """

    NEIGHBOURS = "neighbours"  # A sum over the neighbours that the two items share.
    USERS = "users"  # A sum over the users who saw both.
    POPULARITY = "popularity"  # The target's views or neighbours, whatever the source.
    TREND = "trend"  # The target's recent views.
    OTHER = "other"  # Such as transitions, or code that we cannot see into.


@dataclass(frozen=True, eq=False)
class Engine:
    """A way to score targets for a source, with the values of its parameters.

    Attributes:
        build: from the evidence and the parameters to scores.
        needs_log: whether the graph alone is too little.
        fit: chooses parameters, from the evidence and the `lifetime` that `fitted` is given.
            It is None once they are chosen.
    """

    name: str
    family: str
    description: str
    build: Build
    needs_log: bool = False
    parameters: Mapping[str, Any] = field(default_factory=dict)
    fit: Fit | None = None
    basis: Basis = Basis.OTHER

    def using(self, **parameters: Any) -> Engine:
        """This engine with other parameters, which it will not fit again."""
        for name in parameters:
            if name not in self.parameters:
                raise unknown(f"parameter of {self.name}", name, list(self.parameters))
        return replace(self, parameters={**self.parameters, **parameters}, fit=None)

    def fitted(self, evidence: Evidence, lifetime: float | None = None) -> Engine:
        """This engine with the parameters that suit this evidence. It keeps them for any later evidence.

        `lifetime` is the ticks for which lists are served before they are made again, where that is known.
        It is infinite if they never are.
        """
        if self.needs_log and evidence.whole.log is None:
            raise ItemgraphError(
                f"The engine {self.name} learns from whole visits: give the log, not a graph."
            )
        return self.using(**self.fit(evidence, lifetime)) if self.fit else self

    def scorer(
        self,
        evidence: Evidence,
        sources: np.ndarray | None = None,
        allowed: np.ndarray | None = None,
        blocked: sparse.csr_array | None = None,
        k: int = 10,
    ) -> Scorer:
        """The scores, at least of these sources and for lists like these (see `Request`)."""
        scores = self.build(evidence, **self.fitted(evidence).parameters)
        if isinstance(scores, Candidates):
            return scores.scorer(len(evidence.graph), sources, Request(k, allowed, blocked))
        return scores


DECLARED: dict[str, Engine] = {}


def engine(
    family: str, basis: Basis = Basis.OTHER, *, needs_log: bool = False, fit: Fit | None = None
) -> Callable[[Build], Build]:
    """Declare a function as the engine of its name. Its docstring's first line describes it in reports."""

    def declare(build: Build) -> Build:
        name = build.__name__
        if ENGINE_NEEDS_LOG.get(name) != needs_log:
            raise LookupError(f'Put "{name}": {needs_log} in ENGINE_NEEDS_LOG, in similarity/options.py.')
        defaults = inspect.getfullargspec(build).kwonlydefaults or {}
        DECLARED[name] = Engine(name, family, first_line(build), build, needs_log, defaults, fit, basis)
        return build

    return declare


def first_line(function: Callable[..., Any]) -> str:
    return (function.__doc__ or "").strip().partition("\n")[0]
