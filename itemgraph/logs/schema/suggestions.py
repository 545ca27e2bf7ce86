"""Which column a role is likely to have, when none has the name that was looked for."""

import difflib
from collections.abc import Collection

from itemgraph.common.hidden_folders import TRAIT_WORDS
from itemgraph.common.words import words_of
from itemgraph.logs.checks import mostly
from itemgraph.logs.formats.table import InputTable
from itemgraph.logs.schema.columns import USUAL, first_rows, key

COLUMNS_EXAMINED = 200
# What gives a role's cells away.
_CELLS = {
    "user": r"^([^@\s]+@[^@\s]+|(?i:[0-9a-f]{8}-[0-9a-f-]{27})|\d+\.\d+\.\d+\.\d+)$",
    "item": r"^(/|https?://)",
    "time": r"^(1\d{9}(\d{3}){0,3}(\.\d+)?$|\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}([T :]|$))",
}
_NO_ID_WORDS = {*TRAIT_WORDS, "agent", "title", "price", "zone"}


def likely_column(table: InputTable, role: str, wanted: str | None, taken: Collection[int]) -> int | None:
    """By a name like the wanted one, else by a usual word in its name, else by its cells."""
    free = [column for column in range(min(len(table.names), COLUMNS_EXAMINED)) if column not in taken]
    names = table.first_row + table.names[len(table.first_row) :] if table.shows_names else table.names
    by_key = {key(names[column]): column for column in reversed(free)}
    usual_keys = frozenset().union(*USUAL[role])
    if wanted and (close := difflib.get_close_matches(key(wanted), by_key, 1, 0.75)):
        return by_key[close[0]]
    for column in free:
        words = set(words_of(names[column]))
        if words & usual_keys and not words & _NO_ID_WORDS:
            return column
    for name, column in reversed(by_key.items()):
        if difflib.get_close_matches(name, usual_keys, 1, 0.85):
            return column
    if role in _CELLS and free:
        names_are_a_row = table.shows_names and not table.has_header
        for column, cells in first_rows(table, free).items():
            if mostly(cells[int(names_are_a_row) :], _CELLS[role]):
                return column
    return None
