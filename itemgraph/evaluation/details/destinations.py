"""Where recommendations go: by tenth of popularity, between categories, and to over-exposed items."""

import numpy as np
from scipy import sparse

from itemgraph.evaluation.details.results import (
    ByCategory,
    Destinations,
    Overexposed,
    Shares,
    rounded,
)
from itemgraph.evaluation.metrics.weighed import Weighed
from itemgraph.evaluation.offers import Offers

CATEGORIES_IN_FLOWS = 10
MOST_OVEREXPOSED = 5


def received_shares(table: Weighed[Offers]) -> np.ndarray:
    """Each item's share of what is offered; NaN if nothing is."""
    received = table.offers.received(table.weights)
    with np.errstate(invalid="ignore"):
        return received / received.sum()


def destinations(table: Weighed[Offers], received: np.ndarray, largest: np.ndarray) -> Destinations:
    deciles = _deciles(received, table.graph.views)
    if not len(largest):
        return Destinations(deciles)
    by_category = ByCategory(
        confirmation=_share_by_category(table, "confirmation", largest),
        popularity_influence=_share_by_category(table, "popularity_influence", largest),
        received=rounded((received @ table.offers.categories.split)[largest]),
    )
    return Destinations(deciles, _flows(table, largest[:CATEGORIES_IN_FLOWS]), by_category)


def _flows(table: Weighed[Offers], shown: np.ndarray) -> list[Shares]:
    offers = table.offers
    in_shown = offers.categories.split[:, shown]
    in_any = sparse.csr_array(offers.categories.known[:, None].astype(float))
    arrivals = sparse.hstack([in_shown, in_any], format="csr")
    per_count = table.weights / offers.totals
    flows = np.zeros((len(shown), len(shown) + 1))
    for rows, counts in offers.blocks():
        departures = in_shown[offers.sources[rows]].T @ sparse.diags_array(per_count[rows])
        flows += (departures.tocsr() @ counts @ arrivals).toarray()
    totals = flows[:, -1:].copy()
    flows[:, -1] = np.maximum(flows[:, -1] - flows[:, :-1].sum(axis=1), 0)
    with np.errstate(invalid="ignore"):
        return rounded(flows / totals)


def _deciles(received: np.ndarray, views: np.ndarray) -> list[float] | None:
    """Items with equal views share their places, as at the head's edge. Outsiders are in the last tenth."""
    if np.isnan(received).any():
        return None
    ends = np.append(np.flatnonzero(np.diff(views)) + 1, len(views))
    below = np.interp(np.arange(10) * len(views) / 10, [0, *ends], [0, *np.cumsum(received)[ends - 1]])
    return rounded(np.maximum(np.diff(below, append=1), 0))


def _share_by_category(table: Weighed[Offers], share: str, shown: np.ndarray) -> Shares:
    sources_in = table.graph.categories.member[:, shown][table.offers.sources].T
    tally = table.tallies[share]
    parts = sources_in @ (table.weights * tally.part)
    wholes = sources_in @ (table.weights * tally.whole)
    with np.errstate(invalid="ignore"):
        return rounded(parts / wholes)


def overexposed(offers: Offers, received: np.ndarray, clicked: np.ndarray) -> list[Overexposed]:
    clicked = np.pad(clicked, (0, len(received) - len(clicked)))
    excess = np.round(received - clicked, 12)
    over = np.flatnonzero(excess > 0)
    most = over[np.argsort(-excess[over], kind="stable")[:MOST_OVEREXPOSED]]
    names = offers.names_of(most.tolist())
    return list(map(Overexposed, names, rounded(received[most]), rounded(clicked[most])))
