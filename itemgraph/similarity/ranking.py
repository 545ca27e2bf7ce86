"""From engines to lists, under the options and masks that shape them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.graph.rows import Rows, rows_of
from itemgraph.similarity.engines import ENGINES, Engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.options import ListOptions
from itemgraph.similarity.scorer import Scorer
from itemgraph.similarity.topk.caps import Caps, top_k_within
from itemgraph.similarity.topk.driver import NO_ROWS, query_of, top_k, top_k_of_both
from itemgraph.similarity.topk.heap import tie_order
from itemgraph.similarity.topk.product import ROUNDING, product_of
from itemgraph.similarity.topk.search import Found
from itemgraph.similarity.topk.selection import Query

SHARING_A_SEARCH = (ENGINES["cosine"], ENGINES["pearson"])
BYTES_PER_PLACE = 24
SHARED_BYTES_PER_PLACE = 64  # A shared search makes longer lists, and holds two engines' at once.
LEAST_MEMORY = 2**26  # So little is never refused.


@dataclass(frozen=True)
class Ranker:
    """Makes lists of up to k for some nodes, under one set of options.

    Attributes:
        allowed: from ids to the mask of those that may be listed. Every node still gets a list of its own.
        blocked: a row for each node. No source gets a target that is in its row.
    """

    evidence: Evidence
    k: int
    options: ListOptions = ListOptions()
    seed: int = 0
    allowed: Callable[[pd.Index], np.ndarray] | None = None
    blocked: sparse.csr_array | None = None

    def each(self, engines: Sequence[Engine], sources: np.ndarray | None = None) -> Iterator[Lists]:
        """Each engine's lists, in turn, for these nodes or else for all."""
        sources = np.arange(len(self.evidence.graph)) if sources is None else sources.astype(np.int64)
        has_room = SHARED_BYTES_PER_PLACE * len(sources) * (self.k + 1) <= self._memory
        share = set(SHARING_A_SEARCH) <= set(engines) and has_room and not self._is_limited
        shared: dict[Engine, Lists] = {}
        for engine in engines:
            if share and engine in SHARING_A_SEARCH:
                shared = shared or self._cosine_and_pearson(sources)
                yield shared[engine]
            else:
                yield self.lists(engine.name, self.scorer_of(engine, sources), sources)

    def scorer_of(self, engine: Engine, sources: np.ndarray) -> Scorer:
        """The engine's scores, for these sources' lists."""
        searched = self._searched_for(sources)
        return engine.scorer(self.evidence, searched, self._allowed_nodes, self._blocked_pairs, self.k)

    def lists(self, name: str, scorer: Scorer, sources: np.ndarray) -> Lists:
        """The lists that these scores give. `name` labels the progress."""
        sources = sources.astype(np.int64, copy=False)
        query = self._query(scorer)
        length = self._list_length(query, sources)
        workers = self.evidence.workers
        if self._is_limited:
            searched = self._searched_for(sources)
            lists = Lists(
                searched, *top_k_within(name, query, self._limits(scorer), searched, length, workers)
            )
            if self.options.max_exposure:
                lists = lists.rows(sources)
        else:
            lists = _cut(sources, top_k(name, query, sources, length + 1, workers), length)
        return replace(lists, outsiders=scorer.outsiders.ids, default=self._default_list(scorer))

    def _cosine_and_pearson(self, sources: np.ndarray) -> dict[Engine, Lists]:
        cosine, pearson = SHARING_A_SEARCH
        first = self._query(cosine.scorer(self.evidence))
        second = self._query(pearson.scorer(self.evidence))
        length = self._list_length(first, sources)
        names = (cosine.name, pearson.name)
        both = top_k_of_both(names, first, second, sources, length + 1, self.evidence.workers)
        return {cosine: _cut(sources, both[0], length), pearson: _cut(sources, both[1], length)}

    def _query(self, scorer: Scorer) -> Query:
        product = product_of(replace(scorer, discount=self._discount(scorer)))
        allowed = self._allowed_targets(scorer)
        if _ranks_alike(scorer) and not self._is_limited:
            allowed &= self._within_reach(
                self._weighed(scorer, scorer.target_scale * scorer.right.toarray()[0])
            )
        seed = self.seed if self.options.ties == "random" else None
        return query_of(product, tie_order(len(allowed), seed), allowed, self._blocked_rows)

    def _within_reach(self, scores: np.ndarray) -> np.ndarray:
        """Where all sources rank the targets alike, the few that can be in a list or be its runner-up."""
        most_passed_over = 1 + np.diff(self._blocked_rows.start).max(initial=0)  # The source itself is one.
        last = min(self.k + most_passed_over, len(scores) - 1)
        return scores >= -np.partition(-scores, last)[last] * (1 - ROUNDING)

    def _default_list(self, scorer: Scorer) -> Lists | None:
        """The list of a source that is no node. Among equal scores the more viewed node goes first."""
        if scorer.default is None:
            return None
        scores = self._weighed(scorer, scorer.default).astype(np.float32)
        best = np.argsort(-scores, kind="stable")[np.newaxis, : self.k]
        targets = np.where(scores[best] > 0, best, -1).astype(np.int32)
        return Lists(np.array([-1]), targets, scores[best], outsiders=scorer.outsiders.ids)

    def _weighed(self, scorer: Scorer, scores: np.ndarray | float) -> np.ndarray:
        """A score for each target, after the discount and the mask."""
        return scores * self._discount(scorer) * self._allowed_targets(scorer)

    def _discount(self, scorer: Scorer) -> np.ndarray | float:
        if not self.options.popularity_discount:
            return 1.0
        views = np.append(self.evidence.graph.views, scorer.outsiders.views)
        return np.maximum(views, 1) ** -self.options.popularity_discount

    def _allowed_targets(self, scorer: Scorer) -> np.ndarray:
        return np.append(self._allowed_nodes, self._allowed_among(scorer.outsiders.ids))

    @cached_property
    def _allowed_nodes(self) -> np.ndarray:
        return self._allowed_among(self.evidence.graph.ids)

    def _allowed_among(self, ids: pd.Index) -> np.ndarray:
        return self.allowed(ids) if self.allowed and len(ids) else np.ones(len(ids), bool)

    @cached_property
    def _blocked_pairs(self) -> sparse.csr_array | None:
        blocked = None if self.blocked is None else (self.blocked != 0).astype(np.int32).sorted_indices()
        if not self.options.new_links_only:
            return blocked
        links = self.evidence.graph.weights
        if blocked is None:
            return links
        # Blocked targets may lie beyond the last node.
        return sparse.csr_array((links.data, links.indices, links.indptr), blocked.shape) + blocked

    @cached_property
    def _blocked_rows(self) -> Rows:
        blocked = self._blocked_pairs
        # The values are of no use, and each type of them would be compiled anew.
        return NO_ROWS if blocked is None else rows_of(blocked)._replace(value=NO_ROWS.value)

    @property
    def _memory(self) -> int:
        return max(self.evidence.workers.memory, LEAST_MEMORY)

    @property
    def _is_limited(self) -> bool:
        return self.options.max_same_category is not None or self.options.max_exposure is not None

    def _searched_for(self, sources: np.ndarray) -> np.ndarray:
        """Under a cap on exposure a list depends on those of all more viewed items, so these are made too."""
        return np.arange(sources.max(initial=0) + 1) if self.options.max_exposure else sources

    def _limits(self, scorer: Scorer) -> Caps:
        graph = self.evidence.graph
        categories = graph.categories
        most_same = self.options.max_same_category
        if most_same is not None and not len(categories.names):
            raise ItemgraphError(
                f"{named('max_same_category')} needs categories: "
                f"give {named('categories')} or {named('category')}."
            )
        if len(scorer.outsiders.ids):
            categories = categories.with_outsiders(scorer.outsiders.ids, graph.item_categories)
        most_lists = min(self.options.max_exposure or 0, len(graph))
        return Caps(
            rows_of(categories.member),
            most_same=self.k if most_same is None else min(most_same, self.k),
            room=np.full(scorer.right.shape[1] if most_lists else 0, most_lists, np.int32),
        )

    def _list_length(self, query: Query, sources: np.ndarray) -> int:
        """k, or less if there are not that many targets. Refuses lists that would not fit the memory."""
        length = max(1, min(self.k, len(query.product.formula.target_scale) - 1))
        count = len(self._searched_for(sources))
        needed = BYTES_PER_PLACE * count * (length + 1)
        if needed > self._memory:
            raise ItemgraphError(
                f"Lists of {self.k:,} for {count:,} items need about {in_units(needed)}, which is "
                f"more than {named('memory')}. Lower {named('k')}, "
                f"or shrink the graph with {named('min_views')}."
            )
        return length


def _ranks_alike(scorer: Scorer) -> bool:
    """Whether every source orders the targets by one row of scaled entries, as with `Scorer.of_items`."""
    has_one_row = scorer.right.shape[0] == 1
    return has_one_row and not scorer.binary and scorer.sizes is None and not np.any(scorer.offset)


def _cut(sources: np.ndarray, found: Found, length: int) -> Lists:
    """The first places of longer lists, with the next one as the runner-up."""
    targets = found.targets[:, :length].copy()
    scores = found.scores[:, :length].copy()
    return Lists(sources, targets, scores, runner_up=found.scores[:, length].copy())
