"""What tuning found, in sentences and one table, for the terminal and the report alike."""

from collections.abc import Iterator
from dataclasses import replace

from itemgraph.common.options import flag
from itemgraph.common.words import listed
from itemgraph.evaluation.backtest import USUAL_ENGINES
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.options import NEVER
from itemgraph.evaluation.results import Accuracy
from itemgraph.report.document import Paragraph, Table
from itemgraph.report.method import large_losses
from itemgraph.report.next_clicks import (
    CONFOUNDED,
    compared_in_words,
    freshness_in_words,
    greatest_age,
    how_often,
    spread_in_words,
)
from itemgraph.report.scores import HIT_RATE, Scores, Verdict
from itemgraph.report.tables import results_table
from itemgraph.report.text import counted, fine_percent, number, percent, tenths
from itemgraph.serving.limits import CONFIRMATION, CROWDING, OPTION_OF, POPULARITY, WIDENING, Bias
from itemgraph.tuning.results import CHOSEN, UNLIMITED, AimRecord, Cost, Tuning

COMPARED = (HIT_RATE, CROWDING, "effective_items", POPULARITY, CONFIRMATION, WIDENING)
RULES = ("available", "max_age", "block", "pin")
WEIGHTINGS = {
    None: "both by page and as readers meet the lists",
    "items": "with each page weighing the same",
    "traffic": "as readers meet the lists",
}


def comparison(run: Tuning, compact: bool = False) -> Table:
    k = run.settings["k"]
    return replace(results_table(run, k, COMPARED, compact=compact), title=f"On the later clicks (k = {k})")


def headline(run: Tuning) -> str:
    if not run.met:
        return "The aim cannot be met, so the nearest lists are written"
    scores = Scores(run)
    holds = f"The new lists hold {percent(scores.ranked()[CHOSEN])} of next clicks"
    if age := greatest_age(accuracy_of(run)):
        holds += f" while under {age} old"
    ahead = [name for name in run.live if scores.against(name, CHOSEN, scores.k, HIT_RATE) == Verdict.MORE]
    return f"{holds}, which is less than {scores.names(ahead)}" if ahead else holds


def why(run: Tuning) -> Paragraph:
    scores = Scores(run)
    test = accuracy_of(run)
    scorer = "blend" if run.chosen["engine"] == "learned" and run.reliance is None else run.chosen["engine"]
    said = [
        f"Each page gets {counted(scores.k, 'item')} to recommend, scored by the engine called {scorer}.",
        f"Lists made this way were tried on {counted(test.test_transitions, 'later click')}, which had no "
        f"say in any choice, and held {fine_percent(scores.ranked()[CHOSEN])} of them.",
    ]
    if scorer != run.chosen["engine"]:
        said.insert(1, "It stands in for learned, for which the log is too small.")
    if test.refits > 1:
        said.append(
            f"They were made afresh {how_often(test.refit_every)}; lists that are kept longer hold fewer."
        )
    if age := greatest_age(test):
        said.append(f"The test ended after {age}. New items keep coming, so older lists hold fewer.")
    if run.clicks_to_unavailable:
        said.append(
            f"The {percent(run.clicks_to_unavailable)} of clicks to items that are not available were left "
            "out."
        )
    return Paragraph(" ".join(said))


def points(run: Tuning) -> list[Paragraph]:
    scores = Scores(run)
    found = [
        *large_losses(run.log),
        *(_against_live(run, scores, name) for name in run.live),
        _aim(run, scores),
        freshness_in_words(accuracy_of(run), CHOSEN),
        _against_engines(run, scores),
        _written(run),
        Paragraph(CONFOUNDED, "Confirm it on the site."),
    ]
    return list(filter(None, found))


def accuracy_of(run: Tuning) -> Accuracy:
    assert run.accuracy is not None, "tune always tests its lists"
    return run.accuracy


def cost_in_words(cost: Cost) -> tuple[str, str]:
    return f"{tenths(cost.value)}%", f"{tenths(cost.low)}% to {tenths(cost.high)}%"


def limits_in_words(limits: dict[str, float]) -> list[str]:
    return [
        f"{METRICS[metric].label.lower()} at {'least' if metric == WIDENING else 'most'} {limit:g}"
        for metric, limit in limits.items()
    ]


def _aim(run: Tuning, scores: Scores) -> Paragraph:
    written = {metric: run.chosen[option] for metric, option in OPTION_OF.items() if option in run.chosen}
    said = [spread_in_words(scores, CHOSEN, "These lists"), f"The aim was {_aim_in_words(run.aim)}."]
    gists = {METRICS[metric].label: METRICS[metric].gist for metric in _aimed_at(run.aim)}
    said += [f"{label} is the {gist.lower()}." for label, gist in gists.items() if gist]
    if UNLIMITED in run.engines and run.cost:
        lost, interval = cost_in_words(run.cost)
        said.append(f"On the later clicks, keeping to it cost {lost} of the hits ({interval}).")
    elif UNLIMITED in run.engines:
        said.append("The clicks are too few to tell what keeping to it costs.")
    said += _shortfalls(run, scores, written)
    return Paragraph(" ".join(said), _limits_set(run, written) if run.met else "What is missed.")


def _limits_set(run: Tuning, written: dict[str, float]) -> str:
    """A limit that tune chose comes from the log's end, and is no claim about the tested clicks."""
    if not written:
        return "No limit was set."
    opening = "Within the aim" if run.aim.loss is None else "The limit for these lists"
    return f"{opening}: {listed(limits_in_words(written))}."


def _shortfalls(run: Tuning, scores: Scores, written: dict[str, float]) -> Iterator[str]:
    if not run.met_on_validation:
        trial = run.trials[run.validation.chosen]
        yield f"On the earlier clicks that chose it, the best setting had {_bias_in_words(trial, run.aim)}."
        if run.validation.refits > 1 and set(_aimed_at(run.aim)) - {CROWDING}:
            yield "That is a mean over its refits, and a limit on a share must hold at each."
    elif not run.met:
        yield "The earlier clicks allowed it, and the whole log does not."
    elif run.aim.limits and not run.limits_hold_on_test:
        yield "On those clicks a limit was passed. The written lists are fitted to them too, and keep it."
    if run.rules_prevent_aim:
        rules = [flag(name) for name in RULES if run.chosen.get(name, NEVER) != NEVER]
        yield f"The rules contradict the aim: the limits can be kept without {listed(rules)}."

    crowding = scores.get(CHOSEN, scores.k, CROWDING)
    wanted = run.aim.limits.get(CROWDING, 1)
    fresh = run.crowding_when_fresh
    if CROWDING in _aimed_at(run.aim) and crowding and crowding.low > wanted:
        if fresh and fresh < min(crowding.low, (crowding.value + wanted) / 2):
            yield (
                "Stale lists are why they crowd more: just after they are made, their crowding is "
                f"{fresh:.2f}. Make them more often, and say so with --refit."
            )
        elif written.get(CROWDING, wanted) > wanted:
            yield "To crowd less would cost more: see the figure, and --max-crowding."


def _against_engines(run: Tuning, scores: Scores) -> Paragraph:
    rates = scores.ranked()
    rival = next(name for name in rates if name in USUAL_ENGINES)
    said = (
        f"The best of them, {scores.name(rival)}, held {fine_percent(rates[rival])}. "
        f"{_new_lists(scores, rival)}"
    )
    if scores.against(rival, CHOSEN, scores.k, HIT_RATE) == Verdict.MORE:
        is_limited = UNLIMITED in run.engines
        said += " Only the new lists were held to limits." if is_limited else ""
        if rival not in {trial.engine for trial in run.trials} and run.chosen["engine"] != "learned":
            said += " --engine all lets tune choose among all engines."
    return Paragraph(said, f"Beside {len(USUAL_ENGINES)} simpler engines.")


def _against_live(run: Tuning, scores: Scores, name: str) -> Paragraph:
    change = run.live[name]
    tested = f"They get no hit rate: {scores.reason(name, scores.k, HIT_RATE)}."
    if name in scores.ranked():
        tested = (
            f"They held {fine_percent(scores.ranked()[name])} of the same clicks. {_new_lists(scores, name)}"
        )
    share = change.changed / max(change.places, 1)
    changes = (
        f"{percent(share)} of the places would change, or {percent(change.changed_as_seen)} of what readers "
        "see."
    )
    return Paragraph(f"{tested} {changes}", f"Beside your lists, {name}.")


def _new_lists(scores: Scores, versus: str) -> str:
    return compared_in_words(scores, CHOSEN, versus, "The new lists held", "that")


def _written(run: Tuning) -> Paragraph:
    shipped = run.refitted
    said = ["They are made from the whole log."]
    if on_lists := _bias_in_words(shipped, run.aim):
        said = [f"Made from the whole log, they have {on_lists}."]
    trial = run.trials[run.validation.chosen]
    if (age := run.chosen.get("max_age", NEVER)) != NEVER:
        said.append(f"Only items viewed within {age} are recommended.")
    eased = ("max_age", *(OPTION_OF[metric] for metric in (POPULARITY, CONFIRMATION, WIDENING)))
    if any(run.chosen.get(name) != getattr(trial, name) for name in eased):
        said.append("A limit that tune chose was eased to suit the whole log.")
    if shipped.never_viewed:
        said.append(
            f"Nothing speaks for the {counted(shipped.never_viewed, 'item')} that nobody has viewed yet: "
            "only --pin is sure to list such an item."
        )
    if shipped.allowed < shipped.items:
        said.append(f"Of the items, {number(shipped.allowed)} may be recommended.")
    if shipped.short:
        said.append(f"There are too few to fill {counted(shipped.short, 'list')}.")
    return Paragraph(
        " ".join(said), f"There are lists for {counted(shipped.items, 'item')}, and a default for any other."
    )


def _bias_in_words(bias: Bias, aim: AimRecord) -> str:
    terms = []
    for metric in filter(bias.knows, _aimed_at(aim)):
        term = f"{METRICS[metric].label.lower()} {number(bias.worst(metric, 'items'))}"
        if metric in (POPULARITY, CONFIRMATION):
            term += f" by page and {number(bias.worst(metric, 'traffic'))} as readers meet it"
        terms.append(term)
    return "; ".join(terms)


def _aimed_at(aim: AimRecord) -> list[str]:
    return [
        metric
        for metric in OPTION_OF
        if metric in aim.limits or (aim.loss is not None and metric == aim.bias)
    ]


def _aim_in_words(aim: AimRecord) -> str:
    limits = limits_in_words(aim.limits)
    is_weighted = {POPULARITY, CONFIRMATION} & set(_aimed_at(aim))
    weighting = f", {WEIGHTINGS[aim.weight]}" if is_weighted else ""
    if aim.loss is None:
        return f"the most hits with {listed(limits)}{weighting}"
    within = f", with {listed(limits)}" if limits else ""
    if aim.bias == CROWDING:
        return (
            f"to crowd no more than readers do, or as near to that as {100 * aim.loss:g}% of the hits "
            f"allows{within}"
        )
    best = f"the {'most' if aim.bias == WIDENING else 'least'} {METRICS[aim.bias].label.lower()}"
    return f"{best} that {100 * aim.loss:g}% of the hits allows{within}{weighting}"
