"""How a log would be read, from its first rows alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from itemgraph.common.errors import Question
from itemgraph.common.workers import Workers, local_workers
from itemgraph.logs.formats.files import HEAD_BYTES
from itemgraph.logs.ids import as_text
from itemgraph.logs.log import Log
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.reading import LogReader, with_further_questions
from itemgraph.logs.schema.sources import inputs_of
from itemgraph.logs.store.trails import Trails

EVENTS_SHOWN = 10


def preview(source: Any, options: ReadOptions, seed: int = 0) -> dict[str, Any]:
    """The log's description, with the `rows`, `skipped` and `first_events` of its first block.

    What would stop a run stops this too, if these rows show it.
    """
    workers = local_workers()
    inputs = inputs_of(source, options)
    try:
        reader = LogReader(inputs, replace(options, min_views=None), workers, seed)
        log = reader.read(most_bytes=HEAD_BYTES)
    except Question as question:
        raise with_further_questions(question, inputs, options, workers, seed) from None
    if options.min_views or options.max_events:
        reader.notes.append("--min-views and --max-events need the whole log, and may skip more of it.")
    plan = reader.plans[0]
    private = plan.private_conditions()
    with log:
        return reader.description | {
            "kind": plan.table.kind,
            "header": plan.table.names,
            "clock": plan.clock and str(plan.clock),
            "conditions": [one.shown(one in private) for _, one in plan.defaults + plan.conditions],
            "rows": log.rows,
            "skipped": log.skipped,
            "first_events": _first_events(log, workers),
        }


def _first_events(log: Log, workers: Workers) -> list[dict[str, Any]]:
    """The earliest events, with a number in place of each user."""
    trails = Trails.joined(list(log.map(lambda trails: trails, workers)))
    users = np.cumsum(trails.user_start)
    ids = as_text(log.ids)
    categories = log.item_categories
    numbers: dict[int, int] = {}
    events = []
    for place in np.argsort(trails.time, kind="stable")[:EVENTS_SHOWN]:
        event = {
            "user": numbers.setdefault(users[place], len(numbers) + 1),
            "item": ids[trails.item[place]].as_py(),
            "time": log.clock and log.clock.show(trails.time[place]),
        }
        if categories is not None:
            event["category"] = "|".join(categories["category"][categories["item"] == event["item"]])
        events.append(event)
    return events
