"""What tuning found, in sentences and one table, for the terminal and the report alike."""

from dataclasses import replace
from typing import Any

from itemgraph.common.words import listed
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.options import NEVER
from itemgraph.report.accuracy import CONFOUNDED, difference_row
from itemgraph.report.document import Paragraph, Table
from itemgraph.report.scores import Scores
from itemgraph.report.tables import results_table
from itemgraph.report.text import counted, number, percent
from itemgraph.serving.limits import CONFIRMATION, OPTION_OF, POPULARITY, WIDENING, Bias
from itemgraph.tuning.results import CHOSEN, AimRecord, Trial, Tuning

COMPARED = ("hit_rate", "mrr", "ndcg", POPULARITY, CONFIRMATION, WIDENING)
RULES = ("available", "max_age", "block", "pin")
TURNS_OVER = "Items here turn over, while popularity goes by the views of the whole log."
WEIGHTINGS = {
    None: "both by page and as readers meet the lists",
    "items": "with each page weighing the same",
    "traffic": "as readers meet the lists",
}


def comparison(run: Tuning, compact: bool = False) -> Table:
    k = run.settings["k"]
    return replace(results_table(run, k, COMPARED, compact=compact), title=f"On the test span (k = {k})")


def tune_findings(run: Tuning) -> list[Paragraph]:
    return [
        _verdict(run),
        _test(run),
        *(_against_live(run, name) for name in run.live),
        _shipped(run),
        Paragraph(CONFOUNDED, "Confirm it live."),
    ]


def setting_in_words(trial: Trial) -> str:
    terms = _limits_in_words(trial.limits(None).by_metric)
    if trial.max_age not in (None, NEVER):
        terms.append(f"only items viewed within {trial.max_age}")
    return f"{trial.engine}, with {listed(terms) or 'no limit'}"


def _verdict(run: Tuning) -> Paragraph:
    trial = run.trials[run.validation.chosen]
    sentences = [f"The aim was {_aim_in_words(run.aim)}."]
    if run.turns_over and POPULARITY in _watched(run.aim):
        sentences.append(TURNS_OVER)
    if not _aimed_at(run.aim):
        sentences.append("So no hits are spent to cut it, unless --max-popularity or --max-loss asks.")
    held = percent(trial.hit_rate)
    best = percent(run.validation.best_hit_rate)
    against = "" if held == best else f", against {best} with no limit"
    sentences.append(f"On the validation span this setting held {held} of next clicks{against}.")

    if run.met:
        limits: dict[str, Any] = {name: run.chosen.get(name) for name in (*OPTION_OF.values(), "max_age")}
        written = replace(trial, **limits)
        if setting_in_words(written) != setting_in_words(trial):
            sentences.append(f"It was tested as {setting_in_words(trial)}, and eased to suit the whole log.")
        return Paragraph(" ".join(sentences), f"Ship {setting_in_words(written)}.")

    sentences.insert(0, f"The nearest lists are written, by {trial.engine}.")
    if not run.met_on_validation:
        sentences.append(f"It had {bias_in_words(trial, _watched(run.aim))}.")
    if run.rules_prevent_aim:
        rules = [f"--{name.replace('_', '-')}" for name in RULES if run.chosen.get(name, NEVER) != NEVER]
        sentences.append(f"The rules contradict the aim: the limits can be kept without {listed(rules)}.")
    where = " on the whole log" if run.met_on_validation else ""
    return Paragraph(" ".join(sentences), f"The aim cannot be met{where}.")


def _test(run: Tuning) -> Paragraph:
    scores = Scores(run)
    k = run.settings["k"]
    paper = [name for name in run.engines if name != CHOSEN and name not in run.live]
    rival = max(paper, key=lambda name: _hit_rate(run, name))
    text = f"The best of the paper's four, {scores.name(rival)}, {_held(run, rival)}."
    if scores.baseline:
        text += f" A list of what is popular ({scores.baseline}) {_held(run, scores.baseline)}."
    ahead = {name for name in (rival, scores.baseline) if name and _is_ahead(run, name)}
    if ahead and _aimed_at(run.aim):
        text += " Only the chosen lists were held to limits on bias."
    elif ahead - {trial.engine for trial in run.trials}:
        text += " --engine all lets tune choose among all engines."
    if run.accuracy and run.accuracy.refits > 1:
        period = str(run.accuracy.refit_every).removeprefix("1 ")
        text += f" All were remade every {period}; lists that are kept longer may hold fewer."
    if run.clicks_to_unavailable:
        text += (
            f" Of these clicks {percent(run.clicks_to_unavailable)} went to items not available now; "
            "the test takes those to have been available then."
        )
    if run.met and not run.limits_hold_on_test:
        text += " On that span the limits could not be kept."
    return Paragraph(
        text, f"Lists of {k} held {percent(_hit_rate(run, CHOSEN))} of the test span's next clicks."
    )


def _against_live(run: Tuning, name: str) -> Paragraph:
    change = run.live[name]
    if run.accuracy and name in run.accuracy.with_hindsight:
        tested = f"{name} has seen the test span's clicks, and so gets no hit rate."
    else:
        tested = f"On the test span {name} {_held(run, name)}; if it saw those clicks, that flatters it."
    text = (
        f"That is {number(change.changed)} of {number(change.places)}, or {percent(change.changed_as_seen)} "
        f"of what readers are shown. {tested} It has {bias_in_words(change, _watched(run.aim))}."
    )
    share = change.changed / max(change.places, 1)
    return Paragraph(text, f"Against {name}, {percent(share)} of places would change.")


def _shipped(run: Tuning) -> Paragraph:
    shipped = run.refitted
    text = f"Made from the whole log, they have {bias_in_words(shipped, _watched(run.aim))}."
    most_listed = counted(run.settings["k"], "most listed item")
    text += f" Of the places that readers meet, {percent(shipped.concentration)} go to the {most_listed}"
    if shipped.filled_as_seen:
        text += f", and {percent(shipped.filled_as_seen)} to items that trend but have no link to the page"
    text += "."
    if shipped.never_viewed:
        text += (
            f" Nothing speaks for the {counted(shipped.never_viewed, 'item')} that nobody has viewed yet: "
            "only --pin is sure to list such an item."
        )
    if shipped.allowed < shipped.items:
        text += f" Of the items, {number(shipped.allowed)} may be recommended."
    if shipped.short:
        text += f" There are too few to fill {counted(shipped.short, 'list')}."
    if run.chosen["engine"] == "learned" and run.reliance is None:
        text += " The log is too small to fit learned to, so these are the scores of blend."
    return Paragraph(
        text, f"There are lists for {counted(shipped.items, 'item')}, and a default for any other."
    )


def bias_in_words(bias: Bias, metrics: list[str]) -> str:
    terms = []
    for metric in metrics:
        term = f"{METRICS[metric].label.lower()} {number(bias.worst(metric, 'items'))}"
        if metric != WIDENING:
            term += f" by page and {number(bias.worst(metric, 'traffic'))} as readers meet it"
        terms.append(term)
    return "; ".join(terms)


def _hit_rate(run: Tuning, name: str) -> float:
    score = Scores(run).get(name, run.settings["k"], "hit_rate")
    return score.value if score else 0


def _held(run: Tuning, name: str) -> str:
    gap = difference_row(run, CHOSEN, name, run.settings["k"], "hit_rate")
    text = f"held {percent(_hit_rate(run, name))}"
    if not gap.clear:
        return f"{text}, a difference that may be chance"
    return f"{text}, which is more than the chosen lists" if _is_ahead(run, name) else text


def _is_ahead(run: Tuning, name: str) -> bool:
    """Whether it clearly holds more next clicks than the chosen lists."""
    gap = difference_row(run, CHOSEN, name, run.settings["k"], "hit_rate")
    return bool(gap.clear) and _hit_rate(run, name) > _hit_rate(run, CHOSEN)


def _watched(aim: AimRecord) -> list[str]:
    """The biases to speak of."""
    return _aimed_at(aim) or [POPULARITY]


def _aimed_at(aim: AimRecord) -> list[str]:
    return [
        metric
        for metric in OPTION_OF
        if metric in aim.limits or (aim.loss is not None and metric == aim.bias)
    ]


def _limits_in_words(limits: dict[str, float]) -> list[str]:
    return [
        f"{METRICS[metric].label.lower()} at {'least' if metric == WIDENING else 'most'} {limit:g}"
        for metric, limit in limits.items()
    ]


def _aim_in_words(aim: AimRecord) -> str:
    if not _aimed_at(aim):
        return "the highest hit rate"
    limits = _limits_in_words(aim.limits)
    weighting = "" if _watched(aim) == [WIDENING] else f", {WEIGHTINGS[aim.weight]}"
    if aim.loss is None:
        return f"the highest hit rate with {listed(limits)}{weighting}"
    best = f"the {'most' if aim.bias == WIDENING else 'least'} {METRICS[aim.bias].label.lower()}"
    loss = f"at most {percent(aim.loss)} of the best hit rate lost"
    return f"{best} with {listed([loss, *limits])}{weighting}"
