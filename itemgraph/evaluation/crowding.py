"""How narrowly attention is spread: over how many items readers' clicks go, and the places of lists."""

import numpy as np

from itemgraph.evaluation.intervals import Estimate


def same_item_chance(clicks: np.ndarray) -> float:
    """The chance that two different clicks go to one item, from each item's clicks (Simpson 1949).

    One over it is the readers' effective items. It is NaN with fewer than two clicks.

    >>> same_item_chance(np.array([3, 1]))
    0.5
    """
    clicks = clicks.astype(np.float64)
    total = clicks.sum()
    if total < 2:
        return np.nan
    return float((clicks * (clicks - 1)).sum() / (total * (total - 1)))


class Concentration:
    """The chance that two places, met at different clicks of one window, hold the same item.

    Windows weigh by their clicks. Readers' own clicks count as lists of one.
    """

    def __init__(self, groups: int) -> None:
        self._by_group = np.zeros((2, groups))
        self._by_window: list[tuple[float, int]] = []

    def add(self, lists: np.ndarray, row: np.ndarray, group: np.ndarray) -> None:
        """A window, in which each click meets a `row` of the lists and belongs to a `group` of users.

        A click's part is the window's chance, plus how far leaving the click out would move that.
        """
        met = np.bincount(row, minlength=len(lists))
        filled = lists >= 0
        lengths = filled.sum(axis=1)
        places = float(met @ lengths)
        pairs = places**2 - float(met @ lengths**2)
        if not pairs:
            self._by_window.append((0.0, 0))
            return
        exposure = np.bincount(lists[filled], np.repeat(met, lengths))
        chance = float(exposure @ (exposure - 1)) / pairs

        alike = np.where(filled, exposure[lists] - 1, 0).sum(axis=1)
        influence = 2 * (alike - chance * lengths * (places - lengths)) / pairs
        parts = chance + len(row) * influence
        groups = self._by_group.shape[1]
        self._by_group += np.bincount(group, parts[row], groups), np.bincount(group, minlength=groups)
        self._by_window.append((chance * len(row), len(row)))

    def add_clicks(self, clicked: np.ndarray, group: np.ndarray) -> None:
        """A window of readers' own clicks."""
        self.add(clicked[:, np.newaxis], np.arange(len(clicked)), group)

    def estimate(self, across_windows: bool = False) -> Estimate | None:
        """By user and, if asked, by window too. None if no two places were ever alike."""
        parts, clicks = np.array(self._by_window).T
        if not parts.any():
            return None
        by_user = Estimate.of(*self._by_group)
        return by_user.also_by(Estimate.of(parts, clicks)) if across_windows else by_user
