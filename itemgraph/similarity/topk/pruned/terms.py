"""A source's terms: setting them up, reading on in them, and looking one target up in them."""

import numpy as np

from itemgraph.common.jit import inline, prefetch
from itemgraph.graph.rows import Rows, entry, seek
from itemgraph.similarity.topk.product import Product
from itemgraph.similarity.topk.pruned.index import LOOK_UP, HubIndex
from itemgraph.similarity.topk.pruned.workspace import Source

AHEAD = 12  # Terms are fetched from memory this many turns before their own,
LINES = 2  # and this many cache lines of each.
LINE_STEP = 12  # Entries: a little under a line, so that a short read takes only one.


@inline
def set_up_terms(product: Product, index: HubIndex, source: Source) -> None:
    """Hubs come first. The others stay in node order, which is roughly by falling length."""
    left = product.left
    progress = source.progress
    terms = source.terms
    first = left.start[progress.node]
    count = left.start[progress.node + 1] - first
    hubs = 0
    for position in range(first, first + count):
        hubs += index.rows[left.column[position]].hub >= 0
    hubs_seen = 0
    squares = 0.0
    largest = 0.0
    for at in range(count):
        row = left.column[first + at]
        value = 1.0 if product.binary else float(left.value[first + at])
        hub = index.rows[row].hub
        term = terms[hubs_seen if hub >= 0 else hubs + at - hubs_seen]
        hubs_seen += hub >= 0
        term.row = row
        term.hub = hub
        term.weight = value * product.middle[row]
        term.cursor = product.right.start[row]
        term.end = product.right.start[row + 1]
        squares += value * value
        largest = max(largest, value)
    reach = 0.0
    for at in range(count):
        reach += terms[at].weight * index.rows[terms[at].row].peak
        terms[at].reach = reach
    terms[count].entries_from = 0
    for at in range(count - 1, -1, -1):
        terms[at].entries_from = terms[at + 1].entries_from + terms[at].end - terms[at].cursor
    progress.term_count = count
    progress.hub_count = hubs
    progress.norm = np.sqrt(squares)
    progress.largest_value = largest


@inline
def count_skippable(source: Source) -> int:
    """How many of the first terms cannot lift a target to the floor, even together.

    Only a hub is quick to look a target up in. So other terms are skipped only while a target must be in
    two of those that are left, which few are.
    """
    progress = source.progress
    terms = source.terms
    skipped = 0
    while skipped < progress.hub_count and terms[skipped].reach < progress.need:
        skipped += 1
    last = progress.term_count - 1
    if progress.hub_count <= skipped < last:
        one_term = terms[last].reach - terms[last - 1].reach
        while skipped < last and terms[skipped].reach + one_term < progress.need:
            skipped += 1
    return skipped


@inline
def fetch(right: Rows, binary: bool, term: np.record) -> None:
    """Terms lie far apart, and waiting for the start of each would take longer than adding it up."""
    for line in range(LINES):
        prefetch(right.column, term.cursor + LINE_STEP * line)
        if not binary:
            prefetch(right.value, term.cursor + LINE_STEP * line)


@inline
def first_entry_from(column: np.ndarray, term: np.record, target: int) -> np.uint64:
    """Where a term's entries reach this target. Only a hub that sat out earlier tiles is behind."""
    behind = term.cursor < term.end and column[term.cursor] < target
    return np.uint64(seek(column, term.cursor, term.end, target) if behind else term.cursor)


@inline
def complete_dot(
    product: Product, dense: np.ndarray, source: Source, target: int, dot: float, missing: int
) -> float:
    """Add the first `missing` terms to a dot; or give 0, as soon as the target is out of reach."""
    scale = product.formula.target_scale[target]
    for at in range(missing - 1, -1, -1):
        term = source.terms[at]
        if dot * scale + term.reach < source.progress.need:
            return 0.0
        value = float(dense[term.hub, target] if term.hub >= 0 else LOOK_UP)
        if value == LOOK_UP:
            value = entry(product.right, term.row, target)
            if product.binary and value:
                value = 1.0
        dot += term.weight * value
    return dot
