"""How narrowly attention is spread: over how many items readers' clicks go, and the places of lists."""

import numpy as np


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
