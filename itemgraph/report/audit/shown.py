"""The report on lists that were really shown: their users, their clicks, and what was read."""

from collections.abc import Iterator, Sequence

from itemgraph.evaluation.results import Audit, ClickRates, RateContrast, Shown, UserGroup
from itemgraph.report.document import Block, Bullets, Cell, Paragraph, Section, Table
from itemgraph.report.text import MISSING, counted, percent

MANY_UNMATCHED = 0.1
LEAST_PUSH = 0.05
FEW_VIEWS = 5
MOST_PLACES = 20

_KINDS = {
    "head": "popular items",
    "tail": "other items",
    "same_category": "items of the page's category",
    "other_category": "items of other categories",
}


def shown_sections(audit: Audit) -> Iterator[Section]:
    for name, shown in (audit.shown or {}).items():
        blocks: list[Block] = [Paragraph(_about(name, shown))]
        if findings := _findings(shown):
            blocks.append(Bullets(findings, boxed=True))
        if shown.users:
            blocks.append(_users_table(name, shown.users))
        if shown.clicks:
            blocks += _click_tables(name, shown, shown.clicks)
        blocks.append(_counts_table(name, shown))
        yield Section(f"What was really shown: {name}", blocks, _gist(shown))


def shown_remarks(audit: Audit) -> Iterator[Paragraph]:
    """For the first screen: what weakens each recommender's figures, and what it does to niche readers."""
    for name, shown in (audit.shown or {}).items():
        remarks = list(_unmatched(shown))
        if shown.users:
            remarks.append(_on_niche_readers(shown.users))
        for remark in remarks:
            yield Paragraph(remark.text, f"{name}: {remark.lead[0].lower()}{remark.lead[1:]}")


def _findings(shown: Shown) -> list[Paragraph]:
    found = list(_unmatched(shown))
    if shown.users:
        seen = f"Users had viewed {percent(shown.users[0].already_seen)} of what they were shown."
        found += [_on_niche_readers(shown.users), Paragraph(seen, "Already seen.")]
    if shown.clicks and shown.clicks.contrasts:
        said = [_contrast_in_words(contrast) for contrast in shown.clicks.contrasts]
        found.append(Paragraph(" ".join(said), f"Clicks, {_fairly(shown)}."))
    return found


def _gist(shown: Shown) -> str:
    gist = counted(shown.counts.showings, "list")
    if shown.counts.users:
        gist += f" for {counted(shown.counts.users, 'user')}"
    if shown.users:
        gist += ", against what they read"
    return gist + (", and the clicks" if shown.clicks else "")


def _about(name: str, shown: Shown) -> str:
    source = "the page that held it" if "page" in shown.columns else "its user's last view"
    places = f"The figures here are of the first {counted(shown.k or 0, 'place')}."
    if shown.k is None:
        places = "The places are not known, so a list counts whole at every k."
    return (
        f"In the other sections, {name} stands beside the engines. Each list is judged against {source}, and "
        f"counts once, however the engines' items are weighed. {places} It is not tested on next clicks, and "
        "its widening, the share of items ever shown, grows with the number of lists."
    )


def _fairly(shown: Shown) -> str:
    return "in lists of equal length" if shown.k is None else "at equal places"


def _unmatched(shown: Shown) -> Iterator[Paragraph]:
    counts = shown.counts
    rows = counts.rows
    shares = {
        "of the rows are incomplete": counts.incomplete_rows / rows,
        "of the users are not in the log": (counts.unknown_users or 0) / (counts.users or 1),
        "of the rows have no page or earlier view in the graph, and are in no share": (
            counts.unknown_sources / rows
        ),
        "of the rows show an item that is not in the graph, and count as unpopular": (
            counts.unknown_targets / rows
        ),
    }
    said = [f"{percent(share)} {words}." for words, share in shares.items() if share > MANY_UNMATCHED]
    if said:
        yield Paragraph(" ".join(said), "Much does not match the log.")


def _on_niche_readers(groups: Sequence[UserGroup]) -> Paragraph:
    everyone, niche, *_ = groups
    lead = "Niche readers are not clearly pushed to the mainstream."
    if niche.gap_low is not None and niche.gap_low > 0 and niche.popularity_gap >= LEAST_PUSH:
        lead = "Niche readers are shown more popular items than they read."
    text = (
        f"Popular items are {percent(niche.popularity_read)} of what they read and "
        f"{percent(niche.popularity_shown)} of what they are shown. For all users it is "
        f"{percent(everyone.popularity_read)} and {percent(everyone.popularity_shown)}."
    )
    if niche.views < FEW_VIEWS:
        text += f" With {niche.views:.1f} views each, many of them may be niche only by chance."
    return Paragraph(text, lead)


def _contrast_in_words(contrast: RateContrast) -> str:
    verdict = "no clear difference"
    if contrast.low > 0:
        verdict = "clearly more"
    elif contrast.high < 0:
        verdict = "clearly less"
    return (
        f"{_KINDS[contrast.kind].capitalize()} are clicked {_rate(contrast.rate)} of the time, against "
        f"{_rate(contrast.versus_rate)} for {_KINDS[contrast.versus]}: {verdict}."
    )


def _rate(share: float) -> str:
    return f"{share:.2%}" if share == 0 or share >= 0.001 else f"{share:.4%}"


def _users_table(name: str, groups: Sequence[UserGroup]) -> Table:
    rows: list[list[str | Cell]] = []
    for group in [*groups[1:], groups[0]]:
        interval = "" if group.gap_low is None else f"{group.gap_low:+.3f} to {group.gap_high:+.3f}"
        rows.append(
            [
                group.group.capitalize(),
                f"{group.users:,}",
                f"{group.views:,.1f}",
                f"{group.popularity_read:.3f}",
                f"{group.popularity_shown:.3f}",
                Cell(f"{group.popularity_gap:+.3f}", interval),
                f"{group.already_seen:.3f}",
                MISSING if group.calibration is None else f"{group.calibration:.3f}",
            ]
        )
    return Table(
        f"The users of {name}",
        [
            "Readers",
            "Users",
            "Views each",
            "Head, read",
            "Head, shown",
            "Gap",
            "Already seen",
            "Calibration",
        ],
        rows,
        note="Means over users. Niche and mainstream readers are the fifths who read the head, the top 20% "
        "of items, least and most. Calibration is the distance between the categories shown and read: 0 if "
        "they are the same mix, and 1 if they have none in common.",
        references=1,
    )


def _click_tables(name: str, shown: Shown, clicks: ClickRates) -> Iterator[Table]:
    rows = [
        [str(one.place), f"{one.impressions:,}", f"{one.clicks:,}", _rate(one.rate)]
        for one in clicks.by_place[:MOST_PLACES]
    ]
    overall = _rate(clicks.clicks / clicks.impressions)
    rows.append(["All", f"{clicks.impressions:,}", f"{clicks.clicks:,}", overall])
    yield Table(f"Clicks on {name}", ["Place", "Shown", "Clicked", "Click rate"], rows, references=1)
    if clicks.contrasts:
        yield _contrasts_table(name, shown, clicks)


def _contrasts_table(name: str, shown: Shown, clicks: ClickRates) -> Table:
    return Table(
        f"Click rates of {name}, {_fairly(shown)}",
        ["Kind", "Its rate", "The others'", "Difference"],
        [_contrast_row(contrast) for contrast in clicks.contrasts],
        note="The recommender chose who saw what, and these clicks help to make an item popular. So a "
        "difference is not what a change would bring.",
    )


def _contrast_row(contrast: RateContrast) -> list[str | Cell]:
    gap = f"{100 * (contrast.rate - contrast.versus_rate):+.2f} points"
    interval = f"{100 * contrast.low:+.2f} to {100 * contrast.high:+.2f}"
    kind = _KINDS[contrast.kind].capitalize()
    return [kind, _rate(contrast.rate), _rate(contrast.versus_rate), Cell(gap, interval)]


def _counts_table(name: str, shown: Shown) -> Table:
    counts = shown.counts
    facts = {
        "Rows, one for each item shown": counts.rows,
        "Incomplete rows, left out": counts.incomplete_rows,
        "Lists": counts.showings,
        "Users": counts.users,
        "Users who are not in the log": counts.unknown_users,
        "Rows with no page or earlier view in the graph": counts.unknown_sources,
        "Rows whose item is not in the graph": counts.unknown_targets,
    }
    columns = ", ".join(f"{role}: {column}" for role, column in shown.columns.items())
    rows = [[fact, f"{count:,}"] for fact, count in facts.items() if count is not None]
    return Table(f"What was read from {name}", ["", "Count"], rows, note=f"Columns: {columns}.")
