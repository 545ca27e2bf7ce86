"""In words: why a target has its place or none, and what moved it."""

from itertools import pairwise

from itemgraph.common.words import listed
from itemgraph.evaluation.intervals import ROUNDING
from itemgraph.explanation.results import Account, Cause, Pick
from itemgraph.report.text import counted, number, sentence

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
