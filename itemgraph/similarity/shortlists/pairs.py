"""The shortlists of some sources, as one array of pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Shortlists(NamedTuple):
    """Pairs of a source and a target, one source after another.

    Attributes:
        start: where each source's pairs start, and where the last ones end.
        same: whether the two share a category.
        values: a row for each relation, with its value for each pair.
    """

    sources: np.ndarray
    start: np.ndarray
    target: np.ndarray
    same: np.ndarray
    values: np.ndarray

    def spread(self, by_source: np.ndarray) -> np.ndarray:
        """Each source's value, for each of its pairs."""
        return np.repeat(by_source, np.diff(self.start))

    def sums(self, by_pair: np.ndarray) -> np.ndarray:
        """Over each source's pairs."""
        rows = self.spread(np.arange(len(self.sources)))
        return np.bincount(rows, by_pair, len(self.sources))


def joined(parts: Sequence[Shortlists]) -> Shortlists:
    if len(parts) == 1:
        return parts[0]
    lengths = np.concatenate([np.diff(part.start) for part in parts])
    return Shortlists(
        np.concatenate([part.sources for part in parts]),
        np.append(0, np.cumsum(lengths)),
        np.concatenate([part.target for part in parts]),
        np.concatenate([part.same for part in parts]),
        np.concatenate([part.values for part in parts], axis=1),
    )
