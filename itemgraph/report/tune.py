"""The report of `tune`."""

from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.report import method
from itemgraph.report.accuracy import differences_table, how_tested
from itemgraph.report.document import Block, Bullets, Cell, Chart, Document, Panel, Paragraph, Section, Table
from itemgraph.report.drawing import style
from itemgraph.report.text import MISSING, counted, number, percent
from itemgraph.report.tune_findings import WEIGHTINGS, comparison, setting_in_words, tune_findings
from itemgraph.serving.limits import OPTION_OF, WIDENING, Bias
from itemgraph.tuning.results import CHOSEN, Trial, Tuning

ORIGINS = {
    "engine": "The engine, from the source's own clicks",
    "category": "Trending in a category of the source",
    "trending": "Trending on the whole site",
    "widening": "Added so that one more item is listed",
    "pin": "Pinned",
}


def tune_document(run: Tuning) -> Document:
    frontiers = [_frontier_table(run, metric) for metric in run.validation.frontiers]
    tested: list[Block] = [Paragraph(how_tested(run)), comparison(run), differences_table(run, CHOSEN)]
    chosen: list[Block] = [Paragraph(_how_chosen(run)), _choice_table(run)]
    sections = [
        Section("Findings", [Bullets(tune_findings(run), boxed=True)]),
        Section("What less bias costs", [frontier(run), *frontiers]),
        Section("The lists", _lists(run), gist="Their bias, and where their places come from."),
        Section(
            "The test", tested, gist="The chosen setting beside other lists, on clicks that it never saw."
        ),
        Section("The choice", chosen, gist="The engines and age limits that were tried."),
        Section("The log", [method.what_was_read(run.log)], gist="What was read, and what was left out."),
        replace(method.glossaries(run), gist="The metrics and the engines."),
        replace(method.how_to_repeat(run), gist="The command and its settings."),
    ]
    subtitle = f"{counted(run.log['events'], 'event')} · lists of {run.settings['k']}"
    return Document(method.title("What to ship", "for", run.settings), subtitle, sections)


def frontier(run: Tuning) -> Chart:
    panels = [
        Panel(METRICS[metric].label, partial(_draw_frontier, run, metric))
        for metric in run.validation.frontiers
    ]
    dotted = " A dotted line marks your limit." if run.aim.limits else ""
    return Chart(
        "frontier",
        "Next clicks against bias, on the validation span",
        "Each mark is the best lists within one limit, with the aim's other limits kept. "
        f"A limit holds {WEIGHTINGS[run.aim.weight]}.{dotted}",
        panels,
        height=3.4,
        columns=2,
    )


def _draw_frontier(run: Tuning, metric: str, axes: Axes) -> None:
    points = _frontier_points(run, metric)
    chosen = run.trials[run.validation.chosen]
    biases = [bias for bias, _ in points]
    hit_rates = [trial.hit_rate for _, trial in points]
    axes.plot(
        biases,
        hit_rates,
        "o-",
        color=style.COLOURS[0],
        markersize=4,
        linewidth=1.2,
        label="Within a limit",
        clip_on=False,
    )
    axes.plot(biases[:1], hit_rates[:1], "s", color=style.GREY, markersize=6, label="No limit", clip_on=False)
    if (bias := chosen.worst(metric, run.aim.weight)) is not None:
        axes.plot(
            bias, chosen.hit_rate, "*", color=style.COLOURS[1], markersize=13, label="Chosen", clip_on=False
        )
    if metric in run.aim.limits:
        axes.axvline(run.aim.limits[metric], color=style.COLOURS[1], linestyle=":", linewidth=1)
    better = "higher" if metric == WIDENING else "lower"
    axes.set(
        xlim=(0, 1),
        ylim=(0, 1.1 * max([chosen.hit_rate, 0.01, *hit_rates])),
        xlabel=f"{METRICS[metric].label} ({better} is less biased)",
        ylabel="Next clicks on the list",
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=2)


def _frontier_points(run: Tuning, metric: str) -> list[tuple[float, Trial]]:
    """Each trial with its bias: first the one with no limit, then ever less biased ones."""
    trials = [run.trials[position] for position in run.validation.frontiers[metric]]
    points: dict[float, Trial] = {}
    for trial in trials:
        if (bias := trial.worst(metric, run.aim.weight)) is not None:
            points.setdefault(round(bias, 3), trial)
    found = list(points.items())
    return found[:1] + sorted(found[1:], key=lambda point: point[0], reverse=metric != WIDENING)


def _frontier_table(run: Tuning, metric: str) -> Table:
    points = _frontier_points(run, metric)
    rows: list[list[str | Cell]] = []
    for _, trial in points:
        limit = getattr(trial, OPTION_OF[metric])
        most = points[0][1].hit_rate
        lost = MISSING if not most else f"{1 - trial.hit_rate / most:.1%}"
        rows.append(
            ["none" if limit is None else f"{limit:g}", *_cells(trial, metric), f"{trial.hit_rate:.3f}", lost]
        )
    label = METRICS[metric].label
    header = [
        "Limit",
        *([label] if metric == WIDENING else ["By page", "As readers meet it"]),
        "Hit rate",
        "Hits lost",
    ]
    return Table(f"The cost of each limit on {label.lower()}", header, rows)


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
    for metric in OPTION_OF:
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
        f"Settings learnt from the {counted(validation.learning_events, 'event')} before {validation.split}, "
        f"and were judged on {counted(validation.test_transitions, 'transition')} between then and the test "
        f"span.{refitted} An age limit that tune chose is the shortest that costs under 1% of the hits."
    )


def _choice_table(run: Tuning) -> Table:
    """Each engine and age limit: with no limit on bias, and with the chosen limits."""
    chosen = run.trials[run.validation.chosen]
    wanted = [{}, run.aim.limits, chosen.limits(None).by_metric]
    shown = [trial for trial in run.trials if trial.limits(None).by_metric in wanted]
    rows = [
        [setting_in_words(trial) + " (chosen)" * (trial is chosen), f"{trial.hit_rate:.3f}"]
        for trial in sorted(shown, key=lambda trial: -trial.hit_rate)
    ]
    return Table(
        "Engines and age limits", ["Setting", "Hit rate"], rows, note="trials.csv has every setting tried."
    )


def _cells(bias: Bias, metric: str) -> list[str]:
    weights = ["items"] if metric == WIDENING else ["items", "traffic"]
    values = [bias.worst(metric, weight) for weight in weights]
    return [MISSING if value is None else f"{value:.3f}" for value in values]
