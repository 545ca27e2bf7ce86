"""A user's script, for mypy to check. Each ignored error must be there, or mypy fails."""

from typing import assert_type

import itemgraph as ig


def script() -> None:
    assert_type(ig.audit("log.csv", k=5, session_gap="30m", where=["a=1"]), ig.AuditResult)
    ig.audit("log.csv", sesion_gap="30m")  # type: ignore[call-arg]
    ig.recommend("log.csv", "cosine", min_views="many")  # type: ignore[arg-type]
