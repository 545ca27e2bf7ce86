"""The page: what it knows, and the HTML file or notebook frame that holds it and loads nothing."""

import base64
import gzip
import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources
from itertools import pairwise

import numpy as np
import pandas as pd
from markupsafe import Markup, escape
from scipy import sparse

from itemgraph.explanation.overlap import Overlap
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.map import GraphMap
from itemgraph.graph.rows import strongest
from itemgraph.graph.titles import labels_of, readable
from itemgraph.logs.ids import as_text
from itemgraph.report.drawing.palette import GROUP_COLOURS, OTHER_GROUPS
from itemgraph.report.text import counted, percent, visible
from itemgraph.report.writers.html import templates
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.options import ListOptions

FLOWS_SHOWN = 7

# They become one module, so each can use the names that those before it declare.
SCRIPTS = ("data.js", "map.js", "labels.js", "steering.js", "panels.js", "search.js", "main.js")


@dataclass(frozen=True, eq=False)
class ExplainedLists:
    """An engine's lists for the map's items, and the reasons for each filled place in them, row by row."""

    name: str
    description: str
    mitigation: str
    lists: Lists
    overlap: Overlap


@dataclass(frozen=True)
class Category:
    name: str
    items: int
    view_share: float


@dataclass(frozen=True)
class Flows:
    """For each item of the map: all its transitions in one direction, and the items with most of them.

    Item i has the `items` and `counts` from starts[i] to starts[i + 1].
    """

    totals: list[float]
    starts: list[int]
    items: list[int]
    counts: list[float]


@dataclass(frozen=True)
class Picks:
    """An engine's lists end to end. Item i has those from starts[i] to starts[i + 1]. See `Overlap`."""

    name: str
    description: str
    mitigation: str
    basis: str
    starts: list[int]
    targets: list[int]
    scores: list[float | None]
    forward: list[float]
    backward: list[float]
    shared: list[int]
    carriers_each: int
    carriers: list[int]
    shares: list[float]


@dataclass(frozen=True)
class PageData:
    """The map's items are numbered from 0. Other nodes that it mentions follow, and then other items.

    Only the map's items have `ids`, and `hidden_ids`: the readable id where a title takes its place.
    """

    map: GraphMap
    ids: list[str]
    hidden_ids: list[str | None]
    names: list[str]
    views: list[int]
    degrees: list[int]
    categories: list[Category]
    item_categories: list[list[int]]
    directed: bool
    views_are_inferred: bool
    arrivals: Flows
    departures: Flows
    engines: list[Picks]
    colours: Sequence[str] = GROUP_COLOURS
    grey: str = OTHER_GROUPS


def page_data(
    graph: ItemGraph, graph_map: GraphMap, engines: Sequence[ExplainedLists], titles: pd.DataFrame | None
) -> PageData:
    mapped = len(graph_map.places)
    arrivals = graph.moves[:, :mapped].T.tocsr()
    departures = graph.moves[:mapped]
    top_arrivals = strongest(arrivals, FLOWS_SHOWN)
    top_departures = strongest(departures, FLOWS_SHOWN)
    # Each engine numbers its outsiders alone. Here they all follow the nodes in one order.
    outsiders = pd.Index(sorted({one for engine in engines for one in _as_text(engine.lists.outsiders)}))
    targets = [_targets(engine.lists, len(graph), outsiders) for engine in engines]

    carriers = [engine.overlap.carriers.ravel() for engine in engines]
    mentioned = np.concatenate([np.arange(mapped), top_arrivals.indices, top_departures.indices])
    mentioned = np.unique(np.concatenate([mentioned, *targets, *carriers]))
    mentioned = mentioned[mentioned >= 0]
    nodes = mentioned[mentioned < len(graph)]
    ids = _as_text(graph.ids.take(nodes)) + outsiders[mentioned[len(nodes) :] - len(graph)].tolist()
    names = labels_of(pd.Index(ids, dtype="str"), titles)

    categories, item_categories = _categories(graph, mapped)
    islands = [replace(island, name=visible(island.name)) for island in graph_map.islands]
    places = [replace(place, name=visible(place.name)) for place in graph_map.places]
    return PageData(
        replace(graph_map, islands=islands, places=places),
        ids=[visible(one) for one in ids[:mapped]],
        hidden_ids=[_hidden_id(ids[item], names[item]) for item in range(mapped)],
        names=[visible(name) for name in names],
        views=graph.views[nodes].tolist(),
        degrees=graph.degrees[nodes].tolist(),
        categories=categories,
        item_categories=item_categories,
        directed=graph.directed,
        views_are_inferred="counts" in graph.log.get("views_from", ""),
        arrivals=_flows(arrivals, top_arrivals, mentioned),
        departures=_flows(departures, top_departures, mentioned),
        engines=[_picks(engine, found, mentioned) for engine, found in zip(engines, targets, strict=True)],
    )


def mitigation_in_words(options: ListOptions) -> str:
    """How the lists differ from what an engine's description says, or nothing if they do not."""
    changes = []
    if options.popularity_discount:
        changes.append(
            f"each score is divided by the item's views to the power {options.popularity_discount:g}"
        )
    if options.new_links_only:
        changes.append("linked items are left out")
    if options.max_same_category is not None:
        changes.append(
            f"at most {counted(options.max_same_category, 'pick')} may be of this item's categories"
        )
    if options.max_exposure:
        changes.append(f"no item is in more than {counted(options.max_exposure, 'list')}")
    return f"Adjusted: {'; '.join(changes)}." if changes else ""


def _hidden_id(item: str, name: str) -> str | None:
    return None if name == readable(item) else visible(readable(item))


def _as_text(ids: pd.Index) -> list[str]:
    return as_text(ids).to_pylist()


def _targets(lists: Lists, nodes: int, outsiders: pd.Index) -> np.ndarray:
    renumbered = np.append(
        np.arange(nodes), nodes + outsiders.get_indexer(pd.Index(_as_text(lists.outsiders)))
    )
    return renumbered[lists.targets[lists.targets >= 0]]


def _on_page(items: np.ndarray, mentioned: np.ndarray) -> list[int]:
    """The page's numbers for these items. -1, which stands for none, stays."""
    return np.where(items < 0, -1, np.searchsorted(mentioned, items)).tolist()


def _flows(moves: sparse.csr_array, top: sparse.csr_array, mentioned: np.ndarray) -> Flows:
    totals = moves.sum(axis=1).tolist()
    return Flows(totals, top.indptr.tolist(), _on_page(top.indices, mentioned), top.data.tolist())


def _picks(engine: ExplainedLists, targets: np.ndarray, mentioned: np.ndarray) -> Picks:
    overlap = engine.overlap
    filled = engine.lists.targets >= 0
    return Picks(
        visible(engine.name),
        visible(engine.description),
        engine.mitigation,
        overlap.basis.value,
        starts=[0, *np.cumsum(filled.sum(axis=1)).tolist()],
        targets=_on_page(targets, mentioned),
        scores=[_score(score) for score in engine.lists.scores[filled].tolist()],
        forward=overlap.forward.tolist(),
        backward=overlap.backward.tolist(),
        shared=overlap.shared.tolist(),
        carriers_each=overlap.carriers.shape[1],
        carriers=_on_page(overlap.carriers.ravel(), mentioned),
        shares=_rounded(overlap.shares.ravel()).tolist(),
    )


def _score(score: float) -> float | None:
    """To four digits, or to a whole number if that has more. Lists made elsewhere may have none."""
    if not math.isfinite(score):
        return None
    return round(score) if abs(score) >= 1000 else float(f"{score:.4g}")


def _rounded(shares: np.ndarray) -> np.ndarray:
    """To whole percents, but so that a part never reads as nothing or as all."""
    is_part = (shares > 0) & (shares < 1)
    return np.where(is_part, shares.round(2).clip(0.001, 0.999), shares)


def _categories(graph: ItemGraph, mapped: int) -> tuple[list[Category], list[list[int]]]:
    """Those of the map's items, from the most viewed; and each item's, in that order."""
    member = graph.categories.member
    views = member.T @ graph.views
    items = member.sum(axis=0)
    used = np.unique(member[:mapped].indices)
    used = used[np.argsort(-views[used], kind="stable")]
    all_views = graph.views.sum()
    names = graph.categories.names
    categories = [
        Category(visible(readable(names[one])), int(items[one]), round(views[one] / all_views, 6))
        for one in used
    ]
    ranked = member[:mapped][:, used].sorted_indices()
    return categories, [ranked.indices[start:end].tolist() for start, end in pairwise(ranked.indptr)]


def page(data: PageData, title: str, footer: str, credit: str | None) -> str:
    folder = resources.files("itemgraph.report") / "templates" / "explorer"
    script = "\n".join((folder / name).read_text("utf-8") for name in SCRIPTS)
    return templates.get_template("explorer/page.html").render(
        title=title,
        extent=extent(data.map),
        views_are_inferred=data.views_are_inferred,
        footer=footer,
        credit=credit,
        data=_packed(data),
        script=Markup(script),
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
    )


def framed(whole_page: str) -> str:
    """The frame keeps the page's script and styles apart from the notebook's."""
    look = "width: 100%; height: 860px; border: 0"
    return (
        f'<div><iframe title="Item graph" sandbox="allow-scripts" style="{look}" '
        f'srcdoc="{escape(whole_page)}"></iframe></div>'
    )


def _packed(data: PageData) -> Markup:
    """A third of the JSON's size, and in letters that no id can break out of."""
    text = json.dumps(data, default=vars, separators=(",", ":"), allow_nan=False)
    return _base64(gzip.compress(text.encode(), compresslevel=4, mtime=0))


def _base64(content: bytes) -> Markup:
    return Markup(base64.b64encode(content).decode())


def extent(graph_map: GraphMap) -> str:
    """How much of the graph a map shows."""
    shown = len(graph_map.places)
    if shown == graph_map.nodes:
        return f"All {counted(shown, 'linked item')}"
    return (
        f"The {shown:,} most viewed of {graph_map.nodes:,} linked items, "
        f"with {percent(graph_map.view_share)} of their views"
    )
