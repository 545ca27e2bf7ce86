"""Better lists than prices alone find, where a few sources weigh so much that one place moves a share.

Such a source may be worth its place only if several others give way. So sets of swaps are tried together.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from itemgraph.serving.pricing.kernels import CHOSEN, LEFT_OUT, PINNED
from itemgraph.serving.pricing.prices import GOOD_ENOUGH, choice_by_prices
from itemgraph.serving.pricing.problem import Choice, Problem

HEAVIEST = 200  # Sources come by falling views.
SET_SIZE = 12
TRIES = 300
MOST_FORCED = 6

_SUBSETS = (np.arange(2**SET_SIZE)[:, np.newaxis] >> np.arange(SET_SIZE) & 1).astype(float)


class Swaps(NamedTuple):
    """A pair that joins a list and one that leaves it.

    Attributes:
        loss: of gain less price.
        usage: swaps x limits. The last limit is on how many nodes cease to be listed.
    """

    joining: np.ndarray
    leaving: np.ndarray
    loss: np.ndarray
    usage: np.ndarray


def polished(problem: Problem, choice: Choice, most_gain: float) -> Choice:
    """A choice that is at least as good. No choice within the limits exceeds `most_gain`."""
    choice = _by_sets_of_swaps(problem, choice, most_gain)
    if most_gain - choice.gain <= 2 * GOOD_ENOUGH * most_gain:
        return choice
    others = [_by_sets_of_swaps(problem, one, most_gain) for one in _forced(problem, choice, most_gain)]
    return min([choice, *others], key=Choice.rank)


def _by_sets_of_swaps(problem: Problem, choice: Choice, most_gain: float) -> Choice:
    rng = np.random.default_rng(0)
    swaps = None
    for _ in range(TRIES):
        gap = most_gain - choice.gain
        if gap <= GOOD_ENOUGH * most_gain:
            break
        if swaps is None:
            swaps = _swaps(problem, choice, 2 * gap)
        spread = gap * rng.choice([0.5, 2, 8])
        state = _with_best_set(problem, choice, swaps, spread, rng)
        if state is None:
            continue
        better = problem.tallied(state, choice.prices)
        # Two swaps may together unlist a node that neither does alone.
        if problem.allows(better):
            choice = better
            swaps = None
    return choice


def _forced(problem: Problem, choice: Choice, most_gain: float) -> Iterator[Choice]:
    """For each of the weightiest swaps that might pay: make it, and price all other pairs afresh."""
    swaps = _swaps(problem, choice, most_gain - choice.gain)
    weight = np.abs(swaps.usage[:, :-1]).sum(axis=1).round(12)
    weightiest = np.argsort(swaps.loss / most_gain - weight)
    for swap in weightiest[:MOST_FORCED]:
        gain = problem.menu.gain.copy()
        gain[swaps.leaving[swap]] = -problem.menu.gain.max()
        pinned = problem.menu.pinned.copy()
        pinned[swaps.joining[swap]] = True
        menu = problem.menu._replace(gain=gain, pinned=pinned)
        other, _ = choice_by_prices(replace(problem, menu=menu))
        other.state[swaps.joining[swap]] = CHOSEN
        if problem.allows(other):
            yield problem.tallied(other.state, other.prices)


def _swaps(problem: Problem, choice: Choice, most_loss: float) -> Swaps:
    """The swaps of the heaviest sources that lose at most so much, and change the use of some limit."""
    menu = problem.menu
    state = choice.state
    found = []
    for row in range(min(HEAVIEST, len(choice.prices))):
        pairs = np.arange(menu.start[row], menu.start[row + 1])
        value = menu.gain[pairs] - menu.counts[pairs] @ choice.prices[row]
        used = menu.counts[pairs] @ problem.usage[:, row].T
        outside = np.flatnonzero(state[pairs] == LEFT_OUT)
        inside = np.flatnonzero((state[pairs] != LEFT_OUT) & (state[pairs] != PINNED))
        best = outside[np.argsort(-value[outside], kind="stable")[:SET_SIZE]]
        worst = inside[np.argsort(value[inside], kind="stable")[:SET_SIZE]]
        joining = best.repeat(len(worst))
        leaving = np.tile(worst, len(best))
        found.append(
            (pairs[joining], pairs[leaving], value[leaving] - value[joining], used[joining] - used[leaving])
        )
    joining, leaving, loss, used = map(np.concatenate, zip(*found, strict=True))
    unlists = choice.exposure[menu.target[leaving]] == 1
    lists_anew = choice.exposure[menu.target[joining]] == 0
    lost = unlists.astype(int) - lists_anew
    kept = (loss <= most_loss) & (used.any(axis=1) | (lost != 0) | (loss < 0))
    return Swaps(joining[kept], leaving[kept], loss[kept], np.column_stack([used, lost])[kept])


def _with_best_set(
    problem: Problem, choice: Choice, swaps: Swaps, spread: float, rng: np.random.Generator
) -> np.ndarray | None:
    """The state after the best subset of a few swaps, if one gains within the slack.

    The few are those with the least loss, give or take `spread`.
    """
    drawn: list[int] = []
    taken: set[int] = set()
    for swap in np.argsort(swaps.loss + spread * rng.random(len(swaps.loss)))[: 8 * SET_SIZE].tolist():
        pairs = {swaps.joining[swap], swaps.leaving[swap]}
        if len(drawn) < SET_SIZE and taken.isdisjoint(pairs):
            drawn.append(swap)
            taken |= pairs
    subsets = _SUBSETS[: 2 ** len(drawn), : len(drawn)]
    gain = problem.menu.gain
    gains = subsets @ (gain[swaps.joining[drawn]] - gain[swaps.leaving[drawn]])
    gains *= (subsets @ swaps.usage[drawn] <= problem.slack(choice)).all(axis=1)
    if gains.max() <= 0:
        return None
    made = np.array(drawn)[subsets[gains.argmax()] > 0]
    state = choice.state.copy()
    state[swaps.joining[made]] = CHOSEN
    state[swaps.leaving[made]] = LEFT_OUT
    return state
