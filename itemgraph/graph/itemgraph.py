"""The weighted item graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True, eq=False, repr=False)
class ItemGraph:
    """Items, linked by how often people went from one straight to the other.

    Nodes are numbered by falling views, then by id in text order, so the numbering depends on nothing but
    the log's content.

    Attributes:
        ids: each node's id, in the type that the user gave.
        views: each node's events, repeats included (int64).
        moves: directed transition counts, with sorted indices and an empty diagonal.
        item_categories: `item` and `category` as text, a row for each category that an item keeps. It may
            hold items that are no nodes.
        log: what was read (`rows`, `events`, `users`, `items`, `transitions`, `repeats`, `skipped`, ...).
        settings: `sources`, and the reading options that differ from their defaults.
    """

    ids: pd.Index
    views: np.ndarray
    moves: sparse.csr_array
    item_categories: pd.DataFrame | None = None
    log: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
