"""The picture of the answer: next clicks found, beside popular items pushed and categories kept."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.answer.choice import EngineChoice, choose
from itemgraph.report.audit.answer.wording import CATEGORIES_KEPT, CLICKS_FOUND, POPULAR_PUSHED
from itemgraph.report.audit.details.charts import family_colour
from itemgraph.report.audit.engine_phrases import fine_percent, is_trending
from itemgraph.report.audit.verdicts import HIT_RATE, Verdicts
from itemgraph.report.document import Chart, Panel
from itemgraph.report.drawing import style
from itemgraph.report.text import MISSING, percent
from itemgraph.similarity.engines import BASELINE, SEQUENCE

MOST_ENGINES = 8
FEW_OF_A_FAMILY = 2
ROW_INCHES = 0.205


@dataclass(frozen=True)
class _Measure:
    """One panel: a metric, and the engine or reference that is its yardstick."""

    title: str
    metric: str
    meaning: str
    has_margins: bool
    yardstick: str = READERS
    yardstick_label: str = "Readers' own clicks"


def answer_chart(audit: Audit) -> Chart | None:
    """None if no engine recommends anything."""
    verdicts = Verdicts(audit)
    k = verdicts.cutoffs[-1]
    choice = choose(audit)
    is_sampled = audit.details.sources < audit.nodes
    measures = [
        _Measure(POPULAR_PUSHED, "popularity_influence", "Picks in the most viewed fifth", is_sampled)
    ]
    if audit.categories > 1:
        measures.append(_Measure(CATEGORIES_KEPT, "confirmation", "Picks in the page's category", is_sampled))
    if choice:
        label = "Popular now" if is_trending(choice.baseline) else "Most viewed"
        meaning = "Clicks on one of the picks"
        clicks = _Measure(
            CLICKS_FOUND,
            HIT_RATE,
            meaning,
            has_margins=True,
            yardstick=choice.baseline,
            yardstick_label=label,
        )
        measures.insert(0, clicks)
    if not verdicts.values(k, "popularity_influence"):
        return None

    families = _families(verdicts, choice)
    shown = sum(map(len, families.values()))
    is_cut = len(verdicts.engines) > MOST_ENGINES
    caption = "Each page counts as often as it is viewed."
    if choice or is_sampled:
        caption += " A thin line shows how far chance could move a figure."
    if choice and choice.given:
        caption += " Your own lists are no part of the choice, so their bars are hollow."
    if is_cut:
        caption += f" Of the {len(verdicts.engines)} engines, the first of each family are shown."
    return Chart(
        "answer",
        "The engines side by side",
        caption,
        [Panel(measure.title, partial(_draw, verdicts, families, choice, measure)) for measure in measures],
        height=0.62 + ROW_INCHES * (shown + len(families) + 1.5),
    )


def _families(verdicts: Verdicts, choice: EngineChoice | None) -> dict[str, list[str]]:
    """The engines to draw, by family, from the contender that finds most next clicks."""
    ranked = [*choice.contenders, *choice.given] if choice else []
    families: dict[str, list[str]] = {}
    if choice and choice.challenger_ahead:
        families[SEQUENCE] = list(choice.challenger_ahead)
    for engine in dict.fromkeys([*ranked, *verdicts.engines]):
        families.setdefault(verdicts.families[engine], []).append(engine)
    if len(verdicts.engines) <= MOST_ENGINES:
        return families
    return {family: engines[:FEW_OF_A_FAMILY] for family, engines in families.items() if family != BASELINE}


def _draw(
    verdicts: Verdicts,
    families: dict[str, list[str]],
    choice: EngineChoice | None,
    measure: _Measure,
    axes: Axes,
) -> None:
    labels: dict[float, str] = {}
    headings: dict[float, tuple[float, ...]] = {}
    for family, engines in families.items():
        headings[len(labels)] = _darker(family_colour(family))
        labels[len(labels)] = family.capitalize()
        for engine in engines:
            look = _look(engine, family_colour(family), choice, measure)
            _bar(verdicts, engine, measure, len(labels), look, axes)
            labels[len(labels)] = style.label(verdicts.name(engine), 22)
    last_row = len(labels) + 0.5
    labels[last_row] = measure.yardstick_label
    grey = {"color": style.GREY, "alpha": 0.7, "linewidth": 0}
    _bar(verdicts, measure.yardstick, measure, last_row, grey, axes)
    if yardstick := verdicts.get(measure.yardstick, verdicts.cutoffs[-1], measure.metric):
        axes.axvline(yardstick.value, color=style.GREY, linestyle=":", linewidth=0.9, zorder=0)

    axes.set_yticks(list(labels), list(labels.values()), color=style.INK, size=8.5)
    for row, tick in zip(labels, axes.get_yticklabels(), strict=True):
        if row in headings:
            tick.set(color=headings[row], weight="bold", size=8)
    longest = max(axes.dataLim.x1, 0.01) if measure.metric == HIT_RATE else 1
    axes.set(xlim=(0, 1.36 * longest), ylim=(last_row + 0.6, -0.5), xticks=[])
    axes.set_xlabel(measure.meaning, size=8.5)
    axes.spines["bottom"].set_visible(False)
    axes.grid(visible=False)


def _darker(colour: str) -> tuple[float, ...]:
    """The lighter colours are too faint for small text."""
    return tuple(0.8 * channel for channel in to_rgb(colour))


def _look(engine: str, colour: str, choice: EngineChoice | None, measure: _Measure) -> dict[str, Any]:
    """The chosen engines stand out, and a hit rate that may be flattered is hollow."""
    if choice and engine in choice.given and measure.metric == HIT_RATE:
        return {"fill": False, "edgecolor": colour, "linewidth": 0.9}
    best = (choice.challenger_ahead or choice.chosen) if choice else []
    is_passed_over = best and engine not in best
    return {"color": colour, "alpha": 0.5 if is_passed_over else 1, "linewidth": 0}


def _bar(
    verdicts: Verdicts, engine: str, measure: _Measure, row: float, look: dict[str, Any], axes: Axes
) -> None:
    score = verdicts.get(engine, verdicts.cutoffs[-1], measure.metric)
    label = "not audited" if engine == verdicts.challenger else MISSING
    end = 0.0
    if score:
        axes.barh(row, score.value, height=0.68, **look)
        label = fine_percent(score.value) if measure.metric == HIT_RATE else percent(score.value)
        end = score.value
    if score and measure.has_margins:
        axes.plot([score.low, score.high], [row, row], color=style.INK, linewidth=0.8)
        end = score.high
    text = axes.annotate(
        label, (end, row), (3, 0), textcoords="offset points", va="center_baseline", size=8.5
    )
    text.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 0.5})
