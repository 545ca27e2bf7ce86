"""The one form that every engine takes: a sparse product, finished by a formula."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from itemgraph.common.jit import inline
from itemgraph.graph.rows import Rows, rows_of


@dataclass(frozen=True, eq=False)
class Scorer:
    """score(i, j) = (gain dot - offset[i] offset[j]) source_scale[i] target_scale[j] discount[j],
    where dot = sum over z of left[i, z] middle[z] right[z, j].

    Matrices have sorted indices and positive entries; `binary` reads every entry as 1, without a copy.
    With `sizes`, the score is instead dot / (sizes[i] + sizes[j] - dot) discount[j].
    """

    left: sparse.csr_array
    right: sparse.csr_array
    middle: np.ndarray | float = 1.0
    source_scale: np.ndarray | float = 1.0
    target_scale: np.ndarray | float = 1.0
    discount: np.ndarray | float = 1.0
    offset: np.ndarray | float = 0.0
    gain: float = 1.0
    sizes: np.ndarray | None = None
    binary: bool = False
    ceiling: float = np.inf  # No score is higher, so a list of such scores is final.

    def product(self) -> Product:
        inner, n = self.right.shape
        overlap = self.sizes is not None
        offset, source_scale, target_scale = self.offset, self.source_scale, self.target_scale
        if self.sizes is not None:  # The overlap is bounded through the cosine of the two sets.
            offset = self.sizes
            source_scale = target_scale = self.sizes**-0.5
        scale = _filled(target_scale, n) * self.discount
        formula = Formula(
            _filled(source_scale, n),
            scale,
            _filled(offset, n),
            _filled(self.discount, n),
            float(self.gain),
            float((scale * offset).min()),
            overlap,
            bool(np.any(np.not_equal(self.discount, 1))),
            float(self.ceiling * np.max(self.discount)),
        )
        cap = 1 if self.binary else np.iinfo(np.int64).max
        left, right = self.left, self.right
        if left.dtype != right.dtype:  # Each pair of types would be compiled anew.
            left, right = (matrix.astype(np.float64, copy=False) for matrix in (left, right))
        return Product(rows_of(left), _filled(self.middle, inner), rows_of(right), cap, formula)


class Formula(NamedTuple):
    source_scale: np.ndarray
    target_scale: np.ndarray  # The discount is folded in.
    offset: np.ndarray
    discount: np.ndarray
    gain: float
    least_offset: float
    overlap: bool
    discounted: bool
    ceiling: float


class Product(NamedTuple):
    """A scorer as kernels take it."""

    left: Rows
    middle: np.ndarray
    right: Rows
    cap: int
    formula: Formula


def _filled(values: np.ndarray | float, length: int) -> np.ndarray:
    return np.full(length, values, dtype=np.float64)


@inline
def finish(formula: Formula, source: int, target: int, dot: float) -> np.float32:
    """The score, rounded to float32 so that equal scores tie."""
    if formula.overlap:
        union = formula.offset[source] + formula.offset[target] - dot
        return np.float32(dot / union * formula.discount[target])
    # Where the two products are equal they round alike, so an exact zero stays zero.
    centred = formula.gain * dot - formula.offset[source] * formula.offset[target]
    return np.float32(centred * formula.source_scale[source] * formula.target_scale[target])


@inline
def least_scaled_dot(formula: Formula, source: int, score: float) -> float:
    """No target reaches `score` while its dot times its target_scale is below this."""
    if formula.overlap:
        cosine = score if formula.discounted else 2 * score / (1 + score)
        return cosine / formula.source_scale[source]
    offset = formula.offset[source] * formula.least_offset
    return (score / formula.source_scale[source] + offset) / formula.gain
