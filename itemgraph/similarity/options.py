"""The options that shape lists."""

from dataclasses import dataclass

from itemgraph.common.options import Options, option

MOST_K = 1000
MOST_DISCOUNT = 3.0

# Every engine, in the order of `--engine all`, and whether it needs a log. The names are here, and not only
# where the engines are declared, because importing those would make `--help` slow.
ENGINE_NEEDS_LOG = {
    "common_neighbors": False,
    "adamic_adar": False,
    "cosine": False,
    "pearson": False,
    "jaccard": False,
    "resource_allocation": False,
    "preferential_attachment": False,
    "most_popular": False,
    "trending": True,
    "markov": False,
    "sequential_rules": True,
    "blend": True,
    "user_item_cosine": True,
    "rp3beta": True,
    "learned": True,
}
PAPER = ("common_neighbors", "adamic_adar", "cosine", "pearson")

_ON_A_GRAPH = [name for name, needs_log in ENGINE_NEEDS_LOG.items() if not needs_log and name not in PAPER]
_ON_A_LOG = [name for name, needs_log in ENGINE_NEEDS_LOG.items() if needs_log]
ENGINE_HELP = (
    f"Engines: {', '.join(PAPER)} (the paper's four); {', '.join(_ON_A_GRAPH)}; "
    f"and, from a log only, {', '.join(_ON_A_LOG)}."
)


@dataclass(frozen=True, kw_only=True)
class LengthOptions(Options):
    k: int = option(10, int, "The length of each list.", low=1, high=MOST_K, metavar="N")


@dataclass(frozen=True, kw_only=True)
class CandidateOptions(Options):
    heading = "Lists"

    ties: str = option("random", str, "Who goes first among equal scores.", choices=("random", "popular"))
    new_links_only: bool = option(False, bool, "Recommend no item that is already linked to the source.")


@dataclass(frozen=True, kw_only=True)
class ListOptions(CandidateOptions):
    popularity_discount: float = option(
        0.0,
        float,
        "Divide each score by the target's views to this power.",
        low=0,
        high=MOST_DISCOUNT,
        metavar="POWER",
    )
    max_same_category: int | None = option(
        None, int, "The most items in a list that share a category with its source.", low=0, metavar="N"
    )
    max_exposure: int | None = option(
        None, int, "The most lists that one item may be in.", low=1, metavar="N"
    )
