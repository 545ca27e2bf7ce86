"""Several names in one sentence, and the words in one name."""

import re
from collections.abc import Sequence


def listed(words: Sequence[str], joint: str = "and") -> str:
    """All the words, with `joint` before the last.

    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def first_few(names: Sequence[str], most: int = 5) -> str:
    """The first names, and how many more there are.

    >>> first_few(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    first = ", ".join(names[:most])
    return f"{first} and {len(names) - most:,} more" if len(names) > most else first


def words_of(name: str) -> list[str]:
    """The words of a column's name, in lower case.

    >>> words_of("clientIP"), words_of("Last_name")
    (['client', 'ip'], ['last', 'name'])
    """
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
