"""What an audit finds, as typed records. `common.tables.as_json` turns them into report.json."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from itemgraph.evaluation.details import Details
from itemgraph.evaluation.journeys import JourneyRow, ListGraph
from itemgraph.evaluation.result_rows import Difference, MetricRow, Overlap
from itemgraph.graph.community_profiles import CommunityProfile


@dataclass(frozen=True)
class ShownCounts:
    """What was read, and what could not be matched. A row is one item shown once.

    Attributes:
        incomplete_rows: those without an item, without a time, or with neither a user nor a page.
        users: the different users in the table. `unknown_users` of them are not in the log.
        unknown_sources: rows with neither a page nor an earlier view in the graph. No share counts them.
        unknown_targets: rows whose item is not in the graph. They count as long tail.
    """

    rows: int
    incomplete_rows: int
    showings: int
    unknown_sources: int
    unknown_targets: int
    users: int | None = None
    unknown_users: int | None = None


@dataclass(frozen=True)
class UserGroup:
    """Means over some users, each of whom weighs 1.

    Attributes:
        group: "all", or by the head's share of their views: "niche", "mixed" or "mainstream".
        views: a user's views in the log.
        already_seen: the share of what they were shown that they had viewed before.
        calibration: the Jensen-Shannon distance between the categories shown and read, from 0 to 1.
        popularity_gap: the head's share of what was shown, less that of what was read, with its 95% interval.
    """

    group: str
    users: int
    views: float
    already_seen: float
    calibration: float | None
    popularity_read: float
    popularity_shown: float
    popularity_gap: float
    gap_low: float | None
    gap_high: float | None


@dataclass(frozen=True)
class PlaceRate:
    place: int
    impressions: int
    clicks: int
    rate: float


@dataclass(frozen=True)
class RateContrast:
    """The click rates of two kinds of item at equal places, and the 95% interval of their difference."""

    kind: str
    versus: str
    rate: float
    versus_rate: float
    low: float
    high: float


@dataclass(frozen=True)
class ClickRates:
    """Where places are not known, `by_place` is empty and the contrasts are at equal lengths of list."""

    impressions: int
    clicks: int
    by_place: list[PlaceRate]
    contrasts: list[RateContrast]


@dataclass(frozen=True)
class Shown:
    """`users` and `clicks` are of the first `k` places. Without places, `k` is None and lists count whole."""

    columns: dict[str, str]
    k: int | None
    counts: ShownCounts
    users: list[UserGroup] | None = None
    clicks: ClickRates | None = None


class LogFacts(TypedDict, total=False):
    """What was read, and how. A graph that came as counted pairs has no events and no users."""

    first: str | None
    last: str | None
    rows: int
    events: int
    users: int
    items: int
    transitions: int
    repeats: int
    tied_share: float
    equal_times: str
    baskets: bool
    skipped: dict[str, int]
    losses: list[dict[str, Any]]
    layout: str
    files: list[str]
    columns: dict[str, str]
    notes: list[str]
    url_params: list[str]
    urls_ignore_case: bool
    categories_from: str
    directed: bool
    views_from: str


class GraphStatistics(TypedDict, total=False):
    """Where a statistic is None, `reasons` says why. `estimates` has the errors of those from a sample."""

    nodes: int
    edges: int | None
    total_weight: float | None
    density: float | None
    average_degree: float | None
    average_weighted_degree: float | None
    modularity: float | None
    communities: int | None
    average_clustering: float | None
    average_path_length: float | None
    components: int | None
    largest_component: int | None
    confirmation: float | None
    weighted_confirmation: float | None
    reasons: dict[str, str]
    estimates: dict[str, dict[str, float]]


@dataclass(frozen=True)
class EngineInfo:
    """`health` counts the faults of lists made elsewhere, and only those have it."""

    family: str
    description: str
    health: dict[str, int] | None = None


@dataclass(frozen=True)
class PeriodHitRates:
    """A stretch of the test span, and each engine's hit rate in it at the longest k."""

    start: str
    clicks: int
    hit_rate: dict[str, float]


@dataclass(frozen=True)
class FreshnessRow:
    """The hit rate at the longest k, of lists that are rebuilt `every` so many seconds.

    `gain` is that less the hit rate at the test's own `refit_every`.
    """

    engine: str
    every: int
    hit_rate: float
    low: float | None
    high: float | None
    gain: float
    gain_low: float | None
    gain_high: float | None
    clear: bool


@dataclass(frozen=True)
class DailyHours:
    """The hours, in UTC, at which a daily job does clearly best and worst. The interval is the gap's."""

    engine: str
    best: int
    worst: int
    best_hit_rate: float
    worst_hit_rate: float
    low: float | None
    high: float | None


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """How next clicks were tested. The metrics themselves are rows of the result's `metrics`.

    Attributes:
        split, until: the tested clicks lie between these.
        learning_events: those before the first refit.
        refits: how many times the lists were made. Each was served for `refit_every`, if more than once.
        staggered: whether the refits were a sample of all hours, and not one after another.
        unseen_share: of the later clicks, those from or to an item that nobody had viewed before the split.
        unseen_share_at_refits: of the tested clicks, those with an item that their own refit had not seen.
        user_share: the share of the users whose later clicks were tested. Engines learnt from all.
        lists_until: the date of the lists made elsewhere, if the test starts there.
        baseline: the best of the engines that show one list on every page, at the longest k.
        half_life: that of `trending`, in words.
    """

    split: str
    until: str
    learning_events: int
    test_transitions: int
    refits: int = 1
    refit_every: str | None = None
    staggered: bool = False
    unseen_share: float = 0.0
    unseen_share_at_refits: float = 0.0
    user_share: float = 1.0
    lists_until: str | None = None
    baseline: str | None = None
    half_life: str | None = None
    differences: list[Difference] = field(default_factory=list)
    over_time: list[PeriodHitRates] = field(default_factory=list)
    freshness: list[FreshnessRow] = field(default_factory=list)
    daily_hours: list[DailyHours] = field(default_factory=list)


@dataclass(frozen=True)
class RuleCheck:
    """A value that is undefined meets no rule, and may come with its `reason`."""

    rule: str
    value: float | None
    met: bool
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """What it takes to repeat a job on a source, and what was read. `settings` has each option by name."""

    format: int
    version: str
    command: str
    settings: dict[str, Any]
    log: LogFacts


@dataclass(frozen=True, kw_only=True)
class ScoredRun(RunRecord):
    """A job that scored some engines' lists."""

    graph: GraphStatistics
    engines: dict[str, EngineInfo]
    metrics: list[MetricRow]
    accuracy: Accuracy | None = None

    @property
    def nodes(self) -> int:
        return self.graph["nodes"]

    @property
    def by_traffic(self) -> bool:
        """Whether `value` weighs each source by its views, as `as_seen` always does."""
        return self.settings.get("weight") == "traffic"


@dataclass(frozen=True, kw_only=True)
class Audit(ScoredRun):
    """All that an audit found.

    Attributes:
        comparisons: paired differences in the shares that findings speak of: between each two engines,
            against `readers`, and for confirmation against the engine's own targets `shuffled`.
        overlaps: how far each two engines' lists hold the same items.
        untested_because: why there is no `accuracy`, unless it was turned off.
        communities: the large ones, unless they could not be found.
        journeys: ten steps along the longest lists. They and `list_graphs` need every source's list.
        shown: for each of the `engines` that was really shown, what it has in place of journeys and overlaps.
    """

    category_graph: GraphStatistics | None
    comparisons: list[Difference]
    overlaps: list[Overlap]
    details: Details
    requirements: list[RuleCheck]
    untested_because: str | None = None
    communities: list[CommunityProfile] | None = None
    journeys: list[JourneyRow] | None = None
    list_graphs: dict[str, ListGraph] | None = None
    shown: dict[str, Shown] | None = None

    @property
    def categories(self) -> int:
        return self.category_graph["nodes"] if self.category_graph else 0
