"""A `Scorer` as kernels take it, and the step from a dot to a score and back."""

from typing import Any, NamedTuple

import numpy as np

from itemgraph.common.jit import inline
from itemgraph.graph.rows import Rows, rows_of
from itemgraph.similarity.scorer import Scorer

ROUNDING = 2.0**-22  # More than the share by which a float32 is off.
_UNUSED = np.zeros(0)


class Formula(NamedTuple):
    """How a dot becomes a score. `Scorer` has the formula."""

    source_scale: np.ndarray
    target_scale: np.ndarray  # The discount is folded in.
    offset: np.ndarray  # For an overlap, the sizes. Empty if there is none.
    discount: np.ndarray  # Empty but for an overlap.
    gain: float
    least_offset: float  # Over all targets, times their scale.
    has_offset: bool
    is_overlap: bool
    is_discounted: bool
    ceiling: float


class Product(NamedTuple):
    left: Rows
    middle: np.ndarray
    right: Rows
    binary: bool
    symmetric: bool
    formula: Formula


def product_of(scorer: Scorer) -> Product:
    left = rows_of(scorer.left)
    right = left if scorer.right is scorer.left else rows_of(scorer.right)
    if left.value.dtype != right.value.dtype:  # Each pair of types would be compiled anew.
        left = left._replace(value=left.value.astype(np.float64, copy=False))
        right = right._replace(value=right.value.astype(np.float64, copy=False))
    middle = _filled(scorer.middle, scorer.right.shape[0])
    return Product(left, middle, right, scorer.binary, scorer.symmetric, _formula_of(scorer))


def _formula_of(scorer: Scorer) -> Formula:
    targets = scorer.right.shape[1]
    is_overlap = scorer.sizes is not None
    offset = scorer.offset
    source_scale = scorer.source_scale
    target_scale = scorer.target_scale
    if scorer.sizes is not None:  # An overlap is bounded through the cosine of the two sets.
        offset = scorer.sizes
        source_scale = target_scale = scorer.sizes**-0.5
    has_offset = bool(np.count_nonzero(offset))
    discount = np.asarray(scorer.discount)
    discounted_scale = _filled(target_scale * discount, targets)
    return Formula(
        source_scale=_filled(source_scale, scorer.left.shape[0]),
        target_scale=discounted_scale,
        offset=_filled(offset, targets) if has_offset else _UNUSED,
        discount=_filled(discount, targets) if is_overlap else _UNUSED,
        gain=float(scorer.gain),
        least_offset=float((discounted_scale * offset).min()) if has_offset else 0.0,
        has_offset=has_offset,
        is_overlap=is_overlap,
        is_discounted=bool(np.count_nonzero(discount != 1)),
        ceiling=float(scorer.ceiling * discount.max()),
    )


def _filled(values: np.ndarray | float, length: int) -> np.ndarray:
    if np.ndim(values):
        return np.require(values, np.float64, ["C_CONTIGUOUS", "WRITEABLE"])  # Others would be compiled anew.
    return np.full(length, values, np.float64)


def has_whole_dots(product: Product) -> bool:
    return product.right.value.dtype == np.int32 and bool(np.all(product.middle == 1))


def with_only_targets(product: Product, allowed: np.ndarray) -> Product:
    """The product in which every dot with a target outside the mask is 0."""
    right = product.right
    kept = np.flatnonzero(allowed[right.column])
    start = np.searchsorted(kept, right.start)
    return product._replace(right=Rows(start, right.column[kept], right.value[kept]), symmetric=False)


@inline
def score_of(formula: Formula, source: np.uint64, target: np.uint64, dot: float) -> np.float32:
    """The score, rounded to float32 so that equal scores tie."""
    if formula.is_overlap:
        union = formula.offset[source] + formula.offset[target] - dot
        return np.float32(dot / union * formula.discount[target])
    centred = formula.gain * dot
    if formula.has_offset:  # Where the two products are equal they round alike, so an exact zero stays zero.
        centred -= formula.offset[source] * formula.offset[target]
    return np.float32(centred * formula.source_scale[source] * formula.target_scale[target])


@inline
def least_scaled_dot(formula: Formula, source: Any, score: Any) -> Any:
    """No target reaches `score` while its dot times its target_scale is below this. It takes arrays too."""
    if formula.is_overlap:
        cosine = score if formula.is_discounted else 2 * score / (1 + score)
        return cosine / formula.source_scale[source]
    centred = score / formula.source_scale[source]
    if formula.has_offset:
        centred += formula.offset[source] * formula.least_offset
    return centred / formula.gain
