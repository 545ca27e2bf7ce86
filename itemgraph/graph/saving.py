"""A saved graph: Parquet files, and a manifest that names them and holds their digests."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from itemgraph import __version__
from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.output import AnyPath, check_folder, digest, new_files
from itemgraph.common.tables import write_tables
from itemgraph.graph.base import BaseGraph
from itemgraph.graph.mirror import mirrored
from itemgraph.graph.rows import edge_blocks
from itemgraph.logs.ids import as_arrow, as_index

FORMAT = 1
KIND = "itemgraph graph"
MANIFEST = "manifest.json"
# A part is named after its digest, so a graph that is being replaced stays whole until the manifest changes.
_PATTERNS = {part: f"{part}-{12 * '[0-9a-f]'}.parquet" for part in ("nodes", "transitions", "categories")}


def save(graph: BaseGraph, folder: AnyPath) -> None:
    check_place(folder, graph.inputs)
    # Each undirected edge is stored once, so that versions that know no such graphs get its weight right.
    moves = graph.each_transition_once()
    nodes = {"item": as_arrow(graph.ids), "views": graph.views, "out_degree": np.diff(moves.indptr)}
    parts: dict[str, Iterable[pa.Table]] = {
        "nodes": [pa.table(nodes)],
        "transitions": (
            pa.table(list(edges), ["source", "target", "count"]) for edges in edge_blocks(moves, True)
        ),
    }
    if graph.item_categories is not None:
        parts["categories"] = [graph.item_categories]
    with new_files(folder, last=MANIFEST, replacing=_PATTERNS.values(), owned=_own_files(folder)) as drafts:
        digests = {}
        for part, tables in parts.items():
            draft = drafts / "part.parquet"
            ascending = dict.fromkeys(("source", "target"), "DELTA_BINARY_PACKED")
            write_tables(tables, draft, use_dictionary=["count", "category"], column_encoding=ascending)
            digests[part] = digest(draft)
            draft.rename(drafts / _file_name(part, digests[part]))
        described = {"directed": graph.directed, "log": graph.log, "settings": graph.settings}
        manifest = {"kind": KIND, "format": FORMAT, "version": __version__, "sha256": digests, **described}
        (drafts / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")


def check_place(folder: AnyPath, inputs: Iterable[AnyPath]) -> None:
    """A folder with a graph in it stands for that graph, which would hide a log beside it."""
    folder = check_folder(folder, [MANIFEST], owned=_own_files(folder))
    places = [Path(one).expanduser().resolve() for one in inputs if one != "-"]
    if not is_saved(folder) and any(folder.resolve() in (one, one.parent) for one in places):
        raise ItemgraphError(
            f"{path_without_people(folder)} holds the log. Save the graph in a folder of its own."
        )


def _own_files(folder: AnyPath) -> list[str]:
    """The patterns of a saved graph's files, which may be replaced even if they are damaged."""
    folder = Path(folder).expanduser()
    if not is_saved(folder):
        return []
    try:
        is_foreign = "sha256" not in json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, TypeError):
        is_foreign = False
    return [*_PATTERNS.values()] if is_foreign else [*_PATTERNS.values(), MANIFEST]


def is_saved(path: Path) -> bool:
    """Whether a folder holds a saved graph, whole or not."""
    if (path / MANIFEST).is_file() and KIND.encode() in (path / MANIFEST).read_bytes():
        return True
    return path.is_dir() and any(path.glob(_PATTERNS["transitions"]))


def load(folder: Path) -> dict[str, Any]:
    """The fields of the ItemGraph."""
    if not is_saved(folder):
        raise ItemgraphError(
            f"{path_without_people(folder)} is not a saved graph. `itemgraph build` makes one."
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise ItemgraphError(
                f"{path_without_people(folder)} has graph format {manifest['format']}, "
                f"and this itemgraph reads up to {FORMAT}. "
                "Upgrade itemgraph."
            )
        paths = {part: folder / _file_name(part, sha) for part, sha in manifest["sha256"].items()}
        for part, path in paths.items():
            if digest(path) != manifest["sha256"][part]:
                raise ValueError(f"{path.name} has changed")
        nodes = pq.ParquetFile(paths["nodes"]).read()
        categories = pq.ParquetFile(paths["categories"]).read().to_pandas() if "categories" in paths else None
        moves = _read_moves(paths["transitions"], nodes["out_degree"].to_numpy())
        directed = manifest.get("directed", True)
        return {
            "ids": as_index(nodes["item"]),
            "views": nodes["views"].to_numpy().copy(),
            "moves": moves if directed else mirrored(moves),
            "directed": directed,
            "item_categories": categories,
            "log": dict(manifest["log"]),
            "settings": dict(manifest["settings"]),
            "inputs": (folder / MANIFEST, *paths.values()),
        }
    except ItemgraphError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{Path(error.filename).name} is missing" if isinstance(error, OSError) else error
        raise ItemgraphError(
            f"The saved graph {path_without_people(folder)} is damaged ({cause}). Build it again."
        ) from error


def _file_name(part: str, sha: str) -> str:
    return f"{part}-{sha[:12]}.parquet"


def _read_moves(path: Path, out_degree: np.ndarray) -> sparse.csr_array:
    """Read into arrays of their final size, so that a huge graph is never held twice."""
    file = pq.ParquetFile(path)
    starts = np.append(0, np.cumsum(out_degree, dtype=np.int64))
    if file.metadata.num_rows != starts[-1]:
        raise ValueError("its nodes and transitions do not belong together")
    index = np.int32 if starts[-1] < 2**31 else np.int64
    target = np.empty(starts[-1], index)
    count = np.empty(starts[-1], file.schema_arrow.field("count").type.to_pandas_dtype())
    done = 0
    for group in range(file.num_row_groups):
        table = file.read_row_group(group, ["target", "count"])
        rows = slice(done, done + len(table))
        target[rows] = table["target"].to_numpy()
        count[rows] = table["count"].to_numpy()
        done = rows.stop
    return sparse.csr_array((count, target, starts.astype(index)), shape=(len(out_degree), len(out_degree)))
