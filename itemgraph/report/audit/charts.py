"""The audit's figures. Each function gives a chart of panels, and draws nothing until it is rendered."""

from collections.abc import Iterator
from functools import partial
from string import ascii_uppercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from itemgraph.evaluation.details import Destinations, Details
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.results import Audit
from itemgraph.graph.titles import readable
from itemgraph.report.document import Chart, Panel, in_chunks
from itemgraph.report.drawing import style
from itemgraph.report.scores import Scores
from itemgraph.report.tables import depth, table_metrics
from itemgraph.report.text import percent, short_names, visible

_SHADES = LinearSegmentedColormap.from_list("shades", ["#ffffff", "#7fb6d9", "#003f66"])


def results(audit: Audit) -> Chart:
    scores = Scores(audit)
    first = scores.cutoffs[0]
    last = scores.cutoffs[-1]
    engines = scores.engines + scores.references
    key = f"● top {first}"
    if last > first:
        key += f" \N{EM SPACE} ○ top {last}"

    def draw(name: str, axes: Axes) -> None:
        for row, engine in enumerate(engines):
            colour = _colour(scores, engine)
            dots = {scores.get(engine, last, name): "white", scores.get(engine, first, name): colour}
            if scores.cell(engine, first, name) == scores.cell(engine, last, name):
                dots = {scores.get(engine, first, name): colour}
            for score, fill in dots.items():
                if score:
                    level = row + (len(dots) - 1) * (0.16 if fill == "white" else -0.16)
                    axes.plot([score.low, score.high], [level, level], color=colour, linewidth=1.3)
                    axes.plot(score.value, level, "o", color=colour, mfc=fill, markersize=5.5, clip_on=False)
        for reference, dashes in zip(scores.references, ("-", ":"), strict=False):
            if score := scores.get(reference, first, name):
                axes.axvline(score.value, color=style.GREY, linestyle=dashes, linewidth=0.8, zorder=1)
        axes.set_yticks(range(len(engines)), [style.label(scores.name(one)) for one in engines])
        axes.set(ylim=(len(engines) - 0.5, -0.6), xlim=(0, None if name == "confirmation_lift" else 1))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(axis="y", labelcolor=style.INK, pad=6, labelleft=_is_leftmost(axes))
        axes.grid(axis="x", visible=False)
        axes.set_xlabel(f"{METRICS[name].gist}\n{key}")

    shown = [name for name in table_metrics() if METRICS[name].gist and scores.values(first, name)]
    return Chart(
        "results",
        "Engines beside readers and random picks",
        "Bars are 95% intervals, often narrower than the dot. The solid line marks readers, the dotted line "
        "random picks, and colour an engine's family.",
        [Panel(METRICS[name].label, partial(draw, name)) for name in shown],
        height=1 + 0.25 * len(engines),
    )


def popularity(audit: Audit) -> Chart:
    curve = audit.details.popularity
    head = curve.head_share
    nodes = audit.nodes

    def draw_views(axes: Axes) -> None:
        axes.plot(curve.rank, curve.views, marker="o" if nodes <= 30 else "", clip_on=False)
        _count_axes(axes, nodes, curve.views[0])
        axes.axvspan(0, 0.2 * nodes, color=style.COLOURS[0], alpha=0.08, linewidth=0)
        axes.set(xlabel="Items, from the most viewed (log scale)", ylabel="Views (log scale)")

    def draw_share(axes: Axes) -> None:
        axes.plot(np.array([0, *curve.rank]) / nodes, [0, *curve.cumulative_share], clip_on=False)
        axes.plot([0, 1], [0, 1], ":", color=style.GREY, linewidth=0.8)
        axes.axvspan(0, 0.2, color=style.COLOURS[0], alpha=0.08, linewidth=0)
        axes.plot(0.2, head, "o", color=style.COLOURS[0], clip_on=False)
        note = axes.annotate(
            f"Head: {percent(head)} of views", (0.2, head), (8, -12), textcoords="offset points"
        )
        note.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 1})
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Items, from the most viewed", ylabel="Share of all views")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, 0))

    return Chart(
        "popularity",
        "How views are spread over items",
        f"The head (shaded) is the most viewed fifth of the items, and has {percent(head)} of the views. "
        "After figure 1 of Blot et al.",
        [Panel("Views of each item", draw_views), Panel("Pareto curve", draw_share)],
        columns=2,
        width=4.4,
    )


def exposure(audit: Audit) -> Chart:
    scores = Scores(audit)
    engines = audit.details.engines
    most = max(max(about.exposure.lists, default=1) for about in engines.values())

    def draw(group: list[str], axes: Axes) -> None:
        lines = []
        for dashes, engine in zip(style.DASHES, group, strict=False):
            curve = engines[engine].exposure
            (line,) = axes.plot(curve.rank, curve.lists, marker="o" if len(curve.rank) < 10 else "")
            line.set(color=_colour(scores, engine), linestyle=dashes, clip_on=False)
            lines.append(line)
        _count_axes(axes, audit.nodes, most)
        axes.legend(lines, [style.label(scores.name(engine)) for engine in group], loc="upper right")
        axes.set(xlabel="Items, from the most recommended (log scale)", ylabel="Lists that hold the item")

    return Chart(
        "exposure",
        "How often items are recommended",
        f"Counting {depth(audit.details.k)} of each list. A curve that starts high and ends early puts "
        f"a few items everywhere and the rest nowhere. After figure 2 of Blot et al.{_sampled(audit)}",
        [Panel(family.capitalize(), partial(draw, group)) for family, group in _by_family(scores)],
        columns=2,
        width=4.4,
    )


def deciles(audit: Audit) -> Chart:
    scores = Scores(audit)
    details = audit.details
    shares = {name: about.deciles for name, about in _readers_first(details).items() if about.deciles}
    # Each engine's panel marks the readers, so they get their own only if it would be the only one.
    drawn = [name for name in shares if name != READERS] or [READERS]
    tenths = np.arange(1, 11)

    def draw(engine: str, axes: Axes) -> None:
        bars = axes.bar(tenths, shares[engine], color=_colour(scores, engine), linewidth=0)
        for bar in bars[2:]:
            bar.set_alpha(0.5)
        if engine != READERS:
            marks = axes.hlines(shares[READERS], tenths - 0.45, tenths + 0.45, style.INK, linewidth=1.2)
            axes.legend([marks], ["Readers"], loc="upper right", handlelength=1.3, borderaxespad=0)
        axes.set(xticks=tenths, ylim=(0, 1.2 * max(map(max, shares.values()))))
        axes.set_ylabel("Next clicks" if engine == READERS else "Recommendations")
        axes.set_xlabel("Tenth of items, from the most viewed")
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.grid(axis="x", visible=False)

    return Chart(
        "deciles",
        "Exposure by popularity",
        f"Where {depth(details.k)} and readers' next clicks go. The two darker bars are the head, and add "
        f"up to popularity influence. Random picks would give each bar 10%.{_sampled(audit)}",
        [Panel(scores.name(engine), partial(draw, engine)) for engine in drawn],
        height=2.1,
    )


def flows(audit: Audit) -> Chart:
    scores = Scores(audit)
    categories = audit.details.categories
    assert categories is not None
    tables = {name: about.flows for name, about in _readers_first(audit.details).items() if about.flows}
    count = len(tables[READERS])
    names = short_names([visible(readable(one.category)) for one in categories.largest[:count]], 18)
    others = categories.count > count
    # Long names do not fit under the columns, so rows and columns share a letter.
    lettered = max(map(len, names)) * count > 24
    across = list(ascii_uppercase[:count]) if lettered else names
    down = [f"{name} · {key}" for name, key in zip(names, across, strict=True)] if lettered else names

    def draw(engine: str, axes: Axes) -> None:
        shares = np.array(tables[engine], float)[:, : count + others]
        filled = np.argwhere(shares[:, :count] >= 0.005)
        squares = filled[:, None, ::-1] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        colours = _SHADES(shares[*filled.T] ** 0.7)
        axes.add_collection(PolyCollection(list(squares), facecolors=colours, edgecolors="white", lw=0.5))
        for row, column in np.argwhere(shares >= (0.095 if count > 6 else 0.005)):
            colour = "white" if shares[row, column] > 0.6 else style.INK
            if column == count:
                colour = style.GREY
            look = {"ha": "center", "va": "center", "size": 7 if count > 6 else 9, "color": colour}
            axes.text(column + 0.5, row + 0.5, f"{100 * shares[row, column]:.0f}", look, in_layout=False)
        axes.set_yticks(np.arange(count) + 0.5, down, size=8, color=style.INK)
        axes.set_xticks(np.arange(count + others) + 0.5, [*across, "+"] if others else across, size=8)
        axes.set(xlim=(0, count + others), ylim=(count, 0), xlabel="% going to the column")
        axes.tick_params(labelleft=_is_leftmost(axes))
        axes.spines[:].set(visible=True, color=style.FAINT)
        axes.grid(visible=False)

    shown = f" Shown are the {count} most viewed of {categories.count:,} categories; + is all the others."
    return Chart(
        "flows",
        "Category flows",
        f"From items of each row's category, where readers' next clicks and {depth(audit.details.k)} "
        f"go. A dark diagonal keeps people in their category; a dark column draws everyone to one. "
        "An item in several categories is split among them." + (shown if others else ""),
        [Panel(scores.name(engine), partial(draw, engine)) for engine in tables],
        height=min(2.6, 1.3 + 0.22 * count),
    )


def _colour(scores: Scores, engine: str) -> str:
    return style.family_colour(scores.families.get(engine))


def _by_family(scores: Scores) -> Iterator[tuple[str, list[str]]]:
    """Each family's engines, no more at a time than there are dash patterns."""
    for family in dict.fromkeys(scores.families.values()):
        engines = [engine for engine in scores.engines if scores.families[engine] == family]
        for some in in_chunks(engines, len(style.DASHES)):
            yield family, some


def _is_leftmost(axes: Axes) -> bool:
    """Panels side by side in one figure name their rows once."""
    place = axes.get_subplotspec()
    return place is None or place.is_first_col()


def _readers_first(details: Details) -> dict[str, Destinations]:
    return {READERS: details.readers, **details.engines}


def _sampled(audit: Audit) -> str:
    sources = audit.details.sources
    return f" From a sample of {sources:,} source items." if sources < audit.nodes else ""


def _count_axes(axes: Axes, width: int, height: int) -> None:
    """Logarithmic axes from 1, with ticks that read as counts."""
    axes.set(xscale="log", yscale="log", xlim=(0.9, max(width, 2) * 1.1), ylim=(0.8, max(height, 2) * 1.5))
    for axis, end in ((axes.xaxis, width), (axes.yaxis, height)):
        _count_ticks(axis, end)


def _count_ticks(axis: Axis, end: int) -> None:
    steps = (1, 2, 5) if end < 100 else (1,)
    axis.set_major_locator(FixedLocator([step * 10**power for power in range(13) for step in steps]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{x / 1e6:,.0f}M" if x >= 1e6 else f"{x:,.0f}"))
