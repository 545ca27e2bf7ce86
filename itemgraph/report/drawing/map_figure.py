"""The still picture of the map, for a report."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Circle
from matplotlib.transforms import Bbox

from itemgraph.graph.community_profiles import shortened
from itemgraph.graph.map import FEW_ITEMS, Disc, GraphMap, Link
from itemgraph.report.document import Chart, Panel
from itemgraph.report.drawing import style
from itemgraph.report.drawing.palette import group_colour
from itemgraph.report.drawing.style import text_width
from itemgraph.report.explorer_page import extent
from itemgraph.report.text import visible

INCHES = 8.0
TITLE_INCHES = 0.35
TEXT_POINTS = 7.5
LINE_POINTS = 11.0
ROOM_PER_LABEL = 900  # Of an island's squared radius, in points.


def map_chart(graph_map: GraphMap) -> Chart:
    bands = ", and grey bands each community's" if graph_map.bridges else ""
    return Chart(
        "communities",
        "Map of the graph",
        "Each island is a community: items that readers move between more than chance would have it. A dot's "
        f"area follows its views. Lines are each item's strongest links{bands}. "
        "The command itemgraph explore writes a map that can be searched and walked through.",
        [Panel(extent(graph_map), partial(_draw, graph_map))],
        height=TITLE_INCHES + INCHES * min(graph_map.height / graph_map.width, 0.7),
        columns=1,
        width=INCHES,
    )


def _draw(graph_map: GraphMap, axes: Axes) -> None:
    places = graph_map.places
    axes.set(xlim=(0, graph_map.width), ylim=(graph_map.height, 0), aspect="equal")
    axes.set_axis_off()
    _draw_links(axes, graph_map.bridges, graph_map.islands, [style.FAINT], 10, zorder=0)
    for number, island in enumerate(graph_map.islands):
        colour = np.array(to_rgb(group_colour(number)))
        look = {"facecolor": 0.92 + 0.08 * colour, "edgecolor": 0.7 + 0.3 * colour, "linewidth": 0.7}
        axes.add_artist(Circle((island.x, island.y), island.radius, zorder=1, **look))
    link_colours = [group_colour(places[link.one].island) + "60" for link in graph_map.links]
    _draw_links(axes, graph_map.links, places, link_colours, 2 if len(places) > FEW_ITEMS else 4, zorder=2)

    # The axes take all of the panel but its title and a thin edge.
    inches = min(
        INCHES / graph_map.width,
        (axes.figure.bbox.height / axes.figure.dpi - TITLE_INCHES) / graph_map.height,
    )
    points_per_unit = 0.97 * 72 * inches
    # In SVG, a dot of its own size is much shorter as a stroke with round ends than as a circle.
    dots = LineCollection(
        [[(place.x, place.y), (place.x + 0.01, place.y)] for place in places],
        linewidths=[2 * place.radius * points_per_unit for place in places],
        colors=[group_colour(place.island) + "d0" for place in places],
        capstyle="round",
        snap=False,
        zorder=3,
    )
    axes.add_collection(dots, autolim=False)
    _draw_labels(axes, graph_map, points_per_unit)


def _draw_links(
    axes: Axes, links: Sequence[Link], ends: Sequence[Disc], colours: list[str], thickest: float, zorder: int
) -> None:
    most = max((link.transitions for link in links), default=1)
    lines = [[(ends[end].x, ends[end].y) for end in (link.one, link.other)] for link in links]
    widths = [max(0.4, thickest * link.transitions / most) for link in links]
    axes.add_collection(
        LineCollection(lines, colors=colours, linewidths=widths, zorder=zorder), autolim=False
    )


def _draw_labels(axes: Axes, graph_map: GraphMap, points_per_unit: float) -> None:
    """Islands and then items, each at the first of its spots where it covers no other label."""
    taken: list[Bbox] = []
    height = LINE_POINTS / points_per_unit

    def place(words: str, x: float, spots: Sequence[float], colour: str, ground: str, bold: bool) -> None:
        points = text_width(words, TEXT_POINTS, bold) or 1.2 * TEXT_POINTS * len(words)
        width = (points + 7) / points_per_unit
        left = min(max(x - width / 2, 0), graph_map.width - width)
        for y in spots:
            box = Bbox.from_bounds(left, y - height / 2, width, height)
            if box.y0 >= 0 and box.y1 <= graph_map.height and not box.count_overlaps(taken):
                taken.append(box)
                text = axes.text(left + width / 2, y, words, ha="center", va="center", in_layout=False)
                text.set(size=TEXT_POINTS, color=colour, weight="bold" if bold else "normal", zorder=4)
                padding = 0.25 if bold else 0.08
                text.set_bbox({"boxstyle": f"round,pad={padding}", "facecolor": ground, "linewidth": 0})
                return

    is_crowded = len(graph_map.places) > FEW_ITEMS
    allowance = []
    for number, island in enumerate(graph_map.islands):
        radius = island.radius * points_per_unit
        letters = int(np.clip(radius / 2, 14, 40))
        name = shortened(visible(island.name), letters)
        dark = "#" + "".join(f"{int(184 * part):02x}" for part in to_rgb(group_colour(number)))
        place(name, island.x, [island.y - island.radius, island.y + island.radius], "white", dark, bold=True)
        allowance.append(radius**2 / ROOM_PER_LABEL + 0.7 if is_crowded else FEW_ITEMS)
    for item in graph_map.places:
        allowance[item.island] -= 1
        if allowance[item.island] >= 0 and not any(box.contains(item.x, item.y) for box in taken):
            gap = item.radius + height / 2
            words = style.label(item.name, 20)
            place(words, item.x, [item.y + gap, item.y - gap], style.INK, "#ffffffc8", bold=False)
            core = 0.7 * item.radius  # No later label may hide the dot.
            taken.append(Bbox.from_bounds(item.x - core, item.y - core, 2 * core, 2 * core))
