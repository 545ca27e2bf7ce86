"""Write GraphML and GEXF a block of edges at a time, where networkx would first build the whole document."""

import re
from collections.abc import Iterable, Iterator
from string import Template
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.common.errors import ItemgraphError
from itemgraph.graph.rows import Edges
from itemgraph.logs.ids import as_text

# A GraphML id must be an NMTOKEN. Any other character is written as its code, `_x0026_`, and so is an
# underscore that could be taken for the start of one.
_NOT_IN_TOKEN = re.compile(r"[^A-Za-z0-9._:-]|_(?=x[0-9A-F]{4})")
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


class _Dialect(NamedTuple):
    """A format's text. `$name` is filled in once, and `{name}` from each row of a table."""

    opening: str
    declaration: str
    node: str
    value: str
    before_edges: str
    edge: str
    closing: str


_GRAPHML = _Dialect(
    opening='<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    '<key id="name" for="node" attr.name="name" attr.type="string"/>\n'
    '<key id="label" for="node" attr.name="label" attr.type="string"/>\n'
    '$declarations<key id="weight" for="edge" attr.name="weight" attr.type="long"/>\n'
    '<graph edgedefault="$direction">\n',
    declaration='<key id="$key" for="node" attr.name="$name" attr.type="$type"/>\n',
    node='<node id="{id}"><data key="name">{name}</data><data key="label">{name}</data>$values</node>\n',
    value='<data key="$key">{$key}</data>',
    before_edges="",
    edge='<edge source="{source}" target="{target}"><data key="weight">{weight}</data></edge>\n',
    closing="</graph>\n</graphml>\n",
)
_GEXF = _Dialect(
    opening='<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
    '<graph defaultedgetype="$direction">\n'
    '<attributes class="node">\n$declarations</attributes>\n<nodes>\n',
    declaration='<attribute id="$key" title="$name" type="$type"/>\n',
    node='<node id="{id}" label="{name}"><attvalues>$values</attvalues></node>\n',
    value='<attvalue for="$key" value="{$key}"/>',
    before_edges="</nodes>\n<edges>\n",
    edge='<edge id="{number}" source="{source}" target="{target}" weight="{weight}"/>\n',
    closing="</edges>\n</graph>\n</gexf>\n",
)
DIALECTS = {".graphml": _GRAPHML, ".gexf": _GEXF}


def xml_pieces(
    suffix: str, names: pa.Array, attributes: pa.Table, edges: Iterable[Edges], directed: bool
) -> Iterator[Any]:
    """The file's bytes. `names` are the nodes' ids as text, and `attributes` has a row for each node."""
    dialect = DIALECTS[suffix]
    ids = _escaped(names)
    if dialect is _GRAPHML:
        ids = pa.array(map(as_token, names.to_pylist()), pa.large_string())
    columns = {}
    declarations = ""
    values = ""
    for number, name in enumerate(attributes.column_names):
        key = f"d{number}"
        column = attributes[name].combine_chunks()
        kind = _type_of(column)
        columns[key] = _escaped(as_text(column)) if kind == "string" else column
        if kind == "double":  # As XML Schema spells it.
            columns[key] = pc.replace_substring(column.cast(pa.string()), "inf", "INF")
        title = _escaped(pa.array([name]))[0].as_py()
        declarations += Template(dialect.declaration).substitute(key=key, name=title, type=kind)
        values += Template(dialect.value).substitute(key=key)

    direction = "directed" if directed else "undirected"
    yield b'<?xml version="1.0" encoding="UTF-8"?>\n'
    yield Template(dialect.opening).substitute(declarations=declarations, direction=direction).encode()
    yield _filled(Template(dialect.node).substitute(values=values), id=ids, name=_escaped(names), **columns)
    yield dialect.before_edges.encode()
    written = 0
    for source, target, weight in edges:
        yield _filled(
            dialect.edge,
            number=pa.array(np.arange(written, written + len(source))),
            source=ids.take(source),
            target=ids.take(target),
            weight=pa.array(weight),
        )
        written += len(source)
    yield dialect.closing.encode()


def as_token(name: str) -> str:
    """A different NMTOKEN for each name.

    >>> as_token("a_b"), as_token("/a?x"), as_token("_x002F_")
    ('a_b', '_x002F_a_x003F_x', '_x005F_x002F_')
    """
    return _NOT_IN_TOKEN.sub(lambda odd: f"_x{ord(odd[0]):04X}_", name) or "_x0000_"


def _type_of(column: pa.Array) -> str:
    if pa.types.is_integer(column.type):
        return "long"
    return "double" if pa.types.is_floating(column.type) else "string"


def _filled(template: str, **columns: pa.Array) -> Any:
    """The template filled in from every row, as bytes."""
    text_and_names = re.split("[{}]", template)
    pieces = [columns[part] if at % 2 else pa.scalar(part) for at, part in enumerate(text_and_names)]
    separator = pa.scalar("")
    lines = pc.binary_join_element_wise(*(piece.cast(pa.large_string()) for piece in [*pieces, separator]))
    size = pc.sum(pc.binary_length(lines), min_count=0).as_py()
    return lines.buffers()[2][:size]


def _escaped(text: pa.Array) -> pa.Array:
    illegal = text.filter(pc.match_substring_regex(text, _NOT_IN_XML))
    if len(illegal):
        raise ItemgraphError(
            f"XML cannot hold the control character in {illegal[0].as_py()!r}. Use .parquet."
        )
    for character in '&<>"\t\n\r':
        text = pc.replace_substring(text, character, f"&#{ord(character)};")
    return text
