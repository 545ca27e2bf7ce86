"""Numbers and names as a reader sees them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

MISSING = "n/a"
DASH = "\N{EN DASH}"

# Control characters, line separators, direction overrides, and what XML or UTF-8 cannot hold.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: object) -> str:
    r"""Spell out the characters that would break or reorder the text around them.

    >>> print(visible("a\nb"))
    a\nb
    """
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], str(text))


def made_by(version: str) -> str:
    return f"Made by itemgraph {version}."


def shorten(text: str, width: int) -> str:
    """Cut the middle out of a text wider than `width` letters, since paths and URLs differ at their ends.

    >>> shorten("subject.Science.Biology.Birds", 16)
    'subj…ology.Birds'
    """
    if _fitting(text, width) == len(text):
        return text
    start = width // 4
    return f"{text[: _fitting(text, start)]}…{text[len(text) - _fitting(text[::-1], width - start - 1) :]}"


def short_names(names: Sequence[str], width: int) -> list[str]:
    """Fit names to a width by the start of a path's last level, if that still tells them apart.

    >>> short_names(["Art", "subject.Science.Space_Astronomy"], 12)
    ['Art', 'Space_Astro…']
    """

    paths = [re.split(r"(?<=\w\w)(?:[./]| > )(?=\w\w)", name) for name in names]
    one_root = len({path[0] for path in paths}) == 1 < len(names)

    def cut(name: str, last: str) -> str:
        name = last if one_root or _fitting(name, width) < len(name) else name
        return name if _fitting(name, width) == len(name) else f"{name[: _fitting(name, width - 1)]}…"

    short = [cut(name, path[-1]) for name, path in zip(names, paths, strict=True)]
    return short if len(set(short)) == len(names) else [shorten(name, width) for name in names]


def _fitting(text: str, width: int) -> int:
    for position, letter in enumerate(text):
        width -= 2 if unicodedata.east_asian_width(letter) in "WF" else 1
        if width < 0:
            return position
    return len(text)


def number(value: float | None) -> str:
    """A count in full, and any other figure to at least three significant digits.

    >>> [number(value) for value in (104420.0, 1296.74, 14.018, 0.003485, 0.00000012, None)]
    ['104,420', '1,297', '14.02', '0.00348', '1.20e-07', 'n/a']
    """
    if value is None:
        return MISSING
    if value == int(value) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) >= 1 else f"{value:#.3g}"


def percent(share: float) -> str:
    """A share that never rounds to all or nothing.

    >>> [percent(share) for share in (0, 0.0002, 0.048, 0.264, 0.994, 0.9999, 1)]
    ['0%', 'under 0.1%', '4.8%', '26%', '99.4%', 'over 99.9%', '100%']
    """
    share = round(share, 9)
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."


def fine_percent(share: float) -> str:
    """With one decimal, since hit rates often differ by less than a point.

    >>> [fine_percent(share) for share in (0, 0.0002, 0.287)]
    ['0%', 'under 0.1%', '28.7%']
    """
    return f"{share:.1%}" if 0.001 <= share <= 0.999 else percent(share)


def tenths(share: float) -> str:
    """A difference in percentage points, without the sign of a zero.

    >>> tenths(0.268), tenths(-0.0002), tenths(-0.013)
    ('26.8', '0.0', '-1.3')
    """
    return f"{100 * share:z.1f}"


def span(values: Iterable[float], spell: Callable[[float], str] = percent) -> str:
    """From the lowest to the highest.

    >>> span([0.31, 0.2, 0.25]), span([0.311, 0.312])
    ('20% to 31%', '31%')
    """
    lowest, *_, highest = sorted([*values] * 2)
    return spell(lowest) if spell(lowest) == spell(highest) else f"{spell(lowest)} to {spell(highest)}"
