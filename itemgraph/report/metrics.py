"""What each metric is called and what it means, and a way to look an audit's values up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from itemgraph.evaluation.references import REFERENCES
from itemgraph.report.document import Cell
from itemgraph.report.text import DASH, MISSING
from itemgraph.similarity.engines import OWN

Data = Mapping[str, Any]


@dataclass(frozen=True)
class Metric:
    """`short` heads a terminal column, and may break over two lines."""

    label: str
    short: str
    definition: str = ""
    decimals: int = 3


METRICS = {
    "confirmation": Metric(
        "Confirmation",
        "Confirm.",
        "The share of recommendations that have a category in common with their source item, among those "
        "with a category at both ends.",
    ),
    "expected_confirmation": Metric(
        "Expected confirmation",
        "Expected\nconfirm.",
        "The confirmation that the same recommended items would give if they were dealt to the same sources "
        "at random: what popularity and the sizes of the categories explain.",
    ),
    "confirmation_lift": Metric(
        "Lift",
        "Lift",
        "Confirmation over expected confirmation. At 1, recommendations pay no heed to the source's "
        "category. Its ceiling depends on the categories, so do not compare it across logs.",
        decimals=2,
    ),
    "second_degree_confirmation": Metric(
        "Second degree",
        "2nd\ndegree",
        "Confirmation that also counts adjacent categories: those between which any reader has moved. It "
        "nears 1 for every engine as a log grows.",
    ),
    "strong_second_degree_confirmation": Metric(
        "Strong second degree",
        "Strong\n2nd",
        "Confirmation that also counts strongly adjacent categories: those with over twice the traffic "
        "between them that their sizes explain.",
    ),
    "popularity_influence": Metric(
        "Popularity influence",
        "Popul.\ninfl.",
        "The share of recommendations that go to the head, which is the 20% of items with most views. At "
        "0.2, popularity plays no part.",
    ),
    "novelty": Metric(
        "Novelty", "Novelty", "The share of recommendations that go to the long tail, outside the head."
    ),
    "widening": Metric("Widening", "Widen.", "The share of items that are recommended at least once."),
    "gini": Metric(
        "Gini",
        "Gini",
        "How unequally items are recommended: 0 if all equally often, near 1 if one item takes everything.",
    ),
    "linked_share": Metric(
        "Already linked",
        "Linked",
        "The share of recommendations between two items that readers have already visited one after the "
        "other.",
    ),
    "serendipity": Metric(
        "Serendipity",
        "Seren.",
        "The share of recommendations that leave the source's category for an item that readers have "
        "already linked to it, among those with a category at both ends.",
    ),
    "intra_list_diversity": Metric(
        "Diversity in a list", "Divers.", "The share of couples of items in a list that share no category."
    ),
    "source_coverage": Metric("Source coverage", "Has\nlist", "The share of items that get a list."),
    "categorised_share": Metric(
        "Categorised", "Categ.", "The share of recommendations with a category at both ends."
    ),
    "tied_share": Metric(
        "Tied",
        "Tied",
        "The share of lists whose last place ties with an item left out, so that the tie rule chose.",
    ),
    "hit_rate": Metric(
        "Hit rate",
        "Hit\nrate",
        "The share of later clicks that are in the list of the item before them; also called recall.",
    ),
    "precision": Metric(
        "Precision", "Precision", "The hit rate, divided by the length of the list.", decimals=4
    ),
    "mrr": Metric(
        "MRR", "MRR", "The mean over later clicks of 1 / their rank in the list, with 0 for a miss."
    ),
    "ndcg": Metric(
        "nDCG", "nDCG", "The mean over later clicks of 1 / log2(1 + their rank), with 0 for a miss."
    ),
    "no_list_share": Metric(
        "No list",
        "No\nlist",
        "The share of later clicks from an item that had no list. They count as misses.",
    ),
}

_SPELLINGS = {
    "user_item_cosine": "User-item cosine",
    "common_neighbors": "Common neighbours",
    "adamic_adar": "Adamic-Adar",
    "rp3beta": "RP3beta",
}


def metric(name: str) -> Metric:
    words = name.replace("_", " ").capitalize()
    return METRICS.get(name, Metric(words, words.replace(" ", "\n", 1)))


@dataclass(frozen=True)
class Score:
    """A value with its 95% interval, which is the value itself where sampling plays no part."""

    value: float
    low: float
    high: float

    def against(self, other: "Score", margin: float = 1e-9) -> int:
        """1 if above, -1 if below, 0 if the intervals meet: a test that is safe however the two correlate."""
        return int(self.low > other.high + margin) - int(other.low > self.high + margin)


class Scores:
    """The rows of an audit's `metrics`, by engine, cut-off and metric."""

    def __init__(self, data: Data) -> None:
        self._rows = {(row["engine"], row["k"], row["metric"]): row for row in data["metrics"]}
        self.families: dict[str, str] = {name: about["family"] for name, about in data["engines"].items()}
        self.engines = list(self.families)
        self.nodes: int = data["graph"]["nodes"]
        self.by_traffic = data["settings"].get("weight") == "traffic"
        self.references = [name for name in REFERENCES if any(key[0] == name for key in self._rows)]
        self.cutoffs: list[int] = sorted({k for _, k, _ in self._rows})
        self.metrics: list[str] = list(dict.fromkeys(name for _, _, name in self._rows))

    def name(self, engine: str) -> str:
        """Our engines get their names in words; a user's keep the name that the user gave."""
        if self.families.get(engine) == OWN:
            return engine
        return _SPELLINGS.get(engine, engine.replace("_", " ").capitalize())

    def get(self, engine: str, k: int, name: str) -> Score | None:
        row = self._rows.get((engine, k, name), {})
        if (value := row.get("value")) is None:
            return None
        if row.get("low") is not None:
            return Score(value, row["low"], row["high"])
        return Score(value, value, value)

    def of_engines(self, k: int, name: str) -> dict[str, Score]:
        """The engines that have this metric."""
        return {engine: score for engine in self.engines if (score := self.get(engine, k, name))}

    def reason(self, engine: str, k: int, name: str) -> str | None:
        return self._rows.get((engine, k, name), {}).get("reason")

    def cell(self, engine: str, k: int, name: str) -> Cell:
        """Blank where the metric does not apply, and "n/a" where it is undefined."""
        score, decimals = self.get(engine, k, name), metric(name).decimals
        if score is None:
            return Cell(MISSING if (engine, k, name) in self._rows else "")
        value, low, high = (f"{end:,.{decimals}f}" for end in (score.value, score.low, score.high))
        return Cell(value, f"{low}{DASH}{high}" if low != high else "")
