"""The loops of pricing: choose at given prices, charge for crowding, reach enough items, and spend the slack.

They mark each pair in `state`.
"""

import heapq
from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import inline, kernel, outline

# What became of a pair.
LEFT_OUT = 0
CHOSEN = 1
WIDENS = 2  # Chosen so that one more item is listed somewhere.
PINNED = 3

# What a pair counts towards. These are the columns of `PairArrays.counts`, and of prices and tallies.
HEAD = 0
SAME = 1
CATEGORISED = 2
COUNTED = 3

CROWDING_ROUNDS = 5


class PairArrays(NamedTuple):
    """What each source may list, one source after another.

    Attributes:
        start: where each source's pairs start, and where the last ones end.
        gain: the clicks that each pair is expected to get, less any charge for crowding.
        counts: pairs x COUNTED.
        reserved: for each item, one pair that may push out any other to list it, or -1.
        nodes: targets below this number count towards widening.
    """

    start: np.ndarray
    target: np.ndarray
    gain: np.ndarray
    counts: np.ndarray
    pinned: np.ndarray
    reserved: np.ndarray
    k: int
    nodes: int


@inline
def _value(pairs: PairArrays, prices: np.ndarray, row: int, pair: int) -> float:
    value = pairs.gain[pair]
    for column in range(COUNTED):
        value -= prices[row, column] * pairs.counts[pair, column]
    return value


@kernel
def choose(pairs: PairArrays, prices: np.ndarray, state: np.ndarray) -> None:
    """Each source takes its pins, and then the best pairs by gain less price. `prices` has a row for each."""
    best = np.empty(pairs.k, np.int64)
    values = np.empty(pairs.k)
    for row in range(len(pairs.start) - 1):
        _choose_row(pairs, prices, row, best, values, state)


@outline
def _choose_row(
    pairs: PairArrays, prices: np.ndarray, row: int, best: np.ndarray, values: np.ndarray, state: np.ndarray
) -> None:
    held = 0
    for pair in range(pairs.start[row], pairs.start[row + 1]):
        state[pair] = LEFT_OUT
        value = np.inf if pairs.pinned[pair] else _value(pairs, prices, row, pair)
        if held < pairs.k:
            held += 1
        elif value <= values[held - 1]:
            continue
        place = held - 1
        while place > 0 and value > values[place - 1]:
            best[place] = best[place - 1]
            values[place] = values[place - 1]
            place -= 1
        best[place] = pair
        values[place] = value
    for place in range(held):
        state[best[place]] = PINNED if pairs.pinned[best[place]] else CHOSEN


@kernel
def charge_for_crowding(
    pairs: PairArrays, prices: np.ndarray, traffic: np.ndarray, rates: np.ndarray, full_gain: np.ndarray
) -> None:
    """Set each pair's gain to its full gain, less its source's rate times the target's share of other places.

    The sources with traffic choose in turn, a few times over. Each turn lowers the sum of the squared shares
    by more than it costs, so the shares settle. In a last round, the other sources are charged too.
    """
    best = np.empty(pairs.k, np.int64)
    values = np.empty(pairs.k)
    state = np.zeros(len(full_gain), np.int8)
    share = np.zeros(len(pairs.reserved))
    for turn in range(CROWDING_ROUNDS + 1):
        for row in range(len(traffic)):
            if (traffic[row] > 0) == (turn == CROWDING_ROUNDS):
                continue
            place = traffic[row] / pairs.k
            for pair in range(pairs.start[row], pairs.start[row + 1]):
                share[pairs.target[pair]] -= place * (state[pair] != LEFT_OUT)
                pairs.gain[pair] = full_gain[pair] - rates[row] * share[pairs.target[pair]]
            if place:
                _choose_row(pairs, prices, row, best, values, state)
                for pair in range(pairs.start[row], pairs.start[row + 1]):
                    share[pairs.target[pair]] += place * (state[pair] != LEFT_OUT)


@kernel
def widen(
    pairs: PairArrays,
    prices: np.ndarray,
    offers: tuple[np.ndarray, np.ndarray, np.ndarray],
    wanted: int,
    state: np.ndarray,
    exposure: np.ndarray,
) -> None:
    """List more nodes, the cheapest first, until `wanted` are listed somewhere.

    `offers` has where each node's pairs start, the pairs in that order, and each pair's row. `exposure` is
    how many lists hold each item, and is kept up to date.
    """
    listed = 0
    queue = [(0.0, 0) for _ in range(0)]
    for node in range(pairs.nodes):
        if exposure[node]:
            listed += 1
        else:
            queue.append((-np.inf, node))
    while listed < wanted and len(queue):
        known_cost, node = heapq.heappop(queue)
        cost, joining, leaving = _cheapest_swap(pairs, prices, offers, node, state, exposure)
        if joining < 0:
            continue
        if cost > known_cost:  # Earlier swaps have made it dearer, so others may now come first.
            heapq.heappush(queue, (cost, node))
            continue
        state[joining] = WIDENS
        state[leaving] = LEFT_OUT
        exposure[node] += 1
        left = np.int64(pairs.target[leaving])
        exposure[left] -= 1
        if left < pairs.nodes and not exposure[left]:
            heapq.heappush(queue, (-np.inf, int(left)))
        else:
            listed += 1


@outline
def _cheapest_swap(
    pairs: PairArrays,
    prices: np.ndarray,
    offers: tuple[np.ndarray, np.ndarray, np.ndarray],
    node: int,
    state: np.ndarray,
    exposure: np.ndarray,
) -> tuple[float, int, int]:
    """What it costs to list a node, the pair that would, and the pair that would leave; or -1 for both.

    A node's only listing leaves as a last resort, and only for a reserved pair, so that swaps come to an end.
    """
    offer_start, offered, row_of = offers
    least = np.inf
    joining = -1
    leaving = -1
    for offer in range(offer_start[node], offer_start[node + 1]):
        pair = offered[offer]
        row = row_of[pair]
        value = _value(pairs, prices, row, pair)
        for other in range(pairs.start[row], pairs.start[row + 1]):
            if state[other] == LEFT_OUT or state[other] == PINNED:
                continue
            cost = _value(pairs, prices, row, other) - value
            if _is_only_listing(pairs, other, exposure):
                if pair != pairs.reserved[node]:
                    continue
                cost = 1e300
            if cost < least:
                least = cost
                joining = pair
                leaving = other
    return least, joining, leaving


@inline
def _is_only_listing(pairs: PairArrays, pair: int, exposure: np.ndarray) -> bool:
    return pairs.target[pair] < pairs.nodes and exposure[pairs.target[pair]] == 1


@kernel
def tally(pairs: PairArrays, state: np.ndarray, tallies: np.ndarray, exposure: np.ndarray) -> None:
    """Add each source's counts and gain to its row of `tallies`, and each listing to `exposure`."""
    for row in range(len(pairs.start) - 1):
        for pair in range(pairs.start[row], pairs.start[row + 1]):
            if state[pair] != LEFT_OUT:
                for column in range(COUNTED):
                    tallies[row, column] += pairs.counts[pair, column]
                tallies[row, COUNTED] += pairs.gain[pair]
                exposure[pairs.target[pair]] += 1


@kernel
def spend(
    pairs: PairArrays,
    prices: np.ndarray,
    usage: np.ndarray,
    slack: np.ndarray,
    rows: np.ndarray,
    state: np.ndarray,
    exposure: np.ndarray,
    worth: np.ndarray,
    only_look: bool,
) -> None:
    """For each row in turn, make the swap that gains most for its price, among those that the slack allows.

    `usage` is limits x rows x COUNTED. The last of `slack` is how many nodes may cease to be listed.
    `worth` gets each row's gain for its price, or 0.
    """
    limits = len(usage)
    inside = np.empty(pairs.k, np.int64)
    inside_value = np.empty(pairs.k)
    unlists = np.empty(pairs.k, np.int64)
    change = np.empty(limits + 1)
    best_change = np.empty(limits + 1)
    for row in rows:
        held = 0
        least_gain = np.inf
        for pair in range(pairs.start[row], pairs.start[row + 1]):
            if state[pair] == CHOSEN or state[pair] == WIDENS:
                inside[held] = pair
                inside_value[held] = _value(pairs, prices, row, pair)
                unlists[held] = _is_only_listing(pairs, pair, exposure)
                least_gain = min(least_gain, pairs.gain[pair])
                held += 1
        worth[row] = 0
        joining = -1
        leaving = -1
        for pair in range(pairs.start[row], pairs.start[row + 1]):
            if state[pair] != LEFT_OUT or pairs.gain[pair] <= least_gain:
                continue
            value = _value(pairs, prices, row, pair)
            is_new = pairs.target[pair] < pairs.nodes and not exposure[pairs.target[pair]]
            for place in range(held):
                other = inside[place]
                gain = pairs.gain[pair] - pairs.gain[other]
                if gain <= 0:
                    continue
                change[limits] = unlists[place] - int(is_new)
                fits = change[limits] <= slack[limits]
                for limit in range(limits):
                    used = 0.0
                    for column in range(COUNTED):
                        more = float(pairs.counts[pair, column]) - float(pairs.counts[other, column])
                        used += usage[limit, row, column] * more
                    change[limit] = used
                    fits &= used <= slack[limit]
                if not fits:
                    continue
                price = gain - value + inside_value[place]
                ratio = gain / (max(price, 0) + 1e-15)
                if ratio > worth[row]:
                    worth[row] = ratio
                    joining = pair
                    leaving = other
                    for limit in range(limits + 1):
                        best_change[limit] = change[limit]
        if joining >= 0 and not only_look:
            state[joining] = CHOSEN
            state[leaving] = LEFT_OUT
            exposure[pairs.target[joining]] += 1
            exposure[pairs.target[leaving]] -= 1
            for limit in range(limits + 1):
                slack[limit] -= best_change[limit]
