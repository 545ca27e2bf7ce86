"""Which engines find most next clicks, and whether they beat a list of popular items."""

from collections.abc import Sequence
from dataclasses import dataclass

from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.verdicts import HIT_RATE, Verdict, Verdicts
from itemgraph.similarity.engines import BASELINE

# It finds most next clicks on most logs, so an audit without it cannot tell what suits a site best.
STRONGEST = "learned"


@dataclass(frozen=True)
class EngineChoice:
    """Which engines find most next clicks in lists of `k`. Every dict is of hit rates, from the highest.

    Attributes:
        contenders: the engines that learnt from the past alone, and whose lists depend on the page.
        leaders: the best contender, and those that it does not clearly beat.
        given: lists made elsewhere. Not all hindsight shows, so they are never leaders.
        baseline: the better list of popular items.
        against_baseline: MORE if any contender clearly beats it, and LESS if it clearly beats them all.
        challenger_ahead: the challenger, if it clearly beats the baseline and every contender.
    """

    k: int
    contenders: dict[str, float]
    leaders: dict[str, float]
    given: dict[str, float]
    baseline: str
    baseline_rate: float
    against_baseline: Verdict
    challenger_ahead: dict[str, float]

    @property
    def is_complete(self) -> bool:
        return STRONGEST in self.contenders

    @property
    def chosen(self) -> list[str]:
        """The leaders, unless a list of popular items may do as well."""
        return list(self.leaders) if self.against_baseline == Verdict.MORE else []


def choose(audit: Audit) -> EngineChoice | None:
    """None if next clicks were not tested."""
    verdicts = Verdicts(audit)
    k = verdicts.cutoffs[-1]
    baseline = verdicts.baseline
    if baseline is None or (baseline_score := verdicts.get(baseline, k, HIT_RATE)) is None:
        return None

    rates = dict(sorted(verdicts.values(k, HIT_RATE).items(), key=lambda pair: -pair[1]))
    given = {name: rate for name, rate in rates.items() if audit.engines[name].health}
    contenders = {
        name: rate
        for name, rate in rates.items()
        if name not in given and verdicts.families[name] != BASELINE
    }
    outcomes = {name: verdicts.against(name, baseline, k, HIT_RATE) for name in contenders}
    ahead = [name for name in contenders if outcomes[name] == Verdict.MORE]
    against_baseline = Verdict.UNCLEAR
    if ahead:
        against_baseline = Verdict.MORE
    elif set(outcomes.values()) == {Verdict.LESS}:
        against_baseline = Verdict.LESS

    best = next(iter(ahead or contenders), baseline)
    leaders = {
        name: rate
        for name, rate in contenders.items()
        if verdicts.against(best, name, k, HIT_RATE) != Verdict.MORE
    }
    challenger_ahead = _challenger_ahead(verdicts, [baseline, *contenders], k)
    return EngineChoice(
        k, contenders, leaders, given, baseline, baseline_score.value, against_baseline, challenger_ahead
    )


def _challenger_ahead(verdicts: Verdicts, rivals: Sequence[str], k: int) -> dict[str, float]:
    challenger = verdicts.challenger
    if challenger is None or (score := verdicts.get(challenger, k, HIT_RATE)) is None:
        return {}
    is_ahead = all(verdicts.against(challenger, rival, k, HIT_RATE) == Verdict.MORE for rival in rivals)
    return {challenger: score.value} if is_ahead else {}
