"""The checks on a log's meaning. Each stops where a log has two readings, and names what settles it."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError, Question, named
from itemgraph.common.words import first_few
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.ids import as_text, distinct, holds_any_byte, is_text, locate, matches
from itemgraph.logs.privacy import quoted_cell
from itemgraph.logs.store.sorting import TransitionCounts
from itemgraph.logs.urls import UrlRules, undecided_names

URL_PARAMETER_SHARE = 0.01
FALSE_HUB_VIEWS = 10
MOST_PARAMETERS = 12
# Only these are held up as an example to keep, since a message's example gets pasted.
_PAGE_PARAMETER = r"(?i)id|p|sku|title|(page|item|product|article|post|topic|thread|story|pk)(_?id)?"
OWN_CATEGORY_SHARE = 0.9
ROUNDED_SHARE = 0.01
ENOUGH_ITEMS = 20
ENOUGH_VIEWS = 100
MOST_TIED_SHARE = 0.5
# A giant makes this share of all transitions, this many times the 99th percentile of users, and this many.
# With less, the keenest reader of an honest log with a heavy tail would often pass for one.
GIANT_SHARE = 0.05
GIANT_FACTOR = 40
GIANT_TRANSITIONS = 100
# A front page is among so many of the most viewed, and has so many pages in its folder.
FRONT_PAGES_AMONG = 100
PAGES_OF_A_SECTION = 10
MOST_SEGMENTS = 100_000
# From 2 to the power of these on, a float of so many bits cannot hold every whole number.
EXACT_BITS = {16: 11, 32: 24, 64: 53}

_HOME_PAGE = r"/|(?i:https?://)[^/?#]+/?"
_TOP_FOLDER = r"(?:(?i:https?://)[^/?#]+)?/[^/?#]+"
_SPREADSHEET_NUMBER = r"^\s*-?\d[.,]\d{1,5}E\+[12]\d\s*$"
_FLOAT_AS_TEXT = r"^-?(\d(\.\d+)?[eE]\+\d\d|\d{16,}\.0)$"


def notes_on_urls(urls: UrlRules, redacted: pa.Array, pages: pa.Array, events: np.ndarray) -> list[str]:
    """Given each entry's id as it was read, its page, and its events."""
    notes = []
    undecided = urls.are_undecided(redacted) & (events > 0)
    if undecided.any():
        names = first_few(undecided_names(redacted.filter(undecided), events[undecided]), MOST_PARAMETERS)
        dropped = events[undecided].sum()
        notes.append(f"URL parameters dropped from {dropped:,.0f} of {events.sum():,.0f} events: {names}.")
    if unused := urls.unused_params(pages):
        notes.append(f"Named in --url-params, but in no URL: {first_few(unused)}.")
    page, ids = distinct(pages)
    notes += _note_on_anchors(redacted.filter(events > 0), page[events > 0])
    views = np.bincount(page, events)
    if views.sum() >= ENOUGH_VIEWS:
        notes += _note_on_home_page(ids, views) + _note_on_front_pages(ids, views)
    return notes


def question_on_url_parameters(
    urls: UrlRules, redacted: pa.Array, pages: pa.Array, events: np.ndarray
) -> Question | None:
    """Ask where parameters that may name the page are common, in the log or on one page."""
    undecided = urls.are_undecided(redacted) & (events > 0)
    if not undecided.any():
        return None
    with_parameters = events * undecided
    which = f"{with_parameters.sum() / events.sum():.0%} of the events"
    if with_parameters.sum() < URL_PARAMETER_SHARE * events.sum():
        # A page that is seldom viewed without parameters may be many pages, merged into a false hub.
        page, ids = distinct(pages)
        merged_views = np.bincount(page, with_parameters)
        merged_views[2 * merged_views <= np.bincount(page, events)] = 0
        if merged_views.max() < FALSE_HUB_VIEWS:
            return None
        undecided &= (merged_views >= FALSE_HUB_VIEWS)[page]
        which = f"Most views of {quoted_cell(ids[merged_views.argmax()])}"
    names = undecided_names(redacted.filter(undecided), events[undecided])
    likely = ",".join(name for name in names if re.fullmatch(_PAGE_PARAMETER, name))
    example = f", as in {named('url_params', likely)}" if likely else f" with {named('url_params')}"
    return Question(
        f"{which} have URL parameters that may name the page or a person: "
        f"{first_few(names, MOST_PARAMETERS)}. Keep those that name the page{example}, "
        f"or drop them all with {named('url_params', 'none')}.",
        [("url_params", likely or "none")],
    )


def _note_on_anchors(redacted: pa.Array, page: np.ndarray) -> list[str]:
    """Some sites name a page by its anchor, as in /shop#product-1."""
    if not holds_any_byte(redacted, b"#"):
        return []
    anchors = pc.extract_regex(redacted, "#(?P<anchor>[^/!].*)").flatten()[0].fill_null("")
    anchor, known = distinct(anchors)
    spellings = np.bincount(np.unique(page.astype(np.int64) * len(known) + anchor) // len(known))
    merged = spellings[spellings > 1]
    if not len(merged):
        return []
    return [
        f"Dropping anchors (#...) merged {merged.sum():,} spellings into {len(merged):,} of the pages. "
        "If the anchors name pages, --raw-urls keeps them."
    ]


def _note_on_home_page(ids: pa.Array, views: np.ndarray) -> list[str]:
    """The home page is a page like any other, but few sites would recommend it."""
    most_viewed = ids[views.argmax()].as_py()
    if not re.fullmatch(_HOME_PAGE, most_viewed):
        return []
    return [
        f"The home page has {views.max() / views.sum():.0%} of the views, and is an easy hit for any list. "
        f"If yours never show it, give --exclude {most_viewed}"
    ]


def _note_on_front_pages(ids: pa.Array, views: np.ndarray) -> list[str]:
    """Nor would they recommend /sport/, which heads the pages in its folder."""
    fronts = np.argsort(-views, kind="stable")[:FRONT_PAGES_AMONG]
    fronts = fronts[matches(ids.take(fronts), f"^{_TOP_FOLDER}/?$") & (views[fronts] > 0)]
    if not len(fronts):
        return []
    folders = pc.replace_substring_regex(ids, f"(?s)^({_TOP_FOLDER}/).+", r"\1")
    front_folders = pc.replace_substring_regex(ids.take(fronts), "([^/])$", r"\1/")
    front_of = locate(front_folders, folders)
    pages_under = np.bincount(front_of[front_of >= 0], minlength=len(fronts))
    fronts = fronts[pages_under > PAGES_OF_A_SECTION]
    if not len(fronts):
        return []
    return [
        f"The front pages of sections have {views[fronts].sum() / views.sum():.0%} of the views: "
        f"{first_few(ids.take(fronts).to_pylist())}. If your lists never show them, give each to --exclude."
    ]


def check_not_rounded(table: InputTable, column: int, cells: pa.Array) -> None:
    """A spreadsheet saves a long number as 1.23457E+13, which would merge users, items and moments."""
    if not (is_text(cells) and holds_any_byte(cells, b"+")):
        return
    if matches(cells, _SPREADSHEET_NUMBER).mean() >= ROUNDED_SHARE:
        raise ItemgraphError(
            f"In {table.name}, a spreadsheet has rounded the column {table.names[column]!r} to values "
            "like 1.23457E+13. Export it again, with that column as text."
        )


def check_float_ids(table: InputTable, column: int, ids: pa.Array) -> None:
    """Long ids that have passed through a float have lost their last digits, so that many became one."""
    if is_text(ids) and holds_any_byte(ids, b".+"):
        check_not_rounded(table, column, ids)
        ids = _floats_among(ids)
    if not pa.types.is_floating(ids.type):
        return
    bits = EXACT_BITS[ids.type.bit_width]
    if (np.abs(ids.to_numpy(zero_copy_only=False)) >= 2**bits).any():
        raise ItemgraphError(
            f"In {table.name}, the column {table.names[column]!r} holds ids as floats past 2^{bits}, which "
            "have lost their last digits. One blank cell makes pandas do this. Load the original again, "
            "with that column as text."
        )


def question_on_equal_times(counts: TransitionCounts) -> Question | None:
    """Rows in time order may still list a basket or a day's views in any order."""
    if counts.tied <= MOST_TIED_SHARE * counts.transitions:
        return None
    return Question(
        f"{counts.tied / counts.transitions:.0%} of the transitions are between events with the same time. "
        f"For baskets, invoices or whole days, give {named('equal_times', 'shuffle')}. If the rows are in "
        f"the order of the clicks, give {named('equal_times', 'order')}.",
        [("equal_times", "shuffle")],
    )


def question_on_busiest_user(counts: TransitionCounts) -> Question | None:
    """A robot, or a placeholder that chains strangers together, would outweigh the readers."""
    transitions, events = counts.busiest
    if not transitions or transitions < GIANT_SHARE * counts.transitions:
        return None
    usual = counts.quantile(0.99)
    least_giant = max(GIANT_FACTOR * usual, GIANT_TRANSITIONS)
    if transitions < least_giant:
        return None
    return Question(
        f"One user makes {transitions / counts.transitions:.0%} of the transitions, in {events:,} "
        f"events, while 99% of users make at most {usual:,}. That is a robot, or a placeholder id such "
        f"as 0. Leave such users out, as with {named('max_events', least_giant // 2)}, or keep "
        f"them with a limit of {events:,} or more.",
        [("max_events", least_giant // 2)],
    )


def check_segment_count(column: str, values: int) -> None:
    if values > MOST_SEGMENTS:
        raise ItemgraphError(
            f"The column {column!r} has over {MOST_SEGMENTS:,} values, so it names people or things rather "
            f"than groups. Give {named('by')} a column such as a country or a kind of device."
        )


def names_people(column: str) -> ItemgraphError:
    return ItemgraphError(
        f"The column {column!r} names people, and no report may. Give {named('by')} a column whose values "
        "many people share, such as a country or a kind of device."
    )


def question_on_categories(categories: pd.DataFrame, column: str) -> Question | None:
    fault = unshared_categories(as_text(categories["item"]), as_text(categories["category"]))
    if not fault:
        return None
    remedy = f"Name the right column with {named('category')}, or '' for none, or this one to keep it."
    return Question(f"In the column {column!r}, {fault}. {remedy}", [("category", column)])


def unshared_categories(items: pa.Array, categories: pa.Array) -> str:
    """Where nearly every item has a category to itself, words that say so."""
    category, labels = distinct(categories)
    # A quick way out: most tables have more items in their first rows than they have categories.
    if len(labels) < OWN_CATEGORY_SHARE * len(items[: 100 * len(labels)].unique()):
        return ""
    item, item_ids = distinct(items)
    holder = np.zeros(len(labels), item.dtype)
    holder[category] = item
    is_shared = np.bincount(category, holder[category] != item) > 0
    alone = len(item_ids) - len(np.unique(item[is_shared[category]]))
    if len(item_ids) < ENOUGH_ITEMS or alone < OWN_CATEGORY_SHARE * len(item_ids):
        return ""
    return f"{alone:,} of {len(item_ids):,} items have a category of their own, so these may be titles or ids"


def _floats_among(text: pa.Array) -> pa.Array:
    """The ids that are written as a program writes a large float."""
    if not holds_any_byte(text, b"+"):
        text = text.filter(pc.ends_with(text, ".0"))
    return text.filter(matches(text, _FLOAT_AS_TEXT)).cast(pa.float64())
