"""The engines that a job names, and the lists made elsewhere that it judges beside them."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from itemgraph.api.result import Result
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.progress import notes
from itemgraph.evaluation.backtest import Clicks
from itemgraph.evaluation.evaluator import REFERENCES
from itemgraph.evaluation.results import EngineInfo
from itemgraph.evaluation.side_by_side import SHUFFLED
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.side_tables.lists import read_lists
from itemgraph.similarity.engines import ENGINES, OWN, Engine, engine_of
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists

UNDATED = (
    "lists are tested only on clicks that came after they were made. Give that moment with --lists-until"
)
NO_TIMES = "lists are tested only on clicks that came after they were made, and this log has no times"


def log_wanted_by(engines: Iterable[Engine]) -> str:
    """The first engine for which a graph is too little, as a message names it; or nothing."""
    return next((f"The engine {engine.name}" for engine in engines if engine.needs_log), "")


def engines_of(chosen: Sequence[Any]) -> list[Engine]:
    """From names, "all", functions, and dicts that name functions. One that is given twice counts once."""
    engines: list[Engine] = []
    for one in chosen:
        if isinstance(one, Mapping):
            engines += [replace(engine_of(engine), name=str(name)) for name, engine in one.items()]
        else:
            engines += ENGINES.values() if one == "all" else [engine_of(one)]
    if chosen and not engines:
        raise ItemgraphError(f"{named('engine')} is an empty dict, which names no engine.")
    engines = list(dict.fromkeys(engines))
    _refuse_namesakes([engine.name for engine in engines])
    return engines


def engine_infos(engines: Sequence[Engine], own: Mapping[str, Lists]) -> dict[str, EngineInfo]:
    ours = {engine.name: EngineInfo(engine.family, engine.description) for engine in engines}
    return ours | {
        name: EngineInfo(OWN, "Lists made elsewhere.", lists.health) for name, lists in own.items()
    }


def by_name(given: Sequence[Any], taken: Iterable[str], default: str) -> dict[str, Any]:
    """Files and tables by name: a folder's, a file's stem, a dict's key, or the default."""
    pairs: list[tuple[str, Any]] = []
    for one in given:
        if isinstance(one, Mapping):
            pairs += [(str(name), table) for name, table in one.items()]
        else:
            pairs.append((_stem(Path(one)) if isinstance(one, str | os.PathLike) else default, one))
    _refuse_namesakes([*taken, *(name for name, _ in pairs)])
    return dict(pairs)


@dataclass(frozen=True, eq=False)
class GivenLists:
    """Lists made elsewhere, by name.

    Attributes:
        tables: a row whose source is null belongs to the default list.
        dates: for each, the moments before which its log is said to have ended. There may be none.
        files: those that were read.
    """

    tables: dict[str, pd.DataFrame]
    dates: dict[str, list[Any]]
    files: list[Path]

    @classmethod
    def read(cls, given: Sequence[Any], taken: Iterable[str] = (), until: Any = None) -> Self:
        if until is not None and not given:
            raise ItemgraphError(
                f"{named('lists_until')} is the date of {named('lists')}, and there are none."
            )
        tables = {}
        dates = {}
        files: list[Path] = []
        for name, source in by_name(given, taken, "lists").items():
            tables[name], own_date, own_files = _read(source)
            dates[name] = [date for date in (own_date, until) if date is not None]
            files += own_files
        return cls(tables, dates, files)

    def on(self, graph: ItemGraph, k: int) -> dict[str, Lists]:
        own = {name: Lists.from_frame(table, graph, k, name) for name, table in self.tables.items()}
        for name, lists in own.items():
            counts = (
                f"{fault.replace('_', ' ')}: {count:,}" for fault, count in lists.health.items() if count
            )
            notes.info(f"Lists {name} ({', '.join(counts)}).")
        return own

    def start(self, evidence: Evidence) -> tuple[int | None, dict[str, str]]:
        """The tick from which clicks are new to all lists that can be tested, and why the others cannot."""
        clock = evidence.required_log.clock
        if clock is None:
            return None, dict.fromkeys(self.tables, NO_TIMES)
        starts = []
        untested = {}
        for name, dates in self.dates.items():
            start = max((clock.moment(date, named("lists_until")) for date in dates), default=None)
            if start is None:
                untested[name] = UNDATED
            elif not len(Clicks.since(evidence, start, user_share=1)):
                untested[name] = f"the log has no click after their date, {clock.show(start)}"
            else:
                starts.append(start)
        return max(starts, default=None), untested


def _read(source: Any) -> tuple[pd.DataFrame, str | None, list[Path]]:
    """The lists with their default, the date that `tune` gave them, and their files."""
    if isinstance(source, Result) and "lists_until" in source.data:
        *_, lists, default = source.tables()
        table = pd.concat([read_lists(one, with_default=True) for one in (lists, default)], ignore_index=True)
        return table, source.data["lists_until"], []
    files = [Path(source).expanduser()] if isinstance(source, str | os.PathLike) else []
    tuned = [folder / name for folder in files for name in ("lists.csv", "default.csv", "report.json")]
    if not tuned or not tuned[0].is_file() or not tuned[-1].is_file():
        return read_lists(source, with_default=True), None, files
    *tables, report = tuned
    try:
        date = json.loads(report.read_bytes()).get("lists_until")
    except (ValueError, AttributeError):
        raise ItemgraphError(
            f"The report.json of {_stem(files[0])} is damaged, so its lists have no date."
        ) from None
    return read_lists([one for one in tables if one.is_file()], with_default=True), date, tuned


def _refuse_namesakes(names: Sequence[str]) -> None:
    names = [*REFERENCES, SHUFFLED, *names]
    for name in names:
        if names.count(name) > 1:
            raise ItemgraphError(
                f"Two engines would be called {name}. Rename the file or function of one, "
                "or name them in a dict."
            )


def _stem(path: Path) -> str:
    path = path.absolute()  # So that `.` has a name.
    if path.is_dir():
        return path_without_people(path.name)
    return Path(path.stem).stem if path.suffix in (".gz", ".bz2", ".xz", ".zst", ".zip") else path.stem
