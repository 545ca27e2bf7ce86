"""The report's section on journeys: a figure, where readers end, and the loops."""

from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from itemgraph.common.words import listed
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.journeys import STEPS
from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.journeys import Journeys
from itemgraph.report.document import Block, Chart, Panel, Paragraph, Section, Table
from itemgraph.report.drawing import style
from itemgraph.report.text import MISSING, percent, shorten

# A loop is a trap if it ends with this share of the readers, and this many times those who began in it.
TRAP_SHARE = 0.05
TRAP_GAIN = 1.5
MANY_STUCK = 0.2
MOST_LINES = 6
_PANELS = {
    "effective_items": ("How widely readers spread", "Effective items (log scale)"),
    "popularity_influence": ("Readers in the head", "Share of readers"),
    "confirmation": ("Never left their category", "Share of readers"),
}


def _dead_ends(journeys: Journeys) -> list[str]:
    """Readers who cannot move stay spread out, which would flatter an engine with few lists."""
    stuck = {engine: journeys.list_graphs[engine].dead_end_share for engine in [*journeys.engines, READERS]}
    engine = max(stuck, key=stuck.__getitem__)
    if stuck[engine] < MANY_STUCK:
        return []
    where = "On their own" if engine == READERS else f"Under {journeys.scores.name(engine)}"
    return [
        f"{where}, {percent(stuck[engine])} end on an item that leads nowhere, and count as staying there."
    ]


def _worst_trap(journeys: Journeys) -> list[str]:
    """Of the traps, the one with most readers on each item."""
    traps = [
        (loop, engine)
        for engine in journeys.engines
        for loop in journeys.list_graphs[engine].loops
        if loop.share_at_end >= max(TRAP_SHARE, TRAP_GAIN * loop.share_at_start)
    ]
    if not traps:
        return []
    loop, engine = max(traps, key=lambda trap: trap[0].share_at_end / trap[0].items)
    examples = listed([shorten(item, 40) for item in loop.top_items[:2]])
    return [
        f"{journeys.scores.name(engine)} leads {percent(loop.share_at_end)} of them into a loop of "
        f"{loop.items:,} items that recommend only each other, around {examples}."
    ]


def journeys_section(audit: Audit) -> Section:
    journeys = Journeys(audit)
    blocks: list[Block] = [
        _chart(journeys),
        *map(Paragraph, [*_worst_trap(journeys), *_dead_ends(journeys)]),
        _ends(journeys),
    ]
    loops = _loops(journeys)
    if loops.rows:
        blocks.append(loops)
    return Section("Journeys", blocks, f"Where {STEPS} steps along the recommendations take a reader")


def _chart(journeys: Journeys) -> Chart:
    scores = journeys.scores
    engines = journeys.engines
    caption = (
        f"A reader starts at an item drawn by views, and at each step takes one of its top {journeys.k} at "
        "random. The grey line follows the graph's own transitions instead. Readers spread evenly over 20 "
        "items would make 20 effective items."
    )
    if len(engines) > MOST_LINES:
        narrowest_first = sorted(engines, key=journeys.spread)
        engines = narrowest_first[: MOST_LINES // 2] + narrowest_first[-MOST_LINES // 2 :]
        caption += " These are the engines that spread readers least and most; the table has all."

    def draw(metric: str, axes: Axes) -> None:
        steps = range(1, STEPS + 1)
        lines = axes.plot(steps, journeys.series(READERS, metric), color=style.GREY, linewidth=3, alpha=0.6)
        for position, engine in enumerate(engines):
            lines += axes.plot(steps, journeys.series(engine, metric), **style.series(position))
        for line in lines:
            line.set_clip_on(False)
        axes.set(xticks=steps, xlim=(1, STEPS), xlabel="Steps", ylabel=_PANELS[metric][1])
        if metric == "effective_items":
            _log_scale(axes)
        else:
            axes.set_ylim(0, 1)
            axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        names = [style.label(scores.name(engine), 17) for engine in [READERS, *engines]]
        axes.legend(lines, names, loc="upper center", bbox_to_anchor=(0.42, -0.2), ncols=2, columnspacing=0.8)

    panels = [
        Panel(title, partial(draw, metric))
        for metric, (title, _) in _PANELS.items()
        if journeys.at_end(READERS, metric) is not None
    ]
    height = 2.7 + 0.19 * (len(engines) // 2 + 1)
    return Chart("journeys", f"{STEPS} steps along the recommendations", caption, panels, height)


def _log_scale(axes: Axes) -> None:
    """From 1, so that a small difference looks small."""
    axes.set_yscale("log")
    top = max(axes.get_ylim()[1], 5)
    axes.set_ylim(1, top)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if top < 100 else (1,)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _ends(journeys: Journeys) -> Table:
    rows = []
    for engine in [*journeys.engines, READERS]:
        list_graph = journeys.list_graphs[engine]
        shares = [
            journeys.at_end(engine, "popularity_influence"),
            journeys.at_end(engine, "confirmation"),
            list_graph.dead_end_share,
            list_graph.largest_component,
        ]
        cells = [MISSING if share is None else percent(share) for share in shares]
        rows.append([journeys.scores.name(engine), f"{journeys.spread(engine):,.0f}", *cells])
    return Table(
        f"After {STEPS} steps",
        [
            "Engine",
            "Effective items",
            "In the head",
            "Never left their category",
            "At a dead end",
            "Largest component",
        ],
        rows,
        note="A step to or from an item without a category leaves the category. A dead end is an item with "
        "no list, where readers stay. The largest component is the largest share of the items that can all "
        "be reached from each other.",
        references=1,
    )


def _loops(journeys: Journeys) -> Table:
    rows = []
    for engine in journeys.engines:
        for loop in journeys.list_graphs[engine].loops:
            items = ", ".join(shorten(item, 40) for item in loop.top_items)
            more = "\N{NO-BREAK SPACE}…" if loop.items > len(loop.top_items) else ""
            shares = percent(loop.share_at_start), percent(loop.share_at_end)
            rows.append([journeys.scores.name(engine), items + more, f"{loop.items:,}", *shares])
    return Table(
        "The loops that keep most readers",
        ["Engine", "Where most of them are", "Items", "Readers at the start", f"After {STEPS} steps"],
        rows,
        left=2,
        note="The items of a loop recommend only each other, so a reader who comes in never gets out. One "
        "recommendation that leads elsewhere opens it.",
    )
