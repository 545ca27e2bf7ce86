"""A map of the graph's most viewed items, on which each community is an island."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.graph.community_profiles import profile_communities
from itemgraph.graph.disc_placement import arrange, strongest_links
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.titles import short_labels_of

ASPECT = 1.6
MOST_ISLANDS = 40
FEW_ISLANDS = 12  # Beyond this, a second bridge for each would clutter the map.
FEW_ITEMS = 40  # Up to here, links between islands are drawn one by one.
SMALLEST_RADIUS = 0.1  # Of the largest.
OTHERS = "Smaller communities"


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
    points, centres, reach = _lay_out(weights, traffic, island, radii, np.random.default_rng(seed))

    margin = 0.04 * (np.abs(centres) + reach[:, None]).max()
    corner = (centres - reach[:, None]).min(axis=0) - margin
    size = (centres + reach[:, None]).max(axis=0) + margin - corner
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
            Island(*disc(centres[one], reach[one]), name, items[one], view_shares[one])
            for one, name in enumerate(island_names)
        ],
        links=_links(weights, 3) if few else _links(_within_islands(weights, island), 1),
        bridges=[] if few else _links(traffic, 2 if len(reach) <= FEW_ISLANDS else 1),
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
    reach = np.zeros(traffic.shape[0])
    for one in range(len(reach)):
        members = np.flatnonzero(island == one)
        points[members] = arrange(weights[members][:, members], room[members], random)
        reach[one] = (np.hypot(*points[members].T) + room[members]).max()
    strait = 0.045 * np.linalg.norm(reach)
    centres = arrange(traffic, reach + strait, random, ASPECT)
    return points + centres[island], centres, reach


def _within_islands(weights: sparse.csr_array, island: np.ndarray) -> sparse.csr_array:
    edges = weights.tocoo()
    kept = island[edges.row] == island[edges.col]
    return sparse.csr_array((edges.data[kept], (edges.row[kept], edges.col[kept])), weights.shape)


def _links(weights: sparse.csr_array, each: int) -> list[Link]:
    edges = sparse.triu(strongest_links(weights, each), format="coo")
    return list(map(Link, edges.row.tolist(), edges.col.tolist(), edges.data.tolist()))
