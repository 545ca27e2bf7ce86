"""The end of a report: what was read, what the metrics mean, and how to repeat the run."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from itemgraph.common.words import first_few
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.results import RunRecord, ScoredRun
from itemgraph.report.document import Bullets, Code, Paragraph, Section, Table
from itemgraph.report.scores import Data, Scores
from itemgraph.report.text import number, sentence, shorten

MOST_LISTED = 8

_COUNTS = {
    "events": "Events",
    "users": "Users",
    "items": "Items",
    "transitions": "Transitions from one item to another",
    "repeats": "Repeats of the same item",
}


def title(kind: str, joint: str, settings: Data) -> str:
    sources = settings["source"]
    name = PurePath(sources[0]).name if len(sources) == 1 else ""
    unnamed = name in ("", "-", "..") or name.startswith("<")
    return kind if unnamed else f"{kind} {joint} {shorten(name, 60)}"


def large_losses(log: Data) -> list[Paragraph]:
    return [Paragraph(loss["sentence"], "Left out.") for loss in log.get("losses", [])]


def what_was_read(log: Data) -> Table:
    skipped = {f"Skipped: {why.replace('_', ' ')}": count for why, count in log.get("skipped", {}).items()}
    counts = {"Rows read": log.get("rows"), **(skipped or {"Skipped": 0})}
    counts |= {label: log.get(key) for key, label in _COUNTS.items()}
    rows = [[label, number(count)] for label, count in counts.items() if count is not None]
    how = [
        f"{key.capitalize()}: {_words(log[key])}." for key in ("layout", "files", "columns") if log.get(key)
    ]
    return Table("What was read", ["What", "Count"], rows, note=" ".join([*how, *log.get("notes", [])]))


def glossaries(run: ScoredRun) -> Section:
    scores = Scores(run)
    metrics = {f"{one.label}.": one.meaning for name, one in METRICS.items() if name in scores.metrics}
    engines = {
        f"{scores.name(name)}.": f"{sentence(about.family)} {sentence(about.description)}"
        for name, about in run.engines.items()
    }
    return Section(
        "Definitions", [Section("Metrics", [glossary(metrics)]), Section("Engines", [glossary(engines)])]
    )


def how_to_repeat(run: RunRecord) -> Section:
    """The command, the version and the settings of any result."""
    given = {name: value for name, value in run.settings.items() if value is not None and value != []}
    rows = [[name, _words(value)] for name, value in given.items()]
    return Section(
        "Repeat this run",
        [
            Paragraph(f"With itemgraph {run.version} and the same input, this gives the same numbers:"),
            Code(run.command),
            Table("Settings", ["Setting", "Value"], rows, left=2, note="Settings not listed were not set."),
        ],
    )


def glossary(terms: Mapping[str, str]) -> Bullets:
    return Bullets([Paragraph(meaning, term) for term, meaning in terms.items()])


def _words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return _words([f"{key} = {_words(one)}" for key, one in value.items() if one is not None])
    if isinstance(value, str) or not isinstance(value, Iterable):
        return shorten(str(value), 300)
    return first_few([_words(one) for one in value], MOST_LISTED)
