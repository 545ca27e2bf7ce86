"""An explanation as a document: one target in full, or each place of a list briefly."""

from dataclasses import replace

from itemgraph.common.words import listed
from itemgraph.explanation.results import Account, Cause, Explained, Pick
from itemgraph.report.document import Bullets, Document, Paragraph, Section
from itemgraph.report.explanation import grounds, verdicts
from itemgraph.report.explanation.grounds import name_of
from itemgraph.report.text import counted, number, sentence, visible
from itemgraph.serving.limits import OPTION_OF

# The options that a reader needs in order to tell which list this is.
_SHAPING = ("available", "block", "pin", "max_age", *OPTION_OF.values())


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
    why = [verdicts.why_not(account, pick, cause) for cause in pick.causes]
    points = {"Why:": " ".join(why) or verdicts.why_placed(account, pick)}
    if not {Cause.UNKNOWN, Cause.ITSELF} & set(pick.causes):
        points |= {
            "Score:": _score(account, pick),
            "From:": _sentence(grounds.score_from(account, pick)),
            "Price:": verdicts.charges(account, pick),
            "Moved:": verdicts.moves(pick),
            "In the log:": _counts(account, pick),
        }
    return Section(title, [Bullets([Paragraph(text, lead) for lead, text in points.items() if text])])


def _whole_list(account: Account) -> Section:
    entries = []
    for pick in account.picks:
        sentences = [
            verdicts.why_placed(account, pick),
            _sentence(f"score {number(pick.score)}" if pick.score else ""),
            _sentence(grounds.clicks(account, pick)) if pick.grounds.out_of is None else "",
            _sentence(grounds.score_from(account, pick, most=2)) if pick.score else "",
            verdicts.moves(pick),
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
    given = [f"--{name.replace('_', '-')}" for name in _SHAPING if record.settings[name] is not None]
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
        points.append(f"{name_of(record.source)} has {grounds.views_of(record.source)}.")
    return Section("Which list this is", [Bullets([Paragraph(point) for point in points])])


def _score(account: Account, pick: Pick) -> str:
    if not pick.score:
        return ""
    standing = verdicts.standing(account, pick)
    return f"{number(pick.score)}, which is {standing}." if standing else f"{number(pick.score)}."


def _counts(account: Account, pick: Pick) -> str:
    shared = f" Both are in the category {listed(pick.shared_categories)}." if pick.shared_categories else ""
    return f"{sentence(grounds.clicks(account, pick))} It has {grounds.views_of(pick.target)}.{shared}"


def _sentence(text: str) -> str:
    return sentence(text) if text else ""
