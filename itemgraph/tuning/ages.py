"""The age limits among which `tune` chooses."""

import numpy as np

from itemgraph.serving.limits import POPULARITY
from itemgraph.serving.rules import Constraints
from itemgraph.tuning.aims import Aim

AGES = ("365d", "180d", "90d", "30d", "7d", "2d")
FEWEST_LISTS = 5


def leaves_enough(constraints: Constraints, age: str, aim: Aim) -> bool:
    """Whether it leaves items for several different lists; under an aim on popularity, in the long tail."""
    inventory = constraints.inventory
    left = constraints.allowed(age) & (inventory.views > 0)
    if POPULARITY in aim.metrics:
        left &= ~inventory.popular
    return bool(np.count_nonzero(left) >= FEWEST_LISTS * constraints.ranker.k)


def lengthened(constraints: Constraints, age: str, aim: Aim) -> str | None:
    """The shortest age limit, from this one up, that leaves enough items and every pin's target."""
    for longer in reversed(AGES[: AGES.index(age) + 1]):
        if (
            leaves_enough(constraints, longer, aim)
            and constraints.fresh(longer)[constraints.pin_places.indices].all()
        ):
            return longer
    return None
