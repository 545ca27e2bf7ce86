"""Who is in each community: its size, leading categories and top items, and a name made of them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from itemgraph.graph.base import BaseGraph
from itemgraph.graph.titles import labels_of, readable, short_labels_of

MOST_LARGE = 15
LARGE_SHARE = 0.01
TOP_ITEMS = 5
TOP_CATEGORIES = 3
NAME_LETTERS = 32
# A category names a community if it holds this share of the views there, and this many times its usual share.
NAMING_SHARE = 0.5
NAMING_LIFT = 1.25


@dataclass(frozen=True)
class CommunityProfile:
    """`categories` gives the share of the community's views that are of items in each."""

    community: int
    name: str
    items: int
    views_share: float
    categories: dict[str, float]
    top_items: list[str]


def large_communities(graph: BaseGraph, seed: int, titles: pd.DataFrame | None) -> list[CommunityProfile]:
    """The communities that a report names."""
    first, *others = profile_communities(graph, graph.communities(seed), MOST_LARGE, titles)
    return [first, *(profile for profile in others if profile.views_share >= LARGE_SHARE)]


def profile_communities(
    graph: BaseGraph, community: np.ndarray, count: int, titles: pd.DataFrame | None = None
) -> list[CommunityProfile]:
    """The first `count` communities, each with a name of its own. Items go by their titles, if any."""
    count = min(count, int(community.max()) + 1)
    by_community = np.argsort(community, kind="stable")
    members = np.split(by_community, np.cumsum(np.bincount(community))[:count])[:count]
    categories = graph.categories
    usual_share = graph.views @ categories.member / graph.views.sum()

    profiles: list[CommunityProfile] = []
    for number, nodes in enumerate(members):
        views = graph.views[nodes]
        share = views @ categories.member[nodes] / max(views.sum(), 1)
        leading = [one for one in np.argsort(-share, kind="stable")[:TOP_CATEGORIES] if share[one]]
        typical = [one for one in leading if share[one] >= max(NAMING_SHARE, NAMING_LIFT * usual_share[one])]
        category = readable(categories.names[typical[0]]) if typical else ""
        top_ids = graph.ids[nodes[:TOP_ITEMS]]
        name = _name(category, short_labels_of(top_ids, titles))
        if any(name == earlier.name for earlier in profiles):  # As shortened names may be.
            name = f"{name} ({number})"
        profiles.append(
            CommunityProfile(
                community=number,
                name=name,
                items=len(nodes),
                views_share=round(float(views.sum() / graph.views.sum()), 6),
                categories={categories.names[one]: round(float(share[one]), 6) for one in leading},
                top_items=labels_of(top_ids, titles),
            )
        )
    return profiles


def _name(category: str, top_items: list[str]) -> str:
    """The category with the top item, since a category may span communities; or else the top items."""
    if category.endswith(top_items[0]):
        return shortened(category)
    if len(category) > NAME_LETTERS // 2:  # The last level of a hierarchy says most.
        category = re.split(r"(?<=\w\w)[./](?=\w\w)", category)[-1]
    if category:
        category = f"Category {category}" if category.isdecimal() else category
        return f"{shortened(category, NAME_LETTERS // 2)}: {shortened(top_items[0], NAME_LETTERS // 2)}"
    two = ", ".join(top_items[:2])
    return two if len(two) <= NAME_LETTERS else shortened(top_items[0])


def shortened(text: str, letters: int = NAME_LETTERS) -> str:
    return text if len(text) <= letters else text[: letters - 1].rstrip() + "…"
