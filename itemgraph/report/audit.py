"""The audit's report: its sections, in order."""

from dataclasses import replace

from itemgraph.report import accuracy, charts, drilldown, method
from itemgraph.report.document import Block, Bullets, Document, Paragraph, Section, Table
from itemgraph.report.findings import findings
from itemgraph.report.metrics import Data, Scores
from itemgraph.report.paper import PUBLISHED
from itemgraph.report.tables import depth, health_table, requirements_table, results_table, statistics_table
from itemgraph.report.text import counted, percent

FURTHER = (
    "expected_confirmation",
    "serendipity",
    "intra_list_diversity",
    "gini",
    "linked_share",
    "source_coverage",
    "categorised_share",
    "tied_share",
)


def audit_document(data: Data) -> Document:
    sections = [
        _findings(data),
        _results(data),
        *([accuracy.accuracy_section(data)] if "accuracy" in data else []),
        Section("Popularity", [charts.popularity(data), charts.exposure(data), charts.deciles(data)]),
    ]
    if data["details"]["categories"]:
        sections.append(Section("Categories", [charts.flows(data), *drilldown.category_tables(data)]))
    sections += [
        Section("Items", [drilldown.overexposed(data), drilldown.examples(data)]),
        Section("The log and its graph", [_statistics(data), method.what_was_read(data["log"])]),
        method.definitions(data),
        method.how_to_repeat(data),
    ]
    return Document(method.title("Recommender audit", "of", data), _subtitle(data), sections)


def _subtitle(data: Data) -> str:
    parts = [
        counted(data["log"][f"{noun}s"], noun) for noun in ("event", "user") if f"{noun}s" in data["log"]
    ]
    parts.append(counted(data["graph"]["nodes"], "linked item"))
    if data["category_graph"]:
        parts.append(counted(data["category_graph"]["nodes"], "category", "categories"))
    return " · ".join([*parts, counted(len(data["engines"]), "engine")])


def _findings(data: Data) -> Section:
    found = findings(data)
    blocks: list[Block] = [
        Paragraph(
            f"What would people meet if they followed {depth(found.k)} beside each item? The yardstick is "
            "where the log's own readers went next. Shares are averages over items, "
            + ("each counting as much as its views." if Scores(data).by_traffic else "popular or not.")
        ),
        Bullets(found.summary, boxed=True),
        Section("Engine by engine", [Bullets(found.engines)]),
    ]
    if found.cautions:
        blocks.append(Section("Read with care", [Bullets(found.cautions)]))
    blocks += filter(None, [requirements_table(data), health_table(data)])
    return Section("Findings", blocks)


def _results(data: Data) -> Section:
    scores = Scores(data)
    text = (
        "The tables follow table 2 of Blot et al. Under each share is its 95% interval, which holds the "
        "graph fixed."
    )
    if (edges := data["graph"].get("confirmation")) is not None:
        text += (
            f" Of the graph's own links, {percent(edges)} stay in a category: what they call initial "
            "confirmation, and found to be 25% in their log."
        )
    blocks: list[Block] = [charts.results(data), Paragraph(text)]
    blocks += [*(results_table(data, k) for k in scores.cutoffs), PUBLISHED]
    further = [results_table(data, k, FURTHER) for k in scores.cutoffs]
    return Section(
        "Results", [*blocks, Section("Further measures", [one for one in further if one.header[1:]])]
    )


def _statistics(data: Data) -> Table:
    table = statistics_table(data)
    return replace(table, note=f"After tables 1 and 3 of Blot et al. {table.note}")
