"""Pieces of sentences about several engines at once."""

from collections.abc import Callable, Collection, Mapping

from itemgraph.common.words import listed
from itemgraph.report.scores import Scores
from itemgraph.report.text import percent, shorten

MOST_NAMED = 4
NAME_WIDTH = 40


def names(scores: Scores, engines: Collection[str], joint: str = "and") -> str:
    """A few engines by name, and many by their number."""
    if len(engines) == len(scores.engines) > 2:
        return "every engine"
    if len(engines) > MOST_NAMED:
        return f"{len(engines)} of the {len(scores.engines)} engines"
    return listed([shorten(scores.name(engine), NAME_WIDTH) for engine in engines], joint)


def who(scores: Scores, engines: Collection[str], verb: str) -> str:
    """A sentence's start: "Cosine keeps", "9 of the 14 engines keep", "No engine clearly keeps"."""
    singular = verb + ("es" if verb.endswith(("sh", "ch", "o")) else "s")
    if not engines:
        return f"No engine clearly {singular}"
    if len(engines) == len(scores.engines) > 2:
        return f"Every engine {singular}"
    return f"{names(scores, engines)} {singular if len(engines) == 1 else verb}"


def span(values: Mapping[str, float], spell: Callable[[float], str] = percent) -> str:
    """
    >>> span({"a": 0.31, "b": 0.2, "c": 0.25}), span({"a": 0.311, "b": 0.312})
    ('20% to 31%', '31%')
    """
    lowest = spell(min(values.values()))
    highest = spell(max(values.values()))
    return lowest if lowest == highest else f"{lowest} to {highest}"


def fine_percent(share: float) -> str:
    """With one decimal, since hit rates often differ by less than a point.

    >>> [fine_percent(share) for share in (0, 0.0002, 0.287)]
    ['0%', 'under 0.1%', '28.7%']
    """
    return f"{share:.1%}" if 0.001 <= share <= 0.999 else percent(share)


def is_trending(baseline: str) -> bool:
    """The baseline's name has a suffix if an audited engine took the plain one."""
    return baseline.startswith("trending")


def popular_list(baseline: str) -> str:
    return "a list of what is popular now" if is_trending(baseline) else "a list of the most viewed items"
