"""Hash ids, in the same way on every machine. A user is known only by such a hash."""

import numpy as np
import pyarrow as pa

from itemgraph.common.jit import bare_kernel, mix
from itemgraph.logs.ids import NO_USER, as_text, is_null_marker, plain_spelling, text_buffers, words_of_bytes

_U = np.uint64
_SPACE, _POINT, _ZERO, _NINE, _MINUS, _BRACKET = b" .09-["
_EIGHT_ZEROS = _U(int.from_bytes(8 * b"0"))


def hashes_of(ids: pa.Array) -> np.ndarray:
    """Two 64-bit hashes of each id's text."""
    return _hashed(ids, find_unusual=False)[0]


def user_hashes(users: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Hashes that agree for all spellings of a user, and which rows have a user at all."""
    hashes, unusual = _hashed(users, find_unusual=True)
    present = np.ones(len(users), np.bool_)
    if unusual.any():
        plain = plain_spelling(users.filter(unusual))
        hashes[unusual] = hashes_of(plain)
        present[unusual] = ~is_null_marker(plain, NO_USER)
    return hashes, present


def _hashed(ids: pa.Array, find_unusual: bool) -> tuple[np.ndarray, np.ndarray]:
    """The hashes and, if asked, which ids might be in `NO_USER` or differ from their plain spelling."""
    text = ids if pa.types.is_large_string(ids.type) else as_text(ids)
    text = text.fill_null("") if text.null_count else text
    data, offsets = text_buffers(text)
    if len(data) < 8:
        data = np.concatenate([data, np.zeros(8, np.uint8)])
    data = _read_only(data)
    words = words_of_bytes(data)
    offsets = _read_only(offsets.astype(np.int32, copy=False).view(np.uint32))
    hashes = np.empty((len(text), 2), np.uint64)
    unusual = np.empty(len(text) if find_unusual else 0, np.bool_)
    _hash(data, words, offsets, hashes, unusual)
    return hashes, unusual


def _read_only(array: np.ndarray) -> np.ndarray:
    """Some of Arrow's buffers are so, and numba would compile the kernel for either kind."""
    view = array.view()
    view.flags.writeable = False
    return view


@bare_kernel
def _hash(
    data: np.ndarray, words: np.ndarray, offsets: np.ndarray, hashes: np.ndarray, unusual: np.ndarray
) -> None:
    """Fill `hashes`, and `unusual` unless it is empty. `words[i]` is the 8 bytes of `data` from `i` on."""
    last_word = _U(len(words) - 1)
    for row in range(len(hashes)):
        start = _U(offsets[row])
        end = _U(offsets[row + 1])
        length = end - start
        if length == 0:
            hashes[row, 0] = 0
            hashes[row, 1] = 0
            if len(unusual):
                unusual[row] = True
            continue
        first = length * _U(0x9E3779B97F4A7C15)
        second = ~length * _U(0xD1B54A32D192ED03)
        bits = _U(0)
        at = start
        while end - at > _U(8):
            word = words[at]
            first = mix(first ^ word)
            second = mix(second + word)
            bits |= word
            at += _U(8)
        # The last bytes go at the top of a word, with zeros below them.
        word = words[at] if at <= last_word else words[last_word] >> (_U(8) * (at - last_word))
        word <<= _U(64) - _U(8) * (end - at)
        hashes[row, 0] = mix(first ^ word)
        hashes[row, 1] = mix(second + word)
        if not len(unusual):
            continue

        last = end - _U(1)
        padded = (data[start] <= _SPACE) | (data[last] <= _SPACE)
        beyond_ascii = (bits | word) & _U(0x8080808080808080) != 0
        short_word = (length <= 9) & ((data[last] < _ZERO) | (data[last] > _NINE))
        before_last = data[last - _U(length > 1)]
        whole_float = (data[last] == _ZERO) & ((before_last == _POINT) | (before_last == _ZERO))
        if whole_float:
            while last > start and data[last] == _ZERO:
                last -= _U(1)
            whole_float = data[last] == _POINT
        minus_one = (length == 2) & (data[start] == _MINUS)
        long_marker = (data[start] == _BRACKET) | (length >= 32 and words[start] == _EIGHT_ZEROS)
        unusual[row] = padded | beyond_ascii | short_word | whole_float | minus_one | long_marker
