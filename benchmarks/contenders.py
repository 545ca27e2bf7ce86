"""Each stage as itemgraph does it and as each peer does it at its best.

A contender prepares what is not timed, and returns the work to time and a way to put its result in the
form that is compared.
"""

import random
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

# ---- From a log to weighted edges. `log` is a file, a folder of like files, or a pandas frame.

OUTBRAIN = {"user": "uuid", "item": "document_id", "time": "timestamp"}


def files_of(log):
    return sorted(map(str, Path(log).iterdir())) if Path(log).is_dir() else [log]


def edges_itemgraph(log, threads, columns=OUTBRAIN):
    import itemgraph as ig

    def work():
        graph = ig.build_graph(log, threads=threads, **columns)
        return graph, graph.weights

    return work, lambda result: result[0].edges.to_dict("series")


def edges_duckdb(log, threads, columns=OUTBRAIN):
    import duckdb

    database = duckdb.connect(config={"threads": threads})
    database.sql("SET enable_progress_bar = false")
    if not isinstance(log, str):
        import pyarrow

        database.register("events", pyarrow.table(log))
    elif (files := files_of(log))[0].endswith(".parquet"):
        database.read_parquet(files).create_view("events")
    else:
        types = {"dtype": {"uuid": "VARCHAR"}} if columns == OUTBRAIN else {}
        database.read_csv(files, **types).create_view("events")
    query = """
        SELECT least(a, b) AS source, greatest(a, b) AS target, count(*) AS weight
        FROM (SELECT "{item}" AS b, lag("{item}") OVER (PARTITION BY "{user}" ORDER BY "{time}") AS a
              FROM events)
        WHERE a <> b GROUP BY ALL""".format(**columns)
    return lambda: database.sql(query).to_arrow_table(), lambda table: table.to_pandas().to_dict("series")


def edges_polars(log, threads, columns=OUTBRAIN):
    import polars as pl

    def work():
        if not isinstance(log, str):
            events = pl.from_pandas(log).lazy()
        elif (files := files_of(log))[0].endswith(".parquet"):
            events = pl.scan_parquet(files)
        else:
            events = pl.scan_csv(files, schema_overrides={"uuid": pl.String} if columns == OUTBRAIN else None)
        user, item = pl.col("user"), pl.col("item")
        # Sorting by a hash of the user is faster than sorting by text or using a window.
        steps = events.select(item=columns["item"], time=columns["time"], user=pl.col(columns["user"]).hash())
        steps = steps.sort("user", "time")
        steps = steps.with_columns(before=item.shift()).filter(user == user.shift(), item != pl.col("before"))
        ends = {"source": pl.min_horizontal(item, "before"), "target": pl.max_horizontal(item, "before")}
        return steps.group_by(**ends).len("weight").collect()

    return work, lambda table: table.to_pandas().to_dict("series")


# ---- From the graph to the top k. Peers get the nodes in itemgraph's order, hubs first, which helps them.


def lists_itemgraph(graph, engine, k, rows, threads):
    import itemgraph as ig

    def scores(lists):
        found = np.zeros((len(graph), k))
        found[graph.ids.get_indexer(lists["source"]), lists["rank"] - 1] = lists["score"]
        return found[rows]

    return partial(ig.recommend, graph, engine, k, threads=threads), scores


def factor(weights, engine):
    """The matrix whose product with its own transpose holds the engine's scores."""
    weights = sparse.csr_matrix(weights, dtype=np.float32)
    if engine == "cosine":
        return sparse.diags(np.asarray(weights.power(2).sum(axis=1)).ravel() ** -0.5) @ weights
    weights.data[:] = 1
    if engine == "adamic_adar":
        weights.data /= np.sqrt(np.log(np.maximum(np.diff(weights.indptr), 2)))[weights.indices]
    return weights


def best_scores(product, rows, k):
    """Each row's k best scores, the row's own aside. `product` has just those rows."""
    product, found = sparse.csr_array(product), np.zeros((len(rows), k))
    for at, row in enumerate(rows):
        cells = slice(*product.indptr[at : at + 2])
        best = np.sort(product.data[cells][product.indices[cells] != row])[::-1][:k]
        found[at, : len(best)] = best
    return found


def lists_similaripy(graph, engine, k, rows, threads):
    import similaripy

    left = factor(graph.weights, engine)
    options = {
        "k": k + 1,
        "target_rows": rows,
        "num_threads": threads,
        "verbose": False,
        "format_output": "csr",
    }
    work = partial(similaripy.dot_product, left, left.T.tocsr(), **options)
    return work, lambda product: best_scores(product[rows], rows, k)


def lists_sparse_dot_topn(graph, engine, k, rows, threads):
    from sparse_dot_topn import sp_matmul_topn

    left = factor(graph.weights, engine)
    work = partial(sp_matmul_topn, left[rows], left.T.tocsr(), k + 1, n_threads=threads)
    return work, lambda product: best_scores(product, rows, k)


def lists_implicit(graph, engine, k, rows, threads):
    from implicit.nearest_neighbours import all_pairs_knn

    users = factor(graph.weights, engine).T.tocsr().astype(float)
    work = partial(all_pairs_knn, users, k + 1, num_threads=threads, show_progress=False)
    return work, lambda product: best_scores(product.tocsr()[rows], rows, k)


def lists_networkit(graph, engine, k, rows, threads):
    import networkit

    networkit.setNumberOfThreads(threads)
    net = networkit.Graph(len(graph))
    for one, other in zip(*(end.tolist() for end in sparse.triu(graph.weights).coords), strict=True):
        net.addEdge(one, other)
    index = {"common_neighbors": "CommonNeighborsIndex", "adamic_adar": "AdamicAdarIndex"}[engine]

    def score(pairs):  # A predictor does not keep its graph alive, so this does.
        return [(*two, value) for two, value in getattr(networkit.linkprediction, index)(net).runOn(pairs)]

    return _by_pairs(graph, k, rows, score)


def lists_networkx(graph, engine, k, rows, threads):
    import networkx as nx

    net = nx.from_scipy_sparse_array(graph.weights)
    if engine == "adamic_adar":
        return _by_pairs(graph, k, rows, lambda pairs: list(nx.adamic_adar_index(net, pairs)))
    return _by_pairs(
        graph, k, rows, lambda pairs: [(*two, len(nx.common_neighbors(net, *two))) for two in pairs]
    )


def _by_pairs(graph, k, rows, score):
    """These peers only score pairs. They are handed those two hops apart, and spared the ranking."""
    near = (graph.weights[rows] @ graph.weights).tocoo()
    pairs = [
        pair for pair in zip(rows[near.row].tolist(), near.col.tolist(), strict=True) if pair[0] != pair[1]
    ]

    def scores(triples):
        source, target, value = np.array(triples).reshape(-1, 3).T
        product = sparse.csr_array((value, (source.astype(int), target.astype(int))), graph.weights.shape)
        return best_scores(product[rows], rows, k)

    return partial(score, pairs), scores


# ---- The mean distance from each of some sources.


def paths_itemgraph(graph, sources, threads):
    from itemgraph.common.workers import Workers
    from itemgraph.graph.statistics import path_totals

    work = partial(path_totals, graph.weights, sources, Workers(threads, memory=0))
    return work, lambda totals: totals[1] / totals[0]


def paths_igraph(graph, sources, threads):
    from itemgraph.graph.export import bare_igraph

    # Closeness runs the searches without making a list of distances.
    return partial(
        bare_igraph(graph.weights)[0].closeness, sources.tolist()
    ), lambda close: 1 / np.array(close)


# ---- The audit glued from peers: no Pearson, which none of them has, and no metrics.


def glued_graph(log, threads, seed=0):
    import igraph

    table = edges_duckdb(log, threads)[0]()
    _, ends = np.unique(np.concatenate([table["source"], table["target"]]), return_inverse=True)
    node = np.argsort(np.argsort(-np.bincount(ends)))
    (source, target), weight, n = node[ends].reshape(2, -1), table["weight"].to_numpy(), len(node)
    random.seed(seed)
    net = igraph.Graph(n, zip(source.data, target.data, strict=True))
    net.community_leiden("modularity", weights=weight.tolist(), n_iterations=1)
    net.transitivity_avglocal_undirected()
    net.connected_components()
    net.closeness(range(n) if n <= 20_000 else random.sample(range(n), 256))
    half = sparse.csr_array((weight, (source, target)), (n, n))
    return half + half.T
