"""An experiment's report: its sections in order, and their figures, which include those of Chaney et al."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from itemgraph.report.document import Bullets, Chart, Code, Document, Panel, Paragraph, Section
from itemgraph.report.drawing import style
from itemgraph.report.experiment_tables import (
    BIASES,
    SIDES,
    TITLES,
    claims_table,
    findings,
    outcome_tables,
    summary,
)
from itemgraph.simulation.results import CurvePoint, Experiment
from itemgraph.simulation.studies import TRAININGS

_QUESTIONS = {
    "utility": "A recommender learns from clicks that its own lists brought about. Does it still serve "
    "people better than lists in random order? Effects are in a user's total utility, less random's.",
    "evaluation": "Does a test on held-out clicks favour the recommender that shaped those clicks? "
    "Effects are differences in nDCG between mf and social; the shift is the lead of mf on its own log, "
    "less its lead on the log of social.",
    "homogenization": "Do people end up with more of the same items than they would under ideal "
    "recommendations? Effects are in the Jaccard index of two users' clicks, less that of the same two under "
    "ideal. A user's neighbour is whoever the recommender takes to be most alike, or a stranger if it has no "
    "such notion. The claim on who loses is a correlation over users.",
    "weighting": "With propensity weighting, a click counts for more the further down the list it was. "
    "Effects are the weighted run, less the unweighted one.",
    "feedback": "Each engine is rebuilt from the clicks so far, and scores an item by its summed similarity "
    "to the user's last five. Confirmation is the share of items in the category of the user's last click, "
    "popularity influence the share in the most viewed fifth of items, and widening the share of items that "
    "appear at all. To tell amplification from an engine's own bias, it is also fitted on the clicks of the "
    "same people under random lists, and the difference is put down to following it. "
    "That takes in both what it learns and what its users have clicked; ideal learns nothing, and so shows "
    "the second alone. Less widening counts as more bias.",
}

BANDS = "Bands and bars are 95% intervals over the worlds."
EXCESS = "Jaccard index, less ideal's"

_REFERENCES = {
    "random": {"color": style.GREY, "linestyle": ":", "linewidth": 1.3},
    "ideal": {"color": style.INK, "linestyle": "-", "linewidth": 1.0},
}


def experiment_document(experiment: Experiment) -> Document:
    settings = experiment.settings
    title = "The feedback loop: Chaney et al., measured again"
    if "feedback" in experiment.studies:
        title = "What following an engine does"
    subtitle = (
        f"{settings['worlds']:,} simulated worlds of {settings['users']:,} users, "
        f"{settings['steps']:,} steps and {settings['new_items']:,} new items a step"
    )
    first = summary(experiment)
    rest = [finding for finding in findings(experiment) if finding not in first]
    sections = [
        Section("Findings", [Bullets(first, boxed=True), Bullets(rest)]),
        Section("Outcomes", outcome_tables(experiment)),
        *(_study(experiment, study) for study in experiment.studies),
        _method(experiment),
    ]
    return Document(title, subtitle, sections)


def _study(experiment: Experiment, study: str) -> Section:
    figures = OF_STUDY[study](experiment)
    return Section(TITLES[study], [Paragraph(_QUESTIONS[study]), *figures, claims_table(experiment, study)])


def _method(experiment: Experiment) -> Section:
    return Section(
        "Method",
        [
            Paragraph(
                "Chaney, Stewart and Engelhardt, “How Algorithmic Confounding in Recommendation Systems "
                "Increases Homogeneity and Decreases Utility”. Figure numbers are theirs. The results "
                "describe this model, whose open details can change a verdict, and not real people.",
                "The model.",
            ),
            Paragraph(
                "Every recommender meets the same worlds and the same start-up, so an effect is a difference "
                "within a world, and its interval is Student's over the worlds. A claim holds if the whole "
                "interval lies on the claimed side of 0, is reversed if it lies on the other, and is "
                "otherwise unclear. Intervals are not widened for the number of claims.",
                "Verdicts.",
            ),
            Code(experiment.command),
        ],
    )


def utility(experiment: Experiment) -> list[Chart]:
    matrix = Panel(
        "Utility of each item to each user", partial(_matrix, experiment.samples.utility_matrix or [])
    )
    about_matrix = "The first users and items of the first world. Darker is more useful."
    curves = {training: experiment.curves("utility", training) for training in TRAININGS}
    totals = Panel("Cumulative utility", partial(_dots, curves, "utility a user"))
    about_totals = f"A user's total at the last step, under each kind of training. {BANDS}"
    return [
        Chart("figure-2", "Figure 2: true utility", about_matrix, [matrix], height=3.2, columns=1),
        _by_training(experiment, "Figure 3: utility a click", "step_utility", "utility a click"),
        Chart("figure-4", "Figure 4: cumulative utility", about_totals, [totals], columns=2),
    ]


def evaluation(experiment: Experiment) -> list[Chart]:
    metrics = dict.fromkeys(
        point.metric for point in experiment.metrics if point.metric.startswith("ndcg_of_")
    )
    panels = []
    for training in TRAININGS:
        groups = {
            f"{name.removeprefix('ndcg_of_')} is scored": experiment.curves(name, training)
            for name in metrics
        }
        panels.append(
            Panel(f"{training.capitalize()} training", partial(_dots, groups, "nDCG", across="log made by"))
        )
    caption = f"Each recommender is fitted on four fifths of a log and scored on the rest. {BANDS}"
    return [Chart("figure-5", "Figure 5: held-out nDCG", caption, panels, columns=2)]


def homogenization(experiment: Experiment) -> list[Chart]:
    return [
        _by_training(experiment, "Figure 6: homogenisation of neighbours", "neighbor_homogenization", EXCESS),
        _by_training(experiment, "Figure 7: homogenisation of all pairs", "global_homogenization", EXCESS),
        Chart(
            "figure-8",
            "Figure 8: who is homogenised",
            "A sample of users, under repeated training. The line is fitted to all users, within each world, "
            "and its band is the 95% interval of its slope over the worlds.",
            [Panel(name, partial(_scatter, experiment, name)) for name in experiment.samples.users or {}],
        ),
    ]


def weighting(experiment: Experiment) -> list[Chart]:
    panels = []
    for metric, title, label in [
        ("utility", "Cumulative utility", "utility a user"),
        ("neighbor_homogenization", "Homogenisation of neighbours", EXCESS),
    ]:
        weighted = experiment.curves(metric, weighted=True)
        plain = {name: points for name, points in experiment.curves(metric).items() if name in weighted}
        panels.append(Panel(title, partial(_dots, {"unweighted": plain, "weighted": weighted}, label)))
    caption = f"Repeated training, at the last step. {BANDS}"
    return [Chart("weighting", "With and without propensity weighting", caption, panels, columns=2)]


def feedback(experiment: Experiment) -> list[Chart]:
    captions = {
        "lists": "Each user's ten best recommendations, set against the user's last click.",
        "amplified": "The same, less what the recommender would list for people who had followed "
        "random lists.",
        "clicks": "Each click since the point before, set against the user's previous one.",
    }

    def panel(title: str, metric: str, label: str = "") -> Panel:
        return Panel(title, partial(_lines, experiment, metric, "repeated", label))

    charts = []
    for side, title in SIDES.items():
        panels = [panel(bias, f"{side}_{metric}") for metric, bias in BIASES.items()]
        charts.append(Chart(side, title, f"{captions[side]} {BANDS}", panels, height=3.4))
    utility = panel("Utility", "step_utility", "utility a click")
    homogenization = panel("Homogenisation of all pairs", "global_homogenization", EXCESS)
    return [*charts, Chart("people", "The people", BANDS, [utility, homogenization], height=3.4, columns=2)]


OF_STUDY = {study.__name__: study for study in (utility, evaluation, homogenization, weighting, feedback)}


def _by_training(experiment: Experiment, title: str, metric: str, label: str) -> Chart:
    panels = [
        Panel(f"{one.capitalize()} training", partial(_lines, experiment, metric, one, label))
        for one in TRAININGS
    ]
    name = title.partition(":")[0].lower().replace(" ", "-")
    return Chart(
        name, title, f"The upright line is the first training. {BANDS}", panels, height=3.3, columns=2
    )


def _look(experiment: Experiment, name: str) -> dict[str, Any]:
    """A recommender looks the same in every figure."""
    names = [one for one in experiment.curves("utility") if one not in _REFERENCES]
    return _REFERENCES.get(name) or style.series(names.index(name))


def _estimates(points: Sequence[CurvePoint]) -> np.ndarray:
    """Three rows: the values, and the low and high ends of their intervals. What is undefined is NaN."""
    return np.array([(point.value, point.low, point.high) for point in points], float).T


def _lines(experiment: Experiment, metric: str, training: str, label: str, axes: Axes) -> None:
    lines = []
    for name, points in experiment.curves(metric, training).items():
        look = _look(experiment, name)
        steps = [point.step for point in points]
        values, lows, highs = _estimates(points)
        lines += axes.plot(steps, values, label=style.label(name, 18), **look)
        axes.fill_between(steps, lows, highs, color=look["color"], alpha=0.13, lw=0)
    axes.axvline(experiment.first_training[training], color=style.GREY, linewidth=0.7)
    axes.set(xlabel="step", ylabel=label)
    is_wide = bool(label)
    _legend(axes, lines, 3 if is_wide else 2)


def _dots(groups: dict[str, dict[str, list[CurvePoint]]], label: str, axes: Axes, across: str = "") -> None:
    """The last value of each recommender, side by side for each group."""
    names = list(next(iter(groups.values())))
    marks = []
    for place, (group, curves) in enumerate(groups.items()):
        values, _, highs = _estimates([curves[name][-1] for name in names])
        positions = np.arange(len(names)) + 0.2 * (place - (len(groups) - 1) / 2)
        marker = style.MARKERS[place % len(style.MARKERS)]
        marks.append(
            axes.errorbar(positions, values, highs - values, fmt=marker, ms=5, label=style.label(group))
        )
    axes.set_xticks(range(len(names)), [style.label(name, 12) for name in names])
    axes.set(xlabel=across, ylabel=label, xlim=(-0.5, len(names) - 0.5))
    axes.grid(axis="x", visible=False)
    _legend(axes, marks, 3)


def _legend(axes: Axes, marks: Sequence[Any], columns: int) -> None:
    labels = [mark.get_label() for mark in marks]
    axes.legend(marks, labels, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, columnspacing=1)


def _matrix(values: list[list[float]], axes: Axes) -> None:
    image = axes.imshow(values, cmap="Blues", aspect="auto", interpolation="none", vmin=0)
    axes.figure.colorbar(image, ax=axes, label="utility", pad=0.01)
    axes.set(xlabel="item", ylabel="user")
    axes.grid(False)


def _scatter(experiment: Experiment, name: str, axes: Axes) -> None:
    assert experiment.samples.users is not None
    gains, excess = np.array(experiment.samples.users[name]).T
    axes.plot(gains, excess, "o", ms=2.5, mew=0, color=_look(experiment, name)["color"], alpha=0.5)
    slope, least_slope, most_slope = _last_estimate(experiment, "loss_slope", name)
    if not np.isnan(slope):
        # The line goes through the mean of all users.
        mean_gain = (
            _last_estimate(experiment, "utility", name)[0] - _last_estimate(experiment, "utility", "ideal")[0]
        )
        mean_excess = _last_estimate(experiment, "neighbor_homogenization", name)[0]
        ends = np.sort([gains.min(), mean_gain, gains.max()])
        offsets = ends - mean_gain
        axes.plot(ends, mean_excess + slope * offsets, color=style.INK, linewidth=1.2)
        band = mean_excess + least_slope * offsets, mean_excess + most_slope * offsets
        axes.fill_between(ends, *band, color=style.INK, alpha=0.15, lw=0)
    axes.set(xlabel="utility, less ideal's", ylabel=EXCESS)


def _last_estimate(experiment: Experiment, metric: str, name: str) -> np.ndarray:
    """The last value, and the ends of its interval."""
    return _estimates(experiment.curves(metric)[name])[:, -1]
