"""The pruned search's main loop: each source takes each tile in the cheapest exact way, or stops."""

import numpy as np

from itemgraph.common.jit import bare_kernel, inline
from itemgraph.graph.rows import blocks_of
from itemgraph.similarity.topk.heap import drain
from itemgraph.similarity.topk.pruned.gather import gather
from itemgraph.similarity.topk.pruned.heap_and_floor import set_first_floor
from itemgraph.similarity.topk.pruned.sweep import sweep
from itemgraph.similarity.topk.pruned.terms import AHEAD, count_skippable, fetch, set_up_terms
from itemgraph.similarity.topk.pruned.tie_walk import walk_ties
from itemgraph.similarity.topk.pruned.workspace import IndexedQuery, Source, Workspace, new_workspace
from itemgraph.similarity.topk.query import Found, nothing_found
from itemgraph.similarity.topk.tie_order import TieOrder, key_of

# Measured break-even points. They steer the speed alone, never the result.
SOURCE_TERMS = 16  # What a source costs apart from its terms.
BATCH_TERMS = 2**14  # A batch's terms should fit the second-level cache.
SKIP_GAIN = 6  # Terms are skipped only if that leaves this many times fewer entries.
SWEEP_DENSITY = 1 / 40  # Entries a target from which a tile is swept.
READ_ALL_DENSITY = 1  # Entries a target from which a gathered tile is read from end to end.
ENTRIES_PER_VISIT = 4  # What turning to one term in one tile costs.


def costs_of(query: IndexedQuery, sources: np.ndarray) -> np.ndarray:
    """Roughly what each source costs, counted in terms."""
    start = query.product.left.start
    return start[sources + 1] - start[sources] + SOURCE_TERMS


def workspace_for(query: IndexedQuery, costs: np.ndarray, k: int) -> Workspace:
    most_sources = min(len(costs), BATCH_TERMS // SOURCE_TERMS + 1)
    return new_workspace(query.hub_index, most_sources, BATCH_TERMS + costs.max(initial=0), k)


def search_block(block: tuple[np.ndarray, np.ndarray], query: IndexedQuery, k: int) -> Found:
    """The lists of a block: some sources, and their costs."""
    sources, costs = block
    work = workspace_for(query, costs, k)
    found = nothing_found(len(sources), k)
    for batch in blocks_of(costs, BATCH_TERMS):
        fill_heaps(query, work, sources[batch])
        drain_heaps(work.batch.heaps, query.ties, sources[batch], found.rows(batch))
    return found


@bare_kernel
def fill_heaps(query: IndexedQuery, work: Workspace, sources: np.ndarray) -> None:
    """Search for a batch of sources, whose heaps start empty."""
    batch = work.batch
    first_term = 0
    for number in range(len(sources)):
        progress = batch.progress[number]
        progress.first_term = first_term
        _start(query, Source(progress, batch.terms[first_term:], batch.heaps[number]), sources[number])
        first_term += progress.term_count + 1

    # The whole batch takes each tile in turn, which keeps the tile's hubs in the cache.
    for tile_number in range(len(query.hub_index.tiles) - 1):
        for number in range(len(sources)):
            progress = batch.progress[number]
            if progress.next_tile == tile_number:
                source = Source(progress, batch.terms[progress.first_term :], batch.heaps[number])
                _take_next_tile(query, work, source)


@inline
def _start(query: IndexedQuery, source: Source, node: int) -> None:
    progress = source.progress
    progress.node = node
    progress.tie_key = key_of(query.ties.seed, node)
    progress.next_tile = 0
    progress.walked = 0
    progress.ties_met = 0
    progress.share_added = 0.0
    progress.floor = 0.0
    progress.need = 1e-300  # Any positive dot.
    set_up_terms(query.product, query.hub_index, source)
    set_first_floor(query.product, query.exclusions, source)


@inline
def _take_next_tile(query: IndexedQuery, work: Workspace, source: Source) -> None:
    """A source that leaves its `next_tile` as it is has its final list."""
    product = query.product
    progress = source.progress
    terms = source.terms
    tiles = query.hub_index.tiles
    tile_count = len(tiles) - 1
    tile = tiles[progress.next_tile]

    may_skip = not len(query.partners.heaps)  # What the source does not need, a partner may.
    skipped = count_skippable(source) if may_skip else 0
    if may_skip and (
        skipped == progress.term_count
        or progress.largest_value * tile.largest_sum < progress.need
        or progress.floor > product.formula.ceiling
    ):
        return
    for at in range(max(skipped, progress.term_count - AHEAD), progress.term_count):
        fetch(product.right, product.binary, terms[at])
    if terms[0].entries_from < SKIP_GAIN * terms[skipped].entries_from:
        skipped = 0

    # Where few entries are left, take all remaining tiles at once.
    entries = terms[skipped].entries_from
    visits = (tile_count - progress.next_tile) * (progress.term_count + 4)
    all_at_once = entries * tile.entry_share < ENTRIES_PER_VISIT * visits
    progress.next_tile = tile_count if all_at_once else progress.next_tile + 1
    following = tiles[progress.next_tile]
    end = following.start

    share = tile.entry_share - following.entry_share
    density = entries * share / (end - tile.start)
    largest_dot = progress.norm * tile.largest_norm  # By Cauchy-Schwarz.
    dense = query.hub_index.dense
    gathers = density <= SWEEP_DENSITY or all_at_once or largest_dot >= 65535
    progress.share_added += share * (entries / terms[0].entries_from if gathers else 1)
    if gathers:
        gather(query, work, source, tile, end, skipped, density > READ_ALL_DENSITY)
    elif largest_dot >= 255:
        sweep(query, work, source, tile.start, end, share, work.sums, dense)
    else:
        sweep(query, work, source, tile.start, end, share, work.sums.view(np.uint8), dense.view(np.uint16))

    if progress.next_tile < tile_count:
        # A step of the walk searches every term that is no hub, so it pays only if hubs hold most.
        pays = terms[0].entries_from >= SKIP_GAIN * terms[progress.hub_count].entries_from
        walk_ties(query, work.queue, source, end, pays and may_skip)


@bare_kernel
def drain_heaps(heaps: np.ndarray, ties: TieOrder, sources: np.ndarray, found: Found) -> None:
    for number in range(len(sources)):
        key = key_of(ties.seed, sources[number])
        drain(heaps[number], key, ties.bits, found.targets[number], found.scores[number])
