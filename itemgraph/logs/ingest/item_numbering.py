"""From entries, which are items as rows wrote them, to the log's numbered items and their categories."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import Question
from itemgraph.common.workers import Workers
from itemgraph.logs.checks import notes_on_urls, question_on_url_parameters
from itemgraph.logs.ids import (
    NO_ITEM,
    as_index,
    as_text,
    distinct,
    fit_wildcards,
    is_among,
    is_text,
    locate,
    plain_spelling,
    trimmed,
)
from itemgraph.logs.ingest.viewers import Viewers
from itemgraph.logs.privacy import examples
from itemgraph.logs.side_tables.categories import CategoryRows, kept_categories, rows_of_cells
from itemgraph.logs.urls import UrlRules

SLICE_IDS = 2**13

_ON_PERSONAL_PAGES = (
    "Pages that hold an email, a key or their only viewer's id are one person's own, and are left out. "
    "--raw-urls keeps them."
)


@dataclass(frozen=True)
class CategoryColumn:
    """Each entry's own category, the column's name, and the layout's pattern for a category."""

    categories: pa.Array
    name: str
    pattern: str


@dataclass(frozen=True)
class Exclusions:
    """Items to leave out: by their ids, and by patterns in which `*` stands for any text."""

    ids: pa.Array
    patterns: pa.Array

    def among(self, text: pa.Array, urls: UrlRules) -> tuple[np.ndarray, list[str]]:
        """Which of these ids are excluded, and a note on any exclusion that fits none."""
        is_excluded = np.zeros(len(text), np.bool_)
        absent = []
        if len(self.ids):
            ids = urls.respelled(self.ids, text)
            found = locate(text, ids)
            is_excluded |= is_among(text, text.take(found[found >= 0]))
            absent += ids.filter(found < 0).to_pylist()
        if len(self.patterns):
            pages = plain_spelling(urls.pages(text))
            patterns = urls.respelled(self.patterns, text)
            for pattern, key in zip(
                patterns.to_pylist(), plain_spelling(urls.pages(patterns)).to_pylist(), strict=True
            ):
                fits = fit_wildcards(pages, [key]) | fit_wildcards(text, [pattern])
                is_excluded |= fits
                absent += [] if fits.any() else [pattern]
        notes = [f"To be excluded, but not among the items: {examples(absent)}."] if absent else []
        return is_excluded, notes


class ItemIndex:
    """The items of a whole log. Entries that spell one id, or one page, are one item.

    Attributes:
        ids: each entry's id, in the one spelling by which its item is shown.
        item: for each entry, a number that the entries of its item share.
        usable: which entries are views of an item that is not excluded.
        has_urls: whether the rules for URLs apply to any item.
        notes, questions: on what was dropped from URLs, and on what was to be excluded.
        category_rows: where categories come from.
    """

    def __init__(
        self,
        items: pa.Array,
        counts: np.ndarray,
        urls: UrlRules,
        excluded: Exclusions,
        category_rows: CategoryRows | CategoryColumn | None = None,
        viewers: Viewers | None = None,
    ) -> None:
        """`items` and `counts` are each entry's id, as `urls.redacted` left it, and its events.

        Without `viewers`, every page with an email or a key in it is taken for one person's.
        """
        threads = viewers.workers.local().threads if viewers else 1
        written = trimmed(items)
        short = _in_slices(urls.shortened, written, threads)
        is_url = urls.are_urls(written)
        self.has_urls = bool(is_url.any())

        keys = plain_spelling(_in_slices(urls.pages, short, threads))
        is_plain = short.equals(written) and keys.equals(as_text(items))
        if is_plain and not isinstance(category_rows, CategoryColumn):
            # Then each entry is an item of its own.
            self.item = np.arange(len(items))
            shown = self.item
        else:
            self.item = distinct(keys)[0]
            shown = _shown_entries(self.item, short, counts * is_url)[self.item]
        self._text = short.take(shown)
        is_personal = np.zeros(len(items), np.bool_)
        if self.has_urls:
            masked = _in_slices(urls.masked, self._text, threads)
            is_personal = pc.not_equal(masked, self._text).to_numpy(zero_copy_only=False)
            if viewers:
                is_personal = viewers.personal(pc.if_else(is_url, keys, "/"), self.item, is_personal)
            self._text = pc.if_else(is_personal, masked, self._text)
        self.ids = self._text if is_text(items) else items.take(shown)

        is_excluded, self.notes = excluded.among(self._text, urls)
        self._skipped = _skipped_entries(self._text, counts, urls, is_personal, is_excluded)
        self.usable = ~np.any(list(self._skipped.values()), axis=0)
        self.questions: list[Question] = []
        if self.has_urls:
            events = counts * self.usable
            if question := question_on_url_parameters(urls, written, self._text, events):
                self.questions.append(question)
            if counts[self._skipped["personal_page"]].any():
                self.notes.append(_ON_PERSONAL_PAGES)
            self.notes += notes_on_urls(urls, written, self._text, events)
        if isinstance(category_rows, CategoryRows):
            category_rows = replace(category_rows, items=urls.respelled(category_rows.items, self._text))
        self.category_rows = category_rows

    def skipped(self, counts: np.ndarray) -> dict[str, int]:
        """The events of the entries that are not usable, by reason."""
        return {reason: int(counts[entries].sum()) for reason, entries in self._skipped.items()}

    def ranked(self, counts: np.ndarray, min_views: int) -> tuple[np.ndarray, pd.Index, np.ndarray]:
        """Each entry's item number (or -1), and the items' ids and views, given each entry's events."""
        views = np.bincount(self.item, counts, len(counts)).astype(np.int64)
        entry_of = self.entries_in_text_order
        entry_of = entry_of[views[self.item[entry_of]] >= max(min_views, 1)]
        entry_of = entry_of[np.argsort(-views[self.item[entry_of]], kind="stable")]
        kept = self.item[entry_of]
        number = np.full(len(counts), -1, np.int32)
        number[kept] = np.arange(len(kept))
        item_of = np.where(self.usable, number[self.item], -1)
        return item_of, as_index(self.ids.take(entry_of)), views[kept]

    @cached_property
    def entries_in_text_order(self) -> np.ndarray:
        """An entry of each item. Sorting text is slow, so all views of the log share this."""
        entries = np.unique(self.item, return_index=True)[1]
        return entries[pc.sort_indices(self._text.take(entries)).to_numpy()]

    @cached_property
    def categories_vary(self) -> bool:
        if not isinstance(self.category_rows, CategoryColumn):
            return False
        entries = pa.table({"item": self.item, "category": self.category_rows.categories}).filter(self.usable)
        pairs = entries.group_by(["item", "category"]).aggregate([])
        return len(pairs) > pc.count_distinct(entries["item"]).as_py()

    def categories(self, counts: np.ndarray, item_of: np.ndarray, ids: pd.Index) -> pd.DataFrame | None:
        """`item` and `category`, given each entry's events and what `ranked` made of them."""
        if self.category_rows is None:
            return None
        if isinstance(self.category_rows, CategoryRows):
            return kept_categories(self.category_rows, ids)
        entries = np.flatnonzero((counts > 0) & (item_of >= 0))
        items = as_text(ids).take(item_of[entries])
        cells = self.category_rows.categories.take(entries)
        category_rows = rows_of_cells(
            items, cells, counts[entries], self.category_rows.name, self.category_rows.pattern
        )
        return kept_categories(category_rows, ids) if len(category_rows.items) else None


def order_by_views(views: np.ndarray, text: pa.Array) -> np.ndarray:
    """The order of falling views, and then of the ids' code points."""
    table = pa.table({"views": views, "text": text})
    order = pc.sort_indices(table, [("views", "descending"), ("text", "ascending")])
    return order.to_numpy().astype(np.int64)


def _in_slices(function: Callable[[pa.Array], pa.Array], ids: pa.Array, threads: int) -> pa.Array:
    """`function(ids)` on several threads, since the rules for URLs take some microseconds an id."""
    if len(ids) <= SLICE_IDS:
        return function(ids)
    slices = (ids[start : start + SLICE_IDS] for start in range(0, len(ids), SLICE_IDS))
    return pa.concat_arrays(list(Workers(threads, 0).map(function, slices)))


def _skipped_entries(
    text: pa.Array, counts: np.ndarray, urls: UrlRules, is_personal: np.ndarray, is_excluded: np.ndarray
) -> dict[str, np.ndarray]:
    """Which entries are left out for each reason. No entry has two."""
    missing = is_among(text, NO_ITEM)
    assets = urls.are_assets(text, counts)
    if (assets | missing | (counts == 0)).all():  # Then the log is about them.
        assets[:] = False
    personal = is_personal & ~assets
    unwanted = is_excluded & ~(missing | assets | personal)
    return {"not_a_view": assets, "no_item": missing, "personal_page": personal, "excluded_item": unwanted}


def _shown_entries(item: np.ndarray, text: pa.Array, views: np.ndarray) -> np.ndarray:
    """For each item, an entry with its spelling of most `views`, and among those with the shortest."""
    spelling = distinct(text)[0]
    columns = {
        "item": item,
        "fewer_views": -np.bincount(spelling, views)[spelling],
        "length": pc.binary_length(text),
        "text": text,
    }
    order = pc.sort_indices(pa.table(columns), [(name, "ascending") for name in columns]).to_numpy()
    return order[np.flatnonzero(np.diff(item[order], prepend=-1))]
