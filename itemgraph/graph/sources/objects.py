"""Read networkx and igraph graphs, scipy matrices, and GraphML and GEXF files as counted pairs."""

import io
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.progress import stage
from itemgraph.graph.base import as_counts, checked_ids, is_symmetric
from itemgraph.graph.categories import parted
from itemgraph.graph.sources.counted_pairs import CountedPairs, GivenViews
from itemgraph.graph.sources.edge_lists import ROLES
from itemgraph.graph.xml_writer import as_token
from itemgraph.logs.formats.files import File
from itemgraph.logs.ids import as_arrow, as_text
from itemgraph.logs.schema.columns import key
from itemgraph.logs.side_tables.categories import CategoryRows

# Each attribute's value at every node, or at every edge.
Attributes = Mapping[str, Sequence[Any]]

# networkx holds the whole document and then the graph, which take this many times the text's size.
MEMORY_PER_BYTE = 25

_NAME = re.compile(r"(?i)\.(graphml|gexf)(\.(gz|bz2|xz|zst|zstd|zip))?$")


def is_graph_object(source: Any) -> bool:
    return _is_from(source, "networkx") or _is_from(source, "igraph") or _is_matrix(source)


def pairs_of_object(source: Any) -> CountedPairs:
    if _is_from(source, "networkx"):
        return pairs_of_networkx(source, list(source), "networkx")
    if _is_from(source, "igraph"):
        return _pairs_of_igraph(source)
    return _pairs_of_matrix(*source) if isinstance(source, tuple) else _pairs_of_matrix(source)


def pairs_of_networkx(graph: Any, ids: Sequence[Any], layout: str) -> CountedPairs:
    """`ids` name the nodes, in their order."""
    number = {node: position for position, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = [(number[source], number[target]) for source, target, _ in edges]
    node_attributes = _by_attribute([data for _, data in graph.nodes(data=True)])
    weights = _weights(_by_attribute([data for _, _, data in edges]), len(edges))
    return _pairs(layout, ids, node_attributes, _matrix(ends, weights, len(ids)), graph.is_directed())


def _pairs_of_igraph(graph: Any) -> CountedPairs:
    node_attributes = {name: graph.vs[name] for name in graph.vs.attributes()}
    ids = node_attributes.get("name", range(graph.vcount()))
    weights = _weights({name: graph.es[name] for name in graph.es.attributes()}, graph.ecount())
    counts = _matrix(graph.get_edgelist(), weights, graph.vcount())
    return _pairs("igraph", ids, node_attributes, counts, graph.is_directed())


def _pairs_of_matrix(matrix: Any, nodes: Any = None) -> CountedPairs:
    """`nodes` is the frame that `to_scipy` gives, or the ids alone. Without it, rows go by number."""
    size = matrix.shape[0]
    if matrix.shape != (size, size):
        raise ItemgraphError(f"A graph's matrix is square, and this one has the shape {matrix.shape}.")
    if not isinstance(nodes, pd.DataFrame):
        nodes = pd.DataFrame({"item": range(size) if nodes is None else list(nodes)})
    if len(nodes) != size or "item" not in nodes:
        raise ItemgraphError(f"Give the matrix with its {size:,} ids, or a frame that has them as `item`.")
    entries = sparse.coo_array(matrix)
    weights = as_counts(entries.data, "Weights").astype(np.int64)
    counts = sparse.csr_array((weights, entries.coords), entries.shape)
    counts.eliminate_zeros()
    symmetric = is_symmetric(counts)
    directed = nodes.attrs.get("directed", False) or not symmetric
    attributes = {str(name): column.tolist() for name, column in nodes.items()}
    return _pairs("scipy", nodes["item"], attributes, counts, directed)


def _is_from(source: Any, library: str) -> bool:
    """Whether this is the library's `Graph`. Nobody can hold one without having imported the library."""
    return isinstance(source, getattr(sys.modules.get(library), "Graph", ()))


def _is_matrix(source: Any) -> bool:
    return sparse.issparse(source[0] if isinstance(source, tuple) and len(source) == 2 else source)


def _by_attribute(records: Sequence[Mapping[Any, Any]]) -> Attributes:
    names = dict.fromkeys(name for record in records for name in record)
    return {str(name): [record.get(name) for record in records] for name in names}


def _attribute(attributes: Attributes, own_name: str, other_names: frozenset[str]) -> Sequence[Any] | None:
    """The attribute of its own name, else the first with one of the others."""
    by_key = {key(name): values for name, values in attributes.items()}
    return next((by_key[name] for name in [own_name, *sorted(other_names)] if name in by_key), None)


def _weights(attributes: Attributes, edges: int) -> np.ndarray:
    """An edge without a weight counts once."""
    weights = _attribute(attributes, "weight", ROLES["count"][0]) or [None] * edges
    return as_counts([1 if weight is None else weight for weight in weights], "Weights").astype(np.int64)


def _matrix(ends: Sequence[tuple[int, int]], weights: np.ndarray, nodes: int) -> sparse.csr_array:
    source, target = np.array(ends, np.int32).reshape(-1, 2).T
    counts = sparse.csr_array((weights, (source, target)), (nodes, nodes))
    counts.eliminate_zeros()
    return counts


def _pairs(
    layout: str, ids: Any, nodes: Attributes, counts: sparse.csr_array, directed: bool
) -> CountedPairs:
    if not counts.nnz:
        raise ItemgraphError("The graph has no edges.")
    checked_ids(pd.Index(list(ids), tupleize_cols=False))
    entries = as_arrow(ids)
    if pa.types.is_nested(entries.type):
        entries = pa.array(map(str, ids), pa.string())
    description = {"layout": layout, "files": [], "columns": {}, "notes": []}
    pairs = CountedPairs(entries, counts, counts.nnz, directed, description)
    if views := _attribute(nodes, "views", frozenset(["pageviews"])):
        pairs.views = GivenViews(entries, as_counts([0 if pd.isna(one) else one for one in views], "Views"))
    if categories := _attribute(nodes, "categories", frozenset(["category"])):
        pairs.category_rows = _category_rows(as_text(entries), [_names(cell) for cell in categories])
    return pairs


def _names(cell: Any) -> list[str]:
    """A node's categories, from a list, from text with bars, or from one value."""
    if isinstance(cell, str):
        return parted(cell)
    values = cell if pd.api.types.is_list_like(cell) else [cell]
    return [str(value) for value in values if not pd.isna(value)]


def _category_rows(items: pa.Array, categories: list[list[str]]) -> CategoryRows | None:
    names = pa.array([name for own in categories for name in own], pa.string())
    rows = np.repeat(np.arange(len(items)), [len(own) for own in categories])
    return CategoryRows(items.take(rows), names, np.ones(len(names))) if len(names) else None


def xml_format(name: str) -> str:
    """The format that a file's name ends in, if it is one of the two."""
    found = _NAME.search(name)
    return found[1].lower() if found else ""


def pairs_of_xml(file: File, layout: str, memory: int) -> CountedPairs:
    import networkx

    text = io.BytesIO()
    with stage("Reading the graph", file.size, "bytes") as advance:
        for chunk in file.unpacked(2**22, advance):
            text.write(chunk)
            if MEMORY_PER_BYTE * text.tell() > memory:
                raise ItemgraphError(
                    f"{file.name} holds more than {in_units(memory / MEMORY_PER_BYTE)} of XML, which is all "
                    f"that {named('memory')} allows. Raise it, or give the graph as an edge list."
                )
        try:
            graph = _graphml(text.getvalue()) if layout == "graphml" else _gexf(text.getvalue())
        except (
            networkx.NetworkXError,
            SyntaxError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            raise ItemgraphError(f"{file.name} cannot be read as {layout}: {error}") from None
    _apply_defaults(graph)
    pairs = pairs_of_networkx(graph, _ids(graph), layout)
    pairs.description["files"] = [file.name]
    pairs.files = [file]
    return pairs


def _gexf(text: bytes) -> Any:
    """Versions differ in nothing that is read here, but networkx knows only some of their namespaces."""
    import networkx

    namespace = rb"https?://(www\.)?gexf\.net/1\.\d(draft)?"
    return networkx.read_gexf(io.BytesIO(re.sub(namespace, b"http://www.gexf.net/1.2draft", text)))


def _graphml(text: bytes) -> Any:
    """A key without `for` is for nodes and edges alike, and networkx gives its default to neither."""
    import networkx

    graph = networkx.read_graphml(io.BytesIO(text))
    for _, element in ElementTree.iterparse(io.BytesIO(text)):
        if element.tag.endswith("node"):
            break
        default = element.findtext("{*}default")
        if default and element.get("for", "all") == "all":
            value = default if element.get("attr.type", "string") in ("string", "boolean") else float(default)
            for kind in ("node_default", "edge_default"):
                graph.graph[kind].setdefault(element.get("attr.name"), value)
    return graph


def _apply_defaults(graph: Any) -> None:
    """A file may declare an attribute's default, which networkx keeps apart."""
    for _, data in graph.nodes(data=True):
        data |= graph.graph.get("node_default", {}) | data
    for _, _, data in graph.edges(data=True):
        data |= graph.graph.get("edge_default", {}) | data


def _ids(graph: Any) -> list[str]:
    """The nodes' `name`, where their ids only stand in for it, as in our own files and igraph's."""
    names = dict(graph.nodes(data="name"))
    stand_in = all(
        isinstance(name, str) and (node == as_token(name) or re.fullmatch(r"n\d+", node))
        for node, name in names.items()
    )
    return list(names.values()) if stand_in and len(set(names.values())) == len(names) else list(names)
