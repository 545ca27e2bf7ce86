"""The graph in other programs' forms."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.machine import free_memory
from itemgraph.common.output import AnyPath, new_file
from itemgraph.common.tables import SUFFIXES, check_suffix, write_tables
from itemgraph.graph.base import BaseGraph
from itemgraph.graph.categories import joined
from itemgraph.graph.node_table import node_table
from itemgraph.graph.rows import edge_blocks
from itemgraph.graph.xml_writer import DIALECTS, xml_pieces
from itemgraph.logs.ids import as_arrow, as_text, locate

if TYPE_CHECKING:
    import igraph
    import networkx

FORMATS = (*DIALECTS, *SUFFIXES)
# In a Parquet file's metadata, "directed" or "undirected".
DIRECTION_KEY = "itemgraph.direction"


def edge_tables(graph: BaseGraph, directed: bool) -> Iterator[pa.Table]:
    """`source`, `target` and `weight`, a block at a time."""
    ids = as_arrow(graph.ids)
    metadata = {DIRECTION_KEY: "directed" if directed else "undirected"}
    for source, target, weight in edge_blocks(graph.matrix(directed), directed):
        columns = {"source": ids.take(source), "target": ids.take(target), "weight": weight.astype(np.int64)}
        yield pa.table(columns, metadata=metadata)


def _with_type_column(edges: pa.Table, directed: bool) -> pa.Table:
    """Text has no metadata, so each row says its direction, in the column that Gephi reads."""
    direction = "Directed" if directed else "Undirected"
    return edges.append_column("type", pa.repeat(direction, len(edges)))


def bare_igraph(matrix: sparse.csr_array, directed: bool = False) -> tuple[igraph.Graph, np.ndarray]:
    """The structure alone, and its edges' weights."""
    import igraph

    source, target, weight = map(np.concatenate, zip(*edge_blocks(matrix, directed), strict=True))
    # igraph reads pairs of ints several times faster than it reads an array.
    pairs = zip(source.data, target.data, strict=True)
    return igraph.Graph(matrix.shape[0], pairs, directed), weight


def to_igraph(graph: BaseGraph, directed: bool) -> igraph.Graph:
    result, weight = bare_igraph(graph.matrix(directed), directed)
    result.es["weight"] = weight.tolist()
    for name, column in graph.nodes.rename(columns={"item": "name"}).items():
        result.vs[name] = column.tolist()
    return result


def to_networkx(graph: BaseGraph, directed: bool) -> networkx.Graph:
    import networkx

    result = networkx.DiGraph() if directed else networkx.Graph()
    ids = np.array(graph.ids.tolist(), object)
    for item, views, categories in zip(ids, graph.views.tolist(), graph.categories.by_item(), strict=True):
        # As text, because networkx cannot write a list to a file.
        result.add_node(item, views=views, categories=joined(categories))
    for source, target, weight in edge_blocks(graph.matrix(directed), directed):
        result.add_weighted_edges_from(zip(ids[source], ids[target], weight.tolist(), strict=True))
    return result


def write(graph: BaseGraph, path: AnyPath, directed: bool, items: pd.DataFrame | None = None) -> None:
    """Write the format that the suffix names. In XML, the columns of `items` are the nodes' attributes."""
    suffix = check_suffix(Path(path), FORMATS)
    matrix = graph.matrix(directed)
    if suffix in SUFFIXES and items is not None:
        raise ItemgraphError("An edge list has no place for the items' columns. Write .graphml or .gexf.")
    with new_file(path, graph.inputs) as draft:
        if suffix in SUFFIXES:
            tables = edge_tables(graph, directed)
            if suffix != ".parquet":
                tables = (_with_type_column(table, directed) for table in tables)
            write_tables(tables, draft)
            return
        attributes = _attributes(graph, node_table(graph, 0, free_memory()) if items is None else items)
        with draft.open("wb") as file:
            edges = edge_blocks(matrix, directed)
            file.writelines(xml_pieces(suffix, as_text(graph.ids), attributes, edges, directed))


def _attributes(graph: BaseGraph, items: pd.DataFrame) -> pa.Table:
    """The columns other than `item`, with the rows in the nodes' order."""
    rows = locate(items["item"], graph.ids) if "item" in items else np.array([-1])
    if (rows < 0).any() or items.isna().any(axis=None):
        raise ItemgraphError("`items` must have a row for each `item` of the graph, and no empty cell.")
    if taken := {"name", "label", "id"}.intersection(items):
        raise ItemgraphError(
            f"Rename the column {min(taken)!r}: the file keeps the item's id under that name."
        )
    return pa.table({str(name): as_arrow(items[name]).take(rows) for name in items if name != "item"})
