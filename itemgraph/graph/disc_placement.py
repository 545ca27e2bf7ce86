"""Where to draw discs, so that linked ones lie near each other and none overlap.

A force layout of a click graph is one knot around its hubs. So a map lays out each community alone, and
then the communities, both with `arrange`. It draws only from the generator that it is given.
"""

from itertools import chain

import numpy as np
import scipy
from scipy import sparse

PIVOTS = 40
STEPS = 30
FEW_DISCS = 60
MOST_PUSHES = 100
FILL = 0.8  # Of the area that the discs start in.
ALLOWED_OVERLAP = 0.04  # Of the distance at which two discs touch.


def arrange(
    weights: sparse.csr_array, radii: np.ndarray, random: np.random.Generator, aspect: float = 1.0
) -> np.ndarray:
    """The x and y of each disc, in a cluster around 0 that is `aspect` times as wide as it is high."""
    if len(radii) == 1:
        return np.zeros((1, 2))
    links = strongest_links(weights, 3)
    points = _by_path_lengths(links)
    points += random.normal(scale=0.02 * points.std() + 1e-6, size=points.shape)  # No two may coincide.
    stretch = np.array([aspect**0.5, aspect**-0.5])
    points = _spread_evenly(points, radii) * stretch

    to_neighbours = sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1e-12)) @ links
    has_links = to_neighbours.sum(axis=1)[:, None]
    for _ in range(STEPS):
        points += 0.3 * (to_neighbours @ points - has_links * points)
        points = _spread_evenly(points / stretch, radii) * stretch
        _push_apart(points, radii)
    squeeze = min(0.05, 0.2 / np.sqrt(len(radii)))  # More would crush the middle of a large cluster.
    for _ in range(STEPS):
        points *= 1 - squeeze / stretch**2  # Closes the gaps.
        _push_apart(points, radii)
    for _ in range(MOST_PUSHES):
        overlap = _push_apart(points, radii)
        if overlap < ALLOWED_OVERLAP:
            break
    points /= 1 - min(overlap, 0.5)  # Spreads out until no overlap is left.
    return points - _middle(points, radii)


def strongest_links(weights: sparse.csr_array, each: int) -> sparse.csr_array:
    """The links that are among the heaviest few of either end."""
    chosen = heaviest_in_rows(weights, each)
    return chosen.maximum(chosen.T)


def heaviest_in_rows(matrix: sparse.csr_array, each: int) -> sparse.csr_array:
    """The largest few entries of each row. Among equals, those of the first columns."""
    entries = matrix.tocoo()
    order = np.lexsort((entries.col, -entries.data, entries.row))
    rank = np.arange(len(order)) - matrix.indptr[entries.row[order]]
    kept = order[rank < each]
    return sparse.csr_array((entries.data[kept], (entries.row[kept], entries.col[kept])), matrix.shape)


def _by_path_lengths(links: sparse.csr_array) -> np.ndarray:
    """Multidimensional scaling of the steps from a few pivots (Brandes and Pich, 2006)."""
    pivots = np.arange(min(PIVOTS, links.shape[0]))
    steps = sparse.csgraph.shortest_path(links, unweighted=True, indices=pivots).T
    reached = np.isfinite(steps)
    steps[~reached] = steps[reached].max() + 1
    centred = steps**2
    centred -= centred.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    directions, _, _ = np.linalg.svd(centred, full_matrices=False)
    return directions[:, :2].copy()


def _spread_evenly(points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Fill a circle evenly, keeping the order of the points around its middle and outwards from it."""
    x, y = (points - points.mean(axis=0)).T
    areas = radii**2
    distance = np.sqrt(_area_before(np.hypot(x, y), areas) / FILL)
    angle = 2 * np.pi * _area_before(np.arctan2(y, x), areas) / areas.sum() - np.pi
    return np.column_stack([distance * np.cos(angle), distance * np.sin(angle)])


def _area_before(keys: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """For each disc, the area of those with a lower key, and half of its own."""
    order = np.argsort(keys, kind="stable")
    before = np.empty(len(keys))
    before[order] = np.cumsum(areas[order]) - areas[order] / 2
    return before


def _push_apart(points: np.ndarray, radii: np.ndarray) -> float:
    """Move overlapping discs apart, the smaller one further, and return the worst overlap found."""
    one, other = _near_pairs(points, radii)
    apart = points[one] - points[other]
    distance = np.maximum(np.hypot(*apart.T), 1e-9)
    touching = radii[one] + radii[other]
    overlap = np.maximum(touching - distance, 0)
    yielding = radii[other] ** 2 / (radii[one] ** 2 + radii[other] ** 2)
    push = apart * (0.8 * overlap / distance)[:, None]
    for axis in range(2):
        points[:, axis] += np.bincount(one, push[:, axis] * yielding, len(points))
        points[:, axis] -= np.bincount(other, push[:, axis] * (1 - yielding), len(points))
    return float((overlap / touching).max(initial=0))


def _near_pairs(points: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair that may overlap, once. The few large discs search apart, so the rest need not look far."""
    if len(radii) <= FEW_DISCS:
        one, other = np.nonzero(np.tri(len(radii), k=-1, dtype=bool))
        return one, other
    bound = 1.3 * np.median(radii)
    small = np.flatnonzero(radii <= bound)
    large = np.flatnonzero(radii > bound)
    pairs = [small[_tree(points[small]).query_pairs(2 * bound, output_type="ndarray")]]
    near = _tree(points).query_ball_point(points[large], 2 * radii[large], return_sorted=False)
    if len(large):
        one = large.repeat([len(found) for found in near])
        other = np.fromiter(chain.from_iterable(near), np.int64, len(one))
        is_larger = (radii[one] > radii[other]) | ((radii[one] == radii[other]) & (one < other))
        pairs.append(np.column_stack([one, other])[is_larger])
    one, other = np.concatenate(pairs).T
    return one, other


def _tree(points: np.ndarray) -> "scipy.spatial.KDTree":
    """It serves one search, so it is built the quick way."""
    return scipy.spatial.KDTree(points, balanced_tree=False, compact_nodes=False)


def _middle(points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    low = (points - radii[:, None]).min(axis=0)
    high = (points + radii[:, None]).max(axis=0)
    return (low + high) / 2
