"""The measures of shown lists: what each user was shown against what they read, and click rates.

Each is summed over a part of the users at a time, and worked out from the total of those sums.
"""

import numpy as np
from scipy import sparse

from itemgraph.evaluation.intervals import Z
from itemgraph.evaluation.results import ClickRates, PlaceRate, RateContrast, UserGroup
from itemgraph.evaluation.shown.showings import LAST_PLACE, Numbering, Showings

# Users are tallied by the head's share of their views, in so many bins. Memory then ignores their number.
BINS = 10_000
# The stretch of the users, from the least mainstream, that each group holds (Abdollahpouri et al., 2019).
GROUPS = {"all": (0, 1), "niche": (0, 0.2), "mixed": (0.2, 0.8), "mainstream": (0.8, 1)}
DECIMALS = 9  # Beyond them, a sum depends on how the work was divided.

_SUMS = ("users", "views", "seen", "categorised", "distance", "read", "shown", "squared_gap")

LONGEST_LIST = 1000  # Longer lists without places are taken as equally long.

_KINDS = ("all", "head", "tail", "same_category", "other_category")
_CONTRASTS = (("head", "tail"), ("same_category", "other_category"))


def user_sums(showings: Showings, weights: np.ndarray, numbering: Numbering) -> np.ndarray:
    """Each of the `_SUMS` in each bin, over the users who are in the log and were shown something."""
    histories = showings.histories
    rows = np.flatnonzero((showings.user >= 0) & (weights > 0))
    user = showings.user[rows]
    target = showings.target[rows]
    weights = weights[rows].astype(float)
    shape = len(histories), len(numbering.ids)
    totals = np.bincount(user, weights, len(histories))
    served = np.flatnonzero(totals)
    totals = totals[served]
    shown = sparse.csr_array((weights, (user, target)), shape)[served]
    read = sparse.csr_array((np.ones(len(histories.item)), (histories.user, histories.item)), shape)[served]

    views = read.sum(axis=1)
    was_seen = histories.first_views(user, target) < showings.history_end[rows]
    head_read = read @ numbering.head / views
    head_shown = shown @ numbering.head / totals
    distance = jensen_shannon(shown @ numbering.categories.split, read @ numbering.categories.split)
    values = {
        "users": np.ones(len(served)),
        "views": views,
        "seen": np.bincount(user, weights * was_seen, len(histories))[served] / totals,
        "categorised": ~np.isnan(distance),
        "distance": np.nan_to_num(distance),
        "read": head_read,
        "shown": head_shown,
        "squared_gap": (head_shown - head_read) ** 2,
    }
    bin_of_user = np.rint(head_read * BINS).astype(np.int64)
    return np.array([np.bincount(bin_of_user, values[name], BINS + 1) for name in _SUMS], float)


def jensen_shannon(first: sparse.csr_array, second: sparse.csr_array) -> np.ndarray:
    """The distance, in bits, between the shares in each two rows. NaN where either row is empty.

    >>> jensen_shannon(sparse.csr_array([[2, 0], [1, 1]]), sparse.csr_array([[0, 5], [3, 3]])).tolist()
    [1.0, 0.0]
    """
    is_empty = (first.sum(axis=1) == 0) | (second.sum(axis=1) == 0)
    first = _shares(first)
    second = _shares(second)
    divergence = _entropies((first + second) / 2) - (_entropies(first) + _entropies(second)) / 2
    # The root would magnify the floats' noise around 0.
    return np.where(is_empty, np.nan, np.sqrt(np.clip(divergence.round(14), 0, 1)))


def user_groups(sums: np.ndarray) -> list[UserGroup]:
    """Users who tie at the edge of a group belong to each side in part."""
    users = sums[_SUMS.index("users")]
    ends = np.cumsum(users)
    groups = []
    for name, (start, stop) in GROUPS.items():
        inside = np.minimum(ends, stop * ends[-1]) - np.maximum(ends - users, start * ends[-1])
        if inside.max() > 0:
            share = np.maximum(inside, 0) / np.maximum(users, 1)
            groups.append(_group(name, dict(zip(_SUMS, (sums @ share).tolist(), strict=True))))
    return groups


def _group(name: str, sums: dict[str, float]) -> UserGroup:
    users = sums["users"]
    gap = (sums["shown"] - sums["read"]) / users
    low = high = None
    if users >= 2:
        margin = Z * (max(sums["squared_gap"] / users - gap**2, 0) / (users - 1)) ** 0.5
        low = round(gap - margin, 6)
        high = round(gap + margin, 6)
    return UserGroup(
        group=name,
        users=round(users),
        views=round(sums["views"] / users, DECIMALS),
        already_seen=round(sums["seen"] / users, DECIMALS),
        calibration=round(sums["distance"] / sums["categorised"], DECIMALS) if sums["categorised"] else None,
        popularity_read=round(sums["read"] / users, DECIMALS),
        popularity_shown=round(sums["shown"] / users, DECIMALS),
        popularity_gap=round(gap, DECIMALS),
        gap_low=low,
        gap_high=high,
    )


def _shares(counts: sparse.csr_array) -> sparse.csr_array:
    totals = np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    return sparse.csr_array((counts.data / totals, counts.indices, counts.indptr), counts.shape)


def _entropies(shares: sparse.csr_array) -> np.ndarray:
    terms = -shares.data * np.log2(shares.data)
    return sparse.csr_array((terms, shares.indices, shares.indptr), shares.shape).sum(axis=1)


def click_sums(showings: Showings, k: int | None, numbering: Numbering) -> np.ndarray:
    """Kinds x (impressions, clicks) x strata. A stratum is a place up to k or, without k, a list's length."""
    strata = np.minimum(showings.lengths(LAST_PLACE), LONGEST_LIST) if k is None else showings.place
    last = k or LONGEST_LIST
    rows = np.flatnonzero(strata <= last)
    strata = strata[rows]
    source = showings.source[rows]
    target = showings.target[rows]
    clicked = showings.clicked[rows]

    categories = numbering.categories
    categorised = (source >= 0) & categories.known[source] & categories.known[target]
    shared = categories.member[source[categorised]] * categories.member[target[categorised]]
    same = np.zeros(len(rows), np.bool_)
    same[categorised] = np.diff(shared.indptr) > 0
    membership = {
        "all": np.ones(len(rows)),
        "head": numbering.head[target],
        "tail": 1 - numbering.head[target],
        "same_category": same,
        "other_category": categorised & ~same,
    }
    sums = np.zeros((len(_KINDS), 2, last + 1))
    for number, kind in enumerate(_KINDS):
        sums[number, 0] = np.bincount(strata, membership[kind], last + 1)
        sums[number, 1] = np.bincount(strata[clicked], membership[kind][clicked], last + 1)
    return sums


def click_rates(sums: np.ndarray, has_places: bool) -> ClickRates:
    of_kind = dict(zip(_KINDS, sums, strict=True))
    impressions, clicks = of_kind["all"].astype(np.int64).tolist()
    by_place = [
        PlaceRate(place, shown, clicks[place], clicks[place] / shown)
        for place, shown in enumerate(impressions)
        if shown and has_places
    ]
    contrasts = [_contrast(kind, versus, of_kind[kind], of_kind[versus]) for kind, versus in _CONTRASTS]
    return ClickRates(sum(impressions), sum(clicks), by_place, [one for one in contrasts if one])


def _contrast(kind: str, versus: str, first: np.ndarray, second: np.ndarray) -> RateContrast | None:
    """Both kinds' rates, averaged over the strata that hold both with Mantel and Haenszel's weights."""
    holds_both = (first[0] > 0) & (second[0] > 0)
    if not holds_both.any():
        return None
    impressions = np.array([first[0], second[0]])[:, holds_both]
    clicks = np.array([first[1], second[1]])[:, holds_both]
    weights = impressions.prod(axis=0) / impressions.sum(axis=0)
    weights /= weights.sum()
    rate, versus_rate = ((clicks / impressions) @ weights).tolist()
    # One click and one miss are added, lest a stratum without clicks seem certain (Agresti and Caffo).
    smoothed = (clicks + 1) / (impressions + 2)
    variances = (smoothed * (1 - smoothed) / impressions).sum(axis=0)
    margin = Z * float(variances @ weights**2) ** 0.5
    figures = rate, versus_rate, rate - versus_rate - margin, rate - versus_rate + margin
    return RateContrast(kind, versus, *(round(figure, DECIMALS) for figure in figures))
