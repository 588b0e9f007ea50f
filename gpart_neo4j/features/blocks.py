"""Joining dense and sparse blocks of columns."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Matrix

Features = Matrix | sparse.csr_array
"""A feature matrix, or a block of its columns: (nodes, columns)."""

_MAX_SPARSE_DENSITY = 0.05
_MIN_SPARSE_WIDTH = 256


def side_by_side(blocks: Sequence[Features]) -> Features:
    """Concatenate the blocks' columns. The result is sparse if it is wide and mostly zeros."""
    width = sum(block.shape[1] for block in blocks)
    filled = sum(b.nnz if isinstance(b, sparse.csr_array) else np.count_nonzero(b) for b in blocks)
    if width > _MIN_SPARSE_WIDTH and filled < _MAX_SPARSE_DENSITY * width * blocks[0].shape[0]:
        return sparse.hstack([sparse.csr_array(b) for b in blocks], "csr", np.float32)
    return np.hstack([*map(dense, blocks)], dtype=np.float32)


def dense(x: Features) -> Matrix:
    return x.toarray() if isinstance(x, sparse.csr_array) else x
