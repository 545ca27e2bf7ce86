"""Each source's candidates for a full list, with their chances of being the next click, by any engine."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from itemgraph.common.arrays import Sample, sample_by_size
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.graph.rows import strongest
from itemgraph.serving.limits import CONFIRMATION, CROWDING, POPULARITY, WIDENING, Setting
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.candidates import KINDS, CandidateFinder, CandidatePairs, in_blocks
from itemgraph.similarity.engines import Engine
from itemgraph.similarity.engines.learned import model_of
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.learned.model import SHORTEST_K
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.pair_scores import pair_scores
from itemgraph.similarity.ranking import Ranker
from itemgraph.similarity.scorer import Scorer

TIE_BREAK = 1e-9  # A chance so small that it only orders equals.

LIKELY_HOSTS = 2
# The sample of busy sources has so many for each item that readers spread over, within these bounds.
SOURCES_PER_ITEM = 10
FEWEST_BUSY = 200
MOST_BUSY = 5000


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
    def traffic(self) -> np.ndarray:
        """Each source's share of the next clicks from known pages, if it is one of the `busy_sources`."""
        busy = busy_sources(self.constraints)
        traffic = np.zeros(len(self.stands_for))
        traffic[np.searchsorted(self.pairs.sources, busy.positions)] = busy.stands_for
        return traffic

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
    items = constraints.inventory.unknown
    biases = setting.limits.by_metric if biases is None else biases
    sample = sample or Sample(np.arange(items), np.ones(items))
    (candidates,) = candidates_of_each([sample], constraints, setting, biases)
    return candidates


def candidates_of_each(
    samples: Iterable[Sample], constraints: Constraints, setting: Setting, biases: Collection[str]
) -> Iterator[ScoredCandidates]:
    inventory = constraints.inventory
    check_categories(constraints, biases)
    k = constraints.ranker.k
    wanted = constraints.pin_places
    if WIDENING in biases:
        wanted = wanted + _widening_pairs(inventory, k)
    allowed = constraints.allowed(setting.max_age)
    trend = constraints.activity.trend
    finder = CandidateFinder(inventory, trend, max(k, SHORTEST_K), allowed, constraints.blocked, wanted)

    if model := model_of(setting.engine):
        score_block = partial(model.scored, model.signals(constraints.evidence, inventory), finder)
    for sample in samples:
        sources = np.append(sample.positions, inventory.unknown)
        stands_for = np.append(sample.stands_for, 1)
        if model:
            pairs = in_blocks(score_block, sources, finder, constraints.evidence.workers)
            chance, related = pairs.values
            yield ScoredCandidates(constraints, stands_for, pairs, chance, chance, related > 0)
        else:
            ranker = constraints.ranker_among(allowed)
            pairs, score, chance = _shares_of_scores(setting.engine, ranker, finder, biases, sources)
            yield ScoredCandidates(constraints, stands_for, pairs, score, chance, score > 0)


def sample_with(constraints: Constraints, asked: np.ndarray, others: int, biases: Collection[str]) -> Sample:
    """The asked items, what these biases need beside them, and a sample that stands for the other nodes."""
    inventory = constraints.inventory
    stands_for = np.zeros(inventory.unknown)
    stands_for[asked] = 1
    if CROWDING in biases:
        stands_for[busy_sources(constraints).positions] = 1
    if WIDENING in biases:  # It cannot be told from a sample.
        others = inventory.nodes
    views = inventory.graph.views
    sizes = (views / views.sum() + 1 / inventory.nodes) * (stands_for[: inventory.nodes] == 0)
    drawn, weights = sample_by_size(sizes, max(others, 1))
    stands_for[drawn] = weights
    positions = np.flatnonzero(stands_for)
    return Sample(positions, stands_for[positions])


def busy_sources(constraints: Constraints) -> Sample:
    """A sample of the pages that the next clicks will come from, each with its share of those clicks.

    Only their lists set what a target pays for crowding, so no other list depends on which are asked for.
    """
    trend = constraints.activity.trend[:-1].astype(float)
    size = int(np.clip(SOURCES_PER_ITEM / np.square(trend).sum(), FEWEST_BUSY, MOST_BUSY))
    positions, stands_for = sample_by_size(trend, size)
    return Sample(positions, stands_for * trend[positions])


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
    for other in _other_rankers(ranker, finder, biases):
        lists = other.lists(engine.name, scorer, nodes)
        scores = scores.maximum(_matrix(lists, lists.scores, inventory))

    def make(block: np.ndarray) -> CandidatePairs:
        return finder.of(block, [scores[block], standings[block]], [1.0, 1.0], KINDS * finder.k)

    pairs = in_blocks(make, sources, finder, ranker.evidence.workers)
    score, standing = pairs.values
    share = score / np.maximum(pairs.spread(pairs.sums(score)), 1e-300)
    # Equal scores go as in the engine's plain list. Targets with none follow, by category and then by trend.
    precedence = np.where(score > 0, 3 + standing, pairs.same + finder.trend[pairs.target])
    return pairs, score, share + TIE_BREAK * precedence


def _other_rankers(ranker: Ranker, finder: CandidateFinder, biases: Collection[str]) -> list[Ranker]:
    """The ranker kept to the tail, to other categories and to both, or going deeper, as these biases need."""
    inventory = finder.inventory
    rankers = [ranker]
    if POPULARITY in biases or WIDENING in biases:
        tail = finder.allowed & ~inventory.popular
        rankers.append(replace(ranker, allowed=lambda ids: tail[inventory.numbers(ids)]))
    if CONFIRMATION in biases:
        apart = replace(ranker.options, max_same_category=0)
        rankers += [replace(one, options=apart) for one in rankers]
    if CROWDING in biases:
        rankers.append(replace(ranker, k=KINDS * ranker.k))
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
