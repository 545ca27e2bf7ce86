"""Number the different ids of a log, in a hash table that threads share."""

import threading

import numpy as np
import pyarrow as pa

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.jit import bare_kernel, prefetch
from itemgraph.logs.ids import as_text
from itemgraph.logs.ingest.hashing import hashes_of

# Arrow counts the bytes of a column of text in 31 bits.
MAX_ID_TEXT = 2 * 10**9

_U = np.uint64
# An entry is known by 96 bits of its hashes. A code is the entry plus 1, so that 0 marks a free slot.
_SLOT = np.dtype([("hash", np.uint64), ("check", np.uint32), ("code", np.int32)])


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
