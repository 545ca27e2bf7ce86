"""Small graphs for tests, and slow, plain statements of what they should give."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy import sparse

import itemgraph as ig

PAPER = ["common_neighbors", "adamic_adar", "cosine", "pearson"]


def visits(text):
    """A log from "A B C; D E": one user's visits, then another's."""
    rows = [(user, item) for user, trail in enumerate(text.split(";")) for item in trail.split()]
    return pd.DataFrame(rows, columns=["user", "item"]).assign(time=range(len(rows)))


def graph_of(text, **options):
    return ig.build_graph(visits(text), **options)


def random_visits(seed, items=60, events=1500, users=200, skew=1.0):
    rng = np.random.default_rng(seed)
    popularity = 1 / np.arange(1, items + 1) ** skew
    item = rng.choice(items, events, p=popularity / popularity.sum())
    return pd.DataFrame(
        {"user": rng.integers(users, size=events), "item": item, "time": rng.permutation(events)}
    )


def random_graph(seed, nodes, edges, skew, heaviest, categories=0):
    """Hubs, many ties and weights up to `heaviest`; items have up to two of the categories."""
    rng = np.random.default_rng(seed)
    popularity = 1 / np.arange(1, nodes + 1) ** skew
    source = np.append(rng.choice(nodes, edges, p=popularity / popularity.sum()), 0)
    target = np.append(rng.integers(nodes, size=edges), 1)
    is_light = rng.random(edges + 1) < 0.9
    weight = np.where(is_light, 1, np.ceil(heaviest ** rng.random(edges + 1))).astype(np.int64)
    turned = rng.random(edges + 1) < 0.5
    source, target = np.where(turned, [target, source], [source, target])
    moved = source != target
    moves = sparse.csr_array((weight[moved], (source[moved], target[moved])), shape=(nodes, nodes))
    views = (moves + moves.T).sum(axis=1)
    order = np.argsort(-views, kind="stable")[: np.count_nonzero(views)]
    ids = pd.Index([f"i{number:06}" for number in range(len(order))])
    table = None
    if categories:
        labels = rng.integers(categories, size=len(ids) + 1).astype(str)
        table = pd.DataFrame(
            {"item": [ids[0], *rng.choice(ids, len(ids))], "category": labels}
        ).drop_duplicates()
    return ig.ItemGraph(ids, views[order], moves[order][:, order].sorted_indices(), table)


def graphs(most_nodes=400, categories=st.just(0)):  # noqa: B008
    return st.builds(
        random_graph,
        st.integers(0, 2**32),
        st.integers(2, most_nodes),
        st.integers(1, 10 * most_nodes),
        st.sampled_from([0.0, 1.0, 2.0]),
        st.sampled_from([1, 5, 1000, 10**7, 10**11]),
        categories,
    )


def dense_scores(graph, engine):
    """Every pair's score, straight from its definition."""
    weights = graph.weights.toarray().astype(float)
    moves = graph.moves.toarray().astype(float)
    linked = (weights > 0).astype(float)
    degree = linked.sum(1)
    n = len(weights)
    if engine in ("cosine", "pearson"):
        products = weights @ weights
        if engine == "pearson":
            products = n * products - np.outer(weights.sum(1), weights.sum(1))
        return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    return {
        "common_neighbors": lambda: linked @ linked,
        "adamic_adar": lambda: linked / np.log(np.maximum(degree, 2)) @ linked,
        "resource_allocation": lambda: linked / degree @ linked,
        "jaccard": lambda: (shared := linked @ linked) / (degree[:, None] + degree - shared),
        "preferential_attachment": lambda: np.outer(degree, degree),
        "most_popular": lambda: np.tile(graph.views.astype(float), (n, 1)),
        "markov": lambda: moves / np.maximum(moves.sum(1, keepdims=True), 1),
    }[engine]()


def rankings(scores, depth=None, tie_keys=None):
    """Each row's first `depth` columns with a score above 0, best first.

    Of equals the earlier comes first, or the one with the lower of `tie_keys(row number)`.
    """
    scores = scores.astype(np.float32)
    np.fill_diagonal(scores, 0)
    found = []
    for source, row in enumerate(scores):
        least = np.sort(row)[-depth:][0] if depth else 0
        columns = np.flatnonzero((row > 0) & (row >= least))
        keys = tie_keys(source)[columns] if tie_keys else columns
        found.append(columns[np.lexsort([keys, -row[columns]])][:depth].tolist())
    return found


def as_nodes(graph, lists):
    """A lists table as a list of node numbers for each node."""
    found = [[] for _ in range(len(graph))]
    sources = graph.ids.get_indexer(lists["source"])
    targets = graph.ids.get_indexer(lists["target"])
    for source, target in zip(sources, targets, strict=True):
        found[source].append(int(target))
    return found


def values(metrics, engine, k):
    rows = metrics[(metrics["engine"] == engine) & (metrics["k"] == k)]
    return dict(zip(rows["metric"], rows["value"], strict=True))
