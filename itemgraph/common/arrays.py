"""Steps on arrays that several packages take: places in runs, and samples."""

from typing import NamedTuple

import numpy as np


def first_of_equals(values: np.ndarray) -> np.ndarray:
    """Which values differ from the one before.

    >>> first_of_equals(np.array([4, 4, 7, 4])).tolist()
    [True, False, True, True]
    """
    is_first = np.ones(len(values), np.bool_)
    is_first[1:] = values[1:] != values[:-1]
    return is_first


def places_in_runs(lengths: np.ndarray) -> np.ndarray:
    """For runs of these lengths, each entry's place in its own run.

    >>> places_in_runs(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    starts = np.cumsum(lengths) - lengths
    return np.arange(lengths.sum()) - np.repeat(starts, lengths)


class Sample(NamedTuple):
    """Sorted positions, and how many each stands for, which is 1 / its chance of being drawn."""

    positions: np.ndarray
    stands_for: np.ndarray


def even_sample(nodes: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Up to `size` of the nodes, drawn by the seed, in order."""
    if size >= len(nodes):
        return nodes
    return np.sort(np.random.default_rng(seed).choice(nodes, size, replace=False))


def sample_by_size(sizes: np.ndarray, most: int) -> Sample:
    """About `most` positions, each drawn with a chance in proportion to its size.

    >>> sample_by_size(np.array([90, 0, 1, 1, 1, 1]), 3)
    Sample(positions=array([0, 3, 5]), stands_for=array([1., 2., 2.]))
    """
    if np.count_nonzero(sizes) <= most:
        return Sample(np.flatnonzero(sizes), np.ones(np.count_nonzero(sizes)))
    # The largest few are certain, and the rest share the places that are left.
    size_left = np.cumsum(np.sort(sizes).astype(float))[::-1][:most]
    places_left = np.arange(most, 0, -1)
    size_per_place = (size_left / places_left).min()
    chance = np.minimum(sizes / size_per_place, 1)
    places_taken = np.floor(np.cumsum(chance) + 1e-9)
    drawn = np.flatnonzero(np.diff(places_taken, prepend=0))
    return Sample(drawn, 1 / chance[drawn])
