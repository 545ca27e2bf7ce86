"""A page on which to walk through the graph and see what each engine recommends."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from itemgraph import __version__
from itemgraph.api import memory
from itemgraph.api.engines import GivenLists, engines_of, log_wanted_by
from itemgraph.api.options import EXPLORE
from itemgraph.api.provenance import provenance
from itemgraph.api.sources import opened, paths_in
from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.options import SeedOptions, takes
from itemgraph.common.output import AnyPath, check_file, new_file
from itemgraph.common.progress import stage
from itemgraph.graph.map import map_of
from itemgraph.graph.titles import matched_titles, read_titles
from itemgraph.report.explorer_page import framed, page, page_data, picks_of
from itemgraph.report.method import title
from itemgraph.report.options import ExploreOptions
from itemgraph.report.text import made_by
from itemgraph.similarity.engines import PAPER
from itemgraph.similarity.options import ListOptions
from itemgraph.similarity.ranking import Ranker


class Explorer:
    """The page that `explore` made. It shows itself in a notebook.

    Attributes:
        html: the whole page.
        inputs: the files that were read, which `save` never replaces.
    """

    def __init__(self, html: str, inputs: Iterable[AnyPath] = ()) -> None:
        self.html = html
        self.inputs = list(inputs)

    @staticmethod
    def check(path: AnyPath, inputs: Iterable[AnyPath] = ()) -> Path:
        """Refuse now a path that `save` would refuse after the work is done."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ItemgraphError(
                f"The page is one HTML file, so {path_without_people(path)} must end in .html."
            )
        return check_file(path, inputs)

    def save(self, path: AnyPath) -> Path:
        """Write the page as one HTML file, and return its path."""
        path = self.check(path, self.inputs)
        with new_file(path, self.inputs) as draft:
            draft.write_bytes(self.html.encode())
        return path

    def _repr_html_(self) -> str:
        return framed(self.html)

    def __repr__(self) -> str:
        return f"<Explorer of {len(self.html) / 1e6:.1f} MB: save it, or show it in a notebook>"


@takes(*EXPLORE)
def explore(source: Any, **options: Any) -> Explorer:
    """A map of the graph that works offline, with each item's flows and each engine's list and reasons.

    Args:
        source: a graph, or anything that `build_graph` takes.

    `engine` also takes functions, and `lists` also tables, or a dict of them by name.
    """
    chosen = ExploreOptions.among(options)
    shaping = ListOptions.among(options)
    seed = SeedOptions.among(options).seed
    engines = engines_of(chosen.engine or PAPER)
    given = GivenLists.read(chosen.lists, [engine.name for engine in engines])
    titles = read_titles(chosen.titles)
    most_items = chosen.items_for(len(engines) + len(given.tables))

    with opened(source, options, log_wanted_by(engines)) as evidence:
        graph = evidence.graph
        titles = matched_titles(titles, graph)
        for_lists = memory.for_lists(evidence, engines, chosen.k, min(most_items, len(graph)))
        memory.make_room(for_lists + memory.for_communities(evidence), evidence)
        own = given.on(graph, chosen.k)
        mapped = np.arange(min(most_items, len(graph)))
        fitted = {engine.name: engine.fitted(evidence) for engine in engines}
        ranked = Ranker(evidence, chosen.k, shaping, seed).each(list(fitted.values()), mapped)
        lists = dict(zip(fitted, ranked, strict=True))
        lists |= {name: one.rows(mapped) for name, one in own.items()}

        picks = []
        with stage("Finding the reasons", len(lists)) as advance:
            for name, one in lists.items():
                picks.append(picks_of(name, fitted.get(name), one, evidence, shaping))
                advance(1)
        with stage("Drawing the map"):
            graph_map = map_of(graph, most_items, titles, seed)
    data = page_data(graph, graph_map, picks, titles)
    html = page(
        data,
        title("Item graph", "of", provenance("explore", source, graph, options, EXPLORE)["settings"]),
        made_by(__version__),
        chosen.credit,
    )
    return Explorer(html, [*graph.inputs, *paths_in(chosen.lists), *paths_in(chosen.titles)])
