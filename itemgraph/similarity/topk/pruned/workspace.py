"""What the pruned search works on, and the memory that one thread does it in."""

from typing import NamedTuple

import numpy as np

from itemgraph.graph.rows import Rows, no_rows
from itemgraph.similarity.topk.product import Product
from itemgraph.similarity.topk.pruned.index import MOST_HUBS, HubIndex, aligned_zeros, index_of
from itemgraph.similarity.topk.query import Query
from itemgraph.similarity.topk.tie_order import TieOrder

QUEUE = 64  # Candidates are ranked this many at a time, which lets the processor work on them side by side.

# One term of one source. A source's hubs come first, and one empty term follows its last.
TERM = np.dtype(
    [
        ("row", np.int64),
        ("hub", np.int64),  # Or -1.
        ("cursor", np.int64),  # The row's first entry that has not been read,
        ("end", np.int64),  # and the end of its entries.
        ("weight", np.float64),
        ("reach", np.float64),  # The most that this term and those before it add to a scaled dot.
        ("entries_from", np.float64),  # The entries of this term and those after it.
    ]
)
# How far the search of one source has come.
PROGRESS = np.dtype(
    [
        ("node", np.int64),
        ("tie_key", np.uint64),
        ("next_tile", np.int64),
        ("first_term", np.int64),  # Among the terms of its batch.
        ("term_count", np.int64),
        ("hub_count", np.int64),
        ("norm", np.float64),  # Of its row in the left matrix,
        ("largest_value", np.float64),  # and that row's largest entry.
        ("walked", np.int64),  # Every node before this place in its tie order has been offered.
        ("ties_met", np.int64),
        ("share_added", np.float64),  # Of its products, roughly: those that were not skipped.
        ("floor", np.float64),  # A score below this cannot enter the list,
        ("need", np.float64),  # nor can a scaled dot below this.
    ]
)


class Exclusions(NamedTuple):
    """The targets that a source may not get."""

    blocked: Rows  # Those in its row,
    categories: Rows  # those with which it shares one of these categories,
    room: np.ndarray  # and those that may be in no more lists.


class Partners(NamedTuple):
    """Targets whose own lists are made in the same pass: each is offered the sources that meet it."""

    heaps: np.ndarray  # A row for each node, which all threads share; or no rows.
    need: np.ndarray  # By node, as float32. It is infinite for a node that takes no offers.


class IndexedQuery(NamedTuple):
    product: Product
    hub_index: HubIndex
    ties: TieOrder
    exclusions: Exclusions
    partners: Partners


def indexed(query: Query) -> IndexedQuery:
    exclusions = Exclusions(query.blocked, no_rows(query.target_count), np.ones(query.target_count, np.int32))
    hub_index = index_of(query.product)
    need = aligned_zeros(len(hub_index.rough_scale), np.float32)
    need[:] = np.inf
    nobody = Partners(np.zeros((0, 1), np.uint64), need)
    return IndexedQuery(query.product, hub_index, query.ties, exclusions, nobody)


class Batch(NamedTuple):
    """The sources that go through the tiles together."""

    progress: np.ndarray
    terms: np.ndarray
    heaps: np.ndarray


class Source(NamedTuple):
    """One source's part of a `Batch`."""

    progress: np.record
    terms: np.ndarray
    heap: np.ndarray


class Queue(NamedTuple):
    """Targets that wait to be offered to a heap."""

    targets: np.ndarray
    dots: np.ndarray
    places: np.ndarray


class Workspace(NamedTuple):
    batch: Batch
    queue: Queue
    dots: np.ndarray  # For gathering: by target, from the tile's start,
    touched: np.ndarray  # and which of them are not 0.
    sums: np.ndarray  # For sweeping: whole dots by target, from the tile's start,
    dense_terms: np.ndarray  # and the number and weight of each hub to add.


def new_workspace(index: HubIndex, sources: int, terms: int, k: int) -> Workspace:
    """Room for batches of up to this many sources and terms."""
    targets = len(index.rough_scale)
    return Workspace(
        Batch(
            np.zeros(sources, PROGRESS), np.zeros(terms + sources, TERM), np.zeros((sources, k), np.uint64)
        ),
        Queue(np.zeros(QUEUE, np.uint32), np.zeros(QUEUE), np.zeros(QUEUE, np.uint32)),
        dots=np.zeros(targets),
        touched=np.empty(targets + 1, np.uint32),
        sums=aligned_zeros(targets, np.uint16),
        dense_terms=np.zeros((MOST_HUBS + 3, 2), np.uint16),
    )
