import pytest

from itemgraph.similarity.topk import driver
from itemgraph.similarity.topk.pruned import symmetric


@pytest.fixture(params=["exhaustive", "pruned", "symmetric"], scope="module")
def each_search(request):
    """Left to itself, a small graph would always take the exhaustive one."""
    return request.param


@pytest.fixture(autouse=True)
def forced_search(request, monkeypatch):
    """For one test at a time, so that the others in its module keep the real thresholds."""
    if "each_search" not in request.fixturenames:
        return
    search = request.getfixturevalue("each_search")
    monkeypatch.setattr(driver, "PRUNE_FROM_PRODUCTS", 10**18 if search == "exhaustive" else 0)
    monkeypatch.setattr(driver, "PRUNE_FROM_TERM_LENGTH", 0)
    monkeypatch.setattr(symmetric, "LEAST_SHARE_ADDED", 0 if search == "symmetric" else 2)
    monkeypatch.setattr(symmetric, "SAMPLE", 2)
