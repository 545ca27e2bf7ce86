"""In words: what the log shows of a source and a target, and what the engine made of it."""

from itemgraph.common.words import listed
from itemgraph.explanation.results import Account, Factor, Item, Pick
from itemgraph.graph.titles import readable
from itemgraph.report.text import counted, number, percent, shorten

SLIGHT = 1.1  # A factor that is nearer 1 than this is not worth a mention.
LONGEST_TITLE = 60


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
