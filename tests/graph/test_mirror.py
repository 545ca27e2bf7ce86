import numpy as np
import pytest
from scipy import sparse

from itemgraph.graph import mirror


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("density", [0, 0.02, 0.6])
def test_weights_are_the_counts_plus_their_transpose_in_any_blocks(monkeypatch, threads, density):
    monkeypatch.setattr(mirror, "LEAST_BLOCK_PAIRS", 4)
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 9, (40, 40)) * (rng.random((40, 40)) < density)
    counts[3] = density > 0  # A hub, which takes more room than a block has.
    np.fill_diagonal(counts, 0)
    weights = mirror.mirrored(sparse.csr_array(counts), threads)
    expected = sparse.csr_array(counts + counts.T)
    for part in ("indptr", "indices", "data"):
        assert getattr(weights, part).tolist() == getattr(expected, part).tolist()
