"""The options that shape lists."""

from dataclasses import dataclass

from itemgraph.common.options import Options, option

MOST_K = 1000
MOST_DISCOUNT = 3.0

# Spelled out, because `--help` does not wait for the engines to load.
ENGINE_HELP = (
    "Engines: common_neighbors, adamic_adar, cosine, pearson (the paper's four); jaccard, "
    "resource_allocation, preferential_attachment, most_popular, markov; and, from a log only, "
    "sequential_rules, blend, user_item_cosine, rp3beta."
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
