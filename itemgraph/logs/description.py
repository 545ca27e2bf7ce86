"""What a run says and records about how its log was read."""

from typing import Any

from itemgraph.common.words import first_few
from itemgraph.logs.ingest.events import RowRules
from itemgraph.logs.ingest.item_numbering import Catalogue
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.conditions import condition_of
from itemgraph.logs.schema.sources import Sources


def describe(sources: Sources, category_source: Any) -> dict[str, Any]:
    """What is read. Where files differ, each of their ways is named."""
    columns: dict[str, dict[str, None]] = {}
    for plan in sources.plans:
        for role, name in plan.describe().items():
            columns.setdefault(role, {})[name] = None
    described = {role: " or ".join(names) for role, names in columns.items()}
    if isinstance(category_source, list):
        files = [file.name for file in category_source]
        described["category"] = f"from {first_few(files)}"
    elif category_source is not None:
        described["category"] = "as given"
    return {
        "layout": " and ".join(dict.fromkeys(plan.layout.name for plan in sources.plans)),
        "files": [plan.table.name for plan in sources.plans if plan.table.file],
        "columns": described,
        "notes": list(sources.notes),
    }


def summary(description: dict[str, Any]) -> list[str]:
    columns = ", ".join(f"{role}: {name}" for role, name in description["columns"].items())
    files = first_few(description["files"], 3) or "a table"
    layout = "" if description["layout"] == "table" else f" as {description['layout']}"
    return [f"Reading {files}{layout} ({columns}).", *description["notes"]]


def skipped_in_words(skipped: dict[str, int]) -> str:
    return ", ".join(f"{reason.replace('_', ' ')}: {count:,}" for reason, count in skipped.items())


def notes_on_items(sources: Sources, catalogue: Catalogue) -> list[str]:
    """Which kind of event was taken for a view, and what was dropped from URLs."""
    on_views = (plan.views.note(plan.table) for plan in sources.plans if plan.views)
    return [*dict.fromkeys(on_views), *catalogue.notes]


def recorded_settings(sources: Sources, options: ReadOptions, rules: RowRules) -> dict[str, Any]:
    """The options that repeat this reading. They go into reports, and so must name nobody."""
    changed = options.changed_settings()
    if options.url_params is not None:
        changed["url_params"] = ",".join(rules.urls.params or ["none"])
    if options.exclude:
        changed["exclude"] = rules.urls.cleaned(changed["exclude"]).to_pylist()
    if options.where:
        private = {condition for plan in sources.plans for condition in plan.private_conditions()}
        changed["where"] = [
            condition.shown(hide_value=True) if (condition := condition_of(text)) in private else text
            for text in options.where
        ]
    if options.sample is not None or options.derived_categories == "communities":
        changed["seed"] = rules.seed
    return {"sources": sources.given, **changed}
