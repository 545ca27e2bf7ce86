"""The weighted item graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.output import AnyPath
from itemgraph.graph import export, saving
from itemgraph.graph.categories import Categories
from itemgraph.graph.mirror import mirrored
from itemgraph.logs.ids import as_arrow, locate

if TYPE_CHECKING:
    import igraph
    import networkx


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
        inputs: the files that the graph came from, which no output may replace.
    """

    ids: pd.Index
    views: np.ndarray
    moves: sparse.csr_array
    item_categories: pd.DataFrame | None = None
    log: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()

    @cached_property
    def weights(self) -> sparse.csr_array:
        """The transitions between each two nodes, in either direction."""
        return mirrored(self.moves)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.weights.indptr).astype(np.int64)

    @cached_property
    def categories(self) -> Categories:
        return Categories.of(self.ids, self.item_categories, self.moves)

    @cached_property
    def head(self) -> np.ndarray:
        """How far each node belongs to the most viewed fifth: 1, 0, or a fraction where tied at its edge."""
        size = len(self) / 5
        boundary = self.views[int(size)]
        above, tied = self.views > boundary, self.views == boundary
        return above + tied * (size - above.sum()) / tied.sum()

    @property
    def nodes(self) -> pd.DataFrame:
        """Each node's `item`, `views` and list of `categories`."""
        return pd.DataFrame({"item": self.ids, "views": self.views, "categories": self.categories.by_item()})

    @property
    def edges(self) -> pd.DataFrame:
        """Each edge once: `source`, `target` and `weight`."""
        return export.edge_table(self, directed=False).to_pandas()

    def matrix(self, directed: bool) -> sparse.csr_array:
        return self.moves if directed else self.weights

    def positions(self, items: Any) -> np.ndarray:
        """The node numbers of these ids, all of which must be nodes."""
        items = as_arrow(items if pd.api.types.is_list_like(items) else [items])
        found = locate(self.ids, items) if len(items) else np.empty(0, np.int64)
        if (found < 0).any():
            raise ItemgraphError(
                f"{items[found.argmin()].as_py()!r} is not in the graph: it is not in the log, or was only "
                f"ever viewed alone. Its ids look like {', '.join(map(repr, self.ids[:3].tolist()))}."
            )
        return found

    def to_scipy(self, directed: bool = False) -> tuple[sparse.csr_array, pd.DataFrame]:
        """The weight matrix (or the directed counts), and `nodes`, which labels its rows and columns."""
        return self.matrix(directed).astype(np.int64), self.nodes

    def to_networkx(self, directed: bool = False) -> networkx.Graph:
        """Nodes are the ids, with `views` and `categories`; edges have a `weight`."""
        return export.to_networkx(self, directed)

    def to_igraph(self, directed: bool = False) -> igraph.Graph:
        """Vertices have `name` (the id), `views` and `categories`; edges have a `weight`."""
        return export.to_igraph(self, directed)

    def export(self, path: AnyPath, directed: bool = False) -> None:
        """Write GraphML, GEXF or an edge list (.csv, .tsv, .parquet), as the suffix says."""
        export.write(self, path, directed)

    def save(self, folder: AnyPath) -> None:
        """Write a folder that every command and function takes in place of the log."""
        saving.save(self, folder)

    @classmethod
    def load(cls, folder: AnyPath) -> ItemGraph:
        return cls(**saving.load(Path(folder).expanduser()))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<ItemGraph of {len(self):,} items and {self.weights.nnz // 2:,} edges>"
