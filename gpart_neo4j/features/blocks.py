"""Joining dense and sparse blocks of columns."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Matrix

Features = Matrix | sparse.csr_array

_SPARSE_BELOW = 0.05
_ALWAYS_DENSE = 256


def side_by_side(blocks: Sequence[Features]) -> Features:
    """One matrix, which is sparse if it is wide and mostly zeros."""
    width = sum(block.shape[1] for block in blocks)
    filled = sum(b.nnz if isinstance(b, sparse.csr_array) else np.count_nonzero(b) for b in blocks)
    if width > _ALWAYS_DENSE and filled < _SPARSE_BELOW * width * blocks[0].shape[0]:
        return sparse.hstack([sparse.csr_array(b) for b in blocks], "csr", np.float32)
    dense = [b.toarray() if isinstance(b, sparse.csr_array) else b for b in blocks]
    return np.hstack(dense, dtype=np.float32)
