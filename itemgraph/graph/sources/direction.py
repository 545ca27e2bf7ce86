"""Whether an edge list that does not say so is directed."""

import numpy as np
from scipy import sparse

from itemgraph.graph.validation import is_symmetric, linked_nodes

# A list needs this many more pairs than items before its shape can tell against a direction.
SPARE_PAIRS = 10

_ONE_WAY = "Each pair is listed one way only, and no path leads back to its start"
_BOTH_WAYS = "Each pair is listed both ways with the same count"


def guess_direction(counts: sparse.csr_array) -> tuple[bool, str]:
    """Directed, unless it has a shape that clicks do not have. With that shape comes a note on the choice."""
    strong_components = sparse.csgraph.connected_components(counts, connection="strong", return_labels=False)
    if strong_components == counts.shape[0]:
        shape = _ONE_WAY
    elif is_symmetric(counts):
        shape = _BOTH_WAYS
    else:
        return True, ""
    pairs = counts.nnz - np.count_nonzero(counts.diagonal())
    if pairs < linked_nodes(counts).sum() + SPARE_PAIRS:
        return True, "The pairs are read as directed. If they are not, give --direction undirected."
    return False, f"{shape}, so it is read as undirected. If it is not, give --direction directed."
