"""The report of `tune`."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.report import method, tune_answer
from itemgraph.report.document import Block, Bullets, Cell, Chart, Document, Panel, Paragraph, Section, Table
from itemgraph.report.drawing import style
from itemgraph.report.next_click_charts import freshness_chart
from itemgraph.report.next_clicks import differences_table, how_tested, moment
from itemgraph.report.scores import Scores
from itemgraph.report.text import MISSING, counted, fine_percent, number, percent
from itemgraph.report.tune_answer import WEIGHTINGS
from itemgraph.serving.limits import CONFIRMATION, CROWDING, POPULARITY, WIDENING, Bias
from itemgraph.tuning.results import CHOSEN, Cost, Trial, Tuning

ORIGINS = {
    "engine": "The engine, from the source's own clicks",
    "category": "Trending in a category of the source",
    "trending": "Trending on the whole site",
    "widening": "Added so that one more item is listed",
    "pin": "Pinned",
}


def tune_document(run: Tuning) -> Document:
    scores = Scores(run)
    test = tune_answer.accuracy_of(run)
    answer: list[Block] = [tune_answer.why(run), Bullets(tune_answer.points(run), boxed=True)]
    if fresh := freshness_chart(scores, test, [CHOSEN, "trending"]):
        answer.append(fresh)
    frontiers = [_frontier_table(run, metric) for metric in run.validation.frontiers]
    tested: list[Block] = [
        Paragraph(how_tested(test)),
        tune_answer.comparison(run),
        differences_table(scores, CHOSEN),
    ]
    chosen: list[Block] = [Paragraph(_how_chosen(run)), _choice_table(run)]
    sections = [
        Section(tune_answer.headline(run), answer),
        Section("What less bias costs", [frontier(run), *frontiers]),
        Section("The lists", _lists(run), gist="Their bias, and where their places come from"),
        Section(
            "The test", tested, gist="The chosen setting beside other lists, on clicks that it never saw"
        ),
        Section("The choice", chosen, gist="The engines and age limits that were tried"),
        Section("The log", [method.what_was_read(run.log)], gist="What was read, and what was left out"),
        replace(method.glossaries(run), gist="The metrics and the engines"),
        replace(method.how_to_repeat(run), gist="The command and its settings"),
    ]
    subtitle = f"{counted(run.log['events'], 'event')} · lists of {run.settings['k']}"
    return Document(method.title("What to ship", "for", run.settings), subtitle, sections)


def frontier(run: Tuning) -> Chart:
    metrics = run.validation.frontiers
    caption = (
        "These are the earlier clicks, on which the setting was chosen, so the figures differ from those "
        "above. Each mark is the best lists within one limit, with any other limits kept."
    )
    if metrics.keys() - {CROWDING, WIDENING}:
        caption += f" A limit on a share holds {WEIGHTINGS[run.aim.weight]}."
    panels = [Panel(METRICS[metric].label, partial(_draw_frontier, run, metric)) for metric in metrics]
    return Chart("frontier", "Next clicks against bias", caption, panels, height=3.4, columns=2, width=4.4)


def _draw_frontier(run: Tuning, metric: str, axes: Axes) -> None:
    points = _frontier_points(run, metric)
    chosen = run.trials[run.validation.chosen]
    biases = [point.bias for point in points]
    hit_rates = [point.trial.hit_rate for point in points]
    axes.plot(biases, hit_rates, "o-", markersize=4, linewidth=1.2, label="Within a limit", clip_on=False)
    axes.plot(biases[:1], hit_rates[:1], "s", color=style.GREY, label="Without this limit", clip_on=False)
    if (bias := chosen.worst(metric, run.aim.weight)) is not None:
        axes.plot(
            bias, chosen.hit_rate, "*", color=style.COLOURS[1], markersize=13, label="Chosen", clip_on=False
        )
    if metric in run.aim.limits or metric == CROWDING:
        label = "Your limit" if metric in run.aim.limits else "As readers do"
        axes.axvline(
            run.aim.limits.get(metric, 1), color=style.COLOURS[1], linestyle=":", linewidth=1, label=label
        )
    axes.set(
        xlim=(0, None if metric == CROWDING else 1),
        ylim=(0, 1.1 * max([chosen.hit_rate, 0.01, *hit_rates])),
        xlabel=f"{METRICS[metric].label} ({METRICS[metric].better} is less biased)",
        ylabel="Next clicks on the list",
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=2)


class _Point(NamedTuple):
    bias: float
    trial: Trial
    cost: Cost | None


def _frontier_points(run: Tuning, metric: str) -> list[_Point]:
    """First the trial without the limit, and then ever less biased ones."""
    points: dict[float, _Point] = {}
    for position, cost in zip(run.validation.frontiers[metric], run.validation.costs[metric], strict=True):
        trial = run.trials[position]
        if (bias := trial.worst(metric, run.aim.weight)) is not None:
            points.setdefault(round(bias, 3), _Point(bias, trial, cost))
    found = list(points.values())
    return found[:1] + sorted(found[1:], key=lambda point: point.bias, reverse=metric != WIDENING)


def _frontier_table(run: Tuning, metric: str) -> Table:
    rows: list[list[str | Cell]] = []
    for place, (bias, trial, cost) in enumerate(_frontier_points(run, metric)):
        lost = Cell(*tune_answer.cost_in_words(cost)) if cost else Cell("too few clicks")
        label = f"{bias:.2f}" if place else f"{bias:.2f}, no limit"
        rows.append([label, fine_percent(trial.hit_rate), lost if place else ""])
    label = METRICS[metric].label
    note = "Under each loss is its 95% interval."
    return Table(
        f"The cost of each limit on {label.lower()}", [label, "Hit rate", "Hits lost"], rows, note=note
    )


def _lists(run: Tuning) -> list[Block]:
    shipped = run.refitted
    places = sum(shipped.origins.values())
    origins = [
        [ORIGINS[name], number(count), percent(count / places)]
        for name, count in shipped.origins.items()
        if count
    ]
    blocks: list[Block] = [
        _bias_table({"The new lists": shipped, **run.live}),
        Table(
            "Where the places come from",
            ["Origin", "Places", "Share"],
            origins,
            note="Each row of lists.csv has its origin.",
        ),
    ]
    if run.reliance:
        rows = [[topic.capitalize(), percent(share)] for topic, share in run.reliance.items() if share]
        note = (
            "Each kind of evidence, by its share in the spread of the scores among one source's candidates."
        )
        blocks.append(Table("What the learned engine relies on", ["Evidence", "Share"], rows, note=note))
    return blocks


def _bias_table(biases: dict[str, Bias]) -> Table:
    rows = []
    for metric in (POPULARITY, CONFIRMATION, WIDENING):
        weightings = [""] if metric == WIDENING else [", by page", ", as readers meet it"]
        columns = [_cells(bias, metric) for bias in biases.values()]
        for weighting, *cells in zip(weightings, *columns, strict=True):
            if set(cells) != {MISSING}:
                rows.append([METRICS[metric].label + weighting, *cells])
    return Table("Bias, on the whole log", ["Bias", *biases], rows)


def _how_chosen(run: Tuning) -> str:
    validation = run.validation
    refitted = f" They learnt afresh at {validation.refits} moments in it." if validation.refits > 1 else ""
    return (
        f"Settings learnt from the {counted(validation.learning_events, 'event')} before "
        f"{moment(validation.split)}, and were judged on "
        f"{counted(validation.test_transitions, 'transition')} between then and the "
        f"test.{refitted} An age limit that tune chose is the shortest that costs under 1% of the hits."
    )


def _choice_table(run: Tuning) -> Table:
    """The first trial of each engine and age limit, which has no limit that the search chose."""
    first: dict[tuple[str, str | None], Trial] = {}
    for trial in run.trials:
        first.setdefault((trial.engine, trial.max_age), trial)
    rows = [[engine, age or "none", fine_percent(trial.hit_rate)] for (engine, age), trial in first.items()]
    header = ["Engine", "Age limit", "Hit rate"]
    return Table("Engines and age limits", header, rows, left=2, note="trials.csv has every setting tried.")


def _cells(bias: Bias, metric: str) -> list[str]:
    weights = ["items"] if metric == WIDENING else ["items", "traffic"]
    values = [bias.worst(metric, weight) for weight in weights]
    return [MISSING if value is None else f"{value:.3f}" for value in values]
