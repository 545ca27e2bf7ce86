"""The engines that a job names, and the lists made elsewhere that it judges beside them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.progress import notes
from itemgraph.evaluation.evaluator import REFERENCES
from itemgraph.evaluation.results import EngineInfo
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.side_tables.lists import read_lists
from itemgraph.similarity.engines import ENGINES, OWN, Engine, engine_of
from itemgraph.similarity.lists import Lists


def log_wanted_by(engines: Iterable[Engine]) -> str:
    """The first engine for which a graph is too little, as a message names it; or nothing."""
    return next((f"The engine {engine.name}" for engine in engines if engine.needs_log), "")


def engines_of(chosen: Sequence[Any]) -> list[Engine]:
    """From names, "all", functions, and dicts that name functions."""
    engines: list[Engine] = []
    for one in chosen:
        if isinstance(one, Mapping):
            engines += [replace(engine_of(engine), name=str(name)) for name, engine in one.items()]
        else:
            engines += ENGINES.values() if one == "all" else [engine_of(one)]
    return list(dict.fromkeys(engines))


def engine_infos(engines: Sequence[Engine], own: Mapping[str, Lists]) -> dict[str, EngineInfo]:
    ours = {engine.name: EngineInfo(engine.family, engine.description) for engine in engines}
    return ours | {
        name: EngineInfo(OWN, "Lists made elsewhere.", lists.health) for name, lists in own.items()
    }


def own_tables(given: Sequence[Any], taken: Iterable[str] = ()) -> dict[str, pd.DataFrame]:
    """Users' lists by name."""
    return {name: read_lists(table) for name, table in by_name(given, taken, "lists").items()}


def by_name(given: Sequence[Any], taken: Iterable[str], default: str) -> dict[str, Any]:
    """Files and tables by name: a file's stem, a dict's key, or the default."""
    pairs: list[tuple[str, Any]] = []
    for one in given:
        if isinstance(one, Mapping):
            pairs += [(str(name), table) for name, table in one.items()]
        else:
            pairs.append((_stem(Path(one)) if isinstance(one, str | os.PathLike) else default, one))
    names = [*REFERENCES, *taken, *(name for name, _ in pairs)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ItemgraphError(f"Two engines would be called {twice[0]}. Rename the file or function of one.")
    return dict(pairs)


def own_lists(tables: Mapping[str, pd.DataFrame], graph: ItemGraph, k: int) -> dict[str, Lists]:
    own = {name: Lists.from_frame(table, graph, k, name) for name, table in tables.items()}
    for name, lists in own.items():
        counts = (f"{fault.replace('_', ' ')}: {count:,}" for fault, count in lists.health.items() if count)
        notes.info(f"Lists {name} ({', '.join(counts)}).")
    return own


def _stem(path: Path) -> str:
    path = path.absolute()  # So that `.` has a name.
    if path.is_dir():
        path = Path(path_without_people(path.name))
    return Path(path.stem).stem if path.suffix in (".gz", ".bz2", ".xz", ".zst", ".zip") else path.stem
