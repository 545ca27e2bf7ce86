"""An experiment's tables and findings, for the terminal and the report alike."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from itemgraph.common.words import listed
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.report.document import Cell, Paragraph, Table
from itemgraph.report.text import MISSING
from itemgraph.simulation import studies
from itemgraph.simulation.results import CurvePoint, Experiment, JudgedClaim

TITLES = {
    "utility": "Utility of confounded data",
    "evaluation": "Evaluation on confounded data",
    "homogenization": "Homogenisation",
    "weighting": "Propensity weighting",
    "feedback": "Item-graph engines in the loop",
}
SIDES = {"lists": "The lists", "amplified": "What following adds to the lists", "clicks": "The clicks"}
BIASES = {name: METRICS[name].label for name in studies.BIASES}


def main_table(experiment: Experiment) -> Table:
    """The one table that best supports the `summary`."""
    if "feedback" in experiment.studies:
        return _bias_table(experiment, "amplified")
    if len(experiment.studies) == 1:
        return claims_table(experiment, experiment.studies[0])
    return outcome_tables(experiment)[0]


def outcome_tables(experiment: Experiment) -> list[Table]:
    """Where each recommender stands at the last step."""
    columns = {"utility": "Utility", "global_homogenization": "Global homogenisation"}
    if "feedback" in experiment.studies:
        biases = [_bias_table(experiment, side) for side in SIDES]
        return [*biases, _at_the_end(experiment, "The people", columns)]
    columns["neighbor_homogenization"] = "Neighbour homogenisation"
    return [_at_the_end(experiment, "Retrained recommenders", columns)]


def _bias_table(experiment: Experiment, side: str) -> Table:
    columns = {f"{side}_{metric}": label for metric, label in BIASES.items()}
    return _at_the_end(experiment, SIDES[side], columns)


def _at_the_end(experiment: Experiment, title: str, columns: Mapping[str, str]) -> Table:
    curves = [experiment.curves(metric) for metric in columns]
    rows = [[name, *(_with_margin(column[name][-1]) for column in curves)] for name in curves[0]]
    return Table(
        f"{title} at step {experiment.settings['steps']:,}",
        ["Recommender", *columns.values()],
        rows,
        note="Mean over the worlds, with its 95% interval.",
    )


def _with_margin(point: CurvePoint) -> str:
    if point.value is None or point.high is None:
        return MISSING
    return f"{point.value:,.3f} ± {point.high - point.value:.3f}"


def claims_table(experiment: Experiment, study: str) -> Table:
    rows: list[Sequence[str | Cell]] = [
        [claim if case is cases[0] else "", case.case, case.verdict, *_effect(case)]
        for claim, cases in _cases_by_claim(experiment, study).items()
        for case in cases
    ]
    header = ["Claim", "Case", "Verdict", "Effect", "95% interval"]
    return Table(f"Claims: {TITLES[study].lower()}", header, rows, left=3)


def _effect(case: JudgedClaim) -> list[str]:
    if case.value is None:
        return [MISSING, ""]
    return [f"{case.value:+.3f}", f"{case.low:+.3f}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{case.high:+.3f}"]


def _cases_by_claim(experiment: Experiment, study: str) -> dict[str, list[JudgedClaim]]:
    cases: dict[str, list[JudgedClaim]] = {}
    for case in experiment.claims:
        if case.study == study:
            cases.setdefault(case.claim, []).append(case)
    return cases


def summary(experiment: Experiment) -> list[Paragraph]:
    """How each study's claims fared; for `feedback`, how the two families compare."""
    if "feedback" in experiment.studies:
        return list(findings(experiment))[:2]
    lines = []
    for study in experiment.studies:
        verdicts = Counter(case.verdict for case in experiment.claims if case.study == study)
        text = f"Of {verdicts.total()} cases: {verdicts['holds']} held, {verdicts['reversed']} reversed, "
        lines.append(Paragraph(f"{text}{verdicts['unclear']} unclear.", f"{TITLES[study]}."))
    return lines


def findings(experiment: Experiment) -> Iterator[Paragraph]:
    """Each claim in a sentence."""
    wording = {"holds": "Holds", "reversed": "The opposite holds", "unclear": "Unclear"}
    for study in experiment.studies:
        for claim, cases in _cases_by_claim(experiment, study).items():
            said = []
            for verdict, words in wording.items():
                if names := [case.case for case in cases if case.verdict == verdict]:
                    said.append(f"{words} for {listed(names)}.")
            yield Paragraph(" ".join(said), f"{claim}?")
