"""Why is one item listed for another, or not?"""

import shlex
from typing import Any

import pandas as pd

from itemgraph.api.options import EXPLAIN
from itemgraph.api.provenance import provenance
from itemgraph.api.recommend import given_or_tuned, opened_recommender
from itemgraph.api.sources import holds_a_graph
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.options import takes
from itemgraph.common.tables import as_json
from itemgraph.explanation.account import account_for
from itemgraph.explanation.results import Account, Explained
from itemgraph.graph.titles import matched_titles, read_titles
from itemgraph.report.explanation import explanation_document, plain_text
from itemgraph.report.options import TitleOptions
from itemgraph.report.text import made_by

ENGINE_FOR_A_LOG = "learned"
ENGINE_FOR_A_GRAPH = "adamic_adar"


class Explanation:
    """What `explain` found. It prints as plain words, and shows itself in a notebook.

    Attributes:
        record: all of it, typed.
        picks: the target that was asked about, or else each target in the list.
        data: the record as plain dicts and lists, which `--json` prints.
    """

    def __init__(self, record: Explained) -> None:
        self.record = record
        self.picks = record.picks
        self.data: dict[str, Any] = as_json(record)

    def __repr__(self) -> str:
        return plain_text(explanation_document(self.record))

    def _repr_html_(self) -> str:
        from itemgraph.report.writers import html

        return html.fragment(explanation_document(self.record), made_by(self.record.version), None)


@takes(*EXPLAIN)
def explain(
    source: Any,
    item: Any,
    target: Any = None,
    engine: Any = None,
    k: int | None = None,
    *,
    item_column: Any = None,
    tuned_with: Any = None,
    **options: Any,
) -> Explanation:
    """Why `target` is in the list that `recommend` gives `item` under the same options, or why it is not.

    Args:
        source: a graph, or anything that `build_graph` takes.
        item: the id whose list it is.
        target: an id. Without one, each target in the list is explained briefly.
        engine: an engine's name or a function. By default `learned`, and for a graph `adamic_adar`.
        k: the length of the list. By default 10.
        item_column: the log's item column, which other functions call `item`.
        tuned_with: as for `recommend`.

    >>> import pandas as pd
    >>> visits = pd.DataFrame({"user": 1, "item": list("abbc"), "time": range(4)})
    >>> (pick,) = explain(visits, "a", "c", "adamic_adar").picks
    >>> pick.place, pick.grounds.neighbours[0].item.id
    (1, 'b')
    """
    for name, value in (("item", item), ("target", target)):
        if pd.api.types.is_list_like(value) or (value is None and name == "item"):
            raise ItemgraphError(f"{named(name)} takes one id.")
    k, options = given_or_tuned(k, options, tuned_with)
    if item_column is not None:
        options["item"] = item_column
    titles = read_titles(TitleOptions.among(options).titles)
    try:
        if engine is None:
            engine = ENGINE_FOR_A_GRAPH if holds_a_graph(source, options) else ENGINE_FOR_A_LOG
        with opened_recommender(source, engine, k, options) as recommender:
            graph = recommender.constraints.evidence.graph
            account = account_for(recommender, item, target, matched_titles(titles, graph))
    except ItemgraphError as error:
        raise error.renamed("item", "item_column") from None

    head = provenance("explain", source, graph, options | {"k": k}, EXPLAIN)
    head["command"] = _with_question(head["command"], account)
    return Explanation(Explained(**vars(account), **head))


def _with_question(command: str, account: Account) -> str:
    words = ["--item-column" if word == "--item" else word for word in shlex.split(command)]
    words += ["--engine", account.engine, "--item", account.source.id]
    return shlex.join(words if account.target is None else [*words, "--target", account.target])
