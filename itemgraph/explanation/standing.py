"""Where each target stands for one source: what forbids it, its score, and what the limits charge it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from itemgraph.explanation.results import Cause, Price
from itemgraph.serving.full_lists import PricedGroup
from itemgraph.serving.listing import Listing
from itemgraph.serving.pricing.kernels import CATEGORISED, HEAD, SAME, WIDENS
from itemgraph.similarity.engines.learned import model_of
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.ranking import Ranker
from itemgraph.similarity.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Standing:
    """Items are numbered as in the supply's inventory."""

    listing: Listing
    source: int

    @property
    def inventory(self) -> Inventory:
        return self.listing.supply.inventory

    def forbidden_by(self, target: int) -> list[Cause]:
        """Everything that forbids a target."""
        if target == self.inventory.unknown:
            return [Cause.UNKNOWN]
        if target == self.source:
            return [Cause.ITSELF]
        return [cause for cause, mask in self._forbidden.items() if mask[target]]

    @cached_property
    def scores(self) -> np.ndarray:
        """Each item's score, or 0."""
        targets, scores = self._best_first
        by_item = np.zeros(len(self.inventory))
        by_item[targets] = scores
        return by_item

    @cached_property
    def ranking(self) -> np.ndarray:
        """The allowed targets that have a score, best first."""
        targets, _ = self._best_first
        is_forbidden = np.any(list(self._forbidden.values()), axis=0)
        return targets[~is_forbidden[targets]]

    @cached_property
    def scorer(self) -> Scorer:
        """The scores from which the engine's plain list is made. The source must be a node."""
        supply = self.listing.supply
        ranker = supply.ranker_among(supply.allowed(self.listing.setting.max_age))
        return ranker.scorer_of(self.listing.fitted.engine, np.array([self.source]))

    def price(self, target: int) -> Price | None:
        """None where there is no limit, or the target was no candidate."""
        if not self.listing.setting.limits.by_metric:
            return None
        group, row, pairs = self._shortlist
        found = pairs[group.chances.pairs.target[pairs] == target]
        if not len(found):
            return None
        pair = found[0]
        views = group.problem.weights["traffic"][row]
        charges = group.choice.prices[row] * group.problem.menu.counts[pair] / views
        return Price(
            worth=float(group.chances.chance[pair]),
            popularity=float(charges[HEAD]),
            confirmation=float(charges[SAME] + charges[CATEGORISED]),
            widens=bool(group.choice.state[pair] == WIDENS),
        )

    @cached_property
    def _forbidden(self) -> dict[Cause, np.ndarray]:
        supply = self.listing.supply
        inventory = self.inventory
        available = supply.rules.available_items(inventory)
        blocked_pair = supply.rules.blocked_pairs(inventory)[[self.source]].toarray()[0] > 0
        blocked_or_linked = supply.blocked[[self.source]].toarray()[0] > 0
        return {
            Cause.UNAVAILABLE: ~available,
            Cause.BLOCKED: supply.rules.blocked_items(inventory),
            Cause.BLOCKED_PAIR: blocked_pair,
            Cause.TOO_OLD: ~supply.fresh(self.listing.setting.max_age),
            Cause.ALREADY_LINKED: blocked_or_linked & ~blocked_pair,
        }

    @cached_property
    def _best_first(self) -> tuple[np.ndarray, np.ndarray]:
        """All targets with a score, and those scores. `learned` scores only what the rules allow."""
        engine = self.listing.fitted.engine
        if self.listing.is_full and model_of(engine):
            group, _, pairs = self._shortlist
            pairs = pairs[np.argsort(-group.chances.score[pairs], kind="stable")]
            return group.chances.pairs.target[pairs], group.chances.score[pairs]
        if self.source >= self.inventory.nodes:
            return np.zeros(0, np.int64), np.zeros(0)

        ranker = self.listing.supply.ranker
        options = replace(ranker.options, new_links_only=False, max_same_category=None, max_exposure=None)
        to_the_end = Ranker(ranker.evidence, len(self.inventory), options, ranker.seed)
        lists = to_the_end.lists(engine.name, self.scorer, np.array([self.source]))
        is_filled = lists.targets[0] >= 0
        return self.inventory.numbered(lists)[0, is_filled], lists.scores[0, is_filled]

    @cached_property
    def _shortlist(self) -> tuple[PricedGroup, int, np.ndarray]:
        """For a full list: the source's group, its row there, and the positions of its pairs."""
        group = next(
            one for one in self.listing.full_lists.groups if self.source in one.chances.pairs.sources
        )
        pairs = group.chances.pairs
        row = int(np.searchsorted(pairs.sources, self.source))
        return group, row, np.arange(pairs.start[row], pairs.start[row + 1])
