"""The graph in other programs' forms."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.output import AnyPath, new_file
from itemgraph.common.tables import SUFFIXES, check_suffix, write_tables
from itemgraph.graph.rows import blocks_of
from itemgraph.logs.ids import as_arrow, as_text

if TYPE_CHECKING:
    import igraph
    import networkx

    from itemgraph.graph.itemgraph import ItemGraph

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]

BLOCK_EDGES = 2**19

# Opening, node, middle, edge and closing. networkx would build the whole document in memory first.
_XML = {
    ".graphml": (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
        '<key id="views" for="node" attr.name="views" attr.type="long"/>\n'
        '<key id="categories" for="node" attr.name="categories" attr.type="string"/>\n'
        '<key id="weight" for="edge" attr.name="weight" attr.type="long"/>\n'
        '<graph edgedefault="{direction}">\n',
        '<node id="{id}"><data key="views">{views}</data><data key="categories">{categories}</data></node>\n',
        "",
        '<edge source="{source}" target="{target}"><data key="weight">{weight}</data></edge>\n',
        "</graph>\n</graphml>\n",
    ),
    ".gexf": (
        '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n<graph defaultedgetype="{direction}">\n'
        '<attributes class="node">\n<attribute id="0" title="views" type="long"/>\n'
        '<attribute id="1" title="categories" type="string"/>\n</attributes>\n<nodes>\n',
        '<node id="{id}" label="{id}"><attvalues><attvalue for="0" value="{views}"/>'
        '<attvalue for="1" value="{categories}"/></attvalues></node>\n',
        "</nodes>\n<edges>\n",
        '<edge id="{number}" source="{source}" target="{target}" weight="{weight}"/>\n',
        "</edges>\n</graph>\n</gexf>\n",
    ),
}
FORMATS = (*_XML, *SUFFIXES)


def edge_blocks(matrix: sparse.csr_array, directed: bool) -> Iterator[Edges]:
    """Sources, targets and weights, some rows at a time. An undirected edge comes once."""
    for rows in blocks_of(np.diff(matrix.indptr), BLOCK_EDGES):
        starts = matrix.indptr[rows.start : rows.stop + 1]
        source = np.repeat(np.arange(rows.start, rows.stop, dtype=np.int32), np.diff(starts))
        target, weight = matrix.indices[starts[0] : starts[-1]], matrix.data[starts[0] : starts[-1]]
        kept = slice(None) if directed else source < target
        yield source[kept], target[kept], weight[kept]


def edge_table(graph: ItemGraph, directed: bool) -> pa.Table:
    return pa.concat_tables(_edge_tables(graph, as_arrow(graph.ids), directed))


def _edge_tables(graph: ItemGraph, ids: pa.Array, directed: bool) -> Iterator[pa.Table]:
    for source, target, weight in edge_blocks(graph.matrix(directed), directed):
        yield pa.table(
            {"source": ids.take(source), "target": ids.take(target), "weight": weight.astype(np.int64)}
        )


def bare_igraph(matrix: sparse.csr_array, directed: bool = False) -> tuple[igraph.Graph, np.ndarray]:
    """The structure alone, and its edges' weights."""
    import igraph

    source, target, weight = map(np.concatenate, zip(*edge_blocks(matrix, directed), strict=True))
    # igraph reads pairs of ints several times faster than it reads an array.
    pairs = zip(source.data, target.data, strict=True)
    return igraph.Graph(matrix.shape[0], pairs, directed), weight


def to_igraph(graph: ItemGraph, directed: bool) -> igraph.Graph:
    result, weight = bare_igraph(graph.matrix(directed), directed)
    result.es["weight"] = weight.tolist()
    for name, column in graph.nodes.rename(columns={"item": "name"}).items():
        result.vs[name] = column.tolist()
    return result


def to_networkx(graph: ItemGraph, directed: bool) -> networkx.Graph:
    import networkx

    result = networkx.DiGraph() if directed else networkx.Graph()
    result.add_nodes_from((node.pop("item"), node) for node in graph.nodes.to_dict("records"))
    ids = np.array(graph.ids.tolist(), object)
    for source, target, weight in edge_blocks(graph.matrix(directed), directed):
        result.add_weighted_edges_from(zip(ids[source], ids[target], weight.tolist(), strict=True))
    return result


def write(graph: ItemGraph, path: AnyPath, directed: bool) -> None:
    suffix = check_suffix(Path(path), FORMATS)
    with new_file(path, graph.inputs) as draft:
        if suffix in SUFFIXES:
            write_tables(_edge_tables(graph, as_arrow(graph.ids), directed), draft)
            return
        with draft.open("wb") as file:
            file.writelines(_xml(graph, directed, *_XML[suffix]))


def _xml(graph: ItemGraph, directed: bool, *templates: str) -> Iterator[Any]:
    opening, node, middle, edge, closing = templates
    opening = opening.format(direction="directed" if directed else "undirected")
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{opening}'.encode()
    ids = _escaped(as_text(graph.ids))
    categories = _escaped(pa.array(map("|".join, graph.categories.by_item()), pa.string()))
    yield _filled(node, id=ids, views=pa.array(graph.views), categories=categories)
    yield middle.encode()
    written = 0
    for table in _edge_tables(graph, ids, directed):
        for batch in table.to_batches():
            number = pa.array(np.arange(written, written := written + len(batch)))
            yield _filled(edge, number=number, **dict(zip(batch.column_names, batch.columns, strict=True)))
    yield closing.encode()


def _filled(template: str, **columns: pa.Array) -> Any:
    """The template filled in from every row, as bytes."""
    pieces = [
        columns[part] if at % 2 else pa.scalar(part) for at, part in enumerate(re.split("[{}]", template))
    ]
    lines = pc.binary_join_element_wise(*(part.cast(pa.large_string()) for part in [*pieces, pa.scalar("")]))
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]


def _escaped(text: pa.Array) -> pa.Array:
    illegal = text.filter(pc.match_substring_regex(text, r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"))
    if len(illegal):
        raise ItemgraphError(
            f"XML cannot hold the control character in {illegal[0].as_py()!r}. Use .parquet."
        )
    for character in '&<>"\t\n\r':
        text = pc.replace_substring(text, character, f"&#{ord(character)};")
    return text
