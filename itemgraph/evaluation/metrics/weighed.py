"""What a table metric is worked out from: the offers, their shares, and the sources' weights."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from itemgraph.evaluation.intervals import Value
from itemgraph.evaluation.metrics.pairs import Tally
from itemgraph.evaluation.metrics.random_picks import RandomPicks, sum_of_close
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.category_graph import SAME
from itemgraph.graph.itemgraph import ItemGraph

Offered = TypeVar("Offered", bound=Offers | RandomPicks)


@dataclass(eq=False)
class Weighed(Generic[Offered]):
    """Offers under one weighting of their sources. `values` has the metrics worked out so far."""

    graph: ItemGraph
    offers: Offered
    k: int | None
    weights: np.ndarray
    tallies: dict[str, Tally]
    values: dict[str, Value] = field(default_factory=dict)

    @property
    def is_sample(self) -> bool:
        """Whether only some of the nodes were asked for a list."""
        return len(self.offers.sources) < len(self.graph)

    @cached_property
    def shuffled(self) -> Tally:
        """The tally of confirmation, if the same targets were handed to the same sources at random."""
        categories = self.offers.categories
        from_categorised = self.weights * categories.known[self.offers.sources]
        received = self.offers.received(from_categorised) * categories.known
        chance_of_same = sum_of_close(categories, SAME, received)[self.offers.sources] / received.sum()
        whole = self.tallies["confirmation"].whole
        return Tally(whole * chance_of_same, whole)
