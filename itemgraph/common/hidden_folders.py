"""Keep folders such as `user=ann/` out of messages and reports.

Any column may be the one that names users, so a folder's value is shown only if its name is known to be safe.
"""

import re

from itemgraph.common.words import words_of

# A column whose name ends in one of these holds what many people share.
TRAIT_WORDS = (
    *("type", "kind", "category", "segment", "group", "tier", "plan", "role", "status", "level", "class"),
    *("country", "region", "language", "platform", "os", "source", "medium", "count", "age", "gender"),
)
THING_WORDS = ("event", "page", "item", "product", "category", "site", "host", "app", "campaign", "country")
_SAFE_WORDS = (
    *TRAIT_WORDS,
    *THING_WORDS,
    *("year", "month", "week", "day", "hour", "minute", "date", "time", "dt", "ds"),
    *("part", "partition", "shard", "bucket", "batch", "split", "fold", "lang", "locale", "topic", "section"),
    *("run", "version", "model", "experiment", "variant", "arm", "seed", "env", "environment"),
    *("engine", "recommender", "algorithm", "method", "k"),
)

_FOLDER = re.compile(r"(?<![^/\\])([^/\\=]+)=([^/\\]+)")


def path_without_people(path: object) -> str:
    """A path as messages and reports give it.

    >>> path_without_people("logs/who=Ann Lee/day=1/part.csv")
    'logs/who=<hidden>/day=1/part.csv'
    """
    text = str(path)
    return _FOLDER.sub(_hidden, text) if "=" in text else text


def _hidden(folder: re.Match[str]) -> str:
    name, value = folder.groups()
    words = [word for word in words_of(name) if word not in ("id", "name", "code")]
    is_safe = value == "*" or (words and words[-1] in _SAFE_WORDS)
    return folder[0] if is_safe else f"{name}=<hidden>"
