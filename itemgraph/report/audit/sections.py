"""The audit's report: the answer, and then the details, each folded away."""

from collections.abc import Iterator
from dataclasses import replace

from itemgraph.evaluation.results import Audit
from itemgraph.graph.map import GraphMap
from itemgraph.report import method
from itemgraph.report.audit.answer.chart import answer_chart
from itemgraph.report.audit.answer.choice import choose
from itemgraph.report.audit.answer.wording import answer
from itemgraph.report.audit.details import charts, drilldown
from itemgraph.report.audit.details.communities import communities_table
from itemgraph.report.audit.details.definitions import definitions
from itemgraph.report.audit.details.journeys import journeys_section
from itemgraph.report.audit.details.next_clicks import next_clicks_section
from itemgraph.report.audit.details.overlap import overlap_section
from itemgraph.report.audit.details.shown import shown_sections
from itemgraph.report.audit.findings.cautions import cautions
from itemgraph.report.audit.findings.questions import engine_by_engine, findings
from itemgraph.report.document import Block, Bullets, Document, Paragraph, Section
from itemgraph.report.drawing.map_figure import map_chart
from itemgraph.report.paper import PUBLISHED
from itemgraph.report.scores import Scores
from itemgraph.report.tables import (
    as_seen_table,
    depth,
    health_table,
    requirements_table,
    results_table,
    statistics_table,
    table_metrics,
)
from itemgraph.report.text import counted, percent


def audit_document(audit: Audit, graph_map: GraphMap | None) -> Document:
    title = method.title("Recommender audit", "of", audit.settings)
    return Document(title, _subtitle(audit), [_answer(audit), *_details(audit, graph_map)])


def _subtitle(audit: Audit) -> str:
    counts = {"event": audit.log.get("events"), "user": audit.log.get("users")}
    parts = [counted(count, noun) for noun, count in counts.items() if count is not None]
    parts.append(counted(audit.nodes, "linked item"))
    if audit.category_graph:
        parts.append(counted(audit.categories, "category", "categories"))
    return " · ".join([*parts, counted(len(audit.engines), "engine")])


def _answer(audit: Audit) -> Section:
    said = answer(audit)
    blocks: list[Block] = [said.why]
    if chart := answer_chart(audit):
        blocks.append(chart)
    blocks += [Bullets(said.measures, in_columns=True), said.terms]
    if said.remarks:
        blocks.append(Bullets(said.remarks, boxed=True))
    if requirements := requirements_table(audit.requirements):
        blocks.append(requirements)
    return Section(said.headline, blocks)


def _details(audit: Audit, graph_map: GraphMap | None) -> Iterator[Section]:
    yield _findings(audit)
    if audit.accuracy and (choice := choose(audit)):
        yield next_clicks_section(audit, audit.accuracy, choice)
    if health := health_table(audit):
        yield Section("Your own lists", [health], "What was read from them, and what was dropped")
    yield from shown_sections(audit)
    yield _results(audit)
    if audit.overlaps:
        yield overlap_section(audit)
    yield _popularity(audit)
    if audit.details.categories:
        yield _categories(audit)
    if audit.journeys:
        yield journeys_section(audit)
    yield _items(audit)
    yield _graph(audit, graph_map)
    yield definitions(audit)
    yield replace(method.how_to_repeat(audit), gist="The command and its settings")


def _findings(audit: Audit) -> Section:
    k = Scores(audit).cutoffs[0]
    blocks: list[Block] = [
        Paragraph(
            f"What would people meet if they followed {depth(k)} on each page, the source? The "
            "yardstick is where the log's own readers went next. Each page counts as often as it is viewed."
        ),
        Bullets(findings(audit), boxed=True),
        Section("Engine by engine", [Bullets(engine_by_engine(audit))]),
    ]
    if with_care := cautions(audit):
        blocks.append(Section("Read with care", [Bullets(with_care)]))
    return Section("Findings", blocks, "Do the engines trap readers, or only push what is popular?")


def _results(audit: Audit) -> Section:
    cutoffs = Scores(audit).cutoffs
    text = (
        f"The tables follow table 2 of Blot et al. {_weighting(audit)} Under each share is its 95% "
        "interval, which holds the graph fixed."
    )
    if (edges := audit.graph.get("confirmation")) is not None:
        text += (
            f" Of the graph's own links, {percent(edges)} stay in a category: what they call initial "
            "confirmation, and found to be 25% in their log."
        )
    blocks: list[Block] = [Paragraph(text), charts.results(audit)]
    blocks += [results_table(audit, k) for k in cutoffs]
    blocks.append(PUBLISHED)
    if not audit.by_traffic:
        about = Paragraph(
            "The same shares, with each page counted as often as it is viewed. The findings use these."
        )
        blocks.append(Section("As readers meet them", [about, *(as_seen_table(audit, k) for k in cutoffs)]))
    further = [results_table(audit, k, table_metrics(further=True)) for k in cutoffs]
    blocks.append(Section("Further measures", [table for table in further if table.header[1:]]))
    return Section("Results", blocks, "Every measure with its interval, beside the published ones")


def _weighting(audit: Audit) -> str:
    if audit.by_traffic:
        return "Each source item counts as often as it is viewed, as --weight traffic asks."
    return (
        "Each source item counts the same here, as in the paper, so shares differ from those of the answer."
    )


def _popularity(audit: Audit) -> Section:
    figures: list[Block] = [
        charts.popularity(audit),
        Paragraph(_weighting(audit)),
        charts.exposure(audit),
        charts.deciles(audit),
    ]
    return Section("Popularity", figures, "How views and recommendations are spread over the items")


def _categories(audit: Audit) -> Section:
    blocks: list[Block] = [
        Paragraph(_weighting(audit)),
        charts.flows(audit),
        *drilldown.category_tables(audit),
    ]
    return Section("Categories", blocks, "From which category to which the engines lead")


def _items(audit: Audit) -> Section:
    blocks: list[Block] = [drilldown.overexposed(audit), drilldown.examples(audit)]
    return Section("Items", blocks, "The most over-exposed items, and example lists")


def _graph(audit: Audit, graph_map: GraphMap | None) -> Section:
    blocks: list[Block] = [map_chart(graph_map)] if graph_map else []
    if audit.communities and (count := audit.graph["communities"]):
        blocks.append(communities_table(audit.communities, count))
    statistics = statistics_table(audit.graph, audit.category_graph)
    blocks.append(replace(statistics, note=f"After tables 1 and 3 of Blot et al. {statistics.note}"))
    blocks.append(method.what_was_read(audit.log))
    return Section("The log and its graph", blocks, "A map of the site, its communities, and what was read")
