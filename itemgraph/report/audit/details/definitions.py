"""The words of an audit's report, and what it takes for it to claim a difference."""

from itemgraph.evaluation.results import Audit
from itemgraph.report.audit.verdicts import Verdicts
from itemgraph.report.document import Paragraph, Section
from itemgraph.report.method import glossaries, glossary
from itemgraph.report.paper import CITATION


def definitions(audit: Audit) -> Section:
    weight = "as much as its views" if audit.by_traffic else "the same"
    terms = {
        "The graph.": "Two items are linked when someone viewed one straight after the other, and the link "
        "weighs the number of times. The catalogue is the items with at least one link.",
        "Lists.": "An engine gives each item, the source, its k best other items. A source's weight is "
        "split evenly over its list. In the answer and the findings it weighs its views; in the paper's "
        f"tables and figures, each weighs {weight}.",
        "The answer.": "Next clicks found is the hit rate, popular items pushed is popularity influence, "
        "and categories kept is confirmation, all for the longest lists. The engine that does best is "
        "the one with the highest hit rate, provided that it clearly beats a list of popular items.",
        "Readers.": "The next clicks in the log, scored as if they were recommendations, with sources "
        "weighed the same way. Whatever recommender was live at the time shaped them too.",
        "Random.": "What k other items picked at random would score on average.",
        "Intervals.": "Shares have 95% Wilson intervals over source items. They hold the graph fixed, so "
        "they do not say how another period's log would differ. Lift's interval is that of confirmation, "
        "divided by the expected confirmation. Widening and Gini count all the lists, and have none.",
        "Claims.": "Two shares are compared source by source, and two hit rates user by user. One is "
        "called higher only if the difference stands out at 95% after allowing for the number of pairs "
        "compared, so “not clearly” does not mean “equal”. “Beyond what popularity explains” compares an "
        "engine with its own recommendations, shuffled. One family is ahead of another on a share only if "
        f"all its engines are, and in widening by over {100 * Verdicts(audit).clear_reach:.0f} points.",
    }
    additions = "Next clicks, readers, lift, the strong second degree and the intervals are additions"
    source = Paragraph(f"The method is that of {CITATION}. {additions}.")
    blocks = [source, glossary(terms), *glossaries(audit).blocks]
    return Section("Definitions", blocks, "Each measure and engine, and when a difference counts")
