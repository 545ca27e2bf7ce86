"""Count a log's transitions by user, for the checks on what its users and equal times mean."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from itemgraph.logs.store.trails import Trails


@dataclass(frozen=True)
class Census:
    """The transitions of some users.

    Attributes:
        tied: the transitions between two events of the same time.
        users_with: for each number of transitions from 1 up, how many users make that many.
        busiest: the transitions and the events of the user with the most transitions.
    """

    tied: int = 0
    users_with: Counter[int] = field(default_factory=Counter)
    busiest: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, trails: Trails, gap: int | None, max_events: int | None) -> Self:
        trails = trails.without_users_beyond(max_events)
        if not len(trails):
            return cls()
        trails = trails.cut_at(gap)
        transitions = trails.transitions_by_user()
        users = np.bincount(transitions)
        numbers = 1 + np.flatnonzero(users[1:])
        busiest = int(transitions.argmax())
        return cls(
            tied=int(np.count_nonzero(trails.arrivals() & trails.ties())),
            users_with=Counter(dict(zip(numbers.tolist(), users[numbers].tolist(), strict=True))),
            busiest=(int(transitions[busiest]), int(trails.lengths()[busiest])),
        )

    def __add__(self, other: Self) -> Self:
        busiest = max(self.busiest, other.busiest)
        return type(self)(self.tied + other.tied, self.users_with + other.users_with, busiest)

    @property
    def transitions(self) -> int:
        return sum(number * users for number, users in self.users_with.items())

    def quantile(self, share: float) -> int:
        """The number of transitions that this share of the users stay within, of those who make any."""
        numbers = list(self.users_with)
        users = list(self.users_with.values())
        return int(np.quantile(numbers, share, weights=users, method="inverted_cdf"))
