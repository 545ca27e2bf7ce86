"""Read a log, from any source, once; or stop once, with every question that it leaves open."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.common.options import RunOptions, SeedOptions, as_flag, plain_paths, takes
from itemgraph.common.progress import notes
from itemgraph.common.workers import Workers, local_workers, start_workers
from itemgraph.logs.checks import question_on_categories
from itemgraph.logs.description import (
    describe,
    large_losses,
    notes_on_rows,
    recorded_settings,
    skipped_in_words,
    summary,
)
from itemgraph.logs.formats.files import HEAD_BYTES, REPLAY_BYTES, File, Pipe, local_paths
from itemgraph.logs.formats.paths import as_list
from itemgraph.logs.ids import as_text, is_among, matches
from itemgraph.logs.ingest.events import RowRules
from itemgraph.logs.ingest.item_numbering import CategoryColumn, Exclusions, ItemIndex
from itemgraph.logs.ingest.single_pass import Loaded, load
from itemgraph.logs.ingest.trail_making import TrailMaker
from itemgraph.logs.ingest.viewers import Viewers
from itemgraph.logs.log import Log, LogContents
from itemgraph.logs.options import GRAPH_FORMATS, ReadOptions
from itemgraph.logs.privacy import examples
from itemgraph.logs.schema.filters import BetterKind
from itemgraph.logs.schema.layouts import TABLE
from itemgraph.logs.schema.planning import with_views
from itemgraph.logs.schema.sources import Input, find_sources, inputs_of
from itemgraph.logs.side_tables.categories import CategoryRows, read_categories
from itemgraph.logs.side_tables.tables import files_of, read_ids
from itemgraph.logs.store.buckets import SpillFolder
from itemgraph.logs.store.selection import KeptColumn, Selection
from itemgraph.logs.store.sorting import SortedEvents
from itemgraph.logs.store.trails import Trails
from itemgraph.logs.urls import ROBOTS_TXT

# Once there is a question, so much of the log is read to find the others.
SEARCHED_BYTES = 2**27

EVENTS_SHOWN = 10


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
    inputs = inputs_of(source, options)
    try:
        reader = LogReader(inputs, options, workers, seed, by)
        reader.settings["sources"] = plain_paths(as_list(source))
        notes.info(summary(reader.description))
        for note in reader.notes:
            notes.info(note)
        said = len(reader.notes)
        # Small inputs come first, so that a fault in them shows before the long read.
        log = reader.read(reader.given_categories())
    except Question as question:
        raise with_further_questions(question, inputs, options, workers, seed) from None
    for note in reader.notes[said:]:
        notes.info(note)
    if log.skipped:
        notes.info(
            f"Skipped {log.rows - log.events:,} of {log.rows:,} rows ({skipped_in_words(log.skipped)})."
        )
    for loss in reader.description["losses"]:
        notes.info(f"Warning: {loss['sentence']}")
    return log


def with_further_questions(
    first: Question, inputs: list[Input], options: ReadOptions, workers: Workers, seed: int
) -> Question:
    """Take each question's likeliest answer and read on, so that the user need stop only once."""
    questions = [first]
    is_piped = any(isinstance(one, Pipe) for one in inputs)
    while True:
        options = options.with_choices(questions[-1].choices)
        try:
            reader = LogReader(inputs, options, workers.local(), seed)
            reader.read(most_bytes=REPLAY_BYTES // 4 if is_piped else SEARCHED_BYTES).close()
        except Question as question:
            if all(question.choices != asked.choices for asked in questions):
                questions.append(question)
                continue
        except ItemgraphError:  # It may come of a wrong guess. If not, the next run names it.
            pass
        return Question.all_of(questions)


class LogReader:
    """Making one chooses the files and their columns, which is quick. `read` does the rest.

    Attributes:
        description: the `layout`, `files`, `columns` and `notes`, and after `read` the `losses`.
        settings: the options that repeat this reading.
    """

    def __init__(
        self, inputs: list[Input], options: ReadOptions, workers: Workers, seed: int, by: str | None = None
    ) -> None:
        sources = find_sources(inputs, options, by)
        self.plans = sources.plans
        self.notes = sources.notes
        self._options = options
        self._workers = workers
        self._rules = RowRules.of(options, self.plans[0], seed)
        self._trail_maker = TrailMaker(self.plans, options, seed)
        self._category_source = (
            categories_given(options) if options.categories is not None else sources.category_files or None
        )
        self.description: dict[str, Any] = describe(self.plans, self._category_source) | {"notes": self.notes}
        if options.derived_categories:
            self.description["categories_from"] = options.derived_categories
        self.settings = recorded_settings(self.plans, options, self._rules)

    def given_categories(self) -> CategoryRows | None:
        if self._category_source is None:
            return None
        plan = self.plans[0]
        rows = read_categories(self._category_source, self._options.encoding, plan.table.names[plan.item])
        self._workers.tidy()
        return rows

    def read(self, categories: CategoryRows | None = None, most_bytes: int | None = None) -> Log:
        """The log or, given `most_bytes`, its start. That raises no question that the rest might settle."""
        spill_folder = SpillFolder(self._workers.temp_dir)
        try:
            return self._read(categories, most_bytes, spill_folder)
        except BaseException:
            spill_folder.close()
            raise

    def _read(
        self, categories: CategoryRows | None, most_bytes: int | None, spill_folder: SpillFolder
    ) -> Log:
        options = self._options
        workers = self._workers
        excluded, exclude_files = exclusions(options)
        loaded = self._load(spill_folder, most_bytes)
        plan = self.plans[0]
        viewers = Viewers(loaded.store, loaded.first_viewers, workers)
        skipped = loaded.tally.skipped.copy()
        is_robots_txt = self._requests_for_robots_txt(loaded)
        counts = loaded.counts
        if is_robots_txt is not None:
            of_robots = viewers.events_of_robots(is_robots_txt)
            skipped.update(not_a_view=of_robots[is_robots_txt].sum(), robot=of_robots[~is_robots_txt].sum())
            counts = counts - of_robots
        categories_from = categories or self._category_column(loaded)
        index = ItemIndex(loaded.items, counts, self._rules.urls, excluded, categories_from, viewers)
        skipped.update(index.skipped(counts))
        counts = counts * index.usable

        kept_column = segment_of = None
        if plan.segment is not None:
            kept_column, segment_of = KeptColumn.of(plan.table.names[plan.segment].strip(), loaded.segments)
        wait_for_text_order = workers.beside(lambda: index.entries_in_text_order)
        events = self._trail_maker.sort(loaded.store, index, workers, segment_of, is_robots_txt)
        wait_for_text_order()
        skipped.update(duplicate=events.duplicates.sum())
        if events.were_shuffled:
            self.settings["seed"] = self._rules.seed
        files = [file for plan in self.plans for file in plan.table.files] + exclude_files
        files += self._category_source if isinstance(self._category_source, list) else []
        contents = LogContents(
            trails=events.trails,
            counts=counts - events.duplicates,
            rows=loaded.tally.rows,
            skipped=+skipped,
            index=index,
            spill_folder=spill_folder,
            workers=workers.local(),
            clock=plan.clock,
            window=Selection(self._rules.since, self._rules.until),
            gap=self._trail_maker.gap,
            tie_order=events.tie_order if self._trail_maker.orders_by_time else None,
            were_shuffled=events.were_shuffled,
            kept_column=kept_column,
            min_views=options.min_views or 1,
            max_events=options.max_events,
            inputs=local_paths(files),
            description=self.description,
            settings=self.settings,
        )
        log = Log(contents, workers)
        if categories is not None:
            contents.fixed_categories = log.item_categories
        elif events.duplicates_differ:  # An event may have a row for each of its categories.
            item_of, ids, _ = index.ranked(contents.counts, 1)
            contents.fixed_categories = index.categories(counts, item_of, ids)

        self._ask(index.questions, self._questions_on_counts(log, loaded, events), loaded.is_whole)
        if most_bytes is None:
            _refuse_if_useless(log, index)
        self.notes += notes_on_rows(self.plans, loaded.tally) + index.notes + self._trail_maker.notes(events)
        self.description["losses"] = large_losses(plan, loaded.tally, log.skipped)
        if index.has_urls:
            self.description |= self._rules.urls.record()
        return log

    def _load(self, spill_folder: SpillFolder, most_bytes: int | None) -> Loaded:
        """Load the rows, and start again if the first ones misled about the kinds of event among them."""
        while True:
            try:
                return load(self.plans, self._rules, self._workers, spill_folder, most_bytes)
            except BetterKind:
                if any(isinstance(plan.table.file, Pipe) for plan in self.plans):
                    raise
                rank = next(plan.views.rank for plan in self.plans if plan.views)
                self.plans = with_views(self.plans, rank - 1)

    def _requests_for_robots_txt(self, loaded: Loaded) -> np.ndarray | None:
        """Which entries those are, if any were kept."""
        if not any(plan.finds_robots_by_their_requests for plan in self.plans):
            return None
        is_robots_txt = matches(as_text(loaded.items), ROBOTS_TXT)
        return is_robots_txt if is_robots_txt.any() else None

    def _category_column(self, loaded: Loaded) -> CategoryColumn | None:
        for plan in self.plans:
            if plan.category is not None:
                name = plan.table.names[plan.category]
                return CategoryColumn(loaded.categories, name, plan.layout.category_pattern)
        return None

    def _questions_on_counts(self, log: Log, loaded: Loaded, events: SortedEvents) -> list[Question]:
        plan = self.plans[0]
        if plan.views and (on_views := plan.views.question_on_counts(plan.table, loaded.tally.view_words)):
            return [on_views]  # The others are about the rows that its answer keeps.
        questions = self._trail_maker.questions(events)
        is_guessed = self._options.category is None and plan.layout.name == TABLE.name
        if is_guessed and plan.category is not None and log.item_categories is not None:
            questions.append(question_on_categories(log.item_categories, plan.table.names[plan.category]))
        return [question for question in questions if question]

    def _ask(self, on_urls: list[Question], on_counts: list[Question], is_whole: bool) -> None:
        """The first rows may be one user's, or those of a few seconds, so what they count settles nothing."""
        if questions := on_urls + (on_counts if is_whole else []):
            raise Question.all_of(questions)
        for question in on_counts:
            said = ItemgraphError(question.question).spelled(as_flag)
            self.notes.append(f"A run stops if the whole log is like these rows: {said}")


def categories_given(options: ReadOptions) -> Any:
    """The category files, or the frame or mapping that was given, or None."""
    if options.categories is None or options.derived_categories:
        return None
    is_path = isinstance(options.categories, str | os.PathLike | list | tuple)
    return files_of(options.categories, options.encoding) if is_path else options.categories


def exclusions(options: ReadOptions) -> tuple[Exclusions, list[File]]:
    """The items to leave out, and the files that hold some of them."""
    files = [] if options.exclude_file is None else files_of(options.exclude_file, options.encoding)
    typed = as_text(list(options.exclude))
    is_pattern = matches(typed, r"\*")
    ids = pa.concat_arrays([typed.filter(~is_pattern), *map(read_ids, files)])
    return Exclusions(ids, typed.filter(is_pattern)), files


def _refuse_if_useless(log: Log, index: ItemIndex) -> None:
    if not log.events:
        why = f"all {log.rows:,} rows are skipped ({skipped_in_words(log.skipped)})"
        raise ItemgraphError(f"The log has no events: {why if log.rows else 'it has no rows'}.")
    category_rows = index.category_rows
    kept = log.item_categories if isinstance(category_rows, CategoryRows) else None
    # The log's own items come first among those with categories.
    if kept is not None and not is_among(as_text(log.ids), kept["item"][:1].tolist()).any():
        raise ItemgraphError(
            f"The categories match none of the log's items. They are for "
            f"{examples(as_text(kept['item']).unique())}; the log has {examples(log.ids)}."
        )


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
