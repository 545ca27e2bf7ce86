"""What engines learn from: the graph, and for some of them the log behind it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from itemgraph.common.workers import R, Workers, local_workers
from itemgraph.graph.itemgraph import ItemGraph
from itemgraph.logs.ids import locate
from itemgraph.logs.log import Log
from itemgraph.logs.store.trails import Trails
from itemgraph.similarity.activity import Activity
from itemgraph.similarity.timeline import Timeline

RULE_STEPS = 10
RULE_UNIT = 2520  # Divisible by every distance, so that sums are whole and do not depend on their order.


class Audiences(NamedTuple):
    """Who saw what. Users who saw one item link nothing, and count in `by_item` alone."""

    seen: sparse.csr_array  # Users x nodes.
    by_user: np.ndarray  # How many items each saw.
    by_item: np.ndarray  # How many users saw each.


@dataclass(frozen=True, eq=False)
class Evidence:
    graph: ItemGraph
    log: Log | None = None
    workers: Workers = field(default_factory=local_workers)

    @property
    def required_log(self) -> Log:
        """The log, for work that cannot do without. A graph alone was refused when the source was opened."""
        assert self.log is not None
        return self.log

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.required_log, self.workers)

    @cached_property
    def activity(self) -> Activity:
        """That of the log's items."""
        return Activity.of(self.required_log, self.workers, self.timeline)

    @cached_property
    def rules(self) -> sparse.csr_array:
        """RULE_UNIT / distance, summed over each time that one item follows another within RULE_STEPS."""
        return sum_of_matrices(self._walk(_rules))

    @cached_property
    def audiences(self) -> Audiences:
        parts = list(self._walk(_audiences))
        # Sums run over users, so their order must not depend on how the log was cut into parts.
        order = np.argsort(np.concatenate([part.users for part in parts]))
        seen = sparse.vstack([part.seen for part in parts], format="csr")[order]
        by_user = np.concatenate([part.by_user for part in parts])[order]
        seen_alone = np.concatenate([part.seen_alone for part in parts])
        by_item = seen.sum(axis=0) + np.bincount(seen_alone, minlength=len(self.graph))
        return Audiences(seen, by_user, by_item.astype(float))

    def _walk(self, function: Callable[..., R]) -> Iterable[R]:
        log = self.required_log
        return log.map(function, self.workers, locate(self.graph.ids, log.ids), len(self.graph))


def _rules(trails: Trails, node_of: np.ndarray, n: int) -> sparse.csr_array:
    step = trails.session_start.copy()
    step[1:] |= trails.item[1:] != trails.item[:-1]  # A reload is no step.
    node = node_of[trails.item[step]].astype(np.int32)
    session = np.cumsum(trails.session_start[step])
    earlier = np.arange(len(node))
    weights = []
    sources = []
    targets = []
    for distance in range(1, RULE_STEPS + 1):
        # Keep the steps whose session goes on for this far.
        earlier = earlier[: np.searchsorted(earlier, len(node) - distance)]
        earlier = earlier[session[earlier] == session[earlier + distance]]
        moved = earlier[node[earlier] != node[earlier + distance]]
        weights.append(np.full(len(moved), RULE_UNIT // distance))
        sources.append(node[moved])
        targets.append(node[moved + distance])
    cells = (np.concatenate(sources), np.concatenate(targets))
    return sparse.csr_array((np.concatenate(weights), cells), shape=(n, n))


class _AudiencesOfPart(NamedTuple):
    """The first three are about the users who saw several nodes."""

    users: np.ndarray
    seen: sparse.csr_array
    by_user: np.ndarray
    seen_alone: np.ndarray  # The one node of each other user.


def _audiences(trails: Trails, node_of: np.ndarray, n: int) -> _AudiencesOfPart:
    user = np.cumsum(trails.user_start) - 1
    shape = (len(trails.user), len(node_of))
    items_seen = sparse.csr_array((np.ones(len(user), bool), (user, trails.item)), shape)
    by_user = np.diff(items_seen.indptr)
    seen = items_seen[:, np.flatnonzero(node_of >= 0)].astype(np.int32)  # Nodes keep the log's order.
    several = np.diff(seen.indptr) > 1
    return _AudiencesOfPart(trails.user[several], seen[several], by_user[several], seen[~several].indices)


def sum_of_matrices(matrices: Iterable[sparse.csr_array]) -> sparse.csr_array:
    """Add matrices of like size to each other, so that no entry is copied more than log n times."""
    stack: list[sparse.csr_array] = []
    for matrix in matrices:
        while stack and stack[-1].nnz <= 2 * matrix.nnz:
            matrix = stack.pop() + matrix
        stack.append(matrix)
    return sum(stack[-2::-1], stack[-1])
