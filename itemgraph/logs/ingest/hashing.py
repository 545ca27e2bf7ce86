"""Hash ids, alike on every machine, and number the different ones. A user is known only by such a hash."""

import threading

import numpy as np
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.jit import bare_kernel, mix, prefetch
from itemgraph.logs.ids import NO_USER, as_text, is_null_marker, plain_spelling, text_buffers, words_of_bytes

_U = np.uint64
_SPACE, _POINT, _ZERO, _NINE, _MINUS, _BRACKET = b" .09-["
_EIGHT_ZEROS = _U(int.from_bytes(8 * b"0"))

# Arrow counts the bytes of a column of text in 31 bits.
MAX_ID_TEXT = 2 * 10**9

# An entry is known by 96 bits of its hashes. A code is the entry plus 1, so that 0 marks a free slot.
_SLOT = np.dtype([("hash", np.uint64), ("check", np.uint32), ("code", np.int32)])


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


class Vocabulary:
    """Numbers the entries, which are items as written, each with its category where rows have one.

    Threads share it. Its order depends on their timing, so nothing that users see may depend on its order.
    """

    def __init__(self, most: int) -> None:
        self.size = 0
        self._most = most
        self._bytes = 0
        self._lock = threading.Lock()
        self._slots = np.zeros(0, _SLOT)
        self._counts = np.zeros(0, np.int64)
        self._items: list[pa.Array] = []
        self._categories: list[pa.Array] = []
        self._users = [np.empty(0, np.uint64)]

    def code(
        self,
        items: pa.Array,
        categories: pa.Array | None,
        counts: np.ndarray | None = None,
        users: np.ndarray | None = None,
    ) -> np.ndarray:
        """Each row's entry. A row counts as one event unless `counts` says otherwise.

        Of the rows' `users`, each entry's first is kept.
        """
        hashes = hashes_of(items)
        if categories is not None:
            hashes += _U(3) * hashes_of(categories)[:, ::-1]
        codes = np.empty(len(items), np.int32)
        new_rows = np.empty(len(items), np.int64)
        with self._lock:
            self._make_room(self.size + len(items))
            new = _look_up(self._slots, self.size, hashes, codes, new_rows, self._counts)
            self.size += new
            if counts is not None:
                self._counts[codes] += counts - 1
            if new:
                self._items.append(items.take(new_rows[:new]))
                self._categories.append(
                    pa.nulls(new) if categories is None else categories.take(new_rows[:new])
                )
                self._users += [] if users is None else [users[new_rows[:new]]]
                self._bytes += self._items[-1].nbytes + self._categories[-1].nbytes
        _check_text_size(self._bytes)
        if self.size > self._most:
            raise ItemgraphError(
                f"The log has more than {self._most:,} different items, "
                f"which is all that {named('memory')} allows. "
                f"Check that {named('item')} and {named('category')} name the right columns."
            )
        return codes

    def first_rows(self, items: pa.Array) -> np.ndarray:
        """Which rows hold an entry that no earlier row has held. For one thread only."""
        known = self.size
        codes = self.code(items, None)
        return codes > np.maximum.accumulate(np.concatenate([[known - 1], codes]))[:-1]

    def entries(self) -> tuple[pa.Array, pa.Array, np.ndarray]:
        """Each entry's item, category and events."""
        return joined(self._items), joined(self._categories), self._counts[: self.size].copy()

    def first_users(self) -> np.ndarray:
        return np.concatenate(self._users)

    def _make_room(self, size: int) -> None:
        """Enter what is known in a larger table, if this one would be over two thirds full."""
        if 3 * size <= 2 * len(self._slots):
            return
        taken = self._slots.compress(self._slots["code"] > 0)
        hashes = np.empty((self.size, 2), np.uint64)
        hashes[taken["code"] - 1, 0] = taken["hash"]
        hashes[taken["code"] - 1, 1] = taken["check"]
        self._slots = np.zeros(1 << (2 * size).bit_length(), _SLOT)
        counts = np.zeros(len(self._slots), np.int64)
        _look_up(self._slots, 0, hashes, np.empty(self.size, np.int32), np.empty(self.size, np.int64), counts)
        counts[: self.size] = self._counts[: self.size]
        self._counts = counts


def joined(pieces: list[pa.Array]) -> pa.Array:
    """One array, of the pieces' own type if they agree on one and else of text."""
    _check_text_size(sum(piece.nbytes for piece in pieces))
    kinds = {piece.type for piece in pieces} - {pa.null()}
    if len(kinds) == 1:
        return pa.concat_arrays([piece.cast(*kinds) for piece in pieces])
    return pa.concat_arrays([pa.array([], pa.string()), *map(as_text, pieces)])


def _check_text_size(size: int) -> None:
    if size > MAX_ID_TEXT:
        raise ItemgraphError(
            f"The ids of the items and categories take more than the limit of {in_units(MAX_ID_TEXT)}. "
            f"Check that {named('item')} and {named('category')} name the right columns, or shorten the ids."
        )


@bare_kernel
def _look_up(
    slots: np.ndarray,
    size: int,
    hashes: np.ndarray,
    codes: np.ndarray,
    new_rows: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Fill `codes`, count them, and list the rows that hold a new entry. Gives the number of those."""
    mask = _U(len(slots) - 1)
    new = 0
    for row in range(len(codes)):
        prefetch(slots, hashes[min(row + 16, len(codes) - 1), 0] & mask)
        hashed = hashes[row, 0]
        check = np.uint32(hashes[row, 1])
        at = hashed & mask
        while (slots[at]["hash"] != hashed or slots[at]["check"] != check) and slots[at]["code"]:
            at = (at + _U(1)) & mask
        slot = slots[at]
        if not slot["code"]:
            new_rows[new] = row
            new += 1
            slot["hash"] = hashed
            slot["check"] = check
            slot["code"] = size + new
        codes[row] = slot["code"] - 1
    for code in codes:
        counts[np.uint32(code)] += 1
    return new
