"""The figures of a comparison: lines over time, or dots for differences."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from itemgraph.evaluation.evaluator import READERS
from itemgraph.report.comparison.findings import WORDS, Lookup
from itemgraph.report.document import Chart, Panel, in_chunks
from itemgraph.report.drawing import style

ENGINES_IN_A_CHART = 4


def readers_chart(lookup: Lookup) -> Chart:
    return _chart("readers", "What readers did", lookup, [READERS])


def engines_charts(lookup: Lookup) -> list[Chart]:
    """A few engines at a time, since more lines would tangle."""
    engines = list(lookup.record.engines)
    charts = []
    for number, some in enumerate(in_chunks(engines, ENGINES_IN_A_CHART), 1):
        name = "engines" if number == 1 else f"engines-{number}"
        title = f"{', '.join(map(lookup.engine_name, some))}, at k = {lookup.k}"
        charts.append(_chart(name, title, lookup, some))
    return charts


def date_axis(axes: Axes) -> None:
    """As many round dates as fit a panel."""
    locator = AutoDateLocator(minticks=4, maxticks=9)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.tick_params(axis="x", labelsize=8, rotation=40)


def legend_below(axes: Axes) -> None:
    """Below the axis and its label, where it hides nothing."""
    below = axes.transAxes + ScaledTranslation(0, -0.5, axes.figure.dpi_scale_trans)
    axes.legend(loc="upper right", bbox_to_anchor=(1, 0), bbox_transform=below, ncols=2, fontsize=7.5)


def _chart(name: str, title: str, lookup: Lookup, engines: list[str]) -> Chart:
    if lookup.is_series:
        caption = "Bands are 95% intervals. A large dot is a clear step, and a diamond the period of a shift."
        draw = _draw_lines
        height = 2.4
    else:
        caption = "Bars are 95% intervals of the difference, and a filled dot is a clear one."
        draw = _draw_dots
        height = 1 + len(lookup.pairs) * (0.2 + 0.13 * len(engines))
    metrics = lookup.metrics_of(engines)
    panels = [Panel(WORDS[metric].label, partial(draw, lookup, engines, metric)) for metric in metrics]
    return Chart(name, title, caption, panels, height=height + 0.4 * (len(engines) > 1))


def _draw_dots(lookup: Lookup, engines: list[str], metric: str, axes: Axes) -> None:
    for position, engine in enumerate(engines):
        colour = style.COLOURS[position]
        marker = style.MARKERS[position]
        offset = 0.7 * (position - (len(engines) - 1) / 2) / len(engines)
        for place, rows in enumerate(lookup.pairs.values()):
            for change in (lookup.stated(row) for row in rows if row.figure == (engine, lookup.k, metric)):
                fill = colour if change.clear else "white"
                axes.plot([change.low, change.high], [place + offset] * 2, color=colour, linewidth=1.3)
                axes.plot(change.value, place + offset, marker, color=colour, mfc=fill, markersize=5)
        name = style.label(lookup.engine_name(engine), 19)
        axes.plot([], [], marker, color=colour, markersize=5, label=name)
    axes.axvline(0, color=style.GREY, linewidth=0.8, zorder=1)
    groups, others = zip(*lookup.pairs, strict=True)
    axes.set_yticks(range(len(groups)), [style.label(group, 14) for group in groups], color=style.INK)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_xlabel(f"Difference from {style.label(lookup.group_name(others[0]), 20)}")
    if lookup.record.kind == "by":
        axes.set_ylabel(style.label(lookup.record.settings["by"], 4 + 3 * len(groups)))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.grid(axis="y", visible=False)
    if len(engines) > 1:
        legend_below(axes)


def _draw_lines(lookup: Lookup, engines: list[str], metric: str, axes: Axes) -> None:
    periods = [group.group for group in lookup.record.groups]
    starts = pd.to_datetime([group.since for group in lookup.record.groups], format="ISO8601")
    for position, engine in enumerate(engines):
        figure = engine, lookup.k, metric
        look = style.series(position)
        scores = np.full((len(periods), 3), np.nan)  # A period that was not compared leaves a gap.
        for period, score in lookup.series(figure, lookup.weight).items():
            scores[periods.index(period)] = score.value, score.low, score.high
        value, low, high = scores.T
        axes.fill_between(starts, low, high, color=look["color"], alpha=0.15, linewidth=0)
        name = style.label(lookup.engine_name(engine), 19)
        axes.plot(starts, value, marker="o", markersize=2.5, linewidth=1.4, label=name, **look)
        for rows, marker, fill in ((lookup.differences, "o", look["color"]), (lookup.shifts, "D", "white")):
            marked = [
                periods.index(row.group) for row in rows if row.figure == figure and lookup.stated(row).clear
            ]
            axes.plot(starts[marked], value[marked], marker, color=look["color"], mfc=fill, markersize=6)
    date_axis(axes)
    if len(engines) > 1:
        legend_below(axes)
