"""What a comparison finds, as typed records. `common.tables.as_json` turns them into report.json."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from itemgraph.evaluation.result_rows import Difference, MetricRow
from itemgraph.evaluation.results import EngineInfo, LogFacts, RuleCheck, RunRecord


@dataclass(frozen=True, kw_only=True)
class GroupRow:
    """A group as the log has it, and the size at which it was compared or the `reason` why it was not.

    `users` counts those who make a transition. A period runs from `since` to just before `until`.
    """

    group: str
    events: int
    items: int
    users: int
    transitions: int
    since: str | None = None
    until: str | None = None
    compared_at: int | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class _OfGroups:
    """As the last base of a row, it gives the row's first fields."""

    group: str
    versus: str | None = None


@dataclass(frozen=True, kw_only=True)
class GroupMetric(MetricRow, _OfGroups):
    """A metric of a group at so many `transitions`, which match `versus` or, in a series, all periods.

    At that size so many `items` were viewed, and half of the views went to so many `items_with_half`.
    """

    transitions: int
    items: int
    items_with_half: int


class Change(NamedTuple):
    """A difference under one weighting. Only a share has a `weight`."""

    value: float
    low: float
    high: float
    clear: bool
    weight: str | None = None


@dataclass(frozen=True, kw_only=True)
class GroupDifference(Difference, _OfGroups):
    """An engine's metric in `group` less that in the group `versus`, with its 95% interval.

    It is `clear` if it stands out after Holm's correction over every difference, trend and shift of the run.
    """

    @property
    def figure(self) -> tuple[str, int, str]:
        return self.engine, self.k, self.metric

    def changes(self, weight: str | None) -> list[Change]:
        """What findings and rules judge: a share by traffic and then by items, or by `weight` alone."""
        assert self.low is not None and self.high is not None
        asked = Change(self.value, self.low, self.high, self.clear)
        if self.as_seen is None or self.as_seen_low is None or self.as_seen_high is None:
            return [asked]
        seen = Change(self.as_seen, self.as_seen_low, self.as_seen_high, bool(self.as_seen_clear), "traffic")
        return [one for one in (seen, asked._replace(weight="items")) if weight in (None, one.weight)]

    def stated(self, weight: str | None) -> Change:
        """The first of the `changes` that is clear, or else the first."""
        return max(self.changes(weight), key=lambda change: change.clear)


def lasting_changes(
    shifts: Sequence[GroupDifference], trends: Sequence[GroupDifference], weight: str | None
) -> tuple[list[GroupDifference], list[GroupDifference]]:
    """The clear shifts, and the trends of the other figures. A line through a shift says nothing more."""
    clear = [shift for shift in shifts if shift.stated(weight).clear]
    shifted = {shift.figure for shift in clear}
    return clear, [trend for trend in trends if trend.figure not in shifted]


@dataclass(frozen=True)
class Mover:
    """An item or a category, and its share of the views in each of two groups."""

    name: str
    share: float
    versus_share: float
    title: str | None = None


@dataclass(frozen=True)
class Movers:
    """What gained and lost the largest shares of the views, from the largest gain to the largest loss."""

    group: str
    versus: str
    items: list[Mover]
    categories: list[Mover]


@dataclass(frozen=True, kw_only=True)
class Comparison(RunRecord):
    """All that `compare` found.

    Attributes:
        kind: "by", "every", "at" or "against".
        second_log: what was read of the log given with `against`.
        views_per_reader: how many views of each reader count where readers are compared one by one.
        window: in seconds, how close in time two clicks are when effective items are counted.
        notes: what was gathered, cut or left out to make the groups, and which are still ill matched.
        trends: in a series, the rise of a fitted line from the first period (`versus`) to the last.
        shifts: in a series, the mean of the periods after `group` less that of those before, where that
            fits best. `versus` is the first period.
    """

    kind: str
    second_log: LogFacts | None = None
    engines: dict[str, EngineInfo]
    groups: list[GroupRow]
    views_per_reader: int
    window: float | None = None
    notes: list[str]
    metrics: list[GroupMetric]
    differences: list[GroupDifference]
    trends: list[GroupDifference]
    shifts: list[GroupDifference]
    movers: list[Movers]
    requirements: list[RuleCheck]
