"""The old MovieLens tables of films, `movies.dat` and `u.item`, which have no header."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from itemgraph.logs.formats.files import File
from itemgraph.logs.formats.table import Columns, InputTable
from itemgraph.logs.formats.text import is_utf8
from itemgraph.logs.ids import is_among, trimmed

# u.item has an id, a title, two dates, a link and a flag for "unknown", and then a flag for each of these.
GENRE_FLAGS = dict(
    enumerate(
        (
            *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama"),
            *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller"),
            *("War", "Western"),
        ),
        start=6,
    )
)


def with_its_encoding(file: File) -> File:
    """MovieLens 100K and 1M are Latin-1. Later sets, and others in their layout, are UTF-8."""
    if file.encoding or not re.match(r"movies\.dat|u\.item", file.base_name):
        return file
    return file if is_utf8(b"".join(file.chunks(2**24))) else replace(file, encoding="latin-1")


def lists_genres(table: InputTable) -> bool:
    """Whether its rows are `id::title::genres`."""
    return _has_shape(table, "::", 3)


def flags_genres(table: InputTable) -> bool:
    """Whether it is `u.item`."""
    return _has_shape(table, "|", max(GENRE_FLAGS) + 1)


def flagged_genres(columns: Columns) -> tuple[np.ndarray, pa.Array]:
    """The row and the genre of each flag that is set."""
    flags = np.column_stack([is_among(trimmed(columns[column]), ["1"]) for column in GENRE_FLAGS])
    rows, genres = np.nonzero(flags)
    return rows, pa.array(GENRE_FLAGS.values()).take(genres)


def _has_shape(table: InputTable, separator: str, width: int) -> bool:
    return not table.has_header and getattr(table, "separator", "") == separator and len(table.names) == width
