import pytest

from itemgraph.similarity.topk import driver


@pytest.fixture(params=["plain", "indexed", "in pairs"], scope="module")
def each_search(request):
    """Left to itself, a small graph would never get an index."""
    return request.param


@pytest.fixture(autouse=True)
def forced_search(request, monkeypatch):
    """For one test at a time, so that the others in its module keep the real thresholds."""
    if "each_search" not in request.fixturenames:
        return
    search = request.getfixturevalue("each_search")
    monkeypatch.setattr(driver, "INDEX_FROM_PRODUCTS", 10**18 if search == "plain" else 0)
    monkeypatch.setattr(driver, "INDEX_ENTRY_COST", 0)
    monkeypatch.setattr(driver, "PAIRS_FROM_SHARE_ADDED", 0 if search == "in pairs" else 2)
    monkeypatch.setattr(driver, "LEAST_ROUND_COST", 0)
    monkeypatch.setattr(driver, "SAMPLE", 1)
