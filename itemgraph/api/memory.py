"""What a job will hold beside the graph, so that one which cannot fit is refused before it starts.

The figures are measured by `benchmarks/memory.py`, and err on the high side.
"""

import math
from collections.abc import Collection
from dataclasses import replace

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.graph.communities import BYTES_PER_EDGE
from itemgraph.graph.overflow import keep_within_memory
from itemgraph.similarity.candidates import candidate_bytes
from itemgraph.similarity.engines import BASELINE, Engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.learned.model import MOST_SOURCES
from itemgraph.tuning.trials import MOST_EVENTS

SPARE = 70 * 10**6  # What Python and the libraries leave of the 400 MB that the budget does not count.
HEADROOM = 1.2  # With more budget, blocks and caches grow too.

# Bytes, for each of these.
ITEM = 400  # Its id, its categories and its counts.
PLACE = 34  # In a list: the target, its score, and what is worked out from them.
PLACE_IN_A_TABLE = 60
TESTED_PAIR = 60  # Of the graph, for the earlier graphs of a test.
RELATED_PAIR = 280  # Of the graph, for the sums over whole visits.
TRAINING_PAIR = 500
TRAINING_PAIRS_OF_A_SOURCE = 100


def for_lists(evidence: Evidence, engines: Collection[Engine], k: int, sources: int) -> int:
    """Each engine's plain lists, for so many sources."""
    items = len(evidence.graph)
    needed = ITEM * items + PLACE * len(engines) * sources * min(k, items)
    if any(engine.needs_log and engine.family != BASELINE for engine in engines):
        needed += RELATED_PAIR * evidence.graph.moves.nnz
    if any(engine.name == "learned" for engine in engines):
        training = TRAINING_PAIR * min(items, MOST_SOURCES) * min(items, TRAINING_PAIRS_OF_A_SOURCE)
        needed += max(training, candidate_bytes(sources, items, k))
    return needed


def for_full_lists(evidence: Evidence, engines: Collection[Engine], k: int, at_once: bool) -> int:
    """A list for every item. Under limits that join all lists, their candidates are held `at_once`."""
    items = len(evidence.inventory)
    needed = for_lists(evidence, engines, k, sources=0) + for_table(items, k)
    return needed + candidate_bytes(items, items, k) if at_once else needed


def for_table(sources: int, k: int) -> int:
    return PLACE_IN_A_TABLE * sources * min(k, sources)


def for_communities(evidence: Evidence) -> int:
    return BYTES_PER_EDGE * evidence.graph.weights.nnz // 2


def for_test(evidence: Evidence) -> int:
    return TESTED_PAIR * evidence.graph.moves.nnz


def for_trials(evidence: Evidence, k: int) -> int:
    """The candidates on which `tune` tries its settings: those of each page that is asked about."""
    items = len(evidence.inventory)
    return candidate_bytes(min(items, MOST_EVENTS), items, k)


def left_beside(needed: int, evidence: Evidence) -> int:
    """What these bytes leave of the budget. It is negative if they do not fit."""
    return evidence.workers.memory - max(needed - SPARE, 0)


def enough_for(needed: int) -> str:
    """A budget that will do, as `--memory` takes it.

    >>> enough_for(150 * 10**6), enough_for(2 * 10**9)
    ('200MB', '2.4GB')
    """
    hundreds = math.ceil(HEADROOM * needed / 10**8)
    return f"{hundreds * 100}MB" if hundreds < 10 else f"{hundreds / 10:g}GB"


def make_room(needed: int, evidence: Evidence, way_out: str = "") -> None:
    """Refuse work that cannot fit. Move the graph to disk if it does not fit beside the work."""
    graph = evidence.graph
    left = left_beside(needed, evidence)
    if left < 0:
        raise ItemgraphError(
            f"This work on {len(graph):,} items and {graph.moves.nnz:,} pairs needs more memory. "
            f"Give {named('memory', enough_for(needed))}. Or lower {named('k')}, or shrink the graph with "
            f"{named('min_views')} or {named('sample')}. {way_out}".strip()
        )
    keep_within_memory(graph, replace(evidence.workers, memory=left))
