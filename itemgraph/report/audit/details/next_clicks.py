"""The audit's section on next clicks: who leads, how it was tested, and the hit rate over time."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from itemgraph.evaluation.results import Accuracy, Audit, PeriodHitRates
from itemgraph.report.accuracy import CONFOUNDED, differences_table, how_tested
from itemgraph.report.audit.answer.choice import EngineChoice
from itemgraph.report.audit.details.charts import family_colour
from itemgraph.report.audit.engine_phrases import fine_percent, span, who
from itemgraph.report.audit.verdicts import Verdict, Verdicts
from itemgraph.report.document import Block, Chart, Panel, Paragraph, Section
from itemgraph.report.drawing import style
from itemgraph.report.tables import accuracy_metrics, results_table
from itemgraph.similarity.engines import SEQUENCE

MOST_LINES = 4
MOST_POINTS = 24
DATE_LETTERS = len("2000-01-01")


def next_clicks_section(audit: Audit, test: Accuracy, choice: EngineChoice) -> Section:
    verdicts = Verdicts(audit)
    blocks: list[Block] = [
        Paragraph(f"{how_tested(audit)} {_baselines(verdicts, test, choice)} {CONFOUNDED}")
    ]
    if len(test.over_time) > 1:
        blocks.append(_over_time(verdicts, test.over_time, choice))
    blocks += [results_table(audit, k, _distinct_metrics(k)) for k in reversed(verdicts.cutoffs)]
    if choice.contenders:
        blocks.append(differences_table(audit, next(iter(choice.contenders))))
    if new_links := _new_links(verdicts, choice):
        blocks.append(new_links)
    return Section("Next-click accuracy", blocks, "How the engines were tested, and how they did over time")


def _distinct_metrics(k: int) -> list[str]:
    same_as_hit_rate = ("precision", "mrr", "ndcg") if k == 1 else ()
    return [name for name in accuracy_metrics() if name not in same_as_hit_rate]


def _baselines(verdicts: Verdicts, test: Accuracy, choice: EngineChoice) -> str:
    said = (
        f"The yardstick is {verdicts.name(choice.baseline)}, the better of two lists that are the same on "
        "every page: the most viewed items, and the trending ones, for which a view loses half its weight "
        f"in {test.half_life}."
    )
    if test.challenger:
        said += f" {verdicts.name(test.challenger)}, the simplest sequence engine, stands in for its family."
    return said


def _new_links(verdicts: Verdicts, choice: EngineChoice) -> Paragraph | None:
    metric = "new_link_hit_rate"
    baseline = verdicts.get(choice.baseline, choice.k, metric)
    if baseline is None:
        return None
    ahead = verdicts.those(Verdict.MORE, choice.baseline, choice.k, metric)
    ahead = {engine: rate for engine, rate in ahead.items() if engine in choice.contenders}
    rates = f"{span(ahead, fine_percent)} against its" if ahead else "it finds"
    return Paragraph(
        "Some clicks join two known items that nobody had moved between before. To foresee those is the "
        f"task that link prediction was made for. {who(verdicts, ahead, 'find')} more of them than "
        f"{verdicts.name(choice.baseline)}: {rates} {fine_percent(baseline.value)}.",
        "New links.",
    )


def _over_time(verdicts: Verdicts, periods: Sequence[PeriodHitRates], choice: EngineChoice) -> Chart:
    engines = [*choice.contenders, *choice.given]
    caption = f"The share of each period's clicks that lists of {choice.k} held."
    if len(engines) > MOST_LINES:
        best_of_family = {verdicts.families[engine]: engine for engine in reversed(engines)}
        engines = [engine for engine in engines if engine in best_of_family.values()]
        caption += " Shown is the first engine of each family."
    engines = [*choice.challenger_ahead, *engines]
    groups = np.array_split(np.arange(len(periods)), min(len(periods), MOST_POINTS))
    if len(groups) < len(periods):
        caption += f" The {len(periods)} periods are pooled into {len(groups)} points."
    points = [_pooled([periods[place] for place in group]) for group in groups]
    panel = Panel(f"Hit rate at {choice.k}", partial(_draw, verdicts, points, engines, choice.baseline))
    return Chart("over_time", "Hit rate over time", caption, [panel], height=3.1, columns=2, width=4.4)


def _pooled(periods: Sequence[PeriodHitRates]) -> PeriodHitRates:
    clicks = [period.clicks for period in periods]
    rates = {
        engine: float(np.average([period.hit_rate[engine] for period in periods], weights=clicks))
        for engine in periods[0].hit_rate
    }
    return PeriodHitRates(periods[0].start, sum(clicks), rates)


def _draw(
    verdicts: Verdicts, points: Sequence[PeriodHitRates], engines: list[str], baseline: str, axes: Axes
) -> None:
    lines = []
    for position, engine in enumerate(engines):
        rates = [point.hit_rate[engine] for point in points]
        dashes = style.DASHES[position % len(style.DASHES)]
        colour = family_colour(verdicts.families.get(engine, SEQUENCE))  # The challenger is not audited.
        lines += axes.plot(rates, color=colour, linestyle=dashes, clip_on=False)
    rates = [point.hit_rate[baseline] for point in points]
    lines += axes.plot(rates, color=style.GREY, linewidth=3, alpha=0.6, clip_on=False)

    ticks = sorted({0, len(points) // 2, len(points) - 1})
    labels = axes.set_xticks(ticks, _moments([points[tick].start for tick in ticks]))
    labels[0].label1.set_horizontalalignment("left")
    labels[-1].label1.set_horizontalalignment("right")
    axes.set(xlim=(0, len(points) - 1), ylim=(0, max(axes.get_ylim()[1], 0.01)))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    named = [style.label(verdicts.name(engine), 20) for engine in [*engines, baseline]]
    axes.legend(lines, named, loc="upper center", bbox_to_anchor=(0.45, -0.12), ncols=2)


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
