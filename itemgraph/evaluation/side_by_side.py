"""Engines side by side, source by source: paired differences in their shares, and their lists' overlap."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from itemgraph.evaluation.evaluator import READERS, Evaluation, Evaluations
from itemgraph.evaluation.intervals import Estimate
from itemgraph.evaluation.metrics.declaration import Share
from itemgraph.evaluation.metrics.inputs import Tally, Weighed
from itemgraph.evaluation.metrics.registry import of_kind
from itemgraph.evaluation.result_rows import Difference, Overlap
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.similarity.lists import Lists

SHUFFLED = "shuffled"  # An engine's own targets, handed to its sources at random.


def comparisons(evaluations: Evaluations, engines: Sequence[str], cutoffs: Sequence[int]) -> list[Difference]:
    """For the shares that findings speak of: each two engines, and each against `readers` and `shuffled`."""
    shares = [share.name for share in of_kind(Share) if share.compared]
    differences: list[Difference] = []
    for k in cutoffs:
        for share in shares:
            everyone = {name: evaluations[name, k] for name in [*engines, READERS]}
            defined = {name: one for name, one in everyone.items() if one[share] is not None}
            differences += _differences(defined, k, share)
    return differences


def _differences(evaluations: Mapping[str, Evaluation], k: int, share: str) -> Iterator[Difference]:
    asked = {name: _estimate(one.asked, one.asked.tallies[share]) for name, one in evaluations.items()}
    seen = {name: _estimate(one.seen, one.seen.tallies[share]) for name, one in evaluations.items()}
    pairs = list(combinations(evaluations, 2))
    for one, other in pairs:
        row = Difference.of(one, other, k, share, asked[one] - asked[other], len(pairs))
        yield row.with_as_seen(seen[one] - seen[other], len(pairs))
    if share != "confirmation":
        return
    for name, own in evaluations.items():
        gap = asked[name] - _estimate(own.asked, own.asked.shuffled)
        gap_as_seen = seen[name] - _estimate(own.seen, own.seen.shuffled)
        row = Difference.of(name, SHUFFLED, k, share, gap, len(evaluations))
        yield row.with_as_seen(gap_as_seen, len(evaluations))


def _estimate(table: Weighed[Any], tally: Tally) -> Estimate:
    """A share under one weighting, with a pull for each node of the graph."""
    by_source = Estimate.of(table.weights * tally.part, table.weights * tally.whole)
    pulls = np.zeros(len(table.graph))
    pulls[table.offers.sources] = by_source.pulls
    return replace(by_source, pulls=pulls)


def overlaps(graph: ItemGraph, lists: Mapping[str, Lists], k: int) -> list[Overlap]:
    """How far each two engines' lists of k hold the same items, over the sources that all were asked for."""
    sources = np.sort(min((one.sources for one in lists.values()), key=len))
    outsiders = pd.Index([], dtype="str").append([one.outsiders for one in lists.values()]).unique()
    rows = []
    for pair in combinations(lists, 2):
        targets = [_targets(lists[name], sources, k, len(graph), outsiders) for name in pair]
        together = np.hstack(targets)
        together.sort()
        is_filled = together >= 0
        in_both = np.count_nonzero((together[:, 1:] == together[:, :-1]) & is_filled[:, 1:], axis=1)
        in_either = np.count_nonzero(is_filled, axis=1) - in_both
        listed = in_either > 0
        if listed.any():
            jaccard = in_both[listed] / in_either[listed]
            as_seen = np.average(jaccard, weights=graph.views[sources[listed]])
            rows.append(Overlap(*pair, k, float(jaccard.mean()), float(as_seen)))
    return rows


def _targets(lists: Lists, sources: np.ndarray, k: int, nodes: int, outsiders: pd.Index) -> np.ndarray:
    """These sources' lists, with the targets that are no nodes numbered alike for all engines."""
    row_of = np.zeros(nodes, np.intp)
    row_of[lists.sources] = np.arange(len(lists.sources))
    targets = lists.targets[row_of[sources], :k]
    outside = targets >= nodes
    targets[outside] = nodes + outsiders.get_indexer(lists.outsiders)[targets[outside] - nodes]
    return targets
