"""Recommenders by name, with item-graph engines and users' own, and whether a run with them can be done."""

import copy
import runpy
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.options import name_of, unknown
from itemgraph.common.workers import Workers
from itemgraph.graph.building import graph_of_moves
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.similarity.engines import ENGINES
from itemgraph.similarity.pair_scores import summed_scores
from itemgraph.simulation.algebra import sparse_product
from itemgraph.simulation.options import Model
from itemgraph.simulation.recommenders import (
    Clicks,
    Content,
    Factorization,
    Ideal,
    Popularity,
    Random,
    Recommender,
    row_blocks,
)
from itemgraph.simulation.social import Social
from itemgraph.simulation.world import World

GRAPH_ENGINES = [name for name, engine in ENGINES.items() if not engine.needs_log]
HISTORY = 5

BUILT_IN: dict[str, type[Recommender]] = {
    "popularity": Popularity,
    "mf": Factorization,
    "content": Content,
    "social": Social,
    "random": Random,
    "ideal": Ideal,
}


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to make a recommender afresh for each run. It travels to a cluster's workers."""

    name: str
    kind: type[Recommender]
    arguments: tuple[Any, ...] = ()

    def make(self, world: World, model: Model, workers: Workers) -> Recommender:
        return self.kind(world, model, workers, *self.arguments)


def recipe_for(recommender: Any) -> Recipe:
    """From a name, FILE.py:NAME, or a user's function, class or object."""
    if not isinstance(recommender, str):
        _check_own(recommender)
        return Recipe(name_of(recommender), OwnRecommender, (recommender,))
    if recommender in BUILT_IN:
        return Recipe(recommender, BUILT_IN[recommender])
    if ":" in recommender:
        return recipe_for(_load_own(recommender))
    if recommender not in ENGINES:
        raise unknown(named("recommender"), recommender, [*BUILT_IN, *GRAPH_ENGINES])
    if recommender not in GRAPH_ENGINES:
        raise ItemgraphError(
            f"{recommender} learns from whole visits, and the loop gives an engine only the graph. "
            f"Choose from: {', '.join(GRAPH_ENGINES)}."
        )
    return Recipe(recommender, GraphEngine, (recommender,))


def refuse_unused_options(model: Model, recipes: Iterable[Recipe]) -> None:
    """Stop at an option that none of these recommenders would use."""
    used = {"training"}.union(*(recipe.kind.options for recipe in recipes))
    for name in model.recommenders.changed() | model.protocol.changed():
        if name not in used:
            applies_to = ", ".join(one for one, kind in BUILT_IN.items() if name in kind.options)
            raise ItemgraphError(f"{named(name)} would change nothing here: it applies to {applies_to}.")
    if model.protocol.training == "single" and model.loop.retrain_every > 1:
        raise ItemgraphError(f"{named('retrain_every')} needs {named('training', 'repeated')}.")


def memory_needed(model: Model, recipes: Iterable[Recipe]) -> int:
    """Roughly the bytes of one run with whichever of these recommenders needs most."""
    size = model.world
    world = 8 * size.topics * (size.users + size.items) + 64 * size.items
    return world + 8 * size.users * size.steps + max(recipe.kind.memory_needed(model) for recipe in recipes)


def refuse_too_large(needed: int, workers: Workers) -> None:
    if needed > workers.memory:
        raise ItemgraphError(
            f"This world needs about {in_units(needed)}, "
            f"and {named('memory')} is {in_units(workers.memory)}. "
            f"Give more, or fewer {named('users')}, {named('steps')} or {named('new_items')}."
        )


def graph_of(clicks: Clicks, item_categories: pd.DataFrame | None = None) -> ItemGraph:
    """The item graph that an audit of these clicks would build. Its ids are the items' numbers."""
    items = clicks.shape[1]
    views = np.bincount(clicks.items[clicks.items >= 0], minlength=items)
    return graph_of_moves(np.arange(items), views, *clicks.moves(), item_categories)


class GraphEngine(Recommender):
    """Scores an item by its summed similarity to the user's last five clicks."""

    def __init__(self, world: World, model: Model, workers: Workers, engine: str) -> None:
        super().__init__(world, model, workers)
        self.engine = engine

    @classmethod
    def memory_needed(cls, model: Model) -> int:
        size = model.world
        return 56 * size.users * size.steps + 8 * size.items * min(size.items, HISTORY * size.users)

    def fit(self, clicks: Clicks) -> None:
        graph = graph_of(clicks)
        latest = clicks.latest(HISTORY)
        items = graph.ids.to_numpy()
        # Many users share an item, so each one's similarities are found once.
        used = np.flatnonzero(np.bincount(latest.indices, minlength=clicks.shape[1])[items])
        self.histories = latest[:, items[used]]
        self.similarity = np.zeros((len(used), clicks.shape[1]))
        one_hot = sparse.eye_array(len(graph), format="csr")[used]
        for block in row_blocks(len(used), len(graph)):
            rows = summed_scores(graph, self.engine, one_hot[block]).tocoo()
            self.similarity[block][rows.row, items[rows.col]] = rows.data

    def scores(self, users: slice) -> np.ndarray:
        return sparse_product(self.histories, self.similarity, users)


class OwnRecommender(Recommender):
    options = ("propensity_weighting",)
    click_bytes = 24

    def __init__(self, world: World, model: Model, workers: Workers, source: Any) -> None:
        super().__init__(world, model, workers)
        # Each run starts afresh, so that nothing learned in one world reaches the next.
        self.inner = source() if isinstance(source, type) else copy.deepcopy(source)
        self.name = name_of(source)
        self.lock = threading.Lock()

    def fit(self, clicks: Clicks) -> None:
        self.users, self.items = clicks.shape
        if _is_model(self.inner):
            self.inner.fit(clicks)
        else:
            self.table = self._shaped(self.inner(clicks), self.users)
            self.personal = self.table.shape[0] > 1

    def scores(self, users: slice) -> np.ndarray:
        if _is_model(self.inner):
            with self.lock:
                scores = self._shaped(self.inner.scores(users), users.stop - users.start)
        else:
            scores = self.table[users] if self.personal else self.table
        scores = scores.toarray() if sparse.issparse(scores) else scores
        if np.isnan(scores).any():
            raise ItemgraphError(f"The recommender {self.name} gave NaN as a score, which cannot be ranked.")
        limit = np.finfo(np.float32).max
        return np.clip(scores, -limit, limit)

    def _shaped(self, scores: Any, users: int) -> Any:
        try:
            table = (
                sparse.csr_array(scores, dtype=float) if sparse.issparse(scores) else np.array(scores, float)
            )
        except (TypeError, ValueError):
            table = np.empty(())
        if table.shape not in ((self.items,), (1, self.items), (users, self.items)):
            found = f"shape {table.shape}" if table.shape else f"a {type(scores).__name__}"
            raise ItemgraphError(
                f"The recommender {self.name} must return numbers of shape ({users}, {self.items}), or "
                f"({self.items},) to serve all users, not {found}."
            )
        return table.reshape(1, -1) if table.ndim == 1 else table


def _load_own(reference: str) -> Any:
    """What FILE.py:NAME names."""
    file, _, name = reference.rpartition(":")
    if not (path := Path(file).expanduser()).is_file():
        raise ItemgraphError(f"{named('recommender', reference)}: there is no file {file}.")
    defined = runpy.run_path(str(path))
    if name not in defined:
        raise ItemgraphError(f"{named('recommender', reference)}: {file} defines no {name!r}.")
    return defined[name]


def _check_own(source: Any) -> None:
    if not (_is_model(source) or (callable(source) and not isinstance(source, type))):
        raise ItemgraphError(
            "A recommender is a name, a function from clicks to scores, or a class with fit(clicks) and "
            f"scores(users); {source!r} is none of these."
        )


def _is_model(source: Any) -> bool:
    return hasattr(source, "fit") and hasattr(source, "scores")
