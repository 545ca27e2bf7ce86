"""What each source's pairs add up to: the one pass behind every share."""

from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import bare_kernel
from itemgraph.graph.categories import (
    ADJACENT,
    APART,
    SAME,
    STRONGLY_ADJACENT,
    Kinship,
    closeness,
    share_a_category,
)
from itemgraph.graph.rows import Rows, entry

# A tally has a row for each source. Its columns are shares of that source's pairs.
LISTED, HEAD, LINKED, CATEGORISED, CONFIRMED, STRONG, SECOND, SURPRISING = range(8)
COLUMNS = 8


class Facts(NamedTuple):
    """What is known of the items, outsiders included."""

    links: Rows
    head: np.ndarray
    kinship: Kinship


@bare_kernel
def tally_pairs(
    facts: Facts, sources: np.ndarray, pairs: Rows, weight: np.ndarray, tally: np.ndarray, dealt: np.ndarray
) -> None:
    """Split each source over its row of pairs by their values. `dealt` gets the categorised pairs' weight."""
    for row, source in enumerate(sources):
        total = 0.0
        for value in pairs.value[pairs.start[row] : pairs.start[row + 1]]:
            total += value
        if not total:
            continue
        sums = tally[row]
        for position in range(pairs.start[row], pairs.start[row + 1]):
            target, value = np.int64(pairs.column[position]), pairs.value[position]
            level, linked = closeness(facts.kinship, source, target), entry(facts.links, source, target) > 0
            sums[LISTED] += value
            sums[HEAD] += value * facts.head[target]
            sums[LINKED] += value * linked
            sums[CATEGORISED] += value * (level >= APART)
            sums[SECOND] += value * (level >= ADJACENT)
            sums[STRONG] += value * (level >= STRONGLY_ADJACENT)
            sums[CONFIRMED] += value * (level == SAME)
            sums[SURPRISING] += value * (linked and APART <= level < SAME)
            dealt[target] += weight[row] * value / total * (level >= APART)
        for column in range(COLUMNS):
            sums[column] /= total


@bare_kernel
def tally_diversity(member: Rows, known: np.ndarray, pairs: Rows, diversity: np.ndarray) -> None:
    """For each list with two categorised items, the share of such couples with no category in common."""
    for row in range(len(diversity)):
        targets, couples, alike = pairs.column[pairs.start[row] : pairs.start[row + 1]], 0, 0
        for at, one in enumerate(targets):
            for other in targets[: at if known[one] else 0]:
                couples += known[other]
                alike += share_a_category(member, np.int64(one), np.int64(other))
        diversity[row] = 1 - alike / couples if couples else np.nan


@bare_kernel
def related_mass(
    sets: Rows, holders: Rows, near: Rows, level: int, mass: np.ndarray, met: np.ndarray, related: np.ndarray
) -> None:
    """For each set of categories, the mass of all sets that are at least `level` close to it."""
    for one in range(len(related)):
        for category in sets.column[sets.start[one] : sets.start[one + 1]]:
            for position in range(near.start[category], near.start[category + 1]):
                close = near.column[position]
                # `met` has a place for each set, and after those one for each category.
                if near.value[position] < level or met[len(related) + close] == one:
                    continue
                met[len(related) + close] = one
                for other in holders.column[holders.start[close] : holders.start[close + 1]]:
                    related[one] += mass[other] * (met[other] != one)
                    met[other] = one
