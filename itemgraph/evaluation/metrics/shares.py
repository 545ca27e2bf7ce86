"""The shares of pairs: confirmation, popularity influence and their kin.

In the formulas, P is the weighted share of the pairs of a source s and a target t, and C(i) is the set of an
item's categories. "Blot et al." is Blot, Rousseaux and Saurel (2017).
"""

from typing import Any

from itemgraph.evaluation.intervals import Value, undefined
from itemgraph.evaluation.metrics.declaration import share, table_metric
from itemgraph.evaluation.metrics.inputs import Pairs, RandomPicks, Tally, Weighed
from itemgraph.graph.categories import ADJACENT, SAME, STRONGLY_ADJACENT

RARE_VIEWS = 2


@share(
    "Confirmation",
    "Confirm.",
    better="lower",
    gist="Share in the same category",
    needs_categories=True,
    compared=True,
    for_random=lambda picks: picks.categorised_share(picks.close(SAME)),
)
def confirmation(pairs: Pairs) -> Tally:
    """The share of recommendations that have a category in common with their source item, among those with a
    category at both ends.

    P(C(s) and C(t) meet | neither is empty). Blot et al.

    >>> from itemgraph.evaluation.example import score
    >>> score("confirmation", a="b c e")
    0.5
    """
    return pairs.categorised_share(pairs.closeness == SAME)


@share(
    "Second degree",
    "2nd\ndegree",
    better="lower",
    needs_categories=True,
    needs_category_graph=True,
    for_random=lambda picks: picks.categorised_share(picks.close(ADJACENT)),
)
def second_degree_confirmation(pairs: Pairs) -> Tally:
    """Confirmation that also counts adjacent categories: those between which any reader has moved. It nears 1
    for every engine as a log grows.

    P(C(s) and C(t) meet or are adjacent | neither is empty). Blot et al.

    >>> from itemgraph.evaluation.example import score
    >>> score("second_degree_confirmation", a="b c d")
    0.667
    """
    return pairs.categorised_share(pairs.closeness >= ADJACENT)


@share(
    "Strong second degree",
    "Strong\n2nd",
    better="lower",
    gist="Same or strongly adjacent",
    needs_categories=True,
    needs_category_graph=True,
    for_random=lambda picks: picks.categorised_share(picks.close(STRONGLY_ADJACENT)),
)
def strong_second_degree_confirmation(pairs: Pairs) -> Tally:
    """Confirmation that also counts strongly adjacent categories: those with over twice the traffic between
    them that their sizes explain.

    P(C(s) and C(t) meet or are strongly adjacent | neither is empty). Our addition to Blot et al.

    >>> from itemgraph.evaluation.example import score
    >>> score("strong_second_degree_confirmation", c="b d")
    0.5
    """
    return pairs.categorised_share(pairs.closeness >= STRONGLY_ADJACENT)


@share(
    "Popularity influence",
    "Popul.\ninfl.",
    better="lower",
    gist="Share in the top 20% by views",
    compared=True,
    for_random=lambda picks: picks.share(picks.sum_of_others(picks.graph.head)),
)
def popularity_influence(pairs: Pairs) -> Tally:
    """The share of recommendations that go to the head, which is the 20% of items with most views. At 0.2,
    popularity plays no part.

    P(t is in the head). Blot et al.

    >>> from itemgraph.evaluation.example import score
    >>> score("popularity_influence", b="a", c="a d")
    0.75
    """
    return pairs.share(pairs.in_head)


@share(
    "Already linked",
    "Linked",
    better=None,
    further=True,
    for_random=lambda picks: picks.share(picks.graph.degrees),
)
def linked_share(pairs: Pairs) -> Tally:
    """The share of recommendations between two items that readers have already visited one after the other.

    P(W[s, t] > 0), where W is the graph's weights. Our own.

    >>> from itemgraph.evaluation.example import score
    >>> score("linked_share", a="b c d e")
    0.25
    """
    return pairs.share(pairs.linked)


@share(
    "Categorised",
    "Categ.",
    better=None,
    further=True,
    needs_categories=True,
    for_random=lambda picks: picks.share(picks.categorised),
)
def categorised_share(pairs: Pairs) -> Tally:
    """The share of recommendations with a category at both ends.

    P(neither C(s) nor C(t) is empty). Our own: it tells how much confirmation leaves out.

    >>> from itemgraph.evaluation.example import score
    >>> score("categorised_share", a="b e")
    0.5
    """
    return pairs.share(pairs.categorised)


@share("Serendipity", "Seren.", better="higher", further=True, needs_categories=True)
def serendipity(pairs: Pairs) -> Tally:
    """The share of recommendations that leave the source's category for an item that readers have already
    linked to it, among those with a category at both ends.

    P(W[s, t] > 0, and C(s) and C(t) do not meet | neither is empty). Our own form of "unexpected, yet
    relevant".

    >>> from itemgraph.evaluation.example import score
    >>> score("serendipity", b="a c d")
    0.333
    """
    return pairs.categorised_share(pairs.linked & (pairs.closeness < SAME))


@share(
    "Novelty",
    better="higher",
    for_random=lambda picks: picks.share(picks.sum_of_others(1 - picks.graph.head)),
)
def novelty(pairs: Pairs) -> Tally:
    """The share of recommendations that go to the long tail, outside the head.

    1 - popularity influence. Blot et al.

    >>> from itemgraph.evaluation.example import score
    >>> score("novelty", b="a", c="a d")
    0.25
    """
    return pairs.share(1 - pairs.in_head)


def _rare_among_random(picks: RandomPicks) -> Tally:
    well_seen = picks.graph.views > RARE_VIEWS
    return picks.share(picks.others - well_seen * picks.sum_of_others(well_seen))


@share("Rarely seen", "Rare", better="lower", further=True, for_random=_rare_among_random)
def rare_share(pairs: Pairs) -> Tally:
    """The share of recommendations from or to an item that was seen only once or twice, and so may rest on a
    single visit.

    P(min(views[s], views[t]) <= 2). A target that is no node counts as rarely seen. Our own.

    >>> from itemgraph.evaluation.example import score
    >>> score("rare_share", a="b d", e="a")
    0.75
    """
    views = pairs.graph.views
    return pairs.share((views[pairs.source] <= RARE_VIEWS) | (pairs.at_target(views) <= RARE_VIEWS))


@table_metric(
    "Expected confirmation",
    "Expected\nconfirm.",
    better=None,
    further=True,
    beside="confirmation",
    weighted=True,
    for_references=True,
)
def expected_confirmation(table: Weighed[Any]) -> Value:
    """The confirmation that the same recommended items would give if they were handed to the same sources at
    random: what popularity and the sizes of the categories explain.

    The sum of P(s) P(t) over the s and t whose categories meet, where P(s) and P(t) are their shares of the
    categorised pairs. Our addition to Blot et al.

    >>> from itemgraph.evaluation.example import score
    >>> score("expected_confirmation", a="b", c="d")
    0.25
    """
    confirmation = table.values["confirmation"]
    if confirmation.value is None:
        return confirmation
    parts = table.weights * table.shuffled.part
    wholes = table.weights * table.shuffled.whole
    return Value(min(1.0, float(parts.sum() / wholes.sum())))


@table_metric(
    "Lift",
    better="lower",
    gist="Confirmation over chance",
    beside="confirmation",
    decimals=2,
    weighted=True,
    for_references=True,
)
def confirmation_lift(table: Weighed[Any]) -> Value:
    """Confirmation over expected confirmation. At 1, recommendations pay no heed to the source's category.
    Its ceiling depends on the categories, so do not compare it across logs.

    Its interval is that of confirmation, divided likewise. Our addition to Blot et al.

    >>> from itemgraph.evaluation.example import score
    >>> score("confirmation_lift", a="b", c="d")
    2.0
    """
    found = table.values["confirmation"]
    expected = table.values["expected_confirmation"].value
    if found.value is None:
        return found
    if not expected:
        return undefined("no source shares a category with any target")
    if found.low is None or found.high is None:
        return Value(found.value / expected)
    return Value(found.value / expected, found.low / expected, found.high / expected)
