"""Each figure of an audit's report, as a matplotlib Figure to show, restyle or save."""

from __future__ import annotations

from typing import TYPE_CHECKING

from itemgraph.common.errors import ItemgraphError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from itemgraph.api.result import AuditResult

__all__ = [
    "answer",
    "communities",
    "deciles",
    "exposure",
    "flows",
    "freshness",
    "journeys",
    "over_time",
    "popularity",
    "results",
]


def answer(result: AuditResult) -> Figure:
    """Next clicks found, beside the items shown and categories kept, as readers meet them."""
    return result.figure("answer")


def freshness(result: AuditResult) -> Figure:
    """The hit rate against the time between rebuilds."""
    if not (result.record.accuracy and result.record.accuracy.freshness):
        raise ItemgraphError("The curve of freshness needs a log whose items turn over, and no given refit.")
    return result.figure("freshness")


def over_time(result: AuditResult) -> Figure:
    """Each engine's hit rate from the start of the test to its end."""
    if not result.record.accuracy:
        raise ItemgraphError("A hit rate over time needs a test of next clicks, and this audit had none.")
    return result.figure("over_time")


def results(result: AuditResult) -> Figure:
    """The main metrics of each engine with their intervals, beside readers and random picks."""
    return result.figure("results")


def popularity(result: AuditResult) -> Figure:
    """Views by rank, and their Pareto curve: figure 1 of Blot et al."""
    return result.figure("popularity")


def exposure(result: AuditResult) -> Figure:
    """How many lists each item is in: figure 2 of Blot et al."""
    return result.figure("exposure")


def deciles(result: AuditResult) -> Figure:
    """The share of recommendations that each tenth of the items gets, from the most viewed."""
    return result.figure("deciles")


def flows(result: AuditResult) -> Figure:
    """From which category to which the readers go, and each engine leads."""
    if not result.record.details.categories:
        raise ItemgraphError("Category flows need categories, and this audit had none.")
    return result.figure("flows")


def journeys(result: AuditResult) -> Figure:
    """Where readers get to in ten steps along each engine's lists, and on their own."""
    if not result.record.journeys:
        raise ItemgraphError("Journeys need every item's list, and this audit took a sample.")
    return result.figure("journeys")


def communities(result: AuditResult) -> Figure:
    """A map of the most viewed items, on which each community is an island."""
    return result.figure("communities")
