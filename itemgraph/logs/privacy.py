"""What may name a person, and so must reach no report, list or message."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.hidden_folders import THING_WORDS, TRAIT_WORDS
from itemgraph.common.words import words_of
from itemgraph.logs.ids import as_text, matches

# A column with one of these words in its name is about a person, unless the name ends in a trait that
# many people share, or is the name of a thing.
PERSON_WORDS = (
    *("user", "visitor", "customer", "client", "member", "reader", "person", "account", "subscriber"),
    *("author", "owner", "employee", "buyer", "seller", "student", "patient", "contact", "anonymous"),
    *("session", "cookie", "deviceid", "distinct", "uid", "uuid", "guid", "sid", "token", "fingerprint"),
    *("email", "mail", "phone", "login", "ip", "agent", "forwarded", "addr", "address", "name", "surname"),
)

MAX_SHOWN = 120
PLACEHOLDER = r"\{(email|token)\}"

SESSION_IN_PATH = r"(?i);(?:jsessionid|phpsessid|sessionid|sid)=[^/?#;]*"

_AT = "(?:@|%40|%2540)"
# `logo@2x.png` is an image.
_EMAIL = re.compile(rf"(?<![\w.+%'-])[\w.+%'-]{{1,100}}?{_AT}(?!\d+x\.)(?:[\w-]+\.)+[^\W\d_]{{2,}}")
_WEB_TOKEN = re.compile(r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*")
_TOKEN_VALUE = re.compile(r"(?i)(token=|password=|secret=)[^/?#&;]+")
# Links that are sent to one person hold a key after a segment of such words, and perhaps a short id.
_KEY_WORD = (
    "(?:reset|verify|verification|confirm|confirmation|activate|activation|unsubscribe|invite|invitation"
    "|magic[_-]?link|token|password)s?"
)
_OTHER_WORD = "(?:e?mail|account|user|accept|forgot|new|change|set|signup|registration|link|auth|access)"
_ANY_WORD = f"(?:{_KEY_WORD}|{_OTHER_WORD})"
_AFTER_KEY_WORD = re.compile(
    rf"((?i:/(?:{_OTHER_WORD}[_-]?){{0,2}}{_KEY_WORD}(?:[_-]?{_ANY_WORD}){{0,2}}(?:/{_ANY_WORD}){{0,2}})/"
    r"(?:(?![a-z]+/)[a-zA-Z\d]{1,11}/)?)([^/?#]+)"
)
_KEY = re.compile(
    r"(?i:[0-9a-f]{8}-[0-9a-f-]{27})|(?=[a-zA-Z]{0,40}\d|[a-z]{0,40}[A-Z][a-z]?[A-Z])[a-zA-Z\d]{12}"
)
_SUSPECT = rf"{_AT}|eyJ|(?i:token=|password=|secret=|{_KEY_WORD}[a-z_-]*/)"
# A network address, a UUID or a long hash.
_IDENTIFIER = re.compile(
    r"(?i)(?<![\d.])(\d{1,3}\.){3}\d{1,3}(?![\d.])|[0-9a-f:]*::[0-9a-f:]+|([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{12,}\b"
)
_PERSONAL_VALUE = re.compile(
    r"@|%40"  # An email.
    r"|\d+\.\d+\.\d+\.\d+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F]*:|::"  # A network address.
    r"|\+\d[\d ()-]{6}"  # A telephone number.
    r"|/.*[?#]"  # A URL with more than a page in it.
)


def without_secrets(urls: pa.Array) -> pa.Array:
    """URLs with a placeholder for each email and token. Few have any, and only those are looked at."""
    suspect = matches(urls, _SUSPECT)
    if not suspect.any():
        return urls
    replacements = [masked(url) for url in urls.filter(suspect).to_pylist()]
    return pc.replace_with_mask(urls, pa.array(suspect), pa.array(replacements, urls.type))


def masked(text: str) -> str:
    """Text with a placeholder for each email and token.

    >>> masked("/users/ann%40shop.example/orders"), masked("/reset/9f86d081884c7d65")
    ('/users/{email}/orders', '/reset/{token}')
    >>> masked("/presets/9f86d081884c7d65")
    '/presets/9f86d081884c7d65'
    """
    text = _EMAIL.sub("{email}", text)
    text = _WEB_TOKEN.sub("{token}", text)
    text = _TOKEN_VALUE.sub(r"\1{token}", text)
    return _AFTER_KEY_WORD.sub(_without_keys, text)


def _without_keys(match: re.Match[str]) -> str:
    return match[1] + "{token}" if _KEY.search(match[2]) else match[0]


def quotable(cell: object) -> str:
    """A cell as a message may quote it: no email, token or address, and nothing of a URL's query or anchor.

    >>> quotable("/thanks?to=ann")
    '/thanks?...'
    """
    text = masked(re.sub(SESSION_IN_PATH, "", str(cell)[:1000]))
    text = _IDENTIFIER.sub("{id}", text)
    text = re.sub(r"//[^/?#]*@", "//", text)
    return re.sub(r"(/[^?#\s]*[?#])\S+", r"\1...", text)


def quoted_cell(value: object) -> str:
    """A cell for a message: quoted, short, and without what may name a person.

    >>> quoted_cell("ann@example.org"), quoted_cell("/cart?token=a1b2"), quoted_cell("31.01.2024 25:00")
    ("'{email}'", "'/cart?...'", "'31.01.2024 25:00'")
    """
    text = str(value)
    first_line = re.split(r"[\r\n]", text[: 4 * MAX_SHOWN])[0]
    safe = quotable(first_line)
    is_whole = first_line == text and len(safe) <= MAX_SHOWN
    return repr(safe if is_whole else safe[: MAX_SHOWN - 3] + "...")


def examples(ids: Any) -> str:
    """The first few ids, for a message."""
    return ", ".join(map(quoted_cell, as_text(ids[:3]).to_pylist())) + (" and more" if len(ids) > 3 else "")


def is_personal_column(name: str) -> bool:
    """Whether its values may name people.

    >>> [is_personal_column(name) for name in ("clientIP", "last_name", "user_type", "event_name")]
    [True, True, False, False]
    """
    words = words_of(name)
    if not words or words[-1] in TRAIT_WORDS:
        return False
    if "".join(words).removesuffix("name") in THING_WORDS:
        return False
    # Long words also count inside others, as in `username` and `fullvisitorid`.
    return any(word in words or (len(word) > 3 and word in "".join(words)) for word in PERSON_WORDS)


def is_personal_value(value: str, may_be_an_id: bool = True) -> bool:
    """Whether it looks like an address or, unless it is known to be something else, a person's long id."""
    if may_be_an_id and (_KEY.search(value) or re.search(r"\d{9}", value)):
        return True
    return bool(_PERSONAL_VALUE.search(value))
