"""The engines, by name. `declaration.py` says how to write one, and the other files hold them."""

from collections.abc import Callable
from typing import Any

from itemgraph.common.options import unknown
from itemgraph.graph.itemgraph import ItemGraph

# Importing a file declares its engines.
from itemgraph.similarity.engines import baselines, learned, link_prediction, paper, sequence, shared_users  # noqa: F401
from itemgraph.similarity.engines.declaration import (
    BASELINE,
    DECLARED,
    FILTERING,
    LINKS,
    OWN,
    SEQUENCE,
    Engine,
)
from itemgraph.similarity.engines.own import own_engine
from itemgraph.similarity.options import ENGINE_NEEDS_LOG, PAPER

__all__ = ["BASELINE", "ENGINES", "FILTERING", "LINKS", "OWN", "PAPER", "SEQUENCE", "Engine", "engine_of"]

ENGINES = {name: DECLARED[name] for name in ENGINE_NEEDS_LOG}


def engine_of(engine: str | Engine | Callable[[ItemGraph], Any]) -> Engine:
    """One of ours by name, or a user's function from the graph to its scores."""
    if isinstance(engine, Engine):
        return engine
    if callable(engine):
        return own_engine(engine)
    if not isinstance(engine, str) or engine not in ENGINES:
        raise unknown("engine", engine, list(ENGINES))
    return ENGINES[engine]
