"""Read a log, from any source, once."""

import os
from collections import Counter
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.keywords import takes
from itemgraph.common.options import RunOptions, SeedOptions
from itemgraph.common.progress import notes
from itemgraph.common.workers import Workers, start_workers
from itemgraph.logs.checks import check_categories_are_shared
from itemgraph.logs.description import describe, notes_on_items, recorded_settings, skipped_in_words, summary
from itemgraph.logs.formats.files import File, Pipe, local_paths
from itemgraph.logs.ids import as_text, is_among
from itemgraph.logs.ingest.events import RowRules
from itemgraph.logs.ingest.item_numbering import Catalogue, CategoryColumn
from itemgraph.logs.ingest.single_pass import Loaded, load
from itemgraph.logs.ingest.trail_making import TrailMaker
from itemgraph.logs.log import Log
from itemgraph.logs.options import GRAPH_FORMATS, ReadOptions
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.schema.event_kinds import BetterKind
from itemgraph.logs.schema.layouts import TABLE
from itemgraph.logs.schema.planning import with_segments, with_views
from itemgraph.logs.schema.sources import Sources, find_sources
from itemgraph.logs.side_tables.categories import Claims
from itemgraph.logs.side_tables.category_files import read_claims
from itemgraph.logs.side_tables.tables import files_of, read_ids
from itemgraph.logs.store.contents import LogContents
from itemgraph.logs.store.segments import KeptColumn
from itemgraph.logs.store.selection import Selection
from itemgraph.logs.store.spill_folder import SpillFolder


@takes(SeedOptions, ReadOptions, RunOptions)
def read_log(source: Any, *, by: str | None = None, **options: Any) -> Log:
    """Read a log once, to build graphs from and to test recommenders on.

    Args:
        source: a file, a folder, a glob, "-" for standard input, a pandas, Polars or Arrow table, or a list.
        by: a column to keep, such as a country, so that `Log.segment` can divide the log by it.

    >>> import pandas as pd
    >>> read_log(pd.DataFrame({"visitor": [1, 1, 2], "page": ["a", "b", "a"]}), ordered=True)
    <Log of 3 events on 2 items>
    """
    with start_workers(RunOptions.among(options)) as workers:
        return open_log(source, ReadOptions.among(options), workers, SeedOptions.among(options).seed, by)


def open_log(
    source: Any, options: ReadOptions, workers: Workers, seed: int = 0, by: str | None = None
) -> Log:
    if options.format in GRAPH_FORMATS:
        raise ItemgraphError(
            f"{named('format', options.format)} holds a graph, not a log. Use `build_graph`."
        )
    sources = find_sources(source, options)
    if options.derived_categories:  # Each graph that is built from the log gets its own.
        sources.plans = [replace(plan, category=None) for plan in sources.plans]
    sources.plans = with_views(sources.plans)
    if by is not None:
        sources.plans = [with_segments(plan, by) for plan in sources.plans]
    plan = sources.plans[0]
    category_source = categories_for(sources, options)
    rules = RowRules.of(options, plan.clock, seed)
    trail_maker = TrailMaker(sources.plans, options, seed)
    description = describe(sources, category_source)
    for line in summary(description):
        notes.info(line)

    # Small inputs come first, so that a fault in them shows before the long read.
    claims: Claims | None = None
    if category_source is not None:
        claims = read_claims(category_source, options.encoding, plan.table.names[plan.item])
    excluded, exclude_files = exclusions(options)
    files = [plan.table.file for plan in sources.plans] + exclude_files
    files += category_source if isinstance(category_source, list) else []

    spill_folder = SpillFolder(workers.temp_dir)
    try:
        loaded = _load_views(sources, rules, workers, spill_folder)
        categories = claims or _category_column(sources, loaded)
        catalogue = Catalogue(
            loaded.items, loaded.counts, rules.urls, excluded, categories, workers.local().threads
        )
        if options.derived_categories:
            description["categories_from"] = options.derived_categories
        if catalogue.has_urls:
            description["url_params"] = list(rules.urls.params or ())
        kept_column = segment_of = None
        if plan.segment is not None:
            kept_column, segment_of = KeptColumn.of(plan.table.names[plan.segment].strip(), loaded.segments)
        wait_for_text_order = workers.beside(lambda: catalogue.entries_in_text_order)
        events = trail_maker.sort(loaded.store, catalogue, workers, segment_of)
        wait_for_text_order()
        trail_maker.check(events)
        for note in notes_on_items(sources, catalogue) + trail_maker.notes(events):
            description["notes"].append(note)
            notes.info(note)
        settings = recorded_settings(sources, options, rules)
        if events.were_shuffled:
            settings["seed"] = seed
        counts = loaded.counts * catalogue.usable
        skipped = loaded.skipped + Counter(catalogue.skipped(loaded.counts))
        contents = LogContents(
            trails=events.trails,
            counts=counts - events.duplicates,
            rows=loaded.rows,
            skipped=skipped + Counter(duplicate=events.duplicates.sum()),
            catalogue=catalogue,
            spill_folder=spill_folder,
            workers=workers.local(),
            clock=plan.clock,
            window=Selection(rules.since, rules.until),
            gap=trail_maker.gap,
            tie_order=events.tie_order if trail_maker.orders_by_time else None,
            were_shuffled=events.were_shuffled,
            kept_column=kept_column,
            min_views=options.min_views or 1,
            max_events=options.max_events,
            inputs=local_paths(files),
            description=description,
            settings=settings,
        )
        log = Log(contents, workers)
        if isinstance(claims, Claims):
            contents.fixed_categories = log.item_categories
        elif events.duplicates_differ:  # An event may have a row for each of its categories.
            item_of, ids, _ = catalogue.ranked(contents.counts, 1)
            contents.fixed_categories = catalogue.categories(counts, item_of, ids)
        _check(log, catalogue)
        if options.category is None and plan.layout == TABLE and plan.category is not None:
            _check_guessed_categories(log, plan.table.names[plan.category])
    except BaseException:
        spill_folder.close()
        raise
    return log


def categories_for(sources: Sources, options: ReadOptions) -> Any:
    """The category files, or the frame or mapping that was given, or None."""
    if options.categories is None:
        return sources.category_files or None
    if options.derived_categories:
        return None
    is_path = isinstance(options.categories, str | os.PathLike | list | tuple)
    return files_of(options.categories, options.encoding) if is_path else options.categories


def exclusions(options: ReadOptions) -> tuple[pa.Array, list[File]]:
    """The ids to leave out, and the files that hold some of them."""
    files = [] if options.exclude_file is None else files_of(options.exclude_file, options.encoding)
    return pa.concat_arrays([as_text(list(options.exclude)), *map(read_ids, files)]), files


def _load_views(sources: Sources, rules: RowRules, workers: Workers, spill_folder: SpillFolder) -> Loaded:
    """Load the log, and start again if its first rows misled about the kinds of event in it."""
    while True:
        try:
            return load(sources.plans, rules, workers, spill_folder)
        except BetterKind:
            if any(isinstance(plan.table.file, Pipe) for plan in sources.plans):
                raise
            rank = next(plan.views.rank for plan in sources.plans if plan.views)
            sources.plans = with_views(sources.plans, rank - 1)


def _category_column(sources: Sources, loaded: Loaded) -> CategoryColumn | None:
    for plan in sources.plans:
        if plan.category is not None:
            name = plan.table.names[plan.category]
            return CategoryColumn(loaded.categories, name, plan.layout.category_pattern)
    return None


def _check(log: Log, catalogue: Catalogue) -> None:
    """Refuse a log that is of no use, and say what was left out of one that is."""
    if not log.events:
        why = (
            f"all {log.rows:,} rows are skipped ({skipped_in_words(log.skipped)})"
            if log.rows
            else "it has no rows"
        )
        raise ItemgraphError(f"The log has no events: {why}.")
    claims = catalogue.claims
    kept = log.item_categories
    # The log's own items come first among those with categories.
    if isinstance(claims, Claims) and kept is not None and not _starts_with_one_of(kept, log):
        raise ItemgraphError(
            f"The categories match none of the log's items. They are for {_examples(claims.items.unique())}; "
            f"the log has {_examples(log.ids)}."
        )
    if len(catalogue.absent):
        log.description["notes"].append(f"To be excluded, but not in the log: {_examples(catalogue.absent)}.")
        notes.info(log.description["notes"][-1])
    if log.skipped:
        notes.info(
            f"Skipped {log.rows - log.events:,} of {log.rows:,} rows ({skipped_in_words(log.skipped)})."
        )


def _starts_with_one_of(categories: pd.DataFrame, log: Log) -> bool:
    return bool(is_among(as_text(log.ids), categories["item"][:1].tolist()).any())


def _check_guessed_categories(log: Log, column: str) -> None:
    if (kept := log.item_categories) is not None:
        remedy = f"Name the right column with {named('category')}, or '' for none."
        items = as_text(kept["item"])
        check_categories_are_shared(items, as_text(kept["category"]), f"the column {column!r}", remedy)


def _examples(ids: Any) -> str:
    return ", ".join(map(quoted_cell, as_text(ids[:3]).to_pylist())) + (" and more" if len(ids) > 3 else "")
