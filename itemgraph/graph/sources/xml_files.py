"""Read GraphML and GEXF files as counted pairs, through networkx."""

import io
import re
from typing import Any
from xml.etree import ElementTree

from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.progress import stage
from itemgraph.graph.sources.counted_pairs import CountedPairs
from itemgraph.graph.sources.objects import pairs_of_networkx
from itemgraph.graph.xml_writer import as_token
from itemgraph.logs.formats.files import File

# networkx holds the whole document and then the graph, which take this many times the text's size.
MEMORY_PER_BYTE = 25

_NAME = re.compile(r"(?i)\.(graphml|gexf)(\.(gz|bz2|xz|zst|zstd|zip))?$")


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
