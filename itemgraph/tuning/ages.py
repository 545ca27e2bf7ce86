"""The age limits among which `tune` chooses."""

import numpy as np

from itemgraph.serving.supply import Supply

AGES = ("365d", "180d", "90d", "30d", "7d", "2d")
FEWEST_LISTS = 5


def leaves_enough(supply: Supply, age: str) -> bool:
    """Whether the long tail alone could fill several different lists."""
    inventory = supply.inventory
    tail = supply.allowed(age) & ~inventory.popular & (inventory.views > 0)
    return bool(np.count_nonzero(tail) >= FEWEST_LISTS * supply.ranker.k)


def lengthened(supply: Supply, age: str) -> str | None:
    """The shortest age limit, from this one up, that leaves enough items and every pin's target."""
    for longer in reversed(AGES[: AGES.index(age) + 1]):
        if leaves_enough(supply, longer) and supply.fresh(longer)[supply.pin_places.indices].all():
            return longer
    return None
