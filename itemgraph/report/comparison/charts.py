"""The figures of a comparison: lines over time, or dots for differences."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from itemgraph.comparison.results import GroupDifference
from itemgraph.evaluation.evaluator import READERS
from itemgraph.report.comparison.lookup import (
    ALL_METRICS,
    Lookup,
    as_seen,
    group_name,
    is_clear_as_seen,
    pair_of,
)
from itemgraph.report.document import Chart, Panel
from itemgraph.report.drawing import style

MOST_TIME_LABELS = 3
_DOTS = "Bars are 95% intervals, and a filled dot is a clear difference."


def readers_chart(lookup: Lookup) -> Chart:
    return _chart("readers", "What readers did", lookup, [READERS])


def engines_chart(lookup: Lookup) -> Chart:
    return _chart("engines", f"Engines, at k = {lookup.k}", lookup, list(lookup.record.engines))


def _chart(name: str, title: str, lookup: Lookup, engines: list[str]) -> Chart:
    metrics = lookup.metrics_of(engines)
    legend_inches = 0.2 * -(-len(engines) // 2) if len(engines) > 1 else 0
    if lookup.is_series:
        caption = "Bands are 95% intervals, and a large dot is a clear step from the period before."
        draw = _draw_lines
        height = 2.4 + legend_inches
    else:
        caption = f"Each group less the one that it is set against. {_DOTS}"
        draw = _draw_dots
        height = 0.9 + legend_inches + len(lookup.pairs) * (0.2 + 0.13 * len(engines))
    panels = [Panel(ALL_METRICS[metric].label, partial(draw, lookup, engines, metric)) for metric in metrics]
    return Chart(name, title, caption, panels, height=height)


def _draw_dots(lookup: Lookup, engines: list[str], metric: str, axes: Axes) -> None:
    for position, engine in enumerate(engines):
        colour = style.COLOURS[position % len(style.COLOURS)]
        marker = style.MARKERS[position % len(style.MARKERS)]
        offset = 0.7 * (position - (len(engines) - 1) / 2) / len(engines)
        for row in _rows(lookup, engine, metric):
            score = as_seen(row)
            level = lookup.pairs.index(pair_of(row)) + offset
            fill = colour if is_clear_as_seen(row) else "white"
            axes.plot([score.low, score.high], [level, level], color=colour, linewidth=1.3)
            axes.plot(score.value, level, marker, color=colour, mfc=fill, markersize=5)
        axes.plot(
            [], [], marker, color=colour, markersize=5, label=style.label(lookup.engine_name(engine), 18)
        )
    axes.axvline(0, color=style.GREY, linewidth=0.8, zorder=1)
    names = [style.label(group_name(pair.group), 14) for pair in lookup.pairs]
    versus = style.label(group_name(lookup.pairs[0].versus), 14)
    axes.set_yticks(range(len(names)), names, color=style.INK)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=f"Difference from {versus}")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.grid(axis="y", visible=False)
    _add_legend(axes, engines)


def _draw_lines(lookup: Lookup, engines: list[str], metric: str, axes: Axes) -> None:
    periods = [group.group for group in lookup.record.groups]
    for position, engine in enumerate(engines):
        look = style.series(position)
        scores = np.full((len(periods), 3), np.nan)  # A period that was not compared leaves a gap.
        for place, period in enumerate(periods):
            if level := lookup.level(period, "", engine, lookup.k, metric):
                score = as_seen(level)
                scores[place] = score.value, score.low, score.high
        value, low, high = scores.T
        steps = [periods.index(row.group) for row in _rows(lookup, engine, metric) if is_clear_as_seen(row)]
        axes.fill_between(range(len(periods)), low, high, color=look["color"], alpha=0.15, linewidth=0)
        name = style.label(lookup.engine_name(engine), 18)
        axes.plot(value, marker="o", markersize=2.5, linewidth=1.4, label=name, **look)
        axes.plot(steps, value[steps], "o", color=look["color"], markersize=7)
    places = np.unique(np.linspace(0, len(periods) - 1, MOST_TIME_LABELS).round().astype(int))
    axes.set_xticks(places, [periods[place].replace("T", "\n") for place in places], size=8)
    axes.set(xlabel="Period from", xlim=(-0.5, len(periods) - 0.5))
    _add_legend(axes, engines)


def _rows(lookup: Lookup, engine: str, metric: str) -> list[GroupDifference]:
    return [
        row for row in lookup.differences if (row.engine, row.k, row.metric) == (engine, lookup.k, metric)
    ]


def _add_legend(axes: Axes, engines: Sequence[str]) -> None:
    """Below the axis and its label, where it hides nothing."""
    if len(engines) > 1:
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=4.6,
            ncols=2,
            columnspacing=1,
            fontsize=8,
        )
