"""An engine's exact lists among what the rules allow, with the pins. They are never padded."""

import numpy as np
import pandas as pd

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.serving.list_table import ListTable, Origin
from itemgraph.serving.rules import age_limit
from itemgraph.serving.setting import Setting
from itemgraph.serving.supply import Supply
from itemgraph.similarity.lists import Lists


def plain_lists(supply: Supply, setting: Setting, sources: np.ndarray | None) -> pd.DataFrame:
    """Those of these nodes, or else of all. They have an `origin` only if there are pins."""
    if not supply.rules and age_limit(setting.max_age) is None:
        (lists,) = supply.ranker.each([setting.engine], sources)
        return lists.frame(supply.evidence.graph)

    options = supply.ranker.options
    has_pins = len(supply.rules.pins) > 0
    if has_pins and (options.max_exposure or options.max_same_category is not None):
        raise ItemgraphError(
            f"A pin could break {named('max_exposure')} or {named('max_same_category')}. Leave those out: "
            f"{named('min_widening')} and {named('max_confirmation')} take pins into account."
        )
    ranker = supply.ranker_among(supply.allowed(setting.max_age))
    (lists,) = ranker.each([setting.engine], sources)
    table = _with_room_for_pins(supply, setting.engine.name, lists, for_all=sources is None)
    frame = table.with_pins(supply.pin_places).frame()
    return frame if has_pins else frame.drop(columns="origin")


def _with_room_for_pins(supply: Supply, engine_name: str, lists: Lists, for_all: bool) -> ListTable:
    """With k places in each row; and `for_all`, with a row for each item outside the graph that has a pin."""
    inventory = supply.inventory
    with_pins = np.flatnonzero(np.diff(supply.pin_places.indptr))
    outsiders = with_pins[(with_pins >= inventory.nodes) & for_all]
    more_places = min(supply.ranker.k, len(inventory)) - lists.targets.shape[1]
    padding = (0, len(outsiders)), (0, more_places)
    targets = np.pad(inventory.numbered(lists), padding, constant_values=-1)
    return ListTable(
        inventory,
        engine_name,
        sources=np.append(lists.sources, outsiders),
        targets=targets,
        scores=np.pad(lists.scores, padding),
        origins=np.full(targets.shape, Origin.ENGINE, np.int8),
    )
