import pytest
from clicks import shop

import itemgraph as ig


@pytest.mark.parametrize("pairs", [(1, 2), [(1, 2, 3)]])
def test_what_is_no_sequence_of_pairs_is_refused(pairs):
    with pytest.raises(ig.ItemgraphError, match="a sequence of pairs of ids"):
        ig.score_pairs(shop(users=50), "cosine", pairs)
