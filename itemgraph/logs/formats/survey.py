"""One quick pass over a block of text, which counts its lines and spares most blocks any other search."""

from typing import NamedTuple

import numpy as np

from itemgraph.common.jit import bare_kernel
from itemgraph.logs.formats.byte_search import STRIDE, count_places, places_above, places_of
from itemgraph.logs.formats.quotes import TEXT_QUOTE

_LINE_FEED, _QUOTE, _TEXT_QUOTE = f'\n"{TEXT_QUOTE}'.encode()
_LAST_ASCII = 127


class Survey(NamedTuple):
    """`has_quotes` also tells of the character that stands in for one."""

    lines: int
    is_ascii: bool
    has_quotes: bool


def survey(data: bytes | bytearray) -> Survey:
    """Lines are counted by their line feeds or, if there are none, by their carriage returns.

    >>> survey('a,"é"\\r\\nb,c\\r\\n'.encode()), survey(b"a\\rb\\rc\\r").lines
    (Survey(lines=2, is_ascii=False, has_quotes=True), 3)
    """
    line_feeds, beyond_ascii, quotes = _search(np.frombuffer(memoryview(data).toreadonly(), np.uint8))
    return Survey(line_feeds or data.count(b"\r"), not beyond_ascii, bool(quotes))


@bare_kernel
def _search(data: np.ndarray) -> tuple[int, int, int]:
    line_feeds = 0
    beyond_ascii = 0
    quotes = 0
    at = 0
    while at + STRIDE <= len(data):
        line_feeds += count_places(places_of(data, at, _LINE_FEED))
        beyond_ascii |= places_above(data, at, _LAST_ASCII)
        quotes |= places_of(data, at, _QUOTE) | places_of(data, at, _TEXT_QUOTE)
        at += STRIDE
    while at < len(data):
        line_feeds += data[at] == _LINE_FEED
        beyond_ascii |= data[at] > _LAST_ASCII
        quotes |= (data[at] == _QUOTE) | (data[at] == _TEXT_QUOTE)
        at += 1
    return line_feeds, beyond_ascii, quotes
