"""Each shortlisted target's chance of being the next click, by any engine."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from itemgraph.serving.limits import CONFIRMATION, POPULARITY, WIDENING
from itemgraph.serving.setting import Setting
from itemgraph.serving.supply import Supply
from itemgraph.serving.widening import widening_pairs
from itemgraph.similarity.engines import Engine
from itemgraph.similarity.engines.learned import model_of
from itemgraph.similarity.inventory import Inventory
from itemgraph.similarity.learned.model import SHORTEST_K
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.pair_scores import pair_scores
from itemgraph.similarity.ranking import Ranker
from itemgraph.similarity.scorer import Scorer
from itemgraph.similarity.shortlists.kernel import KINDS
from itemgraph.similarity.shortlists.pairs import Shortlists
from itemgraph.similarity.shortlists.shortlister import Shortlister, in_blocks

TIE_BREAK = 1e-9  # A chance so small that it only orders equals.


@dataclass(frozen=True, eq=False)
class Chances:
    """Shortlists, and for each of their pairs:

    Attributes:
        score: the engine's, or 0 where it has none.
        chance: of being the next click. For an engine other than `learned` this is only its share of the
            shortlist's scores.
        related: whether the log links the two items, or else the target only fills the shortlist.
    """

    pairs: Shortlists
    score: np.ndarray
    chance: np.ndarray
    related: np.ndarray

    def rows(self, first: int, stop: int) -> Chances:
        """Those of a run of the sources."""
        pairs = self.pairs
        own = slice(pairs.start[first], pairs.start[stop])
        part = Shortlists(
            sources=pairs.sources[first:stop],
            start=pairs.start[first : stop + 1] - own.start,
            target=pairs.target[own],
            same=pairs.same[own],
            values=pairs.values[:, own],
        )
        return Chances(part, self.score[own], self.chance[own], self.related[own])


def chances_of(supply: Supply, setting: Setting, biases: Collection[str], sources: np.ndarray) -> Chances:
    """On shortlists that leave room to move these biases. The setting's engine has been fitted."""
    k = supply.ranker.k
    wanted = supply.pin_places
    if WIDENING in biases:
        wanted = wanted + widening_pairs(supply.inventory, k)
    allowed = supply.allowed(setting.max_age)
    trend = supply.activity.trend
    shortlister = Shortlister(supply.inventory, trend, max(k, SHORTEST_K), allowed, supply.blocked, wanted)

    model = model_of(setting.engine)
    if model is None:
        return _shares_of_scores(setting.engine, supply.ranker_among(allowed), shortlister, biases, sources)
    make = partial(model.scored, supply.signals, shortlister)
    pairs = in_blocks(make, sources, shortlister, supply.evidence.workers)
    chance, related = pairs.values
    return Chances(pairs, chance, chance, related > 0)


def _shares_of_scores(
    engine: Engine, ranker: Ranker, shortlister: Shortlister, biases: Collection[str], sources: np.ndarray
) -> Chances:
    """The shortlists hold the engine's exact best targets of each kind, and what is trending after them."""
    inventory = shortlister.inventory
    nodes = sources[sources < inventory.nodes]
    scorer = engine.scorer(ranker.evidence, nodes)
    plain = ranker.lists(engine.name, scorer, nodes)
    places = np.broadcast_to(np.arange(1, plain.targets.shape[1] + 1), plain.targets.shape)
    standings = _matrix(plain, 1 / places, inventory)

    scores = _matrix(plain, plain.scores, inventory).maximum(_wanted_scores(scorer, shortlister))
    for narrower in _narrower(ranker, shortlister, biases):
        lists = narrower.lists(engine.name, scorer, nodes)
        scores = scores.maximum(_matrix(lists, lists.scores, inventory))

    def make(block: np.ndarray) -> Shortlists:
        return shortlister.of(block, [scores[block], standings[block]], [1.0, 1.0], KINDS * shortlister.k)

    pairs = in_blocks(make, sources, shortlister, ranker.evidence.workers)
    score, standing = pairs.values
    share = score / np.maximum(pairs.spread(pairs.sums(score)), 1e-300)
    # Equal scores go as in the engine's plain list. Targets with none follow, by category and then by trend.
    precedence = np.where(score > 0, 3 + standing, pairs.same + shortlister.trend[pairs.target])
    return Chances(pairs, score, share + TIE_BREAK * precedence, score > 0)


def _narrower(ranker: Ranker, shortlister: Shortlister, biases: Collection[str]) -> list[Ranker]:
    """The ranker kept to the tail, to other categories and to both, as far as these biases need."""
    inventory = shortlister.inventory
    rankers = [ranker]
    if POPULARITY in biases or WIDENING in biases:
        tail = shortlister.allowed & ~inventory.popular
        rankers.append(replace(ranker, allowed=lambda ids: tail[inventory.numbers(ids)]))
    if CONFIRMATION in biases:
        apart = replace(ranker.options, max_same_category=0)
        rankers += [replace(one, options=apart) for one in rankers]
    return rankers[1:]


def _wanted_scores(scorer: Scorer, shortlister: Shortlister) -> sparse.csr_array:
    """The scores of the pairs that are on a shortlist whatever their rank, such as pins."""
    inventory = shortlister.inventory
    shape = len(inventory), len(inventory)
    if shortlister.wanted is None or not shortlister.wanted.nnz:
        return sparse.csr_array(shape, dtype=np.float32)
    source, target = shortlister.wanted[: inventory.nodes, : inventory.nodes].nonzero()
    scores = np.nan_to_num(pair_scores(scorer, source.astype(np.int64), target.astype(np.int64)))
    return sparse.csr_array((scores, (source, target)), shape)


def _matrix(lists: Lists, values: np.ndarray, inventory: Inventory) -> sparse.csr_array:
    row, place = np.nonzero(lists.targets >= 0)
    cells = lists.sources[row], inventory.numbered(lists)[row, place]
    return sparse.csr_array((values[row, place], cells), (len(inventory), len(inventory)))
