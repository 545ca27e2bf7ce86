"""Rules that an audit must meet, such as `cosine.widening@10>=0.4`."""

from __future__ import annotations

import operator
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import unknown
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.result_rows import MetricRow
from itemgraph.evaluation.results import RuleCheck

_RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_RULE = r"\s*(.+)\.(\w+)\s*(?:@\s*(\d{1,9}))?\s*(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"


@dataclass(frozen=True)
class Requirement:
    rule: str
    engine: str
    metric: str
    k: int
    relation: str
    bound: float

    @classmethod
    def parse(cls, rule: str, metrics_of: Mapping[str, Collection[str]]) -> Requirement:
        """Check a rule against the metrics that each engine will have. `k` is 0 if it names none."""
        if not (match := re.fullmatch(_RULE, rule)):
            raise ItemgraphError(
                f"{named('require')} takes ENGINE.METRIC@K, one of >= <= > <, and a number, in quotes, "
                f"such as 'cosine.widening@10>=0.4'; not {rule!r}."
            )
        engine, metric, k, relation, bound = match.groups()
        if engine not in metrics_of:
            raise ItemgraphError(
                f"{rule!r} names {engine}, and this run has {', '.join(metrics_of)}. See {named('engine')}."
            )
        if metric not in metrics_of[engine]:
            raise unknown("metric", metric, list(metrics_of[engine]))
        return cls(rule, engine, metric, int(k or 0), relation, float(bound))

    def at_one_of(self, cutoffs: Sequence[int]) -> Requirement:
        """The rule with its cut-off, which it may leave out if there is only one."""
        if self.k not in cutoffs and (self.k or len(cutoffs) > 1):
            raise ItemgraphError(
                f"{self.rule!r} needs one of {', '.join(f'@{one}' for one in cutoffs)}. See {named('k')}."
            )
        return replace(self, k=self.k or cutoffs[0])

    def holds(self, value: float) -> bool:
        # A sum of floats can miss a bound that it equals in exact arithmetic.
        return _RELATIONS[self.relation](round(value, 12), self.bound)

    @property
    def is_on_clicks(self) -> bool:
        return METRICS[self.metric].is_on_clicks

    def check(self, rows: Sequence[MetricRow], both_weightings: bool = False) -> RuleCheck:
        """With `both_weightings`, a share must hold as readers meet it too. The worse value is given."""
        key = self.engine, self.k, self.metric
        row = next((row for row in rows if (row.engine, row.k, row.metric) == key), None)
        if row is None or row.value is None:
            return RuleCheck(self.rule, None, False, row.reason if row else None)
        values = [row.value, row.as_seen] if both_weightings and row.as_seen is not None else [row.value]
        worse = max(values) if "<" in self.relation else min(values)
        return RuleCheck(self.rule, worse, self.holds(worse))
