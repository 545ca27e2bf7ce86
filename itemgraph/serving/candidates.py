"""Each source's candidates for a full list, with their chances of being the next click, by any engine."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.sampling import Sample
from itemgraph.serving.limits import CONFIRMATION, POPULARITY, WIDENING, Setting
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.candidates import KINDS, CandidateFinder, CandidatePairs, in_blocks
from itemgraph.similarity.engines import Engine
from itemgraph.similarity.engines.learned import model_of
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.learned.model import SHORTEST_K
from itemgraph.similarity.learned.relations import strongest
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.pair_scores import pair_scores
from itemgraph.similarity.ranking import Ranker
from itemgraph.similarity.scorer import Scorer

TIE_BREAK = 1e-9  # A chance so small that it only orders equals.

LIKELY_HOSTS = 2


@dataclass(frozen=True, eq=False)
class ScoredCandidates:
    """The pairs of some sources: nodes, then items outside the graph, and last that of the default list.

    Attributes:
        stands_for: how many sources each one stands for, if they are a sample.
        score: for each pair, the engine's; or 0 where it has none.
        chance: of being the next click. For an engine other than `learned` this is only the pair's share of
            its source's scores.
        related: whether the log links the two items, or else the target only fills the list.
    """

    constraints: Constraints
    stands_for: np.ndarray
    pairs: CandidatePairs
    score: np.ndarray
    chance: np.ndarray
    related: np.ndarray

    @cached_property
    def views(self) -> np.ndarray:
        """Those of the items that each source stands for."""
        return self.stands_for * np.maximum(self.constraints.inventory.views[self.pairs.sources], 1)


def scored_candidates(
    constraints: Constraints,
    setting: Setting,
    biases: Collection[str] | None = None,
    sample: Sample | None = None,
) -> ScoredCandidates:
    """For every item or a sample of them, and for the default list. The setting's engine has been fitted.

    `biases` are those to leave room for, by default those that the setting limits.
    """
    inventory = constraints.inventory
    biases = setting.limits.by_metric if biases is None else biases
    check_categories(constraints, biases)
    sample = sample or Sample(np.arange(inventory.unknown), np.ones(inventory.unknown))
    sources = np.append(sample.positions, inventory.unknown)
    stands_for = np.append(sample.stands_for, 1)

    k = constraints.ranker.k
    wanted = constraints.pin_places
    if WIDENING in biases:
        wanted = wanted + _widening_pairs(inventory, k)
    allowed = constraints.allowed(setting.max_age)
    trend = constraints.activity.trend
    finder = CandidateFinder(inventory, trend, max(k, SHORTEST_K), allowed, constraints.blocked, wanted)

    model = model_of(setting.engine)
    if model is None:
        ranker = constraints.ranker_among(allowed)
        pairs, score, chance = _shares_of_scores(setting.engine, ranker, finder, biases, sources)
        return ScoredCandidates(constraints, stands_for, pairs, score, chance, score > 0)
    make = partial(model.scored, constraints.signals, finder)
    pairs = in_blocks(make, sources, finder, constraints.evidence.workers)
    chance, related = pairs.values
    return ScoredCandidates(constraints, stands_for, pairs, chance, chance, related > 0)


def check_categories(constraints: Constraints, biases: Collection[str]) -> None:
    if CONFIRMATION in biases and not len(constraints.evidence.graph.categories.names):
        raise ItemgraphError(
            f"An aim on confirmation needs categories: give {named('categories')} or {named('category')}."
        )


def _shares_of_scores(
    engine: Engine, ranker: Ranker, finder: CandidateFinder, biases: Collection[str], sources: np.ndarray
) -> tuple[CandidatePairs, np.ndarray, np.ndarray]:
    """The engine's exact best targets of each kind, then what is trending; with their scores and chances."""
    inventory = finder.inventory
    nodes = sources[sources < inventory.nodes]
    scorer = engine.scorer(ranker.evidence, nodes)
    plain = ranker.lists(engine.name, scorer, nodes)
    places = np.broadcast_to(np.arange(1, plain.targets.shape[1] + 1), plain.targets.shape)
    standings = _matrix(plain, 1 / places, inventory)

    scores = _matrix(plain, plain.scores, inventory).maximum(_wanted_scores(scorer, finder))
    for narrower in _narrower(ranker, finder, biases):
        lists = narrower.lists(engine.name, scorer, nodes)
        scores = scores.maximum(_matrix(lists, lists.scores, inventory))

    def make(block: np.ndarray) -> CandidatePairs:
        return finder.of(block, [scores[block], standings[block]], [1.0, 1.0], KINDS * finder.k)

    pairs = in_blocks(make, sources, finder, ranker.evidence.workers)
    score, standing = pairs.values
    share = score / np.maximum(pairs.spread(pairs.sums(score)), 1e-300)
    # Equal scores go as in the engine's plain list. Targets with none follow, by category and then by trend.
    precedence = np.where(score > 0, 3 + standing, pairs.same + finder.trend[pairs.target])
    return pairs, score, share + TIE_BREAK * precedence


def _narrower(ranker: Ranker, finder: CandidateFinder, biases: Collection[str]) -> list[Ranker]:
    """The ranker kept to the tail, to other categories and to both, as far as these biases need."""
    inventory = finder.inventory
    rankers = [ranker]
    if POPULARITY in biases or WIDENING in biases:
        tail = finder.allowed & ~inventory.popular
        rankers.append(replace(ranker, allowed=lambda ids: tail[inventory.numbers(ids)]))
    if CONFIRMATION in biases:
        apart = replace(ranker.options, max_same_category=0)
        rankers += [replace(one, options=apart) for one in rankers]
    return rankers[1:]


def _wanted_scores(scorer: Scorer, finder: CandidateFinder) -> sparse.csr_array:
    """The scores of the pairs that are candidates whatever their rank, such as pins."""
    inventory = finder.inventory
    shape = len(inventory), len(inventory)
    if finder.wanted is None or not finder.wanted.nnz:
        return sparse.csr_array(shape, dtype=np.float32)
    source, target = finder.wanted[: inventory.nodes, : inventory.nodes].nonzero()
    scores = np.nan_to_num(pair_scores(scorer, source.astype(np.int64), target.astype(np.int64)))
    return sparse.csr_array((scores, (source, target)), shape)


def _matrix(lists: Lists, values: np.ndarray, inventory: Inventory) -> sparse.csr_array:
    row, place = np.nonzero(lists.targets >= 0)
    cells = lists.sources[row], inventory.numbered(lists)[row, place]
    return sparse.csr_array((values[row, place], cells), (len(inventory), len(inventory)))


def reserved_hosts(inventory: Inventory) -> np.ndarray:
    """A different source for each node, so that all nodes can be listed at once.

    It is the next less viewed node, of the same category where there is one.
    """
    member = inventory.member
    categorised = inventory.categorised
    first_category = np.full(len(inventory), -1)
    first_category[categorised] = member.indices[member.indptr[:-1][categorised]]
    ring = np.argsort(first_category[: inventory.nodes], kind="stable")
    host = np.empty_like(ring)
    host[ring] = np.roll(ring, -1)
    return host


def _widening_pairs(inventory: Inventory, k: int) -> sparse.csr_array:
    """Sources x targets. Each node is a target of its reserved host, and of those that most lead to it."""
    graph = inventory.graph
    likely = strongest(graph.weights.multiply(1 / graph.views).tocsr(), LIKELY_HOSTS).T.tocsr()
    likely = strongest(likely, LIKELY_HOSTS * k)  # A hub cannot list all its leaves.
    cells = reserved_hosts(inventory), np.arange(inventory.nodes)
    reserved = sparse.csr_array((np.ones(inventory.nodes), cells), likely.shape)
    return inventory.square(likely + reserved)
