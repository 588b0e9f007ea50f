"""Numbering new parts so that as many nodes as possible keep their number."""

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Indices


def renumber(part: Indices, num_parts: int, old: Indices) -> Indices:
    """Relabel the parts by a maximum-weight matching with `old`, which is -1 for a new node."""
    shared = (old >= 0) & (old < num_parts)
    if not shared.any():
        return part
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # The overlaps are sparse, so a full matching may not exist. Each part therefore gets a dummy
    # column of weight 1, which is less than any real overlap weighs.
    pairs = (np.ones(np.count_nonzero(shared)), (part[shared], old[shared]))
    overlap = sparse.csr_array(pairs, shape=(num_parts, num_parts))
    overlap.data += 1
    choices = sparse.hstack([overlap, sparse.eye_array(num_parts)], "csr")
    number = min_weight_full_bipartite_matching(choices, maximize=True)[1]
    unmatched = number >= num_parts
    number[unmatched] = np.setdiff1d(np.arange(num_parts), number)
    renumbered: Indices = number.astype(np.int32)[part]
    return renumbered
