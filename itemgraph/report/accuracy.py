"""How next clicks were tested, and one engine's lead over the others: for audit and tune alike."""

from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.result_rows import Difference
from itemgraph.evaluation.results import Accuracy, ScoredRun
from itemgraph.report.document import Cell, Table
from itemgraph.report.scores import Score, Scores
from itemgraph.report.text import counted, percent

CONFOUNDED = (
    "The log was shaped by whatever recommender was live, so this test favours engines that resemble it."
)


def how_tested(run: ScoredRun) -> str:
    test = _tested(run)
    said = [
        f"Engines learnt from the {counted(test.learning_events, 'event')} before {test.split}, and "
        f"were asked for {counted(test.test_transitions, 'transition')} from then on."
    ]
    if test.user_share < 1:
        said.append(f"These are the clicks of {percent(test.user_share)} of the users.")
    if test.refits > 1:
        said.append(
            f"They learnt afresh every {refit_in_words(test)} from all that came before, and "
            f"{counted(test.refits, 'such period')} were tested."
        )
    said.append("The 95% intervals come from resampling users, the same ones for every engine.")
    return " ".join(said)


def refit_in_words(test: Accuracy) -> str:
    """What follows "every": "day", "6 hours"."""
    return (test.refit_every or "").removeprefix("1 ")


def difference_row(run: ScoredRun, one: str, other: str, k: int, name: str) -> Difference:
    """The row that compares two engines, whichever of them it has first."""
    return next(
        row
        for row in _tested(run).differences
        if ({row.engine, row.versus}, row.k, row.metric) == ({one, other}, k, name)
    )


def difference(run: ScoredRun, one: str, other: str, k: int, name: str) -> Score:
    """One engine's metric less another's, with its paired interval."""
    row = difference_row(run, one, other, k, name)
    gap = Score.of(row)
    return gap if row.engine == one else Score(-gap.value, -gap.high, -gap.low)


def differences_table(run: ScoredRun, leader: str) -> Table:
    scores = Scores(run)
    k = scores.cutoffs[-1]
    metrics = ("hit_rate", "mrr", "ndcg")
    rivals = list(scores.of_engines(k, "hit_rate"))
    rivals += [one for one in (scores.challenger, scores.baseline) if one and one not in rivals]
    rows: list[list[str | Cell]] = [
        [scores.name(rival), *(_signed(difference(run, leader, rival, k, metric)) for metric in metrics)]
        for rival in rivals
        if rival != leader
    ]
    header = ["Against", *(METRICS[metric].label for metric in metrics)]
    note = "A gap whose interval includes 0 may be chance. So may one that only just clears it, among many."
    return Table(f"How far {scores.name(leader)} is ahead or behind (k = {k})", header, rows, note=note)


def _tested(run: ScoredRun) -> Accuracy:
    assert run.accuracy is not None, "only a run that tested next clicks has this section"
    return run.accuracy


def _signed(gap: Score) -> Cell:
    return Cell(f"{gap.value:+.3f}", f"{gap.low:+.3f} to {gap.high:+.3f}" if gap.low < gap.high else "")
