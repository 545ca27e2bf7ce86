"""Turn click logs into item graphs and see what a recommender would do to the people who follow it."""

import gc
from importlib import import_module

from itemgraph import figures as figures

__version__ = "0.3.0"

# Names load on first use, so that `itemgraph --help` waits for neither pandas nor numba.
_HOMES = {
    "ItemgraphError": "common.errors",
    "read_log": "logs.reading",
    "Log": "logs.log",
    "build_graph": "api.graphs",
    "stats": "api.graphs",
    "items": "api.items",
    "ItemGraph": "graph.itemgraph",
    "recommend": "api.recommend",
    "explain": "api.explain",
    "Explanation": "api.explain",
    "score_pairs": "api.lists",
    "evaluate": "api.lists",
    "audit": "api.audit",
    "AuditResult": "api.result",
    "explore": "api.explore",
    "Explorer": "api.explore",
    "compare": "api.compare",
    "CompareResult": "api.compare",
    "collate": "api.collate",
    "CollateResult": "api.collate",
    "tune": "api.tune",
    "TuneResult": "api.tune",
    "simulate": "api.simulate",
    "Simulation": "api.simulate",
    "experiment": "api.experiment",
    "ExperimentResult": "api.experiment",
    "demo": "api.demo",
}
__all__ = sorted([*_HOMES, "figures"])


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'itemgraph' has no attribute {name!r}")
    was_collecting = gc.isenabled()
    gc.disable()  # Imports make many lasting objects, which would be searched for garbage again and again.
    try:
        return getattr(import_module(f"itemgraph.{_HOMES[name]}"), name)
    finally:
        if was_collecting:
            gc.enable()


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
