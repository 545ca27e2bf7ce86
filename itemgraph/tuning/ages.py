"""The age limits among which `tune` chooses."""

import numpy as np

from itemgraph.serving.limits import POPULARITY
from itemgraph.serving.supply import Supply
from itemgraph.tuning.aims import Aim

AGES = ("365d", "180d", "90d", "30d", "7d", "2d")
FEWEST_LISTS = 5


def leaves_enough(supply: Supply, age: str, aim: Aim) -> bool:
    """Whether it leaves items for several different lists; under an aim on popularity, in the long tail."""
    inventory = supply.inventory
    left = supply.allowed(age) & (inventory.views > 0)
    if POPULARITY in aim.metrics:
        left &= ~inventory.popular
    return bool(np.count_nonzero(left) >= FEWEST_LISTS * supply.ranker.k)


def lengthened(supply: Supply, age: str, aim: Aim) -> str | None:
    """The shortest age limit, from this one up, that leaves enough items and every pin's target."""
    for longer in reversed(AGES[: AGES.index(age) + 1]):
        if leaves_enough(supply, longer, aim) and supply.fresh(longer)[supply.pin_places.indices].all():
            return longer
    return None
