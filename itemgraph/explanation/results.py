"""What `explain` finds. Ids are text, and places count from 1."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Cause(StrEnum):
    """Why a target is not listed, or what moved it."""

    # These forbid the target, whatever its score.
    ITSELF = "itself"
    UNKNOWN = "unknown"
    UNAVAILABLE = "unavailable"
    BLOCKED = "blocked"
    BLOCKED_PAIR = "blocked_pair"
    TOO_OLD = "too_old"
    ALREADY_LINKED = "already_linked"
    # These are the steps by which a list is made, in their order.
    ENGINE = "engine"
    RULES = "rules"
    DISCOUNT = "popularity_discount"
    CATEGORY_CAP = "max_same_category"
    EXPOSURE_CAP = "max_exposure"
    PINS = "pins"
    LIMITS = "limits"
    # With these, no step has the target in the list.
    NO_SCORE = "no_score"
    TIE = "tie"
    OUTRANKED = "outranked"


@dataclass(frozen=True)
class Step:
    """The target's place under this step's options and those of the steps before. None is not listed."""

    name: Cause
    place: int | None


@dataclass(frozen=True)
class Item:
    """`last_view` needs a log with times. `is_popular` is whether it counts towards the most viewed fifth."""

    id: str
    title: str | None
    views: int
    neighbours: int
    is_popular: bool
    last_view: str | None


@dataclass(frozen=True)
class ScorePart:
    name: str
    share: float


@dataclass(frozen=True)
class Neighbour:
    item: Item
    share: float


@dataclass(frozen=True)
class Factor:
    """How many times a topic multiplies the target's chance, against a typical candidate's."""

    topic: str
    times: float


@dataclass(frozen=True)
class Grounds:
    """What lies behind a score. Each engine has only those that it uses; a user's function has none.

    Attributes:
        neighbours: the shared neighbours that add the most, with their shares of the sum over all.
        parts: the terms of a score that is a sum, with their shares of it.
        factors: those of `learned`. Their product is the chance over the candidates' geometric mean.
        out_of: the source's transitions to any item, of which `markov` gives a share.
        half_life: that of `trending`, in words.
        counts: "views" or "neighbours", where the score only counts those of the target.
    """

    shared_neighbours: int | None = None
    neighbours: list[Neighbour] | None = None
    shared_users: int | None = None
    parts: list[ScorePart] | None = None
    factors: list[Factor] | None = None
    out_of: int | None = None
    half_life: str | None = None
    counts: str | None = None


@dataclass(frozen=True)
class Price:
    """What the limits charge a candidate, in the units of its `worth`. A charge below 0 is a bonus.

    Attributes:
        worth: its chance of being the next click; for an engine other than `learned`, its share of the
            candidates' scores.
        widens: whether it was put in so that one more item is listed somewhere.
    """

    worth: float
    popularity: float
    confirmation: float
    crowding: float
    widens: bool


@dataclass(frozen=True)
class Pick:
    """One target, listed or not.

    Attributes:
        origin: as in the lists: the engine's name, "category", "trending", "widening" or "pin".
        causes: why it is not listed: every rule that forbids it, or else the one thing that kept it out.
        score: the engine's, after any discount; 0 where it has none.
        ranked: its place by score alone, among the targets that the rules allow.
        tied_with: how many of those have the same score.
        forward, backward: the transitions from the source to it, and back.
    """

    target: Item
    listed: bool
    place: int | None
    origin: str | None
    causes: list[Cause]
    steps: list[Step]
    score: float
    ranked: int | None
    tied_with: int
    forward: int
    backward: int
    shared_categories: list[str]
    grounds: Grounds
    price: Price | None


@dataclass(frozen=True)
class Account:
    """A source's list, with a pick for the target that was asked about, or else for each place.

    Attributes:
        scored_by: the engine that gave the scores, which is `blend` where `learned` had too few clicks.
        has_log: whether the log was kept. The graph alone lacks the items that were only viewed alone.
        is_default: whether the source is unknown, and so gets the default list.
        length: how many places of the k are filled.
        candidates: how many allowed targets have a score.
        last_score: the k-th highest of those scores, if there are that many.
    """

    source: Item
    engine: str
    scored_by: str
    description: str
    k: int
    has_log: bool
    directed: bool
    is_full: bool
    is_default: bool
    length: int
    candidates: int
    last_score: float | None
    target: str | None
    picks: list[Pick]


@dataclass(frozen=True)
class Explained(Account):
    """An account, with what it takes to repeat the run."""

    format: int
    version: str
    command: str
    settings: dict[str, Any]
    log: dict[str, Any]
