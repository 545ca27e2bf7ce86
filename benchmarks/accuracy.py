"""Next-click hit rate at 10 of itemgraph's engines beside EASE, ALS and BM25, on the same splits.

    uv run --group peers python benchmarks/accuracy.py FOLDER [LOG...]

FOLDER holds wikispeedia/, eshop/, deskdrop/ and globo/. Each peer's setting is the best of a few on the
validation span. Each is also given the list of `trending` for sources that it has not seen.
"""

import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender
from scipy import sparse
from scipy.linalg import lapack

import itemgraph as ig
from itemgraph.api.sources import opened
from itemgraph.evaluation.accuracy import Outcome
from itemgraph.evaluation.backtest import Backtest
from itemgraph.similarity.engines import ENGINES, FILTERING, Engine
from itemgraph.similarity.ranking import Ranker
from itemgraph.similarity.scorer import Candidates

K = 10
VALIDATION_REFITS = 6
MOST_ITEMS_FOR_PEERS = 10_000  # EASE inverts a matrix of items by items at each refit.
LOGS = {
    "wikispeedia": ("wikispeedia", {}, "never"),
    "eshop": ("eshop/e-shop clothing 2008.csv.zip", {}, "never"),
    "deskdrop": ("deskdrop/users_interactions.csv.gz", {"user": "personId", "item": "contentId"}, "1d"),
    "globo": ("globo", {"user": "user_id", "item": "click_article_id"}, "1h"),
}


def ease(seen, sources, ridge):
    """Steck (2019), in closed form."""
    gram = (seen.T @ seen).toarray() + ridge * np.eye(seen.shape[1], dtype=np.float32)
    upper, _ = lapack.spotri(lapack.spotrf(gram)[0])  # Half of the inverse, which is symmetric.
    return -(upper[sources] + upper[:, sources].T) / np.diag(upper)


def als(seen, sources, factors, by_cosine):
    """The items nearest to the source in the factors, or those for a user who saw only the source."""
    model = AlternatingLeastSquares(factors, regularization=5, alpha=5, iterations=10, random_state=0)
    model.fit(sparse.csr_matrix(seen), show_progress=False)
    items = model.item_factors
    if by_cosine:
        items = items / np.maximum(np.linalg.norm(items, axis=1, keepdims=True), 1e-9)
        return items[sources] @ items.T
    return items[sources] @ np.linalg.solve(items.T @ items + 5 * np.eye(factors), items.T)


def bm25(seen, sources, k1, b):
    model = BM25Recommender(K=5 * K, K1=k1, B=b)
    model.fit(sparse.csr_matrix(seen, dtype=np.float64), show_progress=False)
    return model.similarity[sources].toarray()


PEERS = {
    "EASE": [partial(ease, ridge=ridge) for ridge in (10, 100, 1000)],
    "ALS": [partial(als, factors=factors, by_cosine=by) for factors in (16, 64, 128) for by in (False, True)],
    "BM25": [partial(bm25, k1=k1, b=b) for k1 in (1.2, 20) for b in (0.1, 0.75)],
}


def as_engine(peer):
    def build(evidence):
        def score(sources, request):
            scores = peer(evidence.audiences.seen.astype(np.float32), sources)
            return sparse.csr_array(np.maximum(scores, 0).astype(np.float64))

        return Candidates(score)

    return Engine("peer", FILTERING, "", build, needs_log=True)


def hit_rate(backtest, engine, with_default=False):
    engines = [backtest.fitted(engine), backtest.fitted(ENGINES["trending"])]

    def make(fit):
        lists, trending = Ranker(fit.evidence, K).each(engines, fit.asked_nodes)
        return {"it": replace(lists, default=trending.default) if with_default else lists}

    outcome = Outcome.of(backtest, [K], make)
    return outcome.hit_rate(outcome.cards["it"], K).value


def tuned(log, refit, **aim):
    rows = ig.tune(log, refit=refit, **aim).metrics.query("engine == 'chosen'").set_index("metric")["value"]
    return f"{rows['hit_rate']:.3f} at a crowding of {rows['crowding']:.2f}"


def main(folder, names):
    for name in names or LOGS:
        path, options, refit = LOGS[name]
        with ig.read_log(Path(folder) / path, **options) as log, opened(log, {}, "The test") as evidence:
            test = Backtest.of(evidence, refit)
            print(f"{name}: {len(test.clicks):,} clicks, {len(test.schedule)} refits")
            for engine in ("learned", "markov", "trending"):
                print(f"  {engine:34}{hit_rate(test, ENGINES[engine]):.3f}", flush=True)
            for aim in ({}, {"max_crowding": 1.05}, {"max_popularity": 0.4}):
                print(f"  {f'tune {aim}':34}{tuned(log, refit, **aim)}", flush=True)
            if len(evidence.graph) > MOST_ITEMS_FOR_PEERS:
                continue
            validation = Backtest.quick(test.past, refit, None, np.inf, VALIDATION_REFITS)
            for peer, settings in PEERS.items():
                best = max(settings, key=lambda one: hit_rate(validation, as_engine(one), True))
                print(f"  {peer:34}{hit_rate(test, as_engine(best), True):.3f}  {best.keywords}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # implicit's advice on threads and matrix formats.
    main(sys.argv[1], sys.argv[2:])
