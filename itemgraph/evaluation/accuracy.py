"""Next-click accuracy: a backtest's outcome as metrics, paired differences and hit rates over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from itemgraph.evaluation.backtest import Backtest, BacktestOutcome
from itemgraph.evaluation.intervals import effective_size, is_clear, residuals
from itemgraph.evaluation.metrics.declaration import ClickMetric
from itemgraph.evaluation.metrics.next_click import NO_LIST
from itemgraph.evaluation.metrics.registry import of_kind
from itemgraph.evaluation.result_rows import Difference, MetricRow
from itemgraph.evaluation.results import Accuracy, PeriodHitRates
from itemgraph.logs.log import has_dates
from itemgraph.logs.time.durations import duration_in_words

RESAMPLES = 1000
NO_NEW_LINKS = "no later click joins two known items that were not yet linked"
HINDSIGHT = "the lists have seen the clicks that would test them"


def judge(outcome: BacktestOutcome, cutoffs: Sequence[int], seed: int) -> tuple[list[MetricRow], Accuracy]:
    """Each maker's metrics, and how the test went. All meet the same resamples of the users."""
    backtest = outcome.backtest
    groups = _Groups.of(backtest.clicks.group, seed)
    deepest = max(cutoffs)
    every_rank = np.arange(NO_LIST, deepest + 2)
    counts = {
        new_links_only: {
            name: groups.count(ranks, deepest, outcome.new_link if new_links_only else slice(None))
            for name, ranks in outcome.ranks.items()
        }
        for new_links_only in (False, True)
    }
    rows: list[MetricRow] = []
    differences: list[Difference] = []
    for k in cutoffs:
        for metric in of_kind(ClickMetric):
            rows += [
                MetricRow(name, k, metric.name, None, reason=HINDSIGHT) for name in outcome.with_hindsight
            ]
            by_rank = counts[metric.new_links_only]
            clicks = next(iter(by_rank.values())).sum(axis=1)
            if not clicks.any():
                rows += [MetricRow(name, k, metric.name, None, reason=NO_NEW_LINKS) for name in by_rank]
                continue
            gains = {name: count @ metric.compute(every_rank, k) for name, count in by_rank.items()}
            means = groups.means(gains, clicks)
            rows += [MetricRow(name, k, metric.name, *_interval(mean)) for name, mean in means.items()]
            pairs = list(combinations(means, 2))
            for one, other in pairs:
                value, low, high = _interval(means[one] - means[other])
                pulls = residuals(gains[one] - gains[other], clicks)
                clear = is_clear(value, pulls, effective_size(clicks), len(pairs))
                differences.append(Difference(one, other, k, metric.name, value, low, high, clear))
    return rows, replace(
        setup_of(backtest),
        differences=differences,
        with_hindsight=list(outcome.with_hindsight),
        unseen_share_at_refits=float(outcome.unseen.mean()),
        over_time=_over_time(outcome, deepest),
    )


def setup_of(backtest: Backtest) -> Accuracy:
    """How a backtest is set up, with no outcome yet."""
    return Accuracy(
        split=backtest.show(backtest.split),
        learning_events=backtest.past.graph.log["events"],
        test_transitions=len(backtest.clicks),
        refits=backtest.refits,
        refit_every=_refit_every(backtest),
        unseen_share=backtest.unseen_share,
        user_share=backtest.user_share,
    )


def _refit_every(backtest: Backtest) -> str | None:
    if backtest.period and has_dates(backtest.evidence.log):
        return duration_in_words(backtest.period)
    return "tenth of the test span" if backtest.refits > 1 else None


def _over_time(outcome: BacktestOutcome, k: int) -> list[PeriodHitRates]:
    backtest = outcome.backtest
    starts = backtest.starts if backtest.refits > 1 else backtest.tenths()
    period_of = np.searchsorted(starts, backtest.clicks.time, side="right") - 1
    clicks = np.bincount(period_of)
    hits = {name: np.bincount(period_of, outcome.hits(name, k)) for name in outcome.ranks}
    return [
        PeriodHitRates(
            start=backtest.show(int(starts[period])),
            clicks=int(clicks[period]),
            hit_rate={name: round(float(found[period] / clicks[period]), 6) for name, found in hits.items()},
        )
        for period in np.flatnonzero(clicks)
    ]


@dataclass(frozen=True, eq=False)
class _Groups:
    """The groups of users: that of each click, and how often each resample draws each."""

    of_click: np.ndarray
    draws: np.ndarray

    @classmethod
    def of(cls, groups: np.ndarray, seed: int) -> "_Groups":
        distinct, of_click = np.unique(groups, return_inverse=True)
        size = len(distinct)
        resamples = RESAMPLES if size > 1 else 0
        draws = np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), resamples)
        # The first row takes every group once, which gives the value itself.
        return cls(of_click, np.vstack([np.ones(size), draws]))

    def count(self, ranks: np.ndarray, deepest: int, among: np.ndarray | slice) -> np.ndarray:
        """Each group's clicks at each rank, from NO_LIST to the one past the deepest."""
        shape = self.draws.shape[1], deepest + 2 - NO_LIST
        column = np.minimum(ranks[among], deepest + 1) - NO_LIST
        cells = self.of_click[among] * shape[1] + column
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def means(self, gains: Mapping[str, np.ndarray], clicks: np.ndarray) -> dict[str, np.ndarray]:
        """Each maker's gain for a click, in each resample that has any of these clicks."""
        drawn_clicks, *drawn_gains = np.array([clicks, *gains.values()]) @ self.draws.T
        has_clicks = drawn_clicks > 0
        return {
            name: gain[has_clicks] / drawn_clicks[has_clicks]
            for name, gain in zip(gains, drawn_gains, strict=True)
        }


def _interval(means: np.ndarray) -> tuple[float, float | None, float | None]:
    # Rounded, since the order in which clicks are added up depends on how the log was cut into parts.
    rounded = means.round(12)
    value = float(rounded[0])
    if len(rounded) == 1:
        return value, None, None
    resampled = np.sort(rounded[1:])
    # As np.quantile gives them, at a fraction of its cost.
    low, high = np.interp([0.025, 0.975], np.linspace(0, 1, len(resampled)), resampled).tolist()
    return value, min(low, value), max(high, value)
