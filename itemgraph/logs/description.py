"""What a run says and records about how its log was read."""

import shlex
from collections.abc import Sequence
from typing import Any

from itemgraph.common.words import first_few
from itemgraph.logs.ingest.events import RowRules, Tally
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.filters import condition_of
from itemgraph.logs.schema.plan import Plan

LARGE_LOSS = 0.1
# Other kinds of event, downloads and calls to services are a large part of any healthy log.
LARGE_LOSS_OF_OTHER_KINDS = 0.5
# The reasons for which rows are skipped, in the order in which they are tried. For those that no option asks
# for: why the rows went, and what keeps them.
_REASONS = {
    "bad_row": "",
    "not_a_view": "they are other kinds of event. --where {where} keeps them",
    "unsuccessful": "the server answered with an error or a redirect. --where {where} keeps them",
    "robot": "they are robots'. --where {where} keeps them",
    "where_not_met": "",
    "no_user": "they have no user, or a placeholder for one. --user can name a column that more rows fill",
    "no_time": "they have no time. --time can name a column that more rows fill, or --ordered does without",
    "stray_time": "they are of another year than this data set. --format table keeps them",
    "outside_time_window": "",
    "not_in_sample": "",
    "no_item": "they have no item. --item can name a column that more rows fill",
    "personal_page": "they are one person's own pages, by an email, a key or the viewer's id in the URL. "
    "--raw-urls keeps them",
    "excluded_item": "",
    "duplicate": "they repeat another row's user, item and time. --equal-times order keeps them",
}
_NO_PAGES = "they ask for downloads, feeds or services rather than pages. --where {where} keeps them"


def describe(plans: Sequence[Plan], category_source: Any) -> dict[str, Any]:
    """What is read. Where files differ, each of their ways is named."""
    columns: dict[str, dict[str, None]] = {}
    for plan in plans:
        for role, name in plan.describe().items():
            columns.setdefault(role, {})[name] = None
    described = {role: " or ".join(names) for role, names in columns.items()}
    if isinstance(category_source, list):
        described["category"] = f"from {first_few([file.name for file in category_source])}"
    elif category_source is not None:
        described["category"] = "as given"
    files = [file.name for plan in plans for file in plan.table.files]
    return {"layout": plans[0].layout.name, "files": files, "columns": described}


def summary(description: dict[str, Any]) -> str:
    columns = ", ".join(f"{role}: {name}" for role, name in description["columns"].items())
    files = first_few(description["files"], 3) or "a table"
    layout = "" if description["layout"] == "table" else f" as {description['layout']}"
    return f"Reading {files}{layout} ({columns})."


def skipped_in_words(skipped: dict[str, int]) -> str:
    return ", ".join(f"{reason.replace('_', ' ')}: {count:,}" for reason, count in skipped.items())


def notes_on_rows(plans: Sequence[Plan], tally: Tally) -> list[str]:
    """Which kind of event was taken for a view, which filters did nothing, and where a bad line was."""
    notes = list(dict.fromkeys(plan.views.note(plan.table) for plan in plans if plan.views))
    plan = plans[0]
    private = plan.private_conditions()
    for column, condition in plan.conditions:
        if tally.rows and not tally.failed[condition] and column not in plan.overridden:
            notes.append(
                f"--where {condition.shown(condition in private)} changes nothing: every row meets it."
            )
    if tally.first_bad_line:
        place = tally.first_bad_line.partition(": ")[0]
        notes.append(
            f"Lines that cannot be read are skipped: {tally.skipped['bad_row']:,}, the first in {place}."
        )
    return notes


def large_losses(plan: Plan, tally: Tally, skipped: dict[str, int]) -> list[dict[str, Any]]:
    """The default rules that dropped much of what looked like views when its turn came, largest first."""
    losses = []
    left = tally.rows
    for reason, why in _REASONS.items():
        lost = skipped.get(reason, 0)
        left -= lost
        column = next((column for column, one in plan.defaults[::-1] if one.reason == reason), None)
        least_share = LARGE_LOSS
        if reason == "not_a_view":
            least_share = LARGE_LOSS_OF_OTHER_KINDS
            if plan.is_from_a_server:
                lost, why = tally.may_be_pages, _NO_PAGES
            elif plan.views:
                lost, column = tally.other_kinds, plan.views.columns[0]
            else:
                continue
        if why and lost and (share := lost / (lost + left)) >= least_share:
            where = "" if column is None else shlex.quote(f"{plan.table.names[column].strip()}=*")
            how_much = f"{share:.0%} of what looked like views is left out ({lost:,} rows)"
            sentence = f"{how_much}: {why.format(where=where)}."
            losses.append({"reason": reason, "rows": lost, "share": share, "sentence": sentence})
    return sorted(losses, key=lambda loss: -loss["share"])


def recorded_settings(plans: Sequence[Plan], options: ReadOptions, rules: RowRules) -> dict[str, Any]:
    """The options that repeat this reading. They go into reports, and so must name nobody."""
    changed = options.changed_settings()
    if options.url_params is not None:
        changed["url_params"] = ",".join(rules.urls.params or ["none"])
    if options.exclude:
        changed["exclude"] = rules.urls.cleaned(changed["exclude"]).to_pylist()
    if options.where:
        private = {condition for plan in plans for condition in plan.private_conditions()}
        changed["where"] = [
            condition.shown(hide_value=True) if (condition := condition_of(text)) in private else text
            for text in options.where
        ]
    if options.sample is not None or options.derived_categories == "communities":
        changed["seed"] = rules.seed
    return {"sources": [], **changed}
