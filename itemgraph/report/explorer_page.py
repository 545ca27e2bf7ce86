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

from itemgraph.explanation.overlap import Overlap, overlap_of
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.graph.map import GraphMap
from itemgraph.graph.rows import strongest
from itemgraph.graph.titles import labels_of, readable
from itemgraph.logs.ids import as_text
from itemgraph.report.drawing.palette import GROUP_COLOURS, OTHER_GROUPS
from itemgraph.report.text import counted, percent, visible
from itemgraph.report.writers.html import templates
from itemgraph.similarity.engines import Engine
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.options import ListOptions

FLOWS_SHOWN = 7

# They become one module, so each can use the names that those before it declare.
SCRIPTS = ("data.js", "map.js", "labels.js", "steering.js", "panels.js", "search.js", "main.js")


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

    totals: np.ndarray
    starts: np.ndarray
    items: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class Picks:
    """An engine's lists end to end. Item i has those from starts[i] to starts[i + 1].

    Targets beyond the last node are the `outsiders`.
    """

    name: str
    description: str
    mitigation: str
    starts: np.ndarray
    targets: np.ndarray
    outsiders: np.ndarray
    scores: list[float | None]
    overlap: Overlap


@dataclass(frozen=True)
class PageData:
    """The map's items are numbered from 0. Other nodes that it mentions follow, and then other items.

    Only the map's items have `ids`, and `hidden_ids`: the readable id where a title takes its place.
    """

    map: GraphMap
    ids: list[str]
    hidden_ids: list[str | None]
    names: list[str]
    views: np.ndarray
    degrees: np.ndarray
    categories: list[Category]
    item_categories: list[list[int]]
    directed: bool
    views_are_inferred: bool
    arrivals: Flows
    departures: Flows
    engines: list[Picks]
    colours: Sequence[str] = GROUP_COLOURS
    grey: str = OTHER_GROUPS


def picks_of(
    name: str, engine: Engine | None, lists: Lists, evidence: Evidence, options: ListOptions
) -> Picks:
    """The lists with their reasons. Those that were made elsewhere have no engine."""
    filled = lists.targets >= 0
    lengths = filled.sum(axis=1)
    targets = lists.targets[filled]
    overlap = overlap_of(engine, evidence, lists.sources.repeat(lengths), targets)
    return Picks(
        name,
        description=engine.description if engine else "Lists made elsewhere.",
        mitigation=mitigation_in_words(options) if engine else "",
        starts=np.append(0, np.cumsum(lengths)),
        targets=targets,
        outsiders=as_text(lists.outsiders).to_numpy(zero_copy_only=False),
        scores=[_score(score) for score in lists.scores[filled].tolist()],
        overlap=replace(overlap, shares=_rounded(overlap.shares)),
    )


def page_data(
    graph: ItemGraph, graph_map: GraphMap, engines: Sequence[Picks], titles: pd.DataFrame | None
) -> PageData:
    mapped = len(graph_map.places)
    arrivals = _flows(graph.moves[:, :mapped].T.tocsr())
    departures = _flows(graph.moves[:mapped])
    mentioned = [np.arange(mapped), arrivals.items, departures.items]
    listed_outsiders: set[str] = set()
    for engine in engines:
        is_node = engine.targets < len(graph)
        carriers = engine.overlap.carriers
        mentioned += [engine.targets[is_node], carriers[carriers >= 0]]
        listed_outsiders.update(engine.outsiders[engine.targets[~is_node] - len(graph)])
    nodes = np.unique(np.concatenate(mentioned))
    outsiders = pd.Index(sorted(listed_outsiders), dtype="str")
    ids = as_text(graph.ids.take(nodes)).to_pylist() + outsiders.tolist()
    names = labels_of(pd.Index(ids, dtype="str"), titles)
    number_of_node = np.searchsorted(nodes, np.arange(len(graph)))

    def renumbered(engine: Picks) -> Picks:
        own_outsiders = len(nodes) + outsiders.get_indexer(pd.Index(engine.outsiders, dtype="str"))
        number = np.concatenate([number_of_node, own_outsiders, [-1]])  # -1 stands for none, and stays.
        overlap = replace(engine.overlap, carriers=number[engine.overlap.carriers])
        return replace(engine, targets=number[engine.targets], outsiders=np.empty(0), overlap=overlap)

    categories, item_categories = _categories(graph, mapped)
    return PageData(
        graph_map,
        ids=[visible(one) for one in ids[:mapped]],
        hidden_ids=[_hidden_id(ids[item], names[item]) for item in range(mapped)],
        names=[visible(name) for name in names],
        views=graph.views[nodes],
        degrees=graph.degrees[nodes],
        categories=categories,
        item_categories=item_categories,
        directed=graph.directed,
        views_are_inferred="counts" in graph.log.get("views_from", ""),
        arrivals=replace(arrivals, items=number_of_node[arrivals.items]),
        departures=replace(departures, items=number_of_node[departures.items]),
        engines=[renumbered(engine) for engine in engines],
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


def _flows(moves: sparse.csr_array) -> Flows:
    top = strongest(moves, FLOWS_SHOWN)
    return Flows(moves.sum(axis=1), top.indptr, top.indices, top.data)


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
        Category(readable(names[one]), int(items[one]), round(views[one] / all_views, 6)) for one in used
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
    text = json.dumps(data, default=_plain, separators=(",", ":"), allow_nan=False)
    return _base64(gzip.compress(text.encode(), compresslevel=4, mtime=0))


def _plain(value: object) -> object:
    """What JSON can hold of an array, or of a record with its texts made `visible`."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return {name: visible(one) if isinstance(one, str) else one for name, one in vars(value).items()}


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
