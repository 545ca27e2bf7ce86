"""An audit's journeys by engine, and the sentence on them in its answer."""

from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.journeys import STEPS
from itemgraph.evaluation.results import Audit
from itemgraph.report.document import Paragraph
from itemgraph.report.scores import Scores
from itemgraph.report.text import span
from itemgraph.similarity.engines import BASELINE

# An engine funnels if it leaves readers on at most this share of the items that they reach on their own.
FUNNEL = 0.5


class Journeys:
    """An audit's `journeys`, by engine and metric. `engines` are those that have any list."""

    def __init__(self, audit: Audit) -> None:
        self.scores = Scores(audit)
        self.k = self.scores.k
        self.list_graphs = audit.list_graphs or {}
        with_lists = self.scores.values(self.k, "popularity_influence")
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


def funnels_in_words(audit: Audit) -> Paragraph | None:
    """None unless an engine funnels readers. One list on every page always does, and is left out."""
    journeys = Journeys(audit)
    scores = journeys.scores
    if not audit.journeys or not journeys.engines:
        return None
    own = journeys.spread(READERS)
    by_page = [engine for engine in journeys.engines if scores.families[engine] != BASELINE]
    funnels = [engine for engine in by_page if journeys.spread(engine) <= FUNNEL * own]
    if not funnels:
        return None
    ends = span(map(journeys.spread, funnels), "{:,.0f}".format)
    said = f"Paths of {STEPS} of their picks end among {ends} items, and readers' own paths among {own:,.0f}."
    return Paragraph(said, f"{scores.who(funnels, 'funnel')} readers.")
