"""An audit in plain sentences.

One share is called higher than another only when their 95% intervals do not overlap.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from itemgraph.report.document import Paragraph
from itemgraph.report.metrics import Data, Score, Scores
from itemgraph.report.text import counted, listed, percent

FEW_ITEMS = 30
MANY_TIES = 0.2
SATURATED = 0.9
WELL_COVERED = 0.9

MORE, UNCLEAR, LESS = 1, 0, -1
CHANCE = Score(1, 1, 1)
FAMILIES = LINK_PREDICTION, FILTERING = "link prediction", "collaborative filtering"


@dataclass(frozen=True)
class Findings:
    """What an audit shows at cut-off `k`, its shortest. `str(paragraph)` is a paragraph's plain text."""

    k: int
    summary: list[Paragraph]
    engines: list[Paragraph]
    cautions: list[Paragraph]


def findings(data: Data) -> Findings:
    scores = Scores(data)
    k = scores.cutoffs[0]
    summary = [_category(scores, k), _head(scores, k), _reach(scores, k), _families(scores, k)]
    engines = [_engine(scores, k, engine, data["graph"]["nodes"]) for engine in scores.engines]
    return Findings(k, [one for one in summary if one], engines, list(_cautions(data, scores, k)))


def _compare(score: Score, other: Score) -> int:
    return score.above(other) - other.above(score)


def _against(scores: Scores, k: int, metric: str, other: Score | None) -> dict[int, dict[str, Score]]:
    """The engines, by how they compare with `other`."""
    groups: dict[int, dict[str, Score]] = {MORE: {}, LESS: {}, UNCLEAR: {}}
    for engine, score in scores.of_engines(k, metric).items() if other else ():
        groups[_compare(score, other or score)][engine] = score
    return {verdict: group for verdict, group in groups.items() if group}


def _who(scores: Scores, group: Mapping[str, Score], verb: str = "") -> str:
    """A sentence's subject and its verb: "Cosine keeps", "Every engine keeps", "9 of the 14 engines keep"."""
    everyone = len(group) == len(scores.engines) > 1
    if everyone:
        subject = "Every engine"
    elif len(group) > 4:
        subject = f"{len(group)} of the {len(scores.engines)} engines"
    else:
        subject = listed([scores.name(engine) for engine in group])
    ending = ("es" if verb.endswith(("sh", "ch")) else "s") if everyone or len(group) == 1 else ""
    return f"{subject} {verb}{ending}"


def _span(group: Mapping[str, Score], spell: Callable[[float], str] = percent) -> str:
    values = [score.value for score in group.values()]
    return " to ".join(dict.fromkeys([spell(min(values)), spell(max(values))]))


def _times(lift: float) -> str:
    return f"{lift:,.0f}" if lift >= 10 else f"{lift:.2f}" if lift < 1.5 else f"{lift:.1f}"


def _category(scores: Scores, k: int) -> Paragraph | None:
    groups = _against(scores, k, "confirmation_lift", CHANCE)
    if not groups:
        return None
    lead = "No engine clearly keeps people in a category beyond what popularity explains."
    if MORE in groups:
        lead = f"{_who(scores, groups[MORE], 'keep')} people in a category beyond what popularity explains."
    said = [f"{_span(scores.of_engines(k, 'confirmation'))} of recommendations stay in the source's category"]
    said[0] += f", {_span(scores.of_engines(k, 'confirmation_lift'), _times)} times the rate by chance."
    if readers := scores.get("readers", k, "confirmation"):
        said.append(f"Readers' own next clicks stay {percent(readers.value)} of the time.")
        tighter = _against(scores, k, "confirmation", readers).get(MORE)
        said.append(f"{_who(scores, tighter, 'stay') if tighter else 'No engine clearly stays'} more often.")
    return Paragraph(" ".join(said), lead)


def _head(scores: Scores, k: int) -> Paragraph | None:
    readers = scores.get("readers", k, "popularity_influence")
    groups = _against(scores, k, "popularity_influence", readers)
    if not readers or not groups:
        return None
    lead = "No engine clearly pushes popular items harder than readers do."
    if MORE in groups:
        lead = f"{_who(scores, groups[MORE], 'push')} popular items harder than readers do."
    said = [f"Readers give {percent(readers.value)} of their next clicks to the most viewed fifth of items."]
    endings = {MORE: "", LESS: ", less than readers", UNCLEAR: ", not clearly more or less than readers"}
    for place, (verdict, group) in enumerate(groups.items()):
        what = "it" if place else "this head"
        said.append(f"{_who(scores, group, 'give')} {what} {_span(group)}{endings[verdict]}.")
    return Paragraph(" ".join(said), lead)


def _reach(scores: Scores, k: int) -> Paragraph | None:
    reach = scores.of_engines(k, "widening")
    if not reach:
        return None
    least, *_, most = [*sorted(reach, key=lambda engine: reach[engine].value)] * 2
    said = []
    if percent(reach[least].value) != percent(reach[most].value):
        said.append(
            f"{scores.name(least)} recommends the fewest different items and {scores.name(most)} the most."
        )
    if random := scores.get("random", k, "widening"):
        said.append(f"Random picks would reach {percent(random.value)}.")
    longest = scores.cutoffs[-1]
    if longest > k and (further := scores.of_engines(longest, "widening")):
        said.append(f"Lists of {longest} reach {_span(further)}.")
    subject = "The engines reach" if len(reach) == len(scores.engines) > 1 else _who(scores, reach, "reach")
    return Paragraph(" ".join(said), f"{subject} {_span(reach)} of the catalogue.")


def _families(scores: Scores, k: int) -> Paragraph | None:
    """One family is ahead only if each of its engines is clear of each of the other's."""
    questions = {
        "popularity_influence": ("pushes popular items harder", "Recommendations to the head"),
        "confirmation": ("stays in a category more often", "Within the category"),
        "widening": ("reaches more of the catalogue", "Catalogue reached"),
    }
    ahead: dict[str, list[str]] = {family: [] for family in FAMILIES}
    figures = []
    for metric, (claim, label) in questions.items():
        engines = scores.of_engines(k, metric).items()
        sides = [{name: one for name, one in engines if scores.families[name] == side} for side in FAMILIES]
        if all(sides):
            verdicts = {_compare(one, other) for one in sides[0].values() for other in sides[1].values()}
            clear = verdicts in ({MORE}, {LESS}) and _span(sides[0]) != _span(sides[1])
            if clear:
                ahead[LINK_PREDICTION if MORE in verdicts else FILTERING].append(claim)
            figures.append(
                f"{label}: {_span(sides[0])} against {_span(sides[1])}{', no clear gap' * (not clear)}."
            )
    if not figures:
        return None
    lead = "; ".join(f"{family} {listed(claims)}" for family, claims in ahead.items() if claims)
    lead = lead or f"{LINK_PREDICTION} and {FILTERING} do not clearly differ"
    return Paragraph(f"Link prediction against {FILTERING}. {' '.join(figures)}", f"{lead.capitalize()}.")


def _engine(scores: Scores, k: int, engine: str, nodes: int) -> Paragraph:
    said = []
    share, lift = scores.get(engine, k, "confirmation"), scores.get(engine, k, "confirmation_lift")
    if share and lift and (expected := scores.get(engine, k, "expected_confirmation")):
        verdict = {
            MORE: f"{_times(lift.value)} times",
            UNCLEAR: "which cannot be told from",
            LESS: "less than",
        }[_compare(lift, CHANCE)]
        said.append(
            f"keeps {percent(share.value)} of its recommendations in the source's category, {verdict} the "
            f"{percent(expected.value)} that popularity explains."
        )
    head, readers = (scores.get(one, k, "popularity_influence") for one in (engine, "readers"))
    if head and readers:
        verdict = {MORE: "more than", UNCLEAR: "which cannot be told from", LESS: "less than"}[
            _compare(head, readers)
        ]
        what = "" if said else " of its recommendations"
        said.append(
            f"sends {percent(head.value)}{what} to the head, {verdict} readers' {percent(readers.value)}."
        )
    if said and (reach := scores.get(engine, k, "widening")):
        said.append(f"reaches {round(reach.value * nodes):,} of {nodes:,} items ({percent(reach.value)}).")
    return Paragraph(" It ".join(said) or "makes no recommendation that can be scored.", scores.name(engine))


def _cautions(data: Data, scores: Scores, k: int) -> Iterator[Paragraph]:
    if (nodes := data["graph"]["nodes"]) < FEW_ITEMS:
        yield Paragraph(
            f"With {counted(nodes, 'linked item')}, the figures describe these items and little else.",
            "The log is very small.",
        )
    if tied := _where(scores, k, "tied_share", lambda share: share >= MANY_TIES):
        popular = data["settings"].get("ties") == "popular"
        yield Paragraph(
            f"The last place is tied in {_each(scores, tied, 'lists')}. "
            + (
                "Ties went to the more popular item, which favours the head; compare with --ties random."
                if popular
                else "Ties were drawn at random, which spreads recommendations; compare with --ties popular."
            ),
            "Ties decide many lists.",
        )
    if not scores.of_engines(k, "confirmation"):
        yield Paragraph(
            "Whether engines keep people in a category is not measured"
            + (
                ": no recommendation has one at both ends."
                if data.get("category_graph")
                else ". Add --categories."
            ),
            "Categories are missing.",
        )
    elif partial := _where(scores, k, "categorised_share", lambda share: share < WELL_COVERED):
        yield Paragraph(
            f"Confirmation rests on {_each(scores, partial, 'recommendations')}; the others lack a category "
            "at one end.",
            "Many items have no category.",
        )
    second = scores.of_engines(k, "second_degree_confirmation")
    if second and all(score.value >= SATURATED for score in second.values()):
        random = scores.get("random", k, "second_degree_confirmation")
        yield Paragraph(
            f"Readers link so many categories that it is {_span(second)} for the engines"
            + (f", and {percent(random.value)} for random picks" if random else "")
            + ". Read the strong second degree instead.",
            "Second-degree confirmation is saturated.",
        )
    if sparse := _where(scores, k, "source_coverage", lambda share: share < WELL_COVERED):
        yield Paragraph(
            f"There is a list for {_each(scores, sparse, 'source items')}, and the shares cover only those.",
            "Some items get no recommendation.",
        )
    if scores.of_engines(k, "popularity_influence") and not scores.of_engines(k, "widening"):
        reason = scores.reason(scores.engines[0], k, "widening") or "only some source items were scored"
        yield Paragraph(
            f"It is unknown here: {reason.rstrip('.')}.", "The catalogue's reach is not measured."
        )


def _where(scores: Scores, k: int, metric: str, holds: Callable[[float], bool]) -> dict[str, Score]:
    return {engine: score for engine, score in scores.of_engines(k, metric).items() if holds(score.value)}


def _each(scores: Scores, group: Mapping[str, Score], things: str) -> str:
    names: Sequence[str] = [scores.name(engine) for engine in group]
    if len(group) == len(scores.engines) > 1:
        names = ["every engine"]
    elif len(group) > 4:
        names = [f"{len(group)} engines"]
    return f"{_span(group)} of the {things} of {listed(names)}"
