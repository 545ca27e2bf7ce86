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

_IN_A_PATH = re.compile(r"(?<![^/\\])([^/\\=]+)=([^/\\]+)")

_NAME = r"[\w.%-]+"
# A folder's name ends at a slash or a new line, or where an error names an option.
_END = r"/\\\n\ufdd0-\ufdd2"
# In a sentence it also ends at a punctuation mark, but for one as in `Lee, Ann/` or `Dr. Ann Lee/`.
_REST_OF_A_NAME = r"(?: [A-Z][^\s/\\]*){1,3}[/\\]"
_PUNCTUATION = rf"[.,:;](?= )(?!{_REST_OF_A_NAME})"
_IN_A_SENTENCE = re.compile(
    rf"(?<![^/\\ '\"])({_NAME})=((?:(?!{_PUNCTUATION})[^{_END}])+)(?=[/\\])"
    rf"|(?<=[/\\])({_NAME})=([^{_END}\s]*[^{_END}\s.,:;)'\"])"
)


def without_people(text: str) -> str:
    """A message, in whose paths the values that may name a person are hidden.

    >>> without_people("Cannot read who=Ann Lee/day=1/part.csv or logs/email=bob@example.org.")
    'Cannot read who=<hidden>/day=1/part.csv or logs/email=<hidden>.'
    """
    return _IN_A_SENTENCE.sub(_hidden, text)


def path_without_people(path: str) -> str:
    """The same for a path alone, which may be just the folder of a person."""
    return _IN_A_PATH.sub(_hidden, path)


def _hidden(folder: re.Match[str]) -> str:
    name, value = filter(None, folder.groups())
    words = [word for word in words_of(name) if word not in ("id", "name", "code")]
    is_safe = value == "*" or (words and words[-1] in _SAFE_WORDS)
    return folder[0] if is_safe else f"{name}=<hidden>"
