"""The picture of the answer: next clicks found, beside the items shown and categories kept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.answer import CATEGORIES_KEPT, POPULAR_PUSHED, SPREAD, what_is_found
from itemgraph.report.document import Chart, Panel
from itemgraph.report.drawing import style
from itemgraph.report.scores import HIT_RATE, Scores
from itemgraph.report.text import MISSING, fine_percent, percent
from itemgraph.similarity.engines import BASELINE, FILTERING, LINKS, OWN, SEQUENCE

MOST_ENGINES = 8
FEW_OF_A_FAMILY = 2
ROW_INCHES = 0.19

_HEADINGS = {
    LINKS: "Same neighbours",
    FILTERING: "Similar traffic",
    SEQUENCE: "Where readers went",
    BASELINE: "What is popular",
    OWN: "Your own",
}


@dataclass(frozen=True)
class _Measure:
    """One panel. A share has the whole width for 100%, and any other metric for its largest value."""

    title: str
    metric: str
    meaning: str
    spell: Callable[[float], str] = percent
    has_margins: bool = True
    is_share: bool = False


def answer_chart(audit: Audit) -> Chart | None:
    """None if no engine recommends anything."""
    scores = Scores(audit, by_views=True)
    if not scores.values(scores.k, "popularity_influence"):
        return None
    is_sampled = audit.details.sources < audit.nodes
    share = partial(_Measure, has_margins=is_sampled, is_share=True)
    if scores.ranked():
        found = f"{what_is_found(audit).capitalize()} found"
        measures = [
            _Measure(found, HIT_RATE, "Clicks on one of the picks", fine_percent),
            _Measure(SPREAD, "effective_items", "Items that share the places", "{:,.0f}".format),
        ]
    else:
        measures = [share(POPULAR_PUSHED, "popularity_influence", "Picks in the most viewed fifth")]
    if audit.categories > 1:
        measures.append(share(CATEGORIES_KEPT, "confirmation", "Picks in the page's category"))

    families = _families(scores)
    caption = "A dotted line marks readers' own clicks."
    if any(measure.has_margins for measure in measures):
        caption += " A thin line shows how far chance could move a figure."
    if len(scores.engines) > MOST_ENGINES:
        caption += f" Of the {len(scores.engines)} engines, the first of each kind are shown."
    rows = sum(map(len, families.values())) + len(families) + 1.5
    panels = [Panel(measure.title, partial(_draw, scores, families, measure)) for measure in measures]
    return Chart("answer", "The engines side by side", caption, panels, height=0.62 + ROW_INCHES * rows)


def _families(scores: Scores) -> dict[str, list[str]]:
    """The engines to draw, by family, from the one that finds most next clicks."""
    families: dict[str, list[str]] = {}
    for engine in dict.fromkeys([*scores.ranked(), *scores.engines]):
        families.setdefault(scores.families[engine], []).append(engine)
    if len(scores.engines) <= MOST_ENGINES:
        return families
    return {family: engines[:FEW_OF_A_FAMILY] for family, engines in families.items()}


def _draw(scores: Scores, families: dict[str, list[str]], measure: _Measure, axes: Axes) -> None:
    labels: dict[float, str] = {}
    headings: dict[float, tuple[float, ...]] = {}
    leaders = scores.leaders() or scores.engines
    for family, engines in families.items():
        colour = style.family_colour(family)
        headings[len(labels)] = tuple(0.8 * channel for channel in to_rgb(colour))  # Darker, for small text.
        labels[len(labels)] = _HEADINGS[family]
        for engine in engines:
            _bar(scores, engine, measure, len(labels), (colour, 1 if engine in leaders else 0.5), axes)
            labels[len(labels)] = style.label(scores.name(engine), 22)
    last_row = len(labels) + 0.5
    if readers := scores.get(READERS, scores.k, measure.metric):
        labels[last_row] = "Readers' own clicks"
        _bar(scores, READERS, measure, last_row, (style.GREY, 0.7), axes)
        axes.axvline(readers.value, color=style.GREY, linestyle=":", linewidth=0.9, zorder=0)

    axes.set_yticks(list(labels), list(labels.values()), color=style.INK, size=8.5)
    for row, tick in zip(labels, axes.get_yticklabels(), strict=True):
        if row in headings:
            tick.set(color=headings[row], weight="bold", size=8)
    longest = 1 if measure.is_share else max(axes.dataLim.x1, 0.01)
    axes.set(xlim=(0, 1.36 * longest), ylim=(last_row + 0.6, -0.5), xticks=[])
    axes.set_xlabel(measure.meaning, size=8.5)
    axes.spines["bottom"].set_visible(False)
    axes.grid(visible=False)


def _bar(
    scores: Scores, engine: str, measure: _Measure, row: float, colour: tuple[str, float], axes: Axes
) -> None:
    score = scores.get(engine, scores.k, measure.metric)
    end = 0.0
    if score:
        axes.barh(row, score.value, height=0.68, color=colour, linewidth=0)
        end = score.value
    if score and measure.has_margins:
        end = min(score.high, 3 * score.value)  # From a few clicks, a ratio's interval would dwarf the bars.
        axes.plot([score.low, end], [row, row], color=style.INK, linewidth=0.8)
    label = measure.spell(score.value) if score else MISSING
    text = axes.annotate(
        label, (end, row), (3, 0), textcoords="offset points", va="center_baseline", size=8.5
    )
    text.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 0.5})
