"""The comparison's report: its sections, in order."""

from dataclasses import replace

from itemgraph.comparison.measuring import SPLITS
from itemgraph.comparison.results import Comparison
from itemgraph.evaluation.evaluator import READERS
from itemgraph.report import method
from itemgraph.report.comparison import charts, tables
from itemgraph.report.comparison.findings import cautions, findings
from itemgraph.report.comparison.lookup import ALL_METRICS, Lookup
from itemgraph.report.document import Block, Bullets, Document, Paragraph, Section
from itemgraph.report.tables import requirements_table
from itemgraph.report.text import counted, sentence, shorten

_KINDS = {
    "by": "by {by}",
    "every": "every {every}",
    "at": "before and after {at}",
    "against": "against a second log",
}


def comparison_document(record: Comparison) -> Document:
    lookup = Lookup(record)
    sections = [_findings(record)]
    if lookup.differences:
        sections += [_readers(lookup), _engines(lookup), _movers(record), _all_differences(lookup)]
    logs = [method.what_was_read(log) for log in (record.log, record.second_log) if log]
    sections += [
        Section(
            "The groups and the log",
            [tables.groups_table(record), *logs],
            gist="Their sizes, and what was read.",
        ),
        _definitions(lookup),
        replace(method.how_to_repeat(record), gist="The command and its settings."),
    ]
    kind = shorten(_KINDS[record.kind].format_map(record.settings), 80)
    subtitle = f"{kind} · {counted(len(record.groups), 'group')} · {counted(len(record.engines), 'engine')}"
    return Document(method.title("Comparison", "in", record.settings), subtitle, sections)


def _findings(record: Comparison) -> Section:
    blocks: list[Block] = [
        Paragraph(
            "What clearly differs, once the groups are of equal size? Shares are as readers meet them: each "
            "item counts as much as its views. In brackets are 95% intervals."
        ),
        Bullets(findings(record), boxed=True),
        Section("Read with care", [Bullets(cautions(record))]),
    ]
    if table := requirements_table(record.requirements):
        blocks.append(table)
    return Section("Findings", blocks)


def _readers(lookup: Lookup) -> Section:
    text = (
        "What people did themselves. Popularity influence and confirmation score their next clicks. Each "
        f"reader's categories and homogenisation go by {lookup.record.views_per_reader} successive views."
    )
    return Section("Readers", [Paragraph(text), charts.readers_chart(lookup)])


def _engines(lookup: Lookup) -> Section:
    text = "What each engine would recommend, had it learnt from that group alone."
    return Section("Engines", [Paragraph(text), charts.engines_chart(lookup)])


def _all_differences(lookup: Lookup) -> Section:
    if len(lookup.pairs) == 1:
        blocks = [tables.pair_table(lookup, lookup.pairs[0])]
    else:
        blocks = [tables.readers_table(lookup.record)]
        for metric in lookup.metrics_of(list(lookup.record.engines)):
            blocks += [tables.engines_table(lookup, metric, k) for k in lookup.cutoffs]
    return Section("All differences", blocks, gist="Every figure with its interval, clear or not.")


def _movers(record: Comparison) -> Section:
    text = (
        "The largest gains and losses in the share of all views. They are picked for being the largest and "
        "are not tested, so some would show between any two groups."
    )
    moved = [table for movers in record.movers for table in tables.movers_tables(movers)]
    return Section("What moved most", [Paragraph(text), *moved], gist="Categories and items, by views.")


def _definitions(lookup: Lookup) -> Section:
    terms = {
        "Equal size.": "The larger of two groups is thinned by whole users to the other's transitions, and "
        "in a series every period to the smallest's. Periods are equally long. Each group has its own "
        "graph, its own head of most viewed items, and its own lists.",
        "Intervals.": f"Each group's users are split in two at random {SPLITS} times, and everything is "
        "measured afresh on each half. How far the halves differ gives the interval. It says how other "
        "users might have differed, and not how other days or items might.",
        "Clear.": "A difference is clear after Holm's correction over all differences and trends of this "
        "run. So where nothing differs, about one run in twenty at most calls anything clear, and an "
        "interval may exclude 0 without being clear.",
    }
    if lookup.trends:
        terms["Trend."] = (
            "How far a least-squares line rises from the first period to the last. Its interval also allows "
            "for the periods' scatter about the line."
        )
    engines = lookup.record.engines
    metrics = [ALL_METRICS[metric] for metric in lookup.metrics_of([READERS, *engines])]
    terms |= {f"{metric.label}.": metric.meaning for metric in metrics}
    terms |= {f"{lookup.engine_name(name)}.": sentence(about.description) for name, about in engines.items()}
    return Section("Definitions", [method.glossary(terms)], gist="The method, the metrics and the engines.")
