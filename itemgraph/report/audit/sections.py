"""The audit's report: the answer, and then the details, each folded away."""

from collections.abc import Iterator
from dataclasses import replace

from itemgraph.evaluation.results import Accuracy, Audit
from itemgraph.graph.map import GraphMap
from itemgraph.report import method
from itemgraph.report.audit import charts, tables
from itemgraph.report.audit.answer import answer, small_print
from itemgraph.report.audit.answer_chart import answer_chart
from itemgraph.report.audit.journeys_section import journeys_section
from itemgraph.report.audit.paper_results import clear_reach, results_section, weighting
from itemgraph.report.audit.shown import shown_sections
from itemgraph.report.audit.tables import communities_table, overlap_section
from itemgraph.report.document import Block, Bullets, Document, Paragraph, Section
from itemgraph.report.drawing.map_figure import map_chart
from itemgraph.report.method import glossaries, glossary
from itemgraph.report.next_click_charts import freshness_chart, lines_to_draw, over_time_chart
from itemgraph.report.next_clicks import differences_table, how_tested
from itemgraph.report.paper import CITATION
from itemgraph.report.scores import Scores
from itemgraph.report.tables import (
    accuracy_metrics,
    health_table,
    requirements_table,
    results_table,
    statistics_table,
)
from itemgraph.report.text import counted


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
    scores = Scores(audit)
    blocks: list[Block | None] = [
        *said.why,
        answer_chart(audit),
        Bullets(said.points, in_columns=True),
        said.funnels,
        small_print(audit),
        Bullets(said.remarks, boxed=True) if said.remarks else None,
        requirements_table(audit.requirements),
        freshness_chart(scores, audit.accuracy, lines_to_draw(scores)) if audit.accuracy else None,
    ]
    return Section(said.headline, list(filter(None, blocks)))


def _next_clicks(audit: Audit, test: Accuracy) -> Section:
    scores = Scores(audit)
    text = how_tested(test)
    if test.half_life:
        text += f" For Trending, a view loses half its weight in {test.half_life}."
    blocks: list[Block] = [Paragraph(text)]
    if len(test.over_time) > 1:
        blocks.append(over_time_chart(scores, test.over_time, lines_to_draw(scores)))
    for k in reversed(scores.cutoffs):
        same_as_hit_rate = ("precision", "mrr", "ndcg") if k == 1 else ()
        blocks.append(
            results_table(audit, k, [name for name in accuracy_metrics() if name not in same_as_hit_rate])
        )
    if len(scores.ranked()) > 1:
        blocks.append(differences_table(scores, scores.leaders()[0]))
    return Section("Next-click accuracy", blocks, "How the engines were tested, and how they did over time")


def _details(audit: Audit, graph_map: GraphMap | None) -> Iterator[Section]:
    if audit.accuracy and Scores(audit).ranked():
        yield _next_clicks(audit, audit.accuracy)
    if health := health_table(audit):
        yield Section("Your own lists", [health], "What was read from them, and what was dropped")
    yield from shown_sections(audit)
    yield results_section(audit)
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


def _popularity(audit: Audit) -> Section:
    figures: list[Block] = [
        charts.popularity(audit),
        Paragraph(weighting(audit)),
        charts.exposure(audit),
        charts.deciles(audit),
    ]
    return Section("Popularity", figures, "How views and recommendations are spread over the items")


def _categories(audit: Audit) -> Section:
    blocks: list[Block] = [
        Paragraph(weighting(audit)),
        charts.flows(audit),
        *tables.category_tables(audit),
    ]
    return Section("Categories", blocks, "From which category to which the engines lead")


def _items(audit: Audit) -> Section:
    blocks: list[Block] = [tables.overexposed(audit), tables.examples(audit)]
    return Section("Items", blocks, "The most over-exposed items, and example lists")


def _graph(audit: Audit, graph_map: GraphMap | None) -> Section:
    blocks: list[Block] = [map_chart(graph_map)] if graph_map else []
    if audit.communities and (count := audit.graph["communities"]):
        blocks.append(communities_table(audit.communities, count))
    statistics = statistics_table(audit.graph, audit.category_graph)
    blocks.append(replace(statistics, note=f"After tables 1 and 3 of Blot et al. {statistics.note}"))
    blocks.append(method.what_was_read(audit.log))
    return Section("The log and its graph", blocks, "A map of the site, its communities, and what was read")


def definitions(audit: Audit) -> Section:
    weight = "as much as its views" if audit.by_traffic else "the same"
    terms = {
        "The graph.": "Two items are linked when someone viewed one straight after the other, and the link "
        "weighs the number of times. The catalogue is the items with at least one link.",
        "Lists.": "An engine gives each item, the source, its k best other items. A source's weight is "
        "split evenly over its list. In the answer it weighs its views; in the paper's "
        f"tables and figures, each weighs {weight}.",
        "The answer.": "Next clicks found is the hit rate, items shown is effective items, and categories "
        "kept is confirmation, all for the longest lists. The best engines are those that no other clearly "
        "beats.",
        "Readers.": "The next clicks in the log, scored as if they were recommendations, with sources "
        "weighed the same way. Whatever recommender was live at the time shaped them too.",
        "Random.": "What k other items picked at random would score on average.",
        "Intervals.": "Shares have 95% Wilson intervals over source items. They hold the graph fixed, so "
        "they do not say how another period's log would differ. Lift's interval is that of confirmation, "
        "divided by the expected confirmation. Widening and Gini count all the lists, and have none.",
        "Claims.": "Two shares are compared source by source, and two hit rates user by user. One is "
        "called higher only if the difference stands out at 95% after allowing for the number of pairs "
        "compared, so “not clearly” does not mean “equal”. One family is ahead of another on a share "
        "only if all its engines are, under both weightings, and in widening by over "
        f"{100 * clear_reach(audit.nodes):.0f} points.",
    }
    additions = (
        "Next clicks, crowding, readers, lift, the strong second degree and the intervals are additions"
    )
    source = Paragraph(f"The method is that of {CITATION}. {additions}.")
    blocks = [source, glossary(terms), *glossaries(audit).blocks]
    return Section("Definitions", blocks, "Each measure and engine, and when a difference counts")
