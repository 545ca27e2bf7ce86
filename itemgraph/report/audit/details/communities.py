"""The graph's large communities in the audit's report."""

from collections.abc import Sequence

from itemgraph.graph.community_profiles import CommunityProfile
from itemgraph.report.document import Cell, Table
from itemgraph.report.text import percent, short_names, shorten


def communities_table(profiles: Sequence[CommunityProfile], count: int) -> Table:
    """`count` is the number of all communities, of which `profiles` are the most viewed."""
    categories = list(dict.fromkeys(name for profile in profiles for name in profile.categories))
    short = dict(zip(categories, short_names(categories, 32), strict=True))
    rows: list[list[str | Cell]] = []
    for profile in profiles:
        leading = ", ".join(f"{short[name]} ({percent(share)})" for name, share in profile.categories.items())
        rows.append(
            [
                Cell(profile.name, f"community {profile.community}"),
                ", ".join(shorten(item, 40) for item in profile.top_items),
                *([leading] if categories else []),
                f"{profile.items:,}",
                percent(profile.views_share),
            ]
        )
    words = ["Community", "Most viewed items", *(["Leading categories"] if categories else [])]
    note = "Groups of items between which people move more than their traffic explains."
    if categories:
        note += " A category's share is of the community's views."
    if count > len(profiles):
        rest = max(1 - sum(profile.views_share for profile in profiles), 1e-6)
        note += f" The rest of the {count:,} communities have {percent(rest)} of the views."
    note += " The items command gives each item's community."
    return Table("The largest communities", [*words, "Items", "Views"], rows, left=len(words), note=note)
