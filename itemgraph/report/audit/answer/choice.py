"""Which engines find most next clicks, and whether they beat a list of popular items."""

from dataclasses import dataclass

from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.verdicts import HIT_RATE, Verdict, Verdicts
from itemgraph.similarity.engines import BASELINE


@dataclass(frozen=True)
class EngineChoice:
    """Which engines find most next clicks in lists of `k`. Every dict is of hit rates, from the highest.

    Attributes:
        contenders: the engines that learnt from the past alone, and whose lists depend on the page.
        leaders: the best contender, and those that it does not clearly beat.
        given: lists made elsewhere. They may have seen the tested clicks, so they are never leaders.
        baseline: the better list of popular items.
        against_baseline: MORE if any contender clearly beats it, and LESS if it clearly beats them all.
    """

    k: int
    contenders: dict[str, float]
    leaders: dict[str, float]
    given: dict[str, float]
    baseline: str
    baseline_rate: float
    against_baseline: Verdict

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
    return EngineChoice(k, contenders, leaders, given, baseline, baseline_score.value, against_baseline)
