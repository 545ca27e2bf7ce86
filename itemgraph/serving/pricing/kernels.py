"""The loops of pricing: choose at given prices, reach enough items, and spend what is left of the limits.

They work on a `Menu`, and mark each of its pairs in `state`.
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

# What a pair counts towards. These are the columns of `Menu.counts`, and of prices and tallies.
HEAD = 0
SAME = 1
CATEGORISED = 2
COUNTED = 3


class Menu(NamedTuple):
    """What each source may list, one source after another.

    Attributes:
        start: where each source's pairs start, and where the last ones end.
        gain: the clicks that each pair is expected to get.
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
def _value(menu: Menu, prices: np.ndarray, row: int, pair: int) -> float:
    value = menu.gain[pair]
    for column in range(COUNTED):
        value -= prices[row, column] * menu.counts[pair, column]
    return value


@kernel
def choose(menu: Menu, prices: np.ndarray, state: np.ndarray) -> None:
    """Each source takes its pins, and then the best pairs by gain less price. `prices` has a row for each."""
    best = np.empty(menu.k, np.int64)
    values = np.empty(menu.k)
    for row in range(len(menu.start) - 1):
        held = 0
        for pair in range(menu.start[row], menu.start[row + 1]):
            state[pair] = LEFT_OUT
            value = np.inf if menu.pinned[pair] else _value(menu, prices, row, pair)
            if held < menu.k:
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
            state[best[place]] = PINNED if menu.pinned[best[place]] else CHOSEN


@kernel
def widen(
    menu: Menu,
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
    for node in range(menu.nodes):
        if exposure[node]:
            listed += 1
        else:
            queue.append((-np.inf, node))
    while listed < wanted and len(queue):
        known_cost, node = heapq.heappop(queue)
        cost, joining, leaving = _cheapest_swap(menu, prices, offers, node, state, exposure)
        if joining < 0:
            continue
        if cost > known_cost:  # Earlier swaps have made it dearer, so others may now come first.
            heapq.heappush(queue, (cost, node))
            continue
        state[joining] = WIDENS
        state[leaving] = LEFT_OUT
        exposure[node] += 1
        left = np.int64(menu.target[leaving])
        exposure[left] -= 1
        if left < menu.nodes and not exposure[left]:
            heapq.heappush(queue, (-np.inf, int(left)))
        else:
            listed += 1


@outline
def _cheapest_swap(
    menu: Menu,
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
        value = _value(menu, prices, row, pair)
        for other in range(menu.start[row], menu.start[row + 1]):
            if state[other] == LEFT_OUT or state[other] == PINNED:
                continue
            cost = _value(menu, prices, row, other) - value
            if _is_only_listing(menu, other, exposure):
                if pair != menu.reserved[node]:
                    continue
                cost = 1e300
            if cost < least:
                least = cost
                joining = pair
                leaving = other
    return least, joining, leaving


@inline
def _is_only_listing(menu: Menu, pair: int, exposure: np.ndarray) -> bool:
    return menu.target[pair] < menu.nodes and exposure[menu.target[pair]] == 1


@kernel
def tally(menu: Menu, state: np.ndarray, tallies: np.ndarray, exposure: np.ndarray) -> None:
    """Add each source's counts and gain to its row of `tallies`, and each listing to `exposure`."""
    for row in range(len(menu.start) - 1):
        for pair in range(menu.start[row], menu.start[row + 1]):
            if state[pair] != LEFT_OUT:
                for column in range(COUNTED):
                    tallies[row, column] += menu.counts[pair, column]
                tallies[row, COUNTED] += menu.gain[pair]
                exposure[menu.target[pair]] += 1


@kernel
def spend(
    menu: Menu,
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
    inside = np.empty(menu.k, np.int64)
    inside_value = np.empty(menu.k)
    unlists = np.empty(menu.k, np.int64)
    change = np.empty(limits + 1)
    best_change = np.empty(limits + 1)
    for row in rows:
        held = 0
        least_gain = np.inf
        for pair in range(menu.start[row], menu.start[row + 1]):
            if state[pair] == CHOSEN or state[pair] == WIDENS:
                inside[held] = pair
                inside_value[held] = _value(menu, prices, row, pair)
                unlists[held] = _is_only_listing(menu, pair, exposure)
                least_gain = min(least_gain, menu.gain[pair])
                held += 1
        worth[row] = 0
        joining = -1
        leaving = -1
        for pair in range(menu.start[row], menu.start[row + 1]):
            if state[pair] != LEFT_OUT or menu.gain[pair] <= least_gain:
                continue
            value = _value(menu, prices, row, pair)
            is_new = menu.target[pair] < menu.nodes and not exposure[menu.target[pair]]
            for place in range(held):
                other = inside[place]
                gain = menu.gain[pair] - menu.gain[other]
                if gain <= 0:
                    continue
                change[limits] = unlists[place] - int(is_new)
                fits = change[limits] <= slack[limits]
                for limit in range(limits):
                    used = 0.0
                    for column in range(COUNTED):
                        more = float(menu.counts[pair, column]) - float(menu.counts[other, column])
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
            exposure[menu.target[joining]] += 1
            exposure[menu.target[leaving]] -= 1
            for limit in range(limits + 1):
                slack[limit] -= best_change[limit]
