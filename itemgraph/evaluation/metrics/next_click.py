"""The metrics of next-click accuracy. Each gives what a later click is worth, by its rank in the list.

A rank counts from 1. The doctests ask about a click at rank 1, one at rank 3, a miss, and one with no list.
"""

import numpy as np

from itemgraph.evaluation.intervals import Estimate
from itemgraph.evaluation.metrics.declaration import click_metric, crowding_metric

NO_LIST = -1
MISS = 0


@click_metric("Hit rate", "Hit\nrate", better="higher")
def hit_rate(rank: np.ndarray, k: int) -> np.ndarray:
    """The share of later clicks that are in the list of the item before them; also called recall.

    1 if rank <= k. As in Ludewig and Jannach (2018).

    >>> hit_rate(np.array([1, 3, MISS, NO_LIST]), k=2).tolist()
    [1.0, 0.0, 0.0, 0.0]
    """
    return ((rank > MISS) & (rank <= k)).astype(float)


@click_metric("Precision", better="higher", decimals=4)
def precision(rank: np.ndarray, k: int) -> np.ndarray:
    """The hit rate, divided by the length of the list.

    1 / k for a hit. As in Ludewig and Jannach (2018).

    >>> precision(np.array([1, 3, MISS, NO_LIST]), k=4).tolist()
    [0.25, 0.25, 0.0, 0.0]
    """
    return hit_rate(rank, k) / k


@click_metric("MRR", better="higher")
def mrr(rank: np.ndarray, k: int) -> np.ndarray:
    """The mean over later clicks of 1 / their rank in the list, with 0 for a miss.

    The mean reciprocal rank, as in Ludewig and Jannach (2018).

    >>> mrr(np.array([1, 3, MISS, NO_LIST]), k=4).round(2).tolist()
    [1.0, 0.33, 0.0, 0.0]
    """
    return hit_rate(rank, k) / np.maximum(rank, 1)


@click_metric("nDCG", better="higher")
def ndcg(rank: np.ndarray, k: int) -> np.ndarray:
    """The mean over later clicks of 1 / log2(1 + their rank), with 0 for a miss.

    The normalised discounted cumulative gain of Järvelin and Kekäläinen (2002), with one relevant item.

    >>> ndcg(np.array([1, 3, MISS, NO_LIST]), k=4).tolist()
    [1.0, 0.5, 0.0, 0.0]
    """
    return hit_rate(rank, k) / np.log2(np.maximum(rank, 1) + 1)


@click_metric("No list", "No\nlist", better="lower")
def no_list_share(rank: np.ndarray, k: int) -> np.ndarray:
    """The share of later clicks from an item that had no list. They count as misses.

    Our own: it tells how much of the test an engine could not even attempt.

    >>> no_list_share(np.array([1, 3, MISS, NO_LIST]), k=4).tolist()
    [0.0, 0.0, 0.0, 1.0]
    """
    return (rank == NO_LIST).astype(float)


@click_metric("New-link hit rate", "New\nlinks", better="higher", new_links_only=True)
def new_link_hit_rate(rank: np.ndarray, k: int) -> np.ndarray:
    """The hit rate on the later clicks between two known items that nobody had moved between yet.

    This is the task that link prediction was made for: Liben-Nowell and Kleinberg (2007).

    >>> new_link_hit_rate(np.array([1, 3, MISS, NO_LIST]), k=4).tolist()
    [1.0, 1.0, 0.0, 0.0]
    """
    return hit_rate(rank, k)


@crowding_metric("Crowding", "Crowd-\ning", better="lower", decimals=2)
def crowding(lists: Estimate, readers: Estimate) -> Estimate:
    """How many times fewer items the lists show than readers choose. At 1 they spread attention as readers
    do. At 4, readers who spread over 200 items would be shown 50.

    The chance that two places met at different clicks hold one item, over the chance that two clicks go to
    one item. Our own, after Simpson (1949).

    >>> exactly = lambda chance: Estimate(chance, pulls=np.zeros(1), size=1)
    >>> crowding(lists=exactly(1 / 50), readers=exactly(1 / 200)).value
    4.0
    """
    return lists / readers


@crowding_metric("Effective items", "Items\nshown", better="higher", decimals=0, for_readers=True)
def effective_items(lists: Estimate, readers: Estimate) -> Estimate:
    """Over how many items the places that readers meet are spread, in effect. Twenty items that are shown
    equally often make 20. For readers, it is the spread of their own clicks.

    One over the chance that two of them hold the same item. Hill (1973).

    >>> exactly = lambda chance: Estimate(chance, pulls=np.zeros(1), size=1)
    >>> effective_items(lists=exactly(1 / 50), readers=exactly(1 / 200)).value
    50.0
    """
    return lists.inverse()
