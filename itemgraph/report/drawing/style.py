"""How figures look, and how charts become matplotlib figures, SVG and PNG."""

import html
import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from itemgraph.common.progress import notes
from itemgraph.report.document import Chart, Panel
from itemgraph.report.text import shorten, visible
from itemgraph.similarity.engines import BASELINE, FILTERING, LINKS, OWN, SEQUENCE

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^Dv<>"
FAMILIES = (LINKS, FILTERING, SEQUENCE, BASELINE, OWN)
INK = "#1d2430"
GREY = "#667080"
FAINT = "#e4e7ec"

FONT = "DejaVu Sans"  # It comes with matplotlib, so figures are laid out alike everywhere.
PAGE_INCHES = 10.2
LABEL_WIDTH = 24

_drawing = threading.RLock()  # matplotlib has one style for the whole process.

_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#aab1bc",
    "axes.grid": True,
    "axes.labelcolor": GREY,
    "axes.prop_cycle": cycler("color", COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "font.sans-serif": [FONT, "Verdana"],  # As wide as ours, and on Windows and macOS.
    "font.size": 9,
    "grid.color": FAINT,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",  # Text stays text, which the viewer's own fonts draw in any script.
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": GREY,
    "xtick.major.size": 0,
    "xtick.minor.size": 0,
    "ytick.color": GREY,
    "ytick.major.size": 0,
    "ytick.minor.size": 0,
}


_MARGIN_INCHES = 0.04
_SVG_TEXT = re.compile(r'<text style="(?P<style>[^"]*)"(?P<position>[^>]*)>(?P<words>[^<]*)</text>')


class _NotebookFigure(Figure):
    """Shows itself in a notebook, which otherwise happens only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def label(text: object, width: int = LABEL_WIDTH) -> str:
    """Users' text, made fit for a tick or a legend."""
    return shorten(visible(text), width)


def series(position: int) -> dict[str, Any]:
    """Keywords for a line that differs from its neighbours in more than colour."""
    return {"color": COLOURS[position % len(COLOURS)], "linestyle": DASHES[position % len(DASHES)]}


def family_colour(family: str | None) -> str:
    return COLOURS[FAMILIES.index(family)] if family in FAMILIES else GREY


def line(family: str, position: int) -> dict[str, Any]:
    """The keywords of `series`, in the colour of an engine's family."""
    return series(position) | {"color": family_colour(family)}


def figure(chart: Chart) -> Figure:
    """The whole chart as one figure, which pyplot does not track."""
    with _styled(chart.name):
        drawn = _drawn(chart, chart.panels)
        _find_fonts(drawn)
    return drawn


def save(chart: Chart, path: Path) -> None:
    if path.suffix == ".svg":
        path.write_bytes(_svg(chart, chart.panels, chart.name).encode())
        return
    with _styled(chart.name):
        figure(chart).savefig(path, dpi=160, metadata={"Software": None})


def inline(chart: Chart) -> list[str]:
    """An <svg> element for each panel, without the style sheet and the ids that a page would share."""
    images = (_svg(chart, [panel], f"{chart.name}{place}") for place, panel in enumerate(chart.panels))
    return [
        re.sub(r'(?s)<style.*?</style>|(?<=<g) id="[^"]*"|(?<=>)\n *(?=<)', "", svg[svg.index("<svg") :])
        for svg in images
    ]


@contextmanager
def _styled(salt: str) -> Iterator[None]:
    """Our style, whatever the user's own. The salt makes the ids within an SVG repeatable."""
    with _drawing, matplotlib.style.context(["default", _STYLE, {"svg.hashsalt": salt}]):
        yield


def _drawn(chart: Chart, panels: Sequence[Panel]) -> Figure:
    rows = -(-len(panels) // chart.columns)
    columns = -(-len(panels) // rows)
    width = chart.width or PAGE_INCHES / chart.columns
    drawn = _NotebookFigure((width * columns, chart.height * rows), layout=FittedLayout())
    grid = drawn.add_gridspec(rows, columns, wspace=0.05, hspace=0.06)
    for position, panel in enumerate(panels):
        axes = drawn.add_subplot(grid[position])
        title = label(panel.title, 90 // chart.columns)
        if len(panels) == 1:  # From the very edge, where long tick labels cannot push it out.
            drawn.suptitle(title, x=0.01, ha="left", size=10, weight="bold")
        else:
            axes.set_title(title)
        panel.draw(axes)
    return drawn


def _svg(chart: Chart, panels: Sequence[Panel], salt: str) -> str:
    image = io.StringIO()
    with _styled(salt), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        # Unlike savefig, this draws only once.
        FigureCanvasSVG(_drawn(chart, panels)).print_svg(image, metadata=unsigned)
    return pin_text_widths(image.getvalue())


def _find_fonts(drawn: Figure) -> None:
    """Pixels need a font for each letter: use installed ones, and spell out letters that none of them has."""
    ticks = [tick for axes in drawn.axes for tick in axes.get_xticklabels() + axes.get_yticklabels()]
    texts = ticks + drawn.findobj(Text)
    lacking = {ord(letter) for text in texts for letter in text.get_text() if not letter.isascii()}
    files = {font.name: font.fname for font in font_manager.fontManager.ttflist if _is_regular(font)}
    families = [FONT]
    for family in [FONT, *sorted(files)]:
        if not lacking:
            break
        if found := set(filter(font_manager.get_font(files[family]).get_char_index, lacking)):
            if family != FONT:
                families.append(family)
            lacking -= found
    for text in texts:
        text.set_fontfamily(families)
    if lacking:
        notes.warning("No installed font has some letters of a figure, so they are spelled as code points.")
        _spell_out(drawn, {code: ascii(chr(code))[1:-1] for code in lacking})


def _is_regular(font: font_manager.FontEntry) -> bool:
    """Leaves out, too, the fonts that draw boxes or that cannot be scaled."""
    return (font.weight, font.style) == (400, "normal") and not re.search("Last ?Resort|Emoji", font.name)


def _spell_out(drawn: Figure, spelling: dict[int, str]) -> None:
    def spelled(text: Text) -> str:
        words = text.get_text()
        return words if words == words.translate(spelling) else label(words.translate(spelling))

    for axis in [axis for axes in drawn.axes for axis in (axes.xaxis, axes.yaxis)]:
        # Ticks take their text from the axis at each drawing.
        if any(spelled(tick) != tick.get_text() for tick in axis.get_ticklabels()):
            axis.set_ticks(axis.get_ticklocs(), [spelled(tick) for tick in axis.get_ticklabels()])
    for text in drawn.findobj(Text):
        text.set_text(spelled(text))


class FittedLayout(ConstrainedLayoutEngine):
    """Constrained layout ignores the width of x labels. This slides back those that stick out."""

    def execute(self, fig: Figure) -> Any:
        grid = super().execute(fig)
        margin = _MARGIN_INCHES * fig.dpi
        for axes in fig.axes:
            label = axes.xaxis.label
            box = label.get_window_extent()
            past_right = max(0, box.x1 + margin - fig.bbox.x1)
            past_left = max(0, fig.bbox.x0 + margin - box.x0)
            x, _ = label.get_position()
            label.set_x(x + (past_left - past_right) / axes.bbox.width)
        return grid


def pin_text_widths(svg: str) -> str:
    """Tell the viewer how wide each text was laid out, so that any other font is scaled to that width."""
    return _SVG_TEXT.sub(_pinned, svg)


@lru_cache(maxsize=4096)
def text_width(words: str, size: float, bold: bool = False) -> float | None:
    """The width in points. None if our font lacks a letter, whose width only the viewer knows."""
    font = font_manager.FontProperties(family=FONT, size=size, weight="bold" if bold else "normal")
    letters = font_manager.get_font(font_manager.findfont(font))
    if not all(letters.get_char_index(ord(letter)) for letter in words):
        return None
    width, _, _ = text_to_path.get_text_width_height_descent(words, font, ismath=False)
    return width


def _pinned(text: re.Match[str]) -> str:
    (size,) = re.findall(r"([\d.]+)px", text["style"])
    bold = re.search(r"font(-weight)?: 700", text["style"]) is not None
    width = text_width(html.unescape(text["words"]), float(size), bold)
    if not width:
        return text[0]
    return text[0].replace("<text ", f'<text textLength="{width:.1f}" lengthAdjust="spacingAndGlyphs" ', 1)
