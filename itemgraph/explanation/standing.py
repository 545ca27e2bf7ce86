"""Where each target stands for one source: its facts, what forbids it, its score, and what it is charged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from itemgraph.explanation.results import Cause, Item, Price
from itemgraph.graph.event_counts import NEVER_VIEWED
from itemgraph.graph.titles import titles_of
from itemgraph.logs.ids import as_text
from itemgraph.serving.full_lists import Selection
from itemgraph.serving.pricing_kernels import CATEGORISED, HEAD, SAME, WIDENS
from itemgraph.serving.recommender import Recommender
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.engines.learned import model_of
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.ranking import Ranker
from itemgraph.similarity.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Standing:
    """Items are numbered as in the constraints' inventory."""

    recommender: Recommender
    source: int

    @property
    def inventory(self) -> Inventory:
        return self.recommender.constraints.inventory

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
        constraints = self.recommender.constraints
        ranker = constraints.ranker_among(constraints.allowed(self.recommender.setting.max_age))
        return ranker.scorer_of(self.recommender.setting.engine, np.array([self.source]))

    def price(self, target: int) -> Price | None:
        """None where there is no limit, or the target was no candidate."""
        if not self.recommender.setting.limits.by_metric:
            return None
        selection = self._selection
        candidates = selection.candidates
        row, pairs = self._own_pairs
        found = pairs[candidates.pairs.target[pairs] == target]
        if not len(found):
            return None
        pair = found[0]
        charges = selection.prices[row] * selection.priced.counts[pair] / candidates.views[row]
        return Price(
            worth=float(candidates.chance[pair]),
            popularity=float(charges[HEAD]),
            confirmation=float(charges[SAME] + charges[CATEGORISED]),
            crowding=float((selection.gain[pair] - selection.priced.gain[pair]) / candidates.views[row]),
            widens=bool(selection.state[pair] == WIDENS),
        )

    @cached_property
    def _selection(self) -> Selection:
        return self.recommender.selection_with(self.source)

    @cached_property
    def _forbidden(self) -> dict[Cause, np.ndarray]:
        constraints = self.recommender.constraints
        inventory = self.inventory
        available = constraints.rules.available_items(inventory)
        blocked_pair = constraints.rules.blocked_pairs(inventory)[[self.source]].toarray()[0] > 0
        blocked_or_linked = constraints.blocked[[self.source]].toarray()[0] > 0
        return {
            Cause.UNAVAILABLE: ~available,
            Cause.BLOCKED: constraints.rules.blocked_items(inventory),
            Cause.BLOCKED_PAIR: blocked_pair,
            Cause.TOO_OLD: ~constraints.fresh(self.recommender.setting.max_age),
            Cause.ALREADY_LINKED: blocked_or_linked & ~blocked_pair,
        }

    @cached_property
    def _best_first(self) -> tuple[np.ndarray, np.ndarray]:
        """All targets with a score, and those scores. `learned` scores only what the rules allow."""
        engine = self.recommender.setting.engine
        if self.recommender.is_full and model_of(engine):
            candidates = self._selection.candidates
            _, pairs = self._own_pairs
            pairs = pairs[np.argsort(-candidates.score[pairs], kind="stable")]
            return candidates.pairs.target[pairs], candidates.score[pairs]
        if self.source >= self.inventory.nodes:
            return np.zeros(0, np.int64), np.zeros(0)

        ranker = self.recommender.constraints.ranker
        options = replace(ranker.options, new_links_only=False, max_same_category=None, max_exposure=None)
        to_the_end = Ranker(ranker.evidence, len(self.inventory), options, ranker.seed)
        lists = to_the_end.lists(engine.name, self.scorer, np.array([self.source]))
        is_filled = lists.targets[0] >= 0
        return self.inventory.numbered(lists)[0, is_filled], lists.scores[0, is_filled]

    @cached_property
    def _own_pairs(self) -> tuple[int, np.ndarray]:
        """For a full list: the source's row among the candidates, and the positions of its pairs."""
        pairs = self._selection.candidates.pairs
        row = int(np.searchsorted(pairs.sources, self.source))
        return row, np.arange(pairs.start[row], pairs.start[row + 1])


@dataclass(frozen=True, eq=False)
class ItemFacts:
    constraints: Constraints
    titles: pd.DataFrame | None

    def of_number(self, number: int) -> Item:
        return self._item(number, self.constraints.inventory.ids[[number]])

    def of_id(self, one_id: pd.Index) -> Item:
        """An unknown item keeps the id as it was given."""
        inventory = self.constraints.inventory
        number = int(inventory.numbers(one_id)[0])
        return self._item(number, one_id) if number == inventory.unknown else self.of_number(number)

    def shared_categories(self, one: int, other: int) -> list[str]:
        inventory = self.constraints.inventory
        member = inventory.member
        shared = member[[one]].multiply(member[[other]]).nonzero()[1]
        return inventory.categories.names.take(shared).tolist()

    def _item(self, number: int, one_id: pd.Index) -> Item:
        inventory = self.constraints.inventory
        text = as_text(one_id)[0].as_py()
        return Item(
            id=text,
            title=titles_of([text], self.titles).get(text),
            views=int(inventory.views[number]),
            neighbours=int(inventory.graph.degrees[number]) if number < inventory.nodes else 0,
            is_popular=bool(inventory.popular[number]),
            last_view=self._last_view(number),
        )

    def _last_view(self, number: int) -> str | None:
        log = self.constraints.evidence.log
        if log is None or log.clock is None:
            return None
        tick = self.constraints.activity.last[number]
        return None if tick == NEVER_VIEWED else log.clock.show(tick)
