"""The figures of a test of next clicks, for `audit` and `tune` alike."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from itemgraph.evaluation.results import Accuracy, PeriodHitRates
from itemgraph.logs.time.durations import SECOND, duration_in_words
from itemgraph.report.document import Chart, Panel
from itemgraph.report.drawing import style
from itemgraph.report.next_clicks import DATE_LETTERS
from itemgraph.report.scores import Scores

MOST_LINES = 4
MOST_POINTS = 24


def lines_to_draw(scores: Scores) -> list[str]:
    """Every tested engine if they are few, and else the best of each family."""
    ranked = list(scores.ranked())
    best_of_family = {scores.families[engine]: engine for engine in reversed(ranked)}
    return [engine for engine in ranked if len(ranked) <= MOST_LINES or engine in best_of_family.values()]


def freshness_chart(scores: Scores, test: Accuracy, engines: Sequence[str]) -> Chart | None:
    intervals = sorted({row.every for row in test.freshness})
    if len(intervals) < 2:
        return None

    def draw(axes: Axes) -> None:
        for position, engine in enumerate(engines):
            rows = [row for row in test.freshness if row.engine == engine]
            look = style.line(scores.families[engine], position)
            rates = [row.hit_rate for row in rows]
            axes.plot(
                intervals, rates, marker="o", markersize=4, label=style.label(scores.name(engine), 20), **look
            )
            lows = [row.hit_rate if row.low is None else row.low for row in rows]
            highs = [row.hit_rate if row.high is None else row.high for row in rows]
            axes.fill_between(intervals, lows, highs, color=look["color"], alpha=0.12, linewidth=0)
        axes.set(xscale="log", ylim=(0, None), xlabel="Time between rebuilds", ylabel="Next clicks found")
        axes.set_xticks(
            intervals, [duration_in_words(one * SECOND).replace("minutes", "min") for one in intervals]
        )
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.legend(loc="upper center", bbox_to_anchor=(0.45, -0.22), ncols=2)

    caption = f"The share of next clicks that lists of {scores.k} hold. The bands are 95% intervals."
    return Chart("freshness", "How often to rebuild", caption, [Panel("Hit rate", draw)], 3.1, 2, 4.4)


def over_time_chart(scores: Scores, periods: Sequence[PeriodHitRates], engines: Sequence[str]) -> Chart:
    caption = f"The share of each period's clicks that lists of {scores.k} held."
    if len(engines) < len(scores.ranked()):
        caption += " Shown is the best engine of each family."
    groups = np.array_split(np.arange(len(periods)), min(len(periods), MOST_POINTS))
    if len(groups) < len(periods):
        caption += f" The {len(periods)} periods are pooled into {len(groups)} points."
    points = [_pooled([periods[place] for place in group]) for group in groups]
    panel = Panel(f"Hit rate at {scores.k}", partial(_draw_over_time, scores, points, engines))
    return Chart("over_time", "Hit rate over time", caption, [panel], height=3.1, columns=2, width=4.4)


def _draw_over_time(
    scores: Scores, points: Sequence[PeriodHitRates], engines: Sequence[str], axes: Axes
) -> None:
    lines = []
    for position, engine in enumerate(engines):
        rates = [point.hit_rate[engine] for point in points]
        lines += axes.plot(rates, clip_on=False, **style.line(scores.families[engine], position))

    ticks = sorted({0, len(points) // 2, len(points) - 1})
    labels = axes.set_xticks(ticks, _moments([points[tick].start for tick in ticks]))
    labels[0].label1.set_horizontalalignment("left")
    labels[-1].label1.set_horizontalalignment("right")
    axes.set(xlim=(0, len(points) - 1), ylim=(0, max(axes.get_ylim()[1], 0.01)))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    named = [style.label(scores.name(engine), 20) for engine in engines]
    axes.legend(lines, named, loc="upper center", bbox_to_anchor=(0.45, -0.12), ncols=2)


def _pooled(periods: Sequence[PeriodHitRates]) -> PeriodHitRates:
    clicks = [period.clicks for period in periods]
    rates = {
        engine: float(np.average([period.hit_rate[engine] for period in periods], weights=clicks))
        for engine in periods[0].hit_rate
    }
    return PeriodHitRates(periods[0].start, sum(clicks), rates)


def _moments(starts: list[str]) -> list[str]:
    """Short labels for the first, the middle and the last period.

    >>> _moments(["2016-10-14T19:51:09Z", "2016-10-14T21:51:09Z"])
    ['10-14 19:51', '10-14 21:51']
    """
    dates = [start[:DATE_LETTERS] for start in starts]
    minutes = [start[5:16].replace("T", " ") for start in starts]
    are_dates = all(start.endswith("Z") for start in starts)
    for labels in (dates, minutes):
        if are_dates and len(set(labels)) == len(starts):
            return labels
    return ["Start of the test", *["Middle"] * (len(starts) - 2), "End"]
