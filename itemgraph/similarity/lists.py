"""Lists, whoever made them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
import pandas as pd

from itemgraph.common.arrays import places_in_runs
from itemgraph.common.errors import ItemgraphError, named
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import as_text, locate
from itemgraph.logs.privacy import quotable
from itemgraph.similarity.scorer import NO_OUTSIDERS

FEW_ROWS = 10


class Origin(IntEnum):
    """Why a target is in a list."""

    ENGINE = 0
    CATEGORY = 1  # Trending in a category of the source.
    TRENDING = 2
    WIDENING = 3
    PIN = 4


@dataclass(frozen=True, eq=False)
class Lists:
    """A row of targets for each source, best first. -1 follows a short list.

    Attributes:
        sources: the items that were asked for a list.
        targets: like the sources, node numbers; and beyond the last node, positions in `outsiders`.
        runner_up: the score of the best candidate left out, where that is known.
        outsiders: the ids of items that are no nodes.
        health: for lists made elsewhere, how many rows and lists had each fault.
        default: the one list for any other source (its `sources` are [-1]), if there is one.
        origins: for full lists and those with pins, the `Origin` of each place.
    """

    sources: np.ndarray
    targets: np.ndarray
    scores: np.ndarray
    runner_up: np.ndarray | None = None
    outsiders: pd.Index = field(default_factory=lambda: NO_OUTSIDERS.ids)
    health: dict[str, int] = field(default_factory=dict)
    default: Lists | None = None
    origins: np.ndarray | None = None

    def rows(self, rows: np.ndarray) -> Lists:
        return replace(
            self,
            sources=self.sources[rows],
            targets=self.targets[rows],
            scores=self.scores[rows],
            runner_up=None if self.runner_up is None else self.runner_up[rows],
            origins=None if self.origins is None else self.origins[rows],
        )

    def of_nodes(self, graph: ItemGraph) -> Lists:
        return self.rows(self.sources < len(graph))

    def with_default_row(self) -> Lists:
        """With the default list as one more row, the last. It is empty if there is none."""
        default = self.default
        if default is None:
            default = Lists(np.array([-1]), np.full((1, 1), -1, np.int32), np.zeros((1, 1), np.float32))
        width = max(self.targets.shape[1], default.targets.shape[1])

        def stacked(rows: np.ndarray, last: np.ndarray, absent: int) -> np.ndarray:
            both = np.full((len(rows) + 1, width), absent, rows.dtype)
            both[:-1, : rows.shape[1]] = rows
            both[-1, : last.shape[1]] = last[0]
            return both

        has_origins = self.origins is not None and default.origins is not None
        return Lists(
            sources=np.append(self.sources, -1),
            targets=stacked(self.targets, default.targets, -1),
            scores=stacked(self.scores, default.scores, 0),
            origins=stacked(self.origins, default.origins, 0) if has_origins else None,  # type: ignore[arg-type]
            outsiders=self.outsiders,
        )

    def frame(self, graph: ItemGraph) -> pd.DataFrame:
        """`source`, `target`, `rank` (from 1) and `score`, in the user's ids."""
        filled = self.targets >= 0
        ranks = np.broadcast_to(np.arange(1, filled.shape[1] + 1), filled.shape)
        ids = graph.ids.append(self.outsiders) if len(self.outsiders) else graph.ids
        columns = {
            "source": graph.ids.take(self.sources.repeat(np.count_nonzero(filled, axis=1))),
            "target": ids.take(self.targets[filled]),
            "rank": ranks[filled],
            "score": self.scores[filled],
        }
        return pd.DataFrame(columns, copy=False)

    @classmethod
    def from_frame(cls, table: pd.DataFrame, graph: ItemGraph, k: int, name: str = "lists") -> Lists:
        """Lists made elsewhere, in the order of `rank`, else of falling `score`, else of the rows.

        Unknown sources, self-recommendations and repeated pairs are counted and dropped before the cut at k.
        Rows whose source is null are the default list, which each node that has no other gets.
        """
        n = len(graph)
        is_default = table["source"].isna().to_numpy()
        ids = {
            "source": graph.respelled(table["source"][~is_default]),
            "target": graph.respelled(table["target"]),
        }
        source = np.full(len(table), n)  # The default list has the row after the nodes'.
        source[~is_default] = locate(graph.ids, ids["source"])
        target = locate(graph.ids, ids["target"])
        # A few targets may all be new items, but unknown targets count as long tail and would flatter many.
        for role, found, least in (("source", source[~is_default], 1), ("target", target, FEW_ROWS)):
            if len(found) >= least and found.max() < 0:
                theirs = list(map(quotable, as_text(ids[role]).unique()[:3].to_pylist()))
                ours = graph.ids[:3].tolist()
                raise ItemgraphError(
                    f"No {role} in {name} is in the graph. They look like {theirs}, not {ours}."
                    + (f" Lists for each user go to audit's {named('shown')}." if role == "source" else "")
                )
        strangers = target < 0
        codes, outsiders = pd.factorize(as_text(ids["target"].filter(strangers)).to_pandas())
        target[strangers] = n + codes

        score = table["score"].to_numpy(float) if "score" in table else np.full(len(table), np.nan)
        sort_keys = [source]  # The first decides first.
        if "rank" in table:
            sort_keys.append(table["rank"].to_numpy())
        if "score" in table:
            sort_keys.append(-score)
        # Each of these holds row numbers, by source and best first.
        order = np.lexsort(sort_keys[::-1])
        known = order[source[order] >= 0]
        others = known[(source[known] != target[known]) | is_default[known]]
        pairs = source[others] << 32 | target[others]
        kept = others[~pd.Index(pairs).duplicated()]

        lengths = np.bincount(source[kept], minlength=n + 1)
        place = places_in_runs(lengths)
        top = kept[place < k]
        cells = (source[top], place[place < k])
        shape = (n + 1, int(np.clip(lengths.max(), 1, k)))
        targets = np.full(shape, -1, np.int32)
        targets[cells] = target[top]
        scores = np.zeros(shape)
        scores[cells] = score[top]
        lengths = lengths[:n]
        health = {
            "rows": len(table),
            "unknown_sources": len(order) - len(known),
            "self_recommendations": len(known) - len(others),
            "duplicates": len(others) - len(kept),
            "unknown_targets": int(strangers[kept].sum()),
            "short_lists": int(((lengths > 0) & (lengths < k)).sum()),
            "missing_lists": int((lengths == 0).sum()),
        }
        served = np.where(lengths > 0, np.arange(n), n)
        return cls(
            np.arange(n), targets[served], scores[served], None, pd.Index(outsiders, dtype="str"), health
        )
