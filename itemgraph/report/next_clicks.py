"""What a test of next clicks found, in words, tables and figures: for `audit` and `tune` alike."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.results import Accuracy, FreshnessRow, PeriodHitRates
from itemgraph.logs.time.durations import SECOND, duration_in_words
from itemgraph.report.document import Cell, Chart, Panel, Paragraph, Table
from itemgraph.report.drawing import style
from itemgraph.report.scores import HIT_RATE, Score, Scores, Verdict
from itemgraph.report.text import counted, percent, tenths

CONFOUNDED = "The links that the site showed shaped these clicks, which favours lists that resemble them."
MOST_LINES = 4
MOST_POINTS = 24
DATE_LETTERS = len("2000-01-01")
AN_HOUR = 3600

_HOW_OFTEN = {"1 hour": "hourly", "1 day": "daily", "7 days": "weekly"}


def how_often(every: str | int | None) -> str:
    """From a duration in words or in seconds.

    >>> how_often("1 day"), how_often(900)
    ('daily', 'every 15 minutes')
    """
    words = duration_in_words(every * SECOND) if isinstance(every, int) else str(every)
    return _HOW_OFTEN.get(words, f"every {words.removeprefix('1 ')}")


def moment(text: str) -> str:
    """A time as people write it.

    >>> moment("2017-10-06T20:06:37.994000001Z")
    '2017-10-06 20:06:37 UTC'
    """
    return re.sub(r"^(\S+)T([\d:]+)[.\d]*Z$", r"\1 \2 UTC", text)


def how_tested(test: Accuracy) -> str:
    said = [
        f"Lists were made from the {counted(test.learning_events, 'event')} before the test, and tried on "
        f"{counted(test.test_transitions, 'click')} from {moment(test.split)} on."
    ]
    if test.user_share < 1:
        said.append(f"These are the clicks of {percent(test.user_share)} of the users.")
    if test.staggered:
        said.append(
            f"They were made afresh at {test.refits} moments, spread over all hours, from all that came "
            f"before each. The figures are those of lists that are made {how_often(test.refit_every)}, at "
            "any hour."
        )
    elif test.refits > 1:
        said.append(f"They were made afresh {how_often(test.refit_every)}, {test.refits} times in all.")
    said.append("The 95% intervals go by user, and all lists met the same clicks.")
    return " ".join(said)


def compared_in_words(scores: Scores, engine: str, versus: str, who_finds: str, whom: str) -> str:
    """How one hit rate stands to another, with the paired interval."""
    verdict = scores.against(engine, versus, scores.k, HIT_RATE)
    gap = scores.gap(engine, versus, scores.k, HIT_RATE)
    if gap is None or gap.low == gap.high != 0:
        return f"{who_finds} more or less than {whom}: the clicks are too few to tell."
    if verdict == Verdict.UNCLEAR:
        return (
            f"{who_finds} not clearly more or less than {whom} ({tenths(gap.low)} to {tenths(gap.high)} "
            "points)."
        )
    low, high = sorted([abs(gap.low), abs(gap.high)])
    more = "more" if verdict == Verdict.MORE else "less"
    return (
        f"{who_finds} {tenths(abs(gap.value))} points {more} than {whom} ({tenths(low)} to {tenths(high)})."
    )


def spread_in_words(scores: Scores, engine: str, lists: str) -> str:
    """Crowding, for a reader with no jargon. `lists` names the engine's lists at the start of a sentence."""
    readers = scores.get(READERS, scores.k, "effective_items")
    shown = scores.get(engine, scores.k, "effective_items")
    crowding = scores.get(engine, scores.k, "crowding")
    if readers is None or shown is None or crowding is None or crowding.low == crowding.high:
        return "The clicks are too few to tell over how many items these lists would spread readers."
    verdict = "about as many"
    if crowding.low > 1 or crowding.high < 1:
        verdict = "fewer" if crowding.low > 1 else "more"
    return (
        f"Readers spread over {counted(round(readers.value), 'item')}. {lists} would show them "
        f"{shown.value:,.0f}, which is {verdict}: a crowding of {crowding.value:.2f} "
        f"({crowding.low:.2f} to {crowding.high:.2f})."
    )


def freshness_in_words(test: Accuracy, engine: str) -> Paragraph | None:
    """The gain from the longest interval of an hour or less that shows one, or else from the shortest."""
    curve = [row for row in test.freshness if row.engine == engine]
    usual = next((row for row in curve if how_often(row.every) == how_often(test.refit_every)), None)
    if usual is None or len(curve) < 2:
        return None
    gains = [row for row in curve if row.clear and row.gain > 0]
    if gains:
        fresh = max(
            (row for row in gains if row.every <= AN_HOUR), key=lambda row: row.every, default=gains[0]
        )
        lead = (
            f"Rebuild {how_often(fresh.every)} and find {percent(fresh.hit_rate)}; "
            f"{how_often(usual.every)}, {percent(usual.hit_rate)}."
        )
        said = [f"New items keep coming, so that gains {_gain(fresh)}."]
    else:
        lead = f"Rebuild {how_often(usual.every)} and find {percent(usual.hit_rate)}."
        said = ["New items keep coming, but these clicks do not show that fresher lists would find more."]
    if losses := [row for row in curve if row.clear and row.gain < 0 and row.every > usual.every]:
        said.append(f"Lists made {how_often(losses[0].every)} find {percent(losses[0].hit_rate)}.")
    for hours in test.daily_hours:
        if hours.engine == engine and hours.low is not None and hours.high is not None:
            said.append(
                f"A daily job does best at about {hours.best:02}:00 UTC ({percent(hours.best_hit_rate)}) and "
                f"worst at about {hours.worst:02}:00 ({percent(hours.worst_hit_rate)}), by "
                f"{tenths(hours.low)} to {tenths(hours.high)} points."
            )
    return Paragraph(" ".join(said), lead)


def _gain(row: FreshnessRow) -> str:
    return f"{tenths(row.gain)} points ({tenths(row.gain_low or 0)} to {tenths(row.gain_high or 0)})"


def differences_table(scores: Scores, leader: str) -> Table:
    metrics = (HIT_RATE, "mrr", "ndcg")
    rows: list[list[str | Cell]] = [
        [scores.name(rival), *(_signed(scores.gap(leader, rival, scores.k, metric)) for metric in metrics)]
        for rival in scores.ranked()
        if rival != leader
    ]
    header = ["Against", *(METRICS[metric].label for metric in metrics)]
    note = "A gap whose interval includes 0 may be chance. So may one that only just clears it, among many."
    return Table(
        f"How far {scores.name(leader)} is ahead or behind (k = {scores.k})", header, rows, note=note
    )


def _signed(gap: Score | None) -> Cell:
    if gap is None:
        return Cell("")
    return Cell(f"{gap.value:+z.3f}", f"{gap.low:+z.3f} to {gap.high:+z.3f}" if gap.low < gap.high else "")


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
