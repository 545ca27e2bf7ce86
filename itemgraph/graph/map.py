"""A map of the graph's most viewed items, on which each community is an island.

A force layout of a click graph is one knot around its hubs. So the map lays out each community alone, and
then the communities, both with `arrange`.
"""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from itemgraph.graph.community_profiles import profile_communities
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.rows import strongest
from itemgraph.graph.titles import short_labels_of

ASPECT = 1.6
MOST_ISLANDS = 40
FEW_ISLANDS = 12  # Beyond this, a second bridge for each would clutter the map.
FEW_ITEMS = 40  # Up to here, links between islands are drawn one by one.
SMALLEST_RADIUS = 0.1  # Of the largest.
OTHERS = "Smaller communities"

# Of `arrange`.
PIVOTS = 40
STEPS = 30
FEW_DISCS = 60
MOST_PUSHES = 100
FILL = 0.8  # Of the area that the discs start in.
ALLOWED_OVERLAP = 0.04  # Of the distance at which two discs touch.


@dataclass(frozen=True)
class Disc:
    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class Place(Disc):
    """An item. Its area follows its views."""

    name: str
    island: int


@dataclass(frozen=True)
class Island(Disc):
    """A community. Its `items` and its share of the views count those that are off the map too."""

    name: str
    items: int
    view_share: float


@dataclass(frozen=True)
class Link:
    one: int
    other: int
    transitions: float


@dataclass(frozen=True)
class GraphMap:
    """All lies between 0 and `width`, and between 0 and `height`. The longer of them is 1000.

    Attributes:
        places: the first nodes, which are the most viewed.
        islands: from the most viewed.
        links: between places; each one's strongest.
        bridges: between islands; each one's strongest, counting the transitions of the places.
        nodes: of the whole graph.
        view_share: the places' part of the views of all nodes.
    """

    width: float
    height: float
    places: list[Place]
    islands: list[Island]
    links: list[Link]
    bridges: list[Link]
    nodes: int
    view_share: float


def map_of(graph: ItemGraph, most_items: int, titles: pd.DataFrame | None = None, seed: int = 0) -> GraphMap:
    """Lay out the most viewed nodes. A table of `item` and `title` gives them their names."""
    count = min(most_items, len(graph))
    names = short_labels_of(graph.ids[:count], titles)
    community = graph.communities(seed)
    shown = np.unique(community[:count])[:MOST_ISLANDS]  # Any others share an island.
    profiles = profile_communities(graph, community, int(shown[-1]) + 1, titles)
    island_of_community = np.full(community.max() + 1, len(shown))
    island_of_community[shown] = np.arange(len(shown))
    island_of_node = island_of_community[community]
    island = island_of_node[:count]
    island_names = [*(profiles[one].name for one in shown), OTHERS][: island.max() + 1]

    weights = graph.weights[:count, :count].astype(float)
    member = sparse.csr_array((np.ones(count), (np.arange(count), island)))
    traffic = sparse.csr_array(member.T @ weights @ member)
    traffic -= sparse.diags_array(traffic.diagonal())
    radii = np.maximum(np.sqrt(graph.views[:count] / graph.views[0]), SMALLEST_RADIUS)
    points, centres, island_radii = _lay_out(weights, traffic, island, radii, np.random.default_rng(seed))

    margin = 0.04 * (np.abs(centres) + island_radii[:, None]).max()
    corner = (centres - island_radii[:, None]).min(axis=0) - margin
    size = (centres + island_radii[:, None]).max(axis=0) + margin - corner
    scale = 1000 / size.max()

    def disc(point: np.ndarray, radius: float) -> tuple[float, float, float]:
        x, y = ((point - corner) * scale).round(2).tolist()
        return x, y, round(float(radius * scale), 2)

    items = np.bincount(island_of_node).tolist()
    view_shares = (np.bincount(island_of_node, graph.views) / graph.views.sum()).round(6).tolist()
    width, height = (size * scale).round(2).tolist()
    few = count <= FEW_ITEMS
    return GraphMap(
        width,
        height,
        places=[
            Place(*disc(points[node], radii[node]), name, int(island[node]))
            for node, name in enumerate(names)
        ],
        islands=[
            Island(*disc(centres[one], island_radii[one]), name, items[one], view_shares[one])
            for one, name in enumerate(island_names)
        ],
        links=_links(weights, 3) if few else _links(_within_islands(weights, island), 1),
        bridges=[] if few else _links(traffic, 2 if len(island_radii) <= FEW_ISLANDS else 1),
        nodes=len(graph),
        view_share=round(float(graph.views[:count].sum() / graph.views.sum()), 6),
    )


def _lay_out(
    weights: sparse.csr_array,
    traffic: sparse.csr_array,
    island: np.ndarray,
    radii: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The middle of each item, and the middle and the radius of each island."""
    # The fewer the items, the more room each gets for its label and links.
    room = radii + radii.mean() * (0.3 + 9 / np.sqrt(len(radii)))
    points = np.zeros((len(radii), 2))
    island_radii = np.zeros(traffic.shape[0])
    for one in range(len(island_radii)):
        members = np.flatnonzero(island == one)
        points[members] = arrange(weights[members][:, members], room[members], random)
        island_radii[one] = (np.hypot(*points[members].T) + room[members]).max()
    gap = 0.045 * np.linalg.norm(island_radii)
    centres = arrange(traffic, island_radii + gap, random, ASPECT)
    return points + centres[island], centres, island_radii


def _within_islands(weights: sparse.csr_array, island: np.ndarray) -> sparse.csr_array:
    edges = weights.tocoo()
    kept = island[edges.row] == island[edges.col]
    return sparse.csr_array((edges.data[kept], (edges.row[kept], edges.col[kept])), weights.shape)


def _links(weights: sparse.csr_array, each: int) -> list[Link]:
    edges = sparse.triu(_strongest_links(weights, each), format="coo")
    return list(map(Link, edges.row.tolist(), edges.col.tolist(), edges.data.tolist()))


def arrange(
    weights: sparse.csr_array, radii: np.ndarray, random: np.random.Generator, aspect: float = 1.0
) -> np.ndarray:
    """The x and y of each disc, in a cluster around 0 that is `aspect` times as wide as it is high."""
    if len(radii) == 1:
        return np.zeros((1, 2))
    links = _strongest_links(weights, 3)
    points = _by_path_lengths(links)
    points += random.normal(scale=0.02 * points.std() + 1e-6, size=points.shape)  # No two may coincide.
    stretch = np.array([aspect**0.5, aspect**-0.5])
    points = _spread_evenly(points, radii) * stretch

    to_neighbours = sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1e-12)) @ links
    is_linked = to_neighbours.sum(axis=1)[:, None]
    for _ in range(STEPS):
        points += 0.3 * (to_neighbours @ points - is_linked * points)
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


def _strongest_links(weights: sparse.csr_array, each: int) -> sparse.csr_array:
    """The links that are among the heaviest few of either end."""
    chosen = strongest(weights, each)
    return chosen.maximum(chosen.T)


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
