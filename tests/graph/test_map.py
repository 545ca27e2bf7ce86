"""The map keeps communities apart, items inside them, and neighbours near."""

import random

import igraph
import networkx as nx
import numpy as np
import pytest
from graphs import graph_of, graphs, random_graph
from hypothesis import given, settings
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import itemgraph as ig
from itemgraph.graph.map import MOST_ISLANDS, OTHERS, arrange, map_of


def as_arrays(discs):
    return np.array([(one.x, one.y) for one in discs]), np.array([one.radius for one in discs])


def overlap(discs):
    points, radii = as_arrays(discs)
    return (pdist(points) < squareform(radii[:, None] + radii, checks=False)).any()


@settings(max_examples=8)
@given(graphs(150))
def test_nothing_overlaps_and_each_item_lies_on_the_island_of_its_community(graph):
    found = map_of(graph, 100)
    points, radii = as_arrays(found.places)
    centres, reach = as_arrays(found.islands)
    island = np.array([place.island for place in found.places])
    community = graph.communities()[:100]

    assert not overlap(found.places)
    assert not overlap(found.islands)
    assert (np.hypot(*(points - centres[island]).T) + radii <= reach[island]).all()
    assert (centres - reach[:, None] >= 0).all()
    assert (centres + reach[:, None] <= [found.width, found.height]).all()
    assert ((island[:, None] == island) == (community[:, None] == community)).all()
    assert found.view_share == pytest.approx(graph.views[:100].sum() / graph.views.sum(), abs=1e-6)


def test_area_follows_views():
    hub, leaf, *_ = map_of(graph_of("a b a c a d a"), 10).places
    assert hub.radius == pytest.approx(2 * leaf.radius, abs=0.02)


def test_neighbours_on_a_grid_lie_near_each_other():
    path = sparse.diags_array([np.ones(9), np.ones(9)], offsets=[1, -1])
    shuffled = np.random.default_rng(0).permutation(100)
    grid = sparse.csr_array(sparse.kronsum(path, path))[shuffled][:, shuffled]
    distances = squareform(pdist(arrange(grid, np.ones(100), np.random.default_rng(0))))
    assert distances[grid.nonzero()].mean() < distances.mean() / 3


def test_communities_beyond_the_largest_share_an_island():
    pairs = "; ".join(f"a{number} b{number}" for number in range(MOST_ISLANDS + 5))
    islands = map_of(graph_of(pairs), 1000).islands
    assert [island.items for island in islands] == [2] * MOST_ISLANDS + [10]
    assert islands[-1].name == OTHERS


def test_the_seed_alone_decides_and_the_callers_generators_are_left_alone():
    theirs = random.Random(1)
    igraph.set_random_number_generator(theirs)
    try:
        before = theirs.getstate(), random.getstate()
        maps = [map_of(random_graph(0, 30, 90, 1.0, 5), 30, seed=seed) for seed in (1, 1, 2)]
        assert (theirs.getstate(), random.getstate()) == before
        igraph.Graph.Erdos_Renyi(10, 0.5)
        assert theirs.getstate() != before[0]
    finally:
        igraph.set_random_number_generator(random)
    assert maps[0] == maps[1] != maps[2]


def test_pages_and_their_islands_are_named_by_the_ends_of_their_urls():
    found = map_of(graph_of("https://a.example/news/2020/flood https://a.example/news/2020/storm"), 10)
    assert [place.name for place in found.places] == ["flood", "storm"]
    assert [island.name for island in found.islands] == ["flood, storm"]


def test_an_item_without_links_has_its_place():
    network = nx.path_graph("abc")
    network.add_node("alone")
    found = map_of(ig.build_graph(network), 10)
    assert np.isfinite(as_arrays(found.places)[0]).all()
    assert not overlap(found.places)
