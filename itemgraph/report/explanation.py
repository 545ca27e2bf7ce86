"""An explanation in plain words: why a target has its place or none, and what its score is from."""

from dataclasses import replace
from itertools import pairwise

from itemgraph.common.options import flag
from itemgraph.common.words import listed
from itemgraph.evaluation.intervals import ROUNDING
from itemgraph.explanation.results import Account, Cause, Explained, Factor, Item, Pick
from itemgraph.graph.titles import readable
from itemgraph.report.document import Bullets, Document, Paragraph, Section
from itemgraph.report.text import counted, number, percent, sentence, shorten, visible
from itemgraph.serving.limits import OPTION_OF

# The options that a reader needs in order to tell which list this is.
_SHAPING = ("available", "block", "pin", "max_age", *OPTION_OF.values())

_FORBIDDEN = {
    Cause.ITSELF: "An item is never listed for itself.",
    Cause.UNAVAILABLE: "--available does not list it, or marks it as out of stock.",
    Cause.BLOCKED: "--block forbids it in every list.",
    Cause.BLOCKED_PAIR: "--block forbids it in this list.",
    Cause.TOO_OLD: "Its last view is older than --max-age allows.",
    Cause.ALREADY_LINKED: "The two are linked already, which --new-links-only forbids.",
}
_TAKEN_OUT = {
    Cause.RULES: "Under the catalogue's rules, others come before it.",
    Cause.DISCOUNT: "--popularity-discount puts less viewed items before it.",
    Cause.CATEGORY_CAP: "The list has as many items of the source's category as --max-same-category allows.",
    Cause.EXPOSURE_CAP: "Under --max-exposure the lists of more viewed items go first, and leave it no room.",
    Cause.PINS: "A pin takes its place.",
    Cause.LIMITS: "The limits on bias give its place to another item.",
}
_STEPS = {
    Cause.ENGINE: "by the engine alone",
    Cause.RULES: "under the catalogue's rules",
    Cause.DISCOUNT: "with --popularity-discount",
    Cause.CATEGORY_CAP: "with --max-same-category",
    Cause.EXPOSURE_CAP: "with --max-exposure",
    Cause.PINS: "with the pins",
    Cause.LIMITS: "within the limits on bias",
}

SLIGHT = 1.1  # A factor that is nearer 1 than this is not worth a mention.
LONGEST_TITLE = 60


def explanation_document(record: Explained) -> Document:
    answer = _whole_list(record) if record.target is None else _one_target(record, record.picks[0])
    if record.is_default:
        answer = replace(answer, title=f"{answer.title}, which is not in the log and gets the default list")
    return Document("Why it is listed, or not", "", [answer, _which_list(record)])


def points_of(section: Section) -> list[Paragraph]:
    return [entry for block in section.blocks if isinstance(block, Bullets) for entry in block.entries]


def plain_text(document: Document) -> str:
    texts = []
    for section in document.sections:
        lines = [section.title, *(f"- {point}" for point in points_of(section))]
        texts.append("\n".join(map(visible, lines)))
    return "\n\n".join(texts)


def _one_target(account: Account, pick: Pick) -> Section:
    verdict = f"is at place {pick.place}" if pick.listed else "is not listed"
    title = f"{name_of(pick.target)} {verdict} for {name_of(account.source)}"
    why = [why_not(account, pick, cause) for cause in pick.causes]
    points = {"Why:": " ".join(why) or why_placed(account, pick)}
    if not {Cause.UNKNOWN, Cause.ITSELF} & set(pick.causes):
        points |= {
            "Score:": _score(account, pick),
            "From:": _sentence(score_from(account, pick)),
            "Price:": charges(account, pick),
            "Moved:": moves(pick),
            "In the log:": _counts(account, pick),
        }
    return Section(title, [Bullets([Paragraph(text, lead) for lead, text in points.items() if text])])


def _whole_list(account: Account) -> Section:
    entries = []
    for pick in account.picks:
        sentences = [
            why_placed(account, pick),
            _sentence(f"score {number(pick.score)}" if pick.score else ""),
            _sentence(clicks(account, pick)) if pick.grounds.out_of is None else "",
            _sentence(score_from(account, pick, most=2)) if pick.score else "",
            moves(pick),
        ]
        entries.append(Paragraph(" ".join(filter(None, sentences)), f"{pick.place}. {name_of(pick.target)}:"))
    if account.length < account.k:
        entries.append(
            Paragraph(
                f"{account.length} of {counted(account.k, 'place')} are filled. "
                "Name a --target to see what keeps it out."
            )
        )
    return Section(f"{counted(account.length, 'pick')} for {name_of(account.source)}", [Bullets(entries)])


def _which_list(record: Explained) -> Section:
    kind = "A full list" if record.is_full else "The engine's plain list"
    given = [flag(name) for name in _SHAPING if record.settings[name] is not None]
    under = f"under {listed(given)}" if given else "with no catalogue rule and no limit on bias"
    points = [f"{kind} of up to {record.k}, by {record.engine}, {under}."]
    if not record.is_full:
        points[0] += " For a list that tune wrote, give the options that it chose."
    if record.scored_by != record.engine:
        points.append(f"The log has too few clicks to fit {record.engine}, so {record.scored_by} stands in.")
    points.append(f"Scores: {record.description}")
    if any(pick.grounds.factors for pick in record.picks):
        points.append("Each factor holds the others fixed, so many views may count against a target.")
    if record.is_default:
        points.append("To name the log's item column, use --item-column.")
    else:
        points.append(f"{name_of(record.source)} has {views_of(record.source)}.")
    return Section("Which list this is", [Bullets([Paragraph(point) for point in points])])


def _score(account: Account, pick: Pick) -> str:
    if not pick.score:
        return ""
    place = standing(account, pick)
    return f"{number(pick.score)}, which is {place}." if place else f"{number(pick.score)}."


def _counts(account: Account, pick: Pick) -> str:
    shared = f" Both are in the category {listed(pick.shared_categories)}." if pick.shared_categories else ""
    return f"{sentence(clicks(account, pick))} It has {views_of(pick.target)}.{shared}"


def _sentence(text: str) -> str:
    return sentence(text) if text else ""


def why_not(account: Account, pick: Pick, cause: Cause) -> str:
    if cause is Cause.UNKNOWN:
        if account.has_log:
            return "It is not in the log. Check its id."
        return "It is not in the graph: it is not in the log, or was only ever viewed alone."
    if cause in (Cause.NO_SCORE, Cause.OUTRANKED) and not pick.target.views:
        return "Nobody has viewed it yet, so nothing speaks for it. --pin would list it."
    if cause is Cause.NO_SCORE:
        no_score = f"{account.scored_by} gives it no score above 0."
        if account.scored_by == "learned":
            no_score = (
                "It is not among the candidates that learned scores: others have stronger links or trend "
                "more."
            )
        has_fill = account.candidates < account.k and account.is_full
        return no_score + (" The places that are left go to items that trend more." if has_fill else "")
    if cause is Cause.TIE:
        return f"Its score ties with that of place {account.k}, and --ties decides against it."
    if cause is Cause.OUTRANKED and pick.ranked and pick.ranked > account.k:
        needed = number(account.last_score)
        return f"Others score more. It comes at place {pick.ranked:,}, and place {account.k} has {needed}."
    if cause is Cause.OUTRANKED:
        return "The source is not in the graph, so the items of its category go first."
    return (_FORBIDDEN | _TAKEN_OUT)[cause]


def why_placed(account: Account, pick: Pick) -> str:
    """What put a target in the list, if that was not its score."""
    if pick.origin == "pin":
        return "It is pinned there."
    if pick.price and pick.price.widens:
        return "It is there for --min-widening, so that one more item is listed somewhere."
    if pick.origin == "category":
        return f"It fills the list, as it trends in the source's category {listed(pick.shared_categories)}."
    if pick.origin == "trending" and not (account.scored_by == "trending" and pick.score):
        return "It fills the list, as it trends on the site."
    return ""


def moves(pick: Pick) -> str:
    """Each step that changed the target's place, or "" if none did."""
    changes = [step for before, step in pairwise(pick.steps) if step.place != before.place]
    if not changes:
        return ""
    sentences = []
    for step in [pick.steps[0], *changes]:
        place = f"at place {step.place}" if step.place else "not listed"
        sentences.append(sentence(f"{_STEPS[step.name]} it is {place}"))
    return " ".join(sentences)


def standing(account: Account, pick: Pick) -> str:
    """Its place by score, among the allowed targets."""
    if not pick.ranked:
        return ""
    ties = f", tied with {counted(pick.tied_with, 'other')}" if pick.tied_with else ""
    return f"place {pick.ranked:,} of {counted(account.candidates, 'candidate')}{ties}"


def charges(account: Account, pick: Pick) -> str:
    """What the limits' prices take from the target's worth or add to it, or "" if nothing."""
    price = pick.price
    if price is None or pick.origin == "pin":
        return ""
    parts = []
    if price.popularity > 0:
        parts.append(
            f"--max-popularity takes {number(price.popularity)}, as it is among the most viewed fifth"
        )
    if price.crowding > ROUNDING:
        parts.append(f"--max-crowding takes {number(price.crowding)}, as other lists show it too")
    if price.confirmation > 0:
        parts.append(f"--max-confirmation takes {number(price.confirmation)}, as it shares a category")
    if price.confirmation < 0:
        parts.append(f"--max-confirmation adds {number(-price.confirmation)}, as it is of another category")
    if not parts:
        return ""
    if not pick.score:
        return f"It has no score, and {'; '.join(parts)}."
    worth = "chance" if account.scored_by == "learned" else "share of the candidates' scores"
    return f"Its {worth} is {number(price.worth)}. {'; '.join(parts)}."


def name_of(item: Item) -> str:
    """An id that is a number is quoted, so that it is not read as a count or a place."""
    if item.title == readable(item.id):
        return item.title
    if item.title:
        return f"{shorten(item.title, LONGEST_TITLE)} ({readable(item.id)})"
    return f'"{item.id}"' if item.id.lstrip("-").isdigit() else item.id


def views_of(item: Item) -> str:
    return counted(item.views, "view") + (f", the last at {item.last_view}" if item.last_view else "")


def clicks(account: Account, pick: Pick) -> str:
    if not pick.forward + pick.backward:
        return "no click between the two"
    if not account.directed:
        return f"{counted(pick.forward, 'click')} between the two"
    return f"{counted(pick.forward, 'click')} to it and {pick.backward:,} back"


def score_from(account: Account, pick: Pick, most: int = 5) -> str:
    """What the score rests on, with up to `most` neighbours, parts or factors; or "" if that is unknown."""
    found = pick.grounds
    if found.factors is not None:
        return _factors(found.factors, most)
    if found.parts:
        return listed([f"{percent(part.share)} from {part.name}" for part in found.parts[:most]])
    if found.shared_neighbours is not None:
        largest = [f"{name_of(one.item)} ({percent(one.share)})" for one in (found.neighbours or [])[:most]]
        shared = counted(found.shared_neighbours, "shared neighbour")
        joint = ", led by" if found.shared_neighbours > len(largest) else ":"
        return f"{shared}{joint} {listed(largest)}" if largest else shared
    if found.shared_users is not None:
        return f"{counted(found.shared_users, 'user')} saw both"
    if found.out_of is not None:
        return (
            f"it got {pick.forward:,} of the {counted(found.out_of, 'click')} from {name_of(account.source)}"
        )
    if found.half_life is not None:
        return f"its recent views, each counting half as much for every {found.half_life} of its age"
    if found.counts == "views":
        return f"its {counted(pick.target.views, 'view')}, whatever the source"
    if found.counts == "neighbours":
        own = counted(pick.target.neighbours, "neighbour")
        return f"its {own}, times the {account.source.neighbours:,} of {name_of(account.source)}"
    return ""


def _factors(factors: list[Factor], most: int) -> str:
    telling = [one for one in factors if max(one.times, 1 / one.times) >= SLIGHT][:most]
    if not telling:
        return "nothing sets it apart from a typical candidate"
    parts = [f"{_times(one.times)} for {one.topic}" for one in telling]
    return f"against a typical candidate, {'; '.join(parts)}"


def _times(factor: float) -> str:
    """
    >>> [_times(factor) for factor in (1234.5, 12.34, 1.234, 0.04321)]
    ['x1,234', 'x12', 'x1.2', 'x0.043']
    """
    return f"x{number(round(factor))}" if factor >= 10 else f"x{factor:.2g}"
