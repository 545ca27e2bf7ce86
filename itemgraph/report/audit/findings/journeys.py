"""What an audit's journeys show, in a few sentences."""

from itemgraph.common.words import listed
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.journeys import STEPS
from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.engine_phrases import who
from itemgraph.report.document import Paragraph
from itemgraph.report.scores import Scores
from itemgraph.report.text import counted, percent, shorten

# An engine funnels if it leaves readers on at most this share of the items that they reach on their own.
FUNNEL = 0.5
# A loop is a trap if it ends with this share of the readers, and this many times those who began in it.
TRAP_SHARE = 0.05
TRAP_GAIN = 1.5
MANY_STUCK = 0.2


class Journeys:
    """An audit's `journeys`, by engine and metric. `engines` are those that have any list."""

    def __init__(self, audit: Audit) -> None:
        self.scores = Scores(audit)
        self.k = self.scores.cutoffs[-1]
        self.list_graphs = audit.list_graphs or {}
        with_lists = self.scores.of_engines(self.k, "popularity_influence")
        self.engines = [engine for engine in with_lists if engine in self.list_graphs]
        self._rows = audit.journeys or []

    def series(self, engine: str, metric: str) -> list[float]:
        """The value after each step, or nothing if it is undefined."""
        values = (row.value for row in self._rows if (row.engine, row.metric) == (engine, metric))
        return [value for value in values if value is not None]

    def at_end(self, engine: str, metric: str) -> float | None:
        series = self.series(engine, metric)
        return series[-1] if series else None

    def spread(self, engine: str) -> float:
        """The effective items after the last step."""
        return self.series(engine, "effective_items")[-1]


def journey_finding(audit: Audit) -> Paragraph | None:
    journeys = Journeys(audit)
    if not audit.journeys or not journeys.engines:
        return None
    name = journeys.scores.name
    own = journeys.spread(READERS)
    engines = sorted(journeys.engines, key=journeys.spread)
    funnels = [engine for engine in engines if journeys.spread(engine) <= FUNNEL * own]
    if not funnels:
        lead = "No engine funnels readers onto far fewer items than they reach on their own."
    else:
        lead = f"{who(journeys.scores, funnels, 'funnel')} readers onto fewer items."

    ends = f"{counted(round(journeys.spread(engines[0])), 'item')} in effect under {name(engines[0])}"
    if len(engines) > 1:
        ends += f", and {journeys.spread(engines[-1]):,.0f} under {name(engines[-1])}"
    said = [
        f"After {STEPS} steps along the top {journeys.k}, they are on {ends}.",
        f"On their own they spread over {own:,.0f}.",
    ]
    return Paragraph(" ".join([*said, *_worst_trap(journeys), *_dead_ends(journeys)]), lead)


def _dead_ends(journeys: Journeys) -> list[str]:
    """Readers who cannot move stay spread out, which would flatter an engine with few lists."""
    stuck = {engine: journeys.list_graphs[engine].dead_end_share for engine in [*journeys.engines, READERS]}
    engine = max(stuck, key=stuck.__getitem__)
    if stuck[engine] < MANY_STUCK:
        return []
    where = "On their own" if engine == READERS else f"Under {journeys.scores.name(engine)}"
    return [
        f"{where}, {percent(stuck[engine])} end on an item that leads nowhere, and count as staying there."
    ]


def _worst_trap(journeys: Journeys) -> list[str]:
    """Of the traps, the one with most readers on each item."""
    traps = [
        (loop, engine)
        for engine in journeys.engines
        for loop in journeys.list_graphs[engine].loops
        if loop.share_at_end >= max(TRAP_SHARE, TRAP_GAIN * loop.share_at_start)
    ]
    if not traps:
        return []
    loop, engine = max(traps, key=lambda trap: trap[0].share_at_end / trap[0].items)
    examples = listed([shorten(item, 40) for item in loop.top_items[:2]])
    return [
        f"{journeys.scores.name(engine)} leads {percent(loop.share_at_end)} of them into a loop of "
        f"{loop.items:,} items that recommend only each other, around {examples}."
    ]
