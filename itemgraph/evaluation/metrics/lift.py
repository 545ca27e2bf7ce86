"""Confirmation against what popularity alone would give, which tells a bubble from a hit parade."""

from typing import Any

from itemgraph.evaluation.intervals import Value, undefined
from itemgraph.evaluation.metrics.declaration import table_metric
from itemgraph.evaluation.metrics.weighed import Weighed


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
