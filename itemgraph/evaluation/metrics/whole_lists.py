"""The metrics of whole lists: how varied each is, and how they spread over the catalogue."""

import numpy as np

from itemgraph.common.jit import bare_kernel
from itemgraph.evaluation.intervals import Value, undefined, wilson
from itemgraph.evaluation.metrics.declaration import NO_LISTS, share, table_metric
from itemgraph.evaluation.metrics.inputs import Pairs, RandomPicks, Tally, Weighed
from itemgraph.evaluation.offers import Offers
from itemgraph.graph.categories import share_a_category
from itemgraph.graph.rows import Rows, rows_of

_SAMPLED = undefined("a sample of sources cannot give it")


@share(
    "Diversity in a list",
    "Divers.",
    better="higher",
    further=True,
    needs_categories=True,
    undefined_when="no list has two categorised items",
)
def intra_list_diversity(pairs: Pairs) -> Tally | None:
    """The share of couples of items in a list that share no category.

    The mean over the lists with two categorised items or more. After the intra-list similarity of Ziegler,
    McNee, Konstan and Lausen (2005).

    >>> from itemgraph.evaluation.example import score
    >>> score("intra_list_diversity", d="a b c")
    0.667
    """
    if pairs.offers.k in (None, 1):
        return None
    categories = pairs.offers.categories
    couples = np.zeros(pairs.counts.shape[0])
    alike = np.zeros_like(couples)
    _count_couples(rows_of(categories.member), categories.known, rows_of(pairs.counts), couples, alike)
    has_couple = couples > 0
    return Tally(has_couple - alike / np.maximum(couples, 1), has_couple.astype(float))


@bare_kernel
def _count_couples(
    member: Rows, known: np.ndarray, lists: Rows, couples: np.ndarray, alike: np.ndarray
) -> None:
    """Count each list's couples of categorised items, and those that share a category."""
    for row in range(len(couples)):
        targets = lists.column[lists.start[row] : lists.start[row + 1]]
        for place, one in enumerate(targets):
            if known[one]:
                for other in targets[:place]:
                    couples[row] += known[other]
                    alike[row] += share_a_category(member, np.int64(one), np.int64(other))


@table_metric("Source coverage", "Has\nlist", better="higher", further=True)
def source_coverage(table: Weighed[Offers]) -> Value:
    """The share of items that get a list.

    Sources with a list / nodes. From a sample of sources it has an interval. Our own: it tells how much the
    shares leave out.

    >>> from itemgraph.evaluation.example import score
    >>> score("source_coverage", a="b", c="b")
    0.4
    """
    has_list = table.offers.lengths > 0
    return wilson(has_list, np.ones(len(has_list))) if table.is_sample else Value(float(has_list.mean()))


def _widening_of_random(table: Weighed[RandomPicks]) -> Value:
    others = table.offers.others
    missed_by_one_list = 1 - min(table.k or 1, others) / others
    return Value(1 - missed_by_one_list**others)


@table_metric(
    "Widening", "Widen.", better="higher", gist="Share of items recommended", for_random=_widening_of_random
)
def widening(table: Weighed[Offers]) -> Value:
    """The share of items that are recommended at least once.

    Distinct targets / nodes. Blot et al.

    >>> from itemgraph.evaluation.example import score
    >>> score("widening", a="b c", c="b")
    0.4
    """
    if table.is_sample:
        return _SAMPLED
    nodes = len(table.graph)
    return Value(float(np.count_nonzero(table.offers.exposure[:nodes]) / nodes))


@table_metric("Gini", better="lower", further=True)
def gini(table: Weighed[Offers]) -> Value:
    """How unequally items are recommended: 0 if all equally often, near 1 if one item takes everything.

    The sum of |x[i] - x[j]| over all nodes i and j, over 2 n sum(x), where x counts the lists that hold a
    node. Gini (1912).

    >>> from itemgraph.evaluation.example import score
    >>> score("gini", b="a", c="a")
    0.8
    """
    if table.is_sample:
        return _SAMPLED
    nodes = len(table.graph)
    exposure = table.offers.exposure[:nodes]
    if not exposure.any():
        return undefined("no item of the graph is recommended")
    return Value(gini_coefficient(exposure))


def gini_coefficient(amounts: np.ndarray) -> float:
    count = len(amounts)
    below_less_above = np.arange(1 - count, count, 2, dtype=float)
    return float((below_less_above * np.sort(amounts)).sum() / count / amounts.sum())


@table_metric("Tied", better=None, further=True)
def tied_share(table: Weighed[Offers]) -> Value:
    """The share of lists whose last place ties with an item left out, so that the tie rule chose.

    Lists with score[k] = score[k + 1] > 0, over the lists that are not empty. Our own.

    >>> import itemgraph as ig
    >>> from itemgraph.evaluation.example import GRAPH
    >>> metrics = ig.audit(GRAPH, engine="common_neighbors", k=1).metrics
    >>> metrics.query("metric == 'tied_share'")["value"].item()  # Only c has two items at two steps.
    0.2
    """
    lists = table.offers.lists
    if lists is None or lists.runner_up is None:
        return undefined("the candidates left out are not known")
    listed = np.count_nonzero(lists.targets[:, 0] >= 0)
    if not listed:
        return undefined(NO_LISTS)
    places = lists.scores.shape[1]
    k = min(table.k or places, places)
    next_best = lists.scores[:, k] if k < places else lists.runner_up
    tied = (next_best > 0) & (next_best == lists.scores[:, k - 1])
    return Value(float(np.count_nonzero(tied) / listed))
