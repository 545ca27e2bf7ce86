"""What only the whole log can say: who fetched robots.txt, and how many people viewed a page."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.progress import stage
from itemgraph.common.workers import Workers
from itemgraph.logs.ids import distinct, matches
from itemgraph.logs.ingest.hashing import hashes_of
from itemgraph.logs.store.buckets import Part, Store
from itemgraph.logs.store.time_order import are_by_robots

# One person may open a link on a few devices, and their mail service opens it too.
VIEWERS_OF_A_PUBLIC_PAGE = 5
# A short number in a path may be its viewer's by chance. It counts if so many pages of its folder are alike.
OWN_PAGES_OF_A_FOLDER = 3
OWN_SHARE_OF_A_FOLDER = 0.1

_SHORT_NUMBER = r"^\d{1,6}$"


@dataclass(frozen=True)
class Viewers:
    """A log's events, and for each entry the hash of the user who was first met with it."""

    events: Store
    first: np.ndarray
    workers: Workers

    def events_of_robots(self, is_robots_txt: np.ndarray) -> np.ndarray:
        """Each entry's events by the users who fetched robots.txt."""
        counts = np.zeros(len(is_robots_txt), np.int64)
        with stage("Finding robots", len(self.events), "events") as advance:
            for entries in self.events.map(_entries_of_robots, self.workers, advance, is_robots_txt):
                np.add.at(counts, entries, 1)
        return counts

    def personal(self, pages: pa.Array, item: np.ndarray, has_secret: np.ndarray) -> np.ndarray:
        """Which entries are one person's own page. `pages` and `item` are each entry's URL and its number.

        Those hold an email or a key and have few viewers, or they hold the id of their only viewer.
        """
        entries, ids = _with_first_viewers_id(pages, self.first)
        is_suspect = np.zeros(len(item), np.bool_)
        is_suspect[item[has_secret]] = True
        is_secret = is_suspect[item]
        is_suspect[item[entries]] = True
        if not is_suspect.any():
            return is_secret
        viewers = np.zeros(len(item), np.int64)
        with stage("Counting viewers", len(self.events), "events") as advance:
            for items in self.events.map(_items_by_viewer, self.workers, advance, item, is_suspect[item]):
                np.add.at(viewers, items, 1)
        is_alone = viewers[item[entries]] == 1
        is_own = np.zeros(len(item), np.bool_)
        is_own[item[_beyond_chance(pages, entries[is_alone], ids.filter(is_alone))]] = True
        return is_own[item] | (is_secret & (viewers[item] < VIEWERS_OF_A_PUBLIC_PAGE))


def _with_first_viewers_id(pages: pa.Array, first: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """The entries that have their first viewer's id as a segment or a parameter's value; and that id."""
    for mark in "?=&~@":
        pages = pc.replace_substring(pages, mark, "/")
    segments = pc.split_pattern(pages, "/")
    entries = pc.list_parent_indices(segments).to_numpy()
    is_id = hashes_of(segments.flatten())[:, 0] == first[entries]
    return entries[is_id], segments.flatten().filter(is_id)


def _beyond_chance(pages: pa.Array, entries: np.ndarray, ids: pa.Array) -> np.ndarray:
    """These entries, but for an odd one such as /news/17, which user 17 alone has happened to view."""
    is_short = matches(ids, _SHORT_NUMBER)
    if not is_short.any():
        return entries
    folder = distinct(pc.replace_substring_regex(pages, r"(?s)([/=~@])\d{1,6}([/?&].*)?$", r"\1"))[0]
    own_pages = np.bincount(folder[entries], minlength=len(folder))[folder[entries]]
    enough = np.maximum(OWN_PAGES_OF_A_FOLDER, OWN_SHARE_OF_A_FOLDER * np.bincount(folder)[folder[entries]])
    return entries[~is_short | (own_pages >= enough)]


def _entries_of_robots(part: Part, is_robots_txt: np.ndarray) -> np.ndarray:
    events, _ = part.load()
    return events["entry"][are_by_robots(events, is_robots_txt)]


def _items_by_viewer(part: Part, item: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """The items of the wanted entries, each once for every user who viewed it."""
    events, _ = part.load()
    events = events[is_wanted[events["entry"]]]
    views = pa.table({"user": np.ascontiguousarray(events["user"]), "item": item[events["entry"]]})
    return views.group_by(["user", "item"], use_threads=False).aggregate([])["item"].to_numpy()
