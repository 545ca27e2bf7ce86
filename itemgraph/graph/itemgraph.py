"""The weighted item graph as users meet it: its data, with saving and export."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from itemgraph.common.output import AnyPath
from itemgraph.graph import export, saving
from itemgraph.graph.base import BaseGraph

if TYPE_CHECKING:
    import igraph
    import networkx


class ItemGraph(BaseGraph):
    """Items, linked by how often people went from one straight to the other.

    Nodes are numbered by falling views, then by id in text order, so the numbering depends on nothing but
    the source's content.

    Attributes:
        ids: each node's id, in the type that the user gave.
        views: each node's events, repeats included (int64).
        moves: directed transition counts, with sorted indices and an empty diagonal.
        item_categories: `item` and `category` as text, a row for each category that an item keeps. It may
            hold items that are no nodes.
        log: what was read (`rows`, `events`, `users`, `items`, `transitions`, `repeats`, `skipped`, ...).
        settings: `sources`, and the reading options that differ from their defaults.
        inputs: the files that the graph came from, which no output may replace.
        directed: False if the source did not say which way people went. Then `moves` equals `weights`.
        threads: how many work out `weights`, when those are first needed.

    The parts are checked. `build_graph` makes them from any matrix or table of edges.
    """

    @property
    def edges(self) -> pd.DataFrame:
        """Each edge once: `source`, `target` and `weight`."""
        return pa.concat_tables(export.edge_tables(self, directed=False)).to_pandas()

    def to_scipy(self, directed: bool = False) -> tuple[sparse.csr_array, pd.DataFrame]:
        """The weight matrix (or the directed counts), and `nodes`, which labels its rows and columns."""
        nodes = self.nodes
        nodes.attrs["directed"] = directed  # Directed counts may happen to be symmetric.
        return self.matrix(directed).astype(np.int64), nodes

    def to_networkx(self, directed: bool = False) -> networkx.Graph:
        """Nodes are the ids, with `views` and `categories` (joined by bars); edges have a `weight`."""
        return export.to_networkx(self, directed)

    def to_igraph(self, directed: bool = False) -> igraph.Graph:
        """Vertices have `name` (the id), `views` and `categories`; edges have a `weight`."""
        return export.to_igraph(self, directed)

    def export(self, path: AnyPath, directed: bool = False, items: pd.DataFrame | None = None) -> None:
        """Write GraphML, GEXF or an edge list (.csv, .tsv, .parquet), as the suffix says.

        In the first two, nodes get the columns of `items`: by default, those of `itemgraph.items`.
        """
        export.write(self, path, directed, items)

    def save(self, folder: AnyPath) -> None:
        """Write a folder that every command and function takes in place of the log."""
        saving.save(self, folder)

    @classmethod
    def load(cls, folder: AnyPath) -> ItemGraph:
        """Open a folder that `save` wrote."""
        return cls(**saving.load(Path(folder).expanduser()))

    def __repr__(self) -> str:
        return f"<ItemGraph of {len(self):,} items and {self.weights.nnz // 2:,} edges>"
