"""Rules that a comparison must meet, such as `readers.confirmation<=0.01`. They bound a difference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from itemgraph.comparison.inference import margin
from itemgraph.comparison.measuring import AS_SEEN, ENGINE_METRICS, SHARES, Estimate, Measurer, Quantity
from itemgraph.comparison.readers import READER_METRICS
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.intervals import ALPHA
from itemgraph.evaluation.requirements import Requirement
from itemgraph.evaluation.results import RuleCheck


def parse_rule(text: str, engines: Sequence[str], cutoffs: Sequence[int]) -> Requirement:
    """Check a rule against what the comparison will measure, before it starts."""
    metrics_of = {READERS: (*SHARES, *READER_METRICS)} | dict.fromkeys(engines, ENGINE_METRICS)
    rule = Requirement.parse(text, metrics_of)
    return replace(rule, k=0) if rule.engine == READERS else rule.at_one_of(cutoffs)


def check_rules(
    rules: Sequence[Requirement], differences: Sequence[Estimate], measurer: Measurer
) -> list[RuleCheck]:
    """A rule is not met if a difference clearly breaks it, or if there is none to judge it by.

    Shares are judged as readers meet them, which is how the report and the terminal give them.
    The intervals are widened for the number of checks, so that chance alone fails under one run in twenty.
    """
    alpha = ALPHA / max(len(rules) * len(differences), 1)
    checks = []
    for rule in rules:
        weight = AS_SEEN if rule.metric in SHARES else None
        place = measurer.quantities.index(Quantity(rule.engine, rule.k or None, rule.metric, weight))
        judged = [one for one in differences if not np.isnan(one.value[place])]
        values = [float(one.value[place]) for one in judged]
        margins = [float(margin(one, alpha)[place]) for one in judged]
        could_hold = [
            rule.holds(value - reach) or rule.holds(value + reach)
            for value, reach in zip(values, margins, strict=True)
        ]
        worst = (max if rule.relation.startswith("<") else min)(values, default=None)
        checks.append(RuleCheck(rule.rule, worst, bool(judged) and all(could_hold)))
    return checks
