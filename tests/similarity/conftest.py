import pytest

from itemgraph.similarity.topk import driver
from itemgraph.similarity.topk.pruned import symmetric


@pytest.fixture(params=["exhaustive", "pruned", "symmetric"], scope="module")
def each_search(request):
    """Left to itself, a small graph would always take the exhaustive one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "PRUNE_FROM_PRODUCTS", 10**18 if request.param == "exhaustive" else 0)
        patch.setattr(driver, "PRUNE_FROM_TERM_LENGTH", 0)
        patch.setattr(symmetric, "LEAST_SHARE_ADDED", 0 if request.param == "symmetric" else 2)
        patch.setattr(symmetric, "SAMPLE", 2)
        yield
